//! What a source that is written with the library declares of its blocks and tools.

use std::sync::Mutex;

use serde_json::json;
use tidings::{Batch, Block, Notification, Registration, Source, SourceError, Tidings};

use crate::support::Home;

/// Each fetch brings the last of these labels, with its content.
struct Profiles(Mutex<Vec<(&'static str, &'static str)>>);

impl Source for Profiles {
    async fn fetch(&self, _: Option<&str>, _: usize) -> Result<Batch, SourceError> {
        let (label, content) = self.0.lock().unwrap().pop().unwrap();
        let block = Block::builder(label).content(content).build().unwrap();
        Ok(Batch::new([Notification::new("hello").block(&block)]))
    }
}

#[tokio::test]
async fn blocks_are_held_to_their_schemas_and_a_job_to_the_required_tools() {
    let job = json!({"id": "j", "agent": "codex", "prompt": "Read.", "tools": ["get_message"]});
    let home = Home::with(&json!({"jobs": [job]}));
    let profiles =
        Profiles(vec![("user-1", "[\"fits\"]"), ("user-1", "prose"), ("other", "[]")].into());
    let registration =
        Registration::source("crm", profiles).required_tools(["get_message", "block"]);
    let registration = registration.block_schemas([("user-*", json!({"type": "list"}))]).unwrap();
    let tidings = Tidings::builder(home.path("")).register(registration).open().await.unwrap();
    assert!(tidings.warnings().concat().contains("it reads crm, which requires block;"));
    for refusal in ["has no declared schema", "does not fit its schema"] {
        let error = tidings.pull("crm").await.unwrap_err().to_string();
        assert!(error.contains(refusal), "{error}");
    }
    assert_eq!(tidings.pull("crm").await.unwrap().ingested, 1);
}
