//! `tidings init`.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use crate::{
    config::is_toml,
    home::{Home, replace_file},
    output::Output,
};

const YAML: &str = r#"# `tidings add TYPE` adds a source here, and `tidings doctor` checks the whole file.
# Secrets belong in the .local file beside this one, or in variables such as ${NAME}.

sources:
  local:
    type: push

# With `tidings serve` running, a job starts an agent whenever there is something to read.
# jobs:
#   - id: triage
#     run: [claude, -p, "Summarise these messages"]
"#;

const TOML: &str = r#"# `tidings add TYPE` adds a source here, and `tidings doctor` checks the whole file.
# Secrets belong in the .local file beside this one, or in variables such as ${NAME}.

[sources.local]
type = "push"
"#;

pub(super) fn starter(config: &Path) -> &'static str {
    if is_toml(config) { TOML } else { YAML }
}

/// Never touches a config that is there already.
pub(super) fn run(home: &Home, out: Output) -> Result<()> {
    home.create()?;
    home.operator_token()?;
    let created = !home.config.exists();
    if created {
        replace_file(&home.config, starter(&home.config))?;
    }
    let text = format!(
        "{} {}.\n\nNext:\n  \
         tidings add imap                        connect a mailbox\n  \
         tidings serve                           keep collecting\n  \
         claude mcp add tidings -- tidings mcp   let Claude Code read it",
        if created { "Wrote" } else { "Kept" },
        home.config.display()
    );
    out.print(json!({"home": home.folder, "config": home.config, "created": created}), text)
}
