//! What does not exist for agents, whichever way they come: by a file tool, a message or the shell.

use std::{path::Path, sync::Arc};

use tidings_core::{Record, guardrail::Rule};
use tidings_engine::{Settings, SourceSpec, storage::HidesPath};
use tidings_io::shell::Shell;

use crate::source::documents_of;

pub(crate) fn apply(settings: &mut Settings) {
    let mut sources = Vec::new();
    for source in &mut settings.sources {
        let Some(files) = documents_of(source).cloned() else { continue };
        let denies = denied_by_rules(source);
        sources.push((files.clone(), denies.clone()));
        source.hides = Some(Arc::new(move |path| !files.shows(path) || denies(path)));
    }
    let is_excluded = Arc::new(move |real: &Path| {
        sources.iter().any(|(files, denies)| {
            files
                .on_disk(real)
                .is_some_and(|it| it.is_excluded || !real.is_dir() && denies(&it.path))
        })
    });
    for shell in
        settings.sources.iter().filter_map(|source| source.adapter.extras.get::<dyn Shell>())
    {
        shell.keep_from(is_excluded.clone());
    }
}

/// A rule on `path` keeps out the file, and not only the news of it.
fn denied_by_rules(source: &SourceSpec) -> HidesPath {
    let rules: Vec<Rule> =
        source.all_rules().filter(|rule| rule.field() == "path").cloned().collect();
    Arc::new(move |path| {
        rules.iter().any(|rule| {
            let about_it = Record {
                metadata: [("path".into(), path.into())].into_iter().collect(),
                ..Record::default()
            };
            rule.judge("", &about_it).drops()
        })
    })
}
