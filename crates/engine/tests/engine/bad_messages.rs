//! Jobs that meet a message which they fail on, or one that is too long for them.

use std::time::Duration;

use tidings_core::Record;

use crate::{
    jobs::{AGENT, batches, pass, rig_on, rig_with, tend, unread},
    rig::{DAY, HOUR, MINUTE, Rig, both_stores, record, tagged},
};

/// Fails on everything until there is a login.
const LOGGED_OUT: &str = "tee -a batches >/dev/null; [ -e login ]";

/// The summaries that were in a run that succeeded, in order.
pub(crate) fn processed(rig: &Rig) -> Vec<String> {
    let good = batches(rig).into_iter().filter(|batch| !batch.contains("poison"));
    good.flat_map(|batch| Vec::from_iter(batch.split(',').map(str::to_owned))).collect()
}

async fn dead_letters(rig: &Rig) -> Vec<String> {
    rig.inbox()
        .dead_letters(Some("j"))
        .await
        .unwrap()
        .into_iter()
        .map(|letter| letter.summary)
        .collect()
}

#[tokio::test]
async fn the_good_messages_get_through_once_wherever_the_bad_ones_are() {
    let cases: [&[usize]; 5] = [&[0], &[15], &[6], &[3, 4], &[0, 2, 4, 6, 8, 10, 12]];
    for (url, bad) in both_stores().into_iter().chain([None, None, None]).zip(cases) {
        let rig = rig_on(url, AGENT, |_| ()).await;
        let name =
            |n: usize| if bad.contains(&n) { format!("poison {n:02}") } else { format!("{n:02}") };
        rig.push((0..16).map(|n| record(&name(n)))).await;
        pass(&rig, 5 * HOUR).await;
        let (mut bad, mut good): (Vec<_>, Vec<_>) =
            (0..16).map(name).partition(|name| name.contains("poison"));
        // Among so many, a job that is broken cannot be ruled out until more has come.
        for n in 16..15 + bad.len() {
            rig.push([record(&name(n))]).await;
            good.push(name(n));
            pass(&rig, 3 * HOUR).await;
        }

        let mut done = processed(&rig);
        done.sort();
        bad.sort();
        assert_eq!(
            (done, dead_letters(&rig).await, unread(&rig).await),
            (good, bad.clone(), 0),
            "{:?}",
            batches(&rig)
        );
        let news = rig.summaries("tidings").await;
        let told = |words: &str| news.iter().filter(|news| news.contains(words)).count();
        assert_eq!(
            [told("is failing"), told("dead letter"), told("works again")],
            [1, bad.len(), 1],
            "{news:?}"
        );
    }
}

#[tokio::test]
async fn a_lone_bad_message_holds_up_no_new_one_and_can_be_tried_again() {
    let rig = rig_with(AGENT, |_| ()).await;
    rig.push([record("poison")]).await;
    pass(&rig, DAY).await;
    assert!(dead_letters(&rig).await.is_empty(), "nothing shows that the job works");

    rig.push([record("news")]).await;
    tend(&rig).await;
    assert_eq!(
        (processed(&rig), dead_letters(&rig).await),
        (vec!["news".into()], vec!["poison".into()])
    );
    rig.write("cure");
    rig.inbox().retry_dead_letters(Some("j"), None).await.unwrap();
    pass(&rig, 2 * MINUTE).await;
    assert_eq!((dead_letters(&rig).await.len(), unread(&rig).await), (0, 0));
}

#[tokio::test]
async fn a_job_that_fails_on_everything_makes_no_dead_letters_and_catches_up_in_a_few_runs() {
    for group_by in [None, Some("thread".to_owned())] {
        let rig = rig_with(LOGGED_OUT, |job| job.group_by = group_by).await;
        rig.write("login");
        rig.push([record("first")]).await;
        pass(&rig, HOUR).await;
        std::fs::remove_file(rig.folder.path().join("login")).unwrap();
        for hour in 0..12 {
            rig.push((0..3).map(|n| tagged(&format!("{hour}.{n}"), "thread", "t"))).await;
            pass(&rig, 2 * HOUR).await;
        }
        assert!(dead_letters(&rig).await.is_empty());

        let before = batches(&rig).len();
        rig.write("login");
        pass(&rig, 2 * HOUR).await;
        let after = &batches(&rig)[before..];
        assert_eq!(after.join(",").split(',').count(), 36);
        assert!(after.len() <= 4, "{after:?}");
    }
}

#[tokio::test]
async fn a_quota_that_is_renewed_and_runs_out_again_makes_no_dead_letters() {
    let rig = rig_with("cat >> batches; rm ticket", |_| ()).await;
    rig.push((0..6).map(|n| record(&n.to_string()))).await;
    for _ in 0..3 {
        pass(&rig, DAY).await;
        assert!(dead_letters(&rig).await.is_empty());
        rig.write("ticket");
    }
}

#[tokio::test]
async fn a_bad_message_does_not_block_its_own_thread() {
    let rig = rig_with(AGENT, |job| job.group_by = Some("thread".into())).await;
    rig.push(["poison", "same thread"].map(|text| tagged(text, "thread", "x"))).await;
    pass(&rig, 3 * HOUR).await;
    assert_eq!(
        (processed(&rig), dead_letters(&rig).await),
        (vec!["same thread".into()], vec!["poison".into()])
    );
}

#[tokio::test]
async fn a_long_message_gets_several_runs_and_one_past_those_is_told_of() {
    for url in both_stores() {
        let rig =
            rig_on(url, AGENT, |job| (job.max_tokens, job.debounce) = (1000, Duration::ZERO)).await;
        let long = format!("Long\n{}the end", "word ".repeat(900));
        rig.push([
            Record::new("long", &long),
            record("next"),
            Record::new("endless", format!("Endless\n{}", "word ".repeat(9000))),
        ])
        .await;
        pass(&rig, HOUR).await;

        let runs = rig.json_lines("batches");
        let parts = runs
            .iter()
            .flat_map(|batch| batch["messages"].as_array().unwrap())
            .filter(|message| message["id"] == "long");
        assert_eq!(
            String::from_iter(parts.map(|message| message["content"].as_str().unwrap())),
            long
        );
        assert_eq!(
            batches(&rig),
            ["Long", "Long", "Long", "next", "Endless", "Endless", "Endless", "Endless"]
        );
        assert!(runs[1]["notices"].to_string().contains("An earlier run had"));
        assert!(rig.summaries("tidings").await[0].starts_with("Job j got only the first"));
        assert_eq!(unread(&rig).await, 0);
    }
}
