//! Setting up, `doctor` and its report, and proxies.

use serde_json::{Value, json};
use tidings_fake_mail::imap::FakeImap;
use tidings_testkit::{
    TestMail, eventually,
    fake_http::{FakeHttp, Reply},
    fake_model::{FakeModel, Says},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

use crate::support::Home;

fn source(server: &FakeImap, more: Value) -> Value {
    let mut source = json!({
        "type": "imap", "host": "127.0.0.1", "port": server.port, "pinned_cert_file": server.certificates.cert_file(),
        "username": "me@example.org", "password": "sesame",
    });
    source.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    source
}

#[test]
fn an_address_is_enough_for_a_well_known_provider() {
    let home = Home::empty();
    let ran = home.run(&["add", "imap", "me@icloud.com", "--password", "sesame", "--no-check"]);
    assert!(
        ran.stderr.contains("smtp.mail.me.com") && ran.stderr.contains("app-specific"),
        "{}",
        ran.stderr
    );
    assert!(home.read("tidings.yaml").contains("imap.mail.me.com"));
    let ran = home.run(&["add", "imap", "me@outlook.com", "--name", "ms", "--no-check"]);
    assert!(ran.stderr.contains("client_id is needed"), "{}", ran.stderr);
}

#[tokio::test(flavor = "multi_thread")]
async fn add_proposes_the_receiver_and_doctor_tries_the_rules() {
    let server = FakeImap::start().await;
    for by in ["mx1.host.example", "mx2.host.example", "evil.example"] {
        server.deliver(
            TestMail::new(by)
                .stamp(
                    "Authentication-Results",
                    &format!("{by}; spf=pass smtp.mailfrom=example.net"),
                )
                .bytes(),
        );
    }
    let (port, pin) = (server.port.to_string(), server.certificates.cert_file());
    let added = Home::empty().json(&[
        "add",
        "imap",
        "me@example.org",
        "--host",
        "127.0.0.1",
        "--port",
        &port,
        "--password",
        "sesame",
        "--pinned-cert-file",
        pin.to_str().unwrap(),
    ]);
    assert!(added["hints"].to_string().contains("trusted_receivers: [host.example]"), "{added}");

    for (trusted, expected) in [
        ("host.example", "would keep 2 of 3"),
        ("other.example", "none of 3 recent messages; check the one on sender_verified"),
    ] {
        let mail = source(
            &server,
            json!({"trusted_receivers": trusted, "allow": {"sender_verified": true}}),
        );
        let home = Home::with(&json!({"sources": {"mail": mail}}));
        let said = home.run(&["doctor"]).stdout;
        assert!(said.contains(expected), "{said}");
        assert_eq!(home.json(&["read"])["messages"], json!([]));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_report_has_the_exchange_and_nothing_that_was_planted() {
    const PLANTED: [&str; 14] = [
        "2001:470",
        "4915112345678",
        "zebrapass",
        "quokka",
        "wombat",
        "narwhal",
        "ocelot",
        "axolotl",
        "ghp_lemur",
        "pangolin",
        "tapir",
        "capybara",
        "127.0.0.1",
        "4815162342",
    ];
    let server = FakeImap::start().await;
    server.deliver(
        TestMail::new("Narwhal")
            .from("ocelot@wombat.example")
            .body("The axolotl has 4815162342")
            .bytes(),
    );
    let echo = "* LIST () \"/\" Capybara\r\n* OK [PERMANENTFLAGS (Tapir)] fine for 2001:470::125 and +4915112345678\r\n\
        TAG NO [BADTHING] The frobnicator gave up on zebrapass quokka Narwhal <ocelot@wombat.example> axolotl 4815162342 pangolin";
    server.script(|script| script.replies.push(("EXAMINE \"Pangolin\"", echo.into())));
    server.script(|script| script.replies.push(("NOOP", echo.into())));
    let refusal = json!({"message": "No ghp_lemur for quokka@wombat.example"});
    let api =
        FakeHttp::start(move |_| Reply::json(401, &refusal).header("set-cookie", "tapir").into())
            .await;
    let mail = source(
        &server,
        json!({"username": "quokka@wombat.example", "password": "zebrapass", "label": "pangolin"}),
    );
    let home = Home::with(&json!({"sources": {
        "imap:quokka": mail,
        "gh": {"type": "github", "api_url": format!("{}/tapir", api.url()), "token": "ghp_lemur"},
        "cmd": {"type": "command", "run": ["sh", "-c", "echo Capybara >&2; exit 1"]},
    }}));
    for arguments in [&["doctor", "--report"][..], &["doctor", "--report", "--json"]] {
        let ran = home.run(arguments);
        let report = ran.stdout.to_lowercase();
        assert_eq!(
            Vec::from_iter(PLANTED.iter().filter(|it| report.contains(*it))),
            [&""; 0],
            "{}",
            ran.stdout
        );
        for kept in [
            env!("CARGO_PKG_VERSION"),
            "CAPABILITY IMAP4rev1 ID IDLE",
            "BODY.PEEK[]",
            "NO [BADTHING] The frobnicator gave up",
            "< 401",
        ] {
            assert!(ran.stdout.contains(kept), "{kept}: {}", ran.stdout);
        }
        assert_eq!(ran.code, Some(1));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_that_cuts_the_prompt_or_gives_nothing_replaces_nothing_and_is_told_of() {
    let long = format!("Pay 9,400 EUR by Friday. {}", "And so on and on. ".repeat(2000));
    let cut = json!({"choices": [{"message": {"content": "Nothing to do"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 2050}});
    let cutting = FakeModel::start(move |_| Says::Raw(Reply::json(200, &cut).into())).await;
    let silent = FakeModel::start(|_| Says::Text(" ".into())).await;
    for (model, told) in [(cutting, "longer context"), (silent, "answer is empty")] {
        let home = Home::with(
            &json!({"model": model.config("openai"), "sources": {"local": {"type": "push", "condense": true}}}),
        );
        (0..3).for_each(|number| {
            drop(home.run_with_input(&["push", "local"], &format!("{number} {long}")))
        });
        assert!(
            home.all("local")
                .iter()
                .all(|message| message["content"].as_str().unwrap().contains("9,400"))
        );
        assert!(json!(home.all("tidings")).to_string().contains(told));
        let ran = home.run(&["doctor"]);
        assert!(ran.code == Some(1) && ran.stdout.contains(told), "{}", ran.stdout);
    }
}

/// The host is made up, and only the proxy knows where it is.
#[tokio::test(flavor = "multi_thread")]
async fn imap_and_websockets_go_by_the_proxy() {
    let (server, proxy) =
        (FakeImap::start().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    server.deliver(TestMail::new("Hello").bytes());
    let (address, port) =
        (format!("http://ada:p%40ss@{}", proxy.local_addr().unwrap()), server.port);
    let (asked, requests) = watch::channel(String::new());
    let mut tasks = JoinSet::new();
    tasks.spawn(async move {
        let mut tunnels = JoinSet::new();
        while let Ok((client, _)) = proxy.accept().await {
            let (mut client, mut head) = (BufReader::new(client), String::new());
            while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await.unwrap() > 0 {}
            asked.send_modify(|all| *all += &head);
            let is_mail = head.starts_with("CONNECT imap.invalid:993 ")
                && head.contains("Basic YWRhOnBAc3M=");
            client
                .write_all(if is_mail {
                    b"HTTP/1.1 200 OK\r\n\r\n"
                } else {
                    b"HTTP/1.1 403 No\r\n\r\n"
                })
                .await
                .unwrap();
            if is_mail {
                let mut upstream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
                tunnels.spawn(async move {
                    tokio::io::copy_bidirectional(&mut client, &mut upstream).await
                });
            }
        }
    });
    let home = Home::with(&json!({"listen": "127.0.0.1:0", "sources": {
        "mail": source(&server, json!({"host": "imap.invalid", "port": 993})),
        "sky": {"type": "bluesky", "keywords": ["van"], "jetstream_endpoint": "wss://stream.invalid/subscribe", "appview_url": "https://appview.invalid"},
    }}));
    let mut command = home.command(&["serve"]);
    let mut daemon =
        command.env("HTTPS_PROXY", address).env("NO_PROXY", "other.invalid").spawn().unwrap();
    eventually(async || {
        home.all("mail").len() == 1 && requests.borrow().contains("CONNECT stream.invalid:443 ")
    })
    .await;
    daemon.kill().unwrap();
    daemon.wait().unwrap();
}
