//! Programs as pull sources.

use std::{fs, sync::Arc};

use async_trait::async_trait;
use serde_json::json;
use tidings_core::{Batch, Source, SourceError};
use tidings_process::CommandConfig;
use tidings_suite::{source_suite, source_suite::Upstream};

use crate::support::Folder;

/// Prints the lines of `items`, each with a cursor after it.
const READER: &str = r#"n=${TIDINGS_CURSOR:-0}
tail -n +$((n + 1)) items | head -n "$TIDINGS_LIMIT" | while read -r item; do
  echo "$item"
  echo "$item" | grep -qsFf fail && exit 1
  echo "$item" | grep -qsFf stall && echo > stalled && sleep 600
  echo "{\"cursor\": $((n += 1)), \"has_more\": true}"
done"#;

fn source(folder: &Folder, script: &str) -> Arc<dyn Source> {
    let settings =
        json!({"run": ["sh", "-c", script], "env": {"GIVEN": "yes"}, "timeout_seconds": 60});
    folder.build::<CommandConfig>(settings).unwrap().pull.unwrap()
}

struct Items(Folder);

#[async_trait]
impl Upstream for Items {
    async fn start() -> Self {
        let folder = Folder::new();
        folder.append("items", "");
        Self(folder)
    }

    fn source(&self) -> Arc<dyn Source> {
        source(&self.0, READER)
    }

    async fn add(&self, marker: &str) {
        self.0.append("items", format!("{}\n", json!({"id": marker, "content": marker})));
    }

    async fn add_bad(&self) {
        self.0.append("items", "{\"content\": \n");
    }

    async fn fail_at(&self, marker: &str) {
        self.0.append("fail", marker);
    }

    async fn stall_at(&self, marker: &str) {
        self.0.append("stall", marker);
    }

    async fn stalled(&self) {
        self.0.line_in("stalled").await;
    }

    async fn recover(&self) {
        for name in ["fail", "stall"] {
            fs::write(self.0.path(name), "").unwrap();
        }
    }
}

source_suite!(Items);

async fn printing(output: impl AsRef<[u8]>, then: &str) -> Batch {
    let folder = Folder::new();
    folder.append("output", output);
    source(&folder, &format!("cat output; {then}")).fetch(None, 50).await.unwrap()
}

fn contents(batch: &Batch) -> Vec<&str> {
    batch.records.iter().map(|record| record.content.as_str()).collect()
}

#[tokio::test]
async fn it_gets_the_cursor_as_text_and_no_secret() {
    let folder = Folder::new();
    let script =
        r#"printf '{"content": "%s"}' "$TIDINGS_CURSOR|$TIDINGS_LIMIT|$GIVEN|$CARGO_MANIFEST_DIR""#;
    let batch = source(&folder, script).fetch(Some("$(id); x"), 7).await.unwrap();
    assert_eq!((contents(&batch), &batch.cursor), (vec!["$(id); x|7|yes|"], &None));
}

#[tokio::test]
async fn a_cursor_comes_back_as_it_was_written() {
    for (written, expected) in [
        (r#""a \"b\"""#, Some(r#"a "b""#)),
        ("123456789012345678901234567890", Some("123456789012345678901234567890")),
        ("1.10", Some("1.10")),
        (r#"{"page": 2}"#, Some(r#"{"page": 2}"#)),
        ("null", None),
    ] {
        let batch = printing(format!(r#"{{"cursor": {written}}}"#), "").await;
        assert_eq!((batch.cursor.as_deref(), batch.gaps.len()), (expected, 0));
    }
}

#[tokio::test]
async fn a_bom_crlf_and_blank_lines_change_nothing() {
    let batch = printing("\u{FEFF}{\"content\": \"a\"}\r\n\r\n {\"cursor\": 1}\r\n", "").await;
    assert_eq!((contents(&batch), batch.cursor.as_deref()), (vec!["a"], Some("1")));
    assert_eq!((batch.gaps.len(), batch.failure), (0, None));
}

#[tokio::test]
async fn a_failure_keeps_what_came_before_the_last_cursor_and_quotes_stderr() {
    let output = "{\"content\": \"a\"}\n{\"cursor\": 1}\n{\"content\": \"b\"}\n{\"curs";
    let batch = printing(output, "echo token expired >&2; exit 1").await;
    assert_eq!((contents(&batch), batch.cursor.as_deref()), (vec!["a"], Some("1")));
    assert!(batch.gaps.is_empty());
    assert!(
        matches!(batch.failure, Some(SourceError::Retry(why)) if why.ends_with("token expired"))
    );
}

#[tokio::test]
async fn bad_lines_are_one_gap_and_output_with_nothing_good_is_a_fault() {
    let output = "{\"content\": \"a\"}\n{\"content\": \"b\", \"titel\": 1}\n[1]\n{\"cursor\": 3}";
    let batch = printing(output, "").await;
    assert_eq!((contents(&batch), &batch.failure), (vec!["a"], &None));
    let [gap] = &batch.gaps[..] else { panic!("{:?}", batch.gaps) };
    assert!(gap.contains("2 lines") && gap.contains("line 2") && gap.contains("titel"), "{gap}");

    let pretty = printing("{\n  \"content\": \"a\"\n}\n", "").await;
    assert!(matches!(pretty.failure, Some(SourceError::Fix { .. })) && pretty.gaps.is_empty());

    let folder = Folder::new();
    let misspelt = source(&folder, r#"echo '{"cursor": 1}'; echo '{"cursor": 2, "more": true}'"#);
    assert!(misspelt.rehearse(None).await.unwrap_err().to_string().contains("has_more"));
}

#[tokio::test]
async fn a_program_that_prints_without_end_is_ended_and_leaves_nothing_behind() {
    let folder = Folder::new();
    let endless = source(&folder, r#"echo $$ > pid; exec yes '{"content": "x"}'"#);
    let batch = endless.fetch(None, 1).await.unwrap();
    assert!(batch.records.is_empty());
    assert!(batch.failure.unwrap().to_string().contains("printed over 64 MiB"));
    folder.until_gone("pid").await;

    source(&folder, "sleep 600 & echo $! > left").fetch(None, 1).await.unwrap();
    folder.until_gone("left").await;
}
