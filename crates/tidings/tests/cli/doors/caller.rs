//! Calls any operation through any door, as the manual says that a user would.

use reqwest::{Client, Method, RequestBuilder, redirect::Policy};
use serde_json::{Map, Value, json};
use tidings::Tidings;
use tidings_ops::op::{self, Answer, Op};

use crate::support::{Home, McpClient, Server};

/// A tool's first route is `/api/tools/NAME`, and its first command `tidings tool NAME`.
#[derive(Debug, Clone, Copy)]
pub(super) enum Door {
    Route(usize),
    Command(usize),
    Mcp,
    Library,
    Form,
}

pub(super) const DOORS: [Door; 7] = [
    Door::Route(0),
    Door::Route(1),
    Door::Command(0),
    Door::Command(1),
    Door::Mcp,
    Door::Library,
    Door::Form,
];

type Arguments = Map<String, Value>;

/// The answer, which a form does not have, or the words of a refusal.
type Called = Result<Option<Value>, String>;

/// `None` for the door that every tool has.
fn nth<'a, T>(op: &Op, own: &'a [T], index: usize) -> Option<&'a T> {
    own.get(index.checked_sub(op.effect().is_some().into())?)
}

impl Door {
    pub(super) fn leads_to(self, op: &Op) -> bool {
        let is_tool = op.effect().is_some();
        match self {
            Self::Route(index) => index < op.routes.len() + usize::from(is_tool),
            Self::Command(index) => index < op.commands.len() + usize::from(is_tool),
            Self::Mcp | Self::Library => is_tool,
            Self::Form => op.is_form,
        }
    }

    /// An answer in the shape that this door is documented to give it.
    pub(super) fn shape(self, op: &Op, mut answer: Value) -> Value {
        match self {
            Self::Route(index) => match nth(op, &op.routes, index).map(|route| &route.answer) {
                Some(Answer::Reshaped(reshape, _)) => reshape(answer),
                _ => answer,
            },
            // It reads files of any length, so it may fail halfway, as a sync may.
            Self::Command(_) if op.name == "push" => {
                answer.as_object_mut().unwrap().remove("source");
                answer["error"] = Value::Null;
                json!({"results": {"ci": answer}})
            }
            _ => answer,
        }
    }
}

pub(super) struct Caller {
    pub(super) door: Door,
    mcp: Option<McpClient>,
    server: Server,
    pub(super) home: Home,
    last_answer: Value,
}

impl Caller {
    pub(super) async fn new(door: Door, home: Home) -> Self {
        let server = home.serve();
        let mcp = matches!(door, Door::Mcp).then(|| McpClient::http("auto", &server.api));
        Self { door, mcp, server, home, last_answer: Value::Null }
    }

    pub(super) fn filled_in(&self, arguments: &Value) -> Arguments {
        let fill = |value: &Value| match value.as_str().and_then(|text| text.strip_prefix('$')) {
            Some(pointer) => self
                .last_answer
                .pointer(pointer)
                .unwrap_or_else(|| panic!("no {pointer} in {}", self.last_answer))
                .clone(),
            None => value.clone(),
        };
        arguments
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| (name.clone(), fill(value)))
            .collect()
    }

    pub(super) async fn call(&mut self, door: Door, op: &Op, arguments: &Arguments) -> Called {
        let whole = json!(arguments);
        let answer = match door {
            Door::Route(index) => match nth(op, &op.routes, index) {
                Some(route) => self.by_route(route, arguments.clone()).await,
                None => {
                    answer_to(
                        self.server
                            .api
                            .request(Method::POST, &format!("/api/tools/{}", op.name))
                            .json(&whole),
                    )
                    .await
                }
            },
            Door::Command(index) => match nth(op, &op.commands, index) {
                Some(command) => self.by_command(*command, arguments.clone()),
                None => self.run(
                    ["tool", "--as", "operator", op.name, &whole.to_string()]
                        .map(String::from)
                        .into(),
                    "",
                ),
            },
            Door::Mcp => {
                let client = self.mcp.as_mut().unwrap();
                client.send(op.name, whole);
                let result = client.receive();
                if result["isError"] == true {
                    Err(result.to_string())
                } else {
                    Ok(result["structuredContent"].clone())
                }
            }
            Door::Library => {
                let tidings = Tidings::builder(self.home.path("")).open().await.unwrap();
                tidings
                    .agent("operator")
                    .unwrap()
                    .call(op.name, whole)
                    .await
                    .map_err(|error| error.to_string())
            }
            Door::Form => return self.by_form(op, arguments).await.map(|()| None),
        }?;
        self.last_answer = answer.clone();
        Ok(Some(answer))
    }

    async fn by_route(&self, route: &op::Route, mut arguments: Arguments) -> Result<Value, String> {
        let segment = |segment: &str| match segment.strip_prefix('{') {
            Some(name) => text(&arguments.remove(name.trim_matches(['*', '}'])).unwrap()),
            None => segment.to_owned(),
        };
        let path = route.path.split('/').map(segment).collect::<Vec<_>>().join("/");
        let request = |method| self.server.api.request(method, &path);
        let request = match (route.method, route.body) {
            (_, Some((name, _))) => {
                request(Method::POST).json(&arguments.remove(name)).query(&texts(&arguments))
            }
            (op::Method::Post, None) => request(Method::POST).json(&arguments),
            (op::Method::Get, None) => request(Method::GET).query(&texts(&arguments)),
            (op::Method::Delete, None) => request(Method::DELETE).query(&texts(&arguments)),
        };
        answer_to(request).await
    }

    fn by_command(&self, command: op::Command, mut arguments: Arguments) -> Result<Value, String> {
        let (usage, input) = match command {
            op::Command::Made(usage) => (usage.to_owned(), String::new()),
            op::Command::Own(name) => (
                format!("{name} <source> - --format json"),
                arguments.remove("records").unwrap().to_string(),
            ),
        };
        let word = |word: &str| match word.starts_with(['<', '[']) {
            true => {
                arguments.remove(word.trim_matches(['<', '>', '[', ']', '.'])).as_ref().map(text)
            }
            false => Some(word.to_owned()),
        };
        let mut words: Vec<String> = usage.split(' ').filter_map(word).collect();
        for (name, value) in &arguments {
            words.push(format!("--{}", name.trim_end_matches("_seconds").replace('_', "-")));
            words.extend((*value != true).then(|| text(value)));
        }
        self.run(words, &input)
    }

    fn run(&self, words: Vec<String>, input: &str) -> Result<Value, String> {
        let words: Vec<&str> = words.iter().map(String::as_str).chain(["--json"]).collect();
        let ran = self.home.run_with_input(&words, input);
        match (ran.code, ran.stdout.starts_with(r#"{"error""#)) {
            (Some(0), false) => Ok(ran.json()),
            _ => Err(ran.stdout + &ran.stderr),
        }
    }

    async fn by_form(&self, op: &Op, arguments: &Arguments) -> Result<(), String> {
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(Policy::none())
            .build()
            .unwrap();
        let signed_in = client.get(text(&self.home.json(&["open"])["url"])).send().await.unwrap();
        let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
        let request = |method, path: &str| {
            client
                .request(method, format!("{}{path}", self.server.api.url))
                .header("cookie", cookie)
        };
        let page =
            async || request(Method::GET, "/sources").send().await.unwrap().text().await.unwrap();

        let mut fields = texts(arguments);
        fields.push((
            "csrf".into(),
            page().await.split_once(r#"name="csrf" value=""#).unwrap().1[..64].into(),
        ));
        let posted = request(Method::POST, &format!("/sources/do/{}", op.name))
            .form(&fields)
            .send()
            .await
            .unwrap();
        let shown =
            if posted.status() == 303 { page().await } else { posted.text().await.unwrap() };
        if shown.contains("flash good") { Ok(()) } else { Err(shown) }
    }
}

async fn answer_to(request: RequestBuilder) -> Result<Value, String> {
    let response = request.send().await.unwrap();
    let (status, body) = (response.status(), response.text().await.unwrap());
    match status.as_u16() {
        200 => Ok(serde_json::from_str(&body).unwrap_or_else(|_| json!({"metrics": body}))),
        400 | 404 => Err(body),
        _ => panic!("{status}: {body}"),
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

fn texts(arguments: &Arguments) -> Vec<(String, String)> {
    arguments.iter().map(|(name, value)| (name.clone(), text(value))).collect()
}
