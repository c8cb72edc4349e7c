//! The blocks `tasks` and `memory`: lists in which each entry cites the messages that it came from.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tidings_engine::{
    Error, Result,
    approvals::{Edited, Status},
    inbox::Inbox,
};

use super::form::Item;
use crate::blocks::{self, BlockReply, Op, Request};

const ORIGIN: &str = "derived from untrusted text";
/// Closed tasks stay for a while, so that a batch that comes again does not bring them back.
const CLOSED_KEPT: usize = 200;

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Entry {
    pub id: u64,
    pub text: String,
    /// `open` or `closed`. A fact has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    /// By seq.
    #[serde(default)]
    pub messages: Vec<i64>,
    #[serde(default)]
    pub origin: String,
    #[serde(default)]
    #[schemars(with = "String")]
    pub created_at: Timestamp,
}

impl Entry {
    pub fn is_open(&self) -> bool {
        self.status.as_deref() != Some("closed")
    }
}

/// One of the two blocks as it was read. Whatever else its owner has put in the list is left alone.
pub struct Ledger<'a> {
    inbox: &'a Inbox,
    label: &'static str,
    /// `None` if there is no such block yet.
    read: Option<(i64, Vec<Value>)>,
    items: Vec<Value>,
}

impl<'a> Ledger<'a> {
    pub async fn tasks(inbox: &'a Inbox) -> Result<Self> {
        Self::load(inbox, "tasks").await
    }

    pub(super) async fn memory(inbox: &'a Inbox) -> Result<Self> {
        Self::load(inbox, "memory").await
    }

    async fn load(inbox: &'a Inbox, label: &'static str) -> Result<Self> {
        let not_a_list = |_| {
            let owner = inbox.caller();
            Error::Invalid(format!(
                "{owner}'s block {label} is not a list; give the job another owner, with `triage: {{as: NAME}}`"
            ))
        };
        let stored = blocks::own(inbox, label).await?;
        let read =
            stored.map(|(version, text)| serde_json::from_str(&text).map(|items| (version, items)));
        let read: Option<(i64, Vec<Value>)> = read.transpose().map_err(not_a_list)?;
        Ok(Self { inbox, label, items: read.clone().unwrap_or_default().1, read })
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.items.iter().filter_map(|item| Entry::deserialize(item).ok()).collect()
    }

    /// Adds what is new, and returns that. An item about a message that is cited already has been
    /// here before, in whatever words, and only adds its citations.
    pub(super) fn take_in<'i>(&mut self, items: impl Iterator<Item = &'i Item>) -> Vec<Entry> {
        let (known, mut added) = (self.entries(), Vec::new());
        let mut id = known.iter().map(|entry| entry.id).max().unwrap_or(0);
        for item in items {
            let shares_a_message =
                |entry: &&Entry| item.messages.iter().any(|seq| entry.messages.contains(seq));
            if let Some(same) =
                known.iter().find(shares_a_message).map(|entry| entry.id).or(item.open_task)
                && self.cite(same, &item.messages)
            {
                continue;
            }
            id = id.saturating_add(1);
            added.push(Entry {
                id,
                text: item.text.clone().unwrap_or_default(),
                status: (self.label == "tasks").then(|| "open".into()),
                messages: item.messages.clone(),
                origin: ORIGIN.into(),
                created_at: self.inbox.clock().now(),
            });
        }
        self.items.extend(added.iter().map(|entry| json!(entry)));
        added
    }

    /// Returns whether there is such an entry.
    fn cite(&mut self, id: u64, seqs: &[i64]) -> bool {
        let Some(entry) = self.items.iter_mut().find(|item| item["id"] == id) else { return false };
        let mut cited = Vec::<i64>::deserialize(&entry["messages"]).unwrap_or_default();
        cited.extend(seqs);
        cited.sort_unstable();
        cited.dedup();
        entry["messages"] = cited.into();
        true
    }

    pub fn close(&mut self, id: u64) -> Result<()> {
        let task = self.items.iter_mut().find(|item| item["id"] == id);
        task.ok_or_else(|| {
            Error::NotFound(format!("there is no task {id}; `tidings tasks` lists them"))
        })?["status"] = "closed".into();
        Ok(())
    }

    /// Writes it as any edit is written: checked, merged with others' changes, and kept in its history.
    pub async fn save(mut self) -> Result<()> {
        let closed = self.entries().into_iter().filter(|entry| !entry.is_open());
        let forgotten: HashSet<u64> =
            closed.rev().skip(CLOSED_KEPT).map(|entry| entry.id).collect();
        self.items.retain(|item| item["id"].as_u64().is_none_or(|id| !forgotten.contains(&id)));

        let request = match self.read {
            Some((_, items)) if items == self.items => return Ok(()),
            None if self.items.is_empty() => return Ok(()),
            Some((version, _)) => {
                Request { op: Op::Write, base_version: Some(version), ..Request::default() }
            }
            None => Request {
                op: Op::Create,
                schema: json!({"type": "list"}).as_object().cloned(),
                description: Some(format!("Kept by the inbox processor, and {ORIGIN}")),
                ..Request::default()
            },
        };
        let request =
            Request { label: Some(self.label.into()), content: Some(self.items.into()), ..request };
        match blocks::run(self.inbox, request).await? {
            BlockReply::Edited(Edited { status, reason, .. }) if status != Status::Applied => {
                Err(Error::Busy(format!(
                    "the block {} was not changed: {}",
                    self.label,
                    reason.unwrap_or_else(|| "the edit waits for approval".into())
                )))
            }
            _ => Ok(()),
        }
    }
}
