//! How the sources are doing, pausing them, and their cursors.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_engine::{
    Result, SourceSpec,
    access::Can,
    health::Report,
    inbox::{Action, Control, Inbox, Operator, StatusList},
};

use crate::{
    op::{
        Effect,
        Method::{Get, Post},
        Nothing, Op,
    },
    outcome::{Outcome, told_as_displayed},
    words::{table, when},
};

pub(crate) fn ops() -> Vec<Op> {
    vec![
        Op::tool(
            "sync_status",
            Effect::Reads,
            "Show each source's last run, error and remedy.",
            |inbox: Inbox, status| async move { inbox.sync_status(status).await },
        ),
        Op::tool(
            "control_source",
            Effect::Controls,
            "Pause or resume a source, or pull from it now.",
            |inbox: Inbox, control| async move { inbox.control(control).await },
        )
        .offered_for(SourceSpec::collects),
        Op::scoped(
            "health",
            Can::Read,
            "Show how each source is doing, why, and what to do",
            health,
        )
        .route(Get, "/api/sources/health")
        .command("health"),
        Op::scoped("pause", Can::Control, "Stop a source collecting, until it is resumed", pause)
            .route(Post, "/api/sources/{source}/pause")
            .command("pause <source>")
            .form(),
        Op::scoped(
            "resume",
            Can::Control,
            "Let a paused source go on from where it stopped",
            resume,
        )
        .route(Post, "/api/sources/{source}/resume")
        .command("resume <source>")
        .form(),
        Op::scoped("cursors", Can::Read, "Show where each source has got to upstream", cursors)
            .route(Get, "/api/sources/cursors")
            .command("cursor show [source]"),
        Op::operators("set_cursor", "Replace a source's cursor", set_cursor)
            .route(Post, "/api/sources/{source}/cursor")
            .command("cursor set <source> <cursor>"),
    ]
}

told_as_displayed!(StatusList);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Selected {
    /// A name, family or glob. Default all.
    pub source: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Named {
    /// A name, family or glob.
    pub source: String,
}

#[derive(Serialize, JsonSchema)]
struct Health {
    health: BTreeMap<String, Report>,
}

async fn health(inbox: Inbox, _: Nothing) -> Result<Health> {
    let (names, health) = (inbox.select_names(None)?, inbox.health().await?);
    let listed = health.into_iter().filter(|(name, _)| names.contains(name));
    Ok(Health { health: listed.map(|(name, (report, _))| (name, report)).collect() })
}

impl Outcome for Health {
    fn text(&self, zone: &TimeZone) -> String {
        let rows = self.health.iter().map(|(name, report)| {
            let [cause, remedy] =
                [&report.cause, &report.remedy].map(|it| it.clone().unwrap_or_default());
            [
                name.clone(),
                report.standing.to_string(),
                when(report.last_success_at, zone),
                cause,
                remedy,
            ]
        });
        table(
            ["SOURCE", "STANDING", "LAST CONTACT", "CAUSE", "REMEDY"],
            rows,
            "There are no sources.",
        )
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Switched(StatusList);

pub async fn pause(inbox: Inbox, Named { source }: Named) -> Result<Switched> {
    inbox.control(Control { source, action: Action::Pause }).await.map(Switched)
}

pub async fn resume(inbox: Inbox, Named { source }: Named) -> Result<Switched> {
    inbox.control(Control { source, action: Action::Resume }).await.map(Switched)
}

impl Outcome for Switched {
    fn text(&self, _: &TimeZone) -> String {
        self.0
            .sources
            .iter()
            .map(|row| format!("{}: {}\n", row.name, row.health.standing))
            .collect()
    }
}

#[derive(Serialize, JsonSchema)]
struct Cursors {
    cursors: BTreeMap<String, Option<String>>,
}

async fn cursors(inbox: Inbox, Selected { source }: Selected) -> Result<Cursors> {
    let (names, health) = (inbox.select_names(source.as_deref())?, inbox.health().await?);
    let listed = health.into_iter().filter(|(name, _)| names.contains(name));
    Ok(Cursors { cursors: listed.map(|(name, (_, state))| (name, state.cursor)).collect() })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SetCursor {
    source: String,
    /// An empty one makes the next run a first run.
    cursor: String,
}

async fn set_cursor(
    operator: Operator,
    SetCursor { source, cursor }: SetCursor,
) -> Result<Cursors> {
    let source = operator.select_one(&source)?;
    let cursor = Some(cursor.trim().to_owned()).filter(|cursor| !cursor.is_empty());
    operator.engine().set_cursor(source, cursor.clone()).await?;
    Ok(Cursors { cursors: [(source.name.clone(), cursor)].into() })
}

impl Outcome for Cursors {
    fn text(&self, _: &TimeZone) -> String {
        let rows = self
            .cursors
            .iter()
            .map(|(name, cursor)| [name.clone(), cursor.clone().unwrap_or_else(|| "-".into())]);
        table(["SOURCE", "CURSOR"], rows, "There are no sources.")
    }
}
