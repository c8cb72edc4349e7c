//! Claude Code keeps the user's HOME, to which its login is tied, and is confined by flags.

use serde_json::{Value, json};

use crate::launch::{Launch, Result, carried_over, lay_over};

const CARRIED_OVER: [&str; 5] =
    ["model", "env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport"];
const SWITCHES: [&str; 3] = [
    "CLAUDE_CODE_DISABLE_ATTACHMENTS",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
];

pub(crate) fn confine(launch: &mut Launch) -> Result<()> {
    let users = launch.users_folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json");
    let mut settings = carried_over(&users, &CARRIED_OVER)?;
    lay_over(&mut settings, json!({"model": launch.agent.model}));
    for switch in SWITCHES {
        launch.set(switch, 1);
        lay_over(&mut settings, json!({"env": {switch: "1"}}));
    }
    let settings = launch.write("settings.json", Value::Object(settings))?;
    launch.args(["--print", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"]);
    launch.args(["--no-session-persistence", "--setting-sources", "", "--settings", &settings]);
    if let Some((command, args)) = launch.server() {
        let servers = json!({"mcpServers": {"tidings": {"command": command, "args": args}}});
        let servers = launch.write("servers.json", servers)?;
        launch.args(["--mcp-config", &servers, "--allowedTools", "mcp__tidings"]);
    }
    Ok(())
}
