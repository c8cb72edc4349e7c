//! The Events API: signed requests from Slack.

use std::time::Duration;

use async_trait::async_trait;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tidings_core::{Posted, Receiver, Refusal, Secret, Sink, SourceError, Stream, time};
use tokio::sync::Notify;

use crate::bot::Prepared;
use crate::{bot::Bot, check, event::Payload, history::History};

const MAX_BYTES: usize = 4 << 20;
const CLOCK_GAP_SECONDS: u64 = 300;
/// No request shows that the token still works, so Slack is asked.
const PULSE: Duration = Duration::from_mins(5);

pub(crate) struct EventsApi {
    bot: Bot,
    signing_secret: Secret,
    /// Told when history may hold something that no event will bring.
    missed: Notify,
}

impl EventsApi {
    pub(crate) fn new(bot: Bot, signing_secret: Secret) -> Self {
        Self { bot, signing_secret, missed: Notify::new() }
    }

    fn verify(&self, posted: &Posted) -> Result<(), String> {
        let header = |name| posted.header(name).ok_or_else(|| format!("it has no {name} header"));
        let (signature, sent_at) =
            (header("x-slack-signature")?, header("x-slack-request-timestamp")?);
        let key = self.signing_secret.expose().trim().as_bytes();
        let mac = Hmac::<Sha256>::new_from_slice(key).map_err(|error| error.to_string())?;
        let mac = mac.chain_update(format!("v0:{sent_at}:")).chain_update(&posted.body);
        let tag = signature.strip_prefix("v0=").and_then(|digits| hex::decode(digits).ok());
        if tag.is_none_or(|tag| mac.verify_slice(&tag).is_err()) {
            return Err("its signature does not match signing_secret".into());
        }
        let now = self.bot.clock.now().as_second();
        if !sent_at.parse().is_ok_and(|sent_at| now.abs_diff(sent_at) <= CLOCK_GAP_SECONDS) {
            return Err(format!("its timestamp is over {CLOCK_GAP_SECONDS} s from this clock"));
        }
        Ok(())
    }

    async fn pulse(&self, sink: &dyn Sink) -> Result<(), SourceError> {
        loop {
            self.bot.api.send("auth.test", &[]).await?;
            sink.alive().await?;
            self.bot.clock.sleep_until(time::after(self.bot.clock.now(), PULSE)).await;
        }
    }
}

#[async_trait]
impl Receiver for EventsApi {
    fn max_bytes(&self) -> usize {
        MAX_BYTES
    }

    async fn receive(&self, posted: &Posted, sink: &dyn Sink) -> Result<String, Refusal> {
        self.verify(posted).map_err(Refusal::Unsigned)?;
        match Payload::read(&posted.body) {
            Ok(Payload::Challenge(challenge)) => return Ok(challenge),
            Ok(payload) => {
                let message = self.bot.hear(payload, &self.missed).await?;
                self.bot.commit(Vec::from_iter(message), sink).await?;
            }
            // A refusal would only bring it back, and count toward Slack switching events off.
            Err(error) => {
                self.bot.log_unreadable(&error);
                self.bot.commit(vec![Prepared::Unreadable], sink).await?;
            }
        }
        Ok(String::new())
    }
}

/// Fetches what was written while no request could arrive.
#[async_trait]
impl Stream for EventsApi {
    async fn run(&self, cursor: Option<&str>, sink: &dyn Sink) -> Result<(), SourceError> {
        let history = History::resume(&self.bot, cursor, sink).await?;
        self.missed.notify_one();
        tokio::try_join!(self.pulse(sink), history.keep_up(&self.missed)).map(drop)
    }

    async fn check(&self) -> Result<Vec<String>, SourceError> {
        check::warnings(&self.bot).await
    }
}
