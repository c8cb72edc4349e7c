//! What starts a job, and what must not.

use std::time::Duration;

use tidings_core::{Priority, Record};

use crate::{
    jobs::{AGENT, batches, pass, rig_on, rig_with, tend},
    rig::{DAY, HOUR, MINUTE, both_stores, record},
};

fn critical(text: &str) -> Record {
    Record { priority: Some(Priority::Critical), ..record(text) }
}

#[tokio::test]
async fn a_critical_message_has_an_allowance_of_its_own_and_a_run_that_is_put_off_is_told_of() {
    for url in both_stores() {
        let rig =
            rig_on(url, AGENT, |job| (job.max_runs_per_hour, job.debounce) = (2, Duration::ZERO))
                .await;
        for message in
            [record("1"), record("2"), record("3"), critical("a"), critical("b"), critical("c")]
        {
            rig.push([message]).await;
            tend(&rig).await;
        }
        assert_eq!(batches(&rig), ["1", "2", "3,a", "b"]);
        let news = rig.summaries("tidings").await;
        assert!(news.len() == 1 && news[0].starts_with("Job j has used up its runs"), "{news:?}");
        pass(&rig, HOUR + MINUTE).await;
        assert_eq!(batches(&rig).len(), 5);
    }
}

#[tokio::test]
async fn a_schedule_skips_an_empty_inbox_and_a_critical_message_does_not_wait_for_it() {
    let rig = rig_with(AGENT, |job| {
        (job.schedule, job.on_delivery) = (Some("0 7 * * *".parse().unwrap()), false);
        (job.gates, job.alarms) = (Vec::new(), vec!["a".into()]);
    })
    .await;
    pass(&rig, 3 * DAY).await;
    rig.push([Record { quiet: true, ..record("my own doing") }]).await;
    pass(&rig, HOUR).await;
    assert!(batches(&rig).is_empty());
    pass(&rig, 3 * DAY).await;
    rig.push([critical("fire")]).await;
    tend(&rig).await;
    assert_eq!(batches(&rig), ["my own doing", "fire"]);
}

#[tokio::test]
async fn a_jobs_output_that_comes_back_starts_it_neither_on_delivery_nor_on_a_schedule() {
    for is_scheduled in [false, true] {
        let rig = rig_with("cat >> batches; echo Two need an answer.", |job| {
            if is_scheduled {
                (job.schedule, job.on_delivery, job.gates) =
                    (Some("1m".parse().unwrap()), false, Vec::new());
            }
        })
        .await;
        rig.push([record("news")]).await;
        pass(&rig, 5 * MINUTE).await;
        rig.push([Record::new("", rig.file("notified").replace(' ', "\r\n"))]).await;
        pass(&rig, 5 * MINUTE).await;
        assert_eq!(batches(&rig), ["news"]);

        rig.push([record("Two need an answer. Which?")]).await;
        pass(&rig, 5 * MINUTE).await;
        assert_eq!(batches(&rig).len(), 2);
    }
}

#[tokio::test]
async fn timers_that_were_set_two_days_ahead_are_not_waited_for() {
    let rig = rig_with(AGENT, |job| job.max_runs_per_hour = 1).await;
    rig.push([record("poison")]).await;
    rig.clock.advance(2 * DAY);
    pass(&rig, MINUTE + MINUTE / 4).await;
    rig.clock.set_back(2 * DAY);
    rig.write("cure");
    pass(&rig, 2 * MINUTE).await;
    assert_eq!(batches(&rig), ["poison", "poison"]);
}

#[tokio::test]
async fn an_output_is_known_in_any_mail_that_carries_it_and_in_nobody_elses_message() {
    let html = "<h1>Digest</h1><p>Two of today's mails need an <b>answer</b>.</p>";
    for (output, headers, later, is_ours) in [
        (html, "Content-Type: text/html", DAY, true),
        ("https://example.net/1", "X: y", MINUTE, true),
        ("✅", "X: y", MINUTE, true),
        ("Done.\n\nUnsubscribe: https://example.net/u", "X: y", MINUTE, true),
        ("Done.", "In-Reply-To: <1@example.net>", MINUTE, false),
        ("Done.", "X: y", DAY, false),
    ] {
        let rig = rig_with("cat output", |_| ()).await;
        std::fs::write(rig.folder.path().join("output"), output).unwrap();
        rig.push([record("news")]).await;
        pass(&rig, MINUTE).await;
        rig.clock.advance(later);
        let reader = tidings_content::mail::Reader {
            label: "mail".into(),
            record_type: "mail",
            own_addresses: Vec::new(),
            trusted_receivers: Vec::new(),
        };
        rig.push([reader
            .read(format!("From: ann@example.net\nSubject: Hello\n{headers}\n\n{output}").into())])
            .await;
        let last = rig.inbox().message(rig.inbox().head().await.unwrap()).await.unwrap();
        assert_eq!(
            format!("{:?}", last.metadata).contains("own_output"),
            is_ours,
            "{output} {headers}"
        );
    }
}
