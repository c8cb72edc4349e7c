//! An operation's result, which a door renders in the one form that it needs.

use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::{Value, json};
use tidings_engine::inbox::Unconfirmed;

/// What a result is besides its JSON.
pub trait Outcome: Send + Sync + 'static {
    /// For a person, whose times are in `zone`.
    fn text(&self, zone: &TimeZone) -> String;

    fn text_for_agent(&self, zone: &TimeZone) -> String {
        self.text(zone)
    }

    /// What a command prints, exactly, in place of the text.
    fn bytes(&self) -> Option<&[u8]> {
        None
    }

    /// The pictures that go with the text, each as its media type and its bytes.
    fn images(&self) -> Vec<(&str, &[u8])> {
        Vec::new()
    }

    /// Whether it tells of a failure. A command then exits with 1.
    fn has_failed(&self) -> bool {
        false
    }

    /// If it only says what it would do: how to have that done.
    fn question(&self) -> Option<Question> {
        None
    }

    /// To be settled once it is known whether the reply was written out.
    fn take_unconfirmed(&mut self) -> Option<Unconfirmed> {
        None
    }
}

/// The argument with which a call that has only asked is made in earnest.
pub struct Question {
    /// What to call the answer yes.
    pub yes: &'static str,
    pub argument: (&'static str, String),
}

/// Gives results whose `Display` serves everyone.
macro_rules! told_as_displayed {
    ($($result:ty),* $(,)?) => {$(
        impl $crate::outcome::Outcome for $result {
            fn text(&self, _: &jiff::tz::TimeZone) -> String {
                self.to_string()
            }
        }
    )*};
}
pub(crate) use told_as_displayed;

trait Whole: Outcome {
    fn data(&self) -> Value;
}

impl<T: Outcome + Serialize> Whole for T {
    fn data(&self) -> Value {
        json!(self)
    }
}

/// The result of any operation.
pub struct Reply {
    outcome: Box<dyn Whole>,
    zone: TimeZone,
    /// To be settled once it is known whether the reply was written out.
    pub unconfirmed: Option<Unconfirmed>,
}

impl Reply {
    pub fn new(mut outcome: impl Outcome + Serialize, zone: &TimeZone) -> Self {
        Self {
            unconfirmed: outcome.take_unconfirmed(),
            outcome: Box::new(outcome),
            zone: zone.clone(),
        }
    }

    pub fn data(&self) -> Value {
        self.outcome.data()
    }

    pub fn text(&self) -> String {
        self.outcome.text(&self.zone)
    }

    pub fn text_for_agent(&self) -> String {
        self.outcome.text_for_agent(&self.zone)
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        self.outcome.bytes()
    }

    pub fn images(&self) -> Vec<(&str, &[u8])> {
        self.outcome.images()
    }

    pub fn question(&self) -> Option<Question> {
        self.outcome.question()
    }

    pub fn has_failed(&self) -> bool {
        self.outcome.has_failed()
    }
}
