//! Hears of new mail as it arrives, and leaves the fetching to the source.

use std::{convert::Infallible, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::future::select_all;
use tidings_core::{Sink, SourceError, Stream};
use tokio::{sync::Notify, time::Instant};

use super::{
    connection::{Connection, Received},
    login::Account,
    refusal::Refusal,
};

const ASKED_EVERY: Duration = Duration::from_secs(10);
/// So that hundreds of mailboxes do not get the account throttled.
const PAUSE_FOR_EACH: Duration = Duration::from_millis(500);

pub(super) struct Idle(pub Arc<Account>);

#[async_trait]
impl Stream for Idle {
    async fn run(&self, _cursor: Option<&str>, sink: &dyn Sink) -> Result<(), SourceError> {
        // It remembers an announcement that comes during a catch-up, and makes one of many.
        let news = Notify::new();
        // With the one that fetches, that makes three connections at most: an account's devices share only ten or so.
        let mut mailboxes = self.0.mailboxes.clone();
        mailboxes.sort_by_key(|name| name != "INBOX");
        let shares =
            <[_; 2]>::from(mailboxes.split_at(1)).into_iter().filter(|share| !share.is_empty());
        let Err(error) = tokio::select! {
            (failed, ..) = select_all(shares.map(|share| Box::pin(self.watch(share, &news, sink)))) => failed,
            failed = self.catch_up(&news, sink) => failed,
        };
        Err(error)
    }
}

impl Idle {
    /// IDLE watches one mailbox. Several, or one that will not open, are asked about at intervals.
    async fn watch(
        &self,
        mailboxes: &[String],
        news: &Notify,
        sink: &dyn Sink,
    ) -> Result<Infallible, SourceError> {
        let (connection, capabilities) = self.0.connect().await?;
        let (mut watcher, mut states) = (Watcher { connection, news, sink }, Vec::new());
        loop {
            // Opening announces a count, and so brings on the first catch-up. What arrives from now on
            // is announced on this connection, which leaves no moment uncovered.
            if let [only] = mailboxes {
                match watcher.connection.examine(only).await? {
                    Ok(_) => {
                        return self
                            .listen(watcher, capabilities.iter().any(|name| name == "IDLE"))
                            .await;
                    }
                    Err(wait @ SourceError::Wait { .. }) => return Err(wait),
                    Err(_) => {}
                }
            }
            let before = std::mem::take(&mut states);
            for mailbox in mailboxes {
                states.push(watcher.connection.status(mailbox).await?);
            }
            watcher.connection.announced |= states != before;
            watcher.answered().await?;
            watcher
                .listen(Instant::now() + ASKED_EVERY.max(PAUSE_FOR_EACH * mailboxes.len() as u32))
                .await?;
        }
    }

    async fn catch_up(&self, news: &Notify, sink: &dyn Sink) -> Result<Infallible, SourceError> {
        loop {
            news.notified().await;
            let throttled_until = *self.0.throttled_until.borrow();
            if let Some(time) = throttled_until {
                tokio::time::sleep_until(time).await;
            }
            sink.catch_up().await?;
        }
    }

    async fn listen(
        &self,
        mut watcher: Watcher<'_>,
        mut can_idle: bool,
    ) -> Result<Infallible, SourceError> {
        loop {
            watcher.answered().await?;
            // A dead link is silent, as is a quiet mailbox. Only a command tells them apart.
            let probe_at = Instant::now() + self.0.timeout * 2;
            if can_idle {
                can_idle = watcher.idle(probe_at).await?;
            } else {
                watcher.listen(probe_at).await?;
                watcher.connection.require("NOOP", |_| {}).await?;
            }
        }
    }
}

struct Watcher<'a> {
    connection: Connection,
    news: &'a Notify,
    sink: &'a dyn Sink,
}

impl Watcher<'_> {
    /// Idles until `end`, and says whether the server was willing.
    async fn idle(&mut self, end: Instant) -> Result<bool, SourceError> {
        self.connection.begin("IDLE").await?;
        let mut answer = self.connection.invitation().await?;
        if answer.is_ok() {
            self.answered().await?;
            if self.listen(end).await? {
                self.connection.send("DONE").await?;
                answer = self.connection.finish(|_| {}).await?;
            }
        }
        if let Err(Refusal(why)) = &answer {
            tracing::info!(why, "the IMAP server refused IDLE; asking it at intervals instead");
        }
        Ok(answer.is_ok())
    }

    /// Listens until `end`. Returns false if the server ended the running command before that.
    async fn listen(&mut self, end: Instant) -> Result<bool, SourceError> {
        while let Some(received) = self.connection.listen(end).await? {
            self.answered().await?;
            if matches!(received, Received::End(_)) {
                // Or a server that ends each IDLE at once would be asked again without pause.
                tokio::time::sleep_until(end).await;
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn answered(&mut self) -> Result<(), SourceError> {
        if std::mem::take(&mut self.connection.announced) {
            self.news.notify_one();
        }
        self.sink.alive().await
    }
}
