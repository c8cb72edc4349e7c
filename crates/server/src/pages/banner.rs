//! What came of a form, and the question that it may raise.

use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{visit::Visit, widgets::prose};

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Banner {
    Good(String),
    Bad(String),
    /// It has not ended yet.
    Open(String),
    /// Nothing has been done. The form is offered again, with what makes it take effect.
    Question {
        words: String,
        yes: String,
        action: String,
        fields: Vec<(String, String)>,
    },
}

impl Banner {
    pub(super) fn show(&self, visit: &Visit) -> Markup {
        let (tone, words) = match self {
            Self::Good(words) => ("good", words),
            Self::Bad(words) => ("bad", words),
            Self::Open(words) => ("calm", words),
            Self::Question { words, .. } => ("warn", words),
        };
        html! {
            div class={ "flash " (tone) } tabindex="-1" {
                p { (prose(words.trim())) }
                @if let Self::Question { yes, action, fields, .. } = self {
                    @let fields = Vec::from_iter(fields.iter().map(|(name, value)| (&**name, &**value)));
                    (visit.form(action, &fields, html! { button id="confirm" { (yes) } }))
                }
                a.button id="close" href=(visit.address) { @if tone == "warn" { "Cancel" } @else { "Close" } }
            }
        }
    }
}
