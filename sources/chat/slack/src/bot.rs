//! What every way in shares: who the bot is, and how a post becomes a message that can be routed.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use jiff::Timestamp;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tidings_chat::{Citation, Kind, Message, Names, Needs, Never, Party, Route, Router};
use tidings_core::{Batch, Clock, Note, Setup, Sink, SourceError};
use tokio::{
    sync::{Notify, OnceCell},
    time::{Instant, timeout_at},
};

use crate::{
    api::Api,
    directory::Directory,
    event::{ChannelType, Payload, Post},
    mrkdwn,
};

/// Slack wants its answer within 3 s, and the commit needs some of that.
const NEEDED_NAME_WAIT: Duration = Duration::from_secs(2);
/// For a name that only makes a record easier to read.
const TITLE_WAIT: Duration = Duration::from_secs(1);
const MENTIONS_NAMED: usize = 20;
const EDITS_REMEMBERED_FOR: Duration = Duration::from_hours(7 * 24);

pub(crate) struct Bot {
    /// The source's name in the config.
    pub(crate) name: String,
    pub(crate) api: Arc<Api>,
    pub(crate) router: Router,
    pub(crate) clock: Arc<dyn Clock>,
    directory: Directory,
    identity: OnceCell<Identity>,
}

/// What `auth.test` says of the bot's token.
#[derive(Deserialize)]
pub(crate) struct Identity {
    pub(crate) user_id: String,
    pub(crate) bot_id: String,
    pub(crate) team_id: String,
    pub(crate) enterprise_id: Option<String>,
}

pub(crate) enum Prepared {
    /// One that has its names.
    Message {
        message: Box<Message>,
        /// What an edit is known by. Its record will not do, since the names in that can change.
        edit_key: Option<String>,
    },
    Deleted(String),
    Unreadable,
}

impl Bot {
    pub(crate) fn new(setup: &Setup, api: Arc<Api>, router: Router) -> Self {
        let (name, clock) = (setup.name.clone(), setup.clock.clone());
        let directory = Directory::new(api.clone(), &clock);
        Self { name, api, router, clock, directory, identity: OnceCell::new() }
    }

    pub(crate) async fn identity(&self) -> Result<&Identity, SourceError> {
        self.identity.get_or_try_init(async || Ok(self.api.call("auth.test", &[]).await?)).await
    }

    /// The message in an event, if any. `missed` is told when history may have to stand in.
    pub(crate) async fn hear(
        &self,
        payload: Payload,
        missed: &Notify,
    ) -> Result<Option<Prepared>, SourceError> {
        match payload {
            Payload::Post(post) => {
                self.prepare(*post).await.map(Some).inspect_err(|_| missed.notify_one())
            }
            Payload::Interruption => {
                missed.notify_one();
                Ok(None)
            }
            Payload::Challenge(_) | Payload::Other => Ok(None),
        }
    }

    pub(crate) fn log_unreadable(&self, error: &serde_json::Error) {
        // Not the error's own text, which may quote a message that no rule has let in.
        let (name, column) = (&self.name, error.column());
        tracing::warn!("{name}: skipped an item from Slack that is malformed at column {column}");
    }

    /// Looks up what routing and the record need. It fails if a rule's name does not come in time.
    ///
    /// It does not touch the store, so many can run while the posts before them are committed.
    pub(crate) async fn prepare(&self, post: Post) -> Result<Prepared, SourceError> {
        if let Some(id) = post.deleted() {
            return Ok(Prepared::Deleted(id));
        }
        let start = Instant::now();
        let needed = timeout_at(start + NEEDED_NAME_WAIT, self.with_needed_names(post)).await;
        let (mut message, may_be_kept) = needed.map_err(|_| {
            let seconds = NEEDED_NAME_WAIT.as_secs();
            SourceError::Retry(format!(
                "a rule needs a name that Slack did not give in {seconds} s"
            ))
        })??;
        let edit_key = edit_key(&message).filter(|_| may_be_kept);
        if may_be_kept {
            self.add_parent(&mut message, start + TITLE_WAIT).await;
            self.make_readable(&mut message, self.identity().await?, start + TITLE_WAIT).await;
        }
        Ok(Prepared::Message { message: Box::new(message), edit_key })
    }

    /// Returns once the messages are durable.
    pub(crate) async fn commit(
        &self,
        messages: Vec<Prepared>,
        sink: &dyn Sink,
    ) -> Result<(), SourceError> {
        sink.commit(self.route(messages, sink).await?).await
    }

    /// Routes prepared messages in order.
    pub(crate) async fn route(
        &self,
        messages: Vec<Prepared>,
        sink: &dyn Sink,
    ) -> Result<Batch, SourceError> {
        let mut batch = Batch::default();
        let mut written = Vec::new();
        for prepared in messages {
            match prepared {
                Prepared::Message { message, edit_key } => written.push((*message, edit_key)),
                Prepared::Deleted(id) => batch.deleted.push(id),
                Prepared::Unreadable => batch.skipped.push("that could not be read"),
            }
        }
        let edits: Vec<String> =
            written.iter().filter_map(|(_, edit_key)| edit_key.clone()).collect();
        let stored = if edits.is_empty() { BTreeMap::new() } else { sink.recall(edits).await? };
        for (message, edit_key) in written {
            let is_known = |key: &String| {
                stored.contains_key(key) || batch.notes.iter().any(|note| note.key == *key)
            };
            if edit_key.as_ref().is_some_and(is_known) {
                continue;
            }
            let id = format!("{}:{}", message.conversation.id, message.id);
            let route = self.router.route(message, &mut batch, sink).await?;
            tracing::debug!("{}: the route of {id:?} is {route:?}", self.name);
            let kept = edit_key.filter(|_| route.is_kept());
            batch.notes.extend(kept.map(|key| Note::new(key, "", EDITS_REMEMBERED_FOR)));
        }
        Ok(batch)
    }

    /// The message, and whether a route may take it.
    async fn with_needed_names(&self, post: Post) -> Result<(Message, bool), SourceError> {
        let me = self.identity().await?;
        let member = post.member_behind_an_app();
        let mut message = self.with_channel_type(post, me).await?;
        if let Some(id) = member.filter(|_| message.kind == Kind::Bot)
            && self.directory.is_a_person(&id).await?
        {
            (message.kind, message.sender) = (Kind::Person, Party::new(id));
        }
        let mut may_be_kept = self.decide(&mut message, me).await?.is_kept();
        if message.thread.is_some() {
            // A post that is not yet committed may be about to make the thread active.
            message.active_since = Some(Timestamp::MIN);
            may_be_kept |= self.decide(&mut message, me).await?.is_kept();
            message.active_since = None;
        }
        Ok((message, may_be_kept))
    }

    /// An `app_mention` does not say whether it is from a DM, and an id's letter is no guide.
    async fn with_channel_type(&self, post: Post, me: &Identity) -> Result<Message, SourceError> {
        if let Some(channel_type) = post.channel_type {
            return Ok(post.into_message(channel_type, me));
        }
        let message = post.clone().into_message(ChannelType::Other, me);
        match self.router.policy().decide(&message) {
            Ok(Route::Never(reason)) if reason != Never::Direct => Ok(message),
            _ => {
                let (_, channel_type) =
                    self.directory.conversation(&message.conversation.id).await?;
                Ok(post.into_message(channel_type, me))
            }
        }
    }

    async fn decide(&self, message: &mut Message, me: &Identity) -> Result<Route, SourceError> {
        loop {
            match self.router.policy().decide(message) {
                Ok(route) => return Ok(route),
                Err(Needs::Conversation) => {
                    message.conversation =
                        self.directory.conversation(&message.conversation.id).await?.0;
                }
                Err(Needs::Sender) => {
                    message.sender = self.directory.member(&message.sender.id, me).await?;
                }
            }
        }
    }

    /// An event has only the id of its thread's first message, which someone who calls the bot in is asking about.
    async fn add_parent(&self, message: &mut Message, deadline: Instant) {
        #[derive(Deserialize)]
        struct Replies {
            messages: Vec<Post>,
        }
        let is_a_call =
            message.is_addressed && self.router.policy().decide(message).is_ok_and(Route::is_live);
        let ts = message.metadata.get("thread_ts").and_then(|it| it.as_str());
        let Some(ts) = ts.filter(|ts| is_a_call && !ts.is_empty()) else { return };
        let fetch = async {
            let arguments = [("channel", &*message.conversation.id), ("ts", ts), ("limit", "1")];
            let Replies { messages } = self.api.call("conversations.replies", &arguments).await?;
            let me = self.identity().await?;
            Ok::<_, SourceError>(
                messages.into_iter().next().map(|it| it.into_message(ChannelType::Channel, me)),
            )
        };
        let found = timeout_at(deadline, fetch).await.unwrap_or(Ok(None));
        let found =
            found.inspect_err(|error| tracing::warn!("{}: {error}", self.name)).ok().flatten();
        match found {
            None => message.cited.push(Citation::parent(Party::default(), None)),
            Some(Message { sender, attachments, text, cited, .. }) => {
                let text = String::from_iter(
                    attachments.iter().map(|it| format!("{}\n", mrkdwn::escape(&it.to_string()))),
                ) + &text;
                message.cited.push(Citation::parent(sender, Some(text)));
                message
                    .cited
                    .extend(cited.into_iter().map(|it| Citation { is_forward: false, ..it }));
            }
        }
    }

    /// Gives the deny lists the names behind what is cited. Without them they withhold it.
    async fn name_the_cited(
        &self,
        cited: &mut [Citation],
        me: &Identity,
    ) -> Result<(), SourceError> {
        for Citation { author, conversation, .. } in cited.iter_mut().take(MENTIONS_NAMED) {
            if author.names == Names::NotLookedUp && !author.id.is_empty() {
                *author = self.directory.member(&author.id, me).await?;
            }
            if let Some(conversation) = conversation {
                *conversation = self.directory.conversation(&conversation.id).await?.0;
            }
        }
        Ok(())
    }

    /// Decodes the text and fills in titles. An id stands in for a name that does not come.
    async fn make_readable(&self, message: &mut Message, me: &Identity, deadline: Instant) {
        if let Ok(Err(error)) =
            timeout_at(deadline, self.name_the_cited(&mut message.cited, me)).await
        {
            tracing::debug!("{}: {error}", self.name);
        }
        let own = [format!("#{}", message.conversation.id), format!("@{}", message.sender.id)];
        let all = message
            .cited
            .iter()
            .flat_map(|it| &it.text)
            .fold(message.text.clone(), |all, more| all + more);
        let mentions = mrkdwn::mentions(&all).take(MENTIONS_NAMED);
        let is_app = message.kind == Kind::Bot;
        let lookups = own[..if is_app { 1 } else { 2 }]
            .iter()
            .map(String::as_str)
            .chain(mentions)
            .map(|mention| async move {
                let title = timeout_at(deadline, self.title(mention, me)).await.ok()?;
                let title =
                    title.inspect_err(|error| tracing::debug!("{}: {error}", self.name)).ok()?;
                (!title.is_empty()).then_some((mention, title))
            });
        let lookups: Vec<_> = lookups.collect();
        let titles: HashMap<&str, String> = join_all(lookups).await.into_iter().flatten().collect();
        for (party, mention) in
            [&mut message.conversation, &mut message.sender].into_iter().zip(&own)
        {
            party.title = titles.get(mention.as_str()).unwrap_or(&party.title).clone();
        }
        for text in message.cited.iter_mut().flat_map(|it| &mut it.text).chain([&mut message.text])
        {
            *text = mrkdwn::decode(text, &titles);
        }
    }

    async fn title(&self, mention: &str, me: &Identity) -> Result<String, SourceError> {
        Ok(match mention.split_at(1) {
            ("#", id) => self.directory.conversation(id).await?.0.title,
            (_, id) => self.directory.member(id, me).await?.title,
        })
    }
}

/// Of a message whose text is still in markup. Two edits can have one time, so the text counts too.
fn edit_key(message: &Message) -> Option<String> {
    let Message { conversation, id, edited_at, attachments, text, .. } = message;
    let edit =
        format!("{} {id} {} {} {text}", conversation.id, edited_at.as_ref()?, attachments.len());
    Some(format!("edit:{}", hex::encode(Sha256::digest(edit))))
}
