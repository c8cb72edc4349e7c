//! The requests that the fake GitHub understands. An error is a request that it does not.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_testkit::fake_http::{Answer, Reply, Request};

use super::{ACCOUNT, Fault, Issue, TOKEN, Thread, World, contract, merged, shapes};

pub(super) const ROOT: &str = "/api/v3";
/// How long after the quota runs out it is reset.
const RESET_SECONDS: i64 = 600;

/// A successful reply.
struct Found {
    /// The schema of the body or of its items: a name, or the path of an operation.
    schema: &'static str,
    body: Value,
    next_page: Option<usize>,
    takes_misfits: bool,
}

pub(super) fn answer(world: &mut World, request: &Request) -> Result<Answer, String> {
    let path = request.path.strip_prefix(ROOT).ok_or("it is outside the API")?;
    let is_well_formed = request.header("accept") == Some("application/vnd.github+json")
        && request.header("x-github-api-version").is_some()
        && request.header("user-agent").is_some();
    require(is_well_formed, "it lacks the headers that GitHub asks for")?;
    if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
        return Ok(refusal(401, "Bad credentials").into());
    }
    let target = format!("{path}?{}", query(request, request.param("page").unwrap_or("1")));
    if let Some(at) = world.faults.iter().position(|(text, _)| target.contains(text)) {
        match world.faults[at].1.clone() {
            Fault::Reply(reply) => return Ok(reply.into()),
            Fault::Stall => return Ok(Answer::Stall),
            Fault::Meanwhile(change) => {
                world.faults.remove(at);
                change(world);
            }
        }
    }
    if request.method != "GET" {
        return change(world, path, request).map(Answer::from);
    }
    if world.quota == 0 {
        let reply = refusal(403, "API rate limit exceeded").header("x-ratelimit-remaining", 0);
        return Ok(reply
            .header("x-ratelimit-reset", world.now().as_second() + RESET_SECONDS)
            .into());
    }
    if let Some(location) = moved_to(world, path, request) {
        return Ok(refusal(301, "Moved Permanently").header("location", location).into());
    }
    // It has only the fields that are read, so it is not held to the description.
    if path.ends_with("/actions/runs") && request.param("head_sha").is_some() {
        return Ok(Reply::json(200, &json!({"workflow_runs": world.workflow_runs})).into());
    }
    let reply = match route(world, path, request)? {
        Some(found) => respond(world, path, request, found)?,
        None => refusal(404, "Not Found"),
    };
    world.quota -= u64::from(reply.status != 304);
    Ok(reply.into())
}

fn change(world: &mut World, path: &str, request: &Request) -> Result<Reply, String> {
    match (&*request.method, &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
        ("POST", ["repos", _, _, "issues", number, "comments"]) => {
            let body: Value =
                serde_json::from_slice(&request.body).map_err(|_| "it is not JSON")?;
            world.comment(
                number.parse().map_err(|_| "no number")?,
                ACCOUNT,
                body["body"].as_str().ok_or("no body")?,
            );
            Ok(if world.loses_replies {
                Reply::new(502, "<html>")
            } else {
                Reply::json(201, &json!({}))
            })
        }
        ("PATCH", ["notifications", "threads", id]) => {
            world
                .threads
                .get_mut(&id.parse().map_err(|_| "no id")?)
                .ok_or("no thread")?
                .is_unread = false;
            Ok(Reply::new(205, ""))
        }
        ("DELETE", ["notifications", "threads", id]) => {
            world.threads.remove(&id.parse().map_err(|_| "no id")?).ok_or("no thread")?;
            Ok(Reply::new(204, ""))
        }
        _ => Err("there is no such endpoint".into()),
    }
}

fn moved_to(world: &World, path: &str, request: &Request) -> Option<String> {
    world.renamed.iter().find_map(|(former, present)| {
        let rest = path.strip_prefix(&format!("/repos/{former}/"))?;
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&request.query).finish();
        Some(format!("{ROOT}/repos/{present}/{rest}?{query}"))
    })
}

fn respond(world: &World, path: &str, request: &Request, found: Found) -> Result<Reply, String> {
    let Found { schema, mut body, next_page, takes_misfits } = found;
    if world.checks_replies {
        contract::check(schema, &body)?;
    }
    if takes_misfits && request.param("page").is_none() {
        body.as_array_mut().unwrap().splice(..0, world.misfits.clone());
    }
    let mut reply = Reply::json(200, &body).header("x-poll-interval", world.poll_interval);
    if world.hides_an_organization {
        reply = reply.header("x-github-sso", "partial-results; organizations=21955855");
    }
    let (condition, validator, value) = if path == "/notifications" {
        let time = world.last_modified.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
        ("if-modified-since", "last-modified", time)
    } else {
        let mut hasher = DefaultHasher::new();
        reply.body.hash(&mut hasher);
        ("if-none-match", "etag", format!("W/\"{}\"", hasher.finish()))
    };
    if request.header(condition) == Some(&value) {
        (reply.status, reply.body) = (304, Vec::new());
    } else if let Some(page) = next_page {
        let next = format!("{}{path}?{}", shapes::API, query(request, &page.to_string()));
        reply = reply.header("link", format!("<{next}>; rel=\"next\""));
    }
    Ok(reply.header(validator, value))
}

fn route(world: &World, path: &str, request: &Request) -> Result<Option<Found>, String> {
    let found = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
        ["user"] => one(request, "/user", shapes::account(Timestamp::UNIX_EPOCH)),
        ["notifications"] => notifications(world, request),
        ["notifications", "threads", id] => {
            let Some((&id, thread)) =
                world.threads.iter().find(|(known, _)| known.to_string() == id)
            else {
                return Ok(None);
            };
            one(request, "thread", shapes::thread(id, thread, world.checks_replies))
        }
        ["search", "issues"] => search(world, request),
        ["users", ACCOUNT, "events"] => {
            let window = world.events.iter().rev().take(300).collect();
            let found = paged(request, &[], "event", window, Value::clone)?;
            Ok(Found { takes_misfits: true, ..found })
        }
        ["users", _, "events"] => return Ok(None),
        ["repos", owner, name, ref rest @ ..] => {
            return in_repo(world, &format!("{owner}/{name}"), rest, request);
        }
        _ => Err("there is no such endpoint".into()),
    };
    found.map(Some)
}

fn notifications(world: &World, request: &Request) -> Result<Found, String> {
    let since: Option<Timestamp> = since(request)?.map(|time| time.parse().unwrap());
    let [takes_read, participating] =
        ["all", "participating"].map(|key| request.param(key) == Some("true"));
    let is_listed = |(_, thread): &(_, &Thread)| {
        Some(thread.updated_at) > since
            && (thread.is_unread || takes_read)
            && !(participating && matches!(&*thread.reason, "subscribed" | "ci_activity"))
    };
    let mut threads: Vec<_> = world.threads.iter().filter(is_listed).collect();
    threads.sort_by_key(|(_, thread)| thread.updated_at);
    threads.reverse();
    let shape = |(&id, thread)| shapes::thread(id, thread, world.checks_replies);
    let found = paged(request, &["all", "participating", "since"], "thread", threads, shape)?;
    Ok(Found { takes_misfits: true, ..found })
}

fn search(world: &World, request: &Request) -> Result<Found, String> {
    let wanted = format!("is:pull-request is:open author:{ACCOUNT}");
    require(request.param("q") == Some(&wanted), "it is an unknown search")?;
    let is_found =
        |issue: &Issue| issue.head.is_some() && !issue.is_closed && issue.author == ACCOUNT;
    let pulls: Vec<_> = world.issues.iter().filter(|(_, issue)| is_found(issue)).collect();
    let total = pulls.len();
    let shape = |(&number, issue)| merged(shapes::issue(number, issue), json!({"score": 1.0}));
    let found = paged(request, &["q", "sort"], "/search/issues", pulls, shape)?;
    let body = json!({
        "total_count": total, "incomplete_results": false, "search_type": "lexical",
        "items": found.body,
    });
    Ok(Found { body, ..found })
}

fn in_repo(
    world: &World,
    repo: &str,
    path: &[&str],
    request: &Request,
) -> Result<Option<Found>, String> {
    let found = match *path {
        ["issues"] if repo.starts_with("acme/") => {
            let order = ["state", "sort", "direction"].map(|key| request.param(key));
            require(order == ["all", "created", "desc"].map(Some), "it is an unknown order")?;
            let issues = world.issues.iter().rev().filter(|(_, issue)| issue.repo == repo);
            let shape = |(&number, issue)| shapes::issue(number, issue);
            let keys = ["state", "sort", "direction"];
            let found = paged(request, &keys, "issue", issues.collect(), shape)?;
            Ok(Found { takes_misfits: true, ..found })
        }
        ["issues"] => return Ok(None),
        [section @ ("issues" | "pulls"), number, ref rest @ ..] => {
            let number = number.parse().map_err(|_| "it is no number")?;
            let issue = world.issues.get(&number).filter(|issue| issue.repo == repo);
            let Some(issue) = issue else { return Ok(None) };
            require(section == "issues" || issue.head.is_some(), "it is no pull request")?;
            match (section, rest) {
                ("issues", []) => one(request, "issue", shapes::issue(number, issue)),
                ("issues", ["comments"]) => updated(request, "issue-comment", &issue.comments),
                ("issues", ["events"]) => all(request, "issue-event-for-issue", &issue.history),
                ("pulls", []) => one(request, "pull-request", shapes::pull(number, issue)),
                ("pulls", ["reviews"]) => all(request, "pull-request-review", &issue.reviews),
                ("pulls", ["comments"]) => {
                    updated(request, "pull-request-review-comment", &issue.inline_comments)
                }
                _ => Err("there is no such endpoint".into()),
            }
        }
        ["commits", sha, ref rest @ ..] => {
            let Some(committer) = world.committers.get(sha) else { return Ok(None) };
            match rest {
                [] => one(request, "commit", shapes::commit(sha, committer)),
                ["comments"] => all(request, "commit-comment", &[]),
                [kind @ ("check-runs" | "status")] => checks(world, repo, sha, kind, request),
                _ => Err("there is no such endpoint".into()),
            }
        }
        ["releases", _] => one(request, "release", shapes::release(world.now())),
        _ => Err("there is no such endpoint".into()),
    };
    found.map(Some)
}

fn checks(
    world: &World,
    repo: &str,
    sha: &str,
    kind: &str,
    request: &Request,
) -> Result<Found, String> {
    let (held, schema) = match kind {
        "status" => (&world.statuses, "combined-commit-status"),
        _ => (&world.check_runs, "/repos/{owner}/{repo}/commits/{ref}/check-runs"),
    };
    let checks: Vec<_> = held.iter().filter(|((of, _), _)| of == sha).map(|(_, c)| c).collect();
    let total = checks.len();
    let found = paged(request, &[], schema, checks, Value::clone)?;
    let body = match kind {
        // GitHub says `pending` even where there are no statuses.
        "status" => json!({
            "state": "pending", "sha": sha, "total_count": total, "statuses": found.body,
            "repository": shapes::repository(repo), "commit_url": shapes::API, "url": shapes::API,
        }),
        _ => json!({"total_count": total, "check_runs": found.body}),
    };
    Ok(Found { body, ..found })
}

fn one(request: &Request, schema: &'static str, body: Value) -> Result<Found, String> {
    require(request.query.is_empty(), "it takes no parameters")?;
    Ok(Found { schema, body, next_page: None, takes_misfits: false })
}

fn all(request: &Request, schema: &'static str, items: &[Value]) -> Result<Found, String> {
    paged(request, &[], schema, items.iter().collect(), Value::clone)
}

fn updated(request: &Request, schema: &'static str, items: &[Value]) -> Result<Found, String> {
    let since = since(request)?;
    let items = items.iter().filter(|item| item["updated_at"].as_str() > since);
    paged(request, &["since"], schema, items.collect(), Value::clone)
}

fn paged<T>(
    request: &Request,
    parameters: &[&str],
    schema: &'static str,
    items: Vec<T>,
    shape: impl Fn(T) -> Value,
) -> Result<Found, String> {
    let is_known = |key: &str| matches!(key, "page" | "per_page") || parameters.contains(&key);
    require(request.query.keys().all(|key| is_known(key)), "it has an unknown parameter")?;
    let number = |key, default: usize| {
        request.param(key).map_or(Ok(default), str::parse).map_err(|_| format!("{key} is odd"))
    };
    let (page, size) = (number("page", 1)?, number("per_page", 30)?);
    require(size <= if schema == "thread" { 50 } else { 100 }, "per_page is over the maximum")?;
    let next_page = (items.len() > page * size).then_some(page + 1);
    let body = items.into_iter().skip((page - 1) * size).take(size).map(shape).collect();
    Ok(Found { schema, body, next_page, takes_misfits: false })
}

/// In GitHub's one format, times compare as text.
fn since(request: &Request) -> Result<Option<&str>, String> {
    let is_time = |text: &str| text.len() == 20 && text.parse::<Timestamp>().is_ok();
    require(request.param("since").is_none_or(is_time), "since is not YYYY-MM-DDTHH:MM:SSZ")?;
    Ok(request.param("since"))
}

/// The request's query, with `page` last.
fn query(request: &Request, page: &str) -> String {
    let others = request.query.iter().filter(|(key, _)| *key != "page");
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(others).append_pair("page", page).finish()
}

fn require(condition: bool, otherwise: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(otherwise.into()) }
}

fn refusal(status: u16, message: &str) -> Reply {
    Reply::json(status, &json!({"message": message}))
}
