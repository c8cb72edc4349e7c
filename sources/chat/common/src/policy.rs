//! Where a message goes. Nothing here waits or remembers.

use tidings_core::{InvalidSetting, Record, chat::SENDER_KEY, guardrail::Rule};

use crate::{
    Citation, Grant, Kind, Message, Party, Service,
    list::{List, NeedsNames},
    message::{CONVERSATION_ID_KEY, CONVERSATION_TITLE_KEY, SENDER_ID_KEY},
};

/// The rules of the live route and of the source.
#[derive(Debug, Clone)]
pub struct Policy {
    users: List,
    /// Empty while the source is off.
    allow_conversations: List,
    deny_conversations: List,
    allow_senders: List,
    deny_senders: List,
    include_handled: bool,
}

/// Where a message goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Live,
    Observed,
    Both,
    /// Neither set of rules takes it.
    Dropped,
    /// No config would have it collected, and the live route does not take it.
    Never(Never),
}

/// Why no config has a message collected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Never {
    Direct,
    Own,
    Service,
    Pairing,
    Malformed,
    /// It has neither text nor an attachment.
    Empty,
}

/// Whose names have to be looked up before a message can be decided.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    Conversation,
    Sender,
}

impl Route {
    pub fn is_live(self) -> bool {
        matches!(self, Self::Live | Self::Both)
    }

    pub fn is_observed(self) -> bool {
        matches!(self, Self::Observed | Self::Both)
    }

    pub fn is_kept(self) -> bool {
        self.is_live() || self.is_observed()
    }
}

impl Policy {
    /// `users` are those who may use the live route.
    pub fn new(service: &Service, users: &[String], grant: &Grant) -> Result<Self, InvalidSetting> {
        let list = |key, patterns: &[String]| {
            List::new(patterns, service).map_err(|error| InvalidSetting::new(key, error))
        };
        let allow_list = |key, patterns: &[String]| {
            let list = list(key, patterns)?;
            match list.first_name().filter(|_| !service.assigns_names) {
                None => Ok(list),
                Some(name) => Err(InvalidSetting::new(
                    key,
                    format!(
                        "anyone can take the name {name:?}, so it can deny but not allow; write the id, which the log shows once a message is refused"
                    ),
                )),
            }
        };
        let conversations = allow_list("source", &grant.allow_channels.0)?;
        Ok(Self {
            users: allow_list(service.users_key, users)?,
            allow_conversations: if grant.enabled { conversations } else { List::default() },
            deny_conversations: list("source", &grant.deny_channels.0)?,
            allow_senders: allow_list("source", &grant.allow_senders.0)?,
            deny_senders: list("source", &grant.deny_senders.0)?,
            include_handled: grant.include_handled_messages,
        })
    }

    /// The route of a message. It asks for names only where they can change the answer.
    pub fn decide(&self, message: &Message) -> Result<Route, Needs> {
        if let Some(reason) = never_routed(message) {
            return Ok(Route::Never(reason));
        }
        let live = speaks_to_bot(message)
            && self.users.grants(&message.sender).map_err(|NeedsNames| Needs::Sender)?
            && !self.deny_conversations.has_id_of(&message.conversation)
            && (message.is_direct
                || !self
                    .deny_conversations
                    .denies(&message.conversation)
                    .map_err(|NeedsNames| Needs::Conversation)?);
        Ok(match live {
            true if message.is_direct || !self.include_handled => Route::Live,
            false if message.is_direct => Route::Never(Never::Direct),
            true if self.collects(message)? => Route::Both,
            true => Route::Live,
            false if self.collects(message)? => Route::Observed,
            false => Route::Dropped,
        })
    }

    /// Decides again a record that a gateway has routed, maybe by wider lists. It can only take away.
    pub fn confirm(&self, record: &Record, was_observed: bool, was_live: bool) -> Route {
        let fact =
            |key| record.metadata.get(key).and_then(|value| value.as_str()).unwrap_or_default();
        let party = |id, title| {
            Party::calling_itself(fact(id), [fact(title).trim_start_matches('#').to_owned()])
        };
        let message = Message {
            conversation: party(CONVERSATION_ID_KEY, CONVERSATION_TITLE_KEY),
            sender: party(SENDER_ID_KEY, SENDER_KEY),
            ..Message::default()
        };
        let live = was_live
            && self.users.grants(&message.sender).is_ok_and(|granted| granted)
            && !self.deny_conversations.has_id_of(&message.conversation);
        match (live, was_observed && self.collects(&message) == Ok(true)) {
            (true, true) if self.include_handled => Route::Both,
            (true, _) => Route::Live,
            (false, true) => Route::Observed,
            (false, false) => Route::Dropped,
        }
    }

    /// Whether anything said in this shared conversation could be collected.
    pub fn watches(&self, conversation: &Party) -> Result<bool, Needs> {
        let needs = |NeedsNames| Needs::Conversation;
        Ok(self.allow_conversations.grants(conversation).map_err(needs)?
            && !self.deny_conversations.denies(conversation).map_err(needs)?)
    }

    /// Whether a deny list names its author or its place, or might, given names that are missing.
    pub(crate) fn keeps_out(
        &self,
        Citation { author, origin, conversation, .. }: &Citation,
    ) -> bool {
        let denies = |list: &List, party| list.denies(party).unwrap_or(true);
        origin.iter().chain([author]).any(|it| denies(&self.deny_senders, it))
            || conversation.iter().any(|it| denies(&self.deny_conversations, it))
    }

    pub(crate) fn lists(&self, user: &Party) -> bool {
        self.users.grants(user).unwrap_or(false)
    }

    /// Whether anyone may use the live route.
    pub fn has_live_route(&self) -> bool {
        !self.users.is_empty()
    }

    /// Whether any conversation is collected.
    pub fn has_source(&self) -> bool {
        !self.allow_conversations.is_empty()
    }

    /// Whether a list in use names a sender by email address.
    pub fn needs_addresses(&self) -> bool {
        self.users.has_address
            || self.has_source()
                && (self.allow_senders.has_address || self.deny_senders.has_address)
    }

    /// The deny lists once more, by id, for the guardrail.
    pub(crate) fn deny_rules(&self) -> Vec<Rule> {
        vec![
            self.deny_conversations.as_deny_rule(CONVERSATION_ID_KEY),
            self.deny_senders.as_deny_rule(SENDER_ID_KEY),
        ]
    }

    fn collects(&self, message: &Message) -> Result<bool, Needs> {
        let (sender, needs) = (&message.sender, |NeedsNames| Needs::Sender);
        Ok(self.watches(&message.conversation)?
            && (self.allow_senders.is_empty()
                || self.allow_senders.grants(sender).map_err(needs)?)
            && !self.deny_senders.denies(sender).map_err(needs)?)
    }
}

fn never_routed(message: &Message) -> Option<Never> {
    let ids = [&message.id, &message.conversation.id, &message.sender.id];
    match message.kind {
        Kind::Own => Some(Never::Own),

        Kind::Service => Some(Never::Service),
        Kind::Pairing => Some(Never::Pairing),
        _ if ids.iter().any(|id| id.is_empty()) => Some(Never::Malformed),
        _ if message.text.trim().is_empty()
            && message.attachments.is_empty()
            && !message.cited.iter().any(|it| it.is_forward) =>
        {
            Some(Never::Empty)
        }
        Kind::Person | Kind::Bot => None,
    }
}

/// What was written in a thread before the bot was called in stays out, however late it arrives.
pub(crate) fn speaks_to_bot(message: &Message) -> bool {
    message.kind == Kind::Person
        && (message.is_addressed
            || message.active_since.is_some_and(|since| since <= message.written_at))
}
