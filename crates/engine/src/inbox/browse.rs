//! Reading, which moves nobody's position.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tidings_core::time;
use tidings_store::{Found, Message, Window};

use super::{Budget, Inbox, Page, page::View};
use crate::{Error, Result, access::Caller};

const MOST_SEQS: usize = 200;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// A name, family or glob. Default all.
    pub source: Option<String>,
    #[schemars(range(min = 1, max = 1000), extend("default" = 20))]
    pub limit: Option<i64>,
    /// Page back from here.
    pub before_seq: Option<i64>,
    /// Page forward from here.
    pub after_seq: Option<i64>,
    /// Arrived from: a time, today, monday, 6h, 2d.
    pub since: Option<String>,
    /// Arrived before this.
    pub until: Option<String>,
    /// No contents, only snippets.
    pub summaries_only: Option<bool>,
    #[schemars(range(min = 1, max = 1_000_000), extend("default" = 8000))]
    pub max_tokens: Option<i64>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetMessage {
    #[serde(default, deserialize_with = "one_or_several", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Option<i64>")]
    pub seq: Vec<i64>,
    pub seqs: Option<Vec<i64>>,
    /// An attachment, from 1.
    pub part: Option<u32>,
    /// In characters.
    pub offset: Option<usize>,
    /// Not folded or condensed.
    pub original: Option<bool>,
    #[schemars(range(min = 1, max = 1_000_000), extend("default" = 8000))]
    pub max_tokens: Option<i64>,
}

/// Models also put a list where one seq belongs.
fn one_or_several<'de, D: serde::Deserializer<'de>>(given: D) -> Result<Vec<i64>, D::Error> {
    match Value::deserialize(given)? {
        list @ Value::Array(_) => Vec::deserialize(list),
        one => i64::deserialize(one).map(|seq| vec![seq]),
    }
    .map_err(serde::de::Error::custom)
}

impl Inbox {
    /// Newest first, or oldest first after `after_seq`.
    pub async fn read(&self, read: Read) -> Result<Page> {
        let window = self.window(&read)?;
        let mut notices = self.bring_up_to_date(&window.sources).await?;
        if window.after_seq > 0 {
            notices.extend(self.doubt_about(window.after_seq).await?);
        }
        let (budget, is_newest_first) = (
            self.budget(read.max_tokens, notices)?.summaries_if(read.summaries_only),
            !window.oldest_first,
        );
        let Found { messages, remaining } = self.engine.store.browse(window, budget.fits()).await?;
        Ok(Page { is_newest_first, ..budget.page(messages, 0, remaining) })
    }

    /// Some messages, or one page of a long one.
    pub async fn get_message(&self, get: GetMessage) -> Result<Page> {
        let is_original = get.original == Some(true);
        let budget = self.budget(get.max_tokens, Vec::new())?.showing(if is_original {
            View::Original
        } else {
            View::Whole
        });
        let (part, offset) = (get.part.filter(|&part| part > 0), get.offset.unwrap_or(0));
        let (mut seqs, mut asked) =
            ([get.seq, get.seqs.unwrap_or_default()].concat(), HashSet::new());
        seqs.retain(|&seq| asked.insert(seq));
        let seq = match seqs[..] {
            [] => return Err(Error::Invalid("get_message needs the argument seq, or seqs".into())),
            [seq] => seq,
            _ if part.is_some() || offset > 0 => {
                return Err(Error::Invalid("part and offset go with one seq".into()));
            }
            _ => return self.several(&seqs, is_original, budget).await,
        };
        let mut message = self.with_parts(seq).await?;
        if let Some(part) = part {
            return self.part_page(message, part, offset, budget).await;
        }
        // A reader may have begun on the original before there was a shorter text.
        if is_original || offset > message.text().chars().count() {
            message = message.original();
        }
        let length = message.text().chars().count();
        if offset > length {
            return Err(Error::Invalid(format!(
                "offset is {offset}, but message {seq} has {length} characters"
            )));
        }
        Ok(budget.page(vec![message], offset, 0))
    }

    /// In the order asked for, as far as they fit.
    async fn several(&self, seqs: &[i64], is_original: bool, budget: Budget) -> Result<Page> {
        if seqs.len() > MOST_SEQS {
            return Err(Error::Invalid(format!(
                "seqs has {}; it takes up to {MOST_SEQS}",
                seqs.len()
            )));
        }
        let budget = budget.less(40 + 3 * seqs.len());
        let (mut messages, mut missing, mut fits, mut rest) =
            (Vec::new(), Vec::new(), budget.fits(), seqs);
        while let [seq, later @ ..] = rest {
            match self.with_parts(*seq).await.map(|it| if is_original { it.original() } else { it })
            {
                Ok(message) if fits(&message) => messages.push(message),
                Ok(_) => break,
                Err(Error::NotFound(_)) => missing.push(*seq),
                Err(error) => return Err(error),
            }
            rest = later;
        }
        let mut page = budget.page(messages, 0, rest.len() as u64);
        page.notices.extend(
            (!missing.is_empty())
                .then(|| format!("There are no messages with the seqs {missing:?}.")),
        );
        page.notices.extend((!rest.is_empty()).then(|| format!("No room for the seqs {rest:?}.")));
        Ok(page)
    }

    /// One message, however long. It is for a person, who has no budget.
    pub async fn whole_message(&self, seq: i64) -> Result<Page> {
        let message = self.with_parts(seq).await?.original();
        Ok(Budget::unlimited(self.engine.now()).showing(View::Original).page(vec![message], 0, 0))
    }

    /// A whole message, if it is in a source that the caller may see.
    pub async fn message(&self, seq: i64) -> Result<Message> {
        let message = self.engine.store.message(seq).await?;
        message
            .filter(|message| self.visible().any(|source| source.name == message.source))
            .ok_or_else(|| {
                Error::NotFound(format!("there is no message with seq {seq}; it may have expired"))
            })
    }

    /// The next whole messages after `seq`, oldest first, as soon as there are any.
    pub async fn next_after(&self, source: Option<&str>, seq: i64) -> Result<Vec<Message>> {
        let store = &self.engine.store;
        let window = Window {
            after_seq: seq,
            oldest_first: true,
            ..Window::newest(self.select_names(source)?, 25)
        };
        let mut watch = store.watch(window.sources.iter().map(String::as_str));
        loop {
            // Only what was stored before the wait for images has been waited for.
            let before_seq = store.head().await? + 1;
            self.engine.await_tasks(&window.sources).await?;
            let Found { messages, .. } =
                store.browse(Window { before_seq, ..window.clone() }, |_| true).await?;
            if !messages.is_empty() {
                return Ok(messages);
            }
            watch.changed().await;
        }
    }

    /// What to tell a reader that resumes after a seq, if the log has not got that far.
    pub async fn doubt_about(&self, seq: i64) -> Result<Option<String>> {
        let head = self.head().await?;
        Ok((seq > head).then(|| format!("The log ends at seq {head}, before {seq}. If the store was restored from a backup, the seqs after {head} will be given to other messages.")))
    }

    pub(super) fn window(&self, read: &Read) -> Result<Window> {
        let seq = |name: &str, given: Option<i64>| match given {
            Some(seq @ ..0) => {
                Err(Error::Invalid(format!("{name} is {seq}; a seq is never negative")))
            }
            given => Ok(given.filter(|&seq| seq != 0)),
        };
        let before = seq("before_seq", read.before_seq)?;
        let after = seq("after_seq", read.after_seq)?.filter(|_| before.is_none());
        let (now, zone) = (self.engine.clock.now(), &self.engine.settings.zone);
        let since =
            read.since.as_deref().map(|since| time::parse_since(since, now, zone)).transpose()?;
        let until = read
            .until
            .as_deref()
            .map(|until| time::parse_until(until, since, now, zone))
            .transpose()?;
        if let Some((since, until)) = since.zip(until).filter(|(since, until)| until < since) {
            return Err(Error::Invalid(format!(
                "until is {until:.0}, which is before since, {since:.0}; give dates"
            )));
        }
        Ok(Window {
            sources: self.select_names(read.source.as_deref())?,
            after_seq: after.unwrap_or(0),
            before_seq: before.unwrap_or(i64::MAX),
            since,
            until,
            oldest_first: after.is_some(),
            limit: super::limit(read.limit, 20)?,
        })
    }

    /// Returns notices. An agent has no `tidings sync` to run first, so its sources are run for it.
    pub(super) async fn bring_up_to_date(&self, sources: &[String]) -> Result<Vec<String>> {
        let mut notices = match self.scope.caller {
            Caller::Owner => Vec::new(),
            Caller::Agent | Caller::Token => self.collect_what_is_due(sources).await?.notices,
        };
        self.engine.await_tasks(sources).await?;
        notices.extend(self.engine.health_notices(sources).await?);
        Ok(notices)
    }

    pub(super) fn budget(&self, max_tokens: Option<i64>, notices: Vec<String>) -> Result<Budget> {
        Budget::new(max_tokens, notices, self.outlet, self.engine.now())
    }
}
