//! What a week of mail costs an agent. `scripts/bench week` prints it, and takes a seed.

use jiff::Timestamp;
use regex::Regex;
use serde_json::{Value, json};
use tidings_engine::inbox::estimate_tokens;
use tidings_testkit::{
    Dovecot,
    week::{Kind, LONG_THREAD, Week},
};

use crate::support::{Home, McpClient, Wire, imap_source};

struct Agent {
    client: McpClient,
    replies: Vec<String>,
}

impl Agent {
    fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.client.send(tool, arguments);
        self.replies.push(self.client.receive()["content"][0]["text"].as_str().unwrap().to_owned());
        self.replies[self.replies.len() - 1].clone()
    }

    /// Prints and returns the calls and the characters since the last task.
    fn did(&mut self, task: &str) -> (usize, usize) {
        let replies = std::mem::take(&mut self.replies);
        let (calls, characters) = (replies.len(), replies.concat().chars().count());
        println!("{task:<34} {calls:>3} calls {characters:>8} characters");
        (calls, characters)
    }
}

fn squeezed(text: &str) -> String {
    text.chars().filter(|it| !it.is_whitespace() && *it != '>').collect()
}

#[test]
fn an_agent_does_its_tasks_in_few_calls_and_loses_no_words() {
    let seed = std::env::var("TIDINGS_BENCH_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (week, dovecot) = (Week::new(seed, Timestamp::now()), Dovecot::start());
    week.deliver(&dovecot);
    (1..=20).for_each(|uid| dovecot.add_flag("INBOX", uid, "\\Answered"));
    let mut source = imap_source(&dovecot);
    source["initial_lookback_days"] = 8.into();
    let home = Home::with(&json!({"sources": {"mail": source}}));
    assert!(
        week.mails.len() >= 150
            && home.json(&["sync"])["results"]["mail"]["records_ingested"] == week.mails.len()
    );
    let mut agent = Agent { client: McpClient::plain(&home, &[]), replies: Vec::new() };
    let tokenizer = tiktoken_rs::cl100k_base().unwrap();
    let tokens = |text: &str| tokenizer.encode_ordinary(text).len() as f64;

    let plain = agent.call("poll_all_sources", json!({"limit": 20}));
    let bare = String::from_iter(
        week.mails.iter().filter(|mail| mail.kind == Kind::Plain).map(|mail| &*mail.bare),
    );
    let ratio = tokens(&plain) / tokens(&bare);
    println!("Twenty plain mails cost {ratio:.2} of their bare text");
    assert!(ratio <= 1.2 && plain.contains("## 20 messages"), "{plain}");
    while !agent.call("poll_all_sources", json!({"limit": 200})).contains("remaining=0") {}
    let (pages, whole) = (agent.replies.clone(), squeezed(&agent.replies.concat()));
    let read = agent.did("Read everything").1;
    assert!(week.mails.iter().all(|mail| whole.contains(&squeezed(&mail.words))));
    for page in &pages[1..pages.len() - 1] {
        println!("  a default poll holds {} tokens", tokens(page));
        assert!((5000.0..7600.0).contains(&tokens(page)), "{page}");
    }

    // The bodies are below a line of ours and one or two of heading.
    let (mut shown, mut new) = (0, 0);
    let messages = Vec::from_iter(pages.iter().flat_map(|page| page.split("\n### ").skip(1)));
    for mail in week.mails.iter().filter(|mail| matches!(mail.kind, Kind::Reply | Kind::Forward)) {
        let time = mail.date.strftime("%Y-%m-%d %H:%M").to_string();
        let message =
            messages.iter().find(|it| it.lines().next().unwrap().contains(&time)).unwrap();
        assert!(squeezed(message).contains(&squeezed(&mail.words)), "{message}");
        if mail.kind == Kind::Reply {
            shown += message
                .lines()
                .skip(2)
                .filter(|line| line.starts_with('>') && !line.starts_with("> to="))
                .map(str::len)
                .sum::<usize>();
            new += mail.words.len();
        }
    }
    println!("Replies cost {:.2} of their new words", shown as f64 / new as f64);
    assert!(shown <= 2 * new);

    let list = agent.call("list_threads", json!({"waiting_for": "me"}));
    assert!(
        week.waiting.iter().all(|subject| list.contains(subject))
            && list.matches("for me\n").count() == week.waiting.len(),
        "{list}"
    );
    assert!(agent.did("Who waits for my answer?") < (2, 4000));

    let found = agent.call("search_messages", json!({"query": "notice ninety days"}));
    assert!(found.contains(LONG_THREAD) && found.contains("[matched in part 1]"), "{found}");
    agent.did("Find a clause in an attachment");
    let seq: i64 = Regex::new(r"seq (\d+)").unwrap().captures(&found).unwrap()[1].parse().unwrap();
    let thread = agent.call("read_thread", json!({"seq": seq}));
    let (calls, characters) = agent.did("Read a thread of 12");
    assert!(thread.contains("## 12 messages") && calls == 1 && characters < 6000, "{thread}");

    let invoices =
        agent.call("search_messages", json!({"query": "subject:invoice has:attachment total"}));
    assert!(
        week.amounts.len() == 8 && week.amounts.iter().all(|amount| invoices.contains(amount)),
        "{invoices}"
    );
    agent.did("Total the invoices");
    agent.call("read_source", json!({"since": "3d", "summaries_only": true, "limit": 100}));
    agent.did("An overview of three days");

    if let Some(baseline) = std::env::var_os("TIDINGS_BENCH_BASELINE") {
        let mut source = imap_source(&dovecot);
        (source["initial_lookback_days"], source["mailbox"]) =
            (8.into(), json!(["INBOX", "Postausgang"]));
        let home = Home::with(&json!({"sources": {"mail": source}}));
        let run = |words: &[&str]| {
            std::process::Command::new(&baseline)
                .args(words)
                .env("TIDINGS_HOME", home.path(""))
                .output()
                .unwrap()
                .stdout
        };
        run(&["sync"]);
        let pages =
            std::iter::repeat_with(|| String::from_utf8(run(&["poll", "--limit", "200"])).unwrap());
        let pages = Vec::from_iter(pages.take_while(|page| page.contains("###")));
        let characters = pages.concat().chars().count();
        println!(
            "The baseline reads everything in {} calls and {characters} characters; ours is {:.2} of that",
            pages.len(),
            read as f64 / characters as f64
        );
    }
}

#[test]
fn the_estimate_is_above_a_real_count_in_any_language() {
    let tokenizer = tiktoken_rs::cl100k_base().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let [noise, letters] = [fastrand::Rng::alphanumeric, fastrand::Rng::lowercase]
        .map(|pick| String::from_iter((0..400).map(|_| pick(&mut random))));
    for text in [
        "Could you confirm that the revised quote from Okafor & Sons is what we agreed on Thursday? They need your answer by 4 May.",
        "Könnten Sie bitte bestätigen, dass das überarbeitete Angebot unserer Vereinbarung vom Donnerstag entspricht?",
        "Pourriez-vous confirmer que le devis révisé correspond à ce que nous avons convenu jeudi dernier ?",
        "Czy możesz potwierdzić, że poprawiona oferta jest zgodna z naszymi czwartkowymi ustaleniami?",
        "Voisitko vahvistaa, että tarkistettu tarjous vastaa sitä, mitä sovimme torstaina?",
        "Не могли бы вы подтвердить, что новое предложение соответствует нашей договорённости?",
        "改訂された見積書が木曜日の合意どおりであることをご確認いただけますか。",
        "هل يمكنك تأكيد أن العرض المعدل يطابق ما اتفقنا عليه يوم الخميس؟",
        r#"{"seq":12,"id":"9f86d081884c7d659a2feaa0c55ad015","timestamp":"2026-03-14T09:30:00Z","metadata":{"to":["me@example.org"]}}"#,
        "if (x[i] != null) { return self.items.iter().map(|it| it.len()).sum(); } // 🎉🎉",
        &noise,
        &letters,
    ] {
        let (estimate, real) = (estimate_tokens(text), tokenizer.encode_ordinary(text).len());
        assert!(estimate >= real && estimate * 4 >= text.len(), "{estimate} for {real}: {text}");
    }
}

#[test]
fn the_tool_list_of_a_home_with_mail_is_short() {
    let home = Home::with(
        &json!({"sources": {"mail": {"type": "imap", "host": "127.0.0.1", "username": "a@example.net", "password": "x"}}}),
    );
    let mut wire = Wire::to(&home, &["mcp"]);
    wire.shake_hands();
    let list = wire.ask("tools/list", json!({})).to_string();
    println!("The tool list has {} characters", list.len());
    assert!(list.contains("list_threads") && list.len() < 7500);
}
