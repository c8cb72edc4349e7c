//! A seeded campaign of faults under steady traffic. `scripts/chaos` runs the long one.
//!
//! The seed fixes the faults and their order. Where in the traffic each lands is up to the machine.

mod beside;
mod chat;
mod ledger;
mod rig;
mod traffic;

use std::{collections::BTreeMap, time::Duration};

use reqwest::Method;
use tidings_testkit::Postgres;

use self::{
    ledger::Wrong,
    rig::{Breadth, FAULTS, Fault, Rig},
};
use crate::support::{Api, SmallDisk, record};

/// Longer than any lease, and than the wait for the store.
const PAST_EVERY_WAIT: Duration = Duration::from_secs(25);

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|number| number.parse().unwrap())
}

async fn campaign(postgres: Option<Postgres>, breadth: Breadth) {
    let seed = setting("TIDINGS_CHAOS_SEED").unwrap_or(1);
    let faults = setting("TIDINGS_CHAOS_FAULTS").map_or(FAULTS.len(), |faults| faults as usize);
    let (mut random, mut dealt) = (fastrand::Rng::with_seed(seed), BTreeMap::<Fault, u64>::new());
    let mut plan: Vec<Fault> = FAULTS.into_iter().cycle().take(faults).collect();
    random.shuffle(&mut plan);

    let mut rig = Rig::start(postgres, breadth).await;
    let mut tasks = rig.traffic.start();
    tasks.extend(rig.beside.as_ref().map(|it| it.start(&rig.traffic)));
    if let Some(chat) = &rig.chat {
        tasks.push(chat.start(&rig.traffic).await);
    }
    for fault in plan {
        rig.traffic.flows().await;
        let times = dealt.entry(fault).or_default();
        *times += 1;
        let is_long =
            matches!(fault, Fault::Freeze | Fault::LockedStore) && times.is_multiple_of(50);
        let brief = Duration::from_millis(random.u64(20..300));
        rig.inflict(fault, if is_long { PAST_EVERY_WAIT } else { brief }).await;
    }
    rig.traffic.stop(tasks).await;
    assert_eq!(rig.check().await, [], "with seed {seed}:\n{}", rig.home.read("log"));
    assert!(!rig.home.read("log").contains("panicked"));
    println!("{}, seed {seed}: {} after {dealt:?}", rig.store(), rig.traffic.ledger());
    rig.beside.iter().for_each(|beside| println!("  beside those, {beside}"));
    rig.chat.iter().for_each(|chat| println!("  and {chat}"));
}

#[tokio::test(flavor = "multi_thread")]
async fn on_sqlite_all_that_was_accepted_is_acknowledged() {
    campaign(None, Breadth::Messages).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_postgres_all_that_was_accepted_is_acknowledged() {
    campaign(Some(Postgres::start()), Breadth::Messages).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_checker_finds_a_planted_loss() {
    let rig = Rig::start(None, Breadth::Messages).await;
    rig.traffic.push(record("planted")).await;
    let purge = rig.traffic.api().request(Method::DELETE, "/api/sources/messages?source=pushed");
    assert_eq!(Api::send(purge).await.0, 200);
    rig.traffic.push(record("kept")).await;
    assert_eq!(rig.check().await, [Wrong::Lost("planted".into())]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it mounts a disk, and compiles C"]
async fn widely_on_sqlite_with_a_disk_that_fills_and_loses_power() {
    if let Some(disk) = SmallDisk::of(400) {
        campaign(None, Breadth::Everything(Some(disk))).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it is slow"]
async fn widely_on_postgres() {
    campaign(Some(Postgres::start()), Breadth::Everything(None)).await;
}
