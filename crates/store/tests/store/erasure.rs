//! Taking messages out of the middle of the log.

use tidings_store::{Cleanup, Keep, NewMessage};

use crate::fixture::{DAY, Fixture, contents, message, policy};

on_both!(
    every_count_stays_true_whatever_is_erased,
    a_deleted_record_goes_with_its_revisions_and_stays_out
);

async fn every_count_stays_true_whatever_is_erased(f: Fixture) {
    f.store.state_policy(policy(Keep::default_of(90), &["c"])).await.unwrap();
    let (mut random, mut stored, mut unread) =
        (fastrand::Rng::with_seed(5), Vec::<i64>::new(), Vec::<i64>::new());
    for round in 0..12 {
        let head = f.store.head().await.unwrap();
        f.commit("a", (0..6).map(|n| message(&format!("{round}.{n}"), "text")).collect()).await;
        stored.extend(head + 1..=head + 6);
        unread.extend(head + 1..=head + 6);
        f.add("b", &[&round.to_string()]).await;
        let lease = f.lease("c", random.usize(1..4)).await;
        let erased = Vec::from_iter(stored.iter().copied().filter(|_| random.u8(..4) == 0));
        f.store.erase(erased.clone()).await.unwrap();
        f.store.ack(&lease.receipt, None).await.unwrap();

        stored.retain(|seq| !erased.contains(seq));
        unread.retain(|seq| {
            !erased.contains(seq) && lease.messages.iter().all(|message| message.seq != *seq)
        });
        let (state, backlog) = (f.store.source("a").await.unwrap(), f.backlog("c").await);
        assert_eq!(Vec::from_iter(f.all("a").await.iter().map(|message| message.seq)), stored);
        assert_eq!((state.messages(), state.ingested()), (stored.len() as u64, 6 * (round + 1)));
        assert_eq!((backlog.unread, backlog.lost), (unread.len() as u64, 0));
    }
    f.store.erase(unread).await.unwrap();
    assert_eq!(f.backlog("c").await.urgency, None);

    let gone = f.all("a").await[0].clone();
    f.store.erase(vec![gone.seq]).await.unwrap();
    f.store.forget_removed("a").await.unwrap();
    assert_eq!(f.commit("a", vec![message(&gone.id, "text")]).await, 0);
}

async fn a_deleted_record_goes_with_its_revisions_and_stays_out(f: Fixture) {
    let numbered =
        NewMessage { essence: Some("\nnumber 7".into()), ..message("by essence", "gone") };
    f.commit(
        "a",
        vec![
            message("edited", "first"),
            message("kept", "kept"),
            message("edited", "second"),
            numbered,
        ],
    )
    .await;
    f.store
        .erase_deleted("a", ["edited", "number 7", "late"].map(String::from).into())
        .await
        .unwrap();
    f.commit("a", vec![message("edited", "first"), message("late", "late")]).await;
    assert_eq!(contents(&f.all("a").await), ["kept"]);
}

#[tokio::test]
async fn expiry_leaves_no_bytes_in_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let clock = tidings_testkit::ManualClock::new();
    let store = tidings_store::Store::sqlite(&folder.path().join("tidings.db"), clock.clone())
        .await
        .unwrap();
    store.state_policy(policy(Keep::as_told(DAY), &[])).await.unwrap();
    let mut random = fastrand::Rng::with_seed(6);
    for word in ["quagga", "zebu"] {
        let mut commit = tidings_store::Commit::new(tidings_store::RunKey {
            source: "a".into(),
            started_at: jiff::Timestamp::UNIX_EPOCH,
        });
        commit.messages = (0..700)
            .map(|n| {
                message(
                    &format!("{}{n}", word.len()),
                    &format!("{word} ").repeat(random.usize(1..2000)),
                )
            })
            .collect();
        commit.messages.iter_mut().for_each(|message| message.hash.clear());
        clock.advance(DAY);
        store.commit(commit).await.unwrap();
        while store.index_some().await.unwrap() > 0 {}
    }
    assert_eq!(store.clean_up(Cleanup::Asked).await.unwrap().messages, 700);
    let holding = |word| {
        std::process::Command::new("grep")
            .args(["-rl", word])
            .arg(folder.path())
            .output()
            .unwrap()
            .stdout
    };
    assert_eq!(
        (String::from_utf8(holding("uagga")).unwrap(), holding("zebu").is_empty()),
        (String::new(), false)
    );
}
