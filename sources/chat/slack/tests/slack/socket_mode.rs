use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use tidings_core::{SourceError, Stream};
use tidings_fake_slack::{BOB, OPS};
use tidings_suite::{stream_suite, stream_suite::Upstream};

use crate::support::{Rig, build, texts, usual};

struct Workspace(Rig);

#[async_trait]
impl Upstream for Workspace {
    async fn start() -> Self {
        Self(Rig::new(usual()).await)
    }

    fn stream(&self) -> Arc<dyn Stream> {
        build(self.0.slack.settings(usual()), self.0.clock.clone()).unwrap().stream.unwrap()
    }

    async fn add(&self, marker: &str) {
        self.0.slack.post(OPS, BOB, marker);
    }

    async fn add_bad(&self) {
        self.0.slack.with(|world| {
            world.send_frame("{not json".into());
            world.post(OPS, json!({"user": 7, "text": {}}));
        });
    }

    async fn cut(&self) {
        self.0.slack.with(|world| world.cut());
    }

    async fn stall(&self) {
        self.0.slack.with(|world| world.set_stalled(true));
    }

    async fn recover(&self) {
        self.0.slack.with(|world| world.set_stalled(false));
    }
}

stream_suite!(Workspace);

#[tokio::test]
async fn a_post_is_one_record_however_often_it_comes_and_a_retry_counts() {
    let rig = Rig::new(usual()).await;
    let scene = async {
        rig.slack.with(|world| {
            let wrapped = |event| json!({"type": "event_callback", "event": event});
            let message = world.write(OPS, json!({"user": BOB, "text": "<@U0BOT> one"}));
            let mut mention = message.clone();
            mention["type"] = "app_mention".into();
            mention.as_object_mut().unwrap().remove("channel_type");
            world.emit(&message);
            world.emit(&mention);
            world.send(wrapped(message), 1);
            let only_retried = world.write(OPS, json!({"user": BOB, "text": "two"}));
            world.send(wrapped(only_retried), 2);
        });
        rig.settled().await
    };
    let contents = rig.connected(scene).await;
    assert_eq!(texts(&contents.records), ["@tidings one", "two"]);
    assert_eq!((contents.repeats, contents.revisions), (2, vec![]));
}

#[tokio::test]
async fn nothing_is_acknowledged_while_the_store_refuses() {
    let rig = Rig::new(usual()).await;
    let scene = async {
        rig.inbox.set_refusing(true);
        rig.slack.post(OPS, BOB, "hi");
        // The next socket is opened after any acknowledgement on this one was sent.
        rig.slack.until(|world| world.greeted > 1).await;
    };
    rig.connected(scene).await;
    assert_eq!(rig.slack.with(|world| world.acknowledged), 0);
}

#[tokio::test]
async fn every_envelope_is_acknowledged_whatever_it_holds() {
    let rig = Rig::new(usual()).await;
    let scene = async {
        rig.slack.with(|world| {
            world.send_frame(
                r#"{"type": "slash_commands", "envelope_id": "0", "payload": {}}"#.into(),
            );
            let halved =
                r#"{"type": "event_callback", "event": {"type": "message", "text": "\ud83d"}}"#;
            world.send_frame(format!(
                r#"{{"type": "events_api", "envelope_id": "0", "payload": {halved}}}"#
            ));
            world.send(json!(7), 0);
            world.emit(&json!({"type": "reaction_added", "user": BOB}));
        });
        rig.slack.until(|world| world.acknowledged == 4).await;
    };
    rig.connected(scene).await;
    assert_eq!(rig.inbox.contents().records, []);
}

#[tokio::test]
async fn a_refresh_opens_the_new_socket_while_the_old_one_is_still_read() {
    let rig = Rig::new(usual()).await;
    let scene = async {
        for (greeted, reason) in [(2, "warning"), (3, "refresh_requested")] {
            rig.slack.with(|world| {
                world.give_notice(reason);
                world.give_notice("refresh_requested");
                world.post(OPS, json!({"user": BOB, "text": "on the old"}));
            });
            rig.slack.until(|world| world.greeted == greeted).await;
            rig.settled().await;
            assert_eq!(rig.slack.with(|world| world.open_sockets()), 2);
            rig.slack.with(|world| world.close_oldest());
            rig.slack.post(OPS, BOB, "on the new");
            rig.settled().await;
        }
    };
    rig.connected(scene).await;
    assert_eq!(rig.inbox.contents().records.len(), 4);
    assert_eq!(rig.slack.with(|world| world.calls_of("apps.connections.open")), 3);
}

#[tokio::test]
async fn any_other_disconnection_is_a_failure() {
    for (reason, needs_a_person) in [("link_disabled", true), ("too_many_websockets", false)] {
        let rig = Rig::new(usual()).await;
        let disconnect = async {
            rig.slack.until(|world| world.greeted == 1).await;
            rig.slack.with(|world| world.give_notice(reason));
        };
        let (failure, ()) = tokio::join!(rig.failure(), disconnect);
        assert_eq!(matches!(failure, SourceError::Fix { .. }), needs_a_person);
    }
}
