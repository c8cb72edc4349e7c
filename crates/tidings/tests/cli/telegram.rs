//! From a fake Telegram to the real daemon, and an account's set-up.

use std::net::TcpListener;

use serde_json::{Value, json};
use tidings_fake_telegram::{DATE, FakeTelegram, GROUP, TOKEN, conflict};
use tidings_testkit::{eventually, volume};

use crate::support::{Home, each};

const ADA: i64 = 11;
const EVE: i64 = 66;

/// It collects `GROUP`, and Ada has the live route.
fn home(telegram: &FakeTelegram) -> Home {
    let source = json!({"enabled": true, "allow_chats": [GROUP], "max_stored_messages": 20_000});
    let bot = json!({"type": "telegram_bot", "allowed_users": [ADA], "source": source});
    Home::with(&json!({"sources": {"telegram": telegram.settings(bot)}}))
}

fn texts(home: &Home, source: &str) -> Vec<String> {
    each(&json!(home.all(source)), "/content")
}

async fn all_confirmed(telegram: &FakeTelegram) {
    eventually(async || telegram.world().queue.is_empty()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_user_adds_a_bot_and_finds_their_id_in_the_log() {
    let (telegram, home) = (FakeTelegram::start().await, Home::empty());
    let url = telegram.settings(json!({}))["api_url"].take();
    home.json(&["add", "telegram_bot", "--api-url", url.as_str().unwrap(), "--bot-token", TOKEN]);
    assert!(!home.read("tidings.yaml").contains(TOKEN));

    let _server = home.serve();
    telegram.say(ADA, ADA, "let me in");
    all_confirmed(&telegram).await;
    let log = home.read("log");
    assert!(log.contains("sender \"11\"") && log.contains("allowed_users"), "{log}");
    assert!(!log.contains(TOKEN) && !log.contains("let me in"), "{log}");
    assert!(home.all("telegram_bot:live").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_answers_in_the_topic_where_it_was_asked() {
    let telegram = FakeTelegram::start().await;
    let bot = telegram.settings(json!({"type": "telegram_bot", "allowed_users": [ADA]}));
    let job =
        json!({"id": "bot", "reply": true, "run": ["sh", "-c", "grep -o 'a riddle' | head -1"]});
    let home = Home::with(&json!({"sources": {"telegram": bot}, "jobs": [job]}));
    let _server = home.serve();
    let question = json!({
        "text": "/ask a riddle", "entities": [{"type": "bot_command", "offset": 0, "length": 4}],
        "message_thread_id": 7, "is_topic_message": true,
    });
    telegram.post("message", GROUP, ADA, question);
    eventually(async || !telegram.world().sent.is_empty()).await;
    let answer = telegram.world().sent[0].clone();
    assert!(answer["chat_id"] == GROUP && answer["message_thread_id"] == 7, "{answer}");
    assert_eq!(answer["text"], "a riddle");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_order_is_carried_out_once_whatever_is_done_to_its_message() {
    let telegram = FakeTelegram::start().await;
    let bot = telegram.settings(json!({"type": "telegram_bot", "allowed_users": [ADA]}));
    let orders = "sed -n '1{/^REQUESTS/!q};/^## /,$p' | grep -o 'pay [0-9]*' | uniq";
    let job = json!({"id": "bot", "reply": true, "run": ["sh", "-c", orders]});
    let home = Home::with(&json!({"sources": {"telegram": bot}, "jobs": [job]}));
    let _server = home.serve();
    let id = telegram.say(ADA, ADA, "pay 1");
    eventually(async || !telegram.world().sent.is_empty()).await;

    // A reaction, a real edit, and a reaction to an order from before the bot's time.
    for (id, date, text) in
        [(id, DATE, "pay 1"), (id, DATE, "pay 2"), (900, DATE - 40 * 86_400, "pay 3")]
    {
        let edit = json!({"message_id": id, "date": date, "edit_date": DATE + 5, "text": text});
        telegram.post("edited_message", ADA, ADA, edit);
    }
    all_confirmed(&telegram).await;
    telegram.say(ADA, ADA, "pay 4");
    eventually(async || telegram.world().sent.len() > 1).await;
    assert_eq!(each(&json!(telegram.world().sent), "/text"), ["pay 1", "pay 4"]);
    assert_eq!(texts(&home, "telegram:live"), ["pay 1", "pay 2", "pay 3", "pay 4"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_warns_of_privacy_mode() {
    let telegram = FakeTelegram::start().await;
    telegram.change(|world| world.has_privacy_mode = true);
    let checks = home(&telegram).json(&["doctor"])["checks"].take();
    let is_bot = |check: &&Value| check["name"] == "source telegram:observed";
    let check = checks.as_array().unwrap().iter().find(is_bot).unwrap();
    assert!(check["status"] == "warning" && check["detail"].to_string().contains("privacy mode"));
}

#[tokio::test(flavor = "multi_thread")]
async fn status_names_a_conflict_until_it_has_passed() {
    let telegram = FakeTelegram::start().await;
    let home = home(&telegram);
    telegram.change(|world| world.fault = Some(conflict()));
    telegram.say(GROUP, EVE, "meanwhile");
    let server = home.serve();
    let health =
        async || server.api.get("/api/sources/health").await["health"]["telegram:observed"].take();
    eventually(async || health().await["last_error"].to_string().contains("409 Conflict")).await;

    telegram.change(|world| world.fault = None);
    all_confirmed(&telegram).await;
    let health = health().await;
    assert!(health["state"] == "healthy" && health["last_error"].is_null(), "{health}");
    assert_eq!(texts(&home, "telegram:observed"), ["meanwhile"]);
    assert_eq!(telegram.world().overlaps, 0);
}

/// Half of the kills follow a confirmation at once, and the others fall anywhere in a batch.
#[tokio::test(flavor = "multi_thread")]
async fn killing_the_daemon_during_thousands_of_messages_loses_none() {
    let telegram = FakeTelegram::start().await;
    let home = home(&telegram);
    let is_live = |n: &usize| n.is_multiple_of(10);
    for n in 0..volume(10_000) {
        let (chat, sender) = if is_live(&n) { (ADA, ADA) } else { (GROUP, EVE) };
        telegram.say(chat, sender, &n.to_string());
    }
    let (mut random, mut kills) = (fastrand::Rng::with_seed(8), 0);
    while !telegram.world().queue.is_empty() {
        let left =
            telegram.world().queue.len().saturating_sub(random.usize(1..volume(1600).min(800)));
        let server = home.serve();
        telegram.until(|world| world.queue.len() <= left).await;
        let wait = if random.bool() { random.u64(0..40) } else { 0 };
        std::thread::sleep(std::time::Duration::from_millis(wait));
        drop(server);
        kills += 1;
    }
    assert!(kills > 3);
    let (live, observed): (Vec<_>, Vec<_>) = (0..volume(10_000)).partition(is_live);
    for (source, expected) in [("telegram:live", live), ("telegram:observed", observed)] {
        assert!(texts(&home, source).into_iter().eq(expected.iter().map(usize::to_string)));
    }
}

#[test]
fn an_account_asks_for_its_login_and_dials_only_then() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let account = json!({
        "type": "telegram_account", "api_id": 12345, "api_hash": "0123abcd",
        "exclude_chats": [-1_001_234, 77], "server_address": server.local_addr().unwrap(),
    });
    let home = Home::with(&json!({"sources": {"telegram": account}}));
    let error = home.run(&["sync", "--json"]).json()["results"]["telegram"]["error"].to_string();
    assert!(error.contains("run: tidings login telegram"), "{error}");

    let hangs_up = std::thread::spawn(move || drop(server.accept().unwrap()));
    let ran = home.run_with_input(&["login", "telegram"], "+44 20 7946 0000\n");
    hangs_up.join().unwrap();
    assert_eq!(ran.code, Some(1));
    assert!(ran.stderr.contains("Clause 1.5"), "{}", ran.stderr);
    assert!(ran.stderr.contains("was not logged in: no answer from Telegram"), "{}", ran.stderr);
}
