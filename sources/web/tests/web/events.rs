//! What the body of a request becomes.

use data_encoding::{BASE64, HEXLOWER};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use tidings_core::{Record, Refusal};

use crate::support::{Hook, TOKEN, summaries};

const JSON: (&str, &str) = ("content-type", "application/json");
const STRUCTURED: (&str, &str) = ("content-type", "Application/CloudEvents+JSON; charset=utf-8");
const BATCH: (&str, &str) = ("content-type", "application/cloudevents-batch+json");

/// The one record of a request, without its original.
async fn read(settings: &Value, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Record {
    let hook = Hook::with_token(settings.clone());
    hook.send(headers, body).await.unwrap();
    let [record] = hook.records().try_into().unwrap();
    Record { raw: None, ..record }
}

fn cloud_event(changes: Value) -> Value {
    let mut event = json!({"specversion": "1.0", "id": "1", "source": "/hall", "type": "door"});
    event.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    event
}

#[tokio::test]
async fn any_body_is_taken_as_json_or_as_text() {
    let form = "application/x-www-form-urlencoded";
    for (media_type, body, content) in [
        (JSON.1, "\u{FEFF}{\r\n  \"at\": \"Caf\\u00e9\"\r\n}\r\n".as_bytes(), r#"{"at":"Café"}"#),
        (form, br#"[1, {"a": 2}]"#, r#"[1,{"a":2}]"#),
        (form, b"Door open\n", "Door open"),
        (JSON.1, br#""\ud83d\ud83d\udd25 \\ud83d \udd25""#, "\u{FFFD}🔥 \\ud83d \u{FFFD}"),
        (JSON.1, b"21.50", "21.50"),
        (JSON.1, b"", "[The event has no data.]"),
        ("text/plain", b"20\xB0C", "20\u{FFFD}C"),
        ("image/jpeg", b"\xFF\xD8\xFF", "[The event has 3 bytes of data that is not UTF-8 text.]"),
    ] {
        let hook = Hook::with_token(json!({}));
        hook.send(&[("content-type", media_type)], body).await.unwrap();
        let record = &hook.records()[0];
        assert_eq!((&*record.content, &*record.record_type), (content, "webhook_event"));
        assert_eq!(record.raw.as_deref().unwrap_or(content.as_bytes()), body);
    }
}

#[tokio::test]
async fn pointers_pick_the_parts_and_say_when_they_find_nothing() {
    let settings = json!({
        "id_pointer": "/n", "summary_pointer": "/alerts/0/title", "content_pointer": "/a~1b",
        "metadata_pointers": {"rooms": "/rooms", "floor": "/floor"},
    });
    let body = json!({"n": 12, "alerts": [{"title": "Leak"}], "a/b": {"l": 3}, "rooms": ["bath"]});
    let record = read(&settings, &[("webhook-id", "d1")], body.to_string()).await;
    assert_eq!([record.id, record.summary, record.content], ["12", "Leak", r#"{"l":3}"#]);
    assert_eq!(json!(record.metadata), json!({"rooms": ["bath"]}));

    let body = r#"{"type":"ping","n":null,"a/b":"Hi"}"#;
    let record = read(&settings, &[("webhook-id", "d1")], body).await;
    assert_eq!([record.id, record.summary, record.content], ["d1", "", "Hi"]);
    let problem = "the event has nothing at /n or /alerts/0/title";
    assert_eq!(json!(record.metadata), json!({"event": "ping", "problem": problem}));
}

#[tokio::test]
async fn a_record_is_named_for_its_delivery_and_else_left_for_the_inbox_to_name() {
    for header in ["webhook-id", "x-github-delivery", "idempotency-key"] {
        let record = read(&json!({}), &[(header, "d1")], "Ring").await;
        assert_eq!((&*record.id, record.immutable), ("d1", true));
    }
    assert_eq!(read(&json!({}), &[], "Ring").await.id, "");
}

#[tokio::test]
async fn a_late_retry_does_not_bring_an_old_state_back() {
    let hook = Hook::with_token(json!({"id_pointer": "/door", "content_pointer": "/is"}));
    for (delivery, state) in [("1", "open"), ("2", "shut"), ("1", "open"), ("3", "ajar")] {
        let body = json!({"door": "front", "is": state}).to_string();
        hook.send(&[("webhook-id", delivery)], body).await.unwrap();
    }
    let revisions = hook.inbox.contents().revisions;
    assert_eq!(revisions.iter().map(|one| &one.content).collect::<Vec<_>>(), ["shut", "ajar"]);
}

#[tokio::test]
async fn nothing_is_confirmed_or_remembered_that_was_not_stored() {
    let hook = Hook::with_token(json!({"id_pointer": "/id"}));
    let deliver = async || hook.send(&[("webhook-id", "d1")], r#"{"id": 1}"#).await;
    hook.inbox.set_refusing(true);
    assert!(matches!(deliver().await, Err(Refusal::Later(_))));
    hook.inbox.set_refusing(false);
    deliver().await.unwrap();
    assert_eq!(hook.records().len(), 1);
}

#[tokio::test]
async fn a_cloud_event_gives_one_record_in_every_mode() {
    let (data, time) = (json!({"is": "open"}), "2026-03-14T10:30:00+01:00");
    let event =
        cloud_event(json!({"subject": "Tür 1", "time": time, "room": "hall", "data": data}));
    let mut encoded = event.clone();
    encoded["data_base64"] = BASE64.encode(encoded["data"].take().to_string().as_bytes()).into();
    let binary = [
        JSON,
        ("ce-specversion", "1.0"),
        ("ce-id", "1"),
        ("ce-source", "/hall"),
        ("ce-type", "door"),
        ("ce-subject", "T%C3%BCr%201"),
        ("ce-time", time),
        ("ce-room", "hall"),
    ];
    let metadata = json!({
        "event": "door", "event_source": "/hall", "subject": "Tür 1", "is": "open", "room": "hall",
    });
    let expected = Record {
        record_type: "webhook_event".into(),
        summary: "door: Tür 1".into(),
        timestamp: Some(time.parse().unwrap()),
        metadata: serde_json::from_value(metadata).unwrap(),
        immutable: true,
        ..Record::new("/hall 1", data.to_string())
    };
    let settings = json!({"metadata_pointers": {"is": "/data/is", "room": "/room"}});
    for (headers, body) in [
        (&[STRUCTURED][..], &event),
        (&[STRUCTURED], &encoded),
        (&[JSON, ("webhook-id", "d1")], &event),
        (&[BATCH], &json!([event])),
        (&binary, &data),
    ] {
        let delivery =
            headers.iter().find(|(name, _)| *name == "webhook-id").map(|(_, id)| id.to_string());
        let expected = Record { handle: delivery, ..expected.clone() };
        assert_eq!(read(&settings, headers, body.to_string()).await, expected, "{headers:?}");
    }
}

#[tokio::test]
async fn a_cloud_event_is_known_by_its_source_and_id_together() {
    let hook = Hook::with_token(json!({}));
    let batch = ["/hall", "/shed", "/hall"].map(|source| cloud_event(json!({"source": source})));
    hook.send(&[BATCH], json!(batch).to_string()).await.unwrap();
    hook.send(&[BATCH], "[]").await.unwrap();
    assert_eq!(summaries(&hook.records()), ["door: /hall", "door: /shed"]);
}

#[tokio::test]
async fn a_malformed_request_is_refused_whole_with_its_cause() {
    let hook = Hook::with_token(json!({}));
    let changed = |changes| cloud_event(changes).to_string();
    for (header, body, cause) in [
        (JSON, "{\"a\": on}".into(), "line 1 column 7"),
        (JSON, "[".repeat(100_000), "recursion limit"),
        (("content-encoding", "gzip"), "x".into(), "compressed"),
        (("ce-specversion", "1.0"), "x".into(), "needs `id`"),
        (STRUCTURED, "[]".into(), "needs `specversion`"),
        (STRUCTURED, changed(json!({"specversion": "0.3"})), "not 1.0"),
        (STRUCTURED, changed(json!({"data": 1, "data_base64": "MQ=="})), "never both"),
        (STRUCTURED, changed(json!({"data_base64": "?"})), "not base64"),
        (STRUCTURED, changed(json!({"time": "soon"})), "its time"),
        (BATCH, changed(json!({})), "must be a JSON array"),
        (BATCH, format!("[{}, 7]", changed(json!({}))), "event 2 of the batch"),
        (BATCH, json!(vec![0; 10_001]).to_string(), "over 10000 events"),
    ] {
        let refusal = hook.send(&[header], body).await.unwrap_err();
        assert!(matches!(&refusal, Refusal::Malformed(why) if why.contains(cause)), "{refusal}");
    }
    assert_eq!(hook.records(), []);
}

#[tokio::test]
async fn a_github_delivery_is_summed_up_whether_it_is_json_or_a_form() {
    let payload = json!({
        "action": "opened", "issue": {"title": "A & B = 100%"},
        "repository": {"full_name": "acme/tools"}, "sender": {"login": "ada"},
    })
    .to_string();
    let form =
        form_urlencoded::Serializer::new(String::new()).append_pair("payload", &payload).finish();
    let hook = Hook::new(json!({"signature": "github", "secret": TOKEN}));
    let deliver = async |id, event, signed: &str, body: &str| {
        let mac = Hmac::<Sha256>::new_from_slice(TOKEN.as_bytes()).unwrap().chain_update(signed);
        let signature = format!("sha256={}", HEXLOWER.encode(&mac.finalize().into_bytes()));
        let headers = [
            ("x-hub-signature-256", &*signature),
            ("x-github-delivery", id),
            ("x-github-event", event),
        ];
        hook.post(&headers, body).await
    };
    deliver("1", "issues", &payload, &payload).await.unwrap();
    deliver("2", "issues", &form, &form).await.unwrap();
    deliver("3", "ping", "{}", "{}").await.unwrap();
    assert!(matches!(deliver("4", "issues", &payload, &form).await, Err(Refusal::Unsigned(_))));

    let [of_json, of_form, ping] = hook.records().try_into().unwrap();
    for record in [of_json, of_form] {
        assert_eq!(record.summary, "[acme/tools] issues opened by ada: A & B = 100%");
        assert_eq!((&record.content, record.quiet), (&payload, false));
        assert_eq!(
            json!(record.metadata),
            json!({"event": "issues", "action": "opened", "repo_name": "acme/tools", "actors": ["ada"]})
        );
    }
    assert_eq!((&*ping.summary, ping.quiet), ("ping", true));
}

#[tokio::test]
async fn headers_give_an_id_and_metadata() {
    let hook =
        Hook::with_token(json!({"id_header": "X-Try", "metadata_headers": {"shop": "X-Shop"}}));
    for id in ["x-try", "x-try", "x-shopify-webhook-id"] {
        let headers = [(id, "7"), ("x-shop", "acme"), ("x-shopify-topic", "orders/paid")];
        hook.send(&headers, "{}").await.unwrap();
    }
    let [record] = &hook.records()[..] else { panic!("a retry was stored") };
    assert_eq!(json!(record.metadata), json!({"event": "orders/paid", "shop": "acme"}));
}

#[tokio::test]
async fn a_form_is_decoded_and_each_line_of_json_is_an_event() {
    let hook = Hook::with_token(json!({}));
    for (id, media_type, body) in [
        ("1", "application/x-www-form-urlencoded", "Body=Caf%C3%A9+at+9&To=a&To=b"),
        ("2", "application/x-www-form-urlencoded", "a = b, said curl"),
        ("3", "application/x-ndjson", "{\"n\":1}\r\n\r\n{\"n\":2}\r\n"),
        ("4", "application/json", "{\"n\":3}\n{\"n\":4}"),
    ] {
        hook.send(&[("content-type", media_type), ("idempotency-key", id)], body).await.unwrap();
    }
    let texts = Vec::from_iter(hook.records().into_iter().map(|record| record.content));
    assert_eq!(texts[..2], [r#"{"Body":"Café at 9","To":["a","b"]}"#, "a = b, said curl"]);
    assert_eq!(texts[2..], [1, 2, 3, 4].map(|n| json!({"n": n}).to_string()));
    let refusal =
        hook.send(&[("content-type", "application/x-ndjson")], "{}\n{").await.unwrap_err();
    assert!(refusal.to_string().starts_with("in line 2"), "{refusal}");
}

#[tokio::test]
async fn a_multipart_form_gives_its_fields_and_names_its_files() {
    let hook = Hook::with_token(json!({"metadata_pointers": {"sender": "/from"}}));
    let field = |headers: &str, value: &[u8]| {
        [
            format!("--aB3\r\nContent-Disposition: form-data; {headers}\r\n\r\n").as_bytes(),
            value,
            b"\r\n",
        ]
        .concat()
    };
    let body = [
        field(r#"name="from""#, b"ada"),
        field(r#"name="text""#, "Café\r\nat 9".as_bytes()),
        field("name=\"text\"\r\nContent-Type: text/plain; charset=ISO-8859-1", b"20\xB0C"),
        field(r#"name="photo"; filename="door.jpg""#, b"\xFF\xD8\xFF"),
        b"--aB3--\r\n".into(),
    ]
    .concat();
    let form = [("content-type", r#"Multipart/Form-Data; boundary="aB3""#)];
    hook.send(&form, &body).await.unwrap();
    let [record] = hook.records().try_into().unwrap();
    let fields = json!({"from": "ada", "photo": {"file": "door.jpg", "bytes": 3}, "text": ["Café\r\nat 9", "20°C"]});
    assert_eq!(record.content, fields.to_string());
    assert_eq!((&record.metadata["sender"], &record.raw), (&json!("ada"), &Some(body.clone())));

    for (headers, body) in [(form, &body[..60]), ([("content-type", "multipart/form-data")], &body)]
    {
        let refusal = hook.send(&headers, body).await.unwrap_err();
        assert!(refusal.to_string().contains("not the form"), "{refusal}");
    }
}
