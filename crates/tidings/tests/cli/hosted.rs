//! A real gateway and real agents, with fakes of GitHub and Slack.

mod github;
mod protocol;
mod slack;

use serde_json::{Value, json};
use tidings_testkit::eventually;

use crate::support::{Home, Server, each};

struct Gateway {
    home: Home,
    config: Value,
    server: Option<Server>,
    url: String,
}

fn token_of(agent: &str) -> String {
    format!("the-token-of-agent-{agent}")
}

impl Gateway {
    /// Each agent in the config is given its token.
    fn start(mut config: Value) -> Self {
        for (name, agent) in config["gateway"]["agents"].as_object_mut().unwrap() {
            agent["token"] = token_of(name).into();
        }
        let home = Home::with(&config);
        let server = home.serve();
        Self { home, config, url: server.api.url.clone(), server: Some(server) }
    }

    fn kill(&mut self) {
        self.server = None;
    }

    fn restart(&mut self) {
        self.kill();
        self.server = Some(self.home.serve_at(self.url.trim_start_matches("http://"), &[]));
    }

    async fn reload(&mut self, change: impl FnOnce(&mut Value)) {
        change(&mut self.config["gateway"]["agents"]);
        self.home.write("tidings.yaml", self.config.to_string());
        self.server.as_ref().unwrap().api.post("/api/reload", json!({})).await;
    }

    /// A source's settings, hosted here.
    fn hosted(&self, agent: &str, kind: &str, mut settings: Value) -> Value {
        (settings["type"], settings["mode"]) = (kind.into(), "hosted".into());
        settings["gateway"] = json!({"url": self.url, "token": token_of(agent)});
        settings
    }

    /// Waits until `doctor` says so of a queue, such as `ada on github`.
    async fn has(&self, queue: &str, wanted: &str) {
        eventually(async || doctor_on(&self.home, &format!("agent {queue}")).starts_with(wanted))
            .await;
    }
}

fn doctor_on(home: &Home, name: &str) -> String {
    let checks = home.run(&["doctor", "--json"]).json()["checks"].take();
    let named = each(&checks, "/name").into_iter().zip(each(&checks, "/detail"));
    named.filter(|(checked, _)| checked == name).map(|(_, detail)| detail).collect()
}

async fn health(agent: &Server, source: &str) -> Value {
    agent.api.get("/api/sources/health").await["health"][source].take()
}

async fn is(agent: &Server, source: &str, state: &str) {
    eventually(async || health(agent, source).await["gateway"] == state).await;
}

/// The last line of each message, once there are so many.
async fn endings(home: &Home, source: &str, count: usize) -> Vec<String> {
    eventually(async || home.all(source).len() >= count).await;
    let contents = each(&home.all(source).into(), "/content");
    contents
        .iter()
        .map(|content| content.lines().last().unwrap().trim_start_matches("> ").to_owned())
        .collect()
}
