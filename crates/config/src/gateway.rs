//! The `gateway:` section, and the sources that have left a gateway.

use std::{collections::BTreeMap, num::NonZeroU64, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use tidings_core::{Adapter, InvalidSetting, Secret, Setup, SourceConfig};
use tidings_engine::check_name;
use tidings_gateway::{Agent, Credential, Settings};
use tidings_github::{GithubConfig, GithubCredential};
use tidings_hosted::{Link, Subscription};
use tidings_slack::{SlackConfig, SlackCredential};

use crate::{
    error::ConfigError,
    loading::{Loading, Purpose},
    tree::Node,
};

const PROVIDERS: &[&str] = &[GithubConfig::TYPE, SlackConfig::TYPE];
const SHORTEST_TOKEN: usize = 16;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct GatewaySection {
    /// The agents, by name.
    #[serde(default, rename = "agents")]
    #[schemars(with = "BTreeMap<String, AgentConfig>")]
    _agents: BTreeMap<String, IgnoredAny>,
    /// How many records and drops wait for one agent from one provider: 10,000 unless set.
    max_stored_messages: Option<NonZeroU64>,
    /// How long a new stream has to publish before it counts as unsubscribed: 10 unless set.
    grace_seconds: Option<NonZeroU64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AgentConfig {
    /// What the agent shows the gateway: 16 random characters or more. It opens no other route.
    token: Secret,
    /// A `token`, and optionally `api_url`, `ca_file` and `schedule`, which is 15m unless set.
    #[serde(rename = "github")]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    _github: Option<IgnoredAny>,
    /// An app in Socket Mode that no other agent uses.
    #[serde(rename = "slack")]
    #[schemars(with = "Option<SlackCredential>")]
    _slack: Option<IgnoredAny>,
}

pub(crate) fn build(root: &Node, loading: &mut Loading) -> Result<Option<Settings>, ConfigError> {
    let Some(node) = root.get("gateway").filter(|_| loading.purpose == Purpose::Everything) else {
        return Ok(None);
    };
    let section: GatewaySection = node.read()?;
    let mut agents: Vec<Agent> = Vec::new();
    for (name, node) in node.get("agents").map_or(&[][..], Node::entries) {
        check_name(name).map_err(|problem| node.error(problem))?;
        let token = Secret::new(node.read::<AgentConfig>()?.token.expose().trim());
        if token.expose().len() < SHORTEST_TOKEN {
            return Err(node.error_at(
                "token",
                format!(
                    "it needs {SHORTEST_TOKEN} characters or more; `openssl rand -hex 24` makes one"
                ),
            ));
        }
        if let Some(other) = agents.iter().find(|other| other.token == token) {
            return Err(node.error_at(
                "token",
                format!("agent {} has the same; each needs its own", other.name),
            ));
        }
        let credentials = [
            credential::<GithubConfig, _>(name, node, loading, GithubCredential::build)?,
            credential::<SlackConfig, _>(name, node, loading, SlackCredential::build)?,
        ];
        agents.push(Agent {
            name: name.clone(),
            token,
            credentials: credentials.into_iter().flatten().collect(),
        });
    }
    Ok(Some(Settings {
        providers: PROVIDERS,
        agents,
        max_waiting: section.max_stored_messages.map_or(10_000, u64::from),
        grace: Duration::from_secs(section.grace_seconds.map_or(10, u64::from)),
    }))
}

fn credential<S: SourceConfig, C: DeserializeOwned + Clone + Send + Sync + 'static>(
    name: &str,
    agent: &Node,
    loading: &Loading,
    build: fn(C, &Subscription, &Setup) -> Result<Adapter, InvalidSetting>,
) -> Result<Option<(&'static str, Credential)>, ConfigError> {
    let Some(node) = agent.get(S::TYPE) else { return Ok(None) };
    let (held, setup): (C, _) =
        (node.read_beside(&["schedule".into()])?, loading.setup(&format!("{} of {name}", S::TYPE)));
    let build = move |subscription: &Subscription| build(held.clone(), subscription, &setup);
    build(&Subscription::default())
        .map_err(|InvalidSetting { key, problem }| node.error_at(key, problem))?;
    let schedule: Option<String> = node.get("schedule").map(Node::read).transpose()?;
    let schedule = schedule.as_deref().unwrap_or(S::SCHEDULE).parse();
    let schedule = schedule.map_err(|problem: String| node.error_at("schedule", problem))?;
    Ok(Some((S::TYPE, Credential { build: Arc::new(build), schedule, batch_size: S::BATCH_SIZE })))
}

/// The gateway that a source names but takes nothing from, and that should stop collecting for it.
pub(crate) fn left_by(
    name: &str,
    kind: &str,
    node: &Node,
    loading: &Loading,
) -> Result<Option<(String, Link)>, ConfigError> {
    let Some(gateway) = node
        .get("gateway")
        .filter(|gateway| PROVIDERS.contains(&kind) && gateway.unset_variable().is_none())
    else {
        return Ok(None);
    };
    let link = Link::new(Some(gateway.read()?), kind, &loading.setup(name));
    Ok(Some((name.to_owned(), link.map_err(|invalid| gateway.error(invalid.problem))?)))
}
