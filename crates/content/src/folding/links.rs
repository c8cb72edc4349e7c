//! Links that are long only because they count who follows them.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const SHORT_BYTES: usize = 60;
/// A run of letters and digits that is this long is no word.
const OPAQUE_BYTES: usize = 24;

pub(super) static LINK: LazyLock<Regex> =
    LazyLock::new(|| super::pattern(r#"https?://[^\s<>"()\[\]]+"#));
static TRACKER: LazyLock<Regex> = LazyLock::new(|| {
    super::pattern(
        r"^https?://(?:(?:clicks?|trk|url[0-9]+)\.|[^/]*(?:list-manage|sendgrid|mandrillapp|hubspotlinks|awstrack|mailgun|pstmrk|rs6|mjt)\.|[^?]*/(?:ls/click|track/click|wf/click|e3t|ss/c)\b)",
    )
});

/// Each becomes its host. What a person has pasted stays, and so does a link to a meeting.
pub(super) fn shorten(text: &str, is_bulk: bool) -> String {
    let by_host = |found: &Captures| {
        let link = &found[0];
        let is_opaque = link.split(['/', '.', '?', '&', '=']).any(|run| {
            run.len() >= OPAQUE_BYTES
                && run.contains(|it: char| it.is_ascii_digit())
                && run.matches('-').count() * 8 < run.len()
        });
        let is_meeting = ["zoom.us/", "teams.microsoft.com/", "webex.com/"]
            .iter()
            .any(|host| link.contains(host));
        let (scheme, rest) = link.split_once("//").unwrap_or_default();
        // What stands before an @ only poses as the host.
        let host = rest.split(['/', '\\', '?', '#']).next().and_then(|it| it.rsplit('@').next());
        match link.len() > SHORT_BYTES
            && (TRACKER.is_match(link) || is_bulk && is_opaque && !is_meeting)
        {
            true => format!("{scheme}//{}/…", host.unwrap_or_default()),
            false => link.to_owned(),
        }
    };
    LINK.replace_all(text, by_host).into_owned()
}
