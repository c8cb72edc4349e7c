//! Gmail through the `gog` program, which has a login of its own.

use std::{io, process::Stdio};

use async_trait::async_trait;
use serde::{Deserialize, de::DeserializeOwned};
use tidings_core::SourceError;
use tidings_io::program::Program;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
    time::timeout,
};

use super::{
    mailbox::{
        DEADLINE, Format, Labels, LabelsReply, Mailbox, Message, Page, RATE_LIMIT_WAIT,
        REPLY_BYTES, SearchReply, number, parse,
    },
    quota::{Quota, cost},
};
use crate::excerpt;

/// Small, because gog fetches every mail that it finds before it answers.
const SEARCH_PAGE: &str = "25";
const STDERR_BYTES: usize = 1 << 20;

/// gog's exit codes.
mod exit {
    pub(super) const USAGE: i32 = 2;
    pub(super) const LOGIN_NEEDED: i32 = 4;
    pub(super) const NOT_FOUND: i32 = 5;
    pub(super) const FORBIDDEN: i32 = 6;
    pub(super) const RATE_LIMITED: i32 = 7;
    pub(super) const CONFIGURATION: i32 = 10;
}

pub(super) struct Gog {
    pub program: Program,
    pub account: String,
    pub quota: Quota,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HistoryReply {
    messages: Option<Vec<String>>,
    #[serde(deserialize_with = "number")]
    history_id: Option<u64>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct MessageReply {
    message: Message,
}

#[async_trait]
impl Mailbox for Gog {
    /// gog does not show the profile, so the newest mail leads to it, unless that is too old.
    async fn history_id(&self) -> Result<Option<u64>, SourceError> {
        let Page { ids, .. } = self.find_mail("in:anywhere", "1", None).await?;
        let Some(newest) = ids.first() else { return Ok(None) };
        let message = self.message(newest, Format::Metadata).await?;
        let Some(start) = message.and_then(|message| message.history_id) else { return Ok(None) };
        Ok(self.history(start, None).await?.and_then(|page| page.history_id))
    }

    async fn history(&self, after: u64, page: Option<&str>) -> Result<Option<Page>, SourceError> {
        let command = ["history", "--since", &after.to_string(), "--max", "500"];
        let reply = self.run(&command, page, cost::HISTORY).await?;
        Ok(reply.map(|HistoryReply { messages, history_id, next_page_token }| Page {
            ids: messages.unwrap_or_default(),
            next: next_page_token,
            history_id,
            relabelled: Vec::new(),
        }))
    }

    async fn search(&self, query: &str, page: Option<&str>) -> Result<Page, SourceError> {
        self.find_mail(query, SEARCH_PAGE, page).await
    }

    async fn labels(&self) -> Result<Labels, SourceError> {
        let reply = self.run::<LabelsReply>(&["labels", "list"], None, cost::LABELS).await?;
        reply.map(Labels::from).ok_or_else(|| SourceError::Retry("gog found no labels".into()))
    }

    async fn message(&self, id: &str, format: Format) -> Result<Option<Message>, SourceError> {
        if id.starts_with('-') {
            return Err(SourceError::Retry("its id would pass for an option of gog".into()));
        }
        let reply =
            self.run(&["get", id, "--format", format.as_str()], None, cost::MESSAGE).await?;
        Ok(reply.map(|MessageReply { message }| message))
    }

    async fn check(&self) -> Result<(), SourceError> {
        self.labels().await.map(drop)
    }
}

impl Gog {
    async fn find_mail(
        &self,
        query: &str,
        most: &str,
        page: Option<&str>,
    ) -> Result<Page, SourceError> {
        let command = ["messages", "search", query, "--max", most];
        let reply = self.run::<SearchReply>(&command, page, cost::SEARCH).await?;
        let vanished = || SourceError::Retry("a mail was deleted during gog's search".into());
        let found = Page::from(reply.ok_or_else(vanished)?);
        for _ in &found.ids {
            self.quota.spend(cost::MESSAGE).await;
        }
        Ok(found)
    }

    /// Runs `gog gmail …`. `None` if what it asks for does not exist.
    async fn run<T: DeserializeOwned>(
        &self,
        arguments: &[&str],
        page: Option<&str>,
        cost: u32,
    ) -> Result<Option<T>, SourceError> {
        self.quota.spend(cost).await;
        let mut command = self.program.command(&[]);
        command
            .arg("gmail")
            .args(arguments)
            .args(page.map(|page| format!("--page={page}")))
            .args(["--account", &self.account, "--json", "--no-input"]);
        let late = |_| SourceError::Retry(format!("gog took over {} s", DEADLINE.as_secs()));
        let ran = timeout(DEADLINE, output(command)).await.map_err(late)?;
        let (status, stdout, stderr) = ran.map_err(|error| self.cannot_run(&error))?;

        let said = excerpt(&String::from_utf8_lossy(&stderr));
        let cause = format!("gog ended with {status} for {}: {said}", self.account);
        let remedy = match status.code() {
            Some(0) => return parse(&stdout, "gog").map(Some),
            Some(exit::NOT_FOUND) => return Ok(None),
            Some(exit::RATE_LIMITED) => {
                return Err(SourceError::Wait { cause, wait: RATE_LIMIT_WAIT });
            }
            Some(exit::LOGIN_NEEDED | exit::FORBIDDEN) => {
                format!("run `gog auth add {}`, and allow it to read mail", self.account)
            }
            Some(exit::CONFIGURATION) => "check gog's credentials, and `keyring_password`".into(),
            Some(exit::USAGE) => "install a newer gog".into(),
            _ => return Err(SourceError::Retry(cause)),
        };
        Err(SourceError::Fix { cause, remedy })
    }

    fn cannot_run(&self, error: &io::Error) -> SourceError {
        let cause = format!("cannot run {}: {error}", self.program.path.display());
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => {
                SourceError::Fix { cause, remedy: "install gog, or set `gog_path`".into() }
            }
            _ => SourceError::Retry(cause),
        }
    }
}

/// How a program ended, and what it printed on each stream. It is killed if this is dropped.
async fn output(mut command: Command) -> io::Result<(std::process::ExitStatus, Vec<u8>, Vec<u8>)> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn()?;
    let stdout = at_most(REPLY_BYTES, child.stdout.take());
    let stderr = at_most(STDERR_BYTES, child.stderr.take());
    tokio::try_join!(child.wait(), stdout, stderr)
}

async fn at_most(limit: usize, pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.ok_or(io::ErrorKind::BrokenPipe)?.take(limit as u64).read_to_end(&mut bytes).await?;
    if bytes.len() == limit {
        return Err(io::Error::other(format!("it printed over {} MiB", limit >> 20)));
    }
    Ok(bytes)
}
