//! A delivery from GitHub, with the facts that rules are most likely to ask for.

use tidings_core::Posted;

use super::event::Event;
use crate::metadata;

/// Where the events that have a title keep it.
const TITLES: [&str; 6] = [
    "/pull_request/title",
    "/issue/title",
    "/discussion/title",
    "/release/tag_name",
    "/workflow_run/name",
    "/ref",
];

const CONVERSATIONS: [&str; 3] =
    ["/pull_request/html_url", "/issue/html_url", "/discussion/html_url"];

pub(super) fn read(posted: &Posted) -> Result<Event, String> {
    // Unless a hook is set to JSON, its JSON comes as the one field of a form.
    let field = form_urlencoded::parse(&posted.body).next().filter(|(name, _)| name == "payload");
    let body = field.as_ref().map_or(&*posted.body, |(_, json)| json.as_bytes());
    let mut event = Event::plain(body, "application/json")?;

    let text = |pointer: &str| event.json.string(pointer);
    let kind = posted.header("x-github-event").unwrap_or("event");
    let (action, repo, actor) =
        (text("/action"), text("/repository/full_name"), text("/sender/login"));
    let summary = [
        repo.as_ref().map(|repo| format!("[{repo}] ")),
        Some(kind.to_owned()),
        action.as_ref().map(|action| format!(" {action}")),
        actor.as_ref().map(|actor| format!(" by {actor}")),
        TITLES.into_iter().find_map(text).map(|title| format!(": {title}")),
    ];
    event.record.summary = summary.into_iter().flatten().collect();
    event.record.metadata = metadata([
        ("event", kind.into()),
        ("action", action.into()),
        ("repo_name", repo.into()),
        ("actors", actor.into_iter().collect()),
    ]);
    event.record.thread = CONVERSATIONS.into_iter().find_map(text);
    // It only says that the hook has been set up.
    event.record.quiet = kind == "ping";
    Ok(event)
}
