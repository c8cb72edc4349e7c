//! From a fake Discord through the daemon to a poll, and that fake under another client.

use std::{process::Stdio, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tidings_engine::SystemClock;
use tidings_fake_discord::{ADA, BOT, EVE, FakeDiscord, GENERAL, Order, TOKEN, World};
use tidings_testkit::{eventually, volume};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
    time::{sleep, timeout},
};

use crate::support::{Home, each, peer};

async fn discord() -> FakeDiscord {
    FakeDiscord::start(Arc::new(SystemClock)).await
}

fn collecting(discord: &FakeDiscord) -> Home {
    Home::with(&json!({"sources": {"discord": {
        "type": "discord", "api_url": discord.api_url(), "bot_token": TOKEN,
        "source": {"enabled": true, "allow_channels": [GENERAL]},
    }}}))
}

fn stored(home: &Home, source: &str) -> Value {
    let sources = home.json(&["sources"])["sources"].take();
    sources.as_array().unwrap().iter().find(|it| it["name"] == source).unwrap()["messages"].clone()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_user_adds_it_is_heard_and_finds_a_refused_id_in_the_log() {
    let (discord, home) = (discord().await, Home::empty());
    let (url, ada) = (discord.api_url(), ADA.to_string());
    home.json(&["add", "discord", "--api-url", &url, "--bot-token", TOKEN, "--allow-users", &ada]);
    assert!(!home.read("tidings.yaml").contains(TOKEN));

    let _server = home.serve();
    eventually(async || discord.with(|world| world.identifies == 1)).await;
    for user in [EVE, ADA] {
        discord.post(GENERAL, user, &format!("<@{BOT}> hello"));
    }
    let heard = home.json(&["poll", "discord:live", "--wait", "60"]);
    assert_eq!(each(&heard["messages"], "/summary"), ["[general] Ada Lovelace: @robo hello"]);
    assert!(home.read("log").contains(&EVE.to_string()) && !home.read("log").contains(TOKEN));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_answers_in_the_thread_where_it_was_asked() {
    let discord = discord().await;
    let home = Home::with(&json!({
        "sources": {"discord": {
            "type": "discord", "api_url": discord.api_url(), "bot_token": TOKEN, "allow_users": [ADA],
        }},
        "jobs": [{"id": "bot", "reply": true, "run": ["sh", "-c", "grep -o 'a riddle' | head -1"]}],
    }));
    let _server = home.serve();
    eventually(async || discord.with(|world| world.identifies == 1)).await;
    let thread = discord.with(|world| world.open_thread(GENERAL, "help"));
    discord.post(thread, ADA, &format!("<@{BOT}> a riddle"));
    eventually(async || discord.with(|world| !world.said.is_empty())).await;
    assert_eq!(discord.with(|world| world.said.clone()), [(thread, "a riddle".to_owned())]);
}

#[tokio::test(flavor = "multi_thread")]
async fn deleted_messages_are_erased() {
    let discord = discord().await;
    let home = collecting(&discord);
    let _server = home.serve();
    eventually(async || discord.with(|world| world.identifies == 1)).await;
    let [one, _, two, three] =
        ["one", "stays", "two", "three"].map(|text| discord.post(GENERAL, EVE, text).to_string());
    eventually(async || stored(&home, "discord:observed") == 4).await;
    let channel = GENERAL.to_string();
    discord
        .with(|world| world.dispatch("MESSAGE_DELETE", &json!({"channel_id": channel, "id": one})));
    discord.with(|world| {
        world.dispatch("MESSAGE_DELETE_BULK", &json!({"channel_id": channel, "ids": [two, three]}))
    });
    eventually(async || stored(&home, "discord:observed") == 1).await;
    assert_eq!(each(&json!(home.all("discord:observed")), "/content"), ["stays"]);
}

/// The waits choose where each kill lands; nothing depends on them.
#[tokio::test(flavor = "multi_thread")]
async fn killing_the_daemon_during_thousands_of_messages_loses_none() {
    let discord = discord().await;
    let home = collecting(&discord);
    let written: Vec<String> = (0..volume(10_000)).map(|n| n.to_string()).collect();
    let post =
        |texts: &[String]| texts.iter().for_each(|text| _ = discord.post(GENERAL, EVE, text));
    let connections = |world: &mut World| world.identifies + world.resumes;
    let server = home.serve();
    eventually(async || discord.with(connections) == 1).await;
    post(&written[..volume(400)]);
    eventually(async || stored(&home, "discord:observed") != 0).await;
    drop(server);

    let mut random = fastrand::Rng::with_seed(13);
    for (round, texts) in written[volume(400)..].chunks(volume(600)).enumerate() {
        if round % 5 == 4 {
            discord.with(World::expire_sessions);
        }
        post(&texts[..volume(300)]);
        let before = discord.with(connections);
        let _server = home.serve();
        eventually(async || discord.with(connections) > before).await;
        post(&texts[volume(300)..]);
        sleep(Duration::from_millis(random.u64(0..volume(300) as u64))).await;
    }

    let _server = home.serve();
    eventually(async || stored(&home, "discord:observed") == written.len()).await;
    assert_eq!(each(&json!(home.all("discord:observed")), "/content"), written);
    assert!(discord.with(|world| world.identifies >= 4 && world.resumes > 0));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a slow peer: run scripts/test --all"]
async fn the_client_of_discord_js_takes_the_fake_for_discord() {
    let discord = discord().await;
    let mut client = Command::new("node")
        .arg(peer("npm/discord_client.js"))
        .args([&discord.api_url(), TOKEN])
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(client.stdout.take().unwrap()).lines();
    let mut expect = async |event: &str, text: Option<&str>| loop {
        let line = timeout(Duration::from_mins(1), lines.next_line()).await.unwrap().unwrap();
        let heard: Value = serde_json::from_str(&line.unwrap()).unwrap();
        // It also sends heartbeats of its own accord.
        if heard["event"] != "ACK" || event == "ACK" {
            break assert_eq!((&heard["event"], heard["text"].as_str()), (&event.into(), text));
        }
    };
    let order = |order| discord.with(|world| world.orders.push_back(order));

    expect("READY", None).await;
    expect("GUILD_CREATE", None).await;
    discord.post(GENERAL, ADA, "ping");
    expect("MESSAGE_CREATE", Some("ping")).await;
    expect("MESSAGE_CREATE", Some("pong")).await;
    order(Order::Send(json!({"op": 1, "d": null})));
    expect("ACK", None).await;

    order(Order::Close(4000));
    discord.until(|world| world.orders.is_empty()).await;
    discord.post(GENERAL, ADA, "missed");
    expect("MESSAGE_CREATE", Some("missed")).await;
    expect("RESUMED", None).await;

    discord.with(World::expire_sessions);
    expect("READY", None).await;
    expect("GUILD_CREATE", None).await;
    discord.post(GENERAL, ADA, "bye");
    expect("MESSAGE_CREATE", Some("bye")).await;
    expect("HISTORY", Some("bye missed pong ping")).await;
    assert!(client.wait().await.unwrap().success());
    assert_eq!(discord.with(|world| (world.identifies, world.resumes)), (2, 1));
}
