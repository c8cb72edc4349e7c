//! The config, and the set-up as a whole.

use std::sync::Arc;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidings_core::text::count;
use tidings_engine::Result;

use crate::{
    door::{Check, Grade, Home, Loaded},
    op::{
        Method::{Get, Post},
        Nothing, Op,
    },
    outcome::Outcome,
    words::table,
};

pub(crate) fn ops() -> Vec<Op> {
    vec![
        Op::of_home("doctor", "Check the config, the store, every source and every job", doctor)
            .route(Post, "/api/doctor")
            .command("doctor"),
        Op::of_home(
            "show_config",
            "Show all the config's layers as one, with secrets hidden",
            show,
        )
        .route(Get, "/api/config")
        .command("config show"),
        Op::of_home("check_config", "Load the config, and list its warnings", check)
            .route(Get, "/api/config/check")
            .command("config check"),
        Op::of_home("config_schema", "Show the config's JSON Schema, for an editor", schema)
            .route(Get, "/api/config/schema")
            .command("config schema"),
        Op::of_home("reload", "Have the daemon load the config again, all or nothing", reload)
            .route(Post, "/api/reload")
            .command("reload"),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Examine {
    /// A report to attach to a bug, with secrets, addresses and contents removed.
    report: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Examined {
    ok: bool,
    /// None beside a report, since they name things.
    checks: Vec<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    report: Option<String>,
}

async fn doctor(home: Arc<dyn Home>, asked: Examine) -> Result<Examined> {
    let (checks, report) = home.examine().await?;
    let ok = checks.iter().all(|check| check.status != Grade::Failed);
    Ok(match asked.report {
        Some(true) => Examined { ok, checks: Vec::new(), report: Some(report) },
        _ => Examined { ok, checks, report: None },
    })
}

impl Outcome for Examined {
    fn text(&self, _: &TimeZone) -> String {
        if let Some(report) = &self.report {
            return report.clone();
        }
        let row = |check: &Check| {
            [check.name.clone(), format!("{:?}", check.status).to_lowercase(), check.detail.clone()]
        };
        table(["CHECK", "STATUS", "DETAIL"], self.checks.iter().map(row), "")
    }

    fn has_failed(&self) -> bool {
        !self.ok
    }
}

/// A document that has a written form of its own.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
struct Written {
    data: Value,
    #[serde(skip)]
    text: String,
}

async fn show(home: Arc<dyn Home>, _: Nothing) -> Result<Written> {
    home.show_config().map(|(data, text)| Written { data, text })
}

async fn schema(home: Arc<dyn Home>, _: Nothing) -> Result<Written> {
    let data = home.config_schema();
    Ok(Written { text: format!("{data:#}"), data })
}

impl Outcome for Written {
    fn text(&self, _: &TimeZone) -> String {
        self.text.clone()
    }
}

async fn check(home: Arc<dyn Home>, _: Nothing) -> Result<Loaded> {
    home.check_config()
}

impl Outcome for Loaded {
    fn text(&self, _: &TimeZone) -> String {
        let warnings: String =
            self.warnings.iter().map(|warning| format!("Warning: {warning}\n")).collect();
        format!(
            "{warnings}The config loads, with {} and {}.",
            count(self.sources.len() as u64, "source"),
            count(self.jobs as u64, "job")
        )
    }
}

#[derive(Serialize, JsonSchema)]
struct Reloaded {
    status: &'static str,
}

async fn reload(home: Arc<dyn Home>, _: Nothing) -> Result<Reloaded> {
    home.reload().await.map(|()| Reloaded { status: "reloaded" })
}

impl Outcome for Reloaded {
    fn text(&self, _: &TimeZone) -> String {
        "The daemon has loaded the config again.".into()
    }
}
