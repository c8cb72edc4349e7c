//! `tidings init`.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use tidings_config::{Home, file::replace_file, is_toml};

use crate::output::Output;

const YAML: &str = r#"# `tidings add TYPE` adds a source here, and `tidings doctor` checks the whole file.
# Secrets belong in the .local file beside this one, or in variables such as ${NAME}.

sources:
  local:
    type: push
"#;

const TOML: &str = r#"# `tidings add TYPE` adds a source here, and `tidings doctor` checks the whole file.
# Secrets belong in the .local file beside this one, or in variables such as ${NAME}.

[sources.local]
type = "push"
"#;

const OFFER: &str = "# With `tidings serve` running, a job starts whenever there is something to read. This one has a
# model sort messages into tasks, facts and noise. Any agent can take its place: see docs/agents/jobs.md.";

const YAML_PROCESSOR: &str = r#"
model: {api: anthropic, name: claude-haiku-4-5, api_key: "${ANTHROPIC_API_KEY}"}
jobs:
  - id: inbox-processor
    triage: {}
"#;

const TOML_PROCESSOR: &str = r#"
[model]
api = "anthropic"
name = "claude-haiku-4-5"
api_key = "${ANTHROPIC_API_KEY}"

[[jobs]]
id = "inbox-processor"
triage = {}
"#;

pub(super) fn starter(config: &Path) -> &'static str {
    if is_toml(config) { TOML } else { YAML }
}

/// Never touches a config that is there already.
pub(super) fn run(home: &Home, with_processor: bool, out: Output) -> Result<()> {
    home.create()?;
    home.operator_token()?;
    let processor = if is_toml(&home.config) { TOML_PROCESSOR } else { YAML_PROCESSOR };
    let created = !home.config.exists();
    if created {
        let section = if with_processor {
            processor.to_owned()
        } else {
            processor.lines().map(|line| format!("{}\n", format!("# {line}").trim_end())).collect()
        };
        replace_file(
            &home.config,
            &format!(
                "{}\n{OFFER}{}{section}",
                starter(&home.config),
                if with_processor { "" } else { "\n" }
            ),
        )?;
    }
    let offer = match (created, with_processor) {
        (true, true) => {
            "Set ANTHROPIC_API_KEY for the inbox processor; `tidings tasks` lists what it finds."
                .into()
        }
        (true, false) => {
            "To have a model turn messages into tasks, uncomment the inbox processor in that file."
                .into()
        }
        (false, _) => format!(
            "To have a model turn messages into tasks, add the inbox processor:\n{processor}"
        ),
    };
    let text = format!(
        "{} {}.\n\nNext:\n  \
         tidings add imap                        connect a mailbox\n  \
         tidings serve                           keep collecting\n  \
         tidings connect claude-code | sh        let Claude Code read it\n\n{offer}",
        if created { "Wrote" } else { "Kept" },
        home.config.display()
    );
    out.print(json!({"home": home.folder, "config": home.config, "created": created}), text)
}
