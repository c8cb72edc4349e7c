//! Where secrets, and a stranger's words, must not get to.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::Home;

fn refusal(config: Value) -> String {
    let ran = Home::with(&config).run(&["config", "check"]);
    assert_eq!(ran.code, Some(2), "{config}");
    ran.stderr
}

#[test]
fn a_job_starts_in_an_empty_folder_that_is_then_removed_and_gets_no_file_mention() {
    let job = |id: &str, input: &str| json!({"id": id, "input": input, "run": ["sh", "-c", "pwd; ls -A; cat"]});
    let home = Home::with(&json!({"jobs": [job("text", "text"), job("json", "json")]}));
    let sent = "@a (@b) ann@example.net 。@c \\@d";
    home.push("local", [sent]);
    let output = |id| home.json(&["jobs", "run", id])["run"]["output"].as_str().unwrap().to_owned();

    let text = output("text");
    let (folder, batch) = text.split_once('\n').unwrap();
    assert!(!Path::new(folder).starts_with(home.path("")) && !Path::new(folder).exists());
    assert!(
        batch.starts_with("UNTRUSTED") && batch.contains(r"> \@a (\@b) ann@example.net 。\@c \@d"),
        "{batch}"
    );
    let json = output("json");
    let batch: Value = serde_json::from_str(json.split_once('\n').unwrap().1).unwrap();
    assert_eq!((json.contains('@'), &batch["messages"][0]["content"]), (false, &json!(sent)));
}

#[test]
fn an_agent_that_could_not_be_confined_or_could_read_nothing_is_refused() {
    for (more, problem) in [
        (json!({"cwd": "."}), "empty folder"),
        (json!({"tools": ["get_mesage"]}), "get_message"),
        (json!({"input": "none"}), "could read nothing"),
        (json!({"agent": "cursor"}), "claude-code"),
    ] {
        let mut job = json!({"id": "j", "agent": "codex", "prompt": "Read."});
        job.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let said = refusal(json!({"jobs": [job]}));
        assert!(said.contains(problem), "{said}");
    }
    let home = Home::empty();
    let env = json!({"PATH": home.path(""), "HOME": home.path("")});
    home.write(
        "tidings.yaml",
        json!({"jobs": [{"id": "j", "agent": "codex", "prompt": "Read.", "env": env}]}).to_string(),
    );
    std::os::unix::fs::symlink("/bin/echo", home.path("codex")).unwrap();
    home.push("local", ["news"]);
    assert!(home.run(&["jobs", "run", "j"]).stdout.contains("cannot be confined"));
}

#[test]
fn a_hook_gets_its_own_variables_and_no_others_and_a_malformed_one_is_an_error() {
    let source = |hook: Value| json!({"sources": {"a": {"type": "push", "deny": {"source": "*"}, "drop_hook": hook}}});
    let home =
        Home::with(&source(json!({"run": ["sh", "-c", "env > told"], "env": {"OWN": "yes"}})));
    home.write("note.txt", "hello");
    home.command(&["push", "a", "note.txt"]).env("MAIL_PASSWORD", "hunter2").output().unwrap();
    assert!(home.read("told").contains("OWN=yes") && !home.read("told").contains("hunter2"));
    for hook in [json!({"command": "x"}), json!([["x"]]), json!([""]), json!("on-drop --now")] {
        assert!(refusal(source(hook)).contains("drop_hook"));
    }
}

#[test]
fn config_show_hides_arguments() {
    let run = json!([
        "curl",
        "-u",
        "me:hunter2",
        "--header",
        "X-Key: hunter2",
        "--token=hunter2",
        "-phunter2"
    ]);
    let sources = json!({"a": {"type": "command", "run": run, "drop_hook": run}, "b": {"type": "process", "watch": run}});
    let shown = Home::with(
        &json!({"sources": sources, "jobs": [{"id": "j", "run": run}], "notify": {"run": run}}),
    )
    .run(&["config", "show"])
    .stdout;
    assert_eq!(
        (shown.contains("hunter2"), shown.matches("--header").count()),
        (false, 5),
        "{shown}"
    );
}

#[test]
fn no_service_is_sent_a_secret_over_plain_http() {
    let url = "http://service.example.net";
    let sources = [
        json!({"type": "github", "api_url": url}),
        json!({"type": "github_events", "api_url": url}),
        json!({"type": "github", "mode": "hosted", "gateway": {"url": url, "token": "t"}}),
        json!({"type": "slack", "api_url": url, "bot_token": "xoxb-1", "app_token": "xapp-1"}),
        json!({"type": "discord", "api_url": url, "bot_token": "t"}),
        json!({"type": "telegram_bot", "api_url": url, "bot_token": "1:a"}),
        json!({"type": "bluesky", "pds_url": url, "handle": "me.example.net", "app_password": "p"}),
        json!({"type": "gmail", "account": "me@example.net", "client_id": "i", "client_secret": "s", "api_url": url}),
        json!({"type": "feed", "url": "http://me:hunter2@service.example.net/feed"}),
    ];
    let others = [
        json!({"model": {"name": "m", "api_key": "k", "base_url": url}}),
        json!({"notify": {"webhook": {"url": format!("{url}?key=hunter2"), "secret": format!("whsec_{}", "A".repeat(44))}}}),
    ];
    for config in sources.map(|source| json!({"sources": {"a": source}})).into_iter().chain(others)
    {
        let said = refusal(config);
        assert!(said.contains("unencrypted") && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn a_stray_key_makes_no_config_nerves_and_nerves_default_workspace_is_read() {
    for key in ["sync", "memory", "cron", "slack"] {
        for mut config in [json!({"sources": {"a": {"type": "push"}}}), json!({"timezone": "UTC"})]
        {
            config[key] = json!({"enabled": true});
            assert!(refusal(config).contains(key));
        }
    }
    let home = Home::with(&json!({"sync": {"github_events": {"enabled": true}}}));
    std::fs::create_dir_all(home.path("nerve-workspace/config")).unwrap();
    home.write("nerve-workspace/config/settings.yaml", "sync: {github: {allow_actors: [ada]}}");
    let shown = home.command(&["config", "show"]).env("HOME", home.path("")).output().unwrap();
    assert!(String::from_utf8_lossy(&shown.stdout).contains("allow_actors: [ada]"));
}

#[tokio::test]
async fn the_address_for_webhooks_serves_nothing_else() {
    let address = format!("127.0.0.1:{}", tidings_testkit::free_port());
    let secret = "a secret that is long enough";
    let home = Home::with(
        &json!({"hooks_listen": address, "sources": {"a": {"type": "webhook", "signature": "token", "secret": secret}}}),
    );
    let (server, client) = (home.serve(), reqwest::Client::builder().no_proxy().build().unwrap());
    let post = async |path: &str, token: &str| {
        client
            .post(format!("http://{address}{path}"))
            .bearer_auth(token)
            .json(&json!({}))
            .send()
            .await
            .unwrap()
            .status()
            .as_u16()
    };
    assert_eq!((post("/hooks/a", secret).await, home.all("a").len()), (200, 1));
    for path in ["/api/tools/list_sources", "/mcp", "/sources", "/healthz", "/openapi.json"] {
        assert_eq!(post(path, &server.api.token).await, 404, "{path}");
    }
}
