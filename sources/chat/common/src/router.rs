//! Acts on the policy: remembers active threads, fills batches, and says who was refused.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use tidings_core::{
    Adapter, Batch, Clock, Fields, InvalidSetting, Note, Record, Shortfall, Sink, SourceError,
    chat::{Channel, Chat, Voice},
    text::shorten,
    time,
};

use crate::{
    Grant, Kind, Message, Never, Party, Policy, Route, Service,
    list::List,
    message,
    policy::speaks_to_bot,
    settings::LEAST_STORED,
    thread::{self, Span},
};

/// How many refusals are remembered so as to log each once.
const REFUSALS_KEPT: usize = 1000;

/// The edit of an order that is older than this wakes nobody.
const RECENT: Duration = Duration::from_mins(10);

/// The routing of one configured bot.
pub struct Router {
    name: String,
    service: Service,
    policy: Policy,
    grant: Grant,
    clock: Arc<dyn Clock>,
    logged: Mutex<HashSet<String>>,
}

impl Router {
    /// `name` is the source's name in the config, and `users` may use the live route.
    pub fn new(
        name: &str,
        clock: Arc<dyn Clock>,
        service: Service,
        users: &[String],
        grant: Grant,
    ) -> Result<Self, InvalidSetting> {
        let policy = Policy::new(&service, users, &grant)?;
        Ok(Self { name: name.into(), service, policy, grant, clock, logged: Mutex::default() })
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The items of `allow_channels` that name none of the conversations that the bot is in.
    pub fn unheard(&self, joined: &[Party]) -> Vec<&str> {
        let names_one = |item: &String| {
            let list = List::new(std::slice::from_ref(item), &self.service);
            list.is_ok_and(|list| joined.iter().any(|it| list.grants(it).unwrap_or(true)))
        };
        self.grant
            .allow_channels
            .0
            .iter()
            .filter(|item| !names_one(item))
            .map(|item| item.trim())
            .collect()
    }

    /// For the items of `allow_channels` that the bot cannot hear. A pattern may well match nothing yet.
    pub fn absence(
        &self,
        items: impl IntoIterator<Item = impl ToString>,
        remedy: &str,
    ) -> Option<Shortfall> {
        let mut items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
        items.retain(|item| !item.contains(['*', '?', '[']));
        (self.policy.has_source() && !items.is_empty()).then(|| Shortfall {
            cause: format!(
                "the bot cannot hear {}, which source.allow_{} lists",
                items.join(", "),
                self.service.conversations
            ),
            remedy: format!("{remedy}, or take that off the list"),
        })
    }

    /// The gap that the bot's removal from a conversation makes, if that was collected.
    pub fn removal(&self, conversation: &Party) -> Option<String> {
        (self.policy.watches(conversation) == Ok(true)).then(|| {
            format!(
                "The bot is no longer in {}, so nothing more comes from there.",
                conversation.id
            )
        })
    }

    /// An adapter with the cap, the deny rules and the warnings. The transport adds its way in.
    pub fn adapter(&self, voice: Arc<dyn Voice>) -> Adapter {
        Adapter {
            chat: Some(Chat {
                voice,
                max_unread: self.grant.max_stored_messages.max(LEAST_STORED),
            }),
            fields: Fields::only(&message::KEYS)
                .and(self.service.fields)
                .of_types(&[self.service.record_type]),
            rules: self.policy.deny_rules(),
            warnings: self.warnings(),
            ..Adapter::default()
        }
    }

    /// Decides a message that came with its names, and adds it to the batch if a route takes it.
    pub async fn route(
        &self,
        mut message: Message,
        batch: &mut Batch,
        sink: &dyn Sink,
    ) -> Result<Route, SourceError> {
        let remembered = self.recall_thread(&mut message, batch, sink).await?;
        let route = self.policy.decide(&message).map_err(|needs| {
            SourceError::Retry(format!("a rule needs a name that did not come ({needs:?})"))
        })?;
        batch.notes.extend(remembered.filter(|_| route.is_live()));
        self.deliver(message, route, batch);
        Ok(route)
    }

    /// Sets `active_since`, from the batch that is being filled or else from the store. Returns
    /// the thread's note, on which [`Self::deliver`] builds if it is in the batch.
    pub async fn recall_thread(
        &self,
        message: &mut Message,
        batch: &Batch,
        sink: &dyn Sink,
    ) -> Result<Option<Note>, SourceError> {
        let can_be_live = self.policy.has_live_route() && message.kind == Kind::Person;
        let Some(key) = thread::key(message).filter(|_| can_be_live) else { return Ok(None) };
        let span = match span_in(batch, &key) {
            None => sink.recall(vec![key.clone()]).await?.values().find_map(|it| Span::read(it)),
            span => span,
        };
        message.active_since = span.filter(|it| message.written_at <= it.until).map(|it| it.since);
        Ok(span.map(|span| span.note(key)))
    }

    /// Of up to `limit` threads, those that were active after a time, as [`Message::thread`] had them.
    pub async fn threads_active_after(
        &self,
        time: Timestamp,
        sink: &dyn Sink,
        limit: usize,
    ) -> Result<Vec<String>, SourceError> {
        let mut notes = sink.recall_all(thread::PREFIX, limit).await?;
        notes.retain(|_, note| Span::read(note).is_some_and(|span| span.until > time));
        Ok(notes.keys().filter_map(|key| Some(key.strip_prefix(thread::PREFIX)?.into())).collect())
    }

    /// Adds a decided message to the batch, and keeps its thread active if it is live.
    pub fn deliver(&self, mut message: Message, route: Route, batch: &mut Batch) {
        self.log_refusal(&message, route);
        if let Some(why) = self.why_skipped(&message, route) {
            return batch.skipped.push(why);
        }
        if let Some(key) = thread::key(&message).filter(|_| route.is_live()) {
            batch.notes.push(Span::after(&message, span_in(batch, &key)).note(key));
        }
        for citation in message.cited.iter_mut().filter(|it| it.text.is_some()) {
            citation.is_denied = self.policy.keeps_out(citation);
        }
        if message.cited.iter().any(|it| it.is_forward && it.is_denied) {
            (message.attachments, message.parts) = (Vec::new(), Vec::new());
        }
        if route.is_live() {
            let age = message
                .edited_at
                .map(|at| time::between(message.written_at, at.max(self.clock.now())));
            batch.records.push(Record {
                channel: Channel::Live,
                is_overheard: false,
                quiet: age > Some(RECENT),
                ..message.clone().into_record(self.service.record_type)
            });
        }
        if route.is_observed() {
            // Its parent is collected by itself, if the lists allow.
            message.cited.retain(|citation| citation.is_forward);
            batch.records.push(message.into_record(self.service.record_type));
        }
    }

    fn why_skipped(&self, message: &Message, route: Route) -> Option<&'static str> {
        Some(match route {
            Route::Live | Route::Observed | Route::Both => return None,
            Route::Dropped if self.policy.watches(&message.conversation) == Ok(true) => {
                "from senders that the lists refuse"
            }
            Route::Dropped => "in conversations that are not watched",
            Route::Never(Never::Direct) => "sent directly, and not for the live route",
            Route::Never(Never::Own) => "of the bot's own",
            Route::Never(Never::Service) => "about joins, previews and the like",
            Route::Never(Never::Pairing) => "with the command /pair",
            Route::Never(Never::Malformed) => "without an id or a sender",
            Route::Never(Never::Empty) => "with no text and no attachment",
        })
    }

    /// Ids are hard to find in a chat's own app, so the log shows the ones to allow.
    fn log_refusal(&self, message: &Message, route: Route) {
        let Service { users_key, conversations, .. } = self.service;
        let (sender, conversation) =
            (shorten(&message.sender.id, 40), shorten(&message.conversation.id, 40));
        if matches!(route, Route::Observed | Route::Dropped | Route::Never(Never::Direct))
            && speaks_to_bot(message)
            && !self.policy.lists(&message.sender)
        {
            self.log_once(format!(
                "the live route refused sender {sender:?}; to let them in, add that id to {users_key}"
            ));
        }
        if route == Route::Dropped && self.grant.enabled {
            self.log_once(format!(
                "did not collect sender {sender:?} in {conversation:?}; source.allow_{conversations} and the lists beside it decide that"
            ));
        }
    }

    fn log_once(&self, line: String) {
        let mut logged = self.logged.lock().unwrap_or_else(PoisonError::into_inner);
        if logged.len() >= REFUSALS_KEPT {
            logged.clear();
        }
        if logged.insert(line.clone()) {
            tracing::info!("{}: {line}", self.name);
        }
    }

    fn warnings(&self) -> Vec<String> {
        let Self { grant, policy, service: Service { users_key, conversations, .. }, .. } = self;
        let mut warnings = Vec::new();
        match (grant.enabled, grant.allow_channels.0.is_empty()) {
            (true, true) => warnings.push(format!(
                "nothing is collected: list the {conversations} in source.allow_{conversations}"
            )),
            (false, false) => {
                warnings.push("nothing is collected until source.enabled is true".into())
            }
            (false, true) if !policy.has_live_route() => warnings.push(format!(
                "every message is refused: set {users_key} for the live route, or source to collect"
            )),
            _ => {}
        }
        if grant.max_stored_messages < LEAST_STORED {
            warnings.push(format!(
                "source.max_stored_messages is below {LEAST_STORED}, so {LEAST_STORED} is used"
            ));
        }
        warnings
    }
}

fn span_in(batch: &Batch, key: &str) -> Option<Span> {
    Span::read(&batch.notes.iter().rfind(|note| note.key == key)?.value)
}

/// For the conversations, by id, whose missed messages have yet to be fetched.
pub fn unread_history(conversations: &[String]) -> Option<Shortfall> {
    (!conversations.is_empty()).then(|| Shortfall {
        cause: format!("the history of {} cannot be fetched yet", conversations.join(", ")),
        remedy: "wait for the next try, or see why in the log of `tidings serve`".into(),
    })
}
