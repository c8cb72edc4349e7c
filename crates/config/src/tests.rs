use std::{path::Path, sync::Arc};

use tidings_engine::jobs::Action;
use tidings_testkit::manual::manual;

use super::{tree::Node, *};

const SECRET: &str = "hunter2";

fn load(files: &[(&str, &str)], purpose: Purpose) -> Result<Config, String> {
    let home = Home {
        folder: "/home".into(),
        config: Path::new("/etc").join(files[0].0),
        config_was_named: true,
        additions: Arc::default(),
    };
    let files =
        files.iter().map(|&(path, text)| ConfigFile { path: path.into(), text: text.into() });
    let variable = |name: &str| match name {
        "UNSET" => None,
        "EMPTY" => Some(String::new()),
        "PORT" => Some("1143".into()),
        "TRICKY" => Some("x\nlisten: [".into()),
        "SLACK_BOT_TOKEN" => Some("xoxb-1".into()),
        "SLACK_APP_TOKEN" => Some("xapp-1".into()),
        telegram if telegram.starts_with("TELEGRAM") && telegram.ends_with("TOKEN") => {
            Some("1:a".into())
        }
        "TELEGRAM_API_ID" => Some("1".into()),
        gateway if gateway.ends_with("_GATEWAY_TOKEN") => Some("sixteen characters".into()),
        url if url.ends_with("_URL") => Some("https://example.net/hook".into()),
        _ => Some(format!("whsec_{}", "AAAA".repeat(8))),
    };
    build(&home, purpose, files, &variable).map_err(|error| error.to_string())
}

fn yaml(text: &str) -> Config {
    load(&[("tidings.yaml", text)], Purpose::Everything).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn refused(file: &str, text: &str, expected: &str) {
    let error = load(&[(file, text)], Purpose::Everything).err().unwrap();
    assert!(error.contains(expected) && !error.contains(SECRET), "{error}");
}

#[test]
fn with_no_config_there_is_one_push_source() {
    for text in ["", "# nothing yet\n", "---\n", "sources:\n"] {
        let sources = yaml(text).settings.sources;
        assert!(
            matches!(&*sources, [local] if local.name == "local" && local.adapter.takes_pushes),
            "{text:?}"
        );
    }
}

#[test]
fn an_error_gives_its_line_and_the_nearest_key_but_never_a_secret() {
    let imap = |rest: &str| {
        format!("sources:\n  work:\n    type: imap\n    host: h\n    username: u\n{rest}\n")
    };
    let unknown = "tidings.yaml, line 6: sources.work: unknown key `pasword`; did you mean `password`?\n    6 |     pasword: …";
    for (text, expected) in [
        (imap("    pasword: hunter2"), unknown),
        (imap("    password: hunter2\n    batchsize: 5"), "did you mean `batch_size`?"),
        (imap("    password: [hunter2]"), "line 6: sources.work.password: expected text"),
        (
            imap("    password: *hunter2"),
            "line 6: a value that starts with * or & must be in quotes",
        ),
        (imap("    password: !hunter2"), "starts with ! must be in quotes"),
        (imap("    password: \"hunter2\n"), "not valid YAML"),
        (imap("    password hunter2\n    port: 1"), "not valid YAML"),
        (
            imap("    password: x\n    port: hunter2"),
            "line 7: sources.work.port: expected a whole number",
        ),
        (imap("    password: x\n    port: 70000"), "out of range"),
        (imap("    password: x\n    tls: startls"), "did you mean `starttls`?"),
        (
            imap("    password: x\n    schedule: often"),
            "line 7: sources.work.schedule: \"often\" is not a schedule",
        ),
        (
            imap("    password: ${UNSET}"),
            "line 6: sources.work.password: the variable UNSET is not set",
        ),
        (
            imap("    password: a\n    password: hunter2"),
            "line 7: sources.work.password: this key is given twice",
        ),
        (imap(""), "line 2: sources.work: password"),
        (
            "sources: {w: {type: imap, password:hunter2}}".into(),
            "a key is followed by a colon and a space",
        ),
        ("sources: {w: {type: imapp}}".into(), "did you mean `imap`?"),
        ("sources: {tidings: {type: push}}".into(), "built-in source"),
        ("Sources: {}".into(), "did you mean `sources`?"),
        ("store: mysql://u:hunter2@h/db".into(), "must be sqlite or a postgres:// URL"),
        ("sources: {a: {type: push, allow: {from: }}}".into(), "it has no pattern"),
        ("timezone: Mars/Olympus".into(), "not a time zone"),
        ("message_ttl_days: 0".into(), "above 0"),
        (
            "consumers: {c: {sources: [gmial]}}".into(),
            "no source matches \"gmial\"; the sources are: local",
        ),
        ("jobs: [{id: j}]".into(), "one of `run`, `webhook`"),
        ("jobs: [{id: j, run: echo hello}]".into(), "expected a list"),
        ("jobs: [{id: j, run: [a], debounce: 5}]".into(), "did you mean `debounce_seconds`?"),
        (
            "jobs: [{id: j, webhook: {url: 'http://h', secret: hunter2}}]".into(),
            "its secret must be whsec_",
        ),
        ("a: &a [*a]".into(), "line 1"),
    ] {
        refused("tidings.yaml", &text, expected);
    }
    refused(
        "tidings.toml",
        "[sources.w]\ntype = \"imap\"\npasword = \"hunter2\"",
        "line 3: sources.w: unknown key `pasword`",
    );
    refused("tidings.toml", "[sources.w]\npassword = hunter2", "tidings.toml, line 2");
}

#[test]
fn aliases_cannot_blow_up() {
    let levels = (1..12).map(|n| format!("l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9)));
    refused(
        "tidings.yaml",
        &format!("l0: &l0 x\n{}", levels.collect::<String>()),
        "repeat too much",
    );
}

#[test]
fn the_local_file_is_laid_over_and_errors_point_into_it() {
    let main = "sources: {a: {type: push, batch_size: 5, priority: low}}\njobs: [{id: j, run: [a]}, {id: k, run: [b]}]";
    let with =
        |local| load(&[("tidings.yaml", main), ("tidings.local.yaml", local)], Purpose::Everything);
    let settings =
        with("sources: {a: {batch_size: 7}, b: {type: push}}\njobs: [{id: k, max_tokens: 900}]")
            .unwrap()
            .settings;
    let a = &settings.sources[0];
    assert_eq!((a.batch_size, a.priority.as_str(), settings.sources.len()), (7, "low", 2));
    assert_eq!((settings.jobs.len(), settings.jobs[1].max_tokens), (2, 900));
    assert!(
        with("\nsources: {a: {batch_size: 0}}")
            .err()
            .unwrap()
            .starts_with("tidings.local.yaml, line 2")
    );
}

#[test]
fn variables_expand_into_one_value_of_any_type() {
    let config = yaml(
        "sources: {a: {type: PUSH, batch_size: '${PORT}', enabled: '${EMPTY:-Yes}'}}\n\
         jobs: [{id: j, run: [echo, '${TRICKY}', '${UNSET:-a b}', '$${HOME} $$ $1', 007, no]}]",
    );
    assert_eq!(config.settings.sources[0].batch_size, 1143);
    let Action::Run(program) = &config.settings.jobs[0].action else { panic!("not a program") };
    assert_eq!(program.args, ["x\nlisten: [", "a b", "${HOME} $$ $1", "007", "no"]);
}

#[test]
fn an_agents_process_needs_none_of_the_secrets() {
    let text = "sources: {w: {type: imap, host: h, username: u, password: '${UNSET}', target: t}}\n\
        jobs: [{id: j, run: [a], env: {KEY: '${UNSET}'}}]";
    let settings = load(&[("tidings.yaml", text)], Purpose::Agent).unwrap().settings;
    assert!(
        !settings.sources[0].dials_out()
            && settings.jobs.is_empty()
            && settings.routes.is_subscribed("t", "w")
    );
}

#[test]
fn a_doubtful_hook_or_pattern_is_a_warning() {
    for (keys, warning, is_on) in [
        ("drop_hook: [sh]", Some("will never run"), true),
        ("deny: {a: b}, drop_hook: [./hook]", Some("/etc/./hook is not an executable"), true),
        ("deny: {a: b}, drop_hook: {run: sh}", None, true),
        ("deny: {a: b}, drop_hook: []", None, false),
        ("deny: {a: b}, drop_hook: sh", None, true),
        ("deny: {content: '*a*'}", Some("rules do not see"), false),
        ("deny: {a: ['[SPAM]*', 'v[0-9]']}", None, false),
    ] {
        let config = yaml(&format!("sources: {{a: {{type: push, {keys}}}}}"));
        assert_eq!(config.settings.sources[0].drop_hook.is_some(), is_on, "{keys}");
        assert_eq!(config.warnings.len(), usize::from(warning.is_some()), "{keys}");
        assert!(
            config.warnings.iter().zip(warning).all(|(given, expected)| given.contains(expected)),
            "{:?}",
            config.warnings
        );
    }
}

#[test]
fn targets_groups_and_gates_route_as_written() {
    let settings = yaml(
        "sources:\n  'mail:a': &push {type: push}\n  'mail:b': {<<: *push, target: oncall}\n  ci: {<<: *push, target: [all, inbox]}\n\
         consumers: {triage: {sources: mail}}\n\
         groups: {oncall: {members: [ada, bob], deliver: shared}, all: {members: [ada, cy]}}\n\
         jobs:\n  - {id: j, run: [a], run_if: [{type: messages, consumer: triage}]}\n  - {id: ada, run: [a], schedule: 1h}",
    )
    .settings;
    let lanes = |job: usize| {
        settings.jobs[job]
            .lanes
            .iter()
            .map(|lane| format!("{} {}", lane.source, lane.consumer))
            .collect::<Vec<_>>()
    };
    assert_eq!(lanes(0), ["mail:a triage", "mail:b triage"]);
    assert_eq!(lanes(1), ["mail:a ada", "mail:b @group:oncall", "ci ada"]);
    assert!(
        settings.jobs[0].on_delivery
            && !settings.jobs[1].on_delivery
            && settings.jobs[1].gates.is_empty()
    );
    assert!(
        settings.routes.is_subscribed("inbox", "mail:a")
            && !settings.routes.is_subscribed("inbox", "tidings")
    );
}

#[test]
fn every_config_in_the_docs_loads() {
    let mut examples = 0;
    for (page, text) in manual() {
        for block in text.split("```") {
            if let Some((ending @ ("yaml" | "toml"), text)) = block.split_once('\n') {
                examples += 1;
                let error =
                    load(&[(&format!("tidings.{ending}"), text)], Purpose::Everything).err();
                // The certificates that examples name are the reader's own.
                assert!(
                    error.as_ref().is_none_or(|error| error.contains(".pem")),
                    "{}: {error:?}",
                    page.display()
                );
            }
        }
    }
    assert!(examples > 5);
}

/// As an editor would have it, with bare numbers and flags as such.
fn as_json(node: &Node) -> serde_json::Value {
    match &node.value {
        tree::Value::Text(text) => {
            let is_bare = |value: &serde_json::Value| value.is_number() || value.is_boolean();
            serde_json::from_str(text).ok().filter(is_bare).unwrap_or_else(|| text.as_str().into())
        }
        tree::Value::List(items) => items.iter().map(as_json).collect(),
        _ => node.entries().iter().map(|(key, node)| (key.clone(), as_json(node))).collect(),
    }
}

#[test]
fn the_schema_takes_every_config_in_the_docs_and_no_misspelt_key() {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("tidings.json", schema()).unwrap();
    let compiled = compiler.compile("tidings.json", &mut schemas).unwrap();
    let check = |text: &str| {
        let config = as_json(
            &parse::parse(ConfigFile { path: "tidings.yaml".into(), text: text.into() }).unwrap(),
        );
        schemas.validate(&config, compiled).map_err(|error| format!("{error:#}"))
    };
    for (page, text) in manual() {
        for example in text.split("```").filter_map(|block| block.strip_prefix("yaml\n")) {
            assert_eq!(check(example), Ok(()), "{}", page.display());
        }
    }
    for wrong in [
        "sorces: {}",
        "sources: {a: {type: imap, hots: x}}",
        "sources: {a: {type: imapp}}",
        "jobs: [{id: a, rnu: [x]}]",
    ] {
        assert!(check(wrong).is_err(), "{wrong}");
    }
}

#[test]
fn no_mangled_config_panics() {
    let blocks = manual().into_iter().flat_map(|(_, text)| {
        Vec::from_iter(
            text.split("```").filter_map(|block| Some(block.strip_prefix("yaml\n")?.to_owned())),
        )
    });
    let foreign = [
        "sync: {imap: {enabled: true, accounts: [{host: a.example, username: b}], passwords: {b: c}}, gmail: {accounts: [a]}}\nslack: {source: {enabled: true}}",
        "agent: {name: a, data_sources: {b: {type: file, paths: [c], permission_rules: [{pattern: 'd/*'}]}, e: {type: bluesky}}}",
    ];
    let samples = Vec::from_iter(blocks.chain(foreign.map(String::from)));
    tidings_testkit::fuzz_text(&samples, 200, |text| {
        drop(load(&[("tidings.yaml", text)], Purpose::Everything));
    });
}

#[test]
fn a_no_break_space_is_named() {
    for text in [
        "sources:\n  a:\n    type:\u{a0}push\n",
        "sources:\n  a:\n  \u{a0} type: push\n",
        "sources:\n  a:\n    type\u{a0}: push\n",
    ] {
        refused("tidings.yaml", text, "line 3 of tidings.yaml has a no-break space");
    }
}
