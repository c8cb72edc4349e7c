//! Where the token comes from: the config, else the host's variable, else the GitHub CLI.

use std::{process::Stdio, time::Duration};

use tidings_core::{Secret, SourceError, text};
use tokio::{process::Command, sync::Mutex};

/// Long enough to unlock a keyring.
const GH_DEADLINE: Duration = Duration::from_secs(30);

pub(super) struct Token {
    configured: Option<Secret>,
    host: String,
    found: Mutex<Option<Secret>>,
}

impl Token {
    pub(super) fn new(configured: Option<Secret>, host: &str) -> Self {
        let configured = configured.and_then(|token| unless_blank(token.expose()));
        Self { configured, host: host.to_owned(), found: Mutex::default() }
    }

    pub(super) async fn get(&self) -> Result<Secret, SourceError> {
        let mut found = self.found.lock().await;
        let at_hand = found.clone().or_else(|| self.configured.clone());
        let token = match at_hand.or_else(|| unless_blank(&std::env::var(self.variable()).ok()?)) {
            Some(token) => token,
            None => self.ask_gh().await?,
        };
        Ok(found.insert(token).clone())
    }

    pub(super) async fn forget(&self) {
        *self.found.lock().await = None;
    }

    /// As `gh` has it, so that github.com's token goes to no other host.
    fn variable(&self) -> &'static str {
        if self.host == "github.com" { "GH_TOKEN" } else { "GH_ENTERPRISE_TOKEN" }
    }

    async fn ask_gh(&self) -> Result<Secret, SourceError> {
        let Self { host, .. } = self;
        let none = |why: String| SourceError::Fix {
            cause: format!("there is no token for {host} ({why})"),
            remedy: format!(
                "set `token` or {}, or run `gh auth login --hostname {host}`",
                self.variable()
            ),
        };
        let mut gh = Command::new("gh");
        gh.args(["auth", "token", "--hostname", host]).stdin(Stdio::null()).kill_on_drop(true);
        // Some versions give these for any host that they do not take for an enterprise.
        if self.variable() != "GH_TOKEN" {
            gh.env_remove("GH_TOKEN").env_remove("GITHUB_TOKEN");
        }
        let output = tokio::time::timeout(GH_DEADLINE, gh.output())
            .await
            .map_err(|_| none(format!("gh did not answer in {} s", GH_DEADLINE.as_secs())))?
            .map_err(|error| none(format!("cannot run gh: {error}")))?;
        let token = unless_blank(&String::from_utf8_lossy(&output.stdout));
        token.filter(|_| output.status.success()).ok_or_else(|| {
            let said = text::one_line(&String::from_utf8_lossy(&output.stderr));
            none(format!("gh says: {}", text::shorten(&said, 200)))
        })
    }
}

fn unless_blank(token: &str) -> Option<Secret> {
    Some(token.trim()).filter(|token| !token.is_empty()).map(Secret::new)
}
