//! Slack's events, and the messages in them. Nothing here waits or remembers.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tidings_chat::{Attachment, Kind, Message, Party, record_id};
use tidings_core::Part;

use crate::{bot::Identity, layout, mrkdwn, ts, voice::thread_place};

/// Slack keeps adding subtypes for its own notices, so those of people are the ones listed.
const BY_PEOPLE: [&str; 4] = ["", "file_share", "thread_broadcast", "me_message"];
const SLACKBOT: &str = "USLACKBOT";

/// What the Events API posts, and what a Socket Mode envelope holds.
pub(crate) enum Payload {
    Challenge(String),
    Post(Box<Post>),
    /// Events are being withheld, or will stop.
    Interruption,
    Other,
}

/// A message as an event or as history has it.
#[derive(Clone, Deserialize)]
pub(crate) struct Post {
    #[serde(rename = "type")]
    kind: Option<String>,
    subtype: Option<String>,
    pub(crate) channel: Option<String>,
    pub(crate) channel_type: Option<ChannelType>,
    #[serde(default)]
    pub(crate) ts: String,
    deleted_ts: Option<String>,
    thread_ts: Option<String>,
    latest_reply: Option<String>,
    user: Option<String>,
    bot_id: Option<String>,
    text: Option<String>,
    files: Option<Vec<File>>,
    #[serde(default)]
    attachments: Value,
    #[serde(default)]
    blocks: Value,
    username: Option<String>,
    #[serde(default)]
    bot_profile: Value,
    edited: Option<Edit>,
    message: Option<Box<Post>>,
    /// Unread until needed, since Slack writes `[]` where there is none.
    previous_message: Option<Box<RawValue>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChannelType {
    /// Public or private.
    #[serde(alias = "group")]
    Channel,
    #[serde(alias = "app_home")]
    Im,
    /// A group DM, or a type that is not known to be shared.
    #[serde(other)]
    Other,
}

#[derive(Clone, Deserialize)]
struct File {
    name: Option<String>,
    title: Option<String>,
    mimetype: Option<String>,
    size: Option<u64>,
    url_private_download: Option<String>,
    url_private: Option<String>,
    /// The start of a snippet.
    preview: Option<String>,
}

impl File {
    fn name(&self) -> &str {
        self.name.as_deref().or(self.title.as_deref()).unwrap_or_default()
    }

    fn to_part(&self) -> Part {
        let address = self.url_private_download.as_deref().or(self.url_private.as_deref());
        Part::upstream(
            self.name(),
            self.mimetype.as_deref(),
            self.size.unwrap_or(0),
            address.unwrap_or_default(),
        )
    }
}

#[derive(Clone, Deserialize)]
struct Edit {
    ts: String,
}

#[derive(Deserialize)]
struct Wrapper<'a> {
    #[serde(rename = "type")]
    kind: String,
    challenge: Option<String>,
    #[serde(borrow)]
    event: Option<&'a RawValue>,
}

impl Payload {
    pub(crate) fn read(json: &[u8]) -> serde_json::Result<Self> {
        let wrapper: Wrapper = serde_json::from_slice(json)?;
        Ok(match (wrapper.kind.as_str(), wrapper.challenge, wrapper.event) {
            ("url_verification", Some(challenge), _) => Self::Challenge(challenge),
            ("app_rate_limited", ..) => Self::Interruption,
            ("event_callback", _, Some(event)) => {
                match serde_json::from_str::<Wrapper>(event.get())?.kind.as_str() {
                    "message" | "app_mention" => Self::Post(serde_json::from_str(event.get())?),
                    "app_uninstalled" | "tokens_revoked" | "channel_left" | "group_left" => {
                        Self::Interruption
                    }
                    _ => Self::Other,
                }
            }
            _ => Self::Other,
        })
    }
}

impl Post {
    /// When it was written or last edited.
    pub(crate) fn changed_at(&self) -> Option<Timestamp> {
        self.edited_at().max(ts::parse(&self.ts))
    }

    /// The id of the record that it says was deleted. A thread's first message leaves a tombstone.
    pub(crate) fn deleted(&self) -> Option<String> {
        let tombstone = [Some(self), self.message.as_deref()]
            .into_iter()
            .flatten()
            .find(|post| post.subtype.as_deref() == Some("tombstone"));
        let ts = self.deleted_ts.as_ref().or(tombstone.map(|post| &post.ts))?;
        Some(record_id(self.channel.as_ref()?, ts))
    }

    pub(crate) fn replied_at(&self) -> Option<Timestamp> {
        ts::parse(self.latest_reply.as_deref()?)
    }

    /// The message, with its text still in markup and no name looked up.
    pub(crate) fn into_message(self, channel_type: ChannelType, me: &Identity) -> Message {
        let post = self.after_change();
        let (kind, edited_at) = (post.kind(me), post.edited_at());
        let (words, sender) = (post.words(), post.sender(kind));
        let cited =
            layout::forwards(&post.attachments).chain(layout::linked(&post.attachments)).collect();
        let (channel, text) = (post.channel.unwrap_or_default(), post.text.unwrap_or_default());
        let is_im = channel_type == ChannelType::Im;
        let is_addressed = is_im
            || post.kind.as_deref() == Some("app_mention")
            || mrkdwn::mentions(&text).any(|it| it.strip_prefix('@') == Some(&me.user_id));
        // A parent gains a `thread_ts` with its first reply, which must not change its record.
        let parent = post.thread_ts.filter(|parent| *parent != post.ts);
        let thread = thread_place(&channel, parent.as_ref().unwrap_or(&post.ts));
        let is_threaded = parent.is_some() || !is_im;
        let written_at = ts::parse(&post.ts);

        let files = post.files.unwrap_or_default();
        let snippets = files.iter().flat_map(|file| &file.preview).flat_map(|start| start.lines());
        // Marked, since what is attached is not its sender's own word.
        let snippets = snippets.map(|line| mrkdwn::escape(&format!("> {line}")));
        let text = layout::markup(&text, post.bot_id.is_some(), &post.blocks, &post.attachments);
        let text = Vec::from_iter([text].into_iter().chain(snippets).filter(|it| !it.is_empty()))
            .join("\n");
        Message {
            kind,
            id: written_at.map(|_| post.ts).unwrap_or_default(),
            sender,
            markup: Some(words),
            cited,
            is_direct: channel_type != ChannelType::Channel,
            is_addressed,
            place: if is_threaded { thread.clone() } else { channel.clone() },
            thread: (is_threaded && (is_addressed || parent.is_some())).then_some(thread),
            active_since: None,
            conversation: Party::new(channel),
            text,
            parts: files.iter().map(File::to_part).collect(),
            attachments: files.iter().map(|file| Attachment::File(file.name().into())).collect(),
            written_at: written_at.unwrap_or_default(),
            edited_at,
            metadata: [("thread_ts", parent), ("subtype", post.subtype)]
                .into_iter()
                .map(|(key, value)| (key.into(), value.unwrap_or_default().into()))
                .collect(),
        }
    }

    /// The edited message within a `message_changed`. A link's preview or a new reply sends that
    /// event too, and leaves it the notice that it is.
    fn after_change(mut self) -> Self {
        let is_change = self.subtype.as_deref() == Some("message_changed");
        let Some(mut new) = self.message.take().filter(|_| is_change) else { return self };
        let old = self.previous_message.take();
        let edited = match old.and_then(|json| serde_json::from_str::<Self>(json.get()).ok()) {
            Some(old) if old.words() == new.words() => return self,
            None if new.edited.is_none() => return self,
            None => new.edited.take(),
            Some(old) => {
                new.ts = if new.ts.is_empty() { old.ts } else { new.ts };
                // An app's update has no time of its own.
                new.edited.take().or(Some(Edit { ts: self.ts }))
            }
        };
        Self { channel: self.channel, edited, ..*new }
    }

    /// All that its author wrote, in markup. Files come and go without an edit.
    fn words(&self) -> String {
        let own = layout::markup(
            self.text.as_deref().unwrap_or_default(),
            self.bot_id.is_some(),
            &self.blocks,
            &self.attachments,
        );
        layout::forwards(&self.attachments)
            .flat_map(|it| it.text)
            .fold(own, |words, more| words + "\n" + &more)
    }

    /// An app has its names in the message, and may have no member behind it.
    fn sender(&self, kind: Kind) -> Party {
        let id = self.user.as_ref().or(self.bot_id.as_ref()).cloned().unwrap_or_default();
        let names = self.username.as_deref().into_iter().chain(self.bot_profile["name"].as_str());
        match kind {
            Kind::Bot => Party {
                other_ids: Vec::from_iter(self.bot_id.clone()),
                ..Party::calling_itself(id, names.map(Into::into))
            },
            _ => Party::new(id),
        }
    }

    /// The member behind a post that came through an app, who may be a person or the app's own.
    pub(crate) fn member_behind_an_app(&self) -> Option<String> {
        let post = self.message.as_deref().unwrap_or(self);
        post.user.clone().filter(|user| post.bot_id.is_some() && user != SLACKBOT)
    }

    fn edited_at(&self) -> Option<Timestamp> {
        ts::parse(&self.edited.as_ref()?.ts)
    }

    fn kind(&self, me: &Identity) -> Kind {
        let subtype = self.subtype.as_deref().unwrap_or_default();
        let (user, bot) = (self.user.as_deref(), self.bot_id.as_deref());
        if subtype != "bot_message" && !BY_PEOPLE.contains(&subtype) {
            Kind::Service
        } else if user == Some(&me.user_id) || bot == Some(&me.bot_id) {
            Kind::Own
        } else if subtype == "bot_message" || bot.is_some() || user == Some(SLACKBOT) {
            Kind::Bot
        } else {
            Kind::Person
        }
    }
}
