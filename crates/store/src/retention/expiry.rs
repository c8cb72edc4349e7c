//! Which of a source's messages are past their time.

use std::time::Duration;

use jiff::Timestamp;
use tidings_core::time;

use super::{cleanup::Round, policy::Kept};
use crate::delivery::reminders;
use crate::{
    Lane, Result, Store,
    backend::{
        Region,
        sql::{AnyOf, values},
    },
    delivery::claims,
    documents::blocks,
    log::messages,
};

/// The longest that a default keeps a message for a consumer in use.
const HELD_FOR: Duration = Duration::from_hours(365 * 24);
/// How long before unread messages expire that is announced.
const NOTICE: Duration = Duration::from_hours(24);
/// A consumer that was in use this recently is still told of what it is about to lose.
const LATELY: Duration = Duration::from_hours(7 * 24);
const WALKED_AT_ONCE: usize = 2000;

/// What a cleanup has found of one source's unread messages.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct UnreadExpiry {
    pub source: String,
    pub expired: u64,
    /// How many will expire within `notice`. They wait for [`Store::note_warning`], and then for that long.
    pub expiring: u64,
    pub notice: Duration,
    /// Whether anyone would miss them: the time is the owner's word, or a consumer in use has not read them.
    pub matters: bool,
    through: i64,
}

impl Store {
    /// Notes that the owner has been told of what is expiring.
    pub async fn note_warning(&self, expiry: &UnreadExpiry) -> Result<()> {
        let (source, through) = (expiry.source.clone(), expiry.through);
        self.write(&[], move |tx| {
            let (sql, now) =
                ("UPDATE policies SET warned_seq = $2, warned_at = $3 WHERE subject = $1", tx.now);
            tx.execute(sql, &values![source, through, now]).map(drop)
        })
        .await
    }

    /// Removes a source's expired messages, and returns how many.
    pub(super) async fn expire(
        &self,
        source: &str,
        kept: &Kept,
        round: Round,
    ) -> Result<(u64, UnreadExpiry)> {
        let (name, is_owners_word) = (source.to_owned(), kept.said_by.is_some());
        let readers = self.read(move |tx| {
            let in_use = claims::in_use(tx, &name, round.witnessed)?;
            let was_in_use =
                !claims::in_use(tx, &name, time::before(round.witnessed, LATELY))?.is_empty();
            let is_in_use = !in_use.is_empty();
            let readers = if is_in_use { in_use } else { claims::in_use_or_not(tx, &name)? };
            Ok((claims::first_unread(tx, &readers)?, readers, is_in_use, was_in_use))
        });
        let (first_unread, readers, is_in_use, was_in_use) = readers.await?;
        let read_through = first_unread.map_or(i64::MAX, |seq| seq - 1);
        let held_after = if is_in_use && !is_owners_word { read_through } else { i64::MAX };

        let notice = NOTICE.min(kept.keep_for);
        // A warning that lies ahead was given under a wrong clock.
        let warned_seq = if kept.warned_at > round.now { 0 } else { kept.warned_seq };
        let is_notice_running = warned_seq > 0 && time::between(kept.warned_at, round.now) < notice;
        let may_go = match round.waits_for_notice {
            true if is_notice_running => read_through,
            true => read_through.max(warned_seq),
            false => i64::MAX,
        };
        let through =
            self.due_at(round, Duration::ZERO, source, kept, held_after).await?.min(may_go);
        let soon = if is_notice_running {
            0
        } else {
            self.due_at(round, notice, source, kept, held_after).await?
        };

        let expired = self.most_unread(readers.clone(), through).await?;
        let removed = self.remove_messages(source, through).await?;
        let (name, referred_by) = (source.to_owned(), time::before(round.as_of, kept.keep_for));
        self.write(&[Region::Log], move |tx| blocks::expire(tx, &name, referred_by)).await?;
        let (expiring, matters) =
            (self.most_unread(readers, soon).await?, is_owners_word || was_in_use);
        Ok((
            removed,
            UnreadExpiry {
                source: source.to_owned(),
                expired,
                expiring,
                notice,
                matters,
                through: soon,
            },
        ))
    }

    /// The last seq that has expired so long after a round, if those after `held_after` wait for a reader.
    async fn due_at(
        &self,
        round: Round,
        later: Duration,
        source: &str,
        kept: &Kept,
        held_after: i64,
    ) -> Result<i64> {
        let (at, witnessed) =
            (time::after(round.as_of, later), time::after(round.witnessed, later));
        let due = self.last_stored_by(source, time::before(at, kept.keep_for), held_after).await?;
        let overdue = self
            .last_stored_by(source, time::before(witnessed, kept.keep_for.max(HELD_FOR)), i64::MAX)
            .await?;
        let source = source.to_owned();
        Ok(due.max(overdue).min(self.read(move |tx| reminders::last_to_expire(tx, &source)).await?))
    }

    /// How many messages up to a seq the reader that is furthest behind has not acknowledged.
    async fn most_unread(&self, readers: Vec<Lane>, seq: i64) -> Result<u64> {
        self.read(move |tx| {
            Ok(claims::unread_through(tx, &readers, seq)?.into_iter().max().unwrap_or(0))
        })
        .await
    }

    /// The last seq, up to `most`, of the oldest messages that were all stored by a time.
    ///
    /// One that is dated ahead was stored under a wrong clock. It holds nothing up, and goes with the next.
    async fn last_stored_by(&self, source: &str, stored_by: Timestamp, most: i64) -> Result<i64> {
        let (mut last, mut after) = (0, 0);
        loop {
            let source = source.to_owned();
            let page = self.read(move |tx| {
                let seqs = messages::seqs_after(tx, &source, after, WALKED_AT_ONCE)?;
                let sql = "SELECT seq, created_at FROM messages WHERE seq = ANY($1)";
                Ok((tx.all::<(i64, Timestamp)>(sql, &values![AnyOf(&seqs)])?, tx.now))
            });
            let (mut page, now) = page.await?;
            page.sort_unstable();
            for &(seq, created_at) in &page {
                if seq > most || (created_at > stored_by && created_at <= now) {
                    return Ok(last);
                }
                (last, after) = (if created_at <= stored_by { seq } else { last }, seq);
            }
            if page.len() < WALKED_AT_ONCE {
                return Ok(last);
            }
        }
    }
}
