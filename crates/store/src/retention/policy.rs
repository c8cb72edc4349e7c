//! What the configs have said is to be kept.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use crate::{
    Result, Store,
    backend::{
        Region,
        sql::{Tx, columns, values},
    },
    delivery::claims::{self, Claim},
    log::sources,
};

/// The subject that holds how long a consumer may be idle. No source's name starts with `@`.
pub(crate) const CONSUMERS: &str = "@consumers";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Keep {
    pub time: Duration,
    /// If not it is a default, which spares what a consumer in use has yet to read.
    pub is_owners_word: bool,
}

impl Keep {
    pub const fn default_of(days: u64) -> Self {
        Self { time: Duration::from_hours(24 * days), is_owners_word: false }
    }

    pub const fn as_told(time: Duration) -> Self {
        Self { time, is_owners_word: true }
    }
}

/// All that one config says of retention.
#[derive(Debug, Clone)]
pub struct Policy {
    /// Tells it from the other configs that are used with this store.
    pub config: String,
    pub sources: Vec<SourcePolicy>,
    pub idle_consumers: Keep,
    pub claims: Vec<Claim>,
}

#[derive(Debug, Clone)]
pub struct SourcePolicy {
    pub name: String,
    pub keep: Keep,
    /// A hash of its rules, if this process knows them.
    pub rules: Option<String>,
    /// Whether a consumer with no subscriptions reads it.
    pub is_for_all: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Kept {
    pub(crate) keep_for: Duration,
    pub(crate) said_by: Option<String>,
    rules: String,
    stored_before: u64,
    dropped_before: u64,
    pub(crate) warned_seq: i64,
    pub(crate) warned_at: Timestamp,
}

columns!(Kept: keep_for, said_by, rules, stored_before, dropped_before, warned_seq, warned_at);

impl Kept {
    /// A default never shortens what is stored, nor overrules what the owner said in another config.
    fn told(self, keep: Keep, config: &str) -> Self {
        let (keep_for, said_by) = match &self.said_by {
            _ if keep.is_owners_word => (keep.time, Some(config.to_owned())),
            Some(other) if other != config => return self,
            _ => (self.keep_for.max(keep.time), None),
        };
        let warned_seq = if keep_for == self.keep_for { self.warned_seq } else { 0 };
        Self { keep_for, said_by, warned_seq, ..self }
    }
}

impl Store {
    /// Stores a config's policy, and creates at the head of the log those of its consumers that are new.
    pub async fn state_policy(&self, policy: Policy) -> Result<()> {
        let said = policy.clone();
        let is_known = self.read(move |tx| {
            Ok(changes(tx, &said.config, &said.subjects())?.is_empty()
                && claims::are_declared(tx, &said.config, &said.claims)?)
        });
        if is_known.await? {
            return Ok(());
        }
        self.write(&[Region::Deliveries], move |tx| {
            claims::declare(tx, &policy.config, &policy.claims)?;
            if tx.counter("cleaned_at")? == 0 {
                tx.set_to_now("cleaned_at")?;
            }
            save(tx, &policy.config, &policy.subjects())
        })
        .await
    }

    /// The same for one source that is in no config.
    pub async fn state_source(&self, config: String, source: SourcePolicy) -> Result<()> {
        self.write(&[Region::Deliveries], move |tx| save(tx, &config, &[source])).await
    }

    /// How long a source's messages are kept, unless a reader holds them up.
    pub async fn kept_for(&self, source: &str) -> Result<Option<Duration>> {
        let source = source.to_owned();
        self.read(move |tx| Ok(all(tx)?.remove(&source).map(|kept| kept.keep_for))).await
    }

    pub async fn idle_consumers_kept_for(&self) -> Result<Option<Duration>> {
        self.kept_for(CONSUMERS).await
    }

    /// Each source whose present rules have let nothing in, with how many they have dropped and on which fields.
    pub async fn dropping_everything(&self) -> Result<BTreeMap<String, (u64, Vec<String>)>> {
        let sql =
            "SELECT name, dropped - dropped_before FROM sources JOIN policies ON subject = name
            WHERE dropped > dropped_before AND head_ordinal + erased = stored_before";
        let fields = "SELECT DISTINCT field FROM (SELECT field FROM drops WHERE source = $1
            ORDER BY number DESC LIMIT $2) latest WHERE field IS NOT NULL ORDER BY field";
        self.read(move |tx| {
            let with_fields = |tx: &mut Tx, (name, dropped): (String, u64)| {
                let fields = tx.all(fields, &values![name, dropped.min(100)])?;
                Ok((name, (dropped, fields)))
            };
            tx.all(sql, &[])?.into_iter().map(|row| with_fields(tx, row)).collect()
        })
        .await
    }
}

impl Policy {
    fn subjects(&self) -> Vec<SourcePolicy> {
        let consumers = SourcePolicy {
            name: CONSUMERS.into(),
            keep: self.idle_consumers,
            rules: None,
            is_for_all: false,
        };
        self.sources.iter().cloned().chain([consumers]).collect()
    }
}

pub(crate) fn all(tx: &mut Tx) -> Result<BTreeMap<String, Kept>> {
    Ok(tx
        .all(&format!("SELECT subject, {} FROM policies", Kept::COLUMNS), &[])?
        .into_iter()
        .collect())
}

/// The subjects whose rows are to change, each with its new row.
fn changes<'a>(
    tx: &mut Tx,
    config: &str,
    subjects: &'a [SourcePolicy],
) -> Result<Vec<(&'a SourcePolicy, Kept)>> {
    let (stored, mut changes) = (all(tx)?, Vec::new());
    for subject in subjects {
        let old = stored.get(&subject.name);
        let mut new = old.cloned().unwrap_or_default().told(subject.keep, config);
        if let Some(rules) = subject.rules.clone().filter(|rules| *rules != new.rules) {
            // Rules that are stated for the first time are those that it has had all along.
            let state = sources::find(tx, &subject.name)?
                .filter(|_| !new.rules.is_empty())
                .unwrap_or_default();
            new = Kept {
                rules,
                stored_before: state.ingested(),
                dropped_before: state.dropped,
                ..new
            };
        }
        if old != Some(&new) {
            changes.push((subject, new));
        }
    }
    Ok(changes)
}

fn save(tx: &mut Tx, config: &str, subjects: &[SourcePolicy]) -> Result<()> {
    for (SourcePolicy { name, is_for_all, .. }, kept) in changes(tx, config, subjects)? {
        if tx.execute("DELETE FROM policies WHERE subject = $1", &values![name])? == 0
            && *is_for_all
        {
            claims::extend_to(tx, name)?;
        }
        let Kept { keep_for, said_by, rules, stored_before, dropped_before, warned_seq, warned_at } =
            kept;
        let row = values![
            name,
            keep_for,
            said_by,
            rules,
            stored_before,
            dropped_before,
            warned_seq,
            warned_at
        ];
        tx.db.insert("policies", &format!("subject, {}", Kept::COLUMNS), &[row.into()], "")?;
    }
    Ok(())
}
