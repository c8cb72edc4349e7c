//! Which Jetstream server to try next.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use crate::{cursor::Cursor, jetstream::Endpoint};

const FIRST_PATIENCE: Duration = Duration::from_mins(1);
const MOST_DOUBLINGS: u32 = 6;

/// It outlives connections, but not the process.
pub(crate) struct Hosts {
    /// At least one.
    pub(crate) all: Vec<Endpoint>,
    turn: Mutex<Turn>,
}

#[derive(Default)]
struct Turn {
    index: Option<usize>,
    /// How many servers have been left since one last sent an event.
    fruitless: u32,
}

impl Hosts {
    pub(crate) fn new(all: Vec<Endpoint>) -> Self {
        Self { all, turn: Mutex::default() }
    }

    /// At first, the server that the cursor is from.
    pub(crate) fn current(&self, cursor: Option<&Cursor>) -> &Endpoint {
        let known = || self.all.iter().position(|one| cursor.is_some_and(|c| c.host == one.host()));
        &self.all[*self.turn().index.get_or_insert_with(|| known().unwrap_or(0))]
    }

    pub(crate) fn fail_over(&self) {
        let mut turn = self.turn();
        turn.index = turn.index.map(|index| (index + 1) % self.all.len());
        turn.fruitless = turn.fruitless.saturating_add(1);
    }

    pub(crate) fn note_event(&self) {
        self.turn().fruitless = 0;
    }

    /// How long a server may answer pings and send no event, if there is another to turn to. It
    /// grows while none does better, since then it is the network that is quiet.
    pub(crate) fn patience(&self) -> Option<Duration> {
        let doublings = self.turn().fruitless.min(MOST_DOUBLINGS);
        (self.all.len() > 1).then(|| FIRST_PATIENCE * (1 << doublings))
    }

    fn turn(&self) -> MutexGuard<'_, Turn> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
