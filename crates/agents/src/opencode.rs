//! opencode gets a HOME of its own, with settings that deny every tool but ours.

use serde_json::{Value, json};

use crate::launch::{Launch, Result, Settings, carried_over, lay_over};

const CARRIED_OVER: [&str; 5] =
    ["model", "small_model", "provider", "enabled_providers", "disabled_providers"];

pub(crate) fn confine(launch: &mut Launch) -> Result<()> {
    let users = launch.users_folder("XDG_CONFIG_HOME", ".config").join("opencode");
    let login = launch.users_folder("XDG_DATA_HOME", ".local/share").join("opencode/auth.json");
    // It holds only what was downloaded.
    launch.set("XDG_CACHE_HOME", launch.users_folder("XDG_CACHE_HOME", ".cache").display());
    for (name, path) in [
        ("HOME", ""),
        ("XDG_CONFIG_HOME", "config"),
        ("XDG_DATA_HOME", "data"),
        ("XDG_STATE_HOME", "state"),
    ] {
        launch.redirect(name, path);
    }
    launch.link("data/opencode/auth.json", &login)?;

    let mut settings = Settings::new();
    for file in ["config.json", "opencode.json", "opencode.jsonc"] {
        lay_over(&mut settings, carried_over(&users.join(file), &CARRIED_OVER)?.into());
    }
    let confined = json!({
        "model": launch.agent.model,
        "permission": {"*": "deny", "tidings_*": "allow"},
        "share": "disabled",
        "snapshot": false,
        "autoupdate": false,
    });
    lay_over(&mut settings, confined);
    if let Some((command, args)) = launch.server() {
        let command = [vec![command.to_owned()], args].concat();
        lay_over(&mut settings, json!({"mcp": {"tidings": {"type": "local", "command": command}}}));
    }
    let settings = launch.write("opencode.json", Value::Object(settings))?;
    launch.set("OPENCODE_CONFIG", settings);
    launch.set("OPENCODE_DISABLE_PROJECT_CONFIG", 1);
    // With no title, it would send the batch to a second model for one.
    launch.args(["run", "--pure", "--title", "Tidings"]);
    Ok(())
}
