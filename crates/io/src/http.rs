//! The HTTP client of every adapter: verified TLS, a deadline, and a cap on the reply.
//!
//! It follows no redirect, so a credential goes only where the caller has sent it.

use std::{cell::Cell, time::Duration};

use jiff::Timestamp;
pub use reqwest::Url;
use reqwest::{Method, header::HeaderMap, redirect};
use tidings_core::{InvalidSetting, time};
use tokio::sync::OnceCell;

use crate::{
    dial,
    tls::Trust,
    transcript::{self, Transcript},
    with_causes,
};

const CONNECT_DEADLINE: Duration = Duration::from_secs(15);

/// What one exchange may cost.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// From the first attempt to connect to the last byte of the reply.
    pub deadline: Duration,
    /// Of the body once it is decompressed. The rest is not read.
    pub reply_bytes: usize,
}

/// Keeps connections between requests. It costs nothing until the first one.
#[derive(Clone)]
pub struct Client {
    trust: Trust,
    limits: Limits,
    pool: OnceCell<reqwest::Client>,
    /// For this machine, which a proxy would take for itself.
    direct_pool: OnceCell<reqwest::Client>,
}

/// It has no `Debug`, since its address, headers and body may all be secrets.
#[derive(Clone)]
pub struct Request {
    method: Method,
    url: Url,
    headers: Vec<(&'static str, String)>,
    body: Option<String>,
}

/// Whatever the server answered, with any status.
#[derive(Default)]
pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
    /// The body was over the limit, and this is only its start.
    pub is_cut: bool,
    headers: HeaderMap,
}

/// No reply came. It names the host alone, since the rest of an address may be a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("no answer from {host}: {cause}")]
pub struct NoReply {
    host: String,
    cause: String,
}

tokio::task_local! { static MAY_HAVE_ACTED: Cell<bool>; }

/// Does some work, and says whether its last request may have changed something, whatever came back.
pub async fn with_doubt<T>(work: impl Future<Output = T>) -> (T, bool) {
    MAY_HAVE_ACTED
        .scope(Cell::new(false), async { (work.await, MAY_HAVE_ACTED.with(Cell::get)) })
        .await
}

impl Client {
    pub fn new(trust: Trust, limits: Limits) -> Self {
        Self { trust, limits, pool: OnceCell::new(), direct_pool: OnceCell::new() }
    }

    pub async fn send(&self, request: Request) -> Result<Reply, NoReply> {
        let host = request.url.host_str().unwrap_or_default().to_owned();
        let failed = |cause| NoReply { host: host.clone(), cause };
        let is_local = is_local(&request.url);
        let pool = if is_local { &self.direct_pool } else { &self.pool };
        let pool =
            pool.get_or_try_init(async || self.build_pool(is_local)).await.map_err(failed)?;
        let Limits { deadline, reply_bytes } = self.limits;
        transcript::note(|transcript| request.write_in(transcript));
        let changes = request.method != Method::GET;
        let outcome = tokio::time::timeout(deadline, exchange(pool, request, reply_bytes)).await;
        let was_refused = match &outcome {
            Ok(Ok(reply)) => matches!(reply.status, 300..500 | 503),
            Ok(Err(error)) => error.is_connect() || error.is_builder(),
            Err(_) => false,
        };
        // Most requests have nobody who asks.
        MAY_HAVE_ACTED.try_with(|it| it.set(changes && !was_refused)).unwrap_or_default();
        outcome
            .map_err(|_| failed(format!("gave up after {} s", deadline.as_secs())))?
            .map_err(|error| failed(with_causes(&error.without_url())))
            .inspect(|reply| transcript::note(|transcript| reply.write_in(transcript)))
    }

    fn build_pool(&self, is_direct: bool) -> Result<reqwest::Client, String> {
        let mut tls = self.trust.client_config().map_err(|error| error.to_string())?;
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        let builder = reqwest::Client::builder();
        if is_direct { builder.no_proxy() } else { builder }
            .user_agent(concat!("tidings/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(tls)
            .connect_timeout(CONNECT_DEADLINE)
            .redirect(redirect::Policy::none())
            .build()
            .map_err(|error| with_causes(&error))
    }
}

/// Whether an address is on this machine.
pub fn is_local(url: &Url) -> bool {
    dial::is_local(url.host_str().unwrap_or_default())
}

/// Reads the setting of an address to which a secret will be sent. `example` is one that would do.
pub fn address_for_secrets(
    key: &'static str,
    written: &str,
    example: &str,
) -> Result<Url, InvalidSetting> {
    let url =
        Url::parse(written.trim()).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
    match url {
        Some(url) if url.scheme() == "https" || is_local(&url) => Ok(url),
        Some(_) => Err(InvalidSetting::new(
            key,
            "a secret would cross the network unencrypted; write https://, or reach it through a tunnel on localhost",
        )),
        None => Err(InvalidSetting::new(key, format!("it must be an address like {example}"))),
    }
}

async fn exchange(
    pool: &reqwest::Client,
    request: Request,
    max_bytes: usize,
) -> reqwest::Result<Reply> {
    let mut builder = pool.request(request.method, request.url);
    for (name, value) in request.headers {
        builder = builder.header(name, value);
    }
    if let Some(body) = request.body {
        builder = builder.body(body);
    }
    let mut response = builder.send().await?;
    let mut body = Vec::new();
    while body.len() <= max_bytes
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    let is_cut = body.len() > max_bytes;
    body.truncate(max_bytes);
    let headers = std::mem::take(response.headers_mut());
    Ok(Reply { status: response.status().as_u16(), body, is_cut, headers })
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self { method: Method::GET, url, headers: Vec::new(), body: None }
    }

    pub fn post(url: Url, content_type: &str, body: String) -> Self {
        Self { method: Method::POST, body: Some(body), ..Self::get(url) }
            .header("content-type", content_type)
    }

    pub fn patch(url: Url) -> Self {
        Self { method: Method::PATCH, ..Self::get(url) }
    }

    pub fn delete(url: Url) -> Self {
        Self { method: Method::DELETE, ..Self::get(url) }
    }

    /// Posts `fields` as an HTML form would.
    pub fn form(url: Url, fields: &[(&str, &str)]) -> Self {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Self::post(url, "application/x-www-form-urlencoded", body)
    }

    /// A value that no header can hold, such as one with a line break, fails the request.
    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", format!("Bearer {token}"))
    }

    /// Of the address, only common words get through.
    fn write_in(&self, transcript: &mut Transcript) {
        let values = self.headers.iter().map(|(_, value)| value).chain(&self.body);
        values
            .map(String::as_str)
            .chain([self.url.as_str()])
            .for_each(|it| transcript.withhold(it));
        transcript.add(&format!("> {} {}", self.method, self.url.path()));
    }
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The first header of that name, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    fn write_in(&self, transcript: &mut Transcript) {
        if self.is_success() {
            transcript.withhold(&self.text());
        }
        let names = Vec::from_iter(self.headers.keys().map(|name| name.as_str().to_uppercase()));
        transcript.add(&format!(
            "< {}, {} bytes, with {}",
            self.status,
            self.body.len(),
            names.join(" ")
        ));
    }

    /// How long `Retry-After` asks to wait, whether it gives seconds or a date.
    pub fn retry_after(&self, now: Timestamp) -> Option<Duration> {
        let asked = self.header("retry-after")?;
        asked.parse().map(Duration::from_secs).ok().or_else(|| {
            let until = Timestamp::try_from(httpdate::parse_http_date(asked).ok()?).ok()?;
            Some(time::between(now, until))
        })
    }
}
