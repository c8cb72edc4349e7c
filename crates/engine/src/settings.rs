//! The config, checked and built.

use std::{sync::Arc, time::Duration};

use jiff::tz::TimeZone;
use tidings_core::actions::{Actions, Permits};
use tidings_core::{
    Adapter, Extras, Priority, Secret, chat::Channel, guardrail::Rule, limits::KEPT_DAYS,
};
use tidings_store::{HidesPath, Keep};

use crate::outbox::Spoken;
use crate::{Program, Routes, Schedule, approvals::HeldKind, jobs::Job, model::ModelSettings};

#[derive(Clone)]
pub struct Settings {
    /// Names the config among those that are used with one store.
    pub origin: String,
    /// The program `tidings`, which reads documents in a process of its own.
    pub binary: std::path::PathBuf,
    pub sources: Vec<SourceSpec>,
    pub routes: Routes,
    pub jobs: Vec<Job>,
    pub model: Option<ModelSettings>,
    /// For the sources that are in no config: the built-in one, and a gateway's queues.
    pub keep: Keep,
    pub idle_consumers: Keep,
    /// Whether a job or `notify` sends text out, which may come back, even if this process runs no jobs.
    pub sends_output: bool,
    /// Each consumer that only a `target` names, with the warning for as long as nobody has read as it.
    pub idle_targets: Vec<(String, String)>,
    /// After this many lapsed leases a message becomes a dead letter.
    pub max_deliveries: u32,
    /// For schedules, and for days and times that carry no offset.
    pub zone: TimeZone,
    /// Those in the config, and the folder of the logins. No agent's text may hold one.
    pub secrets: Vec<Secret>,
    pub logins: std::path::PathBuf,
    /// A job is not given the secrets that the guard looks for, so whatever started it acts for it.
    pub is_in_a_job: bool,
    /// What carries out each kind of task that waits for a person.
    pub held_kinds: Vec<Arc<dyn HeldKind>>,
    /// What the features above the engine keep with it.
    pub extras: Extras,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sources: Vec::new(),
            routes: Routes::default(),
            jobs: Vec::new(),
            model: None,
            origin: "tidings.yaml".into(),
            binary: "tidings".into(),
            keep: Keep::default_of(KEPT_DAYS),
            idle_consumers: Keep::default_of(KEPT_DAYS),
            sends_output: false,
            idle_targets: Vec::new(),
            max_deliveries: 5,
            zone: TimeZone::UTC,
            held_kinds: Vec::new(),
            secrets: Vec::new(),
            logins: Default::default(),
            is_in_a_job: false,
            extras: Extras::default(),
        }
    }
}

impl Settings {
    pub fn source(&self, name: &str) -> Option<&SourceSpec> {
        self.sources.iter().find(|source| source.name == name)
    }

    /// The source of the same entry that takes the records of a channel.
    pub fn channel_of<'a>(
        &'a self,
        source: &'a SourceSpec,
        channel: Channel,
    ) -> Option<&'a SourceSpec> {
        let is_it = |other: &&SourceSpec| other.entry == source.entry && other.channel == channel;
        Some(source).filter(is_it).or_else(|| self.sources.iter().find(is_it))
    }

    /// The source that collects for this one, and whose health and pause are its own.
    pub fn feeder_of<'a>(&'a self, source: &'a SourceSpec) -> &'a SourceSpec {
        self.channel_of(source, Channel::Observed).unwrap_or(source)
    }

    /// Each job whose gate asks for a kind of message from a hosted source, with that source.
    pub fn jobs_gated_on_hosted(&self) -> impl Iterator<Item = (&str, &str)> {
        self.sources.iter().filter(|source| source.adapter.is_relayed).flat_map(|source| {
            let relies =
                |job: &&Job| job.filters.iter().any(|filter| filter.sources.contains(&source.name));
            self.jobs.iter().filter(relies).map(|job| (job.id.as_str(), source.name.as_str()))
        })
    }
}

/// One configured source: its adapter, and what the owner has said about it.
#[derive(Clone)]
pub struct SourceSpec {
    pub name: String,
    /// Its name in the config. A chat's entry makes a source for each channel.
    pub entry: String,
    pub channel: Channel,
    /// Its `type`.
    pub kind: String,
    pub adapter: Adapter,
    /// Why it collects nothing, if it does not. What it has stored stays readable.
    pub switched_off: Option<String>,
    /// Whether that is only because this process lacks a variable.
    pub lacks_a_variable: bool,
    pub keep: Keep,
    pub schedule: Schedule,
    pub batch_size: usize,
    /// Those of `allow` and `deny`.
    pub rules: Vec<Rule>,
    pub permits: Permits,
    pub drop_hook: Option<Program>,
    /// Whether the content of a dropped record is kept, for the operator to release.
    pub holds_dropped: bool,
    /// Whether the sign-in codes and links in its mail reach agents.
    pub reveals_codes: bool,
    /// Whether all its scans and photos go to the model.
    pub shows_pictures: bool,
    /// The owner's, for invitations.
    pub zone: TimeZone,
    /// For a source of documents: which paths do not exist for agents.
    pub hides: Option<HidesPath>,
    pub priority: Priority,
    /// A record has the priority of the first of these whose rules it all passes.
    pub priorities: Vec<(Vec<Rule>, Priority)>,
    /// The instructions by which its long records are condensed, if they are.
    pub condense: Option<String>,
    /// When more messages than this wait that nobody has read, the oldest are removed.
    pub max_unread: Option<u64>,
}

impl SourceSpec {
    /// One with every setting at its default.
    pub fn new(name: &str, kind: &str, adapter: Adapter) -> Self {
        Self {
            name: name.to_owned(),
            entry: name.to_owned(),
            channel: Channel::default(),
            kind: kind.to_owned(),
            max_unread: adapter.chat.as_ref().map(|chat| chat.max_unread),
            adapter,
            switched_off: None,
            lacks_a_variable: false,
            keep: Keep::default_of(KEPT_DAYS),
            holds_dropped: false,
            reveals_codes: false,
            shows_pictures: false,
            zone: TimeZone::UTC,
            hides: None,
            schedule: Schedule::Every(Duration::from_mins(15)),
            batch_size: 50,
            rules: Vec::new(),
            permits: Permits::default(),
            drop_hook: None,
            priority: Priority::Normal,
            priorities: Vec::new(),
            condense: None,
        }
    }

    /// The sources of a chat: the live one, which only has a voice, and the one that collects for both.
    pub fn into_channels(self) -> [Self; 2] {
        let live = Self {
            name: Channel::Live.source_name(&self.entry),
            channel: Channel::Live,
            adapter: Adapter {
                chat: self.adapter.chat.clone(),
                files: self.adapter.files.clone(),
                fields: self.adapter.fields.clone(),
                is_relayed: self.adapter.is_relayed,
                ..Adapter::default()
            },
            priority: Priority::Critical,
            ..self.clone()
        };
        [live, Self { name: Channel::Observed.source_name(&self.entry), ..self }]
    }

    /// What acts for it. A chat's voice does.
    pub fn actions(&self) -> Option<Arc<dyn Actions>> {
        let spoken = || {
            Some(Arc::new(Spoken(self.adapter.chat.as_ref()?.voice.clone())) as Arc<dyn Actions>)
        };
        self.adapter.actions.clone().or_else(spoken)
    }

    /// In the order in which they are checked.
    pub fn all_rules(&self) -> impl Iterator<Item = &Rule> {
        self.adapter.rules.iter().chain(&self.rules).filter(|rule| !rule.is_empty())
    }

    /// Why it is off for every process, and not only for this one.
    pub fn why_off(&self) -> Option<&String> {
        self.switched_off.as_ref().filter(|_| !self.lacks_a_variable)
    }

    pub fn has_rules(&self) -> bool {
        self.all_rules().next().is_some()
    }

    /// Whether it collects by itself, and so can be paused.
    pub fn collects(&self) -> bool {
        let is_fed = self.channel == Channel::Live && self.switched_off.is_none();
        self.dials_out() || self.adapter.receiver.is_some() || is_fed
    }

    /// Whether Tidings goes out to collect for it.
    pub fn dials_out(&self) -> bool {
        self.switched_off.is_none()
            && (self.adapter.pull.is_some() || self.adapter.stream.is_some())
    }

    /// Whether a sync has anything to do for it.
    pub fn is_pulled(&self) -> bool {
        self.dials_out() && self.adapter.pull.is_some()
    }
}
