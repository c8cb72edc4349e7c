//! The config, checked and built.

use std::{sync::Arc, time::Duration};

use jiff::tz::TimeZone;
use tidings_core::{
    Login, Priority, ReadMail, Receiver, Source, SourceError, Stream,
    chat::Chat,
    document::{BlockOwner, DocumentSource},
    guardrail::Rule,
    model::ImagePass,
    select::SYSTEM_SOURCE,
    shell::Shell,
    tool::SourceTool,
};
use tidings_store::Retention;

use crate::{Program, Routes, Schedule, jobs::Job, model::ModelSettings};

#[derive(Clone)]
pub struct Settings {
    pub sources: Vec<SourceSpec>,
    pub routes: Routes,
    pub jobs: Vec<Job>,
    pub model: Option<ModelSettings>,
    pub retention: Retention,
    /// After this many lapsed leases a message becomes a dead letter.
    pub max_deliveries: u32,
    /// For schedules, and for days and times that carry no offset.
    pub zone: TimeZone,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sources: Vec::new(),
            routes: Routes::default(),
            jobs: Vec::new(),
            model: None,
            retention: Retention {
                messages: Duration::from_hours(7 * 24),
                consumers: Duration::from_hours(2 * 24),
            },
            max_deliveries: 5,
            zone: TimeZone::UTC,
        }
    }
}

impl Settings {
    /// The source that collects for this one, which is nearly always itself.
    pub fn feeder_of<'a>(&'a self, source: &'a SourceSpec) -> &'a SourceSpec {
        let feeder = source.feeder.as_ref();
        feeder
            .and_then(|name| self.sources.iter().find(|other| other.name == *name))
            .unwrap_or(source)
    }

    /// Each job whose gate asks for a kind of message from a hosted source, with that source.
    pub fn jobs_gated_on_hosted(&self) -> impl Iterator<Item = (&str, &str)> {
        self.sources.iter().filter(|source| source.is_hosted).flat_map(|source| {
            let relies =
                |job: &&Job| job.filters.iter().any(|filter| filter.sources.contains(&source.name));
            self.jobs.iter().filter(relies).map(|job| (job.id.as_str(), source.name.as_str()))
        })
    }

    /// The other source that this one feeds.
    pub fn fed_by(&self, source: &SourceSpec) -> Option<&SourceSpec> {
        self.sources.iter().find(|other| other.feeder.as_ref() == Some(&source.name))
    }
}

/// One configured source.
#[derive(Clone)]
pub struct SourceSpec {
    pub name: String,
    /// Its name in the config. A chat's entry makes two sources.
    pub entry: String,
    /// The source whose stream feeds it, and whose health and pause are its own, if that is another.
    pub feeder: Option<String>,
    /// Its `type`.
    pub kind: String,
    /// Why it collects nothing, if it does not. What it has stored stays readable.
    pub switched_off: Option<String>,
    pub takes_pushes: bool,
    /// Whether a gateway collects for it, and so decides when.
    pub is_hosted: bool,
    /// When more messages than this wait that nobody has read, the oldest are removed.
    pub max_unread: Option<u64>,
    pub read_mail: Option<ReadMail>,
    pub pull: Option<Arc<dyn Source>>,
    pub stream: Option<Arc<dyn Stream>>,
    pub receiver: Option<Arc<dyn Receiver>>,
    pub chat: Option<Chat>,
    pub shell: Option<Arc<dyn Shell>>,
    pub tools: Vec<SourceTool>,
    pub login: Option<Arc<dyn Login>>,
    pub documents: Option<Arc<dyn DocumentSource>>,
    pub block_owner: Option<Arc<dyn BlockOwner>>,
    pub schedule: Schedule,
    pub batch_size: usize,
    pub rules: Vec<Rule>,
    pub drop_hook: Option<Program>,
    pub priority: Priority,
    /// The instructions by which its long records are condensed, if they are.
    pub condense: Option<String>,
    pub image_pass: Option<Arc<dyn ImagePass>>,
}

impl SourceSpec {
    /// A source that nothing feeds yet.
    pub fn new(name: &str, kind: &str) -> Self {
        Self {
            name: name.to_owned(),
            entry: name.to_owned(),
            feeder: None,
            receiver: None,
            chat: None,
            shell: None,
            kind: kind.to_owned(),
            switched_off: None,
            takes_pushes: false,
            is_hosted: false,
            max_unread: None,
            read_mail: None,
            pull: None,
            stream: None,
            documents: None,
            block_owner: None,
            tools: Vec::new(),
            login: None,
            schedule: Schedule::Every(Duration::from_mins(15)),
            batch_size: 50,
            rules: Vec::new(),
            drop_hook: None,
            priority: Priority::Normal,
            condense: None,
            image_pass: None,
        }
    }

    pub(crate) fn system() -> Self {
        Self::new(SYSTEM_SOURCE, "system")
    }

    /// Tries its address and credentials, and returns any warnings.
    pub async fn check(&self) -> Result<Vec<String>, SourceError> {
        if let Some(pull) = &self.pull {
            pull.check().await?;
        }
        match &self.stream {
            Some(stream) => stream.check().await,
            None => Ok(Vec::new()),
        }
    }

    /// Fails if it is not ours to sync, pause or resume.
    pub fn check_is_ours(&self) -> crate::Result<()> {
        let managed = || {
            crate::Error::Busy(format!(
                "source {} is managed by the gateway; to stop it, set `enabled: false` or remove its credential there",
                self.name
            ))
        };
        if self.is_hosted { Err(managed()) } else { Ok(()) }
    }

    /// Whether it holds what a chat's live route accepts.
    pub fn is_live(&self) -> bool {
        self.name.strip_prefix(&self.entry) == Some(":live")
    }

    /// Whether it collects by itself, and so can be paused.
    pub fn collects(&self) -> bool {
        self.dials_out() || self.receiver.is_some() || self.feeder.is_some()
    }

    /// Whether Tidings goes out to collect for it.
    pub fn dials_out(&self) -> bool {
        self.switched_off.is_none() && (self.pull.is_some() || self.stream.is_some())
    }
}
