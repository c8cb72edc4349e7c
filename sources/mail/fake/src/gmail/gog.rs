//! What `gog` would print, made of the same calls to Gmail that it makes.

use serde_json::{Value, json};
use tidings_testkit::fake_http::{Reply, Request};

use super::{Failure, FakeGmail, Mailbox, Query};

/// The request holds the keyring's password and then the arguments, one on each line.
pub(super) fn run(mailbox: &mut Mailbox, request: &Request) -> Result<Reply, Failure> {
    let lines: Vec<&str> = str::from_utf8(&request.body).unwrap().lines().collect();
    let [password, "gmail", command @ .., "--account", FakeGmail::ACCOUNT, "--json", "--no-input"] =
        &lines[..]
    else {
        return Err(Failure::Unexpected(format!("gog was run with {lines:?}")));
    };
    let (code, printed) = match print(mailbox, command) {
        _ if *password != FakeGmail::KEYRING_PASSWORD => (10, "the keyring is locked".into()),
        Ok(json) => (0, json.to_string()),
        Err(Failure::Refused(status, reason)) => {
            let code = match (status, reason) {
                (401, _) => 4,
                (404, _) => 5,
                (429, _) | (_, "userRateLimitExceeded") => 7,
                (403, _) => 6,
                _ => 8,
            };
            (code, format!("Google API error ({status} {reason})"))
        }
        Err(failure) => return Err(failure),
    };
    Ok(Reply::new(200, format!("{code}\n{printed}")))
}

fn print(mailbox: &mut Mailbox, command: &[&str]) -> Result<Value, Failure> {
    let page = command.last().and_then(|last| last.strip_prefix("--page="));
    let mut get = |path: &str, query: &[(&str, &str)]| {
        let query = query.iter().copied().chain(page.map(|page| ("pageToken", page)));
        let query: Query = query.map(|(name, value)| (name.into(), value.into())).collect();
        mailbox.get(FakeGmail::ACCOUNT, path, &query)
    };
    let next = |reply: &Value| json!(reply["nextPageToken"].as_str().unwrap_or_default());
    match command[..command.len() - usize::from(page.is_some())] {
        ["labels", "list"] => get("labels", &[]),
        ["get", id, "--format", format] => {
            Ok(json!({"message": get(&format!("messages/{id}"), &[("format", format)])?}))
        }
        ["messages", "search", query, "--max", most] => {
            let reply = get("messages", &[("q", query), ("maxResults", most)])?;
            let messages = reply.get("messages").cloned().unwrap_or(json!([]));
            Ok(json!({"messages": messages, "nextPageToken": next(&reply)}))
        }
        ["history", "--since", id, "--max", most] => {
            let reply = get("history", &[("startHistoryId", id), ("maxResults", most)])?;
            let ids: Option<Vec<_>> = reply["history"].as_array().map(|changes| {
                changes.iter().filter_map(|it| it.pointer("/messagesAdded/0/message/id")).collect()
            });
            let history_id = &reply["historyId"];
            Ok(json!({"historyId": history_id, "messages": ids, "nextPageToken": next(&reply)}))
        }
        _ => Err(Failure::Unexpected(format!("gog has no command {command:?}"))),
    }
}
