//! Whether the store can be written, and telling the owner when it cannot.

use std::time::Duration;

use jiff::Timestamp;
use tidings_core::time;

use crate::{Engine, Result, news};

const LOOK_EVERY: Duration = Duration::from_mins(1);
const WHILE_FAILING: Duration = Duration::from_secs(5);
const TOLD_EVERY: Duration = Duration::from_hours(6);

impl Engine {
    /// Fails unless it takes a write. Gives what works less well than it could, if anything.
    pub async fn try_the_store(&self) -> Result<Option<String>> {
        self.store.try_a_write().await?;
        Ok(self.store.keep_a_reserve().or(self.store.shortcoming().await.map(Into::into)))
    }

    /// Fails unless the store answers, and takes messages as far as is known.
    pub async fn check_store(&self) -> Result<()> {
        self.store.head().await?;
        Ok(self.store.check_writable()?)
    }

    /// Returns only on an error.
    pub(crate) async fn keep_watching_the_store(&self) -> Result<()> {
        let (mut failing_since, mut told_at) = (None, Timestamp::MIN);
        loop {
            let (failed_lately, now) = (self.store.check_writable().err(), self.clock.now());
            // One write that has failed is no news, if the next succeeds.
            let fault = self
                .store
                .try_a_write()
                .await
                .err()
                .or(failed_lately.clone().filter(|_| failing_since.is_some()));
            if let Some(fault) = fault.as_ref().filter(|_| now > time::after(told_at, TOLD_EVERY)) {
                told_at = now;
                self.tell_the_owner_at_once(format!("Tidings takes nothing in: {fault}")).await;
            }
            if fault.or(failed_lately).is_some() {
                failing_since.get_or_insert(now);
                self.clock.sleep_until(time::after(self.clock.now(), WHILE_FAILING)).await;
                continue;
            }
            if let Some(since) = failing_since.take().filter(|&since| told_at >= since) {
                let news = format!(
                    "The store takes writes again, after {}",
                    time::rough(time::between(since, now))
                );
                self.announce(news::STORE_RECOVERY, "", news).await?;
            }
            if let Some(warning) = self.store.keep_a_reserve() {
                let today = format!("low on room {}", now.strftime("%F"));
                self.announce_once(
                    news::STORE_LOW,
                    "",
                    today,
                    format!("Room is running out: {warning}"),
                )
                .await?;
            }
            tokio::select! {
                () = self.store.write_fails() => {}
                () = self.clock.sleep_until(time::after(now, LOOK_EVERY)) => {}
            }
        }
    }
}
