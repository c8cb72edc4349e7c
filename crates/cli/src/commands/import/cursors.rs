//! Where each of Nerve's sources had got to upstream, as the cursor of ours.

use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_config::Config;
use tidings_engine::SourceSpec;

use super::nerve_db::moment;

/// `None` for a chat, whose cursor there is only a place in a buffer. `newest` stands in for a cursor
/// that should be a time and is not, as in hosted mode.
pub(super) fn translate(
    source: &SourceSpec,
    theirs: Option<&str>,
    newest: Option<Timestamp>,
    config: &Config,
) -> Result<Option<String>, String> {
    let Some(theirs) = theirs else { return Ok(None) };
    let time = || {
        Some(theirs)
            .filter(|text| text.contains('-'))
            .and_then(moment)
            .or(newest)
            .ok_or("it is not a time")
    };
    let ours = match source.kind.as_str() {
        "imap" => theirs.to_owned(),
        "gmail" => Timestamp::from_second(theirs.trim().parse().map_err(|_| "it is not a number")?)
            .map_err(|error| error.to_string())?
            .to_string(),
        "github" => time()?.to_string(),
        "github_events" => json!({"read": {"since": time()?}}).to_string(),
        "github_repos" => {
            let position = json!({"read": {"since": time()?}});
            config
                .list(&source.name, "repos")
                .into_iter()
                .map(|repo| (repo, position.clone()))
                .collect::<Value>()
                .to_string()
        }
        "telegram_account" => telegram(theirs).ok_or("it is not Telegram's state")?,
        _ => return Ok(None),
    };
    source.adapter.pull.iter().try_for_each(|pull| pull.validate_cursor(&ours))?;
    Ok(Some(ours))
}

fn telegram(theirs: &str) -> Option<String> {
    let state: Value = serde_json::from_str(theirs).ok()?;
    let date = state["date"]
        .as_f64()
        .map(|seconds| seconds as i64)
        .or_else(|| Some(moment(state["date"].as_str()?)?.as_second()))?;
    Some(json!({"pts": state["pts"].as_i64()?, "qts": state["qts"].as_i64()?, "date": date, "seq": state["seq"].as_i64().unwrap_or(0)}).to_string())
}
