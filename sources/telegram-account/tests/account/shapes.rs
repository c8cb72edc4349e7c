//! Telegram's types with little in them. Ids are in the Bot API's style, as in records.

use grammers_tl_types::{Deserializable, Serializable, enums, types};

pub(crate) const CHANNEL_BASE: i64 = -1_000_000_000_000;

/// A value with no flag set, from zeros around those of its fields that cannot be zero.
pub(crate) fn blank<T: Deserializable>(zero_words: usize, then: &[Vec<u8>]) -> T {
    T::from_bytes(&[vec![0; zero_words * 4], then.concat(), vec![0; 64]].concat()).unwrap()
}

fn zeros(words: usize) -> Vec<u8> {
    vec![0; words * 4]
}

fn no_items() -> Vec<u8> {
    Vec::<i32>::new().to_bytes()
}

pub(crate) fn access_hash(id: i64) -> i64 {
    id ^ 0x5555
}

pub(crate) fn peer(id: i64) -> enums::Peer {
    match id {
        0.. => types::PeerUser { user_id: id }.into(),
        ..CHANNEL_BASE => types::PeerChannel { channel_id: CHANNEL_BASE - id }.into(),
        _ => types::PeerChat { chat_id: -id }.into(),
    }
}

pub(crate) fn input(id: i64) -> enums::InputPeer {
    let access_hash = access_hash(id);
    match peer(id) {
        enums::Peer::User(it) => types::InputPeerUser { user_id: it.user_id, access_hash }.into(),
        enums::Peer::Chat(it) => types::InputPeerChat { chat_id: it.chat_id }.into(),
        enums::Peer::Channel(it) => {
            types::InputPeerChannel { channel_id: it.channel_id, access_hash }.into()
        }
    }
}

pub(crate) fn user(id: i64, name: &str) -> types::User {
    let access_hash = Some(access_hash(id));
    types::User { id, access_hash, first_name: Some(name.into()), ..blank(0, &[]) }
}

pub(crate) fn group(id: i64, title: &str) -> types::Chat {
    types::Chat { id: -id, title: title.into(), ..blank(4, &[enums::ChatPhoto::Empty.to_bytes()]) }
}

pub(crate) fn supergroup(id: i64, title: &str) -> types::Channel {
    types::Channel {
        id: CHANNEL_BASE - id,
        access_hash: Some(access_hash(id)),
        title: title.into(),
        megagroup: true,
        ..blank(5, &[enums::ChatPhoto::Empty.to_bytes()])
    }
}

pub(crate) fn message(chat: i64, text: &str) -> types::Message {
    types::Message { message: text.into(), ..blank(3, &[peer(chat).to_bytes()]) }
}

pub(crate) fn service_event(chat: i64) -> enums::Message {
    event(chat, &enums::MessageAction::PinMessage)
}

/// The first message of a supergroup that was a basic group.
pub(crate) fn upgrade_event(supergroup: i64, group: i64) -> enums::Message {
    let from = types::MessageActionChannelMigrateFrom { title: String::new(), chat_id: -group };
    event(supergroup, &from.into())
}

fn event(chat: i64, action: &enums::MessageAction) -> enums::Message {
    blank::<types::MessageService>(2, &[peer(chat).to_bytes(), zeros(1), action.to_bytes()]).into()
}

pub(crate) fn muted(mute_until: Option<i32>) -> enums::PeerNotifySettings {
    types::PeerNotifySettings { mute_until, ..blank(0, &[]) }.into()
}

pub(crate) fn dialog(chat: i64) -> types::Dialog {
    blank(1, &[peer(chat).to_bytes(), zeros(7), muted(None).to_bytes()])
}

pub(crate) fn text(text: &str) -> enums::TextWithEntities {
    types::TextWithEntities { text: text.into(), entities: Vec::new() }.into()
}

pub(crate) fn folder(title: &str) -> types::DialogFilter {
    blank(2, &[text(title).to_bytes(), no_items(), no_items(), no_items()])
}

pub(crate) fn document(attributes: Vec<enums::DocumentAttribute>) -> enums::MessageMedia {
    let document = Some(types::Document { attributes, ..blank(11, &[no_items()]) }.into());
    types::MessageMediaDocument { document, ..blank(0, &[]) }.into()
}
