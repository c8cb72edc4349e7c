//! The two halves of a hosted `slack` source: what an agent publishes, and what a gateway builds
//! from that.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_chat::{Grant, Policy, Router, Service};
use tidings_core::{Adapter, InvalidSetting, OneOrMany, Record, Secret, Setup, SourceConfig};
use tidings_hosted::{Hosted, Link, Mode, Subscription, protocol::Routes};

use crate::{SlackConfig, config::SERVICE, voice::Poster};

/// The agent cannot look a name up, so it could not check a grant by name.
const BY_ID: Service = Service { assigns_names: false, ..SERVICE };

/// What a gateway holds for one agent: an app of that agent's own, in Socket Mode.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SlackCredential {
    /// The app's Bot User OAuth Token, which starts with xoxb-.
    pub bot_token: Secret,
    /// An app-level token with connections:write, which starts with xapp-.
    pub app_token: Secret,
    /// The Web API, if it is not https://slack.com/api.
    pub api_url: Option<String>,
}

impl SlackConfig {
    fn subscription(&self) -> Subscription {
        // The deny lists come first, since only the gateway can look up an address that one may deny.
        let lists: [(&str, &[String]); 5] = [
            ("deny_senders", &self.source.deny_senders.0),
            ("deny_channels", &self.source.deny_channels.0),
            ("allow_users", &self.allow_users.0),
            ("allow_channels", &self.source.allow_channels.0),
            ("allow_senders", &self.source.allow_senders.0),
        ];
        Subscription::new(&lists, &[("collects", self.source.enabled)])
    }

    pub(crate) fn hosted(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let subscription = self.subscription();
        let link = Link::new(self.gateway, Self::TYPE, setup)?;
        let router =
            Router::new(&setup.name, setup.clock.clone(), BY_ID, &self.allow_users.0, self.source)?;
        let adapter = router.adapter(Arc::new(Poster::Through(Box::new(link.clone()))));
        let sort = move |record: &Record, Routes { observed, live }| {
            let route = router.policy().confirm(record, observed, live);
            Routes { observed: route.is_observed(), live: route.is_live() }
        };
        Ok(Hosted { link, subscription, sort: Box::new(sort) }.feed(adapter))
    }
}

impl SlackCredential {
    pub fn build(
        self,
        subscription: &Subscription,
        setup: &Setup,
    ) -> Result<Adapter, InvalidSetting> {
        let (allow_users, source) = rules_of(subscription);
        // This only refuses grants by name. A denied address must still deny where Slack withholds it.
        Policy::new(&BY_ID, &allow_users.0, &source)?;
        let config = SlackConfig {
            bot_token: Some(self.bot_token),
            app_token: Some(self.app_token),
            signing_secret: None,
            allow_users,
            source,
            api_url: self.api_url,
            mode: Mode::Poll,
            gateway: None,
        };
        config.build(setup)
    }
}

fn rules_of(subscription: &Subscription) -> (OneOrMany<String>, Grant) {
    let allowed = |key| OneOrMany(subscription.list(key).unwrap_or_else(|| vec!["*".into()]));
    let denied = |key| OneOrMany(subscription.list(key).unwrap_or_default());
    let grant = Grant {
        enabled: subscription.is_on("collects"),
        allow_channels: allowed("allow_channels"),
        deny_channels: denied("deny_channels"),
        allow_senders: allowed("allow_senders"),
        deny_senders: denied("deny_senders"),
        // The agent may refuse the live copy, and must then have the other.
        include_handled_messages: true,
        ..Grant::default()
    };
    (allowed("allow_users"), grant)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tidings_chat::{Message, Party};

    use super::*;

    #[test]
    fn the_gateway_and_the_agent_together_route_as_the_agent_would_alone() {
        let mut random = fastrand::Rng::with_seed(11);
        let (mut kept, mut widened) = (0, 0);
        for _ in 0..80 {
            let mut list = |pool: &[&str]| {
                // One such pattern takes an allow list past the limits.
                let is_deny_list = pool.iter().any(|name| name.starts_with(['#', '@']));
                let padding = (random.u8(..12) == 0).then_some(if is_deny_list {
                    (256, 1)
                } else {
                    (1, 512 << 10)
                });
                let (patterns, length) = padding.unwrap_or((0, 0));
                let picked: Vec<String> =
                    pool.iter().filter(|_| random.bool()).map(|&it| it.into()).collect();
                (0..patterns)
                    .map(|number| format!("{}{}{number}", pool[0], "X".repeat(length)))
                    .chain(picked)
                    .collect::<Vec<_>>()
            };
            let mut settings = json!({"allow_users": list(&["U1", "U2"]), "source": {
                "enabled": true, "allow_channels": list(&["C1", "C2"]), "deny_channels": list(&["C2", "#room-C1"]),
                "allow_senders": list(&["U1", "U3"]), "deny_senders": list(&["U3", "@name-U2", "@alias-U1"]),
            }});
            settings["source"]["include_handled_messages"] = random.bool().into();
            let config: SlackConfig = serde_json::from_value(settings).unwrap();
            let (users, grant) = rules_of(&config.subscription());
            widened += usize::from(users != config.allow_users);
            let gateway = Policy::new(&SERVICE, &users.0, &grant).unwrap();
            let agent = Policy::new(&BY_ID, &config.allow_users.0, &config.source).unwrap();
            for _ in 0..40 {
                let (room, sender) =
                    (format!("C{}", random.u8(1..4)), format!("U{}", random.u8(1..4)));
                let message = Message {
                    id: "1".into(),
                    conversation: Party::calling_itself(&room, [format!("room-{room}")]),
                    sender: Party::calling_itself(
                        &sender,
                        [format!("name-{sender}"), format!("alias-{sender}")],
                    ),
                    is_direct: random.u8(..4) == 0,
                    is_addressed: random.bool(),
                    text: "hello".into(),
                    ..Message::default()
                };
                let [there, alone] =
                    [&gateway, &agent].map(|policy| policy.decide(&message).unwrap());
                let here = agent.confirm(
                    &message.into_record("slack_message"),
                    there.is_observed(),
                    there.is_live(),
                );
                assert_eq!(
                    (here.is_observed(), here.is_live()),
                    (alone.is_observed(), alone.is_live())
                );
                kept += usize::from(alone.is_kept());
            }
        }
        assert!(kept > 300 && widened > 0, "{kept} kept, {widened} widened");
    }
}
