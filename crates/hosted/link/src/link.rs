//! The way from an agent to its gateway, for one provider.

use std::{path::PathBuf, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{Beyond, InvalidSetting, Secret, Setup, SourceError, text};
use tidings_io::{
    http::{self, Client, Reply, Request, Url},
    socket::{self, Heard, Socket, SocketError},
    tls::Trust,
};

use crate::protocol::{FromAgent, FromGateway, Publication, Utterance, VERSION};

const SOCKET: socket::Limits =
    socket::Limits { silence: Duration::from_secs(30), message_bytes: 96 << 20 };
const REQUEST: http::Limits =
    http::Limits { deadline: Duration::from_mins(1), reply_bytes: 64 << 10 };

/// Who collects for a source.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    #[serde(alias = "socket")]
    Poll,
    Hosted,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GatewayConfig {
    /// Where the gateway listens, such as https://gateway.example.net.
    pub url: String,
    /// This agent's token there.
    pub token: Secret,
    /// A PEM file of authorities to trust besides the platform's.
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Link {
    url: Url,
    token: Secret,
    trust: Trust,
    client: Client,
}

impl Link {
    /// `provider` is the source's type. It does not dial out.
    pub fn new(
        config: Option<GatewayConfig>,
        provider: &str,
        setup: &Setup,
    ) -> Result<Self, InvalidSetting> {
        let invalid = |problem: &str| InvalidSetting::new("gateway", problem);
        let GatewayConfig { url, token, ca_file } =
            config.ok_or_else(|| invalid("`mode: hosted` needs `gateway: {url, token}`"))?;
        let url = format!("{}/gateway/{VERSION}/{provider}", url.trim().trim_end_matches('/'));
        let url = http::address_for_secrets("gateway", &url, "https://gateway.example.net")?;
        if url.query().is_some() {
            return Err(invalid("its url must have no query"));
        }
        let trust = ca_file.map(|path| Trust::ca_file(&setup.path(&path))).transpose();
        let trust = trust.map_err(|error| invalid(&error.to_string()))?.unwrap_or_default();
        Ok(Self {
            client: Client::new(trust.clone(), REQUEST),
            token: Secret::new(token.expose().trim()),
            url,
            trust,
        })
    }

    /// Tells the gateway to stop collecting.
    pub async fn unsubscribe(&self) -> Result<(), SourceError> {
        self.publish(Publication::default()).await.map(drop)
    }

    /// Has the gateway post to a chat.
    pub async fn say(&self, place: &str, text: &str) -> Result<(), SourceError> {
        let body = serde_json::to_string(&Utterance { place: place.into(), text: text.into() })
            .map_err(garbled)?;
        self.ask(Request::post(self.url.clone(), "application/json", body)).await.map(drop)
    }

    /// Leaves the subscription and any open stream alone.
    pub(crate) async fn status(&self) -> Result<Beyond, SourceError> {
        serde_json::from_slice(&self.ask(Request::get(self.url.clone())).await?.body)
            .map_err(garbled)
    }

    async fn ask(&self, request: Request) -> Result<Reply, SourceError> {
        let reply = self.client.send(request.bearer(self.token.expose())).await.map_err(waiting)?;
        if reply.is_success() { Ok(reply) } else { Err(refusal(reply.status, &reply.text())) }
    }

    /// Opens a stream, and returns once the gateway has taken the publication.
    pub(crate) async fn publish(
        &self,
        publication: Publication,
    ) -> Result<(Connection, Beyond), SourceError> {
        let url = self.url.as_str().replacen("http", "ws", 1).parse().map_err(garbled)?;
        let mut connection = Connection(
            Socket::connect_as(Some(self.token.expose()), &url, &self.trust, SOCKET)
                .await
                .map_err(lost)?,
        );
        connection.send(&FromAgent::Publish(publication)).await?;
        let answer = async {
            loop {
                match connection.next().await? {
                    Some(FromGateway::Status(status)) => return Ok(status),
                    Some(FromGateway::End { failure }) => {
                        return Err(failure.unwrap_or_else(|| waiting("it is reloading")));
                    }
                    _ => {}
                }
            }
        };
        let status = tokio::time::timeout(REQUEST.deadline, answer)
            .await
            .map_err(|_| waiting("it does not answer"))??;
        Ok((connection, status))
    }
}

pub(crate) struct Connection(Socket);

impl Connection {
    /// `None` is a mere sign of life.
    pub(crate) async fn next(&mut self) -> Result<Option<FromGateway>, SourceError> {
        match self.0.next().await.map_err(lost)? {
            Heard::Text(text) => serde_json::from_str(&text)
                .map_err(|error| garbled(format!("column {}", error.column()))),
            Heard::Life => Ok(None),
        }
    }

    pub(crate) async fn send(&mut self, frame: &FromAgent) -> Result<(), SourceError> {
        self.0.send(serde_json::to_string(frame).map_err(garbled)?).await.map_err(lost)
    }
}

fn lost(error: SocketError) -> SourceError {
    match error {
        SocketError::Refused { status, body, .. } => refusal(status, &body),
        error => waiting(error),
    }
}

/// A gateway says what kind of failure it is. Anything else has come from a proxy, or another program.
fn refusal(status: u16, body: &str) -> SourceError {
    serde_json::from_str(body).unwrap_or_else(|_| {
        let cause = format!("status {status}: {}", text::excerpt(body, 200));
        match status {
            408 | 429 | 500.. => waiting(cause),
            _ => SourceError::Fix {
                cause: format!("the gateway answered with {cause}"),
                remedy: "check the gateway's `url` and `token`".into(),
            },
        }
    })
}

fn waiting(cause: impl ToString) -> SourceError {
    SourceError::Retry(format!("waiting for the gateway: {}", cause.to_string()))
}

fn garbled(cause: impl ToString) -> SourceError {
    SourceError::Retry(format!(
        "the gateway does not speak {VERSION} of the protocol: {}",
        cause.to_string()
    ))
}
