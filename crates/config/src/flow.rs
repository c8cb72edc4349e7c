//! Finds where a key can be added to a config that is written in braces.

use std::path::Path;

use granit_parser::{Event, Parser};
use toml::de::DeTable;

use crate::parse::is_toml;

/// The byte just after an opening brace.
pub enum Brace {
    OfSources(usize),
    /// The whole file is in braces, and has no `sources`.
    OfFile(usize),
}

pub fn brace_for_a_source(path: &Path, text: &str) -> Option<Brace> {
    let after = |at: usize| text.get(at..)?.starts_with('{').then_some(at + 1);
    if is_toml(path) {
        let table = DeTable::parse(text).ok()?;
        return after(table.get_ref().get("sources")?.span().start).map(Brace::OfSources);
    }
    let (mut of_file, mut depth, mut nodes, mut is_sources) = (None, 0, 0, false);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let opens = matches!(event, Event::MappingStart { .. } | Event::SequenceStart { .. });
        if opens || matches!(event, Event::Scalar { .. } | Event::Alias { .. }) {
            let brace = span.start.byte_offset().and_then(after).filter(|_| opens);
            match depth {
                0 => of_file = brace,
                1 if is_sources => return brace.map(Brace::OfSources),
                1 => {
                    is_sources = nodes % 2 == 0
                        && matches!(&event, Event::Scalar { value, .. } if value == "sources");
                    nodes += 1;
                }
                _ => {}
            }
        }
        depth += i32::from(opens)
            - i32::from(matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }));
    }
    of_file.map(Brace::OfFile)
}
