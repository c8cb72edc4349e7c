//! What the two ends saw, and the check of one against the other. It trusts nothing that Tidings counts.

use std::{collections::BTreeSet, fmt};

#[derive(Default)]
pub(super) struct Ledger {
    /// Pushes that were answered, and all that the pulled upstream holds.
    pub(super) accepted: BTreeSet<String>,
    /// What a reader has worked on, and then sent an ack for.
    pub(super) acknowledged: BTreeSet<String>,
    /// Those whose ack is known to have counted.
    pub(super) settled: BTreeSet<String>,
    pub(super) back_after_settling: BTreeSet<String>,
    pub(super) retries: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Wrong {
    Lost(String),
    NeverSent(String),
    StoredTwice(String),
    BackAfterItsAck(String),
    /// The outbox says one thing of an action, and the service another.
    Misreported(String),
}

impl Ledger {
    pub(super) fn check(&self, stored: Vec<String>) -> Vec<Wrong> {
        let mut seen = BTreeSet::new();
        let twice = stored.into_iter().filter(|id| !seen.insert(id.clone()));
        let lost = self.accepted.difference(&self.acknowledged).cloned().map(Wrong::Lost);
        lost.chain(self.acknowledged.difference(&self.accepted).cloned().map(Wrong::NeverSent))
            .chain(twice.map(Wrong::StoredTwice))
            .chain(self.back_after_settling.iter().cloned().map(Wrong::BackAfterItsAck))
            .collect()
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (accepted, acknowledged) = (self.accepted.len(), self.acknowledged.len());
        write!(f, "{accepted} accepted, {acknowledged} acknowledged, {} retries", self.retries)
    }
}

#[test]
fn each_kind_of_wrong_is_found() {
    let ids = |ids: &str| ids.split(' ').map(String::from).collect::<Vec<_>>();
    let ledger = Ledger {
        accepted: ids("good lost twice back").into_iter().collect(),
        acknowledged: ids("good twice back unsent").into_iter().collect(),
        back_after_settling: ["back".into()].into(),
        ..Ledger::default()
    };
    assert_eq!(
        ledger.check(ids("good twice back twice")),
        [
            Wrong::Lost("lost".into()),
            Wrong::NeverSent("unsent".into()),
            Wrong::StoredTwice("twice".into()),
            Wrong::BackAfterItsAck("back".into()),
        ]
    );
}
