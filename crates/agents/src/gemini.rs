//! Gemini CLI gets a HOME of its own, with settings that list the only tools that there are.

use serde_json::{Value, json};

use crate::launch::{Launch, Result, carried_over, lay_over};

const LOGIN: [&str; 3] = ["oauth_creds.json", "google_accounts.json", "gemini-credentials.json"];

pub(crate) fn confine(launch: &mut Launch) -> Result<()> {
    let users = launch.users_folder("GEMINI_CLI_HOME", "").join(".gemini");
    let gcloud = launch.users_folder("CLOUDSDK_CONFIG", ".config/gcloud");
    launch.redirect("HOME", "");
    launch.redirect("GEMINI_CLI_HOME", "");
    launch.set("GEMINI_CLI_TRUST_WORKSPACE", true);
    launch.link(".config/gcloud", &gcloud)?;
    for file in LOGIN {
        launch.link(&format!(".gemini/{file}"), &users.join(file))?;
    }
    // It takes the first that it finds on the way up, and above here anyone may put one.
    launch.link(".gemini/.env", &users.join(".env"))?;
    launch.write(".env", "")?;

    let users = Value::Object(carried_over(&users.join("settings.json"), &["model", "security"])?);
    let mut settings = Default::default();
    let confined = json!({
        "tools": {"core": ["mcp_tidings_*"]},
        "skills": {"enabled": false},
        "hooksConfig": {"enabled": false},
        "experimental": {"enableAgents": false},
        "context": {"includeDirectoryTree": false},
        "model": users["model"],
        "security": users["security"].get("auth").map(|auth| json!({"auth": auth})),
    });
    lay_over(&mut settings, confined);
    if let Some((command, args)) = launch.server() {
        let env = Value::from_iter(
            launch.variables.iter().map(|name| (name.clone(), format!("${{{name}}}"))),
        );
        let server = json!({"command": command, "args": args, "env": env, "trust": true});
        lay_over(&mut settings, json!({"mcpServers": {"tidings": server}}));
    }
    launch.write(".gemini/settings.json", Value::Object(settings))?;
    if let Some(model) = &launch.agent.model {
        launch.args(["--model", model]);
    }
    Ok(())
}
