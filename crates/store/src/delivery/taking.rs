//! Handing messages out.
//!
//! They are chosen, loaded and fitted to their reader in a read, which holds nobody up. The write that
//! follows only checks that they are still to be had, and records the lease.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tidings_core::time;

use super::{
    consumers::{self, Position},
    groups, holders,
    reminders::{self, REMINDER_KEY},
    standing::{self, Standing, Unread},
};
use crate::{
    Backlog, Fence, Lane, Message, Pick, Result, Store,
    backend::{
        Access,
        sql::{AnyOf, Tx, values},
    },
    log::messages::{self, BYTES_AT_ONCE, Fit},
};

/// After other processes have got there first so often, the choice is made under the lock.
const TRIES_WITHOUT_THE_LOCK: usize = 2;

/// How many of another member's messages a lease looks past.
const PASSED_AT_MOST: usize = 1000;

#[derive(Debug, Clone)]
pub struct LeaseRequest {
    /// At most one lane for each source.
    pub lanes: Vec<Lane>,
    pub limit: usize,
    pub limit_per_source: usize,
    pub duration: Duration,
    /// After this many lapses a message is a dead letter. With `None` this lease does not count.
    pub max_deliveries: Option<u32>,
    /// Takes only these. What it passes over stays unread.
    pub only: Option<Pick>,
    /// Who takes them, if some lanes are a shared group's. It leaves the other members their threads.
    pub member: Option<String>,
    pub fence: Option<Fence>,
}

impl LeaseRequest {
    fn member_in(&self, lane: &Lane) -> Option<&str> {
        self.member.as_deref().filter(|&member| member != lane.consumer)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Lease {
    /// Lapsed leases first, then new messages, each by seq.
    pub messages: Vec<Message>,
    /// Names the lease. It is empty if there are no messages.
    pub receipt: String,
    /// What is left in each lane. The losses in it are reported only this once.
    pub backlogs: Vec<Backlog>,
}

type Fits = Box<dyn FnMut(&Message) -> bool>;

/// One of the leases that are taken together.
struct Taker {
    limit: usize,
    limit_per_source: usize,
    /// Gives a test that has yet to see a message.
    fits: Box<dyn Fn() -> Fits + Send + Sync>,
}

impl Taker {
    fn of(
        request: &LeaseRequest,
        fits: impl FnMut(&Message) -> bool + Clone + Send + Sync + 'static,
    ) -> Self {
        Self {
            limit: request.limit,
            limit_per_source: request.limit_per_source.min(request.limit),
            fits: Box::new(move || Box::new(fits.clone())),
        }
    }
}

/// What a taker has room for, during one choice.
struct Hand {
    room: usize,
    per_source: usize,
    taken: HashMap<String, usize>,
    fits: Fits,
}

impl Hand {
    fn of(taker: &Taker) -> Self {
        Self {
            room: taker.limit,
            per_source: taker.limit_per_source,
            taken: HashMap::new(),
            fits: (taker.fits)(),
        }
    }

    fn takes(&mut self, message: &Message) -> bool {
        if self.room == 0 || self.taken.get(&message.source) >= Some(&self.per_source) {
            return false;
        }
        let fits = (self.fits)(message);
        // A huge message ends its lease, which bounds the memory even of one that shows only summaries.
        let is_huge = message.content.len() as u64 > BYTES_AT_ONCE;
        self.room = if fits && !is_huge { self.room - 1 } else { 0 };
        *self.taken.entry(message.source.clone()).or_default() += 1;
        fits
    }
}

struct Choice {
    standings: Vec<Standing>,
    candidates: Candidates,
    /// For each taker.
    shares: Vec<Vec<Message>>,
}

impl Store {
    /// Hands out unread messages for as long as `fits` takes them. No two leases that are live
    /// hold the same message of the same consumer.
    pub async fn lease(
        &self,
        request: LeaseRequest,
        fits: impl FnMut(&Message) -> bool + Clone + Send + Sync + 'static,
    ) -> Result<Lease> {
        let taker = Taker::of(&request, fits);
        if request.only.is_some() || request.fence.is_some() {
            return Ok(self.lease_together(request, vec![taker]).await?.pop().unwrap_or_default());
        }
        let likeness = format!(
            "{:?}",
            (&request.lanes, request.duration, request.max_deliveries, &request.member)
        );
        let serve = move |store: Self, takers: Vec<Taker>| {
            let limit = takers.iter().map(|taker| taker.limit).sum();
            let limit_per_source = takers.iter().map(|taker| taker.limit_per_source).sum();
            let request = LeaseRequest { limit, limit_per_source, ..request.clone() };
            async move { store.lease_together(request, takers).await }
        };
        self.in_company(likeness, taker, serve).await
    }

    async fn lease_together(
        &self,
        request: LeaseRequest,
        takers: Vec<Taker>,
    ) -> Result<Vec<Lease>> {
        let bit = |lane: &Lane| 1 << (blake3::hash(lane.consumer.as_bytes()).as_bytes()[0] % 64);
        let access =
            Access::Deliver(request.lanes.iter().map(bit).fold(0, |all: u64, bit| all | bit));
        let (asked, mut tries) = (Arc::new((request, takers)), 0);
        loop {
            let (reading, writing) = (asked.clone(), asked.clone());
            let choice = match tries < TRIES_WITHOUT_THE_LOCK {
                true => Some(self.read(move |tx| choose(tx, &reading.0, &reading.1)).await?),
                false => None,
            };
            if let Some(choice) =
                choice.as_ref().filter(|it| it.changes_nothing() && asked.0.fence.is_none())
            {
                let backlogs = choice.standings.iter().map(|it| it.backlog.clone()).collect();
                return Ok(vec![Lease { backlogs, ..Lease::default() }; choice.shares.len()]);
            }
            let take = move |tx: &mut Tx| {
                let (request, takers) = &*writing;
                request.fence.iter().try_for_each(|fence| tx.check(fence))?;
                let choice = choice.map_or_else(|| choose(tx, request, takers), Ok)?;
                choice.still_holds(tx, request)?.then(|| choice.hand_out(tx, request)).transpose()
            };
            match self.write_as(access, take).await? {
                Some(leases) => return Ok(leases),
                None => tries += 1,
            }
        }
    }

    /// The messages that [`Store::lease`] would hand out. Nothing changes.
    pub async fn peek(
        &self,
        request: LeaseRequest,
        fits: impl FnMut(&Message) -> bool + Clone + Send + Sync + 'static,
    ) -> Result<Vec<Message>> {
        let taker = Taker::of(&request, fits);
        self.read(move |tx| Ok(choose(tx, &request, &[taker])?.shares.pop().unwrap_or_default()))
            .await
    }
}

/// Each message goes to the first taker that has room for it. The first that none takes ends the choice.
fn choose(tx: &mut Tx, request: &LeaseRequest, takers: &[Taker]) -> Result<Choice> {
    let standings = standing::of(tx, &request.lanes)?;
    let candidates = candidates(tx, request, &standings)?;
    let (mut hands, mut takers_of_each) = (Vec::from_iter(takers.iter().map(Hand::of)), Vec::new());
    let anyone_takes = |message: &Message| {
        let Some(taker) = hands.iter_mut().position(|hand| hand.takes(message)) else {
            return Fit::No;
        };
        takers_of_each.push(taker);
        if hands.iter().any(|hand| hand.room > 0) { Fit::Yes } else { Fit::Last }
    };
    let messages = load(tx, request, &candidates.seqs, !candidates.tries.is_empty(), anyone_takes)?;
    let mut shares = vec![Vec::new(); takers.len()];
    messages
        .into_iter()
        .zip(takers_of_each)
        .for_each(|(message, taker)| shares[taker].push(message));
    Ok(Choice { standings, candidates, shares })
}

impl Choice {
    fn taken_from<'a>(&'a self, lane: &'a Lane) -> impl Iterator<Item = &'a Message> {
        self.shares.iter().flatten().filter(|message| message.source == lane.source)
    }

    fn changes_nothing(&self) -> bool {
        self.shares.iter().all(Vec::is_empty)
            && self.standings.iter().all(|it| it.position.lost == 0)
    }

    fn still_holds(&self, tx: &mut Tx, request: &LeaseRequest) -> Result<bool> {
        // An update, so that a late acknowledgement comes wholly before this or after it.
        let sql = "UPDATE deliveries SET due_at = due_at
            WHERE consumer = $1 AND source = $2 AND seq = ANY($3) AND last_try = 0 AND due_at <= $4";
        let (now, standings) = (tx.now, standing::of(tx, &request.lanes)?);
        for (lane, (is, was)) in request.lanes.iter().zip(standings.iter().zip(&self.standings)) {
            let lapsed = Vec::from_iter(
                self.taken_from(lane).map(|it| it.seq).filter(|&seq| seq <= was.position.seq),
            );
            if !is.is_as(was)
                || !lapsed.is_empty()
                    && tx.execute(sql, &values![lane.consumer, lane.source, AnyOf(&lapsed), now])?
                        < lapsed.len() as u64
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn hand_out(self, tx: &mut Tx, request: &LeaseRequest) -> Result<Vec<Lease>> {
        let mut moved = Vec::new();
        for (lane, Standing { position, .. }) in request.lanes.iter().zip(&self.standings) {
            if let Some(member) = request.member_in(lane) {
                holders::hold(tx, lane, member, self.taken_from(lane))?;
            }
            let places = self.taken_from(lane).map(|message| (message.seq, message.ordinal));
            let (seq, ordinal) = places.fold((position.seq, position.ordinal), Ord::max);
            moved.extend(
                Some((lane, Position { seq, ordinal, lost: 0 })).filter(|(_, to)| to != position),
            );
        }
        if request.only.is_some() || self.candidates.has_passed_some {
            let taken =
                Vec::from_iter(self.shares.iter().flatten().map(|it| (&*it.source, it.seq)));
            groups::open_through(tx, &request.lanes, &taken)?;
        }
        let lease = |messages: Vec<Message>| {
            let receipt = if messages.is_empty() {
                String::new()
            } else {
                uuid::Uuid::new_v4().simple().to_string()
            };
            Lease { messages, receipt, backlogs: Vec::new() }
        };
        let mut leases = Vec::from_iter(self.shares.into_iter().map(lease));
        record(tx, request, &leases, &self.candidates.tries)?;
        consumers::save_positions(tx, &moved)?;

        let backlogs = standing::backlogs(tx, &request.lanes)?;
        leases.iter_mut().for_each(|lease| lease.backlogs.clone_from(&backlogs));
        for (backlog, was) in
            leases.iter_mut().take(1).flat_map(|first| &mut first.backlogs).zip(self.standings)
        {
            backlog.lost = was.position.lost;
        }
        Ok(leases)
    }
}

fn record(
    tx: &mut Tx,
    request: &LeaseRequest,
    leases: &[Lease],
    tries: &HashMap<i64, u32>,
) -> Result<()> {
    let (due, mut leased) = (time::after(tx.now, request.duration), Vec::new());
    for (lane, lease) in
        request.lanes.iter().flat_map(|lane| leases.iter().map(move |lease| (lane, lease)))
    {
        for message in lease.messages.iter().filter(|message| message.source == lane.source) {
            let tries =
                tries.get(&message.seq).unwrap_or(&0) + u32::from(request.max_deliveries.is_some());
            let last_try = request.max_deliveries.is_some_and(|most| tries >= most);
            leased.push((
                lane,
                lease,
                message.seq,
                (!message.quiet).then_some(message.priority),
                tries,
                last_try,
            ));
        }
    }
    let rows = leased.iter().map(|(lane, lease, seq, urgency, tries, last_try)| {
        Vec::from(values![
            lane.consumer,
            lane.source,
            *seq,
            *urgency,
            lease.receipt,
            due,
            *tries,
            *last_try
        ])
    });
    tx.db.insert(
        "deliveries",
        "consumer, source, seq, urgency, receipt, due_at, tries, last_try",
        &rows.collect::<Vec<_>>(),
        "ON CONFLICT (consumer, source, seq) DO UPDATE SET receipt = excluded.receipt, due_at = excluded.due_at,
            tries = excluded.tries, last_try = excluded.last_try",
    )
}

#[derive(Default)]
pub(super) struct Candidates {
    /// What a lease may take, in order.
    pub(super) seqs: Vec<i64>,
    /// How often the lapsed ones have been tried.
    tries: HashMap<i64, u32>,
    /// Whether some are left for another member of a group.
    has_passed_some: bool,
}

pub(super) fn candidates(
    tx: &mut Tx,
    request: &LeaseRequest,
    standings: &[Standing],
) -> Result<Candidates> {
    let limit = request
        .only
        .as_ref()
        .map_or(request.limit.min(request.limit_per_source), |_| groups::REACH);
    let mut found = Candidates::default();
    let unread = standing::unread(tx, &request.lanes, standings, limit)?;
    for (at, (lane, Unread { mut lapsed, mut new })) in request.lanes.iter().zip(unread).enumerate()
    {
        if let Some(member) = request.member_in(lane) {
            let mut free = Vec::from_iter(
                lapsed.iter().filter(|it| it.1 == 0).map(|it| it.0).chain(new.clone()),
            );
            let count = free.len();
            holders::leave_others(tx, lane, member, &mut free)?;
            if free.len() < count {
                let mut further = standing::unread(
                    tx,
                    &request.lanes[at..=at],
                    &standings[at..=at],
                    limit + PASSED_AT_MOST,
                )?;
                Unread { lapsed, new } = further.pop().unwrap_or_default();
                // What a member has let lapse is anyone's, since it may well be dead.
                new.splice(..0, lapsed.extract_if(.., |it| it.1 == 0).map(|it| it.0));
                holders::leave_others(tx, lane, member, &mut new)?;
                lapsed.truncate(limit);
                new.truncate(limit - lapsed.len());
                found.has_passed_some = true;
            }
        }
        found.seqs.extend(lapsed.iter().map(|&(seq, _)| seq).chain(new));
        found.tries.extend(lapsed);
    }
    let Candidates { seqs, tries, .. } = &mut found;
    if let Some(pick) = &request.only {
        let picked = pick.seqs(tx, &request.lanes, seqs.iter().copied().min().unwrap_or(0))?;
        seqs.retain(|seq| picked.contains(seq));
    }
    seqs.sort_unstable_by_key(|seq| (!tries.contains_key(seq), *seq));
    seqs.truncate(request.limit);
    Ok(found)
}

/// A message that has been snoozed comes with its note. Only one that lies behind its position can have one.
fn load(
    tx: &mut Tx,
    request: &LeaseRequest,
    seqs: &[i64],
    any_is_behind: bool,
    mut fits: impl FnMut(&Message) -> Fit,
) -> Result<Vec<Message>> {
    let mut notes =
        if any_is_behind { reminders::notes(tx, &request.lanes)? } else { HashMap::new() };
    messages::load_changing(tx, seqs, |message| {
        if let Some(note) = notes.remove(&message.seq) {
            message.metadata.insert(REMINDER_KEY.into(), note.into());
            message.quiet = false;
        }
        fits(message)
    })
}
