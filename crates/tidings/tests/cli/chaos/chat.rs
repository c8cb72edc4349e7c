//! A chat that streams in beside the messages, and an agent that answers it through the outbox.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
    time::Duration,
};

use reqwest::Method;
use serde_json::{Value, json};
use tidings_engine::SystemClock;
use tidings_fake_slack::{ADA, FakeSlack, OPS};
use tidings_testkit::eventually;
use tokio::task::JoinHandle;

use super::{ledger::Wrong, traffic::Traffic};
use crate::support::{Api, Home, each};

const OBSERVED: &str = "slack:observed";
const PACE: Duration = Duration::from_secs(1);

pub(super) struct Chat {
    slack: FakeSlack,
    done: Mutex<Done>,
}

#[derive(Default)]
struct Done {
    said: Vec<String>,
    /// The answers that the daemon said it had taken.
    asked: Vec<String>,
    /// How many entries of the outbox ended in each state.
    endings: BTreeMap<String, usize>,
}

impl Chat {
    pub(super) async fn add_to(config: &mut Value) -> Arc<Self> {
        let slack = FakeSlack::start(Arc::new(SystemClock)).await;
        config["sources"]["slack"] = slack.settings(json!({
            "type": "slack", "source": {"enabled": true, "allow_channels": OPS},
            "actions": {"reply": "allow", "recipients": OPS, "max_per_hour": {"reply": 100_000}},
        }));
        Arc::new(Self { slack, done: Mutex::default() })
    }

    pub(super) async fn start(self: &Arc<Self>, traffic: &Arc<Traffic>) -> JoinHandle<()> {
        // What was said before its first connection is not a chat's to fetch.
        self.slack.until(|world| world.greeted > 0).await;
        let (chat, traffic) = (self.clone(), traffic.clone());
        tokio::spawn(async move {
            let mut read_to = 0;
            for round in (0..).take_while(|_| !traffic.is_over.load(Relaxed)) {
                let said = format!("said {round}.");
                chat.slack.with(|world| world.retry());
                chat.slack.post(OPS, ADA, &said);
                chat.done.lock().unwrap().said.push(said);
                tokio::time::sleep(PACE).await;
                chat.answer(&traffic, &mut read_to, format!("answer {round}.")).await;
            }
        })
    }

    /// It asks once, since asking again would be another answer.
    async fn answer(&self, traffic: &Traffic, read_to: &mut i64, text: String) {
        let page = traffic
            .post("/api/tools/read_source", &json!({"source": OBSERVED, "after_seq": read_to}))
            .await;
        let said = page["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["record_type"] == "slack_message");
        let Some(seq) = said.filter_map(|message| message["seq"].as_i64()).max() else { return };
        *read_to = seq;
        let request = traffic
            .api()
            .request(Method::POST, "/api/tools/send")
            .json(&json!({"seq": seq, "text": text}));
        if request.send().await.is_ok_and(|reply| reply.status() == 200) {
            self.done.lock().unwrap().asked.push(text);
        }
    }

    pub(super) async fn check(&self, home: &Home, api: &Api) -> Vec<Wrong> {
        self.slack.with(|world| world.retry());
        self.slack.until(|world| world.unacknowledged.is_empty()).await;
        let is_under_way = |state: &String| ["asked", "queued", "trying"].contains(&&**state);
        eventually(async || !each(&outbox(api).await, "/state").iter().any(is_under_way)).await;

        let (entries, stored) = (outbox(api).await, each(&json!(home.all(OBSERVED)), "/content"));
        let states =
            BTreeMap::from_iter(each(&entries, "/text").into_iter().zip(each(&entries, "/state")));
        let (posted, mut done) =
            (self.slack.with(|world| world.texts_in(OPS)), self.done.lock().unwrap());
        let times = |among: &[String], text: &String| among.iter().filter(|it| *it == text).count();
        let mut wrong = Vec::new();
        for text in &done.said {
            match times(&stored, text) {
                0 => wrong.push(Wrong::Lost(text.clone())),
                1 => {}
                _ => wrong.push(Wrong::StoredTwice(text.clone())),
            }
        }
        wrong.extend(
            done.asked.iter().filter(|text| !states.contains_key(*text)).cloned().map(Wrong::Lost),
        );
        let unrecorded =
            posted.iter().filter(|text| text.starts_with("answer") && !states.contains_key(*text));
        wrong.extend(unrecorded.cloned().map(Wrong::NeverSent));
        for (text, state) in states {
            let sent = times(&posted, &text);
            // A jump of the clock can make a doubt lapse, or an answer too late to send.
            if !matches!(
                (&*state, sent),
                ("done", 1) | ("unknown" | "lapsed", 0 | 1) | ("failed" | "refused", 0)
            ) {
                wrong.push(Wrong::Misreported(format!(
                    "{text} is {state}, and was sent {sent} times"
                )));
            }
            *done.endings.entry(state).or_default() += 1;
        }
        assert!(done.endings.get("done") > Some(&(done.asked.len() / 2)), "{:?}", done.endings);
        wrong
    }
}

async fn outbox(api: &Api) -> Value {
    let mut entries: Vec<Value> = Vec::new();
    loop {
        let before = entries.last().map_or(json!(i64::MAX), |entry| entry["id"].clone());
        match api.get(&format!("/api/outbox?limit=1000&before={before}")).await["outbox"].take() {
            Value::Array(page) if !page.is_empty() => entries.extend(page),
            _ => return entries.into(),
        }
    }
}

impl fmt::Display for Chat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Done { said, endings, .. } = &*self.done.lock().unwrap();
        write!(f, "{} chat messages, and answers that ended {endings:?}", said.len())
    }
}
