//! Both APIs, against a strict fake.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_content::image::Image;
use tidings_core::{Clock, Setup};
use tidings_engine::model::{Answer, ModelConfig, ModelError, Question, Usage};
use tidings_testkit::{
    fake_http::Reply,
    fake_model::{APIS, FakeModel, KEY, Says},
};

/// Sleeps for no time at all, and remembers for how long it was asked to.
#[derive(Default)]
struct Waits(Mutex<Vec<u128>>);

#[async_trait]
impl Clock for Waits {
    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }

    async fn sleep_until(&self, time: Timestamp) {
        self.0.lock().unwrap().push(Duration::try_from(time.as_duration()).unwrap().as_millis());
    }
}

fn question() -> Question {
    Question {
        instructions: Some("Be brief".into()),
        text: "Well?".into(),
        max_tokens: 50,
        ..Question::default()
    }
}

/// The answer, and each wait in milliseconds.
async fn ask(config: Value, question: &Question) -> (Answer, Vec<u128>) {
    let clock = Arc::new(Waits::default());
    let setup = Setup {
        permits: Default::default(),
        name: String::new(),
        folder: ".".into(),
        logins: ".".into(),
        private: Vec::new(),
        clock: clock.clone(),
    };
    let model = serde_json::from_value::<ModelConfig>(config).unwrap().build(&setup).unwrap();
    (model.ask(question).await, clock.0.lock().unwrap().clone())
}

/// A server that says these in turn, and then "Fine".
async fn saying(script: impl IntoIterator<Item = Says>) -> FakeModel {
    let script = Mutex::new(script.into_iter().collect::<Vec<_>>().into_iter());
    FakeModel::start(move |_| script.lock().unwrap().next().unwrap_or(Says::Text("Fine".into())))
        .await
}

fn raw(reply: Reply) -> Says {
    Says::Raw(reply.into())
}

#[tokio::test]
async fn text_and_images_arrive_and_tokens_are_counted() {
    for api in APIS {
        let fake = saying([]).await;
        let image = Image { media_type: "image/png", bytes: vec![1, 2, 255] };
        let usage = Usage { input_tokens: 100, output_tokens: 10 };
        for question in
            [question(), Question { image: Some(image), model: Some("eyes".into()), ..question() }]
        {
            assert_eq!(
                ask(fake.config(api), &question).await.0,
                Answer { text: Ok("Fine".into()), usage }
            );
        }
        let [plain, pictured] = fake.asked().try_into().unwrap();
        assert_eq!(
            (&*plain.system, &*plain.text, &plain.body["model"]),
            ("Be brief", "Well?", &json!("small"))
        );
        assert_eq!(
            (pictured.image, &pictured.body["model"]),
            (Some(("image/png".into(), vec![1, 2, 255])), &json!("eyes"))
        );
    }
}

#[tokio::test]
async fn a_base_url_works_with_or_without_its_version() {
    for api in APIS {
        for ending in ["/", "/v1", "/v1/"] {
            let fake = saying([]).await;
            let mut config = fake.config(api);
            config["base_url"] = format!("{}{ending}", fake.http.url()).into();
            assert!(ask(config, &question()).await.0.text.is_ok());
        }
    }
}

#[tokio::test]
async fn each_documented_error_is_retried_or_not_and_names_its_remedy() {
    for api in APIS {
        for (status, kind, requests, expected) in [
            (400, "invalid_request_error", 1, "Unanswerable"),
            (413, "request_too_large", 1, "Unanswerable"),
            (401, "authentication_error", 1, "model.api_key"),
            (403, "permission_error", 1, "model.api_key"),
            (404, "not_found_error", 1, "model.name"),
            (402, "billing_error", 1, "account's billing"),
            (429, "insufficient_quota", 1, "account's billing"),
            (400, "Your credit balance is too low", 1, "Wait"),
            (408, "timeout", 3, "Unavailable"),
            (409, "conflict", 3, "Unavailable"),
            (429, "rate_limit_error", 3, "Wait"),
            (500, "api_error", 3, "Unavailable"),
            (504, "timeout_error", 3, "Unavailable"),
            (529, "overloaded_error", 3, "Unavailable"),
        ] {
            let fake = FakeModel::start(move |_| Says::Error(status, kind)).await;
            let error =
                format!("{:?}", ask(fake.config(api), &question()).await.0.text.unwrap_err());
            assert!(error.contains(expected) && !error.contains(KEY), "{api} {kind}: {error}");
            assert_eq!(fake.asked().len(), requests, "{api} {kind}");
        }
    }
}

#[tokio::test]
async fn it_waits_as_it_is_told() {
    let busy = || Reply::new(503, "<html>Busy</html>");
    for (replies, waits, is_answered) in [
        (vec![busy(), busy()], vec![500, 1000], true),
        (vec![busy().header("retry-after", 7)], vec![7000], true),
        (vec![busy().header("retry-after", 7).header("retry-after-ms", 20)], vec![20], true),
        (vec![busy().header("retry-after", 3600)], vec![], false),
        (vec![busy().header("x-should-retry", false)], vec![], false),
        (vec![Reply::new(400, "no").header("x-should-retry", true)], vec![500], true),
    ] {
        for api in APIS {
            let fake = saying(replies.iter().cloned().map(raw)).await;
            let (answer, waited) = ask(fake.config(api), &question()).await;
            assert_eq!((&waited, answer.text.is_ok()), (&waits, is_answered));
        }
    }
}

#[tokio::test]
async fn an_answer_that_is_refused_cut_off_or_empty_is_none_but_is_paid_for() {
    let anthropic = [
        "max_tokens",
        "refusal",
        "tool_use",
        "pause_turn",
        "model_context_window_exceeded",
        "schema_enforcement_failed",
        "new_reason",
    ];
    let refusal = json!({"choices": [{"message": {"content": null, "refusal": "No"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 100}});
    let cases = (anthropic.map(|reason| ("anthropic", Says::Stopped(reason))).into_iter())
        .chain(
            ["length", "content_filter", "tool_calls", "function_call"]
                .map(|reason| ("openai", Says::Stopped(reason))),
        )
        .chain(APIS.map(|api| (api, Says::Text(" \n".into()))))
        .chain([("openai", raw(Reply::json(200, &refusal)))]);
    for (api, says) in cases {
        let fake = saying([says]).await;
        let (answer, _) = ask(fake.config(api), &question()).await;
        assert!(matches!(answer.text, Err(ModelError::Unanswerable(_))), "{answer:?}");
        assert_eq!(answer.usage.input_tokens, 100);
    }
}

#[tokio::test]
async fn a_page_in_place_of_an_answer_points_to_the_address() {
    for api in APIS {
        let fake = saying([raw(Reply::new(200, "<html>Welcome</html>"))]).await;
        let error = ask(fake.config(api), &question()).await.0.text.unwrap_err();
        assert!(error.to_string().contains("model.base_url"), "{error}");
    }
}

#[tokio::test]
async fn the_limit_goes_by_the_name_that_the_server_knows() {
    let complaint = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.";
    for status in [400, 422] {
        let fake = saying([raw(Reply::new(status, complaint))]).await;
        assert!(ask(fake.config("openai"), &question()).await.0.text.is_ok());
        let [first, second] = fake.asked().try_into().unwrap();
        assert_eq!([&first.body["max_tokens"], &second.body["max_completion_tokens"]], [50, 50]);
    }
}

#[tokio::test]
async fn a_model_that_spends_its_room_on_reasoning_gets_more() {
    let spent = json!({"choices": [{"message": {"content": "<think>Hm"}, "finish_reason": "length"}], "usage": {"completion_tokens": 50}});
    let fake =
        saying([raw(Reply::json(200, &spent)), Says::Text("<think>Hm.</think> Fine".into())]).await;
    let (answer, _) = ask(fake.config("openai"), &question()).await;
    assert_eq!((answer.text, answer.usage.output_tokens), (Ok("Fine".into()), 60));
    assert_eq!(fake.asked()[1].body["max_tokens"], 16_050);
}
