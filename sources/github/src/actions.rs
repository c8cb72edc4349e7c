//! Comments on an issue or a pull request, and marks a notification.

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
};

use async_trait::async_trait;
use regex::Regex;
use serde_json::{Value, json};
use tidings_core::{
    Setup, SourceError,
    actions::{Action, Actions, Deed, Letter, Mark, Original, Permits, Step, Threshold, Undone},
};
use tidings_io::http::{Request, Url};

use crate::api::{self, Api};

const COMMENT_CHARS: usize = 65_536;
const NOTIFICATION: &str = "notifications/threads/";

pub(crate) struct GithubActions {
    api: Api,
    offers: &'static [Action],
    permits: Permits,
}

impl GithubActions {
    pub(crate) fn of(
        api: &Api,
        offers: &'static [Action],
        setup: &Setup,
    ) -> Option<Arc<dyn Actions>> {
        Some(Arc::new(Self { api: api.uncached(), offers, permits: setup.permits.clone() }))
    }

    fn comments(&self, letter: &Letter, query: &[(&str, &str)]) -> Url {
        self.api.repo_url(&letter.to.concat(), &["issues", &letter.place, "comments"], query)
    }
}

#[async_trait]
impl Actions for GithubActions {
    fn offers(&self) -> &'static [Action] {
        self.offers
    }

    fn answer(&self, original: &Original, _: bool) -> Result<Letter, String> {
        let repo = original.fact("repo_name");
        let within = original.thread.split_once(&format!("/{repo}/")).map_or("", |it| it.1);
        match within.split_once('/') {
            Some(("issues" | "pull", number)) if number.parse::<u64>().is_ok() => Ok(Letter {
                to: vec![repo.into()],
                place: number.into(),
                subject: format!("{repo}#{number}"),
                ..Letter::default()
            }),
            _ => Err("only an issue or a pull request can be answered".into()),
        }
    }

    /// A mention calls in someone who need have nothing to do with the repository.
    fn recipients(&self, letter: &Letter) -> Vec<String> {
        static MENTION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)(?:^|[^a-z0-9])(?:@|&commat;|&#0*64;|&#x0*40;)([a-z0-9][\w/-]*)")
                .expect("a valid pattern")
        });
        let mentioned =
            MENTION.captures_iter(&letter.text).map(|it| format!("@{}", it[1].to_lowercase()));
        letter.to.iter().cloned().chain(BTreeSet::from_iter(mentioned)).collect()
    }

    fn steps(&self, deed: &Deed) -> Result<usize, String> {
        match deed {
            Deed::Send(letter) if letter.text.chars().count() > COMMENT_CHARS => {
                Err(format!("a comment takes {COMMENT_CHARS} characters"))
            }
            Deed::Send(_) => Ok(1),
            Deed::Mark(target, Mark::Read | Mark::Archived)
                if target.handle.starts_with(NOTIFICATION) =>
            {
                Ok(1)
            }
            _ => Err("only a notification can be marked, as read, or as archived for done".into()),
        }
    }

    async fn perform(&self, step: &Step<'_>, threshold: &dyn Threshold) -> Result<(), Undone> {
        match step.deed {
            Deed::Send(letter) => {
                let post = |url| {
                    Request::post(url, "application/json", json!({"body": letter.text}).to_string())
                };
                self.api.change(self.comments(letter, &[]), post, threshold).await?;
            }
            Deed::Mark(target, mark) => {
                let url = self.api.url(
                    &["notifications", "threads", target.handle.trim_start_matches(NOTIFICATION)],
                    &[],
                );
                self.api
                    .change(
                        url,
                        if *mark == Mark::Read { Request::patch } else { Request::delete },
                        threshold,
                    )
                    .await?;
            }
            Deed::Draft(_) | Deed::Restore(..) => {
                return Err(Undone::Refused("GitHub has no such thing".into()));
            }
        }
        Ok(())
    }

    /// A comment that is not there may still be on its way.
    async fn was_done(&self, step: &Step<'_>) -> Result<Option<bool>, SourceError> {
        let Some(letter) = step.deed.letter() else { return Ok(Some(false)) };
        let url = self.comments(letter, &[("since", &api::since(step.decided_at))]);
        let found =
            async { Ok((self.api.login().await?, self.api.list::<Value>(url).await?)) }.await;
        let (login, comments) =
            found.map_err(|failure: api::Failure| failure.or_fix("look at the issue"))?;
        Ok(comments
            .items
            .iter()
            .any(|it| it["user"]["login"] == login && it["body"] == letter.text)
            .then_some(true))
    }

    async fn check(&self) -> Result<(), SourceError> {
        let needs = [(Action::Reply, "public_repo"), (Action::Mark, "notifications")];
        for (action, scope) in needs.into_iter().filter(|(action, _)| self.permits.is_on(*action)) {
            let scopes = self
                .api
                .scopes()
                .await
                .map_err(|failure| failure.or_fix("check `api_url`, and use a user's token"))?;
            if scopes.is_some_and(|scopes| {
                !scopes.split(',').any(|it| ["repo", scope].contains(&it.trim()))
            }) {
                return Err(SourceError::Fix {
                    cause: format!("the token cannot do actions.{action}"),
                    remedy: format!("give it the scope repo or {scope}"),
                });
            }
        }
        Ok(())
    }
}
