//! Whether a message in a group speaks to the bot.

use crate::wire::{Entity, Message};

/// The bot itself.
#[derive(Clone, Copy)]
pub(crate) struct Me<'a> {
    pub id: Option<i64>,
    pub username: Option<&'a str>,
}

/// Whether the bot's username has to be known to tell.
pub(crate) fn names_anyone(message: &Message) -> bool {
    message.entities.iter().any(|entity| matches!(&*entity.kind, "mention" | "bot_command"))
}

/// A mention, a command that names no other bot, or a reply. Forwarded words are not the sender's.
fn speaks_to(message: &Message, me: Me) -> bool {
    let is_me = |name: &str| me.username.is_some_and(|own| own.eq_ignore_ascii_case(name));
    let calls = |entity: &Entity| {
        let units = message.text.iter().flat_map(|text| text.encode_utf16());
        let words = || {
            String::from_utf16_lossy(&Vec::from_iter(units.skip(entity.offset).take(entity.length)))
        };
        match &*entity.kind {
            "mention" => is_me(words().trim_start_matches('@')),
            "bot_command" => {
                words().split_once('@').map_or(entity.offset == 0, |(_, bot)| is_me(bot))
            }
            _ => entity.user.as_ref().is_some_and(|user| Some(user.id) == me.id),
        }
    };
    message.forward_origin.is_none()
        && message.via_bot.is_none()
        && message.entities.iter().any(calls)
        || message.parent().and_then(Message::sender).is_some_and(|sender| Some(sender.id) == me.id)
}

/// What is sent along with such a message mentions nobody: the rest of a paste or an album, or a forward.
pub(crate) fn each_speaks_to(messages: &[Message], me: Me) -> Vec<bool> {
    let speaker = |it: &Message| (it.chat.id, it.sender().map(|sender| sender.id));
    let mut verdicts = Vec::from_iter(messages.iter().map(|it| speaks_to(it, me)));
    for (at, message) in messages.iter().enumerate() {
        let is_its_album = |other: &Message| {
            other.media_group_id.is_some() && other.media_group_id == message.media_group_id
        };
        let goes_on = messages[..at]
            .iter()
            .rposition(|it| speaker(it) == speaker(message))
            .is_some_and(|last| {
                verdicts[last]
                    && message.date.abs_diff(messages[last].date) <= 2
                    && (messages[last].may_go_on() || message.forward_origin.is_some())
            });
        verdicts[at] |= goes_on || messages.iter().any(|it| is_its_album(it) && speaks_to(it, me));
    }
    verdicts
}
