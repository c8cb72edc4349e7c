//! `tidings config`. None of it opens the store or dials out.

use anyhow::Result;
use serde_json::json;
use tidings_core::text::count;

use crate::{
    cli::Config as Command,
    config::{self, Purpose},
    home::Home,
    output::Output,
};

pub(super) fn run(command: Command, home: &Home, out: Output) -> Result<()> {
    match command {
        Command::Show => {
            let shown = home.load(Purpose::Agent)?.shown();
            out.print(&shown, &shown)
        }
        Command::Check => {
            let config = config::load(home, Purpose::Everything)?;
            let (sources, jobs) = (&config.settings.sources, &config.settings.jobs);
            let rows: Vec<_> = sources
                .iter()
                .map(|source| json!({"name": source.name, "type": source.kind, "enabled": source.switched_off.is_none()}))
                .collect();
            let warnings: String =
                config.warnings.iter().map(|warning| format!("Warning: {warning}\n")).collect();
            let text = format!(
                "{warnings}The config loads, with {} and {}.",
                count(sources.len() as u64, "source"),
                count(jobs.len() as u64, "job")
            );
            out.print(json!({"ok": true, "sources": rows, "warnings": config.warnings}), text)
        }
        Command::Schema => {
            let schema = config::schema();
            out.print(&schema, format!("{schema:#}"))
        }
    }
}
