//! One suite that both back ends pass, and what is particular to each.
#![allow(clippy::unwrap_used)]

/// Makes two tests of each of these async functions: one on SQLite, and one on PostgreSQL.
macro_rules! on_both {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test]
            async fn sqlite() {
                super::$name(crate::fixture::Fixture::sqlite().await).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$name(crate::fixture::Fixture::postgres().await).await;
            }
        }
    )*};
}

mod backends;
mod copy;
mod deliveries;
mod drops;
mod erasure;
mod expiry;
mod fixture;
mod log;
mod model;
mod retention;
mod search;
mod tasks;
mod threads;
