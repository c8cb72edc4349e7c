//! The people and chats that replies have named.
//!
//! Every id here is in the Bot API's style, which tells the three kinds apart: a user's is
//! positive, a basic group's is negated, and a channel's or supergroup's starts with -100.

use std::collections::HashMap;

use grammers_tl_types::{
    enums::{self, Chat, InputPeer, Message, MessageAction, User},
    types,
};

const CHANNEL_BASE: i64 = -1_000_000_000_000;

#[derive(Debug, Clone)]
pub(crate) struct Peer {
    pub id: i64,
    pub name: String,
    pub kind: Kind,
    /// What lets the account ask about it. A peer that is only mentioned comes without.
    pub access_hash: Option<i64>,
    /// Whether it is a group or channel that the account is not in.
    pub is_left: bool,
}

/// The sorts of chat that a folder can take whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Contact,
    Stranger,
    Bot,
    Group,
    Broadcast,
}

#[derive(Default)]
pub(crate) struct Directory {
    peers: HashMap<i64, Peer>,
    /// Supergroups, each with the id that it had as a basic group.
    pub upgraded: HashMap<i64, i64>,
}

impl Directory {
    pub(crate) fn get(&self, id: i64) -> Option<&Peer> {
        self.peers.get(&id)
    }

    /// One that no reply has described has a blank name.
    pub(crate) fn peer(&self, id: i64) -> Peer {
        self.get(id).cloned().unwrap_or_else(|| {
            let kind = if id > 0 { Kind::Stranger } else { Kind::Group };
            Peer { id, name: String::new(), kind, access_hash: None, is_left: false }
        })
    }

    pub(crate) fn learn(&mut self, users: Vec<User>, chats: Vec<Chat>) {
        for chat in &chats {
            if let Chat::Chat(group) = chat
                && let Some(enums::InputChannel::Channel(channel)) = &group.migrated_to
            {
                self.upgraded.insert(channel_id(channel.channel_id), group_id(group.id));
            }
        }
        for peer in users.into_iter().filter_map(user).chain(chats.into_iter().filter_map(chat)) {
            let knows_more =
                |known: &Peer| known.access_hash.is_some() && peer.access_hash.is_none();
            if !self.get(peer.id).is_some_and(knows_more) {
                self.peers.insert(peer.id, peer);
            }
        }
    }

    /// A supergroup's first message names the basic group that it was.
    pub(crate) fn learn_upgrade(&mut self, history: &[Message]) {
        for message in history {
            if let Message::Service(event) = message
                && let MessageAction::ChannelMigrateFrom(group) = &event.action
            {
                self.upgraded.insert(id_of(&event.peer_id), group_id(group.chat_id));
            }
        }
    }
}

impl Peer {
    pub(crate) fn input(&self) -> InputPeer {
        let access_hash = self.access_hash.unwrap_or_default();
        match self.id {
            id if is_channel(id) => {
                types::InputPeerChannel { channel_id: channel_id(id), access_hash }.into()
            }
            id @ ..0 => types::InputPeerChat { chat_id: group_id(id) }.into(),
            user_id => types::InputPeerUser { user_id, access_hash }.into(),
        }
    }
}

fn user(user: User) -> Option<Peer> {
    let User::User(user) = user else { return None };
    let kind = match (user.bot, user.contact || user.is_self) {
        (true, _) => Kind::Bot,
        (false, true) => Kind::Contact,
        (false, false) => Kind::Stranger,
    };
    let names: Vec<String> = [user.first_name, user.last_name].into_iter().flatten().collect();
    let access_hash = user.access_hash.filter(|_| !user.min);
    Some(Peer { id: user.id, name: names.join(" "), kind, access_hash, is_left: false })
}

fn chat(chat: Chat) -> Option<Peer> {
    let (id, name, is_broadcast, access_hash, is_left) = match chat {
        Chat::Chat(it) => (group_id(it.id), it.title, false, None, it.left),
        Chat::Forbidden(it) => (group_id(it.id), it.title, false, None, true),
        Chat::Channel(it) => {
            let access_hash = it.access_hash.filter(|_| !it.min);
            (channel_id(it.id), it.title, it.broadcast, access_hash, it.left && !it.min)
        }
        Chat::ChannelForbidden(it) => {
            (channel_id(it.id), it.title, it.broadcast, Some(it.access_hash), true)
        }
        _ => return None,
    };
    let kind = if is_broadcast { Kind::Broadcast } else { Kind::Group };
    Some(Peer { id, name, kind, access_hash, is_left })
}

pub(crate) fn id_of(peer: &enums::Peer) -> i64 {
    match peer {
        enums::Peer::User(user) => user.user_id,
        enums::Peer::Chat(group) => group_id(group.chat_id),
        enums::Peer::Channel(channel) => channel_id(channel.channel_id),
    }
}

pub(crate) fn id_of_input(peer: &InputPeer, own_id: i64) -> Option<i64> {
    match peer {
        InputPeer::Empty => None,
        InputPeer::PeerSelf => Some(own_id),
        InputPeer::User(user) => Some(user.user_id),
        InputPeer::UserFromMessage(user) => Some(user.user_id),
        InputPeer::Chat(group) => Some(group_id(group.chat_id)),
        InputPeer::Channel(channel) => Some(channel_id(channel.channel_id)),
        InputPeer::ChannelFromMessage(channel) => Some(channel_id(channel.channel_id)),
    }
}

pub(crate) fn is_channel(id: i64) -> bool {
    id < CHANNEL_BASE
}

/// Turns MTProto's id into ours, and ours back.
pub(crate) fn channel_id(id: i64) -> i64 {
    CHANNEL_BASE.wrapping_sub(id)
}

fn group_id(id: i64) -> i64 {
    id.wrapping_neg()
}
