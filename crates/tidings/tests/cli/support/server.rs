use std::{
    fs::File,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    time::Duration,
};

use reqwest::{Client, Method, RequestBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::Home;

/// A running `tidings serve`, killed when dropped. It logs to `log` in its home.
pub(crate) struct Server {
    pub(crate) process: Child,
    /// With the operator token.
    pub(crate) api: Api,
}

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) url: String,
    pub(crate) token: String,
    client: Client,
}

impl Home {
    pub(crate) fn serve(&self) -> Server {
        self.serve_with(&[])
    }

    pub(crate) fn serve_with(&self, variables: &[(&str, &str)]) -> Server {
        self.serve_at("127.0.0.1:0", variables)
    }

    pub(crate) fn serve_at(&self, address: &str, variables: &[(&str, &str)]) -> Server {
        self.serve_by(self.command(&["serve", "--listen", address]).envs(variables.iter().copied()))
    }

    pub(crate) fn serve_by(&self, command: &mut Command) -> Server {
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut process = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let mut ready = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut ready).unwrap();
        let url = ready
            .trim()
            .strip_prefix("listening on ")
            .unwrap_or_else(|| panic!("{}", self.read("log")));
        let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Server {
            process,
            api: Api { url: url.into(), token: self.read("operator.token").trim().into(), client },
        }
    }
}

impl Server {
    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Api {
    pub(crate) fn with_token(&self, token: &Value) -> Self {
        Self { token: token.as_str().unwrap().into(), ..self.clone() }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    /// The status and the JSON body.
    pub(crate) async fn send(request: RequestBuilder) -> (u16, Value) {
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    pub(crate) async fn try_get(&self, path: &str) -> (u16, Value) {
        Self::send(self.request(Method::GET, path)).await
    }

    pub(crate) async fn try_post(&self, path: &str, body: Value) -> (u16, Value) {
        Self::send(self.request(Method::POST, path).json(&body)).await
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        let (status, body) = self.try_get(path).await;
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Value {
        let (status, body) = self.try_post(path, body).await;
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    /// `None` for all that a fault may be met with: silence, a 503, or the 409 of a node whose
    /// lease lapsed in the middle of the request.
    pub(crate) async fn post_amid_faults(
        &self,
        path: &str,
        body: &Value,
        patience: Duration,
    ) -> Option<Value> {
        let request = self.request(Method::POST, path).json(body).timeout(patience);
        let reply = request.send().await.ok()?;
        match (reply.status().as_u16(), reply.json::<Value>().await) {
            (200, answer) => answer.ok(),
            (503, _) => None,
            (409, Ok(answer)) if answer["detail"].to_string().contains("lost its hold") => None,
            (status, answer) => panic!("{path} gave {status}: {answer:?}"),
        }
    }

    pub(crate) async fn text(&self, path: &str) -> String {
        self.request(Method::GET, path).send().await.unwrap().text().await.unwrap()
    }
}
