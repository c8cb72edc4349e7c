//! How a source is doing, and the words for it. Every door shows these and makes up none of its own.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use tidings_core::{Shortfall, text, time};
use tidings_store::{Half, Health};

use crate::SourceSpec;

const DEGRADED_FROM: u32 = 2;
const OPEN_FROM: u32 = 5;

/// How a source is doing, in one value.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Healthy,
    Connected,
    NeverSynced,
    Retrying,
    Failing,
    Overdue,
    Deaf,
    DroppingEverything,
    WaitingForGateway,
    NoCredential,
    Paused,
    Off,
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Healthy => "healthy",
            Self::Connected => "connected to the gateway",
            Self::NeverSynced => "never been synced",
            Self::Retrying => "retrying",
            Self::Failing => "failing",
            Self::Overdue => "overdue",
            Self::Deaf => "missing messages",
            Self::DroppingEverything => "dropping everything",
            Self::WaitingForGateway => "waiting for the gateway",
            Self::NoCredential => "no credential connected",
            Self::Paused => "paused",
            Self::Off => "switched off",
        })
    }
}

/// How a source stands with the gateway that collects for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Hosting {
    Waiting,
    Connected,
    NoCredential,
}

/// How far failures in a row have got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Healthy,
    Degraded,
    Open,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::Degraded => "degraded",
            Self::Open => "open",
        }
    }

    /// A dropped stream, or a failure that needs a person, is not healthy even the first time.
    pub(super) fn of(half: Half, health: &Health) -> Self {
        match health.failures {
            0 => Self::Healthy,
            OPEN_FROM.. => Self::Open,
            DEGRADED_FROM.. => Self::Degraded,
            _ if half == Half::Stream || health.remedy.is_some() => Self::Degraded,
            _ => Self::Healthy,
        }
    }

    /// The state that the owner is told of. Streams drop and reconnect all day, which is no news.
    pub(super) fn announced(half: Half, health: &Health) -> Self {
        let passing =
            half == Half::Stream && health.remedy.is_none() && health.failures < OPEN_FROM;
        if passing { Self::Healthy } else { Self::of(half, health) }
    }
}

/// How a source is doing, by the worse of its halves.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Report {
    pub standing: Standing,
    /// Why it stands so. May quote the outside service.
    pub cause: Option<String>,
    pub state: State,
    pub consecutive_failures: u32,
    /// May quote the outside service. Null once the source works again.
    pub last_error: Option<String>,
    /// What the owner should do.
    pub remedy: Option<String>,
    #[schemars(with = "Option<String>")]
    pub last_error_at: Option<Timestamp>,
    /// The last contact.
    #[schemars(with = "Option<String>")]
    pub last_success_at: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub backoff_until: Option<Timestamp>,
    /// It should have been heard from by now, and nothing has tried.
    pub overdue: bool,
    pub paused: bool,
    /// For a source that a gateway manages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gateway: Option<Hosting>,
}

impl Report {
    /// Draws the standing, its cause and its remedy from the other fields. `feeder` collects for `source`.
    /// `dropping` is how many records its rules have dropped, and on which fields, if that is all so far.
    pub(super) fn judged(
        self,
        source: &SourceSpec,
        feeder: &SourceSpec,
        dropping: Option<(u64, Vec<String>)>,
        shortfall: Option<Shortfall>,
    ) -> Self {
        let standing = match self {
            _ if source.why_off().is_some() => Standing::Off,
            Self { paused: true, .. } => Standing::Paused,
            Self { gateway: Some(Hosting::Waiting), remedy: None, .. } => {
                Standing::WaitingForGateway
            }
            Self { gateway: Some(Hosting::NoCredential), .. } => Standing::NoCredential,
            Self { consecutive_failures: 1.., state: State::Healthy, .. } => Standing::Retrying,
            Self { consecutive_failures: 1.., .. } => Standing::Failing,
            Self { overdue: true, .. } => Standing::Overdue,
            _ if shortfall.is_some() => Standing::Deaf,
            _ if dropping.is_some() => Standing::DroppingEverything,
            Self { gateway: Some(_), .. } => Standing::Connected,
            Self { last_success_at: None, .. } if feeder.dials_out() || feeder.lacks_a_variable => {
                Standing::NeverSynced
            }
            _ => Standing::Healthy,
        };
        let flaw = match standing {
            Standing::Deaf => shortfall,
            Standing::DroppingEverything => dropping.map(|(dropped, fields)| Shortfall {
                cause: format!(
                    "its rule on {} has dropped {}, and let none in",
                    fields.join(" or "),
                    text::count(dropped, "record")
                ),
                remedy: format!(
                    "see `tidings dropped {}`, and correct the rule if that is not meant",
                    source.name
                ),
            }),
            _ => None,
        };
        if let Some(Shortfall { cause, remedy }) = flaw {
            return Self {
                standing,
                cause: Some(cause),
                remedy: Some(remedy),
                state: State::Degraded,
                ..self
            };
        }
        // An error that needs a person ends with its remedy.
        let error = self.last_error.as_deref().map(|error| {
            let cause = self
                .remedy
                .as_ref()
                .and_then(|remedy| error.strip_suffix(remedy)?.strip_suffix("; "));
            cause.unwrap_or(error).to_owned()
        });
        let start = match feeder.adapter.pull {
            Some(_) => "start `tidings serve`, or run `tidings sync`",
            None => "start `tidings serve`",
        };
        let remedy = match standing {
            Standing::Paused => Some(format!("run `tidings resume {}`", source.name)),
            Standing::NoCredential => Some("ask the gateway's operator to connect one".into()),
            Standing::NeverSynced => Some(start.into()),
Standing::Retrying | Standing::Failing if self.remedy.is_none() && !self.overdue => {
Some("it is tried again by itself; if that does not help, check the service or the program that it calls".into())
}
            _ => self.remedy.clone().or_else(|| self.overdue.then(|| start.into())),
        };
        Self { standing, cause: source.why_off().cloned().or(error), remedy, ..self }
    }

    /// For a reader, if the source's silence may not mean that nothing is new. It holds no error text,
    /// which may come from outside.
    pub fn notice(&self, name: &str, now: Timestamp) -> Option<String> {
        let Self { standing, .. } = self;
        let contact = match self.last_success_at {
            Some(at) => format!("last contact {} ago", time::rough(time::between(at, now))),
            None => "no contact yet".into(),
        };
        let remedy = self.remedy.as_deref().unwrap_or_default();
        Some(match standing {
            Standing::Healthy | Standing::Connected | Standing::Off => return None,
            Standing::Retrying | Standing::Failing | Standing::WaitingForGateway => {
                format!(
                    "Source {name} is {standing} ({contact}), so messages may be missing. sync_status says why."
                )
            }
            Standing::Overdue | Standing::Paused => {
                format!("Source {name} is {standing} ({contact}). To fix it, {remedy}.")
            }
            Standing::Deaf | Standing::DroppingEverything => format!(
                "Source {name} is {standing}: {}. The owner should {remedy}.",
                self.cause.as_deref().unwrap_or_default()
            ),
            Standing::NeverSynced | Standing::NoCredential => {
                format!("Source {name} has {standing}. To fix it, {remedy}.")
            }
        })
    }
}

/// For the owner, since the cause may quote the outside service.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.standing.fmt(f)?;
        self.cause.iter().try_for_each(|cause| write!(f, ": {cause}"))?;
        self.remedy.iter().try_for_each(|remedy| write!(f, "; {remedy}"))
    }
}
