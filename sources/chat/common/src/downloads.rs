//! Fetches what was shared in a chat, from its service's own hosts alone.

use std::time::Duration;

use tidings_core::{Unfetched, limits::INPUT_BYTES};
use tidings_io::{
    http::{Client, Limits, Reply, Request, Url},
    tls::Trust,
};

const LIMITS: Limits = Limits { deadline: Duration::from_mins(2), reply_bytes: INPUT_BYTES };

pub struct Downloads {
    client: Client,
    api: Url,
    hosts: &'static [&'static str],
}

impl Downloads {
    /// Files may be where the API is, or on these hosts.
    pub fn new(api: &Url, hosts: &'static [&'static str]) -> Self {
        Self { client: Client::new(Trust::default(), LIMITS), api: api.clone(), hosts }
    }

    /// A whole file. `token` is sent as a bearer's.
    pub async fn get(&self, address: &str, token: Option<&str>) -> Result<Reply, Unfetched> {
        let is_own = |url: &Url| {
            let is_listed = url.host_str().is_some_and(|host| self.hosts.contains(&host));
            url.origin() == self.api.origin()
                || is_listed && url.scheme() == "https" && url.port().is_none()
        };
        let url = Url::parse(address).ok().filter(is_own);
        let url = url.ok_or_else(|| {
            Unfetched::ForGood(
                "it is not kept at its chat's own service, so it is not fetched".into(),
            )
        })?;
        let request = token.into_iter().fold(Request::get(url), Request::bearer);
        let reply = self.client.send(request).await;
        let reply = reply
            .map_err(|error| Unfetched::ForNow(format!("it could not be fetched: {error}")))?;
        let failed = || {
            format!("it could not be fetched: its service answered with status {}", reply.status)
        };
        match reply.status {
            200 if reply.is_cut => {
                Err(Unfetched::ForGood(format!("it is too large: over {} MiB", INPUT_BYTES >> 20)))
            }
            200 => Ok(reply),
            408 | 429 | 500.. => Err(Unfetched::ForNow(failed())),
            _ => Err(Unfetched::ForGood(failed())),
        }
    }
}
