//! The `github` source: a run reads the notifications, and then the account's pull requests.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tidings_core::{Batch, Record, Rehearsal, Source, SourceError, guardrail::Rule, time};
use tokio::sync::Mutex;

use crate::{
    api::Api,
    cursor,
    notifications::{Notifications, Position},
    pulls::{Watch, Watched},
};

pub(crate) const FIRST_RUN_LOOKBACK: Duration = Duration::from_hours(24);
const HIDDEN: &str = "GitHub leaves out an organization whose single sign-on (SSO) the token lacks. \
    Authorize the token for it, under Configure SSO in the token's settings.";
const TOLD_AGAIN_AFTER: Duration = Duration::from_hours(7 * 24);

pub(crate) struct Github {
    api: Arc<Api>,
    parts: Mutex<(Notifications, Option<Watch>)>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Cursor {
    notifications: Position,
    #[serde(default, skip_serializing_if = "Watched::is_empty")]
    pulls: Watched,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    told_of_hidden: Option<Timestamp>,
}

impl Cursor {
    fn starting(since: Timestamp) -> Self {
        Self {
            notifications: Position::starting(since),
            pulls: Watched::new(),
            told_of_hidden: None,
        }
    }

    /// An operator may give just a time.
    fn parse(text: &str) -> Result<Self, String> {
        match text.trim_start().starts_with('{') {
            true => cursor::parse(text),
            false => text.trim().parse().map(Self::starting).map_err(|_| {
                "the cursor must be a time such as 2026-03-14T09:00:00Z, or JSON".to_owned()
            }),
        }
    }
}

impl Github {
    pub(crate) fn new(api: Arc<Api>, notifications: Notifications, watch: Option<Watch>) -> Self {
        Self { api, parts: Mutex::new((notifications, watch)) }
    }

    fn read(&self, cursor: Option<&str>) -> Result<Cursor, SourceError> {
        match cursor {
            Some(text) => Cursor::parse(text).map_err(cursor::unusable),
            None => Ok(Cursor::starting(time::before(self.api.clock().now(), FIRST_RUN_LOOKBACK))),
        }
    }
}

#[async_trait]
impl Source for Github {
    async fn fetch(&self, cursor: Option<&str>, limit: usize) -> Result<Batch, SourceError> {
        let mut cursor = self.read(cursor)?;
        let (notifications, watch) = &mut *self.parts.lock().await;
        let mut batch = Batch::default();
        if !watch.as_ref().is_some_and(Watch::is_mid_round) {
            let outcome = notifications.fill(&mut batch, &mut cursor.notifications, limit).await;
            batch.failure = outcome.err();
        }
        // One thread that keeps failing is no reason to leave the pull requests unwatched.
        let may_go_on = matches!(batch.failure, None | Some(SourceError::Retry(_)));
        match watch {
            Some(watch) if may_go_on && !batch.has_more => {
                let outcome = watch.fill(&mut batch, &mut cursor.pulls, limit).await;
                batch.failure = outcome.err().or(batch.failure);
            }
            Some(_) => {}
            None => cursor.pulls.clear(),
        }
        let now = self.api.clock().now();
        cursor.told_of_hidden.take_if(|told| time::apart(*told, now) > TOLD_AGAIN_AFTER);
        if self.api.take_was_partial() && cursor.told_of_hidden.is_none() {
            batch.gaps.push(HIDDEN.into());
            cursor.told_of_hidden = Some(now);
        }
        Ok(Batch { cursor: Some(cursor::write(&cursor)?), ..batch })
    }

    /// A pull request's activity is a difference from a state that has gone, so it is not to be had.
    async fn fetch_again(&self, handle: &str) -> Result<Option<Record>, SourceError> {
        let Some(id) = handle.strip_prefix("notifications/threads/") else { return Ok(None) };
        self.parts.lock().await.0.as_at_first_sight(id).await.map(Some)
    }

    async fn close(&self) {
        let (notifications, watch) = &mut *self.parts.lock().await;
        notifications.end_run();
        watch.iter_mut().for_each(Watch::end_run);
        self.api.close().await;
    }

    async fn rehearse(&self, cursor: Option<&str>) -> Result<Rehearsal, SourceError> {
        let mut batch = Batch::default();
        let outcome = async {
            let (mut cursor, (notifications, watch)) =
                (self.read(cursor)?, &mut *self.parts.lock().await);
            notifications.rehearse(&mut batch, cursor.notifications).await?;
            match watch {
                Some(watch) => {
                    watch.fill(&mut batch, &mut cursor.pulls, 2 * Rehearsal::RECORDS).await
                }
                None => Ok(()),
            }
        };
        let outcome = outcome.await;
        batch.gaps.extend(self.api.take_was_partial().then(|| HIDDEN.into()));
        self.close().await;
        outcome.and(batch.try_into())
    }

    fn validate_cursor(&self, cursor: &str) -> Result<(), String> {
        Cursor::parse(cursor).map(drop)
    }
}

pub(crate) async fn account(api: &Api) -> Result<String, SourceError> {
    api.login().await.map_err(|error| error.or_fix("check `api_url`, and use a user's token"))
}

/// Whether the rule on `repo_name` lets records of this repository through.
pub(crate) fn admits_repo(rule: &Rule, repo: &str) -> bool {
    let mut sample = Record::default();
    sample.metadata.insert(rule.field().into(), repo.into());
    !rule.judge("", &sample).drops()
}
