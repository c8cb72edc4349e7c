use tidings_store::{Query, Window};

use crate::fixture::{Fixture, contents};

on_both!(
    queries_find_the_same_messages,
    the_index_says_how_far_behind_it_is,
    a_huge_message_is_indexed
);

async fn find(f: &Fixture, query: &str) -> Vec<String> {
    while f.store.index_some().await.unwrap() > 0 {}
    let found =
        f.store
            .search(Query::parse(query).unwrap(), Window::newest(vec!["a".into()], 10), |_| true);
    contents(&found.await.unwrap().messages).into_iter().map(Into::into).collect()
}

async fn queries_find_the_same_messages(f: Fixture) {
    let texts = [
        "Two invoices are overdue",
        "Café résumé from ada@example.net",
        "overdue: the invoice",
        "明日は東京で会議です",
        "it's NEAR(done) \\ 100%",
    ];
    f.add("a", &texts).await;
    f.add("b", &["an invoice in another source"]).await;
    for (query, expected) in [
        ("INVOICE", &[2, 0][..]),
        ("invoice overdue two", &[0]),
        ("\"the invoice\"", &[2]),
        ("\"invoice the\"", &[]),
        ("cafe", &[1]),
        ("ada@example.net", &[1]),
        ("overd*", &[2, 0]),
        ("two OR cafe", &[1, 0]),
        ("東京", &[3]),
        ("京東", &[]),
        ("it's NEAR(done \\ \"", &[4]),
        ("'; DROP TABLE search; -- !:*&", &[]),
    ] {
        let expected: Vec<&str> = expected.iter().map(|&index| texts[index]).collect();
        assert_eq!(find(&f, query).await, expected, "{query}");
    }
    assert_eq!(Query::parse(" * \"\" OR "), None);
}

async fn the_index_says_how_far_behind_it_is(f: Fixture) {
    f.add("a", &["one", "two"]).await;
    f.add("b", &["three"]).await;
    assert_eq!(f.store.unindexed(vec!["a".into()]).await.unwrap(), 2);
    let node = f.other_node().await;
    tokio::try_join!(f.store.index_some(), node.index_some()).unwrap();
    assert_eq!(f.store.unindexed(vec!["a".into(), "b".into()]).await.unwrap(), 0);
    assert_eq!(find(&f, "one").await, ["one"]);

    f.store.purge("a").await.unwrap();
    assert!(find(&f, "one").await.is_empty());
}

async fn a_huge_message_is_indexed(f: Fixture) {
    let distinct: String =
        (0x4E00..0x9FFF).chain(0x20000..0x2A6DF).filter_map(char::from_u32).collect();
    let content = format!("{} {distinct} needle {}", "x".repeat(5000), "ﷺ ".repeat(30_000));
    f.commit("a", vec![crate::fixture::message("huge", &content)]).await;
    assert_eq!(find(&f, "needle").await.len(), 1);
}
