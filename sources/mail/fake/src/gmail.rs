//! One Gmail mailbox, behind the REST API and behind a stand-in for the `gog` program.
//!
//! It is strict: a request that its scope does not cover, or that it does not know, fails the test.
//! With specimens, so does a parameter or a reply that Google's own description does not allow.

mod changes;
mod gog;

use std::{
    collections::{BTreeMap, HashMap},
    os::unix::fs::symlink,
    path::PathBuf,
    sync::{Arc, LazyLock, Mutex, MutexGuard},
};

use base64::{Engine, engine::general_purpose::URL_SAFE};
use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;
use tidings_testkit::{
    Description,
    fake_http::{Answer, FakeHttp, Reply, Request},
    fake_oauth::{FakeOAuth, Provider},
    specimen,
};

const SYSTEM_LABELS: [&str; 6] = ["INBOX", "UNREAD", "SENT", "DRAFT", "SPAM", "TRASH"];

static DESCRIPTION: LazyLock<Option<Description>> =
    LazyLock::new(|| Some(Description::read(&specimen("gmail/gmail.v1.json")?)));

pub struct FakeGmail {
    pub http: FakeHttp,
    pub oauth: FakeOAuth,
    mailbox: Arc<Mutex<Mailbox>>,
    folder: TempDir,
}

/// What happens when a mail is asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// In any format.
    ServerError,
    /// It comes without its `raw`.
    NoBody,
    Stall,
}

/// The server's state, which a test changes at any time through [`FakeGmail::mailbox`].
#[derive(Default)]
pub struct Mailbox {
    pub mails: BTreeMap<String, Mail>,
    /// The user's own labels: names by id.
    pub labels: BTreeMap<String, String>,
    pub faults: HashMap<String, Fault>,
    /// How many more mails are sent before the rate limit strikes.
    pub allowance: Option<usize>,
    /// The status and the reason with which every request is refused.
    pub refusal: Option<(u16, &'static str)>,
    /// How many whole mails have been sent.
    pub sent: usize,
    /// The thread that each draft and each mail that was sent has named.
    pub threads_named: Vec<Value>,
    history: Vec<Value>,
    history_id: u64,
    /// History from before this id is gone.
    oldest_id: u64,
    searches: usize,
}

pub struct Mail {
    pub bytes: Vec<u8>,
    pub labels: Vec<String>,
    arrived: Timestamp,
    history_id: u64,
}

enum Failure {
    Refused(u16, &'static str),
    Stall,
    Unexpected(String),
}

type Query = BTreeMap<String, String>;

impl FakeGmail {
    pub const ACCOUNT: &str = "me@example.org";
    pub const KEYRING_PASSWORD: &str = "open sesame";

    pub async fn start() -> Self {
        let oauth = FakeOAuth::start().await;
        let mailbox = Arc::new(Mutex::new(Mailbox { history_id: 1000, ..Mailbox::default() }));
        let (shared, provider) = (mailbox.clone(), oauth.provider.clone());
        let http = FakeHttp::start(move |request| {
            let mailbox = &mut shared.lock().unwrap();
            let reply = match &*request.path {
                "/gog" => gog::run(mailbox, request),
                _ => rest(mailbox, &provider.lock().unwrap(), request),
            };
            match reply {
                Ok(reply) => reply.into(),
                Err(Failure::Refused(status, reason)) => {
                    let errors = json!([{"domain": "global", "reason": reason, "message": "No."}]);
                    let message = if reason == "userRateLimitExceeded" {
                        "User-rate limit exceeded.  Retry after 2999-01-01T00:00:00.000Z (Mail)"
                    } else {
                        "No."
                    };
                    let error = json!({"code": status, "message": message, "errors": errors});
                    let reply = Reply::json(status, &json!({"error": error}));
                    if status == 429 { reply.header("retry-after", 90) } else { reply }.into()
                }
                Err(Failure::Stall) => Answer::Stall,
                Err(Failure::Unexpected(reason)) => Answer::Unexpected(reason),
            }
        });
        let fake = Self { http: http.await, oauth, mailbox, folder: TempDir::new().unwrap() };
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/src/gmail/gog.bash");
        symlink(script, fake.gog_path()).unwrap();
        fake
    }

    /// The program that stands for `gog`. Its name tells it the port.
    pub fn gog_path(&self) -> PathBuf {
        self.folder.path().join(format!("gog-{}", self.http.url().rsplit(':').next().unwrap()))
    }

    pub fn mailbox(&self) -> MutexGuard<'_, Mailbox> {
        self.mailbox.lock().unwrap()
    }
}

fn rest(mailbox: &mut Mailbox, provider: &Provider, request: &Request) -> Result<Reply, Failure> {
    let path = request.path.strip_prefix("/gmail/v1/users/me/");
    let path = path.ok_or_else(|| Failure::Unexpected("no such method".into()))?;
    let token = request.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    let access = token.and_then(|token| provider.access_tokens.get(token));
    let access = access.ok_or(Failure::Refused(401, "authError"))?;
    let enough: &[&str] = match (&*request.method, path) {
        ("GET", _) => &["readonly", "modify"],
        (_, "drafts") => &["compose", "modify"],
        (_, "messages/send") => &["send", "compose", "modify"],
        _ => &["modify"],
    };
    let mut scopes = access
        .scope
        .split(' ')
        .map(|it| it.trim_start_matches("https://www.googleapis.com/auth/gmail."));
    if !scopes.any(|it| enough.contains(&it)) {
        return Err(Failure::Unexpected(format!("the scope is {}", access.scope)));
    }
    if request.method == "POST" {
        return Ok(Reply::json(200, &mailbox.post(path, &request.body)?));
    }
    Ok(Reply::json(200, &mailbox.get(&access.account, path, &request.query)?))
}

impl Mailbox {
    /// Adds a mail with these label ids, and returns its id.
    pub fn deliver(&mut self, bytes: Vec<u8>, labels: &[&str], arrived: Timestamp) -> String {
        // As at Gmail, an id is made of the time.
        let id = format!("{:x}{:05x}", arrived.as_millisecond(), self.history_id);
        let message = json!({"id": id, "threadId": format!("t{id}"), "labelIds": labels});
        let history_id = self.note("messagesAdded", json!({"message": message}));
        let labels = labels.iter().map(|&label| label.to_owned()).collect();
        self.mails.insert(id.clone(), Mail { bytes, labels, arrived, history_id });
        id
    }

    pub fn remove_label(&mut self, id: &str, label: &str) {
        self.mails.get_mut(id).unwrap().labels.retain(|held| held != label);
        self.note("labelsRemoved", json!({"message": {"id": id}, "labelIds": [label]}));
    }

    /// Forgets all history so far.
    pub fn expire_history(&mut self) {
        self.history_id += 1;
        self.oldest_id = self.history_id;
    }

    fn note(&mut self, kind: &str, change: Value) -> u64 {
        self.history_id += 7;
        self.history.push(json!({"id": self.history_id.to_string(), kind: [change]}));
        self.history_id
    }

    fn get(&mut self, account: &str, path: &str, query: &Query) -> Result<Value, Failure> {
        if let Some((status, reason)) = self.refusal {
            return Err(Failure::Refused(status, reason));
        }
        let (method, reply) = match (path, path.strip_prefix("messages/")) {
            ("profile", _) => {
                let id = self.history_id.to_string();
                ("methods/getProfile", json!({"emailAddress": account, "historyId": id}))
            }
            ("labels", _) => ("resources/labels/methods/list", self.list_labels()),
            ("history", _) => ("resources/history/methods/list", self.list_history(query)?),
            ("messages", _) => ("resources/messages/methods/list", self.search(query)?),
            (_, Some(id)) => ("resources/messages/methods/get", self.message(id, query)?),
            _ => return Err(Failure::Unexpected("no such method".into())),
        };
        conform(method, query, &reply).map_err(Failure::Unexpected)?;
        Ok(reply)
    }

    fn list_labels(&self) -> Value {
        let system = SYSTEM_LABELS.map(|id| json!({"id": id, "name": id, "type": "system"}));
        let own =
            self.labels.iter().map(|(id, name)| json!({"id": id, "name": name, "type": "user"}));
        json!({"labels": system.into_iter().chain(own).collect::<Vec<_>>()})
    }

    fn list_history(&self, query: &Query) -> Result<Value, Failure> {
        let start: u64 = param(query, "startHistoryId", "")?;
        if start < self.oldest_id || start > self.history_id {
            return Err(Failure::Refused(404, "notFound"));
        }
        let id = |change: &Value| change["id"].as_str().unwrap().parse::<u64>().unwrap();
        let later = self.history.iter().filter(|change| id(change) > start).cloned().collect();
        let mut reply = page("history", later, query)?;
        reply["historyId"] = self.history_id.to_string().into();
        Ok(reply)
    }

    /// Newest first. Mails of one second come in another order at each search.
    fn search(&mut self, query: &Query) -> Result<Value, Failure> {
        if let Some(wanted) = query.get("q").and_then(|q| q.strip_prefix("rfc822msgid:")) {
            let found = self.mails.iter().filter(|(_, mail)| {
                String::from_utf8_lossy(&mail.bytes).contains(&format!("Message-ID: <{wanted}>"))
            });
            return page("messages", found.map(|(id, _)| json!({"id": id})).collect(), query);
        }
        let anywhere = query.get("q").is_some_and(|q| q == "in:anywhere");
        let bound = |name| {
            query.get("q")?.split(' ').find_map(|term| term.strip_prefix(name)?.parse::<i64>().ok())
        };
        let after = bound("after:")
            .or(anywhere.then_some(i64::MIN))
            .ok_or(Failure::Unexpected("q has no after:".into()))?;
        let before = bound("before:").unwrap_or(i64::MAX);
        let is_junk = |label: &String| ["SPAM", "TRASH"].contains(&&**label);
        let mut found: Vec<_> = self.mails.iter().collect();
        found.retain(|(_, mail)| {
            (after + 1..=before).contains(&mail.arrived.as_second())
                && (anywhere || !mail.labels.iter().any(is_junk))
        });
        self.searches += usize::from(!query.contains_key("pageToken"));
        if self.searches.is_multiple_of(2) {
            found.reverse();
        }
        found.sort_by_key(|(_, mail)| -mail.arrived.as_second());
        let listed = found.iter().map(|(id, _)| json!({"id": id, "threadId": format!("t{id}")}));
        page("messages", listed.collect(), query)
    }

    fn message(&mut self, id: &str, query: &Query) -> Result<Value, Failure> {
        let mail = self.mails.get(id).ok_or(Failure::Refused(404, "notFound"))?;
        let mut reply = json!({
            "id": id, "threadId": format!("t{id}"), "labelIds": mail.labels,
            "historyId": mail.history_id.to_string(), "sizeEstimate": mail.bytes.len(),
            "internalDate": mail.arrived.as_millisecond().to_string(),
        });
        match (param::<String>(query, "format", "")?.as_str(), self.faults.get(id)) {
            (_, Some(Fault::ServerError)) => return Err(Failure::Refused(500, "backendError")),
            (_, Some(Fault::Stall)) => return Err(Failure::Stall),
            ("raw", Some(Fault::NoBody)) => {}
            ("raw", None) if self.allowance == Some(0) => {
                return Err(Failure::Refused(403, "userRateLimitExceeded"));
            }
            ("raw", None) => {
                self.allowance = self.allowance.map(|left| left - 1);
                self.sent += 1;
                reply["raw"] = URL_SAFE.encode(&mail.bytes).into();
            }
            ("metadata", _) => {
                let text = String::from_utf8_lossy(&mail.bytes);
                let fields = text.lines().map_while(|line| line.split_once(": "));
                let headers = fields.map(|(name, value)| json!({"name": name, "value": value}));
                reply["payload"] = json!({"headers": headers.collect::<Vec<_>>()});
            }
            (format, _) => return Err(Failure::Unexpected(format!("the format is {format}"))),
        }
        Ok(reply)
    }
}

fn param<T: std::str::FromStr>(query: &Query, name: &str, prefix: &str) -> Result<T, Failure> {
    let value = query.get(name).and_then(|value| value.strip_prefix(prefix)?.parse().ok());
    value.ok_or_else(|| Failure::Unexpected(format!("{name} is missing or malformed")))
}

/// One page of the items under `key`, which is left out if there are none.
fn page(key: &str, items: Vec<Value>, query: &Query) -> Result<Value, Failure> {
    const TOKEN: &str = "-from+&";
    let size = param::<usize>(query, "maxResults", "")?.min(500);
    let start = if query.contains_key("pageToken") { param(query, "pageToken", TOKEN)? } else { 0 };
    let mut reply = json!({});
    if items.len() > start + size {
        reply["nextPageToken"] = format!("{TOKEN}{}", start + size).into();
    }
    if items.len() > start {
        reply[key] = items.into_iter().skip(start).take(size).collect();
    }
    Ok(reply)
}

/// Holds an exchange to the description of its method.
fn conform(method: &str, query: &Query, reply: &Value) -> Result<(), String> {
    let Some(description) = &*DESCRIPTION else { return Ok(()) };
    let method = description.document().pointer(&format!("/resources/users/{method}")).unwrap();
    for (name, value) in query {
        let described = &method["parameters"][name];
        let allows = |values: &Vec<Value>| values.contains(&value.as_str().into());
        if described.is_null() || !described["enum"].as_array().is_none_or(allows) {
            return Err(format!("{name}={value} is not in the description"));
        }
    }
    description.check(&method["response"]["$ref"].as_str().unwrap()[1..], reply)
}
