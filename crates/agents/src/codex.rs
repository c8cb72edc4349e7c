//! Codex gets a HOME of its own, and a list of models from which their tools are struck.

use serde_json::{Value, json};
use tidings_io::program::Program;

use crate::launch::{Launch, Result, carried_over, lay_over};

const CARRIED_OVER: [&str; 6] = [
    "model",
    "model_provider",
    "model_providers",
    "model_reasoning_effort",
    "openai_base_url",
    "chatgpt_base_url",
];
const FEATURES_OFF: [&str; 11] = [
    "apps",
    "browser_use",
    "computer_use",
    "goals",
    "hooks",
    "image_generation",
    "plugins",
    "shell_snapshot",
    "shell_tool",
    "sleep_tool",
    "view_image",
];

pub(crate) async fn confine(
    launch: &mut Launch<'_>,
    stop: impl Future<Output = String>,
) -> Result<()> {
    let users = launch.users_folder("CODEX_HOME", ".codex");
    launch.redirect("HOME", "");
    launch.redirect("CODEX_HOME", ".codex");
    launch.link(".codex/auth.json", &users.join("auth.json"))?;

    let mut settings = carried_over(&users.join("config.toml"), &CARRIED_OVER)?;
    let features = Value::from_iter(FEATURES_OFF.map(|feature| (feature, false)));
    let confined = json!({
        "model": launch.agent.model,
        "web_search": "disabled",
        "sandbox_mode": "read-only",
        "approval_policy": "never",
        "project_doc_max_bytes": 0,
        "project_root_markers": [],
        "include_environment_context": false,
        "agents": {"enabled": false},
        "skills": {"include_instructions": false},
        "features": features,
    });
    lay_over(&mut settings, confined);
    if let Some((command, args)) = launch.server() {
        let server = json!({
            "command": command, "args": args, "env_vars": launch.variables,
            "required": true, "default_tools_approval_mode": "approve",
        });
        lay_over(&mut settings, json!({"mcp_servers": {"tidings": server}}));
    }
    launch.write(
        ".codex/config.toml",
        toml::to_string(&settings).map_err(|error| error.to_string())?,
    )?;

    let models = launch.write("models.json", models_without_tools(&launch.program, stop).await?)?;
    launch.args(["exec", "--skip-git-repo-check", "--ephemeral", "--config"]);
    launch.args([&format!("model_catalog_json={}", json!(models)), "-"]);
    Ok(())
}

/// No setting takes `apply_patch` away, and even a patch that is refused tells what a file holds.
async fn models_without_tools(
    codex: &Program,
    stop: impl Future<Output = String>,
) -> Result<Value> {
    let list = Program { args: vec!["debug".into(), "models".into()], ..codex.clone() };
    let (printed, failure) = list.capture(&[], &[], stop).await;
    let unconfined = |why: &str| format!("it cannot be confined without its list of models: {why}");
    failure.map_or(Ok(()), |why| Err(unconfined(&why)))?;
    let mut catalogue: Value =
        serde_json::from_slice(&printed).map_err(|error| unconfined(&error.to_string()))?;
    let models = catalogue.get_mut("models").and_then(Value::as_array_mut);
    for model in models
        .ok_or_else(|| unconfined("`codex debug models` gave none"))?
        .iter_mut()
        .filter_map(Value::as_object_mut)
    {
        model.insert("apply_patch_tool_type".into(), Value::Null);
        model.insert("experimental_supported_tools".into(), json!([]));
    }
    Ok(catalogue)
}
