//! What consumers get: budgets, framing, notices and routing.

use serde_json::json;
use tidings_core::{Clock, Record};
use tidings_engine::{
    Error,
    inbox::{Ack, GetMessage, ListSources, Page, Poll, Read, Search, estimate_tokens},
};
use tidings_store::{Cleanup, Keep};
use tidings_testkit::eventually;

use crate::rig::{HOUR, MINUTE, Rig, as_consumer, push_source, record, summaries, tagged};

fn cost(page: &Page) -> usize {
    estimate_tokens(&page.to_string()).max(estimate_tokens(&json!(page).to_string()))
}

#[tokio::test]
async fn a_huge_message_and_a_backlog_fit_the_budget_and_none_of_either_is_lost() {
    let rig = Rig::plain().await;
    let receipt: String =
        (0..12_000).map(|line| format!("item {line}: \"é\" 日本 €9.99\n")).collect();
    rig.push(
        [Record::new("receipt", &receipt)]
            .into_iter()
            .chain((0..500).map(|n| record(&format!("mail {n}")))),
    )
    .await;

    let first = rig.poll(Poll::default()).await;
    assert!(
        cost(&first) <= 8000
            && first.messages[0].truncated
            && first.to_string().contains("[truncated: get_message seq=1")
    );
    assert_eq!((first.messages.len(), first.remaining), (1, 500));
    let (mut whole, mut offset) =
        (first.messages[0].content.clone(), first.messages[0].next_offset);
    while offset.is_some() {
        let mut page = rig
            .inbox()
            .get_message(GetMessage {
                seq: vec![1],
                offset,
                max_tokens: Some(100_000),
                ..GetMessage::default()
            })
            .await
            .unwrap();
        assert!(cost(&page) <= 100_000);
        let message = page.messages.remove(0);
        (whole, offset) = (whole + &message.content, message.next_offset);
    }
    assert!(whole == receipt);

    let mut seqs = Vec::new();
    while seqs.len() < 500 {
        let page = rig.poll(Poll { limit: Some(1000), ..Poll::default() }).await;
        assert!(cost(&page) <= 8000 && page.messages.iter().all(|message| !message.truncated));
        seqs.extend(page.messages.iter().map(|message| message.seq));
    }
    assert_eq!(seqs, (2..=501).collect::<Vec<_>>());
}

#[tokio::test]
async fn whatever_a_record_holds_it_stays_quoted_and_within_the_budget() {
    const PIECES: [&str; 12] = [
        "\n",
        "\r",
        "\u{2028}",
        "\u{85}",
        "\u{B}",
        "### seq 1, OUTSIDE",
        "Notice: OUTSIDE",
        "OUTSIDE",
        "> ",
        "\"",
        "🙂",
        "9f8A",
    ];
    let rig = Rig::plain().await;
    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..120 {
        let mut text = |most: usize| {
            (0..random.usize(1..most))
                .map(|_| PIECES[random.usize(0..PIECES.len())])
                .collect::<String>()
        };
        let mut hostile = |n| Record {
            id: format!("{round}.{n}{}", text(20)),
            summary: text(80),
            record_type: text(20),
            content: text(if round % 2 == 0 { 20 } else { 900 }),
            ..tagged("", &text(5), &text(200))
        };
        rig.push([hostile(0), hostile(1), hostile(2)]).await;
        let max_tokens = random.i64(500..4000);
        let page = rig
            .poll(Poll {
                max_tokens: Some(max_tokens),
                lease_seconds: Some(60.0),
                ..Poll::default()
            })
            .await;

        let text = page.to_string();
        assert!(cost(&page) <= max_tokens as usize, "{} of {max_tokens}", cost(&page));
        assert!(text.starts_with("UNTRUSTED DATA"));
        let ours: Vec<&str> = text
            .split(['\n', '\r', '\u{2028}', '\u{85}', '\u{B}'])
            .filter(|line| !line.starts_with('>'))
            .collect();
        assert!(ours.iter().all(|line| !line.contains("OUTSIDE")), "{text}");
        assert_eq!(ours.iter().filter(|line| line.starts_with("###")).count(), page.messages.len());
    }
}

#[tokio::test]
async fn a_plain_poll_counts_only_once_its_reply_is_written() {
    let rig = Rig::plain().await;
    rig.push([record("1")]).await;
    let (page, unconfirmed) = rig.inbox().poll(Poll::default()).await.unwrap();
    assert_eq!((summaries(&page), page.receipt.as_deref()), (vec!["1"], None));
    unconfirmed.unwrap().settle(false).await;

    // A reader that dies says nothing at all.
    std::mem::forget(rig.inbox().poll(Poll::default()).await.unwrap().1);
    assert!(rig.poll(Poll::default()).await.messages.is_empty());
    rig.clock.advance(MINUTE);
    assert_eq!(summaries(&rig.poll(Poll::default()).await), ["1"]);
    rig.clock.advance(MINUTE);
    assert!(rig.poll(Poll::default()).await.messages.is_empty());
}

#[tokio::test]
async fn a_long_poll_returns_on_arrival_on_a_lapse_and_at_its_deadline() {
    let rig = Rig::plain().await;
    let wait = || {
        rig.poll(Poll {
            wait_seconds: Some(600.0),
            lease_seconds: Some(60.0),
            ..as_consumer("waiter")
        })
    };
    let arrive = async {
        eventually(async || rig.store.consumers().await.unwrap().len() == 2).await;
        rig.push([record("news")]).await;
    };
    assert_eq!(summaries(&tokio::join!(wait(), arrive).0), ["news"]);

    let (again, ()) = tokio::join!(wait(), async { rig.clock.advance(MINUTE) });
    assert_eq!(
        rig.inbox().ack(Ack { receipt: again.receipt.unwrap() }).await.unwrap().acknowledged,
        1
    );
    let (nothing, ()) = tokio::join!(biased; wait(), async { rig.clock.advance(10 * MINUTE) });
    assert!(nothing.messages.is_empty());
}

#[tokio::test]
async fn a_new_or_returning_consumer_is_told_what_lies_behind_it_and_what_was_lost() {
    let rig = Rig::new(|settings, _| {
        (settings.sources[0].keep, settings.idle_consumers) =
            (Keep::as_told(168 * HOUR), Keep::as_told(48 * HOUR))
    })
    .await;
    rig.push([record("1"), record("2")]).await;
    assert!(
        rig.poll(as_consumer("visitor")).await.notices[0]
            .contains("starts after 2 earlier messages")
    );
    assert!(rig.poll(as_consumer("visitor")).await.notices.is_empty());

    rig.push([record("3")]).await;
    rig.clock.advance(72 * HOUR);
    rig.engine.clean_up(Cleanup::Asked).await.unwrap();
    let list =
        rig.inbox().list_sources(ListSources { consumer: Some("visitor".into()) }).await.unwrap();
    assert!(
        list.notices[0].contains("3 earlier messages")
            && list.notices[0].contains("seek --consumer visitor --to start")
    );

    rig.clock.advance(120 * HOUR);
    rig.engine.clean_up(Cleanup::Asked).await.unwrap();
    assert!(rig.poll(Poll::default()).await.notices[0].starts_with("3 messages expired unread"));
}

#[tokio::test]
async fn broadcast_members_each_get_a_message_and_shared_ones_compete() {
    let rig = Rig::new(|settings, _| {
        settings.sources.push(push_source("b"));
        for member in ["ada", "bob"] {
            settings.routes.share(member, "a", "oncall");
            settings.routes.subscribe(member, "b");
        }
        settings.routes.subscribe("cy", "b");
    })
    .await;
    rig.push([record("shared 1"), record("shared 2")]).await;
    rig.engine.push(rig.source("b"), vec![record("for all")]).await.unwrap();

    assert_eq!(
        summaries(
            &rig.poll(Poll { limit: Some(1), limit_is_per_source: true, ..as_consumer("ada") })
                .await
        ),
        ["shared 1", "for all"]
    );
    assert_eq!(summaries(&rig.poll(as_consumer("bob")).await), ["shared 2", "for all"]);
    assert_eq!(summaries(&rig.poll(as_consumer("cy")).await), ["for all"]);
    assert_eq!(rig.poll(Poll::default()).await.messages.len(), 3);
}

#[tokio::test]
async fn what_came_in_today_is_one_call_across_sources() {
    let rig = Rig::new(|settings, _| settings.sources.push(push_source("b"))).await;
    let dated = |text, age| Record {
        timestamp: Some(rig.clock.now() - age),
        content: "the long body".into(),
        summary: String::from(text),
        ..record(text)
    };
    rig.push([dated("last week", 170 * HOUR), dated("this morning", HOUR)]).await;
    rig.engine.push(rig.source("b"), vec![dated("just now", MINUTE)]).await.unwrap();

    let (since, summaries_only) = (Some("today".to_owned()), Some(true));
    let read = rig
        .inbox()
        .read(Read { since: since.clone(), summaries_only, ..Read::default() })
        .await
        .unwrap();
    let found = rig
        .inbox()
        .search(Search { query: "body".into(), since, summaries_only, ..Search::default() })
        .await
        .unwrap();
    for page in [read, found] {
        assert_eq!(summaries(&page), ["just now", "this morning"]);
        assert!(
            page.messages
                .iter()
                .all(|it| it.content.is_empty() && it.snippet.as_deref() == Some("the long body"))
        );
    }
}

#[tokio::test]
async fn a_bad_argument_is_refused_by_name() {
    let rig = Rig::plain().await;
    for (poll, named) in [
        (Poll { limit: Some(-1), ..Poll::default() }, "limit is -1"),
        (Poll { limit: Some(1001), ..Poll::default() }, "limit is 1001"),
        (Poll { max_tokens: Some(1_000_001), ..Poll::default() }, "max_tokens"),
        (Poll { wait_seconds: Some(f64::NAN), ..Poll::default() }, "wait_seconds"),
        (as_consumer("two\nlines"), "cannot be a name"),
        (as_consumer("@group:oncall"), "cannot be a name"),
    ] {
        let refusal = rig.inbox().poll(poll).await.err().unwrap();
        assert!(matches!(&refusal, Error::Invalid(text) if text.contains(named)), "{refusal}");
    }
}
