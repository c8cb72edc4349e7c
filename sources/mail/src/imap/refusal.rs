//! What a server's refusal asks for: a wait, another try, or a person.

use std::{sync::LazyLock, time::Duration};

use regex::Regex;
use tidings_core::SourceError;

/// The codes by which a server says that a refusal will pass (RFC 5530).
const PASSING: [&str; 3] = ["[UNAVAILABLE]", "[INUSE]", "[SERVERBUG]"];
pub(super) const USUAL_WAIT: Duration = Duration::from_mins(1);
/// A quota on bytes is for the day.
const QUOTA_WAIT: Duration = Duration::from_mins(30);

/// The server's own words, fit to show.
pub(super) struct Refusal(pub String);

impl Refusal {
    /// For a command that nobody's settings can make fail.
    pub(super) fn into_retry(self, what: &str) -> SourceError {
        let cause = format!("{what}: {}", self.0);
        match self.wait() {
            Some(wait) => SourceError::Wait { cause, wait },
            None => SourceError::Retry(cause),
        }
    }

    /// An error that asks for the remedy, unless the server says that its refusal will pass.
    pub(super) fn into_error(self, what: &str, remedy: &str) -> SourceError {
        if self.will_pass() {
            return self.into_retry(what);
        }
        SourceError::Fix { cause: format!("{what}: {}", self.0), remedy: remedy.into() }
    }

    pub(super) fn will_pass(&self) -> bool {
        self.wait().is_some() || PASSING.iter().any(|code| self.0.contains(code))
    }

    /// How long to stay away, if the words are those of throttling or of too many connections.
    fn wait(&self) -> Option<Duration> {
        static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(concat!(
                r"(?i)throttl|\[(?:limit|overquota)\]|(?:rate|flow|volume|bandwidth) limit|limits? (?:exceed|hit|reached)",
                r"|too (?:many|frequent)|frequency|maximum number of|server unavailable|slow down",
            ))
            .expect("a valid pattern")
        });
        // No wait mends a mail that is too large, or a wrong password.
        let lasts = |said: &str| {
            ["message size", "too large", "invalid password", "invalid credentials"]
                .iter()
                .any(|it| said.contains(it))
        };
        let said =
            Some(self.0.to_lowercase()).filter(|said| LIMIT.is_match(said) && !lasts(said))?;
        let named = said
            .split_once(" milliseconds")
            .and_then(|(before, _)| before.rsplit([' ', ':']).next()?.parse().ok());
        Some(named.map_or(
            if said.contains("overquota") { QUOTA_WAIT } else { USUAL_WAIT },
            Duration::from_millis,
        ))
    }
}
