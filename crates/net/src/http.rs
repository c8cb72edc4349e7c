//! HTTP requests with verified TLS and a cap on the reply.

use std::time::Duration;

pub use reqwest::Url;
use reqwest::{Client, redirect};

use crate::with_causes;

const CONNECT_DEADLINE: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    pub status: u16,
    /// The start of the body.
    pub text: String,
}

/// No reply came. It names the host alone, since the rest of an address may be a secret.
#[derive(Debug, thiserror::Error)]
#[error("no answer from {host}: {cause}")]
pub struct NoReply {
    host: String,
    cause: String,
}

/// Posts `body`, follows no redirect, and reads at most `max_bytes` of the reply.
/// The caller sets the deadline for the whole, by dropping the future.
pub async fn post(
    url: Url,
    headers: &[(&str, &str)],
    body: String,
    max_bytes: usize,
) -> Result<Reply, NoReply> {
    let host = url.host_str().unwrap_or_default().to_owned();
    let exchange = async {
        let client = Client::builder()
            .user_agent(concat!("tidings/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_DEADLINE)
            .redirect(redirect::Policy::none())
            .build()?;
        let request = headers
            .iter()
            .fold(client.post(url), |request, &(name, value)| request.header(name, value));
        let mut response = request.body(body).send().await?;
        let mut bytes = Vec::new();
        while bytes.len() < max_bytes
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        bytes.truncate(max_bytes);
        Ok(Reply {
            status: response.status().as_u16(),
            text: String::from_utf8_lossy(&bytes).into_owned(),
        })
    };
    exchange
        .await
        .map_err(|error: reqwest::Error| NoReply { host, cause: with_causes(&error.without_url()) })
}
