//! The inbox as one caller may see it.
//!
//! Every name and seq that a caller gives is resolved here, against the sources it is allowed.
//! The others do not exist for it, in results, counts or errors.

mod browse;
mod budget;
mod collect;
mod consumers;
mod drops;
mod follow;
mod forgetting;
mod framing;
mod heading;
mod logs;
mod operator;
pub(crate) mod page;
mod parts;
mod poll;
mod quoted;
mod search;
mod snooze;
mod status;
mod threads;
mod tokens;
mod unconfirmed;

use std::{sync::Arc, time::Duration};

use jiff::tz::TimeZone;
use tidings_core::Clock;
use tidings_store::Lane;
use tokio_util::sync::CancellationToken;

pub use self::{
    browse::{GetMessage, Read},
    collect::Pushing,
    consumers::ConsumerRow,
    follow::{Bookmark, Followed},
    heading::body,
    operator::Operator,
    page::{Page, Shown},
    poll::{Ack, Acked, Poll},
    quoted::Quoted,
    search::{Search, parse_query},
    snooze::{Snooze, Snoozed},
    status::{
        Action, Control, ListSources, SourceList, SourceRow, StatusList, StatusRow, SyncStatus,
    },
    threads::{ListThreads, ReadThread, ThreadList},
    tokens::{MAX_TOKENS, cost_in_reply, estimate_tokens, fit, max_tokens},
    unconfirmed::{Handed, Unconfirmed},
};
pub(crate) use self::{
    budget::{Budget, Outlet},
    poll::backlog_notices,
};
use crate::{
    DEFAULT_CONSUMER, Engine, Error, Result, SourceSpec,
    access::{Caller, Scope},
    check_name,
    intake::Progress,
    select::{self, NoSuchSource, SYSTEM_SOURCE},
};

/// The most messages in one reply.
pub const MAX_LIMIT: usize = 1000;

/// It has no way back to the engine, but for the operator's.
#[derive(Clone)]
pub struct Inbox {
    pub(crate) engine: Engine,
    scope: Arc<Scope>,
    /// The program that the caller says it is using.
    client: Option<String>,
    outlet: Outlet,
    pub(crate) progress: Arc<Progress>,
    /// Ends a job that the caller has started, and a poll that waits.
    pub(crate) stop: CancellationToken,
}

impl Engine {
    pub fn inbox(&self, scope: Scope) -> Inbox {
        Inbox {
            engine: self.clone(),
            scope: Arc::new(scope),
            client: None,
            outlet: Outlet::default(),
            progress: Arc::new(|_, _, _| ()),
            stop: CancellationToken::new(),
        }
    }
}

impl Inbox {
    pub fn through(self, client: &str) -> Self {
        Self { client: Some(client.to_owned()), ..self }
    }

    pub fn within_lines(self, most_lines: usize) -> Self {
        Self { outlet: Outlet { most_lines, ..self.outlet }, ..self }
    }

    /// For a caller that gets only the text form, in which more fits.
    pub fn as_text_if(self, is_text_only: bool) -> Self {
        Self { outlet: Outlet { is_text_only, ..self.outlet }, ..self }
    }

    pub fn reporting_to(self, progress: Arc<Progress>) -> Self {
        Self { progress, ..self }
    }

    pub fn stopped_by(self, stop: CancellationToken) -> Self {
        Self { stop, ..self }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.engine.clock
    }

    pub fn zone(&self) -> &TimeZone {
        &self.engine.settings.zone
    }

    /// What a feature has left in the settings. Only one that can name the type gets it.
    pub fn extra<T: 'static>(&self) -> Option<&Arc<T>> {
        self.engine.settings.extras.get()
    }

    pub fn caller(&self) -> &str {
        &self.scope.name
    }

    /// Shown beside a consumer that this caller reads as.
    pub(crate) fn reader(&self) -> String {
        let name = self.caller();
        self.client.as_ref().map_or_else(|| name.to_owned(), |client| format!("{client} ({name})"))
    }

    /// Every source that the caller may see, the built-in one included.
    pub fn visible(&self) -> impl Iterator<Item = &SourceSpec> {
        self.engine.settings.sources.iter().filter(|source| self.scope.admits(&source.name))
    }

    /// The sources that a name, family or glob picks. With none, all but the built-in one.
    pub fn select(&self, selector: Option<&str>) -> Result<Vec<&SourceSpec>> {
        let names: Vec<&str> = self.visible().map(|source| source.name.as_str()).collect();
        let picked = match selector.filter(|&selector| selector != "all" || names.contains(&"all"))
        {
            Some(selector) => select::one(selector, &names)?,
            None => names.into_iter().filter(|&name| name != SYSTEM_SOURCE).collect(),
        };
        Ok(self.visible().filter(|source| picked.contains(&source.name.as_str())).collect())
    }

    /// The names of the sources that [`Inbox::select`] picks.
    pub fn select_names(&self, selector: Option<&str>) -> Result<Vec<String>> {
        Ok(self.select(selector)?.into_iter().map(|source| source.name.clone()).collect())
    }

    /// The source that a selector picks, if it picks just one.
    pub fn select_one(&self, selector: &str) -> Result<&SourceSpec> {
        match *self.select(Some(selector))? {
            [source] => Ok(source),
            [] => Err(NoSuchSource { selector: selector.to_owned(), known: Vec::new() }.into()),
            ref several => {
                let names: Vec<&str> = several.iter().map(|source| source.name.as_str()).collect();
                Err(Error::Invalid(format!(
                    "{selector:?} matches several sources; name one of: {}",
                    names.join(", ")
                )))
            }
        }
    }

    /// The consumer to read as: the one asked for if that is allowed, else the caller's default.
    fn consumer<'a>(&'a self, asked: Option<&'a str>) -> Result<&'a str> {
        match (asked, self.scope.consumer.as_deref()) {
            (Some(asked), Some(own)) if asked != own => {
                Err(Error::Forbidden(format!("this token reads only as consumer {own}")))
            }
            (asked, own) => {
                let name = asked.or(own).unwrap_or(DEFAULT_CONSUMER);
                check_name(name)
                    .map_err(|problem| Error::Invalid(format!("consumer {problem}")))?;
                Ok(name)
            }
        }
    }

    /// The same, for taking its messages. Whatever a token takes from a job's consumer, that job never gets.
    fn consumer_to_take_as<'a>(&'a self, asked: Option<&'a str>) -> Result<&'a str> {
        let (consumer, Scope { caller, consumer: own, .. }) = (self.consumer(asked)?, &*self.scope);
        if *caller == Caller::Token
            && own.is_none()
            && self.engine.settings.routes.is_a_jobs(consumer)
        {
            return Err(Error::Forbidden(format!(
                "a job reads as {consumer}; name another consumer, or use a token made with --consumer {consumer}"
            )));
        }
        Ok(consumer)
    }

    /// The consumer's lanes through the selected sources or, with none, through its subscriptions.
    fn lanes(&self, consumer: &str, selector: Option<&str>) -> Result<Vec<Lane>> {
        let routes = &self.engine.settings.routes;
        let sources = match selector {
            Some(_) => self.select(selector)?,
            None => self
                .visible()
                .filter(|source| routes.is_subscribed(consumer, &source.name))
                .collect(),
        };
        Ok(sources.into_iter().map(|source| routes.lane(consumer, &source.name)).collect())
    }

    /// The consumer's lanes through every visible source, subscribed or not.
    fn all_lanes(&self, consumer: &str) -> Vec<Lane> {
        self.visible()
            .map(|source| self.engine.settings.routes.lane(consumer, &source.name))
            .collect()
    }
}

/// A `limit` argument, checked.
pub fn limit(asked: Option<i64>, default: usize) -> Result<usize> {
    let Some(asked) = asked else { return Ok(default) };
    let allowed = usize::try_from(asked).ok().filter(|limit| (1..=MAX_LIMIT).contains(limit));
    allowed.ok_or_else(|| {
        Error::Invalid(format!("limit is {asked}; it must be from 1 to {MAX_LIMIT}"))
    })
}

/// An argument in seconds, checked. Zero is the same as leaving it out.
pub fn seconds(name: &str, asked: Option<f64>, most: Duration) -> Result<Option<Duration>> {
    let Some(asked) = asked.filter(|&asked| asked != 0.0) else { return Ok(None) };
    match Duration::try_from_secs_f64(asked) {
        Ok(duration) if duration <= most => Ok(Some(duration)),
        _ => Err(Error::Invalid(format!(
            "{name} is {asked}; it must be from 0 to {}",
            most.as_secs()
        ))),
    }
}
