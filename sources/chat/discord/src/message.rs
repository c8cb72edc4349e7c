//! Reads a Discord message into the shape that routing takes.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};
use tidings_chat::{Attachment, Citation, Kind, Message, Party};
use tidings_core::{Part, text::one_line};

use crate::{
    directory::{Known, Place},
    layout,
    wire::{self, Authored, Body, Id, Role, User},
};

const PLAIN: u32 = 0;
const REPLY: u32 = 19;
/// An app's answers to a slash command and to one from a menu.
const ANSWERS: [u32; 2] = [20, 23];

/// A user, a role, a channel, a server's own emoji or a time, as Discord's app writes them.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let token = r"<(?:@!?(?<user>\d+)|@&(?<role>\d+)|#(?<channel>\d+)|a?(?<emoji>:\w+:)\d+|t:(?<time>-?\d+)(?::\w)?)>";
    Regex::new(token).expect("the pattern is valid")
});

/// `me` is the bot's own user, and `known` has at least the roles that the message mentions.
pub(crate) fn read(heard: wire::Message, place: Place, known: Known, me: Id) -> Message {
    let is_direct = heard.guild_id.is_none();
    let is_addressed = is_direct || addresses(&heard, known.roles, me);
    let thread_id = place.is_thread.then_some(heard.channel_id);
    // A thread that is opened on a message takes that message's id.
    let thread = thread_id.or((is_addressed && !is_direct).then_some(heard.id));
    let replied_to = heard.message_reference.as_ref().filter(|_| heard.kind == REPLY);
    let metadata = [
        ("guild_id", heard.guild_id),
        ("thread_id", thread_id),
        ("reply_to_message_id", replied_to.and_then(|reference| reference.message_id)),
    ];
    let forwarded = || heard.message_snapshots.iter().map(|snapshot| &snapshot.message);
    let kind = kind(&heard, me);
    let markup = layout::lines(&heard.body, kind == Kind::Bot).join("\n");
    let cite = |body: &Body| shown(&layout::lines(body, true).join("\n"), body, known);
    // Discord does not say who wrote a forwarded message, only where.
    let origin = heard.message_reference.as_ref().and_then(|it| it.channel_id).map(|id| {
        let channel = known.channels.get(&id);
        let parent = channel.and_then(|it| it.parent_id);
        let names = [channel, parent.and_then(|id| known.channels.get(&id))].into_iter().flatten();
        Party {
            other_ids: Vec::from_iter(parent.map(String::from)),
            ..Party::calling_itself(id, names.flat_map(|it| it.name.clone()))
        }
    });
    let forwards = forwarded().map(|body| Citation {
        conversation: origin.clone(),
        ..Citation::forward(Party::calling_itself("", []), cite(body))
    });
    let parent = heard.referenced_message.as_ref().map(|Authored { author, body }| {
        let attached = String::from_iter(attachments(body).map(|it| format!("{it}\n")));
        Citation::parent(party(author), Some(attached + &cite(body)))
    });
    Message {
        kind,
        cited: forwards.chain(parent).collect(),
        id: heard.id.into(),
        conversation: place.conversation,
        sender: party(&heard.author),
        is_direct,
        is_addressed,
        thread: thread.map(String::from),
        active_since: None,
        place: heard.channel_id.into(),
        text: shown(&markup, &heard.body, known),
        markup: Some(markup),
        attachments: [&heard.body].into_iter().chain(forwarded()).flat_map(attachments).collect(),
        parts: [&heard.body]
            .into_iter()
            .chain(forwarded())
            .flat_map(|body| &body.attachments)
            .map(part)
            .collect(),
        written_at: heard.timestamp,
        edited_at: heard.edited_timestamp,
        metadata: (metadata.into_iter())
            .filter_map(|(key, id)| Some((key.to_owned(), id?.to_string().into())))
            .collect(),
    }
}

fn kind(heard: &wire::Message, me: Id) -> Kind {
    match heard.kind {
        _ if heard.author.id == me => Kind::Own,
        _ if heard.author.system => Kind::Service,
        kind if ANSWERS.contains(&kind) => Kind::Bot,
        PLAIN | REPLY if heard.author.bot || heard.webhook_id.is_some() => Kind::Bot,
        PLAIN | REPLY => Kind::Person,
        _ => Kind::Service,
    }
}

/// The app offers a bot's own role beside the bot, under the same name, so either counts.
fn addresses(heard: &wire::Message, roles: &[Role], me: Id) -> bool {
    let Body { mentions, mention_roles, .. } = &heard.body;
    mentions.iter().any(|user| user.id == me)
        || roles.iter().any(|role| role.tags.bot_id == Some(me) && mention_roles.contains(&role.id))
        || heard.referenced_message.as_ref().is_some_and(|earlier| earlier.author.id == me)
}

fn party(user: &User) -> Party {
    Party::calling_itself(user.id, names(user).cloned())
}

/// Without the nickname in a server, which history does not give.
fn names(user: &User) -> impl Iterator<Item = &String> {
    user.global_name.iter().chain([&user.username])
}

/// The text as the app shows it. A token that cannot be resolved stays as it was written.
fn shown(markup: &str, body: &Body, Known { roles, channels }: Known) -> String {
    let shown = |token: &Captures| {
        let part = |name| token.name(name).map(|part| part.as_str());
        if let Some(id) = part("user").map(Id::written) {
            let user = body.mentions.iter().find(|user| Some(user.id) == id)?;
            Some(format!("@{}", names(user).next()?))
        } else if let Some(id) = part("role").map(Id::written) {
            Some(format!("@{}", roles.iter().find(|role| Some(role.id) == id)?.name))
        } else if let Some(id) = part("channel").map(Id::written) {
            Some(format!("#{}", channels.get(&id?)?.name.as_ref()?))
        } else if let Some(seconds) = part("time") {
            Some(Timestamp::from_second(seconds.parse().ok()?).ok()?.to_string())
        } else {
            part("emoji").map(str::to_owned)
        }
    };
    let replace = |token: &Captures| shown(token).unwrap_or_else(|| token[0].to_owned());
    TOKEN.replace_all(markup, replace).into_owned()
}

fn attachments(body: &Body) -> impl Iterator<Item = Attachment> {
    let files = body.attachments.iter().map(|file| Attachment::File(file.filename.clone()));
    let stickers = body.sticker_items.iter().map(|item| Attachment::Sticker(item.name.clone()));
    let poll = body.poll.iter().map(|poll| format!("Poll: {}", one_line(&poll.question.text)));
    files.chain(stickers).chain(poll.map(Attachment::Other))
}

fn part(file: &wire::File) -> Part {
    let media_type = file.content_type.as_deref().and_then(|kind| kind.split(';').next());
    Part::upstream(&file.filename, media_type, file.size, &file.url)
}
