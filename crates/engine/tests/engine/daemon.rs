//! Schedules and streams, as the daemon runs them.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tidings_core::{Adapter, Clock, Sink, SourceError, Stream};
use tidings_engine::{
    SourceSpec,
    daemon::Daemon,
    health::State,
    inbox::{Action, Control},
    jobs::{self, Job},
};
use tidings_testkit::eventually;
use tokio::sync::watch;

use crate::rig::{MINUTE, Rig, SECOND, Scripted, batch};

/// An upstream that numbers its events, replays from a cursor, and expects each to be confirmed.
#[derive(Default)]
struct Upstream {
    sent: watch::Sender<usize>,
    confirmed: watch::Sender<usize>,
    cut: tokio::sync::Notify,
    connections: Mutex<Vec<usize>>,
}

#[async_trait]
impl Stream for Upstream {
    async fn run(&self, cursor: Option<&str>, sink: &dyn Sink) -> Result<(), SourceError> {
        let mut last: usize = cursor.map_or(0, |cursor| cursor.parse().unwrap());
        self.connections.lock().unwrap().push(last);
        sink.alive().await?;
        let mut sent = self.sent.subscribe();
        loop {
            tokio::select! {
                _ = async { sent.wait_for(|&sent| sent > last).await.is_ok() } => last += 1,
                () = self.cut.notified() => return Err(SourceError::Retry("the link dropped".into())),
            }
            sink.commit(batch(&[&last.to_string()], &last.to_string(), false)).await?;
            self.confirmed.send_replace(last);
        }
    }
}

impl Upstream {
    async fn send(&self, through: usize) {
        self.sent.send_replace(through);
        eventually(async || *self.confirmed.borrow() == through).await;
    }

    fn is_connected(&self) -> bool {
        self.sent.receiver_count() > 0
    }
}

async fn streaming() -> (Rig, Arc<Upstream>) {
    let upstream = Arc::<Upstream>::default();
    let source = SourceSpec::new("live", "stream", Adapter::streaming(upstream.clone()));
    (Rig::new(|settings, _| settings.sources.push(source)).await, upstream)
}

fn start(rig: &Rig) -> Daemon {
    let mut daemon = Daemon::default();
    daemon.run(&rig.engine);
    daemon
}

async fn state(rig: &Rig, source: &str) -> State {
    rig.engine.health().await.unwrap()[source].0.state
}

async fn control(rig: &Rig, action: Action) {
    rig.inbox().control(Control { source: "live".into(), action }).await.unwrap();
}

#[tokio::test]
async fn a_dropped_stream_is_unhealthy_until_it_has_resumed_from_its_cursor() {
    let (rig, upstream) = streaming().await;
    let daemons = [start(&rig), start(&rig)];
    upstream.send(2).await;
    upstream.cut.notify_one();
    eventually(async || state(&rig, "live").await == State::Degraded).await;

    rig.clock.advance(SECOND);
    upstream.send(4).await;
    assert_eq!(state(&rig, "live").await, State::Healthy);
    assert_eq!(rig.summaries("live").await, ["1", "2", "3", "4"]);
    assert_eq!(*upstream.connections.lock().unwrap(), [0, 2]);
    assert!(rig.summaries("tidings").await.is_empty());
    for daemon in daemons {
        daemon.stop(std::future::pending()).await;
    }
    assert!(!upstream.is_connected());
}

#[tokio::test]
async fn a_pause_survives_a_restart_and_loses_nothing() {
    let (mut rig, upstream) = streaming().await;
    let daemon = start(&rig);
    upstream.send(1).await;
    control(&rig, Action::Pause).await;
    eventually(async || !upstream.is_connected()).await;
    upstream.sent.send_replace(3);
    daemon.stop(std::future::pending()).await;

    rig.restart().await;
    let _daemon = start(&rig);
    eventually(async || rig.engine.is_served().await.unwrap()).await;
    assert!(rig.engine.health().await.unwrap()["live"].0.paused);
    assert_eq!(*upstream.connections.lock().unwrap(), [0]);
    control(&rig, Action::Resume).await;
    upstream.send(3).await;
    assert_eq!(rig.summaries("live").await, ["1", "2", "3"]);
}

#[tokio::test]
async fn nothing_is_confirmed_upstream_that_the_store_refused() {
    let (rig, upstream) = streaming().await;
    let _daemon = start(&rig);
    upstream.send(1).await;
    let database = rusqlite::Connection::open(rig.folder.path().join("tidings.db")).unwrap();
    database.execute_batch("CREATE TRIGGER refuse BEFORE INSERT ON messages BEGIN SELECT RAISE(FAIL, 'no room'); END").unwrap();

    upstream.sent.send_replace(2);
    eventually(async || state(&rig, "live").await == State::Degraded).await;
    assert_eq!(*upstream.confirmed.borrow(), 1);
    assert_eq!(rig.store.source("live").await.unwrap().cursor.unwrap(), "1");

    database.execute_batch("DROP TRIGGER refuse").unwrap();
    rig.clock.advance(SECOND);
    upstream.send(2).await;
    assert_eq!(rig.summaries("live").await, ["1", "2"]);
}

#[tokio::test]
async fn a_pull_source_follows_its_schedule_and_the_owner_hears_of_an_outage() {
    let refused =
        SourceError::Fix { cause: "login refused".into(), remedy: "check the password".into() };
    let source = Scripted::new([
        Ok(batch(&["1"], "c1", false)),
        Err(refused),
        Ok(batch(&["2"], "c2", false)),
    ]);
    let rig = Rig::new(|settings, script| {
        settings.sources.push(source.spec());
        settings.routes.subscribe(jobs::OWNER, "tidings");
        settings.jobs.push(Job {
            debounce: std::time::Duration::ZERO,
            ..Job::for_owner(jobs::Action::Run(script("cat >> told")))
        });
    })
    .await;
    let _daemon = start(&rig);
    eventually(async || rig.engine.health().await.unwrap()["pull"].0.last_success_at.is_some())
        .await;

    rig.clock.advance(15 * MINUTE);
    eventually(async || {
        rig.file("told") == "Source pull is failing\nlogin refused; check the password\n"
    })
    .await;
    assert_eq!(source.fetches(), 2);
    eventually(async || {
        rig.clock.advance(SECOND);
        rig.file("told").ends_with("Source pull works again\n")
    })
    .await;
    assert_eq!((rig.summaries("pull").await, source.fetches()), (vec!["1".into(), "2".into()], 3));
}

/// A stream whose login is always refused. It counts its attempts.
#[derive(Default)]
struct Refused(watch::Sender<u32>);

#[async_trait]
impl Stream for Refused {
    async fn run(&self, _: Option<&str>, _: &dyn Sink) -> Result<(), SourceError> {
        self.0.send_modify(|attempts| *attempts += 1);
        Err(SourceError::Fix { cause: "login refused".into(), remedy: "log in".into() })
    }
}

#[tokio::test]
async fn a_refused_stream_is_tried_again_soon_after_its_pull_has_worked() {
    let (stream, pull) = (Arc::<Refused>::default(), Scripted::new([]));
    let mut spec = pull.spec();
    spec.adapter.stream = Some(stream.clone());
    let rig = Rig::new(|settings, _| settings.sources.push(spec)).await;
    let report = async || rig.engine.health().await.unwrap().remove("pull").unwrap().0;
    let _daemon = start(&rig);
    for failures in 1..5 {
        eventually(async || report().await.consecutive_failures == failures).await;
        rig.clock.advance(30 * SECOND * 2_u32.pow(failures - 1));
    }
    eventually(async || report().await.consecutive_failures == 5).await;
    let backoff_until = report().await.backoff_until.unwrap();

    eventually(async || {
        rig.clock.advance(SECOND);
        rig.engine.sync(rig.source("pull"), &|_, _, _| ()).await.unwrap();
        *stream.0.borrow() > 5
    })
    .await;
    assert!(rig.clock.now() < backoff_until);
}
