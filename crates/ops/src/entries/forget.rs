//! Erasing messages and histories. It cannot be undone, so it first says what it would erase.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::text::count;
use tidings_engine::{Error, Result, inbox::Operator, storage::Outline};

use crate::outcome::Question;
use crate::{
    op::{Method::Post, Op},
    outcome::Outcome,
    words::table,
};

pub(crate) fn ops() -> Vec<Op> {
    vec![
        Op::operators("forget", "Erase messages, or a document's history, for good", forget)
            .route(Post, "/api/forget")
            .command("forget [seqs]...")
            .by_a_person()
            .going_on_alone()
            .asking_first()
            .form(),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Forget {
    /// These messages.
    #[serde(default)]
    seqs: Vec<i64>,
    /// All that this address, login or id has sent.
    from: Option<String>,
    /// The history of this file, folder or block, and the messages about it.
    path: Option<String>,
    /// Erase it. Without this, what would be erased is shown first.
    #[serde(default)]
    yes: bool,
}

#[derive(Serialize, JsonSchema)]
struct Forgotten {
    /// False if this is only what would be.
    erased: bool,
    messages: Vec<Message>,
    documents: Vec<History>,
    drops: usize,
}

#[derive(Serialize, JsonSchema)]
struct Message {
    seq: i64,
    source: String,
    summary: String,
}

#[derive(Serialize, JsonSchema)]
struct History {
    source: String,
    path: String,
    versions: u64,
}

async fn forget(operator: Operator, Forget { seqs, from, path, yes }: Forget) -> Result<Forgotten> {
    let mut drops = Vec::new();
    let (mut all, documents) = match (seqs.is_empty(), &from, &path) {
        (false, None, None) => (seqs.clone(), Vec::new()),
        (true, Some(sender), None) if !sender.trim().is_empty() => {
            let sent;
            (sent, drops) = operator.sent_by(sender).await?;
            (sent, Vec::new())
        }
        (true, None, Some(path)) => histories(&operator, path, yes).await?,
        _ => return Err(Error::Invalid("forget takes one of: seqs, from or path".into())),
    };
    all.sort_unstable();
    let stored = operator.outlines(all.clone()).await?;
    if let Some(seq) = seqs.iter().find(|&&seq| stored.iter().all(|message| message.seq != seq)) {
        return Err(Error::NotFound(format!("there is no message {seq}, so nothing was erased")));
    }
    if yes {
        operator.erase(all, &drops).await?;
    }
    let messages =
        stored.into_iter().map(|Outline { seq, source, summary }| Message { seq, source, summary });
    Ok(Forgotten { erased: yes, messages: messages.collect(), documents, drops: drops.len() })
}

/// The documents at a path, and the seqs of the messages about them.
#[cfg(feature = "documents")]
async fn histories(
    operator: &Operator,
    path: &str,
    erases: bool,
) -> Result<(Vec<i64>, Vec<History>)> {
    use tidings_documents::forgetting;

    let (mut seqs, mut documents) = (Vec::new(), Vec::new());
    for (key, versions, about_it) in forgetting::traces(operator, path).await? {
        if erases {
            forgetting::forget(operator, &key).await?;
        }
        seqs.extend(about_it);
        documents.push(History { source: key.source, path: key.path, versions });
    }
    Ok((seqs, documents))
}

#[cfg(not(feature = "documents"))]
async fn histories(_: &Operator, _: &str, _: bool) -> Result<(Vec<i64>, Vec<History>)> {
    Err(Error::Unavailable("this program was built without documents".into()))
}

impl Outcome for Forgotten {
    fn question(&self) -> Option<Question> {
        (!self.erased).then(|| Question { yes: "Erase for good", argument: ("yes", "true".into()) })
    }

    fn text(&self, _: &TimeZone) -> String {
        let mut what = count(self.messages.len() as u64, "message");
        for History { path, versions, .. } in &self.documents {
            what += &format!(", {} of {path}", count(*versions, "version"));
        }
        what.extend((self.drops > 0).then(|| format!(", {}", count(self.drops as u64, "drop"))));
        if self.erased {
            return format!(
                "Erased {what}. Whatever a job has printed about them stays in its log."
            );
        }
        let row = |Message { seq, source, summary }: &Message| {
            [seq.to_string(), source.clone(), summary.clone()]
        };
        let listed = table(["SEQ", "SOURCE", "SUMMARY"], self.messages.iter().map(row), "");
        format!("{}\nThis would erase {what}.", listed.trim_end()).trim_start().to_owned()
    }
}
