//! The settings of the three GitHub source types.

use std::{path::PathBuf, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::actions::Action;
use tidings_core::{
    Adapter, Fields, Glob, InvalidSetting, OneOrMany, Secret, Setup, SourceConfig, guardrail::Rule,
};
use tidings_hosted::{GatewayConfig, Mode};
use tidings_io::{http::address_for_secrets, tls::Trust};

use crate::actions::GithubActions;
use crate::{
    api::Api,
    audience::Authors,
    events::Events,
    github::Github,
    notifications::Notifications,
    pulls::{self, Watch},
    repos::Repos,
};

const GITHUB_COM: &str = "https://api.github.com";
/// The fields of every record, and of those about an issue or a pull request.
const OF_ALL: [&str; 3] = ["repo_name", "repo_url", "withheld"];
const OF_ISSUES: [&str; 6] = ["reason", "subject_type", "subject_url", "number", "author", "state"];

/// Your GitHub notifications, and changes to your pull requests.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GithubConfig {
    /// A classic token with the notifications and repo scopes. Without one, GH_TOKEN or the
    /// login of gh is used.
    #[schemars(extend("x-offered" = true))]
    pub token: Option<Secret>,
    /// For GitHub Enterprise: https://HOST/api/v3, or https://api.NAME.ghe.com.
    pub api_url: Option<String>,
    /// A PEM file of authorities to trust besides the platform's.
    pub ca_file: Option<PathBuf>,
    /// Whether to take only threads that you take part in: true unless set. False adds watched
    /// repositories and CI runs.
    pub participating: Option<bool>,
    /// Whether to report reviews, comments, CI results and merges of your open pull requests. Off
    /// unless set or hosted.
    #[schemars(extend("x-offered" = true))]
    pub pr_watch: Option<bool>,
    /// Only these repositories, such as acme/*.
    pub allow_repos: OneOrMany<String>,
    /// Never these repositories.
    pub deny_repos: OneOrMany<String>,
    /// Only threads that involve one of these logins. What others wrote there is withheld.
    pub allow_actors: OneOrMany<String>,
    /// No thread of these logins. What they write elsewhere is withheld.
    pub deny_actors: OneOrMany<String>,
    /// What becomes of text by logins outside allow_actors: withhold unless set, or keep.
    pub unlisted_authors: UnlistedAuthors,
    /// Only these reasons, such as mention. Prefer denying, since GitHub adds reasons.
    pub allow_reasons: OneOrMany<String>,
    /// Never these reasons, such as subscribed.
    pub deny_reasons: OneOrMany<String>,
    /// No CI runs on these branches.
    pub deny_ci_branches: OneOrMany<String>,
    /// Who collects: poll (this machine) unless set, or hosted (a gateway).
    pub mode: Mode,
    /// The gateway's url, and this agent's token there.
    pub gateway: Option<GatewayConfig>,
}

/// What becomes of text by logins outside `allow_actors`, in a record that is kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UnlistedAuthors {
    #[default]
    Withhold,
    Keep,
}

/// What you do on GitHub: pushes, pull requests, reviews and comments.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EventsConfig {
    /// A token. Without one, GH_TOKEN or the login of gh is used.
    #[schemars(extend("x-offered" = true))]
    pub token: Option<Secret>,
    /// For GitHub Enterprise: https://HOST/api/v3, or https://api.NAME.ghe.com.
    pub api_url: Option<String>,
    /// A PEM file of authorities to trust besides the platform's.
    pub ca_file: Option<PathBuf>,
    /// Whose events to read: the token's user unless set. Private events show only for that user.
    pub username: Option<String>,
    /// Only these repositories, such as acme/*.
    pub repos: OneOrMany<String>,
}

/// New issues and pull requests in GitHub repositories.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReposConfig {
    /// The repository, as owner/name, or several.
    pub repos: OneOrMany<String>,
    /// A token. Without one, GH_TOKEN or the login of gh is used.
    #[schemars(extend("x-offered" = true))]
    pub token: Option<Secret>,
    /// For GitHub Enterprise: https://HOST/api/v3, or https://api.NAME.ghe.com.
    pub api_url: Option<String>,
    /// A PEM file of authorities to trust besides the platform's.
    pub ca_file: Option<PathBuf>,
}

impl GithubConfig {
    fn repo_rule(&self) -> Result<Rule, InvalidSetting> {
        let allowed = globs("allow_repos", &self.allow_repos)?;
        Ok(Rule::of("repo_name", allowed, globs("deny_repos", &self.deny_repos)?))
    }

    fn actor_rule(&self) -> Result<Rule, InvalidSetting> {
        let allowed = globs("allow_actors", &self.allow_actors)?;
        Ok(Rule::of("actors", allowed, globs("deny_actors", &self.deny_actors)?))
    }

    pub(crate) fn rules(&self) -> Result<Vec<Rule>, InvalidSetting> {
        let of_notifications = [
            self.actor_rule()?,
            Rule::of(
                "reason",
                globs("allow_reasons", &self.allow_reasons)?,
                globs("deny_reasons", &self.deny_reasons)?,
            ),
            Rule::of("ci_branch", Vec::new(), globs("deny_ci_branches", &self.deny_ci_branches)?)
                .sparing_blanks(),
        ];
        let mut rules = vec![self.repo_rule()?];
        rules.extend(of_notifications.map(|rule| rule.except_for(pulls::RECORD_TYPE)));
        Ok(rules)
    }
}

impl SourceConfig for GithubConfig {
    const TYPE: &'static str = "github";
    const BATCH_SIZE: usize = 30;

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let rules = self.rules()?;
        let fields = Fields::only(&OF_ALL)
            .and(&OF_ISSUES)
            .and(&[
                "unread",
                "actors",
                "ci_branch",
                "mention",
                "mention_by",
                "mention_at",
                "mention_url",
            ])
            .and(&["head", "review_decision", "changes", "changed_by", "ci"])
            .of_types(&["github_notification", pulls::RECORD_TYPE]);
        let participating = self.participating.unwrap_or(true);
        let mut warnings = Vec::new();
        if participating && !self.deny_ci_branches.0.is_empty() {
            warnings.push(
                "deny_ci_branches has nothing to drop: CI runs come only with \
                 `participating: false`"
                    .into(),
            );
        }
        if self.mode == Mode::Hosted {
            return self.hosted(Adapter { fields, rules, warnings, ..Adapter::default() }, setup);
        }
        let (repos, actors) = (self.repo_rule()?, self.actor_rule()?);
        let api = connect(self.token, self.api_url, self.ca_file, setup)?;
        let actions = GithubActions::of(&api, &[Action::Reply, Action::Mark], setup);
        let withholds = self.unlisted_authors == UnlistedAuthors::Withhold;
        let allowed = if withholds { actors.allowed().to_vec() } else { Vec::new() };
        let authors = Authors { allowed, denied: actors.denied().to_vec() };
        let (api, authors) = (Arc::new(api), Arc::new(authors));
        let watch =
            (self.pr_watch == Some(true)).then(|| Watch::new(&api, repos.clone(), authors.clone()));
        let notifications = Notifications::new(api.clone(), participating, repos, actors, authors);
        let pull = Arc::new(Github::new(api, notifications, watch));
        Ok(Adapter { actions, pull: Some(pull), fields, rules, warnings, ..Adapter::default() })
    }
}

impl SourceConfig for EventsConfig {
    const TYPE: &'static str = "github_events";

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let api = connect(self.token, self.api_url, self.ca_file, setup)?;
        let rules = vec![Rule::of("repo_name", globs("repos", &self.repos)?, Vec::new())];
        let fields = Fields::only(&OF_ALL).and(&["event_type", "action"]);
        let pull = Arc::new(Events::new(api, self.username.filter(|name| !name.is_empty())));
        Ok(Adapter { pull: Some(pull), fields, rules, ..Adapter::default() })
    }
}

impl SourceConfig for ReposConfig {
    const TYPE: &'static str = "github_repos";

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let api = connect(self.token, self.api_url, self.ca_file, setup)?;
        let OneOrMany(repos) = self.repos;
        if repos.is_empty() {
            return Err(InvalidSetting::new("repos", "name at least one, as owner/name"));
        }
        if let Some(odd) = repos.iter().find(|repo| !is_repo(repo)) {
            let problem = format!("{odd:?} is no repository; write owner/name, without patterns");
            return Err(InvalidSetting::new("repos", problem));
        }
        let fields = Fields::only(&OF_ALL)
            .and(&OF_ISSUES)
            .and(&["labels"])
            .of_types(&["github_issue", "github_pr"]);
        let actions = GithubActions::of(&api, &[Action::Reply], setup);
        Ok(Adapter {
            actions,
            pull: Some(Arc::new(Repos::new(api, repos))),
            fields,
            ..Adapter::default()
        })
    }
}

fn connect(
    token: Option<Secret>,
    api_url: Option<String>,
    ca_file: Option<PathBuf>,
    setup: &Setup,
) -> Result<Api, InvalidSetting> {
    let base = address_for_secrets(
        "api_url",
        api_url.as_deref().unwrap_or(GITHUB_COM),
        "https://github.example.net/api/v3",
    )?;
    if base.authority().contains('@') || base.query().is_some() {
        return Err(InvalidSetting::new(
            "api_url",
            "it must have no login and no query; set `token`",
        ));
    }
    let trust = ca_file.map(|path| Trust::ca_file(&setup.path(&path))).transpose();
    let trust = trust.map_err(|error| InvalidSetting::new("ca_file", error))?.unwrap_or_default();
    Ok(Api::new(base, trust, token, setup.clock.clone()))
}

fn globs(key: &'static str, patterns: &OneOrMany<String>) -> Result<Vec<Glob>, InvalidSetting> {
    let glob = |pattern: &String| Glob::new(pattern).map_err(|e| InvalidSetting::new(key, e));
    patterns.0.iter().map(glob).collect()
}

fn is_repo(repo: &str) -> bool {
    let is_name = |name: &str| {
        !matches!(name, "" | "." | "..")
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    repo.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name))
}
