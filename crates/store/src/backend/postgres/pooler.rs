//! Finds out whether a pooler stands before the server, which then keeps nothing between transactions.

use tokio_postgres::{Client, Config, Error, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

/// A pooler refuses the options of a new connection, or drops them. This one shows which.
const MARK: &str = "tidings.is_direct";

pub(super) fn marked(config: &Config) -> Config {
    let mut marked = config.clone();
    marked.options(format!("-c {MARK}=yes {}", config.get_options().unwrap_or_default()));
    marked
}

/// Whether a connection that was refused might be taken without its mark.
pub(super) fn refuses_mark(error: &Error) -> bool {
    error.as_db_error().is_some_and(|error| error.message().contains("options"))
}

pub(super) async fn has_dropped_mark(client: &Client) -> Result<bool, Error> {
    let replies = client.simple_query(&format!("SELECT current_setting('{MARK}', true)")).await?;
    Ok(!replies
        .iter()
        .any(|reply| matches!(reply, SimpleQueryMessage::Row(row) if row.get(0) == Some("yes"))))
}

/// Runs a statement on a connection of its own.
pub(super) async fn run_apart(
    config: &Config,
    tls: MakeRustlsConnect,
    sql: &str,
) -> Result<(), Error> {
    let (client, connection) = config.connect(tls).await?;
    tokio::try_join!(async move { client.batch_execute(sql).await }, connection).map(drop)
}
