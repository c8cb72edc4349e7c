//! The REST API.
//!
//! Every address is built here from `api_url`. Of a link in a reply only the query is used, and a
//! redirect is followed only within that origin, so no reply can send the token elsewhere.

mod cache;
mod failure;
mod pace;
mod page;
mod token;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use tidings_core::actions::{Threshold, Undone};
use tidings_core::{Clock, Secret, SourceError};
use tidings_io::{
    http::{Client, Limits, Reply, Request, Url},
    tls::Trust,
};
use tokio::sync::Mutex;

use self::{cache::Cache, token::Token};
pub(crate) use self::{failure::Failure, pace::Pace, page::Page};
use crate::wire::User;

/// How many threads, pull requests or repositories are read at once, a request each.
pub(crate) const AT_ONCE: usize = 5;

/// GitHub gives up on a request after 10 s, and a page of the longest comments is 26 MB.
const LIMITS: Limits = Limits { deadline: Duration::from_mins(1), reply_bytes: 32 << 20 };
const MAX_REDIRECTS: usize = 3;
/// Of one list, at 100 items each.
const MAX_PAGES: usize = 100;

/// A header that asks for a 304 if nothing has changed.
pub(crate) type Condition<'a> = Option<(&'static str, &'a str)>;

pub(crate) struct Api {
    shared: Arc<Shared>,
    cache: Option<Cache>,
}

struct Shared {
    base: Url,
    http: Client,
    token: Token,
    login: Mutex<Option<String>>,
    was_partial: AtomicBool,
    clock: Arc<dyn Clock>,
}

impl Api {
    pub(crate) fn new(
        base: Url,
        trust: Trust,
        token: Option<Secret>,
        clock: Arc<dyn Clock>,
    ) -> Self {
        let token = Token::new(token, web_root(&base).host_str().unwrap_or_default());
        let http = Client::new(trust, LIMITS);
        let shared =
            Shared { base, http, token, login: Mutex::default(), was_partial: false.into(), clock };
        Self { shared: Arc::new(shared), cache: None }
    }

    /// The same account, for a caller that asks the same things round after round. Replies are
    /// kept and revalidated, since a 304 costs no quota.
    pub(crate) fn caching(&self) -> Self {
        Self { shared: self.shared.clone(), cache: Some(Cache::default()) }
    }

    pub(crate) fn uncached(&self) -> Self {
        Self { shared: self.shared.clone(), cache: None }
    }

    /// Forgets the replies that the last round did not ask for.
    pub(crate) fn begin_round(&self) {
        self.cache.iter().for_each(Cache::begin_round);
    }

    pub(crate) fn clock(&self) -> &dyn Clock {
        &*self.shared.clock
    }

    /// Each part of `path` stays one segment, whatever it holds.
    pub(crate) fn url(&self, path: &[&str], query: &[(&str, &str)]) -> Url {
        let mut url = below(self.shared.base.clone(), path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    /// An address within a repository, which is given as `owner/name`.
    pub(crate) fn repo_url(&self, repo: &str, path: &[&str], query: &[(&str, &str)]) -> Url {
        let (owner, name) = repo.split_once('/').unwrap_or((repo, ""));
        self.url(&[&["repos", owner, name], path].concat(), query)
    }

    /// Where a person finds the repository.
    pub(crate) fn web_url(&self, repo: &str) -> String {
        below(web_root(&self.shared.base), &repo.splitn(2, '/').collect::<Vec<_>>()).into()
    }

    /// Whose token it is.
    pub(crate) async fn login(&self) -> Result<String, Failure> {
        let mut known = self.shared.login.lock().await;
        if let Some(login) = &*known {
            return Ok(login.clone());
        }
        let user: User = self.get(self.url(&["user"], &[])).await?;
        Ok(known.insert(user.login).clone())
    }

    /// Whether a list has left out some organization since this was last asked.
    pub(crate) fn take_was_partial(&self) -> bool {
        self.shared.was_partial.swap(false, Ordering::Relaxed)
    }

    /// Ends a run. The next one looks for the token again, which may be another account's by then.
    pub(crate) async fn close(&self) {
        self.shared.token.forget().await;
        *self.shared.login.lock().await = None;
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T, Failure> {
        page::parse(&url, &*self.send(&url, None).await?)
    }

    /// One page of a list. After a 304 it is empty and `is_unchanged`.
    pub(crate) async fn page<T: DeserializeOwned>(
        &self,
        url: Url,
        condition: Condition<'_>,
    ) -> Result<Page<T>, Failure> {
        let reply = self.send(&url, condition).await?;
        Page::read(url, reply)
    }

    /// Every page of a list, as one.
    pub(crate) async fn list<T: DeserializeOwned>(&self, mut url: Url) -> Result<Page<T>, Failure> {
        url.query_pairs_mut().append_pair("per_page", "100");
        let mut all = self.page(url.clone(), None).await?;
        self.read_on(&mut all, MAX_PAGES, |_| true).await?;
        match all.next {
            None => Ok(all),
            Some(_) => Err(Failure::unusable(&url, format!("it has over {MAX_PAGES} pages"))),
        }
    }

    /// Adds pages to the first while `wants_more` of the items so far, up to `max_pages` in all.
    pub(crate) async fn read_on<T: DeserializeOwned>(
        &self,
        all: &mut Page<T>,
        max_pages: usize,
        wants_more: impl Fn(&[T]) -> bool,
    ) -> Result<(), Failure> {
        for _ in 1..max_pages {
            let Some(next) = all.next.clone().filter(|_| wants_more(&all.items)) else { break };
            all.append(self.page(next, None).await?);
        }
        Ok(())
    }

    /// Makes a change, crossing the threshold once it has a token. A redirect is not followed.
    pub(crate) async fn change(
        &self,
        url: Url,
        request: impl FnOnce(Url) -> Request,
        threshold: &dyn Threshold,
    ) -> Result<(), Undone> {
        let token = self.shared.token.get().await?;
        threshold.cross().await?;
        let reply = self.shared.http.send(as_github_asks(request(url.clone()), &token)).await;
        match reply.map_err(|error| SourceError::Retry(error.to_string()))? {
            reply if reply.is_success() || reply.status == 304 => Ok(()),
            reply if reply.status < 400 => {
                Err(Undone::Refused(format!("{} has moved", url.path())))
            }
            reply => Err(match Failure::of(&url, &reply, &token, self.clock().now()) {
                Failure::Refused(cause) => Undone::Refused(cause),
                Failure::Interrupted(error) => error.into(),
            }),
        }
    }

    /// Those of a classic token. A fine-grained one does not tell.
    pub(crate) async fn scopes(&self) -> Result<Option<String>, Failure> {
        Ok(self
            .follow(&self.url(&["user"], &[]), None)
            .await?
            .header("x-oauth-scopes")
            .map(Into::into))
    }

    async fn send(&self, url: &Url, condition: Condition<'_>) -> Result<Arc<Reply>, Failure> {
        let Some(cache) = &self.cache else {
            return self.follow(url, condition).await.map(Arc::new);
        };
        let kept = cache.get(url);
        let etag = kept.as_ref().and_then(|kept| kept.header("etag"));
        let reply = self.follow(url, etag.map(|etag| ("if-none-match", etag))).await?;
        let reply = kept.filter(|_| reply.status == 304).unwrap_or_else(|| Arc::new(reply));
        cache.keep(url.clone(), reply.clone());
        Ok(reply)
    }

    /// Follows the redirects of a repository that was renamed or an issue that was moved.
    async fn follow(&self, asked: &Url, condition: Condition<'_>) -> Result<Reply, Failure> {
        let token = self.shared.token.get().await?;
        let mut url = asked.clone();
        for _ in 0..=MAX_REDIRECTS {
            let request = as_github_asks(Request::get(url.clone()), &token);
            let request = condition.iter().fold(request, |r, &(name, value)| r.header(name, value));
            let reply = self.shared.http.send(request).await;
            let reply = reply.map_err(|error| SourceError::Retry(error.to_string()))?;
            let is_partial =
                reply.header("x-github-sso").is_some_and(|it| it.starts_with("partial-results"));
            self.shared.was_partial.fetch_or(is_partial, Ordering::Relaxed);
            match reply.status {
                200..=299 | 304 => return Ok(reply),
                301 | 302 | 307 | 308 => {
                    url = reply
                        .header("location")
                        .and_then(|location| url.join(location).ok())
                        .filter(|target| target.origin() == asked.origin())
                        .ok_or_else(|| Failure::unusable(asked, "it redirects to another host"))?;
                }
                _ => return Err(Failure::of(asked, &reply, &token, self.clock().now())),
            }
        }
        Err(Failure::unusable(asked, "it keeps redirecting"))
    }
}

/// The value of `since` that includes `time`: the parameter is documented as exclusive.
pub(crate) fn since(time: Timestamp) -> String {
    format!("{:.0}", tidings_core::time::before(time, Duration::from_secs(1)))
}

fn as_github_asks(request: Request, token: &Secret) -> Request {
    request
        .bearer(token.expose())
        .header("accept", "application/vnd.github+json")
        .header("x-github-api-version", "2022-11-28")
}

fn below(mut url: Url, path: &[&str]) -> Url {
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path);
    }
    url
}

/// The site of an API at `api.HOST`, or at `HOST/api/v3` as Enterprise Server has it.
fn web_root(base: &Url) -> Url {
    let origin = base.origin().ascii_serialization();
    let site = if base.path() == "/" { origin.replacen("://api.", "://", 1) } else { origin };
    site.parse().unwrap_or_else(|_| base.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_site_follows_from_the_api() {
        for (api, site) in [
            ("https://api.github.com", "https://github.com/"),
            ("https://api.acme.ghe.com/", "https://acme.ghe.com/"),
            ("https://api.example.net:8443/api/v3", "https://api.example.net:8443/"),
        ] {
            assert_eq!(web_root(&api.parse().unwrap()).as_str(), site);
        }
    }

    #[test]
    fn a_name_cannot_leave_its_segment() {
        let url = below("https://example.net/api/v3/".parse().unwrap(), &["a/../b?c#d", "e"]);
        assert_eq!(url.as_str(), "https://example.net/api/v3/a%2F..%2Fb%3Fc%23d/e");
    }
}
