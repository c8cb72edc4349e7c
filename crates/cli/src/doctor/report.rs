//! What `doctor` found, in a form to attach to a bug: no secret, no address, no name and no message.

use serde_json::{Value, json};
use tidings_config::{Config, StoreChoice};
use tidings_io::transcript::Transcript;
use tidings_ops::door::Grade;

use super::Finding;

pub(super) fn write(config: &Config, findings: &mut [Finding]) -> String {
    let store = if matches!(config.store, StoreChoice::Sqlite) { "SQLite" } else { "PostgreSQL" };
    let (version, system) =
        (env!("CARGO_PKG_VERSION"), [std::env::consts::OS, std::env::consts::ARCH].join(" "));
    let mut report = format!(
        "Tidings {version} on {system}, with {store}\nEach … stands for something that was removed.\n"
    );
    let settings = json!(config.shown());
    for Finding { check, kind, transcript } in findings {
        // The rest of a check's name is the owner's choice.
        let what = check.name.split(' ').next().unwrap_or_default();
        let kind = kind.as_ref().map(|kind| format!(" of type {kind}")).unwrap_or_default();
        report += &format!("\n{what}{kind}: {}\n", format!("{:?}", check.status).to_lowercase());
        // With no exchange, the detail may be anything that a program has printed.
        if check.status != Grade::Ok && !transcript.is_empty() {
            withhold(&settings, transcript);
            transcript.withhold(&check.name[what.len()..]);
            report.extend(
                [transcript.scrubbed(&check.detail)]
                    .into_iter()
                    .chain(transcript.lines())
                    .map(|it| format!("  {it}\n")),
            );
        }
    }
    report
}

fn withhold(setting: &Value, transcript: &mut Transcript) {
    match setting {
        Value::String(text) => transcript.withhold(text),
        Value::Array(items) => items.iter().for_each(|item| withhold(item, transcript)),
        Value::Object(fields) => fields.values().for_each(|value| withhold(value, transcript)),
        _ => {}
    }
}
