//! One agent's stream for one provider.

use std::{
    sync::{Arc, PoisonError},
    time::Duration,
};

use tidings_core::{Beyond, SourceError, time};
use tidings_engine::Error;
use tidings_hosted::{
    Subscription,
    protocol::{FromAgent, FromGateway, Publication},
};
use tidings_io::socket::{Heard, Socket, SocketError};
use tokio_util::sync::CancellationToken;

use crate::{Queue, Shared};

/// A cursor moves without a word from the store.
const LOOK_AGAIN: Duration = Duration::from_mins(1);

/// Why a stream ends before the gateway does.
enum Ending {
    Lost(SocketError),
    Failed(SourceError),
}

impl From<SocketError> for Ending {
    fn from(error: SocketError) -> Self {
        Self::Lost(error)
    }
}

impl From<Error> for Ending {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(cause) => refusal(&cause),
            // Its words may name the database, which is no agent's business.
            error => {
                tracing::warn!("gateway: {error}");
                Self::Failed(SourceError::Retry(
                    "waiting for the gateway: its store is unavailable".into(),
                ))
            }
        }
    }
}

fn refusal(cause: &str) -> Ending {
    let remedy = "check the agent's version and config".into();
    Ending::Failed(SourceError::Fix {
        cause: format!("the gateway refused the stream: {cause}"),
        remedy,
    })
}

struct Session {
    shared: Arc<Shared>,
    queue: Queue,
    socket: Socket,
}

pub(crate) async fn serve(shared: Arc<Shared>, queue: Queue, socket: Socket) {
    let (retired, replaced) = (shared.retired.clone(), CancellationToken::new());
    let older = shared
        .sessions
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .insert(queue.name().to_owned(), replaced.clone());
    older.iter().for_each(CancellationToken::cancel);

    let mut session = Session { shared, queue, socket };
    let ending = tokio::select! {
        biased;
        () = retired.cancelled() => Ok(()),
        () = replaced.cancelled() => Err(Ending::Failed(SourceError::Retry(
            "another connection with this token has taken over; give each agent a token of its own".into(),
        ))),
        ending = session.run() => ending,
    };
    let told = match ending {
        Ok(()) => session.send(&FromGateway::End { failure: None }).await,
        Err(Ending::Failed(failure)) => {
            session.send(&FromGateway::End { failure: Some(failure) }).await
        }
        Err(lost) => Err(lost),
    };
    if let Err(Ending::Lost(error)) = told {
        tracing::debug!("gateway: {error}");
    }
}

impl Shared {
    pub(crate) fn status(&self, queue: &Queue) -> Beyond {
        Beyond {
            has_credential: queue.credential.is_some(),
            failure: self.relays.failures.borrow().get(queue.name()).cloned(),
        }
    }
}

impl Session {
    async fn run(&mut self) -> Result<(), Ending> {
        let (clock, grace) = (self.shared.engine.clock().clone(), self.shared.settings.grace);
        let publication = tokio::select! {
            frame = self.next() => match frame? {
                FromAgent::Publish(publication) => Some(publication),
                FromAgent::Acknowledge { .. } => return Err(refusal("it must begin with a publication")),
            },
            () = clock.sleep_until(time::after(clock.now(), grace)) => None,
        };
        let was_silent = publication.is_none();
        let publication: Publication = publication.unwrap_or_default();
        if !publication.subscription.as_ref().is_none_or(Subscription::is_within_limits) {
            return Err(refusal("its subscription is over the limits"));
        }
        let is_subscribed = publication.subscription.is_some();
        self.queue.take_publication(publication).await?;
        self.shared.relays.stale.notify_one();
        match (was_silent, is_subscribed) {
            (true, _) => Err(refusal("it published nothing in time, so it counts as unsubscribed")),
            (false, false) => {
                self.send(&FromGateway::Status(self.shared.status(&self.queue))).await
            }
            (false, true) => self.deliver().await,
        }
    }

    /// One delivery is under way at a time.
    async fn deliver(&mut self) -> Result<(), Ending> {
        let mut arrivals = self.queue.source.watch();
        let mut failures = self.shared.relays.failures.subscribe();
        let (mut told_status, mut told_position) = (None, None);
        loop {
            let status = self.shared.status(&self.queue);
            if told_status.replace(status.clone()).as_ref() != Some(&status) {
                self.send(&FromGateway::Status(status)).await?;
            }
            if let Some(delivery) = self.queue.next_delivery(&told_position).await? {
                told_position = delivery.position.clone().or(told_position);
                self.send(&FromGateway::Delivery(delivery)).await?;
                let FromAgent::Acknowledge { receipt } = self.next().await? else {
                    return Err(refusal("it published twice"));
                };
                self.queue.source.acknowledge(&receipt).await?;
                continue;
            }
            tokio::select! {
                frame = self.next() => return frame.and(Err(refusal("it spoke out of turn"))),
                () = arrivals.changed() => {}
                _ = failures.changed() => {}
                () = tokio::time::sleep(LOOK_AGAIN) => {}
            }
        }
    }

    async fn next(&mut self) -> Result<FromAgent, Ending> {
        loop {
            if let Heard::Text(text) = self.socket.next().await? {
                return serde_json::from_str(&text).map_err(|error| {
                    refusal(&format!("a frame is malformed at column {}", error.column()))
                });
            }
        }
    }

    async fn send(&mut self, frame: &FromGateway) -> Result<(), Ending> {
        let json =
            serde_json::to_string(frame).map_err(|error| Error::Unavailable(error.to_string()))?;
        Ok(self.socket.send(json).await?)
    }
}
