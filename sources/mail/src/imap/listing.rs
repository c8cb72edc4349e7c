//! Works out, once a run, which mails of a mailbox are new.

use std::{collections::VecDeque, time::Duration};

use jiff::Timestamp;
use tidings_core::{SourceError, time};

use super::{
    connection::Connection,
    cursor::{History, Mark, Position, Refill},
    mailbox::Opened,
};

const DAY: Duration = Duration::from_hours(24);
/// So many old mails at once are a server's doing.
const REFILL_MAILS: usize = 10;

/// What is left to fetch from one mailbox.
pub(super) struct Listing {
    pub mailbox: String,
    pub position: Position,
    /// Oldest first.
    pub uids: VecDeque<u32>,
    /// The last mail at the time of the listing.
    pub last_uid: u32,
    /// What the position's mark will be once `uids` is empty.
    next_mark: Mark,
    /// Whether it moves the position's `history` alone.
    pub is_history: bool,
}

/// What decides where a mailbox is read from when its UIDs cannot.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub now: Timestamp,
    pub lookback: Duration,
    /// How far back mail is taken as already read. Only a source's very first run does that.
    pub history: Duration,
}

impl Listing {
    /// Lists the mailbox that is open on `connection`, and adds to `gaps` if mail may be lost.
    pub(super) async fn list(
        connection: &mut Connection,
        mailbox: &str,
        opened: &Opened,
        stored: Option<Position>,
        Start { now, lookback, history }: Start,
        gaps: &mut Vec<String>,
    ) -> Result<Self, SourceError> {
        let last_uid = connection.last_uids(opened, 1).await?.pop().unwrap_or(0);
        let window = Mark::at(time::before(now, lookback.max(DAY)));
        let mut mark = stored.and_then(|stored| stored.mark).unwrap_or(window);
        let mut position = Position {
            uidvalidity: opened.uidvalidity,
            by_mark_until: Some(last_uid),
            refill: Some(Refill {
                before: mark.arrived,
                until: time::after(now, DAY),
                is_certain: stored.is_some(),
            }),
            ..Position::default()
        };
        match stored {
            Some(stored) if stored.uidvalidity == opened.uidvalidity => position = stored,
            Some(Position { mark: Some(_), .. }) => {
                tracing::warn!(mailbox, since = %mark.arrived, "the mailbox was renumbered");
            }
            Some(_) => gaps.push(format!(
                "The cursor does not fit the UIDVALIDITY of {mailbox}, so only mail that arrived \
                 since {} is fetched.",
                mark.arrived
            )),
            None if lookback.is_zero() => {
                for (_, arrived) in after(connection, mark, last_uid).await? {
                    mark.pass(arrived, now);
                }
                position.pass(last_uid);
            }
            None => {}
        }
        position.mark = Some(mark);
        if stored.is_none() && history > lookback {
            let until = if lookback.is_zero() { now } else { window.arrived };
            position.history = Some(History { since: time::before(now, history), until, uid: 0 });
        }

        let mut uids = VecDeque::new();
        if let Some(until) = position.by_mark_until {
            let by_mark = after(connection, mark, until).await?.into_iter();
            uids.extend(by_mark.map(|(uid, _)| uid).filter(|&uid| uid > position.uid));
        }
        let by_uid_after = position.uid.max(position.by_mark_until.unwrap_or(0));
        let mut by_uid = connection.search(by_uid_after, last_uid, "").await?;
        if let Some(refill) = &mut position.refill {
            let mails = connection.arrivals(&by_uid).await?;
            let is_old = |uid: &u32| {
                mails.get(uid).and_then(|it| it.arrived).is_some_and(|it| it < refill.before)
            };
            let (old, new): (Vec<u32>, _) = by_uid.iter().partition(|uid| is_old(uid));
            if old.len() >= if refill.is_certain { 1 } else { REFILL_MAILS } {
                tracing::info!(
                    mailbox,
                    mails = old.len(),
                    "the server has put old mail back, which is no news"
                );
                if !refill.is_certain {
                    gaps.push(format!(
                        "{} mails from before {} have turned up in {mailbox} just after its set-up. They are taken \
                         for the server's refill, and left there. So is other old mail until a day passes without so many.",
                        old.len(),
                        refill.before
                    ));
                }
                if old.len() >= REFILL_MAILS {
                    refill.until = time::after(now, DAY);
                }
                (by_uid, refill.is_certain) = (new, true);
            }
        }
        position.refill.take_if(|refill| refill.until < now);
        uids.extend(by_uid);

        let mut listing = Self {
            mailbox: mailbox.to_owned(),
            position,
            uids,
            last_uid,
            next_mark: mark,
            is_history: false,
        };
        listing.finish_if_empty();
        Ok(listing)
    }

    /// What is left of the same mailbox's history, if anything. The mailbox must be open.
    pub(super) async fn history(
        &mut self,
        connection: &mut Connection,
    ) -> Result<Option<Self>, SourceError> {
        let Some(History { since, until, uid }) = self.position.history else { return Ok(None) };
        let mails = after(connection, Mark::at(since), self.last_uid).await?.into_iter();
        let uids = mails
            .filter(|&(own, arrived)| own > uid && arrived.is_some_and(|it| it < until))
            .map(|(uid, _)| uid);
        let listing =
            Self { mailbox: self.mailbox.clone(), uids: uids.collect(), is_history: true, ..*self };
        self.position.history.take_if(|_| listing.uids.is_empty());
        Ok(Some(listing).filter(|listing| !listing.uids.is_empty()))
    }

    /// Moves past the first mail.
    pub(super) fn pass(&mut self, arrived: Option<Timestamp>, now: Timestamp) {
        match (self.uids.pop_front(), &mut self.position.history) {
            (Some(uid), Some(history)) if self.is_history => {
                (history.uid, self.position.failing) = (uid, None);
            }
            (Some(uid), _) => {
                self.position.pass(uid);
                self.next_mark.pass(arrived, now);
            }
            (None, _) => {}
        }
        self.finish_if_empty();
    }

    fn finish_if_empty(&mut self) {
        if self.uids.is_empty() && self.is_history {
            self.position.history = None;
        } else if self.uids.is_empty() {
            self.position.pass(self.last_uid);
            self.position.mark = Some(self.next_mark);
        }
    }
}

/// The mails up to `last_uid` that lie after `mark`, with their times of arrival.
async fn after(
    connection: &mut Connection,
    mark: Mark,
    last_uid: u32,
) -> Result<Vec<(u32, Option<Timestamp>)>, SourceError> {
    // SINCE compares whole days, in a time zone of the server's choosing.
    let since = time::before(mark.arrived, DAY).strftime("SINCE %d-%b-%Y").to_string();
    let uids = connection.search(0, last_uid, &since).await?;
    let mails = connection.arrivals(&uids).await?;
    let mut is_after = mark.sieve();
    let dated = uids.into_iter().map(|uid| (uid, mails.get(&uid).and_then(|mail| mail.arrived)));
    Ok(dated.filter(|(_, arrived)| is_after(*arrived)).collect())
}
