//! Holds the store to a model that keeps one plain entry for each message and consumer.

use std::{collections::BTreeMap, time::Duration};

use tidings_store::{Cleanup, Keep, SeekTo};
use tidings_testkit::volume;

use crate::fixture::{Fixture, MINUTE, lanes, message, policy, request};

on_both!(random_operations_agree_with_the_model);

const SOURCES: [&str; 2] = ["a", "b"];
const TTL: u64 = 600;

#[derive(Default)]
struct Model {
    now: u64,
    head: i64,
    /// Each stored message's source and time of arrival.
    log: BTreeMap<i64, (&'static str, u64)>,
    latest: BTreeMap<(&'static str, u8), u8>,
    consumers: BTreeMap<String, Owed>,
}

#[derive(Default)]
struct Owed {
    messages: BTreeMap<i64, Delivery>,
    lost: u64,
}

#[derive(Default)]
struct Delivery {
    receipt: Option<String>,
    until: u64,
    tries: u32,
}

impl Model {
    /// What a poll would get, in order.
    fn unread(&self, consumer: &str) -> Vec<i64> {
        let owed = &self.consumers[consumer].messages;
        let mut seqs: Vec<i64> = owed
            .iter()
            .filter(|(_, d)| d.until <= self.now && d.tries < 3)
            .map(|(&seq, _)| seq)
            .collect();
        seqs.sort_by_key(|seq| owed[seq].tries == 0);
        seqs
    }

    fn append(&mut self, source: &'static str, id: u8, content: u8) -> u64 {
        if self.latest.insert((source, id), content) == Some(content) {
            return 0;
        }
        self.head += 1;
        self.log.insert(self.head, (source, self.now));
        for owed in self.consumers.values_mut() {
            owed.messages.insert(self.head, Delivery::default());
        }
        1
    }

    fn expire(&mut self) {
        self.log.retain(|_, &mut (_, arrived)| arrived + TTL > self.now);
        for owed in self.consumers.values_mut() {
            owed.lost +=
                owed.messages.extract_if(.., |seq, _| !self.log.contains_key(seq)).count() as u64;
        }
    }
}

async fn random_operations_agree_with_the_model(f: Fixture) {
    let (mut model, mut receipts) = (Model::default(), vec![String::new()]);
    f.store.state_policy(policy(Keep::as_told(Duration::from_secs(TTL)), &[])).await.unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    for step in 0..volume(1600) as u32 {
        // New consumers keep arriving, so that late starts are tried too.
        let consumer = format!("c{}", step / volume(400) as u32 + random.u32(0..2));
        f.store.greet(&consumer, None, Vec::new()).await.unwrap();
        model.consumers.entry(consumer.clone()).or_default();
        let lanes = lanes(&consumer, &SOURCES);

        match random.u8(0..20) {
            0..5 => {
                let source = SOURCES[random.usize(0..2)];
                let records: Vec<(u8, u8)> =
                    (0..random.u8(1..5)).map(|_| (random.u8(0..8), random.u8(0..3))).collect();
                let batch = records
                    .iter()
                    .map(|(id, content)| message(&id.to_string(), &content.to_string()));
                let expected: u64 =
                    records.iter().map(|&(id, content)| model.append(source, id, content)).sum();
                assert_eq!(f.commit(source, batch.collect()).await, expected, "step {step}");
            }
            5..11 => {
                let limit = random.usize(1..8);
                let lease = f.store.lease(request(lanes.clone(), limit), |_| true).await.unwrap();
                let expected: Vec<i64> = model.unread(&consumer).into_iter().take(limit).collect();
                assert_eq!(
                    lease.messages.iter().map(|m| m.seq).collect::<Vec<_>>(),
                    expected,
                    "step {step}"
                );

                let owed = model.consumers.get_mut(&consumer).unwrap();
                assert_eq!(
                    lease.backlogs.iter().map(|b| b.lost).sum::<u64>(),
                    std::mem::take(&mut owed.lost),
                    "step {step}"
                );
                for seq in expected {
                    let tries = owed.messages[&seq].tries + 1;
                    owed.messages.insert(
                        seq,
                        Delivery {
                            receipt: Some(lease.receipt.clone()),
                            until: model.now + MINUTE.as_secs(),
                            tries,
                        },
                    );
                }
                receipts.push(lease.receipt);
            }
            11..14 => {
                let receipt =
                    &receipts[random.usize(receipts.len().saturating_sub(6)..receipts.len())];
                let held = |owed: &mut Owed| {
                    owed.messages.extract_if(.., |_, d| d.receipt.as_ref() == Some(receipt)).count()
                        as u64
                };
                let expected: u64 = model.consumers.values_mut().map(held).sum();
                assert_eq!(f.store.ack(receipt, None).await.unwrap(), expected, "step {step}");
            }
            14..18 => {
                let seconds = random.u64(1..90);
                model.now += seconds;
                f.clock.advance(Duration::from_secs(seconds));
            }
            18 => {
                f.store.clean_up(Cleanup::Asked).await.unwrap();
                model.expire();
            }
            _ => {
                let to = random.i64(model.head - 30..model.head + 5);
                f.store.seek(lanes.clone(), SeekTo::Seq(to)).await.unwrap();
                let mut messages = model.consumers.remove(consumer.as_str()).unwrap().messages;
                messages.retain(|&seq, it| seq < to && it.tries >= 3 && it.until <= model.now);
                messages.extend(model.log.range(to..).map(|(&seq, _)| (seq, Delivery::default())));
                model.consumers.insert(consumer.clone(), Owed { messages, lost: 0 });
            }
        }

        let backlogs = f.store.backlogs(lanes).await.unwrap();
        let unread: u64 = backlogs.iter().map(|backlog| backlog.unread).sum();
        let owed: u64 =
            backlogs.iter().map(|backlog| backlog.unread + backlog.leased + backlog.dead).sum();
        let expected = (
            model.unread(&consumer).len() as u64,
            model.consumers[&consumer].messages.len() as u64,
        );
        assert_eq!((unread, owed), expected, "step {step}");
    }
    for source in SOURCES {
        let expected: Vec<i64> =
            model.log.iter().filter(|(_, (of, _))| *of == source).map(|(&seq, _)| seq).collect();
        assert_eq!(f.all(source).await.iter().map(|m| m.seq).collect::<Vec<_>>(), expected);
    }
}
