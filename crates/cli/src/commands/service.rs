//! `tidings service`: a unit for the user's own service manager.
//!
//! It keeps the PATH of the shell that made it. A manager's own has neither `gh` nor an agent on it.

use std::{env, fs, path::PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::json;
use tidings_config::{
    Home, Purpose,
    file::{local_path, replace_file},
};

use crate::output::Output;

const LABEL: &str = "tidings.serve";

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Manager {
    Systemd,
    Launchd,
}

pub(super) fn run(home: &Home, manager: Option<Manager>, install: bool, out: Output) -> Result<()> {
    let manager = manager.unwrap_or(if cfg!(target_os = "macos") {
        Manager::Launchd
    } else {
        Manager::Systemd
    });
    let argv = [home.command_line()?, vec!["serve".into()]].concat();
    let search_path = env::var("PATH").context("PATH is not set, or is not UTF-8")?;
    let user = env::home_dir().context("there is no home directory")?;
    let (unit, path, start) = match manager {
        Manager::Systemd => {
            let configs = env::var_os("XDG_CONFIG_HOME")
                .map(PathBuf::from)
                .filter(|folder| folder.is_absolute());
            (
                systemd(&argv, &search_path),
                configs.unwrap_or_else(|| user.join(".config")).join("systemd/user/tidings.service"),
                "systemctl --user daemon-reload && systemctl --user enable --now tidings && loginctl enable-linger".to_owned(),
            )
        }
        Manager::Launchd => {
            let path = user.join(format!("Library/LaunchAgents/{LABEL}.plist"));
            let start = format!(
                "launchctl bootstrap gui/$(id -u) {}",
                shlex::try_quote(&path.to_string_lossy())?
            );
            (
                launchd(&argv, &search_path, &home.folder.join("serve.log").to_string_lossy()),
                path,
                start,
            )
        }
    };
    let of_unit =
        |name: &str| env::var(name).ok().filter(|_| ["PATH", "HOME", "USER"].contains(&name));
    let loads = tidings_config::build(home, Purpose::Everything, tidings_config::layers(home)?, &of_unit).map(drop).with_context(|| {
        let local = local_path(&home.config);
        format!("the daemon would not start, since a unit has none of this shell's variables; put their values in {}", local.display())
    });
    if !install {
        loads.unwrap_or_else(|error| tracing::warn!("{error:#}"));
        return out.print(json!({"unit": unit, "path": path}), &unit);
    }
    loads?;
    home.create()?;
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
    }
    replace_file(&path, &unit)?;
    let text = format!(
        "Wrote {}. It has your PATH and no other variable, so keep secrets in the local config file.\nStart it with:\n  {start}",
        path.display()
    );
    out.print(json!({"unit": unit, "path": path, "start": start}), text)
}

fn systemd(argv: &[String], search_path: &str) -> String {
    let quoted = |word: &str| json!(word).to_string().replace('%', "%%");
    // Only the arguments have variables expanded in them.
    let words = argv
        .iter()
        .enumerate()
        .map(|(at, word)| if at == 0 { quoted(word) } else { quoted(word).replace('$', "$$") });
    format!(
        "[Unit]
Description=Tidings, an inbox for AI agents

[Service]
ExecStart={}
ExecReload=kill -HUP $MAINPID
Environment={}
Restart=always
RestartSec=5
# The daemon ends its own jobs, and gives their batches back.
KillMode=mixed

[Install]
WantedBy=default.target
",
        words.collect::<Vec<_>>().join(" "),
        quoted(&format!("PATH={search_path}"))
    )
}

fn launchd(argv: &[String], search_path: &str, log: &str) -> String {
    let string = |text: &str| {
        format!(
            "<string>{}</string>",
            text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
        )
    };
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key><array>{}</array>
  <key>EnvironmentVariables</key><dict><key>PATH</key>{}</dict>
  <key>StandardErrorPath</key>{}
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
</dict>
</plist>
"#,
        argv.iter().map(|word| string(word)).collect::<String>(),
        string(search_path),
        string(log)
    )
}
