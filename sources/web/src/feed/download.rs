//! One conditional request, with its redirects. Errors name the host alone, since the address of
//! a private feed is its password.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tidings_core::{SourceError, limits::NAME_BYTES};
use tidings_io::http::{Client, Limits, Reply, Request, Url};

/// A podcast that lists every episode comes to 20 MB.
pub(super) const LIMITS: Limits =
    Limits { deadline: Duration::from_mins(2), reply_bytes: 32 << 20 };
pub(super) const FOR_THE_PUBLISHER: &str = "tell its publisher if this lasts";
const MOST_REDIRECTS: usize = 10;
const ACCEPT: &str = "application/atom+xml, application/rss+xml, application/feed+json, \
    application/xml;q=0.9, */*;q=0.8";

/// What the server calls the version that we have, exactly as it wrote them.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Validators {
    etag: Option<String>,
    last_modified: Option<String>,
}

pub(super) struct Download {
    pub reply: Reply,
    /// Where it was found.
    pub url: Url,
    /// Where permanent redirects alone led, if there were any.
    pub moved_to: Option<Url>,
}

impl Download {
    /// Gives nothing if the feed is still the `known` version.
    pub(super) async fn get(
        client: &Client,
        mut url: Url,
        known: &Validators,
        now: Timestamp,
    ) -> Result<Option<Self>, SourceError> {
        let (mut moved_to, mut is_permanent) = (None, true);
        for _ in 0..=MOST_REDIRECTS {
            let reply = client.send(request(&url, known)).await;
            let reply = reply.map_err(|error| SourceError::Retry(error.to_string()))?;
            match reply.status {
                200..=299 if reply.is_cut => {
                    let problem = format!("is over {} MiB", LIMITS.reply_bytes >> 20);
                    return Err(unusable(&url, &problem, "ask its publisher for a shorter one"));
                }
                200..=299 => return Ok(Some(Self { reply, url, moved_to })),
                304 if known.etag.is_some() || known.last_modified.is_some() => return Ok(None),
                301 | 302 | 303 | 307 | 308 => url = follow(&url, &reply)?,
                _ => return Err(failure(&url, &reply, now)),
            }
            is_permanent &= matches!(reply.status, 301 | 308);
            if is_permanent {
                moved_to = Some(url.clone());
            }
        }
        Err(unusable(&url, &format!("redirects over {MOST_REDIRECTS} times"), "check `url`"))
    }

    pub(super) fn validators(&self) -> Validators {
        let header = |name| self.reply.header(name).filter(|value| value.len() <= NAME_BYTES);
        Validators {
            etag: header("etag").map(Into::into),
            last_modified: header("last-modified").map(Into::into),
        }
    }

    /// Where relative links start. They must not inherit a password or a token.
    pub(super) fn base(&self) -> Url {
        let mut base = with_login(self.url.clone(), "", None);
        base.set_query(None);
        base
    }
}

pub(super) fn is_on_the_web(url: &Url) -> bool {
    matches!(url.scheme(), "https" | "http")
}

pub(super) fn has_login(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// `problem` reads on from "the feed".
pub(super) fn unusable(url: &Url, problem: &str, remedy: &str) -> SourceError {
    let cause = format!("the feed at {} {problem}", url.host_str().unwrap_or_default());
    SourceError::Fix { cause, remedy: remedy.into() }
}

fn request(url: &Url, known: &Validators) -> Request {
    let mut request = Request::get(url.clone()).header("accept", ACCEPT);
    if let Some(etag) = &known.etag {
        request = request.header("if-none-match", etag);
    }
    if let Some(last_modified) = &known.last_modified {
        request = request.header("if-modified-since", last_modified);
    }
    request
}

/// A login goes along only while the scheme, host and port stay the same.
fn follow(from: &Url, reply: &Reply) -> Result<Url, SourceError> {
    let to = reply.header("location").and_then(|to| from.join(to).ok()).filter(is_on_the_web);
    let to = to.ok_or_else(|| unusable(from, "redirects to no web address", "check `url`"))?;
    let is_same_site = to.origin() == from.origin();
    Ok(if is_same_site { with_login(to, from.username(), from.password()) } else { to })
}

fn with_login(mut url: Url, user: &str, password: Option<&str>) -> Url {
    url.set_username(user).and(url.set_password(password)).expect("a web address has a host");
    url
}

fn failure(url: &Url, reply: &Reply, now: Timestamp) -> SourceError {
    let cause = format!("{} answered {}", url.host_str().unwrap_or_default(), reply.status);
    let remedy = match (reply.status, reply.retry_after(now)) {
        (_, Some(wait)) => return SourceError::Wait { cause, wait },
        (401 | 403, _) => "check the login or token in `url`, and that the site admits programs",
        (410, _) => "the feed is gone for good, so remove this source or give it another `url`",
        (408 | 429, _) | (..=399 | 500.., _) => return SourceError::Retry(cause),
        _ => "check `url`",
    };
    SourceError::Fix { cause, remedy: remedy.into() }
}
