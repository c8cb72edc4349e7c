//! Starts an agent's client so that it has a prompt, the tools that it is given, and nothing else.
//!
//! Each run gets settings of its own, in a folder that is removed afterwards. Of the user's settings only
//! the login and the choice of model are carried over. This crate is internal, and its API may change in
//! any release.

mod claude_code;
mod codex;
mod gemini;
mod launch;
pub mod mentions;
mod opencode;

use std::{path::Path, pin::pin};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_io::program::{Outcome, Program};

use self::launch::Launch;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Client {
    ClaudeCode,
    Codex,
    Gemini,
    Opencode,
}

impl Client {
    /// What it is called on `PATH`.
    pub fn program(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Agent {
    pub client: Client,
    /// The client, with the job's variables.
    pub program: Program,
    pub prompt: String,
    /// In place of the one in the user's settings.
    pub model: Option<String>,
    /// The command that serves its tools over MCP, if it has any.
    pub server: Option<Vec<String>>,
}

impl Agent {
    /// `scratch` is an empty folder that only this user can read. The run ends if `stop` returns, with why.
    pub async fn run(
        &self,
        scratch: &Path,
        batch: &str,
        env: &[(&str, String)],
        stop: impl Future<Output = String>,
    ) -> Outcome {
        let mut stop = pin!(stop);
        let confined = async {
            let mut launch = Launch::new(self, scratch, env)?;
            match self.client {
                Client::ClaudeCode => claude_code::confine(&mut launch)?,
                Client::Codex => codex::confine(&mut launch, &mut stop).await?,
                Client::Gemini => gemini::confine(&mut launch)?,
                Client::Opencode => opencode::confine(&mut launch)?,
            }
            Ok::<_, String>(launch.program)
        };
        let program = match confined.await {
            Ok(program) => program,
            Err(why) => {
                return Outcome::failed(format!(
                    "{} was not started: {why}",
                    self.client.program()
                ));
            }
        };
        let mut input = format!("{}\n\n{batch}", self.prompt.trim());
        if self.client == Client::Gemini {
            input = mentions::escape_all(&input);
        }
        program.run(input.as_bytes(), &[], stop).await
    }
}
