//! A ledger as a source and as a stream, by the public API alone.

use std::time::Duration;

use tidings::{Batch, Notification, Sink, Source, SourceError, Stream};
use tokio::{sync::watch, time::timeout};

const DEADLINE: Duration = Duration::from_secs(30);

/// Stands in for a service. A line that cannot be read is `None`.
#[derive(Default)]
struct State {
    lines: Vec<Option<String>>,
    fails_at: Option<String>,
    stalls_at: Option<String>,
    is_stalled: bool,
    cuts: usize,
}

/// Its cursor is the number of lines that have been read.
#[derive(Clone, Default)]
pub struct Ledger(watch::Sender<State>);

impl Ledger {
    async fn line(&self, number: usize) -> Result<Option<String>, SourceError> {
        let line = self.0.borrow().lines[number].clone();
        if line.is_some() && line == self.0.borrow().stalls_at {
            self.0.send_modify(|state| state.is_stalled = true);
            std::future::pending::<()>().await;
        }
        if line.is_some() && line == self.0.borrow().fails_at {
            return Err(SourceError::Retry("the ledger is down".into()));
        }
        Ok(line)
    }
}

impl Source for Ledger {
    async fn fetch(&self, cursor: Option<&str>, limit: usize) -> Result<Batch, SourceError> {
        let (from, length) = (position(cursor), self.0.borrow().lines.len());
        let (to, mut good, mut bad) = (length.min(from + limit), Vec::new(), Vec::new());
        for number in from..to {
            match timeout(DEADLINE, self.line(number)).await.map_err(|_| silent())?? {
                Some(line) => good.push(Notification::new(line).id(number.to_string())),
                None => bad.push(format!("Line {number} cannot be read.")),
            }
        }
        Ok(bad.into_iter().fold(Batch::new(good), Batch::gap).cursor(to).has_more(to < length))
    }
}

impl Stream for Ledger {
    async fn run(&self, cursor: Option<&str>, sink: Sink<'_>) -> Result<(), SourceError> {
        let (mut changes, cuts) = (self.0.subscribe(), self.0.borrow().cuts);
        sink.alive().await?;
        for number in position(cursor).. {
            let has_news = |state: &State| {
                state.cuts != cuts || (state.lines.len() > number && !state.is_stalled)
            };
            let is_cut = timeout(DEADLINE, changes.wait_for(has_news))
                .await
                .map_err(|_| silent())?
                .is_ok_and(|state| state.cuts != cuts);
            if is_cut {
                return Err(SourceError::Retry("the ledger hung up".into()));
            }
            sink.commit(self.fetch(Some(&number.to_string()), 1).await?).await?;
        }
        Ok(())
    }
}

fn position(cursor: Option<&str>) -> usize {
    cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(0)
}

fn silent() -> SourceError {
    SourceError::Retry("the ledger does not answer".into())
}

#[cfg(test)]
mod tests {
    use tidings::{
        ErrorKind, Registration, Tidings,
        suite::{self, SourceUpstream, StreamUpstream, Upstream},
    };

    use super::*;

    impl Upstream for Ledger {
        async fn start() -> Self {
            Self::default()
        }

        async fn add(&self, marker: &str) {
            self.0.send_modify(|state| state.lines.push(Some(marker.into())));
        }

        async fn add_bad(&self) {
            self.0.send_modify(|state| state.lines.push(None));
        }

        async fn recover(&self) {
            self.0.send_modify(|state| {
                (state.fails_at, state.stalls_at, state.is_stalled) = (None, None, false)
            });
        }
    }

    impl SourceUpstream for Ledger {
        type Source = Self;

        fn source(&self) -> Self {
            self.clone()
        }

        async fn fail_at(&self, marker: &str) {
            self.0.send_modify(|state| state.fails_at = Some(marker.into()));
        }

        async fn stall_at(&self, marker: &str) {
            self.0.send_modify(|state| state.stalls_at = Some(marker.into()));
        }

        async fn stalled(&self) {
            assert!(self.0.subscribe().wait_for(|state| state.is_stalled).await.is_ok());
        }
    }

    impl StreamUpstream for Ledger {
        type Stream = Self;

        fn stream(&self) -> Self {
            self.clone()
        }

        async fn cut(&self) {
            self.0.send_modify(|state| state.cuts += 1);
        }

        async fn stall(&self) {
            self.0.send_modify(|state| state.is_stalled = true);
        }
    }

    #[tokio::test]
    async fn it_passes_the_suite_as_a_source_and_as_a_stream() {
        suite::check_source::<Ledger>().await;
        suite::check_stream::<Ledger>().await;
    }

    #[tokio::test]
    async fn the_config_outranks_its_owner_and_a_failure_shows()
    -> Result<(), Box<dyn std::error::Error>> {
        let (home, ledger) = (tempfile::tempdir()?, Ledger::default());
        let builder = Tidings::builder(home.path())
            .register(Registration::source("ledger", ledger.clone()).owner("ada"));
        let tidings = builder.config("sources: {ledger: {target: bob}}").open().await?;
        ledger.add("rent").await;
        assert_eq!(tidings.pull("ledger").await?.ingested, 1);
        for (agent, unread) in [("ada", 0), ("bob", 1)] {
            assert_eq!(tidings.agent(agent)?.poll(Duration::ZERO).await?.messages().len(), unread);
        }

        ledger.add("tax").await;
        ledger.fail_at("tax").await;
        assert_eq!(
            tidings.pull("ledger").await.map_err(|error| error.kind()),
            Err(ErrorKind::Unavailable)
        );
        assert_eq!(
            tidings.source("ledger").await?.last_error.as_deref(),
            Some("the ledger is down")
        );
        let misspelt = Tidings::builder(home.path()).config("sorces: {}").open().await;
        assert_eq!(misspelt.err().map(|error| error.kind()), Some(ErrorKind::Config));
        Ok(())
    }

    #[tokio::test]
    async fn a_stream_can_be_pulled_too() -> Result<(), Box<dyn std::error::Error>> {
        let (home, ledger) = (tempfile::tempdir()?, Ledger::default());
        let config = home.path().join("other.toml");
        std::fs::write(&config, "[sources.ledger]\npriority = 'high'")?;
        let both = Registration::stream_with_pull("ledger", ledger.clone());
        let tidings =
            Tidings::builder(home.path()).config_file(config).register(both).open().await?;
        ledger.add("tax").await;
        assert_eq!(tidings.pull("ledger").await?.ingested, 1);

        let mut arrivals = tidings.subscribe("ledger").await?;
        let _running = tidings.run();
        for line in ["rent", "food"] {
            ledger.add(line).await;
            let message = arrivals.next().await?;
            assert_eq!((&*message.content, message.priority), (line, tidings::Priority::High));
        }
        Ok(())
    }
}
