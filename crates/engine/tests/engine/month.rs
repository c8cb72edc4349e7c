//! A month in which much goes wrong, with no option set.

use tidings_engine::{Settings, SourceSpec, storage::Keep};

use crate::{
    bad_messages::processed,
    jobs::{AGENT, pass, rig_on},
    rig::{DAY, HOUR, as_consumer, both_stores, push_source, record, summaries},
};

#[tokio::test]
async fn every_message_but_the_bad_one_is_read_exactly_once() {
    for url in both_stores() {
        let mut rig = rig_on(url, AGENT, |_| ()).await;
        let (mut sent, mut read) = (Vec::new(), Vec::new());
        rig.poll(as_consumer("ada")).await;
        for day in 1..=30 {
            let mut today: Vec<String> = (0..3).map(|n| format!("{day:02}.{n}")).collect();
            match day {
                5 => today.insert(1, "poison".into()),
                // The config gains a source whose messages are soon stale, and a command runs without the config.
                9 => {
                    let brief = SourceSpec { keep: Keep::default_of(7), ..push_source("brief") };
                    rig.engine = rig.another_process(|settings| settings.sources.push(brief)).await;
                    rig.engine.push(rig.source("brief"), vec![record("brief")]).await.unwrap();
                    let bare = Settings {
                        origin: "none.yaml".into(),
                        sources: vec![push_source("a")],
                        ..Settings::default()
                    };
                    rig.another_process(|settings| *settings = bare)
                        .await
                        .clean_up_if_due()
                        .await
                        .unwrap();
                }
                14 | 20 => {
                    let (jump, name) =
                        (if day == 14 { 400 * DAY } else { 100 * DAY }, format!("{day:02}.early"));
                    rig.clock.advance(jump);
                    rig.inbox().push("a", vec![record(&name)]).await.unwrap();
                    pass(&rig, HOUR).await;
                    rig.clock.set_back(jump);
                    rig.restart().await;
                    sent.push(name);
                }
                _ => {}
            }
            rig.inbox().push("a", today.iter().map(|text| record(text)).collect()).await.unwrap();
            sent.extend(today);
            pass(&rig, DAY).await;
            while !(4..25).contains(&day)
                && let page = rig.poll(as_consumer("ada")).await
                && !page.messages.is_empty()
            {
                read.extend(summaries(&page).into_iter().map(str::to_owned));
            }
        }

        let brief = read.iter().position(|text| text == "brief").unwrap();
        read.remove(brief);
        assert_eq!(read, sent);
        let mut done = processed(&rig);
        sent.retain(|text| text != "poison");
        done.sort();
        sent.sort();
        assert_eq!((done, rig.inbox().dead_letters(Some("j")).await.unwrap().len()), (sent, 1));
    }
}
