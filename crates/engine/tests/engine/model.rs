use std::{
    pin::pin,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use tidings_content::image::{Image, ImagePass, ImageQuestion};
use tidings_core::Record;
use tidings_engine::{
    SourceSpec,
    daemon::Daemon,
    inbox::{GetMessage, Page, Poll, Search},
    jobs::{Action, Job},
    model::{Answer, Model, ModelError, ModelSettings, Question, Usage},
};
use tidings_store::Lane;
use tidings_testkit::eventually;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::rig::{HOUR, MINUTE, Rig, SECOND, as_consumer, deny, tagged};

/// Answers as the first word of what it is asked says, once it has a permit.
struct Oracle {
    asked: Mutex<Vec<Question>>,
    permits: Semaphore,
}

#[async_trait]
impl Model for Oracle {
    async fn ask(&self, question: &Question) -> Answer {
        self.asked.lock().unwrap().push(question.clone());
        self.permits.acquire().await.unwrap().forget();
        let is_first = self.asked.lock().unwrap().len() == 1;
        let text = match question.text.trim_start_matches("> ").split(' ').next().unwrap() {
            "refuse" => Err(ModelError::Unanswerable("no".into())),
            "flaky" if is_first => Err(ModelError::Unavailable("down".into())),
            "limited" if is_first => {
                Err(ModelError::Wait { cause: "429".into(), wait: 50 * SECOND })
            }
            "down" => Err(ModelError::Unavailable("down".into())),
            "ramble" => Ok("x".repeat(2000)),
            word => Ok(format!("{word}\u{200B} in short")),
        };
        Answer { text, usage: Usage { input_tokens: 100, output_tokens: 10 } }
    }
}

/// The raw bytes are the image, and are put to the model as text.
struct Scans;

impl ImagePass for Scans {
    fn wants(&self, record: &Record) -> bool {
        record.raw.is_some()
    }

    fn question(&self, raw: &[u8]) -> Option<ImageQuestion> {
        let (prompt, image) = (
            String::from_utf8_lossy(raw).into(),
            Image { media_type: "image/png", bytes: Vec::new() },
        );
        (raw != b"pdf").then_some(ImageQuestion { prompt, image, max_tokens: 1 })
    }

    fn reword(&self, _: Vec<u8>, reply: Option<&str>) -> (String, String) {
        ("Scan".into(), reply.unwrap_or("unreadable").into())
    }
}

struct Scene(Rig, Arc<Oracle>);

impl Scene {
    async fn new(permits: usize, daily_tokens: Option<u64>) -> Self {
        let oracle = Arc::new(Oracle { asked: Mutex::default(), permits: Semaphore::new(permits) });
        let rig = Rig::new(|settings, program| {
            settings.model =
                Some(ModelSettings { client: oracle.clone(), timeout: 30 * SECOND, daily_tokens });
            let source = &mut settings.sources[0];
            source.condense = Some("Shorten".into());
            source.adapter.extras.put::<dyn ImagePass>(Arc::new(Scans));
            source.rules = deny("from", "spam");
            let others = ["b", "c"].map(|name| SourceSpec { name: name.into(), ..source.clone() });
            settings.sources.extend(others);
            settings.routes.declare("j");
            let lane = Lane { consumer: "j".into(), source: "a".into() };
            settings.jobs =
                vec![Job::new("j", "j", vec![lane], Action::Run(program("cat > seen")))];
        });
        Self(rig.await, oracle)
    }

    async fn finish(&self) {
        self.0.engine.finish_tasks().await.unwrap();
    }

    fn questions(&self) -> usize {
        self.1.asked.lock().unwrap().len()
    }

    async fn until_asked(&self, times: usize) {
        eventually(async || self.questions() == times).await;
    }

    async fn poll(&self) -> Page {
        self.0.poll(Poll { max_tokens: Some(100_000), ..as_consumer("inbox") }).await
    }

    /// The revision and the start of each unread message.
    async fn unread(&self) -> Vec<(u32, String)> {
        let messages = self.poll().await.messages.into_iter();
        messages
            .map(|message| (message.revision, message.content.chars().take(16).collect()))
            .collect()
    }
}

fn long(word: &str, chars: usize) -> Record {
    Record::new(word, format!("{word:<chars$}").replace("  ", " é"))
}

fn scan(word: &str) -> Record {
    Record { raw: Some(word.into()), immutable: true, ..Record::new(word, "see the image") }
}

fn expect(contents: &[(u32, &str)]) -> Vec<(u32, String)> {
    contents.iter().map(|&(revision, content)| (revision, content.into())).collect()
}

#[tokio::test]
async fn only_long_new_kept_records_are_sent_and_any_failure_leaves_the_original() {
    let scene = Scene::new(100, None).await;
    let dropped = Record { metadata: tagged("", "from", "spam").metadata, ..long("dropped", 900) };
    let records =
        [long("limit", 800), long("over", 801), long("refuse", 900), long("ramble", 900), dropped];
    for _ in 0..2 {
        scene.0.push(records.clone()).await;
        scene.finish().await;
    }
    assert_eq!(scene.questions(), 3);

    let page = scene.poll().await;
    let shown: Vec<_> =
        page.messages.iter().map(|message| (message.condensed, &*message.content)).collect();
    assert_eq!(
        shown,
        [
            (false, &*records[0].content),
            (true, "over in short"),
            (false, &records[2].content),
            (false, &records[3].content)
        ]
    );
    assert!(
        page.to_string()
            .contains("> over in short\n[condensed by a model: get_message seq=2 original=true")
    );
    let original = GetMessage { seq: vec![2], original: Some(true), ..GetMessage::default() };
    assert_eq!(
        scene.0.inbox().get_message(original).await.unwrap().messages[0].content,
        records[1].content
    );
    let runs = scene.0.store.runs(vec!["a".into()], None, 1).await.unwrap();
    assert_eq!(runs[0].usage, Usage { input_tokens: 300, output_tokens: 30 });
}

#[tokio::test]
async fn a_silent_model_gets_five_at_a_time_holds_nothing_up_and_the_rest_resumes_after_a_restart()
{
    let mut scene = Scene::new(0, None).await;
    scene.0.push((0..8).map(|number| long(&format!("w{number}"), 900))).await;
    tokio::join!(scene.finish(), async {
        scene.until_asked(5).await;
        scene.0.push([long("late", 900)]).await;
        assert_eq!(scene.poll().await.messages.len(), 9);
        assert_eq!(scene.questions(), 5);
        eventually(async || {
            scene.0.clock.advance(30 * SECOND);
            !scene.0.summaries("tidings").await.is_empty()
        })
        .await;
        scene.1.permits.add_permits(100);
    });

    scene.0.restart().await;
    scene.finish().await;
    let last = scene.0.inbox().message(9).await.unwrap();
    assert_eq!(last.condensed.as_deref(), Some("late in short"));
}

#[tokio::test]
async fn a_model_that_has_proved_to_be_down_is_not_asked_for_the_sources_that_wait() {
    let scene = Scene::new(0, None).await;
    let (engine, sources) = (&scene.0.engine, ["a", "b", "c"].map(|name| scene.0.source(name)));
    for source in sources {
        let records = (0..5).map(|number| long(&format!("down {number}"), 900));
        engine.push(source, records.collect()).await.unwrap();
    }
    let finish = engine.finish_tasks();
    let (finished, ()) = tokio::join!(finish, async {
        scene.until_asked(5).await;
        scene.1.permits.add_permits(100);
    });
    finished.unwrap();
    // Four more may start before the fifth failure is counted.
    assert!(scene.questions() <= 9, "{}", scene.questions());
}

#[tokio::test]
async fn nothing_is_asked_past_the_days_budget() {
    let scene = Scene::new(100, Some(200)).await;
    for word in ["one", "two", "three", "four"] {
        scene.0.push([long(word, 900)]).await;
        scene.finish().await;
    }
    assert_eq!((scene.questions(), scene.0.summaries("tidings").await.len()), (2, 1));
    scene.0.clock.advance(24 * HOUR);
    scene.0.push([long("five", 900)]).await;
    scene.finish().await;
    assert_eq!(scene.questions(), 3);
}

#[tokio::test]
async fn a_job_waits_for_its_batch_to_be_condensed_but_not_for_ever() {
    let (scene, abort) = (Scene::new(1, None).await, CancellationToken::new());
    let engine = &scene.0.engine;
    let run = async || engine.run_job_now(engine.job("j").unwrap(), &abort).await.unwrap();
    scene.0.push([long("first", 900)]).await;
    run().await;
    assert!(scene.0.file("seen").contains("first in short"));

    scene.0.push([long("second", 900)]).await;
    tokio::join!(run(), async {
        scene.until_asked(2).await;
        scene.0.clock.advance(45 * SECOND);
    });
    assert!(scene.0.file("seen").contains("second é é"));
}

#[tokio::test]
async fn a_reader_waits_for_an_image_and_gets_one_message_that_a_search_finds() {
    let scene = Scene::new(0, None).await;
    scene.0.push([scan("invoice"), scan("refuse")]).await;
    let (unread, ..) = tokio::join!(scene.unread(), scene.finish(), async {
        scene.until_asked(2).await;
        scene.1.permits.add_permits(2);
    });
    assert_eq!(unread, expect(&[(1, "invoice in short"), (1, "unreadable")]));
    for (query, found) in [("invoice", 1), ("image", 0)] {
        let search = Search { query: query.into(), ..Search::default() };
        assert_eq!(scene.0.inbox().search(search).await.unwrap().messages.len(), found);
    }
}

#[tokio::test]
async fn a_long_mail_that_turns_out_to_hold_no_image_is_condensed() {
    let scene = Scene::new(100, None).await;
    scene.0.push([Record { raw: Some("pdf".into()), ..long("report", 900) }, scan("pdf")]).await;
    scene.finish().await;
    assert_eq!(scene.unread().await, expect(&[(1, "report in short"), (1, "see the image")]));
}

#[tokio::test]
async fn a_late_answer_is_a_revision_and_the_mail_still_never_returns() {
    let scene = Scene::new(0, None).await;
    scene.0.push([scan("invoice")]).await;
    let mut finish = pin!(scene.finish());
    tokio::select! {
        () = &mut finish => panic!("it did not wait"),
        () = scene.until_asked(1) => scene.0.clock.advance(30 * SECOND),
    }
    assert_eq!(scene.unread().await, expect(&[(1, "see the image")]));
    scene.1.permits.add_permits(1);
    finish.await;
    scene.0.push([scan("invoice")]).await;
    assert_eq!(scene.unread().await, expect(&[(2, "invoice in short")]));
}

#[tokio::test]
async fn a_wait_that_is_asked_for_does_not_count_against_the_deadline() {
    let scene = Scene::new(100, None).await;
    scene.0.push([long("limited", 900)]).await;
    let time_passes = async {
        loop {
            tokio::task::yield_now().await;
            if scene.questions() == 1 {
                scene.0.clock.advance(SECOND);
            }
        }
    };
    tokio::select! { () = scene.finish() => {}, () = time_passes => {} }
    assert_eq!(scene.unread().await, expect(&[(1, "limited in short")]));
}

#[tokio::test]
async fn an_image_is_tried_again_after_an_outage_and_nobody_waits_meanwhile() {
    let scene = Scene::new(100, None).await;
    scene.0.push([scan("flaky")]).await;
    scene.finish().await;
    assert_eq!(scene.unread().await, expect(&[(1, "see the image")]));
    scene.0.clock.advance(MINUTE);
    scene.finish().await;
    assert_eq!(scene.unread().await, expect(&[(2, "flaky in short")]));
}

#[tokio::test]
async fn with_no_daemon_a_push_waits_for_its_own_model_work_and_for_no_backlog() {
    let scene = Scene::new(1, None).await;
    scene.0.push((0..20).map(|number| long(&format!("old{number}"), 900))).await;
    scene.0.inbox().push("a", vec![long("short", 10)]).await.unwrap();
    assert_eq!(scene.questions(), 0);

    scene.0.inbox().push("a", vec![long("own", 900)]).await.unwrap();
    let own = scene.0.inbox().message(22).await.unwrap();
    assert_eq!((scene.questions(), own.condensed.as_deref()), (1, Some("own in short")));
}

#[tokio::test]
async fn with_no_daemon_a_reader_has_the_image_read_and_a_later_push_tries_a_failed_one_again() {
    let scene = Scene::new(100, None).await;
    scene.0.push([scan("flaky")]).await;
    assert_eq!(scene.unread().await, expect(&[(1, "see the image")]));
    scene.0.clock.advance(MINUTE);
    scene.0.inbox().push("a", Vec::new()).await.unwrap();
    scene.0.push([scan("invoice")]).await;
    assert_eq!(scene.unread().await, expect(&[(2, "flaky in short"), (1, "invoice in short")]));
}

#[tokio::test]
async fn a_process_that_only_serves_readers_works_the_tasks_in_a_daemons_place() {
    let scene = Scene::new(100, None).await;
    scene.0.push([long("waiting", 900)]).await;
    let mut upkeep = Daemon::default();
    upkeep.keep_house(&scene.0.engine, || true);
    eventually(async || scene.0.inbox().message(1).await.unwrap().condensed.is_some()).await;
    upkeep.stop(std::future::ready(())).await;
}
