//! How an entry gets into the outbox, and how long its caller waits for it.

use std::time::Duration;

use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{
    OneOrMany,
    actions::{Action, Deed, Letter, Mark},
    text, time,
};
use tidings_store::JobRun;
use tokio_util::sync::CancellationToken;

use super::entry::{Entry, Facts, Origin, State, Wish};
use crate::{
    Engine, Error, Result, SourceSpec,
    access::Can,
    approvals::Edited,
    inbox::Inbox,
    tasks::{ACT, ALL, Queue, sources_that_act},
};

const TEXT_CHARS: usize = 100_000;
const SUBJECT_CHARS: usize = 500;
const MOST_RECIPIENTS: usize = 50;
/// How long a caller waits for another process. Clients give up at half a minute.
pub(super) const PATIENCE: Duration = Duration::from_secs(20);
/// How many entries back an unfinished answer in the same conversation is looked for.
const LOOKED_BACK: usize = 100;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    /// Plain text. The quote is added.
    pub text: String,
    /// The message to answer.
    pub seq: Option<i64>,
    /// Answer everyone who had it.
    pub all: Option<bool>,
    /// For a new mail, with to and subject.
    pub source: Option<String>,
    #[schemars(with = "Option<Vec<String>>")]
    pub to: Option<OneOrMany<String>>,
    pub subject: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MarkMessage {
    pub seq: i64,
    #[serde(rename = "as")]
    pub mark: Mark,
}

/// A text as it is shown and sent, so that an approval covers nothing that cannot be seen.
pub(super) fn as_sent(given: &str) -> Result<String> {
    let text = text::visible(&given.replace("\r\n", "\n").replace('\r', "\n")).0.trim().to_owned();
    match text.chars().count() {
        1..=TEXT_CHARS => Ok(text),
        count => Err(Error::Invalid(format!(
            "text has {count} characters; it takes from 1 to {TEXT_CHARS}"
        ))),
    }
}

impl Inbox {
    pub async fn draft(&self, write: Write) -> Result<Edited> {
        Edited::or_rejected(self.write(Action::Draft, write).await)
    }

    pub async fn send(&self, write: Write) -> Result<Edited> {
        let action = if write.seq.is_some() { Action::Reply } else { Action::Send };
        Edited::or_rejected(self.write(action, write).await)
    }

    pub async fn mark_message(&self, MarkMessage { seq, mark }: MarkMessage) -> Result<Edited> {
        let wish = Wish { mark: Some(mark), ..Wish::default() };
        Edited::or_rejected(
            self.ask(Action::Mark, self.source_of(seq).await?, Some(seq), wish).await,
        )
    }

    async fn write(
        &self,
        action: Action,
        Write { text, seq, all, source, to, subject }: Write,
    ) -> Result<Edited> {
        let invalid = |problem: String| Err(Error::Invalid(problem));
        let (to, subject) = (to.unwrap_or_default().0, subject.unwrap_or_default());
        let source = match seq {
            Some(_) if !(to.is_empty() && subject.is_empty()) => {
                return invalid("an answer's recipients and subject follow from its message; leave out to and subject".into());
            }
            Some(seq) => self.source_of(seq).await?,
            None if to.is_empty() || subject.trim().is_empty() => {
                return invalid(
                    "give the seq of a message to answer, or source, to and subject".into(),
                );
            }
            None if to.concat().matches('@').count() > MOST_RECIPIENTS => {
                return invalid(format!("to takes {MOST_RECIPIENTS} addresses at most"));
            }
            None if subject.chars().count() > SUBJECT_CHARS
                || subject.contains(char::is_control) =>
            {
                return invalid(format!(
                    "subject must be one line of up to {SUBJECT_CHARS} characters"
                ));
            }
            None => self.sender(action, source.as_deref())?,
        };
        let wish = Wish {
            text: as_sent(&text)?,
            all: all == Some(true),
            to,
            subject: text::one_line(&subject),
            mark: None,
        };
        self.ask(action, source, seq, wish).await
    }

    async fn source_of(&self, seq: i64) -> Result<&SourceSpec> {
        let name = self.message(seq).await?.source;
        self.visible()
            .find(|source| source.name == name)
            .ok_or_else(|| Error::NotFound(format!("there is no source {name}")))
    }

    /// The source that is named, or else the only one that permits the action.
    fn sender(&self, action: Action, named: Option<&str>) -> Result<&SourceSpec> {
        match (named, &Vec::from_iter(self.visible().filter(|it| it.permits.is_on(action)))[..]) {
            (Some(name), _) => self.select_one(name),
            (None, [only]) => Ok(only),
            (None, []) => Err(Error::Forbidden(format!(
                "no source permits it; the owner can set actions.{action}"
            ))),
            (None, several) => {
                let names = Vec::from_iter(several.iter().map(|it| &*it.name)).join(", ");
                Err(Error::Invalid(format!("give source, as one of: {names}")))
            }
        }
    }

    async fn ask(
        &self,
        action: Action,
        source: &SourceSpec,
        seq: Option<i64>,
        wish: Wish,
    ) -> Result<Edited> {
        self.scope().require(Can::Act)?;
        source.check_permits(action)?;
        let facts = Facts::new(action, Origin::Agent, self.caller().into(), self.clock().now())?;
        let facts =
            Facts { wish, via: self.reader(), consumer: self.scope().consumer.clone(), ..facts };
        let id = self.engine.add_entry(&source.name, seq, None, &facts).await?;
        Ok(self.engine.see_through(&source.name, id).await?.result())
    }
}

impl SourceSpec {
    pub(super) fn check_permits(&self, action: Action) -> Result<()> {
        let name = &self.name;
        match self.why_off() {
            Some(why) => Err(Error::Forbidden(format!("source {name} is switched off: {why}"))),
            None if self.permits.is_on(action) => Ok(()),
            None => Err(Error::Forbidden(format!(
                "source {name} does not permit it; the owner can set actions.{action}"
            ))),
        }
    }
}

impl Engine {
    /// Returns an entry once it has come to rest, or as it is when that takes another process too long.
    pub(super) async fn see_through(&self, source: &str, id: i64) -> Result<Entry> {
        let (mut watch, is_served) = (self.store.watch([source]), self.is_served().await?);
        let has_no_worker = !is_served && !self.settings.is_in_a_job;
        if has_no_worker && sources_that_act(&self.settings).contains(&source) {
            // Apart from the caller, who may leave in the middle of a send.
            let (engine, queue) = (self.clone(), Queue::new(&ACT, source));
            tokio::spawn(async move { engine.finish(&queue, 0..=id).await }).await??;
        }
        let deadline = time::after(self.clock.now(), PATIENCE);
        loop {
            let entry = self
                .entry(id)
                .await?
                .ok_or_else(|| Error::NotFound(format!("action {id} has been erased")))?;
            let is_at_rest = !entry.facts.state.is_under_way() && entry.facts.is_told
                || entry.facts.retry_at.is_some();
            if is_at_rest || has_no_worker || self.clock.now() >= deadline {
                return Ok(entry);
            }
            tokio::select! {
                () = watch.changed() => {}
                () = self.clock.sleep_until(deadline) => {}
            }
        }
    }

    /// Carries out what a job asks for until it has `ended`, unless a daemon does.
    pub(crate) async fn act_for_a_job(&self, ended: &CancellationToken) -> Result<()> {
        let queues = Vec::from_iter(
            sources_that_act(&self.settings).into_iter().map(|key| Queue::new(&ACT, key)),
        );
        try_join_all(queues.iter().map(|queue| self.keep_working(queue, true, ended)))
            .await
            .map(drop)
    }

    /// Sends a job's answer, which its `reply: true` permits. Those before it in its conversation get
    /// another try first, so that they are read in order.
    pub(crate) async fn queue_reply(
        &self,
        source: &SourceSpec,
        run: &JobRun,
        letter: Letter,
    ) -> Result<()> {
        for row in self.store.outbox(vec![source.name.clone()], i64::MAX, LOOKED_BACK).await? {
            let mut earlier = Entry::read(row)?;
            if earlier.letter().is_some_and(|it| it.place == letter.place)
                && earlier.facts.retry_at.take().is_some()
            {
                self.save_entry(&mut earlier).await?;
            }
        }
        let facts = Facts::new(
            Action::Reply,
            Origin::JobReply,
            format!("job {}", run.job),
            self.clock.now(),
        )?;
        let facts = Facts {
            state: State::Queued,
            recipients: letter.to.clone(),
            deed: Some(Deed::Send(letter)),
            ..facts
        };
        self.add_entry(&source.name, run.answers_seq, Some(format!("run {}", run.id)), &facts)
            .await?;
        self.finish(&Queue::new(&ACT, &source.name), ALL).await
    }
}
