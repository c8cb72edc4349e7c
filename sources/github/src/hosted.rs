//! The two halves of a hosted `github` source: what an agent publishes, and what a gateway builds
//! from that. Only keys that choose records cross, so an agent cannot send the token elsewhere.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{Adapter, InvalidSetting, OneOrMany, Secret, Setup, SourceConfig};
use tidings_hosted::{Hosted, Link, Subscription};

use crate::{GithubConfig, UnlistedAuthors};

/// What a gateway holds for one agent.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GithubCredential {
    /// A classic token with the notifications and repo scopes.
    pub token: Secret,
    /// For GitHub Enterprise: https://HOST/api/v3, or https://api.NAME.ghe.com.
    pub api_url: Option<String>,
    /// A PEM file of authorities to trust besides the platform's.
    pub ca_file: Option<PathBuf>,
}

impl GithubConfig {
    pub fn subscription(&self) -> Subscription {
        // The actors come first, since they also decide whose words a record holds.
        let lists: [(&str, &[String]); 7] = [
            ("deny_actors", &self.deny_actors.0),
            ("allow_actors", &self.allow_actors.0),
            ("allow_repos", &self.allow_repos.0),
            ("deny_repos", &self.deny_repos.0),
            ("allow_reasons", &self.allow_reasons.0),
            ("deny_reasons", &self.deny_reasons.0),
            ("deny_ci_branches", &self.deny_ci_branches.0),
        ];
        let switches = [
            ("pr_watch", self.pr_watch.unwrap_or(true)),
            ("watched_too", self.participating == Some(false)),
            ("keep_unlisted_authors", self.unlisted_authors == UnlistedAuthors::Keep),
        ];
        Subscription::new(&lists, &switches)
    }

    pub(crate) fn hosted(self, adapter: Adapter, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let subscription = self.subscription();
        let link = Link::new(self.gateway, Self::TYPE, setup)?;
        Ok(Hosted { link, subscription, sort: Box::new(|_, routes| routes) }.feed(adapter))
    }
}

impl GithubCredential {
    pub fn build(
        self,
        subscription: &Subscription,
        setup: &Setup,
    ) -> Result<Adapter, InvalidSetting> {
        // The source would fall back on the login of the gateway's own user.
        if self.token.expose().trim().is_empty() {
            return Err(InvalidSetting::new(
                "token",
                "it is empty; to disconnect GitHub, remove the whole entry",
            ));
        }
        let list = |key| OneOrMany(subscription.list(key).unwrap_or_default());
        let keeps = subscription.is_on("keep_unlisted_authors");
        let config = GithubConfig {
            token: Some(self.token),
            api_url: self.api_url,
            ca_file: self.ca_file,
            participating: Some(!subscription.is_on("watched_too")),
            pr_watch: Some(subscription.is_on("pr_watch")),
            allow_repos: list("allow_repos"),
            deny_repos: list("deny_repos"),
            allow_actors: list("allow_actors"),
            deny_actors: list("deny_actors"),
            unlisted_authors: if keeps { UnlistedAuthors::Keep } else { UnlistedAuthors::Withhold },
            allow_reasons: list("allow_reasons"),
            deny_reasons: list("deny_reasons"),
            deny_ci_branches: list("deny_ci_branches"),
            ..GithubConfig::default()
        };
        config.build(setup)
    }
}
