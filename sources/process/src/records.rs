//! The records that tell of a running command.

use std::time::Duration;

use serde_json::{Value, json};
use tidings_core::{
    Metadata, Record,
    text::{count, excerpt, shorten},
    time,
};
use tidings_io::shell::CommandState;

use crate::batcher::Gathered;

const SUMMARY_CHARS: usize = 120;

/// The command that the records are about.
pub(crate) struct Subject {
    name: String,
    metadata: Metadata,
}

impl Subject {
    pub(crate) fn new(command: &str) -> Self {
        let metadata = Metadata::from_iter([("command".into(), shorten(command, 1000).into())]);
        Self { name: excerpt(command, SUMMARY_CHARS), metadata }
    }

    pub(crate) fn with(mut self, key: &str, value: &str) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// Quiet, since whoever started it knows.
    pub(crate) fn start(&self) -> Record {
        let content = format!("`{}` was started", self.name);
        Record { quiet: true, ..self.record("process_start", content, Value::Null) }
    }

    pub(crate) fn output(&self, Gathered { since, lines }: Gathered) -> Record {
        let kept = lines.text.lines().count() as u64;
        let first = shorten(lines.text.lines().next().unwrap_or_default(), SUMMARY_CHARS);
        let summary = match kept + lines.omitted {
            1 => first.into_owned(),
            all => format!("{}: {first}", count(all, "line")),
        };
        let facts = json!({"lines": kept, "lines_omitted": lines.omitted});
        let content = lines.to_string().trim_end().to_owned();
        Record { summary, timestamp: Some(since), ..self.record("process_output", content, facts) }
    }

    pub(crate) fn exit(&self, status: CommandState, ran_for: Duration) -> Record {
        let content = format!("`{}` {status} after {}", self.name, time::rough(ran_for));
        self.record("process_exit", content, json!(status))
    }

    fn record(&self, record_type: &str, content: String, facts: Value) -> Record {
        let mut metadata = self.metadata.clone();
        if let Value::Object(facts) = facts {
            metadata.extend(facts);
        }
        // Given here, so that a commit that is tried again adds nothing twice.
        let id = uuid::Uuid::now_v7().simple().to_string();
        let task = metadata.get("task_id").and_then(Value::as_str).map(str::to_owned);
        Record {
            record_type: record_type.into(),
            thread: task.clone().or_else(|| Some(self.name.clone())),
            handle: task,
            metadata,
            ..Record::new(id, content)
        }
    }
}
