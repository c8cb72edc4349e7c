//! The channels and roles that messages refer to.
//!
//! A resumed session does not describe its servers again, so what is missing is asked for.

use std::collections::{BTreeMap, btree_map::Entry};

use tidings_chat::Party;
use tidings_core::SourceError;

use crate::{
    api::{Answer, Api},
    wire::{Channel, Id, Role},
};

pub(crate) struct Directory<'a> {
    api: &'a Api,
    channels: BTreeMap<Id, Channel>,
    /// By server.
    roles: BTreeMap<Id, Vec<Role>>,
}

/// What a message may mention.
#[derive(Clone, Copy)]
pub(crate) struct Known<'a> {
    pub(crate) roles: &'a [Role],
    pub(crate) channels: &'a BTreeMap<Id, Channel>,
}

/// Where a message was written.
pub(crate) struct Place {
    /// For a thread, that is its channel.
    pub(crate) conversation: Party,
    pub(crate) is_thread: bool,
}

impl<'a> Directory<'a> {
    pub(crate) fn new(api: &'a Api) -> Self {
        Self { api, channels: BTreeMap::new(), roles: BTreeMap::new() }
    }

    pub(crate) fn learn(&mut self, channel: Channel) {
        self.channels.insert(channel.id, channel);
    }

    pub(crate) fn forget_roles(&mut self) {
        self.roles.clear();
    }

    /// A list can name a place by its thread, its channel, its category or its server.
    pub(crate) async fn place(&mut self, guild: Option<Id>, id: Id) -> Answer<Place> {
        let Some(guild) = guild else {
            let conversation = Party { title: "DM".into(), ..Party::calling_itself(id, []) };
            return Ok(Ok(Place { conversation, is_thread: false }));
        };
        let (channel, thread) = match self.channel(id).await? {
            Ok(thread @ Channel { parent_id: Some(parent), .. }) if thread.is_thread() => {
                (self.channel(parent).await?, Some(thread))
            }
            channel => (channel, None),
        };
        Ok(channel.map(|channel| {
            let is_thread = thread.is_some();
            let names = channel.name.into_iter().chain(thread.and_then(|thread| thread.name));
            let names: Vec<_> = names.collect();
            let other_ids = [is_thread.then_some(id), channel.parent_id, Some(guild)];
            let conversation = Party {
                title: names.join(" / "),
                other_ids: other_ids.into_iter().flatten().map(String::from).collect(),
                ..Party::calling_itself(channel.id, names)
            };
            Place { conversation, is_thread }
        }))
    }

    /// With the roles of this server, if one is given. A server that the bot has left has none.
    pub(crate) async fn names(&mut self, guild: Option<Id>) -> Result<Known<'_>, SourceError> {
        let roles: &[Role] = match guild.map(|guild| (guild, self.roles.entry(guild))) {
            None => &[],
            Some((_, Entry::Occupied(known))) => known.into_mut(),
            Some((guild, Entry::Vacant(new))) => {
                new.insert(self.api.roles(guild).await?.unwrap_or_default())
            }
        };
        Ok(Known { roles, channels: &self.channels })
    }

    async fn channel(&mut self, id: Id) -> Answer<Channel> {
        match self.channels.get(&id) {
            Some(known) => Ok(Ok(known.clone())),
            None => Ok(self.api.channel(id).await?.inspect(|new| self.learn(new.clone()))),
        }
    }
}
