use tidings_store::{Cleanup, Commit, Held, Keep, NewDrop};

use crate::fixture::{DAY, Fixture, policy};

on_both!(
    drops_are_listed_for_thirty_days_with_what_is_held,
    rules_that_have_let_nothing_in_are_known_until_they_do_or_change,
);

async fn drop_all(f: &Fixture, keys: &[&str], held: Option<&str>) {
    let dropped = |&key: &&str| NewDrop {
        key: key.into(),
        field: "from".into(),
        summary: key.into(),
        held: held.map(|text| Held { record: text.into(), raw: Some(vec![0]) }),
        ..NewDrop::default()
    };
    f.store
        .commit(Commit {
            drops: keys.iter().map(dropped).collect(),
            ..f.commit_of("a", Vec::new())
        })
        .await
        .unwrap();
}

async fn drops_are_listed_for_thirty_days_with_what_is_held(f: Fixture) {
    let listed = async || f.store.drops(vec!["a".into()], i64::MAX, 9).await.unwrap();
    f.store.state_policy(policy(Keep::default_of(90), &[])).await.unwrap();
    drop_all(&f, &["old", "revised", "released"], Some("first")).await;
    f.store.unlist(&listed().await[0]).await.unwrap();
    f.clock.advance(29 * DAY);
    drop_all(&f, &["revised", "released"], Some("second")).await;
    drop_all(&f, &["bare"], None).await;

    let mut held = Vec::new();
    let before = listed().await;
    for dropped in &before {
        held.push((
            &*dropped.summary,
            f.store.held(dropped).await.unwrap().map(|held| held.record),
        ));
    }
    assert_eq!(
        held,
        [("bare", None), ("revised", Some("second".into())), ("old", Some("first".into()))]
    );
    f.clock.advance(DAY);
    f.store.clean_up(Cleanup::Asked).await.unwrap();
    assert_eq!((listed().await.len(), f.store.held(&before[2]).await), (2, Ok(None)));
}

async fn rules_that_have_let_nothing_in_are_known_until_they_do_or_change(f: Fixture) {
    let dropping = async || f.store.dropping_everything().await.unwrap().remove("a");
    let mut policy = policy(Keep::default_of(90), &[]);
    f.store.state_policy(policy.clone()).await.unwrap();
    drop_all(&f, &["1", "2"], None).await;
    assert_eq!(dropping().await, Some((2, vec!["from".into()])));
    f.add("a", &["kept"]).await;
    assert_eq!(dropping().await, None);

    policy.sources[0].rules = Some("stricter".into());
    f.store.state_policy(policy).await.unwrap();
    assert_eq!(dropping().await, None);
    drop_all(&f, &["3"], None).await;
    assert_eq!(dropping().await, Some((1, vec!["from".into()])));
}
