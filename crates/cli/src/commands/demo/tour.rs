//! Feeds the demo, and tells what came of each step.

use std::time::Duration;

use anyhow::{Context, Result};
use console::style;
use serde_json::json;
use tidings_config::Home;
use tidings_content::mail::ReadMail;
use tidings_core::{HIDDEN_KEY, Record, text::count};
use tidings_documents::files::{self, Replace};
use tidings_engine::outbox::Write;
use tidings_engine::{
    Engine,
    access::{DEFAULT_AGENT, Scope},
    inbox::Inbox,
    storage::Message,
};

use crate::{browser, commands::open, output::Output};

/// Between steps, so that a person can follow.
const BEAT: Duration = Duration::from_millis(700);
/// For a step that the daemon takes by itself.
const PATIENCE: Duration = Duration::from_secs(40);
const FAILING_SUITES: [&str; 12] = [
    "billing", "exports", "imports", "invoices", "login", "mailer", "payments", "refunds",
    "reports", "search", "signup", "webhooks",
];

pub(super) struct Tour<'a> {
    pub(super) home: &'a Home,
    pub(super) engine: Engine,
    pub(super) url: String,
    pub(super) out: Output,
}

impl Tour<'_> {
    pub(super) async fn give(self, no_browser: bool) -> Result<()> {
        let Self { home, engine, url, out } = &self;
        let link = open::link(home, engine, url).await?;
        let welcome = format!(
            "Tidings is running on samples, in a temporary home and with no network.\nWatch it in a browser: {link}\n "
        );
        out.print(json!({"step": "ready", "url": link, "home": home.folder}), welcome)?;
        if !no_browser {
            browser::show(&open::link(home, engine, url).await?);
        }

        self.arrivals().await?;
        self.drop_by_rule().await?;
        self.newsletter().await?;
        self.burst().await?;
        self.edit().await?;
        self.reply().await?;

        let command = shlex::try_join(home.command_line()?.iter().map(String::as_str))?;
        let connect = format!("claude mcp add tidings-demo -- {command} mcp");
        let farewell = format!(
            " \nConnect your own agent, and ask it what is in its inbox:\n  {connect}\n\
             For another link to the pages:\n  {command} open\n\
             Ctrl-C stops the demo and removes its home."
        );
        out.print(json!({"step": "done", "connect": connect}), farewell)
    }

    async fn arrivals(&self) -> Result<()> {
        self.deliver(include_str!("samples/colleague.eml")).await?;
        for (label, source) in [("Mail", "mail"), ("GitHub", "github"), ("Chat", "chat:observed")] {
            let first = self.first_after(source, 0).await?;
            self.say(label, &first.summary).await?;
        }
        Ok(())
    }

    async fn drop_by_rule(&self) -> Result<()> {
        let record = self.deliver(include_str!("samples/stranger.eml")).await?;
        let rules = Engine::explain(self.inbox().select_one("mail")?, record).rules;
        let rule = rules
            .iter()
            .find(|rule| !rule.passed)
            .context("no rule dropped the stranger's mail")?;
        self.say("Dropped", &format!("A mail that no agent will see: {}", rule.reason)).await
    }

    async fn newsletter(&self) -> Result<()> {
        let (before, mail) = (self.inbox().head().await?, include_str!("samples/newsletter.eml"));
        self.deliver(mail).await?;
        let Message { content, metadata, .. } = self.first_after("mail", before).await?;
        let hidden = metadata.get(HIDDEN_KEY).and_then(|hidden| hidden.as_u64()).unwrap_or(0);
        let line = format!(
            "A newsletter went from {} to {} bytes, and lost {} of hidden text",
            mail.len(),
            content.len(),
            count(hidden, "character")
        );
        self.say("Shrunk", &line).await
    }

    async fn burst(&self) -> Result<()> {
        let inbox = self.inbox();
        for suite in FAILING_SUITES {
            let failure = Record::new(
                suite,
                format!(
                    "The {suite} tests failed on main\n\n- the database refused the connection"
                ),
            );
            let summary = format!("The {suite} tests failed on main");
            inbox.push("ci", vec![Record { summary, ..failure }]).await?;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let woken = async {
            loop {
                let runs =
                    self.engine.operator("operator").job_runs(None, None, i64::MAX, 100).await?;
                if runs.iter().map(|run| run.messages).sum::<u64>() >= FAILING_SUITES.len() as u64 {
                    return anyhow::Ok(runs.len() as u64);
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        let runs = tokio::time::timeout(PATIENCE, woken).await.context("the job did not run")??;
        self.say(
            "Woken",
            &format!(
                "A burst of {} failures caused {} of the agent",
                FAILING_SUITES.len(),
                count(runs, "run")
            ),
        )
        .await
    }

    async fn edit(&self) -> Result<()> {
        let inbox = self.inbox();
        let edit = async |path: &str, old: &str, new: &str| {
            let (path, old, new) = (path.into(), Some(old.into()), new.into());
            files::replace(&inbox, Replace { path, old, new, ..Replace::default() }).await
        };
        edit(
            "notes/todo.md",
            "- [ ] Read the inbox",
            "- [x] Read the inbox\n- [ ] Find out why the tests cannot reach the database",
        )
        .await?;
        let held =
            edit("notes/plan.md", "Ship on Thursday", "Ship on Monday, once main is green").await?;
        let id = held.approval_id.context("the edit was not held")?;
        self.say(
            "Waiting",
            &format!(
                "The agent wants to change notes/plan.md. Edit {id} waits for you under Approvals"
            ),
        )
        .await
    }

    async fn reply(&self) -> Result<()> {
        let seq = Some(self.first_after("chat:observed", 0).await?.seq);
        let text = "The export tests fail on main too: the database refuses connections. I am looking into it.".into();
        let held = self.inbox().send(Write { text, seq, ..Write::default() }).await?;
        let id = held.approval_id.context("the reply was not held")?;
        self.say(
            "Asking",
            &format!(
                "The agent wants to answer in the chat. Reply {id} is not sent until you approve it"
            ),
        )
        .await
    }

    fn inbox(&self) -> Inbox {
        self.engine.inbox(Scope::operator(DEFAULT_AGENT))
    }

    async fn deliver(&self, mail: &str) -> Result<Record> {
        let inbox = self.inbox();
        let source = inbox.select_one("mail")?;
        let read = source.adapter.extras.get::<ReadMail>().context("the source reads no mail")?;
        let date = self.engine.clock().now().strftime("%a, %d %b %Y %H:%M:%S +0000");
        let record = read(format!("Date: {date}\n{mail}").into_bytes());
        inbox.push("mail", vec![record.clone()]).await?;
        Ok(record)
    }

    async fn first_after(&self, source: &str, seq: i64) -> Result<Message> {
        let messages =
            tokio::time::timeout(PATIENCE, self.inbox().next_after(Some(source), seq)).await;
        let first = messages.ok().transpose()?.and_then(|messages| messages.into_iter().next());
        first.with_context(|| format!("nothing arrived from {source}; TIDINGS_LOG=info shows why"))
    }

    async fn say(&self, step: &str, what: &str) -> Result<()> {
        if !self.out.json {
            tokio::time::sleep(BEAT).await;
        }
        let line = format!("  {:<8} {what}", style(step).cyan().bold());
        self.out.print(json!({"step": step.to_lowercase(), "text": what}), line)
    }
}
