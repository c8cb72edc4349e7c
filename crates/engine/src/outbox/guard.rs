//! Decides what is refused, what waits for a person, and what goes at once. It relies on no model.

use std::{fs, io, path::Path, sync::LazyLock, time::Duration};

use regex::Regex;
use serde_json::Value;
use tidings_content::codes;
use tidings_core::{
    Glob, Note, Record,
    actions::{Action, Actions, Deed, Leave, Letter, Original, Target},
    chat::Channel,
    conversation::{AUTOMATED_KEY, is_set},
    guardrail::SENDER_FAILED_KEY,
    time,
};

use super::entry::{Entry, State};
use crate::{
    Engine, Error, Result, SourceSpec, access::TOKEN_PREFIX, inbox::body, storage::StoreError,
};

const KNOWN_FOR: Duration = Duration::from_hours(3 * 365 * 24);
/// Longer than any code is good.
const WITHHELD_FOR: Duration = Duration::from_hours(7 * 24);
/// Of one source. Past it, more are refused, so that the owner's queue stays readable.
const MOST_WAITING: u32 = 200;
/// A shorter secret would be found in any text.
const SHORTEST_SECRET: usize = 6;

/// What the guard will need to know of a record. Both kinds are hashes, so they outlive its erasure.
pub(crate) fn notes_on(record: &Record) -> impl Iterator<Item = Note> {
    let known =
        record.written_to.iter().map(|address| Note::new(key("wrote", address), "", KNOWN_FOR));
    known.chain(
        record.withheld.iter().map(|code| Note::new(key("withheld", code), "", WITHHELD_FOR)),
    )
}

fn key(kind: &str, value: &str) -> String {
    format!("{kind}:{}", &blake3::hash(value.as_bytes()).to_hex()[..32])
}

impl Engine {
    /// Makes a deed of what was asked, and gives it its next state. `Forbidden` is a refusal.
    pub(super) async fn guard(
        &self,
        entry: &mut Entry,
        source: &SourceSpec,
        actions: &dyn Actions,
    ) -> Result<()> {
        let (action, now) = (entry.facts.action, self.clock.now());
        let original = match entry.row.seq {
            Some(seq) => Some(self.original(seq).await?),
            None => None,
        };
        let deed = deed(entry, original.as_ref(), actions).map_err(Error::Forbidden)?;
        actions.steps(&deed).map_err(Error::Forbidden)?;
        if let Some(letter) = deed.letter() {
            entry.facts.recipients = actions.recipients(letter);
            entry.facts.strangers = self.strangers(source, &entry.facts.recipients).await?;
        }
        entry.facts.deed = Some(deed);
        entry.facts.wish.text.clear();
        self.check_text(entry).await?;

        let is_allowed = source.permits.leave(action) == Leave::Allow;
        let (leaves, answered) = (
            matches!(action, Action::Reply | Action::Send),
            original.filter(|_| action == Action::Reply),
        );
        if is_allowed
            && answered.as_ref().is_some_and(|it| {
                is_set(&it.metadata, AUTOMATED_KEY) || !it.fact("list_id").is_empty()
            })
        {
            return Err(Error::Forbidden(
                "automated mail and lists are not answered unasked; make a draft".into(),
            ));
        }
        let (cap, an_hour_ago) = (
            source.permits.cap(action),
            time::before(entry.row.created_at, Duration::from_hours(1)),
        );
        let (used, waiting) =
            self.store.outbox_use(source.name.clone(), action.to_string(), an_hour_ago).await?;
        let why_wait = match () {
            () if !is_allowed => format!("actions.{action} is ask"),
            () if leaves && !entry.facts.strangers.is_empty() => {
                "the owner has neither written to nor listed every recipient".into()
            }
            () if answered.as_ref().is_some_and(has_failed_verification) => {
                "the sender of the mail that it answers has failed verification".into()
            }
            () if used >= cap => format!("actions.max_per_hour.{action} of {cap} is used up"),
            () => {
                (entry.row.counts_as, entry.facts.decided_at) = (Some(action.to_string()), now);
                entry.facts.enter(State::Queued, None, now);
                return Ok(());
            }
        };
        if waiting >= MOST_WAITING {
            return Err(Error::Forbidden(format!(
                "{MOST_WAITING} actions of {} wait for the owner already",
                source.name
            )));
        }
        entry.facts.enter(State::Waiting, Some(why_wait), now);
        Ok(())
    }

    /// Refuses a text that holds a secret or a withheld code, and takes it out of the entry.
    pub(super) async fn check_text(&self, entry: &mut Entry) -> Result<()> {
        let Some(Letter { subject, text, to, .. }) = entry.letter() else { return Ok(()) };
        let own = if entry.row.seq.is_some() {
            text.clone()
        } else {
            format!("{}\n{subject}\n{text}", to.join("\n"))
        };
        let what = match () {
            () if self.holds_a_secret(&own)? => "one of Tidings' passwords or tokens",
            () if self.holds_a_code(&own).await? => "a sign-in code or link that was withheld",
            () => return Ok(()),
        };
        let facts = &mut entry.facts;
        (facts.deed, facts.wish, facts.recipients, facts.strangers) = Default::default();
        Err(Error::Forbidden(format!("its text holds {what}")))
    }

    fn holds_a_secret(&self, text: &str) -> Result<bool> {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!("{TOKEN_PREFIX}[0-9a-f]{{64}}")).expect("a valid pattern")
        });
        let folder = &self.settings.logins;
        let logins = secrets_of_logins(folder).map_err(|error| {
            StoreError::Failed(format!(
                "cannot check the text against {}: {error}; check who owns it",
                folder.display()
            ))
        })?;
        let squashed = |text: &str| text.replace(char::is_whitespace, "").to_lowercase();
        let text = squashed(text);
        let secrets =
            self.settings.secrets.iter().map(|it| it.expose()).chain(logins.iter().map(|it| &**it));
        Ok(TOKEN.is_match(&text)
            || secrets.map(squashed).any(|it| it.len() >= SHORTEST_SECRET && text.contains(&it)))
    }

    async fn holds_a_code(&self, text: &str) -> Result<bool> {
        let keys = Vec::from_iter(codes::candidates(text).iter().map(|code| key("withheld", code)));
        for source in self.settings.sources.iter().filter(|_| !keys.is_empty()) {
            if !self.store.notes(&source.name, keys.clone()).await?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn strangers(&self, source: &SourceSpec, recipients: &[String]) -> Result<Vec<String>> {
        // There a listed person has spoken to the bot.
        if source.channel == Channel::Live {
            return Ok(Vec::new());
        }
        let known = self
            .store
            .notes(&source.name, recipients.iter().map(|it| key("wrote", it)).collect())
            .await?;
        let listed =
            Vec::from_iter(source.permits.recipients.0.iter().flat_map(|it| Glob::new(it.trim())));
        let is_stranger = |it: &&String| {
            !known.contains_key(&key("wrote", it)) && !listed.iter().any(|glob| glob.matches(it))
        };
        Ok(recipients.iter().filter(is_stranger).cloned().collect())
    }

    async fn original(&self, seq: i64) -> Result<Original> {
        let message = self.store.message(seq).await?;
        let message =
            message.ok_or_else(|| Error::Forbidden(format!("message {seq} has expired")))?;
        Ok(Original {
            body: body(&message.record_type, &message.content, &message.metadata).into(),
            raw: self.store.raw(seq).await?.unwrap_or_default(),
            date: message
                .timestamp
                .to_zoned_datetime(self.settings.zone.clone())
                .strftime("%-d %b %Y at %H:%M")
                .to_string(),
            id: message.id,
            handle: message.handle.unwrap_or_default(),
            thread: message.thread.unwrap_or_default(),
            metadata: message.metadata,
        })
    }
}

fn deed(
    Entry { facts, .. }: &Entry,
    original: Option<&Original>,
    actions: &dyn Actions,
) -> Result<Deed, String> {
    let wish = &facts.wish;
    let letter = match (original, wish.mark) {
        (Some(it), Some(mark)) => {
            let target = Target {
                id: it.id.clone(),
                handle: it.handle.clone(),
                message_id: it.fact("message_id").into(),
            };
            return Ok(Deed::Mark(target, mark));
        }
        (Some(original), None) => actions.answer(original, wish.all)?,
        (None, _) => actions.address(&wish.to, &wish.subject)?,
    };
    let letter = Letter { text: wish.text.clone(), ..letter };
    Ok(if facts.action == Action::Draft { Deed::Draft(letter) } else { Deed::Send(letter) })
}

/// A mail that no server has judged, as one from within the same house, has not failed.
fn has_failed_verification(mail: &Original) -> bool {
    is_set(&mail.metadata, SENDER_FAILED_KEY)
        || tidings_content::mail::has_only_failed_checks(&mail.raw)
        || !matches!(mail.fact("unverified_reason"), "" | "no verdict")
}

/// They are read each time, since they are renewed.
fn secrets_of_logins(folder: &Path) -> io::Result<Vec<String>> {
    let files = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        files => files?,
    };
    let mut secrets = Vec::new();
    for file in files {
        let path = file?.path();
        if path.extension().is_some_and(|ending| ending == "json") {
            // A damaged login opens nothing.
            let login: Value = serde_json::from_slice(&fs::read(path)?).unwrap_or_default();
            let fields = ["access_token", "refresh_token", "key"];
            secrets.extend(fields.iter().filter_map(|field| login[field].as_str().map(Into::into)));
        }
    }
    Ok(secrets)
}
