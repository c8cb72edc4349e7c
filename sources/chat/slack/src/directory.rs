//! The names of conversations and members, each asked for once in a while.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use tidings_chat::{Names, Party};
use tidings_core::{Clock, SourceError, time};

use crate::{api::Api, bot::Identity, event::ChannelType};

const FRESH_FOR: Duration = Duration::from_mins(10);
/// How long a refusal that needs a person is not asked about again.
const REFUSED_FOR: Duration = Duration::from_mins(1);
const MOST_KEPT: usize = 20_000;
const WITHHELD: [&str; 4] =
    ["user_not_found", "user_not_visible", "channel_not_found", "channel_is_limited_access"];

pub(crate) struct Directory {
    api: Arc<Api>,
    conversations: Cache<Conversation>,
    members: Cache<Member>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Conversation {
    pub(crate) id: String,
    name: Option<String>,
    #[serde(default)]
    is_im: bool,
    #[serde(default)]
    is_mpim: bool,
}

#[derive(Clone, Deserialize)]
struct Member {
    name: Option<String>,
    team_id: Option<String>,
    #[serde(default)]
    is_bot: bool,
    enterprise_user: Option<Employee>,
    #[serde(default)]
    profile: Profile,
}

#[derive(Clone, Deserialize)]
struct Employee {
    enterprise_id: String,
}

#[derive(Clone, Default, Deserialize)]
struct Profile {
    display_name: Option<String>,
    real_name: Option<String>,
    email: Option<String>,
}

impl Conversation {
    pub(crate) fn channel_type(&self) -> ChannelType {
        match self {
            Self { is_im: true, .. } => ChannelType::Im,
            Self { is_mpim: true, .. } => ChannelType::Other,
            _ => ChannelType::Channel,
        }
    }

    pub(crate) fn party(&self) -> Party {
        Party {
            title: self.name.clone().unwrap_or_else(|| "direct message".into()),
            names: Names::Known { assigned: Vec::from_iter(self.name.clone()), chosen: Vec::new() },
            ..Party::new(&self.id)
        }
    }
}

impl Member {
    fn party(self, id: &str, me: &Identity) -> Party {
        let Profile { display_name, real_name, email } = self.profile;
        let is_ours = self.team_id.as_ref() == Some(&me.team_id)
            || self.enterprise_user.is_some_and(|it| Some(it.enterprise_id) == me.enterprise_id);
        let names = [display_name, real_name, self.name.clone()];
        let mut party = Party::calling_itself(id, names.into_iter().flatten());
        if let Names::Known { assigned, chosen } = &mut party.names {
            // In a shared channel, another organisation hands out what names it likes.
            if is_ours { assigned } else { chosen }.extend(self.name.into_iter().chain(email));
        }
        party
    }
}

impl Directory {
    pub(crate) fn new(api: Arc<Api>, clock: &Arc<dyn Clock>) -> Self {
        Self { api, conversations: Cache::new(clock), members: Cache::new(clock) }
    }

    pub(crate) async fn conversation(&self, id: &str) -> Result<(Party, ChannelType), SourceError> {
        let found = self.conversations.get(id, self.ask("conversations.info", "channel", id));
        let known = found.await?.map(|it| (it.party(), it.channel_type()));
        let (party, channel_type) = known.unwrap_or_else(|| (withheld(id), ChannelType::Other));
        Ok((Party { id: id.into(), ..party }, channel_type))
    }

    pub(crate) async fn member(&self, id: &str, me: &Identity) -> Result<Party, SourceError> {
        let found = self.members.get(id, self.ask("users.info", "user", id)).await?;
        Ok(found.map_or_else(|| withheld(id), |member| member.party(id, me)))
    }

    pub(crate) async fn is_a_person(&self, id: &str) -> Result<bool, SourceError> {
        let found = self.members.get(id, self.ask("users.info", "user", id)).await?;
        Ok(found.is_some_and(|member| !member.is_bot))
    }

    fn ask<T: DeserializeOwned + Send + 'static>(
        &self,
        method: &'static str,
        argument: &'static str,
        id: &str,
    ) -> BoxFuture<'static, Answer<T>> {
        #[derive(Deserialize)]
        struct Info<T> {
            #[serde(alias = "channel")]
            user: T,
        }
        let (api, id) = (self.api.clone(), id.to_owned());
        Box::pin(async move {
            match api.call::<Info<T>>(method, &[(argument, &id)]).await {
                Ok(info) => Ok(Some(info.user)),
                Err(failure) if WITHHELD.contains(&failure.code.as_str()) => Ok(None),
                Err(failure) => Err(failure.into()),
            }
        })
    }
}

fn withheld(id: &str) -> Party {
    Party { names: Names::Withheld, ..Party::new(id) }
}

/// `None` if Slack will not tell.
type Answer<T> = Result<Option<T>, SourceError>;
type Lookup<T> = Shared<BoxFuture<'static, Answer<T>>>;

struct Cache<T> {
    clock: Arc<dyn Clock>,
    /// Each with when it was started.
    lookups: Mutex<HashMap<String, (Timestamp, Lookup<T>)>>,
}

impl<T: Clone + Send + Sync + 'static> Cache<T> {
    fn new(clock: &Arc<dyn Clock>) -> Self {
        Self { clock: clock.clone(), lookups: Mutex::default() }
    }

    /// A lookup goes on when nobody waits for it, so a late answer serves the event's retry.
    fn get(&self, id: &str, ask: BoxFuture<'static, Answer<T>>) -> Lookup<T> {
        let (mut lookups, now) =
            (self.lookups.lock().unwrap_or_else(PoisonError::into_inner), self.clock.now());
        if let Some((started_at, lookup)) = lookups.get(id)
            && time::between(*started_at, now) < lifetime(lookup.peek())
        {
            return lookup.clone();
        }
        if lookups.len() >= MOST_KEPT {
            lookups.clear();
        }
        let lookup = ask.shared();
        tokio::spawn(lookup.clone());
        lookups.insert(id.into(), (now, lookup.clone()));
        lookup
    }
}

fn lifetime<T>(answer: Option<&Answer<T>>) -> Duration {
    match answer {
        None | Some(Ok(_)) => FRESH_FOR,
        Some(Err(SourceError::Retry(_))) => Duration::ZERO,
        Some(Err(SourceError::Wait { wait, .. })) => FRESH_FOR.min(*wait),
        Some(Err(SourceError::Fix { .. })) => REFUSED_FOR,
    }
}
