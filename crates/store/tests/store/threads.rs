use tidings_core::Part;
use tidings_store::{LeaseRequest, NewMessage, Pick};

use crate::fixture::{Fixture, MINUTE, contents, declare, lanes, message, request};

on_both!(
    a_thread_is_read_in_order_however_much_lies_between,
    a_lease_of_one_thread_leaves_what_it_passes_unread,
    what_is_put_off_comes_back_or_counts_as_read,
    parts_are_outlined_in_their_order,
);

/// One message for each text, in the thread that its first letter names.
async fn talk(f: &Fixture, texts: impl IntoIterator<Item = impl AsRef<str>>) {
    let said = |text: &str| NewMessage { thread: Some(text[..1].into()), ..message(text, text) };
    f.commit("a", texts.into_iter().map(|text| said(text.as_ref())).collect()).await;
}

async fn lease_thread(f: &Fixture, thread: &str) -> Vec<String> {
    let only = Some(Pick::Thread { source: None, thread: thread.into() });
    let request = LeaseRequest { only, ..request(lanes("c", &["a"]), 10) };
    let lease = f.store.lease(request, |_| true).await.unwrap();
    f.store.ack(&lease.receipt, None).await.unwrap();
    lease.messages.into_iter().map(|message| message.content).collect()
}

async fn a_thread_is_read_in_order_however_much_lies_between(f: Fixture) {
    talk(&f, ["x1", "x2"]).await;
    talk(&f, (0..300).map(|number| format!("y{number}"))).await;
    talk(&f, ["x3", "x4"]).await;
    f.commit("b", vec![NewMessage { thread: Some("x".into()), ..message("other", "other") }]).await;
    let before = async |seq, limit| f.store.earlier("a", "x", seq, limit).await.unwrap();
    assert_eq!(contents(&before(i64::MAX, 9).await), ["x1", "x2", "x3", "x4"]);
    assert_eq!(contents(&before(304, 2).await), ["x2", "x3"]);
}

async fn a_lease_of_one_thread_leaves_what_it_passes_unread(f: Fixture) {
    declare(&f.store, &["c"]).await;
    talk(&f, ["y1", "x1"]).await;
    talk(&f, (0..1500).map(|number| format!("z{number}"))).await;
    talk(&f, ["x2", "y2"]).await;
    assert_eq!(lease_thread(&f, "x").await, ["x1", "x2"]);
    assert_eq!(f.backlog("c").await.unread, 1502);
    assert_eq!(lease_thread(&f, "x").await, [""; 0]);
    assert_eq!(lease_thread(&f, "y").await, ["y1", "y2"]);
    assert_eq!(contents(&f.lease("c", 2).await.messages), ["z0", "z1"]);
}

async fn what_is_put_off_comes_back_or_counts_as_read(f: Fixture) {
    declare(&f.store, &["c"]).await;
    talk(&f, ["x1", "y1", "z1", "x2"]).await;
    let waiting = f.store.waiting(request(lanes("c", &["a"]), 10), None).await.unwrap();
    assert_eq!(Vec::from_iter(waiting.iter().map(|message| &message.value)), ["x", "y", "z", "x"]);

    let put_off = vec![(waiting[1].clone(), Some(MINUTE)), (waiting[2].clone(), None)];
    f.store.put_off(lanes("c", &["a"]), put_off).await.unwrap();
    assert_eq!(f.backlog("c").await.unread, 2);
    f.clock.advance(MINUTE);
    assert_eq!(contents(&f.lease("c", 9).await.messages), ["x1", "y1", "x2"]);
}

async fn parts_are_outlined_in_their_order(f: Fixture) {
    let part =
        |name: &str| Part { name: name.into(), bytes: 7, text: "né".into(), ..Part::default() };
    let with_parts = NewMessage { parts: vec![part("b.pdf"), part("a.csv")], ..message("2", "2") };
    f.commit("a", vec![message("1", "1"), with_parts]).await;
    let all = f.all("a").await;
    let outlines =
        all[1].parts.iter().map(|part| (part.part, &*part.name, part.bytes, part.characters));
    assert_eq!(Vec::from_iter(outlines), [(1, "b.pdf", 7, 2), (2, "a.csv", 7, 2)]);
    assert_eq!(all[0].parts, []);
}
