//! The owner's own say in a document. No rule binds it.

use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_documents::owner::{self, Owned, Side, Stakes};
use tidings_engine::{Result, inbox::Operator, storage::archive::Draft};

use crate::{
    entries::decided::Decided,
    op::{
        Method::{Get, Post},
        Nothing, Op,
    },
    outcome::Outcome,
};

/// Each takes a diff of its document as that is now.
const CONFLICTS_AT_ONCE: usize = 20;

pub(super) fn ops() -> [Op; 3] {
    [
        Op::operators(
            "rollback",
            "Restore an earlier version of a file or a block, as a new one",
            roll_back,
        )
        .route(Post, "/api/documents/rollback")
        .command("documents rollback <source> <path> <version>")
        .by_a_person()
        .form(),
        Op::operators("conflicts", "Show the oldest conflicts that agents have left open", list)
            .route(Get, "/api/documents/conflicts")
            .command("documents conflicts"),
        Op::operators("settle", "End a conflict. The other side stays in the history", settle)
            .route(Post, "/api/documents/conflicts/{id}/settle")
            .command("documents settle <id> <side> <seen>")
            .by_a_person()
            .form(),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rollback {
    /// `@blocks` for a block.
    source: String,
    /// The file's path, or the block's label.
    path: String,
    /// The one whose text it gets again.
    version: i64,
    /// Only if it is still at this version.
    seen: Option<i64>,
}

async fn roll_back(
    operator: Operator,
    Rollback { source, path, version, seen }: Rollback,
) -> Result<Decided> {
    let edited = Owned::find(&operator, &source, &path).await?.roll_back(version, seen).await?;
    Ok(Decided::writing(edited, &format!("Rolled back to version {version}.")))
}

#[derive(Serialize, JsonSchema)]
pub struct Conflict {
    pub id: i64,
    pub source: String,
    pub path: String,
    pub author: String,
    /// The version that its author edited.
    pub base: i64,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// The version that the document has now. Null if the conflict can only be dismissed.
    pub version: Option<i64>,
    /// What taking the agent's side would change, or with a problem the agent's own edit.
    pub diff: String,
    pub problem: Option<String>,
}

pub async fn conflicts(operator: &Operator) -> Result<Vec<Conflict>> {
    let mut conflicts = Vec::new();
    for draft in owner::conflicts(operator).await?.into_iter().take(CONFLICTS_AT_ONCE) {
        let Draft { id, source, path, author, base, created_at, diff, .. } = draft;
        let (version, diff, problem) = match owner::stakes(operator, id).await {
            Ok(Stakes { version, diff, .. }) => (Some(version), diff, None),
            Err(error) => (None, diff, Some(error.to_string())),
        };
        conflicts.push(Conflict {
            id,
            source,
            path,
            author,
            base,
            created_at,
            version,
            diff,
            problem,
        });
    }
    Ok(conflicts)
}

#[derive(Serialize, JsonSchema)]
struct Conflicts {
    conflicts: Vec<Conflict>,
}

async fn list(operator: Operator, _: Nothing) -> Result<Conflicts> {
    Ok(Conflicts { conflicts: conflicts(&operator).await? })
}

impl Outcome for Conflicts {
    fn text(&self, _: &TimeZone) -> String {
        let describe =
            |Conflict { id, path, author, base, version, diff, problem, .. }: &Conflict| {
                let now = match version {
                    Some(version) => {
                        format!("It is now at version {version}. Taking their side would change")
                    }
                    None => format!(
                        "It can only be dismissed: {}",
                        problem.as_deref().unwrap_or_default()
                    ),
                };
                format!("{id}: {author} edited version {base} of {path}. {now}:\n\n{diff}")
            };
        match self.conflicts.as_slice() {
            [] => "No conflict is open.".into(),
            open => Vec::from_iter(open.iter().map(describe)).join("\n"),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settle {
    /// As `documents conflicts` lists it.
    id: i64,
    /// Whose text stands.
    side: Side,
    /// The version that the list of conflicts showed the document at.
    seen: i64,
}

async fn settle(operator: Operator, Settle { id, side, seen }: Settle) -> Result<Decided> {
    Ok(Decided::writing(
        owner::settle(&operator, id, side, seen).await?,
        "The conflict is settled.",
    ))
}
