//! The outbox through time and failures, and snoozing.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use serde_json::json;
use tidings_core::{
    Record, SourceError,
    actions::{Action, Actions, Letter, Original, Step, Threshold, Undone},
};
use tidings_engine::{
    access::Scope,
    approvals::{Edited, Status},
    inbox::Snooze,
    jobs::{self, Job},
    outbox::{State, Write},
    storage::Cleanup,
};
use tidings_store::Lane;
use tokio_util::sync::CancellationToken;

use crate::rig::{DAY, HOUR, Rig, as_consumer, both_stores, record, summaries};

/// Each try ends as the next of `endings` says, or else well.
#[derive(Default)]
struct Service {
    endings: Mutex<VecDeque<Undone>>,
    has_it: Mutex<Option<bool>>,
    tries: Mutex<usize>,
}

#[async_trait]
impl Actions for Service {
    fn offers(&self) -> &'static [Action] {
        &[Action::Reply]
    }

    fn answer(&self, _: &Original, _: bool) -> Result<Letter, String> {
        Ok(Letter { to: vec!["ada".into()], ..Letter::default() })
    }

    async fn perform(&self, _: &Step<'_>, threshold: &dyn Threshold) -> Result<(), Undone> {
        threshold.cross().await?;
        *self.tries.lock().unwrap() += 1;
        self.endings.lock().unwrap().pop_front().map_or(Ok(()), Err)
    }

    async fn was_done(&self, _: &Step<'_>) -> Result<Option<bool>, SourceError> {
        Ok(*self.has_it.lock().unwrap())
    }
}

struct Scene(Rig, Arc<Service>);

impl Scene {
    async fn new(url: Option<String>, leave: &str) -> Self {
        let service = Arc::new(Service::default());
        let rig = Rig::on(url, |settings, _| {
            settings.sources[0].adapter.actions = Some(service.clone());
            settings.sources[0].permits =
                serde_json::from_value(json!({"reply": leave, "recipients": "ada"})).unwrap();
        })
        .await;
        rig.push([record("question")]).await;
        Self(rig, service)
    }

    async fn reply(&self, endings: impl IntoIterator<Item = Undone>) -> Edited {
        self.1.endings.lock().unwrap().extend(endings);
        let agent = self.0.engine.inbox(Scope::agent("agent", None, None).unwrap());
        agent.send(Write { seq: Some(1), text: "Yes".into(), ..Write::default() }).await.unwrap()
    }

    /// The newest entry's state after a while, and how many tries there have been in all.
    async fn after(&self, wait: Duration) -> (State, usize) {
        self.0.clock.advance(wait);
        self.0.engine.finish_tasks().await.unwrap();
        let state = self.0.engine.operator("owner").outbox(None, None, 1).await.unwrap()[0].state;
        (state, *self.1.tries.lock().unwrap())
    }
}

#[tokio::test]
async fn what_is_in_doubt_is_looked_for_and_else_never_sent_again_unasked() {
    for url in both_stores() {
        let scene = Scene::new(url, "allow").await;
        let cut = || Undone::Unknown("cut".into());
        *scene.1.has_it.lock().unwrap() = Some(true);
        assert_eq!(scene.reply([cut()]).await.status, Status::Applied);
        *scene.1.has_it.lock().unwrap() = None;
        let id = scene.reply([cut()]).await.approval_id.unwrap();
        assert_eq!(scene.after(DAY).await, (State::Unknown, 2));
        assert!(scene.0.summaries("tidings").await[0].starts_with("Nobody can tell"));
        assert_eq!(scene.0.inbox().approve(id).await.unwrap().status, Status::Applied);
        assert_eq!(scene.after(DAY).await, (State::Done, 3));
    }
}

#[tokio::test]
async fn what_is_put_off_is_tried_again_for_half_a_day_and_then_reported() {
    let scene = Scene::new(None, "allow").await;
    let down = || Undone::Later(SourceError::Retry("down".into()));
    assert_eq!(scene.reply([down()]).await.status, Status::Pending);
    assert_eq!(scene.after(HOUR).await, (State::Done, 2));
    scene.reply([down()]).await;
    assert_eq!(scene.after(13 * HOUR).await, (State::Failed, 3));
    assert!(scene.0.summaries("a").await.last().unwrap().ends_with("is failed"));
    assert!(scene.0.summaries("tidings").await.last().unwrap().ends_with("was not done"));
}

#[tokio::test]
async fn an_approval_lapses_and_is_held_to_the_config_as_it_is_now() {
    let mut scene = Scene::new(None, "ask").await;
    let id = scene.reply([]).await.approval_id.unwrap();
    assert_eq!(scene.after(2 * DAY).await, (State::Waiting, 0));
    scene.0.clock.advance(DAY);
    assert!(scene.0.inbox().approve(id).await.is_err());
    assert_eq!(scene.after(HOUR).await, (State::Lapsed, 0));

    let id = scene.reply([]).await.approval_id.unwrap();
    scene.0.engine =
        scene.0.another_process(|settings| settings.sources[0].permits = Default::default()).await;
    assert_eq!(scene.0.inbox().approve(id).await.unwrap().status, Status::Rejected);
    assert_eq!(scene.after(HOUR).await, (State::Refused, 0));
}

#[tokio::test]
async fn a_snoozed_message_outlasts_restarts_and_its_time_and_wakes_its_job_with_the_note() {
    for url in both_stores() {
        let mut rig = Rig::on(url, |settings, program| {
            let lane = Lane { consumer: "bot".into(), source: "a".into() };
            settings.routes.declare("bot");
            settings.jobs =
                vec![Job::new("bot", "bot", vec![lane], jobs::Action::Run(program("cat >> seen")))];
        })
        .await;
        rig.push([Record { quiet: true, ..record("my own mail") }]).await;
        let snooze = Snooze {
            seq: 1,
            until: "120d".into(),
            note: Some("Chase it".into()),
            consumer: Some("bot".into()),
        };
        rig.inbox().snooze(snooze).await.unwrap();
        for _ in 0..2 {
            rig.restart().await;
            assert_eq!(summaries(&rig.poll(as_consumer("bot")).await), [""; 0]);
            rig.clock.advance(60 * DAY);
            rig.engine.clean_up(Cleanup::Asked).await.unwrap();
        }
        rig.engine
            .tend_job(rig.engine.job("bot").unwrap(), &CancellationToken::new())
            .await
            .unwrap();
        assert!(
            rig.file("seen").contains("my own mail") && rig.file("seen").contains("Chase it"),
            "{}",
            rig.file("seen")
        );
        assert_eq!(summaries(&rig.poll(as_consumer("bot")).await), [""; 0]);
    }
}
