//! The AppView, the PDS and Constellation.

use serde_json::{Value, json};
use tidings_testkit::fake_http::{Answer, Reply, Request};

use super::{AGENT, APP_PASSWORD, CID, Network, POSTS, Service, author, handle};

/// A reply, or why the request should never have been made.
type Outcome = Result<Reply, String>;

pub(super) fn appview(network: &Network, request: &Request) -> Answer {
    answer(network.appview, || match (&*request.method, request.path.strip_prefix("/xrpc/")) {
        ("GET", Some("app.bsky.feed.getPostThread")) => post_thread(network, request),
        ("GET", Some("app.bsky.feed.getPosts")) => {
            let posts = list(request, "uris")?.into_iter().filter_map(|uri| view(network, uri));
            Ok(Reply::json(200, &json!({"posts": Vec::from_iter(posts)})))
        }
        ("GET", Some("app.bsky.actor.getProfiles")) => {
            let profiles = list(request, "actors")?.into_iter().map(|did| profile(network, did));
            Ok(Reply::json(200, &json!({"profiles": Vec::from_iter(profiles)})))
        }
        ("POST", Some("com.atproto.server.createSession")) => create_session(request),
        _ => Err("no such method".into()),
    })
}

pub(super) fn backlinks(network: &Network, request: &Request) -> Answer {
    answer(network.constellation, || {
        takes_only(request, &["subject", "source", "did", "limit"])?;
        if request.path != "/xrpc/blue.microcosm.links.getBacklinks"
            || !request.header("user-agent").is_some_and(|agent| agent.starts_with("tidings/"))
        {
            return Err("no such method, or the client does not name itself".into());
        }
        let source = request.param("source").and_then(|source| source.split_once(':'));
        let (_, path) =
            source.filter(|(collection, _)| *collection == POSTS).ok_or("bad source")?;
        let pointer = format!("/{}", path.replace('.', "/"));
        let subject = request.param("subject").ok_or("no subject")?;
        let linking = network.posts.iter().filter(|(uri, record)| {
            record.pointer(&pointer).is_some_and(|target| target == subject)
                && request.param("did").is_none_or(|did| did == author(uri))
        });
        let link = |(uri, _): (&String, _)| json!({"did": author(uri), "collection": POSTS, "rkey": uri.rsplit('/').next()});
        let mut records: Vec<Value> = linking.map(link).collect();
        let total = records.len();
        records.truncate(number(request, "limit", 16, 100)?);
        Ok(Reply::json(200, &json!({"total": total, "records": records, "cursor": null})))
    })
}

fn answer(service: Service, outcome: impl FnOnce() -> Outcome) -> Answer {
    match (outcome(), service) {
        (Err(surprise), _) => Answer::Unexpected(surprise),
        (Ok(reply), Service::Up) => reply.into(),
        (Ok(_), Service::Stalled) => Answer::Stall,
        (Ok(_), Service::Failing(429)) => Reply::new(429, "").header("retry-after", 60).into(),
        (Ok(_), Service::Failing(status)) => Reply::new(status, "upstream failure").into(),
    }
}

fn post_thread(network: &Network, request: &Request) -> Outcome {
    takes_only(request, &["uri", "depth", "parentHeight"])?;
    let uri = request.param("uri").ok_or("no uri")?;
    if !network.posts.contains_key(uri) {
        let message = format!("Post not found: {uri}");
        return Ok(Reply::json(400, &json!({"error": "NotFound", "message": message})));
    }
    let (up, down) =
        (number(request, "parentHeight", 80, 1000)?, number(request, "depth", 6, 1000)?);
    Ok(Reply::json(200, &json!({"thread": node(network, uri, up, down)})))
}

/// Ancestors come without their other replies.
fn node(network: &Network, uri: &str, up: usize, down: usize) -> Value {
    let Some(post) = view(network, uri) else {
        return json!({"$type": "app.bsky.feed.defs#notFoundPost", "uri": uri, "notFound": true});
    };
    let mut thread = json!({"$type": "app.bsky.feed.defs#threadViewPost", "post": post});
    if let Some(parent) = parent(&network.posts[uri]).filter(|_| up > 0) {
        thread["parent"] = node(network, parent, up - 1, 0);
    }
    if down > 0 {
        let replies = network.posts.iter().filter(|(_, record)| parent(record) == Some(uri));
        thread["replies"] = replies.map(|(reply, _)| node(network, reply, 0, down - 1)).collect();
    }
    thread
}

fn parent(record: &Value) -> Option<&str> {
    record.pointer("/reply/parent/uri")?.as_str()
}

fn view(network: &Network, uri: &str) -> Option<Value> {
    let (record, did) = (network.posts.get(uri)?, author(uri));
    let author = json!({"did": did, "handle": profile(network, did)["handle"], "labels": []});
    let indexed_at = &record["createdAt"];
    Some(
        json!({"uri": uri, "cid": CID, "author": author, "record": record, "indexedAt": indexed_at}),
    )
}

fn profile(network: &Network, did: &str) -> Value {
    let mut profile = network.profiles.get(did).cloned().unwrap_or(json!({"handle": handle(did)}));
    profile["did"] = did.into();
    profile
}

fn create_session(request: &Request) -> Outcome {
    let given: Value = serde_json::from_slice(&request.body).map_err(|error| error.to_string())?;
    Ok(if given == json!({"identifier": handle(AGENT), "password": APP_PASSWORD}) {
        let session =
            json!({"did": AGENT, "handle": handle(AGENT), "accessJwt": "a", "refreshJwt": "r"});
        Reply::json(200, &session)
    } else {
        let message = "Invalid identifier or password";
        Reply::json(401, &json!({"error": "AuthenticationRequired", "message": message}))
    })
}

fn takes_only(request: &Request, names: &[&str]) -> Result<(), String> {
    let odd = request.query.keys().find(|name| !names.contains(&name.as_str()));
    odd.map_or(Ok(()), |name| Err(format!("it takes no {name}")))
}

fn list<'a>(request: &'a Request, name: &str) -> Result<Vec<&'a str>, String> {
    takes_only(request, &[name])?;
    let items: Vec<&str> = request.pairs.iter().map(|(_, item)| item.as_str()).collect();
    if (1..=25).contains(&items.len()) {
        Ok(items)
    } else {
        Err(format!("it takes 1 to 25 {name}"))
    }
}

fn number(request: &Request, name: &str, default: usize, most: usize) -> Result<usize, String> {
    let given = request.param(name).map_or(Some(default), |given| given.parse().ok());
    given.filter(|&given| given <= most).ok_or(format!("{name} is at most {most}"))
}
