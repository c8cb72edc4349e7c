//! Hears of new mail as it arrives, and leaves the fetching to the source.

use std::{convert::Infallible, sync::Arc};

use async_trait::async_trait;
use futures::future::select_all;
use tidings_core::{Sink, SourceError, Stream};
use tokio::{sync::Notify, time::Instant};

use super::{
    connection::{Connection, Received, Refusal},
    login::Account,
};

pub(super) struct Idle(pub Arc<Account>);

#[async_trait]
impl Stream for Idle {
    async fn run(&self, _cursor: Option<&str>, sink: &dyn Sink) -> Result<(), SourceError> {
        // It remembers an announcement that comes during a catch-up, and makes one of many.
        let news = Notify::new();
        let watchers = self.0.mailboxes.iter().map(|name| Box::pin(self.watch(name, &news, sink)));
        let Err(error) = tokio::select! {
            (failed, ..) = select_all(watchers) => failed,
            failed = catch_up(&news, sink) => failed,
        };
        Err(error)
    }
}

impl Idle {
    /// IDLE watches one mailbox, so each has a connection of its own.
    async fn watch(
        &self,
        mailbox: &str,
        news: &Notify,
        sink: &dyn Sink,
    ) -> Result<Infallible, SourceError> {
        let (mut connection, capabilities) = self.0.connect().await?;
        let mut can_idle = capabilities.iter().any(|name| name == "IDLE");
        // Opening announces a count, and so brings on the first catch-up. What arrives from now on
        // is announced on this connection, which leaves no moment uncovered.
        connection.examine(mailbox).await??;
        let mut watcher = Watcher { connection, news, sink };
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

async fn catch_up(news: &Notify, sink: &dyn Sink) -> Result<Infallible, SourceError> {
    loop {
        news.notified().await;
        sink.catch_up().await?;
    }
}
