//! `pr_watch`: a record whenever one of the account's open pull requests changes.
//!
//! Each round reads every one of them in full. A finished check does not move a pull request's
//! `updated_at`, and what has not changed is a 304, which costs no quota.

mod activity;
mod checks;
mod record;
mod renames;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{StreamExt, stream};
use serde::Deserialize;
use tidings_core::{Batch, SourceError, guardrail::Rule};

use self::activity::{Look, Snapshot};
pub(crate) use self::record::RECORD_TYPE;
use crate::{
    api::{AT_ONCE, Api},
    audience::{Audience, Authors},
    github::{account, admits_repo},
};

/// Each pull request as it was last seen, by `owner/name#number`.
pub(crate) type Watched = BTreeMap<String, Snapshot>;

pub(crate) struct Watch {
    api: Api,
    repos: Rule,
    authors: Arc<Authors>,
    /// The pull requests that this round has yet to look at.
    round: Option<BTreeSet<String>>,
}

#[derive(Deserialize)]
struct Found {
    number: u64,
    repository_url: String,
}

impl Watch {
    pub(crate) fn new(api: &Api, repos: Rule, authors: Arc<Authors>) -> Self {
        Self { api: api.caching(), repos, authors, round: None }
    }

    pub(crate) fn is_mid_round(&self) -> bool {
        self.round.is_some()
    }

    pub(crate) fn end_run(&mut self) {
        self.round = None;
    }

    /// Adds records until the batch has `limit`. A pull request that fails holds up no other.
    pub(crate) async fn fill(
        &mut self,
        batch: &mut Batch,
        watched: &mut Watched,
        limit: usize,
    ) -> Result<(), SourceError> {
        let account = account(&self.api).await?;
        let audience = Audience { account: &account, authors: &self.authors };
        let mut round = match self.round.take() {
            Some(round) => round,
            None => self.begin_round(&account, watched).await?,
        };
        let look = |name: &String| {
            let (api, name, last) = (&self.api, name.clone(), watched.get(name).cloned());
            async move { (activity::look(api, &name, last, audience).await, name) }
        };
        let mut looks = stream::iter(round.iter().map(look).collect::<Vec<_>>()).buffered(AT_ONCE);

        let mut outcome = Ok(());
        while batch.records.len() < limit
            && let Some((look, name)) = looks.next().await
        {
            round.remove(&name);
            match look {
                Ok(Look::Seen { snapshot, record }) => {
                    batch.records.extend(record.map(|record| *record));
                    // A closed one has had its last record.
                    match snapshot.is_open() {
                        true => watched.insert(name, snapshot),
                        false => watched.remove(&name),
                    };
                }
                Ok(Look::Gone(why)) => batch.gaps.extend(watched.remove(&name).map(|_| {
                    format!("A pull request can no longer be read, so it is not watched: {why}")
                })),
                Err(error @ SourceError::Retry(_)) => outcome = Err(error),
                Err(error) => return Err(error),
            }
        }
        batch.has_more = !round.is_empty();
        self.round = batch.has_more.then_some(round);
        outcome
    }

    /// The open pull requests, and those that were open: one that is closed leaves the search.
    async fn begin_round(
        &self,
        account: &str,
        watched: &mut Watched,
    ) -> Result<BTreeSet<String>, SourceError> {
        self.api.begin_round();
        let query = format!("is:pull-request is:open author:{account}");
        let url = self.api.url(&["search", "issues"], &[("q", &query), ("sort", "updated")]);
        let found = self.api.list::<Found>(url).await;
        let found =
            found.map_err(|error| error.or_fix("let the token search, or drop `pr_watch`"))?;
        let names = found.items.iter().filter_map(|Found { number, repository_url }| {
            Some(format!("{}#{number}", repository_url.rsplit_once("/repos/")?.1))
        });
        let is_admitted = |name: &String| admits_repo(&self.repos, activity::split(name).0);
        let mut round = renames::merge(&self.api, names.collect(), watched, is_admitted).await?;
        watched.retain(|name, _| is_admitted(name));
        round.retain(is_admitted);
        Ok(round)
    }
}
