//! The one transaction that adds to the log.

use std::{cmp::Ordering, collections::HashMap, time::Duration};

use jiff::{Timestamp, tz::TimeZone};
use tidings_core::{Note, Part, Priority, conversation::Turn, time};

use super::skips;
use crate::{
    Attachment, Fence, NewDrop, Result, RunKey, SourceState, Store, StoreError,
    backend::{
        Region,
        sql::{AnyOf, Tx, columns, values},
    },
    delivery::consumers,
    documents::blocks,
    log::{amending, drops, notes, parts, runs, sources, threads},
    tasks::queue,
};

/// A sighting is rewritten no more often than this, so re-listing a feed costs no writes.
pub(crate) const SIGHTING_SLACK: Duration = Duration::from_hours(24);
/// In place of the hash of a record that its author has deleted. No copy of it is news again.
pub(crate) const ERASED: &[u8] = b"erased";
/// The most bytes of a commit that shares its transaction.
const SMALL_BYTES: u64 = 64 << 10;

const REPLACE_SIGHTING: &str = "ON CONFLICT (source, id) DO UPDATE SET revision = excluded.revision,
    seq = excluded.seq, hash = excluded.hash, version = excluded.version, seen_at = excluded.seen_at";

/// A record that has been cleaned and has passed the guardrail.
#[derive(Debug, Clone, Default)]
pub struct NewMessage {
    pub id: String,
    pub record_type: String,
    pub summary: String,
    pub content: String,
    pub raw: Option<Vec<u8>>,
    pub timestamp: Timestamp,
    /// When its service took it in, unless that is its timestamp.
    pub arrived_at: Option<Timestamp>,
    /// A JSON object.
    pub metadata: String,
    pub thread: Option<String>,
    /// As in a [`Record`](tidings_core::Record).
    pub known_as: Vec<String>,
    pub follows: Vec<String>,
    /// For a mail, the address that it is from.
    pub sender: Option<String>,
    pub turn: Option<Turn>,
    pub handle: Option<String>,
    pub parts: Vec<Part>,
    /// Those that it refers to.
    pub blocks: Vec<Attachment>,
    pub priority: Priority,
    pub quiet: bool,
    pub version: Option<String>,
    /// Equal for two records of one id exactly when the later one brings no news.
    pub hash: Vec<u8>,
    pub revises: Revises,

    /// Equal for two copies of one item under different ids. It is remembered among the ids, and is like none.
    pub essence: Option<String>,
    /// The kind of task to queue for it, if it is stored.
    pub task: Option<&'static str>,
}

/// When a record whose id is known is news.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Revises {
    #[default]
    ByHash,
    /// Likewise, but a stored hash of another kind proves nothing, and the stored content decides.
    ByGist,
    /// It is an original, whose hash serves only to compare its edits with.
    Never,
}

impl NewMessage {
    pub(crate) fn size(&self) -> u64 {
        let Self { summary, content, metadata, raw, parts, .. } = self;
        let attached: usize = parts.iter().map(Part::size).sum();
        (summary.len()
            + content.len()
            + metadata.len()
            + raw.as_ref().map_or(0, Vec::len)
            + attached) as u64
    }
}

/// Everything that one batch changes. All of it is written, or none.
#[derive(Debug, Clone)]
pub struct Commit {
    pub run: RunKey,
    pub messages: Vec<NewMessage>,
    /// The reason for each item that was passed over.
    pub skipped: Vec<&'static str>,
    pub notes: Vec<Note>,
    pub drops: Vec<NewDrop>,
    /// Whether whoever has read all of the source so far counts as having read these too.
    pub is_history: bool,
    /// Tidings' own words, which may use the room that is kept from others.
    pub is_own: bool,
    pub cursor: Option<CursorMove>,
    pub fence: Option<Fence>,
}

impl Commit {
    /// One that changes nothing yet.
    pub fn new(run: RunKey) -> Self {
        Self {
            run,
            messages: Vec::new(),
            skipped: Vec::new(),
            notes: Vec::new(),
            drops: Vec::new(),
            is_history: false,
            is_own: false,
            cursor: None,
            fence: None,
        }
    }

    fn size(&self) -> u64 {
        self.messages.iter().map(NewMessage::size).sum()
    }

    /// One with a cursor or a fence can be refused, which must not undo the others.
    fn can_share(&self) -> bool {
        self.cursor.is_none()
            && self.fence.is_none()
            && self.messages.iter().all(|message| message.blocks.is_empty())
            && self.drops.iter().all(|dropped| dropped.held.is_none())
            && self.size() <= SMALL_BYTES
    }
}

/// A new cursor, to be stored only if the old one is still in place.
#[derive(Debug, Clone)]
pub struct CursorMove {
    pub from: Option<String>,
    pub to: String,
}

/// The memory of an id, which outlives its messages.
#[derive(Clone)]
struct Sighting {
    revision: u32,
    seq: i64,
    hash: Vec<u8>,
    version: Option<String>,
    seen_at: Timestamp,
}
columns!(Sighting: revision, seq, hash, version, seen_at);

/// Where a message goes in the log.
struct Place {
    seq: i64,
    ordinal: u64,
    revision: u32,
    size: u64,
}

impl Store {
    /// Appends what is new or changed, moves the cursor, and returns how many were appended.
    pub async fn commit(&self, commit: Commit) -> Result<u64> {
        self.commit_all(vec![commit]).await
    }

    /// The same for several sources, in one transaction.
    pub async fn commit_all(&self, commits: Vec<Commit>) -> Result<u64> {
        if let bytes @ 1.. = commits.iter().filter(|commit| !commit.is_own).map(Commit::size).sum()
        {
            self.check_room(bytes)?;
        }
        let serve = async |store: Self, commits| store.commit_each(commits).await;
        match <[Commit; 1]>::try_from(commits) {
            Ok([commit]) if commit.can_share() => {
                self.in_company(commit.run.source.clone(), commit, serve).await
            }
            Ok(commit) => Ok(self.commit_each(commit.into()).await?.iter().sum()),
            Err(commits) => Ok(self.commit_each(commits).await?.iter().sum()),
        }
    }

    /// One transaction, and how many each of its commits appended.
    async fn commit_each(&self, commits: Vec<Commit>) -> Result<Vec<u64>> {
        let has_history = commits.iter().any(|commit| commit.is_history);
        let regions: &[Region] =
            if has_history { &[Region::Log, Region::Deliveries] } else { &[Region::Log] };
        let work = move |tx: &mut Tx| {
            let mut counts = Vec::new();
            for of_one_run in commits.chunk_by(|a, b| a.run == b.run) {
                counts.extend(apply(tx, &of_one_run[0].run, of_one_run)?);
            }
            Ok((counts, commits))
        };
        let (counts, commits) = self.write(regions, work).await?;
        // Freeing a batch takes an eighth of the time of writing it, and the next need not wait for that.
        tokio::spawn(async move { drop(commits) });
        Ok(counts)
    }
}

fn apply(tx: &mut Tx, run: &RunKey, commits: &[Commit]) -> Result<Vec<u64>> {
    let source = &run.source;
    let mut state = sources::find_or_add(tx, source)?;
    for commit in commits {
        if let Some(fence) = &commit.fence {
            tx.check(fence)?;
        }
        if let Some(CursorMove { from, to }) = &commit.cursor {
            if state.cursor != *from {
                let problem = format!("the cursor of {source} was moved during the run");
                return Err(StoreError::Superseded(problem));
            }
            state.cursor = Some(to.clone());
        }
        state.dropped += commit.drops.len() as u64;
        skips::count(tx, source, &commit.skipped)?;
        notes::save(tx, source, &commit.notes)?;
        drops::note(tx, source, &commit.drops)?;
    }
    let messages: Vec<_> = commits.iter().flat_map(|commit| &commit.messages).collect();
    let before = state.head_ordinal;
    let mut is_news = append(tx, run, &messages, &mut state)?.into_iter();
    if commits.iter().all(|commit| commit.is_history) {
        consumers::pass_over(tx, source, before, &state)?;
    }
    let news_in =
        |commit: &Commit| is_news.by_ref().take(commit.messages.len()).map(u64::from).sum::<u64>();
    let counts: Vec<u64> = commits.iter().map(news_in).collect();
    let appended = counts.iter().sum();
    sources::save(tx, source, &state)?;
    runs::count(tx, run, commits, appended)?;
    if appended > 0 {
        tx.announce(source)?;
    }
    Ok(counts)
}

/// Says of each message whether it was news, and so was appended.
pub(crate) fn append(
    tx: &mut Tx,
    run: &RunKey,
    batch: &[&NewMessage],
    state: &mut SourceState,
) -> Result<Vec<bool>> {
    let source = run.source.as_str();
    if batch.is_empty() {
        return Ok(Vec::new());
    }
    let ids: Vec<&str> = batch
        .iter()
        .flat_map(|message| message.essence.as_deref().into_iter().chain([message.id.as_str()]))
        .collect();
    let sql = format!(
        "SELECT id, {} FROM sightings WHERE source = $1 AND id = ANY($2)",
        Sighting::COLUMNS
    );
    let stored: HashMap<String, Sighting> =
        tx.all(&sql, &values![source, AnyOf(&ids)])?.into_iter().collect();

    let now = tx.now;
    let mut seq = tx.counter("seq")?;
    let mut sighted: HashMap<&str, Sighting> = HashMap::with_capacity(batch.len());
    let mut placed = Vec::with_capacity(batch.len());
    let mut is_news = vec![false; batch.len()];
    for (&message, is_news) in batch.iter().zip(&mut is_news) {
        let last = sighted.get(message.id.as_str()).or_else(|| stored.get(&message.id));
        let essence = message.essence.as_deref().filter(|_| last.is_none());
        let copy = essence.and_then(|essence| sighted.get(essence).or_else(|| stored.get(essence)));
        if let Some(first) =
            copy.or(last).filter(|_| message.sender.is_some() && message.handle.is_some())
        {
            amending::relocate(tx, first.seq, message)?;
        }
        if copy.is_some() {
            continue;
        }
        let version = message.version.clone().or_else(|| last?.version.clone());
        let sighting = match last {
            Some(last) if last.hash == ERASED => continue,
            Some(last)
                if message.revises != Revises::ByHash
                    && last.hash.len() != message.hash.len()
                    && !is_older(&version, &last.version)
                    && (message.revises == Revises::Never
                        || says_no_other(tx, last.seq, message)?) =>
            {
                Sighting { version, seen_at: now, hash: message.hash.clone(), ..*last }
            }
            Some(last)
                if last.hash == message.hash
                    || message.revises == Revises::Never
                    || is_older(&version, &last.version) =>
            {
                let version =
                    if is_older(&version, &last.version) { last.version.clone() } else { version };
                if version == last.version && time::between(last.seen_at, now) < SIGHTING_SLACK {
                    continue;
                }
                Sighting { version, seen_at: now, hash: last.hash.clone(), ..*last }
            }
            _ => {
                (seq, *is_news) = (seq + 1, true);
                let revision = last.map_or(1, |last| last.revision.saturating_add(1));
                placed.push((message, place(message, seq, revision, state)));
                Sighting { revision, seq, hash: message.hash.clone(), version, seen_at: now }
            }
        };
        // A gist changes, and its essence with it.
        let essence =
            essence.or(message.essence.as_deref().filter(|_| message.revises == Revises::ByGist));
        sighted.extend(essence.map(|essence| (essence, sighting.clone())));
        sighted.insert(&message.id, sighting);
    }

    for (message, &is_news) in batch.iter().zip(&is_news) {
        blocks::attach(tx, &message.blocks, is_news)?;
    }
    insert_messages(tx, source, &placed)?;
    let tasks = placed.iter().filter_map(|(message, at)| Some((at.seq, message.task?)));
    queue::for_messages(tx, run, &tasks.collect::<Vec<_>>())?;
    // An upsert costs PostgreSQL twice what an insert does, and most ids are new.
    let (known, new) = sighted.into_iter().partition(|(id, _)| stored.contains_key(*id));
    save_sightings(tx, source, new, "")?;
    save_sightings(tx, source, known, REPLACE_SIGHTING)?;
    let aliases = placed.iter().flat_map(|(message, at)| {
        message.known_as.iter().map(|name| (threads::alias(name), at.seq))
    });
    let aliases: HashMap<String, i64> = aliases.collect();
    let named = |seq| Sighting { revision: 0, seq, hash: Vec::new(), version: None, seen_at: now };
    save_sightings(
        tx,
        source,
        aliases.iter().map(|(id, &seq)| (&**id, named(seq))).collect(),
        REPLACE_SIGHTING,
    )?;
    tx.set_counter("seq", seq)?;
    Ok(is_news)
}

/// Also if the stored message has expired.
fn says_no_other(tx: &mut Tx, seq: i64, message: &NewMessage) -> Result<bool> {
    let sql = "SELECT summary, content FROM messages WHERE seq = $1";
    let stored: Vec<(String, String)> = tx.all(sql, &values![seq])?;
    Ok(stored
        .iter()
        .all(|(summary, content)| *summary == message.summary && *content == message.content))
}

fn place(message: &NewMessage, seq: i64, revision: u32, state: &mut SourceState) -> Place {
    let size = message.size();
    state.head_seq = seq;
    state.head_ordinal += 1;
    state.bytes += size;
    if !message.quiet {
        state.waking_seqs[message.priority as usize] = seq;
    }
    Place { seq, ordinal: state.head_ordinal, revision, size }
}

fn insert_messages(tx: &mut Tx, source: &str, placed: &[(&NewMessage, Place)]) -> Result<()> {
    let now = tx.now;
    let has_parts: Vec<bool> = placed.iter().map(|(m, _)| !m.parts.is_empty()).collect();
    let joined =
        threads::join(tx, source, &Vec::from_iter(placed.iter().map(|&(message, _)| message)))?;
    let rows = placed.iter().zip(&has_parts).zip(&joined).map(|(((m, at), has_parts), thread)| {
        Vec::from(values![
            at.seq,
            source,
            at.ordinal,
            at.revision,
            at.size,
            now,
            m.id,
            m.timestamp,
            m.priority,
            m.quiet,
            *has_parts,
            *thread,
            m.record_type,
            m.summary,
            m.handle,
            m.metadata,
            m.content,
            m.arrived_at,
            m.sender,
            m.turn
        ])
    });
    let columns = "seq, source, ordinal, revision, size, created_at, id, timestamp, priority,
        quiet, has_parts, thread, record_type, summary, handle, metadata, content, arrived_at, sender, turn";
    tx.db.insert("messages", columns, &rows.collect::<Vec<_>>(), "")?;

    let spoken = placed.iter().zip(joined).filter_map(|((m, at), thread)| {
        Some((thread?, (m.timestamp.min(m.arrived_at.unwrap_or(m.timestamp)), at.seq), m.turn?))
    });
    threads::note(tx, source, spoken.collect())?;

    let originals = placed.iter().filter(|(m, _)| m.raw.is_some());
    let rows: Vec<_> = originals.map(|(m, at)| values![at.seq, m.raw].into()).collect();
    tx.db.insert("originals", "seq, raw", &rows, "")?;
    placed.iter().try_for_each(|(m, at)| parts::insert(tx, at.seq, &m.parts))
}

fn save_sightings(
    tx: &mut Tx,
    source: &str,
    mut sighted: Vec<(&str, Sighting)>,
    then: &str,
) -> Result<()> {
    // In key order, the index is filled page by page.
    sighted.sort_unstable_by_key(|&(id, _)| id);
    let rows = sighted.iter().map(|(id, s)| {
        Vec::from(values![source, *id, s.revision, s.seq, s.hash, s.version, s.seen_at])
    });
    let columns = format!("source, id, {}", Sighting::COLUMNS);
    tx.db.insert("sightings", &columns, &rows.collect::<Vec<_>>(), then)
}

/// Compares versions as times if both are, else as dotted numbers. Others, such as hashes, have
/// no order, and guessing one would lose a change.
fn is_older(version: &Option<String>, stored: &Option<String>) -> bool {
    let (Some(version), Some(stored)) = (version, stored) else { return false };
    let as_time = |text: &str| time::parse_timestamp(text, &TimeZone::UTC).ok();
    let as_numbers = |text: &str| -> Option<Vec<u128>> {
        text.trim_start_matches('v').split('.').map(|part| part.parse().ok()).collect()
    };
    let order = match (as_numbers(version), as_numbers(stored)) {
        (Some(a), Some(b)) if a.len() == 1 && b.len() == 1 => Some(a.cmp(&b)),
        (a, b) => {
            let by_time = as_time(version).zip(as_time(stored)).map(|(a, b)| a.cmp(&b));
            by_time.or_else(|| Some(a?.cmp(&b?)))
        }
    };
    order == Some(Ordering::Less)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_only_where_the_order_is_plain() {
        for (version, stored, expected) in [
            ("9", "10", true),
            ("10", "9", false),
            ("10", "10", false),
            ("v1.9.0", "v1.10.0", true),
            ("1700000000.5", "1700000000.25", false),
            ("2026-03-14T10:00:00+02:00", "2026-03-14T09:00:00Z", true),
            ("3fa9", "b210", false),
        ] {
            let older = is_older(&Some(version.into()), &Some(stored.into()));
            assert_eq!(older, expected, "{version} against {stored}");
        }
    }
}
