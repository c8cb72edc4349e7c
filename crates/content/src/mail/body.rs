//! The text that an agent reads below a mail's heading.

use super::{boilerplate, guarded_links, walk::Contents};

pub(super) struct Body {
    pub text: String,
    /// How many characters a person would not have seen.
    pub hidden: usize,
    /// Why the text may be garbled.
    pub problem: Option<String>,
}

impl Body {
    pub(super) fn of(contents: &Contents<'_>) -> Self {
        let texts = contents.read().map(|piece| piece.text.as_str());
        let texts: Vec<_> = texts.filter(|text| !text.is_empty()).collect();
        let problem = contents.read().find_map(|piece| piece.problem.clone());
        Self {
            text: boilerplate::remove(&guarded_links::unwrap(&texts.join("\n\n"))),
            hidden: contents.read().map(|piece| piece.hidden).sum(),
            problem: problem
                .or_else(|| contents.is_only_images().then(|| "its HTML has only images".into())),
        }
    }
}
