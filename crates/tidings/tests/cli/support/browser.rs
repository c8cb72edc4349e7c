//! Chromium, driven over WebDriver.

use std::{
    io::{BufRead, BufReader},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use reqwest::{Client, Method};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tidings_testkit::{eventually, free_port};

pub(crate) const ENTER: &str = "\u{E007}";
pub(crate) const TAB: &str = "\u{E004}";

pub(crate) struct Browser {
    driver: Child,
    /// The session's address.
    url: String,
    client: Client,
    _profile: TempDir,
}

impl Browser {
    pub(crate) async fn start() -> Self {
        // Left to choose, the driver takes a port that is free for IPv6 and fails if it is not for IPv4.
        let (profile, port) = (TempDir::new().unwrap(), free_port());
        let mut command = Command::new("chromedriver");
        command
            .arg(format!("--port={port}"))
            .env("TMPDIR", profile.path())
            .process_group(0)
            .stdout(Stdio::piped());
        let mut driver =
            command.spawn().expect("chromedriver is missing; scripts/test installs it");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines();
        assert!(
            lines.any(|line| line.unwrap().contains("started successfully")),
            "chromedriver did not start"
        );
        let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let mut browser = Self {
            driver,
            url: format!("http://127.0.0.1:{port}/session"),
            client,
            _profile: profile,
        };
        let flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--window-size=1440,900",
            // Chromium's own services are out of reach too.
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let wanted = json!({"acceptInsecureCerts": true, "goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}, "timeouts": {"implicit": 30_000}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}})).await;
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    async fn try_send(&self, method: Method, path: &str, body: Value) -> Result<Value, Value> {
        let request = self.client.request(method, format!("{}{path}", self.url));
        let reply =
            if body.is_null() { request } else { request.json(&body) }.send().await.unwrap();
        let (is_ok, value) =
            (reply.status().is_success(), reply.json::<Value>().await.unwrap()["value"].take());
        if is_ok { Ok(value) } else { Err(value) }
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Value {
        self.try_send(Method::POST, path, body)
            .await
            .unwrap_or_else(|error| panic!("{path}: {}", error["message"]))
    }

    pub(crate) async fn cookies(&self) -> Value {
        self.try_send(Method::GET, "/cookie", Value::Null).await.unwrap()
    }

    pub(crate) async fn go(&self, url: &str) {
        self.post("/url", json!({"url": url})).await;
    }

    pub(crate) async fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
            .await
    }

    /// A live update may replace an element between finding it and using it.
    async fn on(&self, selector: &str, command: &str, body: Value) {
        loop {
            let found =
                self.post("/element", json!({"using": "css selector", "value": selector})).await;
            let id =
                found.as_object().unwrap().values().next().unwrap().as_str().unwrap().to_owned();
            match self
                .try_send(Method::POST, &format!("/element/{id}/{command}"), body.clone())
                .await
            {
                Err(error) if error["error"] == "stale element reference" => {}
                outcome => {
                    return drop(
                        outcome.unwrap_or_else(|error| panic!("{selector}: {}", error["message"])),
                    );
                }
            }
        }
    }

    pub(crate) async fn click(&self, selector: &str) {
        self.on(selector, "click", json!({})).await;
    }

    /// Two clicks at the place where the middle of an element is at first.
    pub(crate) async fn double_click(&self, selector: &str, gap_ms: u64) {
        let middle = format!(
            "(it => (it.scrollIntoView({{block: 'nearest'}}), it.getBoundingClientRect()))(document.querySelector({selector:?})).toJSON()"
        );
        let edges = self.eval(&middle).await;
        let [x, y] = [["left", "right"], ["top", "bottom"]].map(|sides| {
            sides.map(|side| edges[side].as_f64().unwrap() as i64).iter().sum::<i64>() / 2
        });
        let (down, up) = (
            json!({"type": "pointerDown", "button": 0}),
            json!({"type": "pointerUp", "button": 0}),
        );
        let steps = json!([{"type": "pointerMove", "x": x, "y": y, "duration": 0}, down, up, {"type": "pause", "duration": gap_ms}, down, up]);
        self.post(
            "/actions",
            json!({"actions": [{"type": "pointer", "id": "mouse", "actions": steps}]}),
        )
        .await;
    }

    /// Presses keys, wherever the focus is.
    pub(crate) async fn keys(&self, keys: &str) {
        let steps = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(steps)}]}),
        )
        .await;
    }

    /// Calls a method of the DevTools protocol's Emulation domain.
    pub(crate) async fn emulate(&self, method: &str, params: Value) {
        self.post(
            "/goog/cdp/execute",
            json!({"cmd": format!("Emulation.{method}"), "params": params}),
        )
        .await;
    }

    pub(crate) async fn type_in(&self, selector: &str, text: &str) {
        self.on(selector, "value", json!({"text": text})).await;
    }

    /// The text that a person sees in all that a selector matches.
    pub(crate) async fn text(&self, selector: &str) -> String {
        let script = "return [...document.querySelectorAll(arguments[0])].map((found) => found.innerText).join('\\n')";
        let text = self
            .try_send(Method::POST, "/execute/sync", json!({"script": script, "args": [selector]}))
            .await;
        text.ok().and_then(|text| Some(text.as_str()?.to_owned())).unwrap_or_default()
    }

    pub(crate) async fn sees(&self, selector: &str, wanted: &str) {
        println!("waiting for {wanted:?} in {selector}, which has {:?}", self.text(selector).await);
        eventually(async || self.text(selector).await.contains(wanted)).await;
    }

    /// What the console has had since it was last asked.
    pub(crate) async fn console(&self) -> Vec<String> {
        super::each(&self.post("/se/log", json!({"type": "browser"})).await, "/message")
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        kill_process_group(Pid::from_child(&self.driver), Signal::KILL).unwrap();
        self.driver.wait().unwrap();
    }
}
