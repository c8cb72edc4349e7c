//! Conversations: reading one, and who waits in which.

use std::{collections::HashSet, fmt};

use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::{
    conversation::{Turn, speaker},
    text::{count, shorten},
    time,
};
use tidings_store::{Conversation, Message, Thread};

use super::{
    Inbox, Page, Quoted, Shown, cost_in_reply,
    framing::when,
    page::{View, WARNING},
};
use crate::Result;

const SUBJECT_CHARS: usize = 80;
const SNIPPET_CHARS: usize = 70;
/// For the notice of what is left out.
const NOTICE_TOKENS: usize = 70;
/// A list ends where clients would cut it.
const LIST_TOKENS: usize = 9000;
/// A shorter run of lines costs no more than its marker.
const REPEATED_BYTES: usize = 40;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadThread {
    /// Of any message in it.
    pub seq: i64,
    #[schemars(range(min = 1, max = 1_000_000), extend("default" = 8000))]
    pub max_tokens: Option<i64>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListThreads {
    pub source: Option<String>,
    pub waiting_for: Option<Party>,
    /// As in read_source.
    pub since: Option<String>,
    #[schemars(range(min = 1, max = 1000), extend("default" = 20))]
    pub limit: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Party {
    Me,
    Them,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ThreadList {
    pub warning: &'static str,
    pub threads: Vec<ThreadRow>,
    /// How many more there are. It stops counting at 100.
    pub remaining: u64,
    pub notices: Vec<String>,
    #[serde(skip)]
    zone: TimeZone,
}

/// A thread, by its last message.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ThreadRow {
    pub seq: i64,
    pub source: String,
    pub subject: String,
    pub count: u64,
    pub from: String,
    pub snippet: String,
    #[schemars(with = "String")]
    pub timestamp: Timestamp,
    /// Null where nothing was said to the owner, as in a channel.
    pub waiting_for: Option<Party>,
}

impl Inbox {
    /// Oldest first.
    pub async fn read_thread(&self, ReadThread { seq, max_tokens }: ReadThread) -> Result<Page> {
        let budget = self.budget(max_tokens, Vec::new())?.showing(View::Thread).less(NOTICE_TOKENS);
        let message = self.with_parts(seq).await?;
        // Each of these tells what has happened since the last, and repeats what it needs of the rest.
        let retells =
            ["github", "bluesky"].iter().any(|kind| message.record_type.starts_with(kind));
        let Conversation { mut messages, earlier, later } =
            self.engine.store.conversation(&message, retells, budget.fits()).await?;
        if retells {
            fold_repeats(&mut messages);
        }
        let mut page = budget.page(messages, 0, (earlier.len() + later.len()) as u64);
        for (side, seqs) in [("earlier", earlier), ("later", later)] {
            let notice = |last| {
                format!(
                    "Left out: {}. read_thread seq={last} goes back from the last of those.",
                    count(seqs.len() as u64, &format!("{side} message"))
                )
            };
            page.notices.extend(seqs.last().map(notice));
        }
        Ok(page)
    }

    /// Latest first.
    pub async fn list_threads(&self, list: ListThreads) -> Result<ThreadList> {
        let (sources, limit, zone) = (
            self.select_names(list.source.as_deref())?,
            super::limit(list.limit, 20)?,
            self.zone(),
        );
        let since = list
            .since
            .map(|since| time::parse_since(&since, self.clock().now(), zone))
            .transpose()?;
        let turns = match list.waiting_for {
            Some(Party::Me) => vec![Turn::Mine],
            Some(Party::Them) => vec![Turn::Theirs],
            None => vec![Turn::Mine, Turn::Theirs, Turn::Anyones],
        };
        let notices = self.bring_up_to_date(&sources).await?;
        let (found, more) = self
            .engine
            .store
            .threads(sources, turns, since.unwrap_or(Timestamp::MIN), limit)
            .await?;
        let (total, mut spent) = (more + found.len() as u64, 0);
        let fits = |row: &ThreadRow| {
            spent += cost_in_reply(&row.quote()) + 40;
            spent <= LIST_TOKENS || !self.outlet.is_text_only
        };
        let threads = Vec::from_iter(found.into_iter().map(ThreadRow::from).take_while(fits));
        Ok(ThreadList {
            warning: WARNING,
            remaining: total - threads.len() as u64,
            threads,
            notices,
            zone: zone.clone(),
        })
    }
}

/// Leaves out each run of lines that a message above has.
fn fold_repeats(messages: &mut [Message]) {
    let mut said = HashSet::new();
    for message in messages {
        let lines = Vec::from_iter(
            message.text().lines().map(|line| (said.contains(line), line.to_owned())),
        );
        let runs = lines.chunk_by(|a, b| a.0 == b.0).map(|run| {
            match Vec::from_iter(run.iter().map(|line| &*line.1)).join("\n") {
                text if run[0].0 && text.len() >= REPEATED_BYTES => "[as above]".into(),
                text => text,
            }
        });
        let text = Vec::from_iter(runs).join("\n");
        message.folded = Some(text).filter(|text| text.len() < message.text().trim_end().len());
        said.extend(lines.into_iter().map(|(_, line)| line));
    }
}

impl From<Thread> for ThreadRow {
    fn from(Thread { last, turn, count }: Thread) -> Self {
        let last = Shown::from(last);
        Self {
            subject: shorten(last.topic(), SUBJECT_CHARS).into_owned(),
            from: shorten(speaker(&last.metadata).unwrap_or_default(), SUBJECT_CHARS).into_owned(),
            snippet: last.start(SNIPPET_CHARS),
            waiting_for: match turn {
                Turn::Mine => Some(Party::Me),
                Turn::Theirs => Some(Party::Them),
                Turn::Anyones | Turn::Settled => None,
            },
            seq: last.seq,
            source: last.source,
            timestamp: last.timestamp,
            count,
        }
    }
}

impl ThreadRow {
    fn quote(&self) -> String {
        Quoted(&format!("{} — {}: {}", self.subject, self.from, self.snippet)).to_string()
    }
}

impl fmt::Display for ThreadList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { threads, .. } = self;
        match threads.first() {
            None => writeln!(f, "No threads.")?,
            Some(first) => {
                writeln!(f, "{WARNING} Every line of theirs starts with \">\".")?;
                let names_source = threads.iter().any(|row| row.source != first.source);
                for row in threads {
                    let source =
                        if names_source { format!("{}, ", row.source) } else { String::new() };
                    let waits = match row.waiting_for {
                        Some(Party::Me) => ", for me",
                        Some(Party::Them) => ", for them",
                        None => "",
                    };
                    let (time, length) =
                        (when(row.timestamp, &self.zone), count(row.count, "message"));
                    write!(f, "seq {}, {source}{time}, {length}{waits}\n{}", row.seq, row.quote())?;
                }
                writeln!(
                    f,
                    "Each thread is shown by its last message, with whom it waits for. remaining={}",
                    self.remaining
                )?;
            }
        }
        self.notices.iter().try_for_each(|notice| writeln!(f, "Notice: {notice}"))
    }
}
