//! Adds Nerve's gated jobs to a layer of the config that is kept in the home.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use tidings_config::{ConfigFile, Home, Purpose, file::replace_file};

const HEADING: &str =
    "# Jobs from Nerve. Check each one's `run`, and then set `enabled: true`.\njobs:\n";

/// Returns the ids of the jobs that were added, and warnings of those that could not be.
pub(super) fn import(
    home: &Home,
    nerve: &Path,
    workspace: Option<PathBuf>,
) -> Result<(Vec<String>, Vec<String>)> {
    let Some(workspace) =
        workspace.map_or_else(|| tidings_config::workspace_of(nerve), |given| Ok(Some(given)))?
    else {
        return Ok((
            Vec::new(),
            vec![
                "No jobs were looked for: Nerve's config names no workspace. Pass --workspace."
                    .into(),
            ],
        ));
    };
    let path = home.imported_jobs();
    let mut text = tidings_config::file::read(&path)?
        .map_or_else(|| HEADING.to_owned(), |file| format!("{}\n", file.text.trim_end()));
    let mut others = tidings_config::layers(home)?;
    others.retain(|file| file.path != path);
    let load_with = |text: &str| {
        let layers = [ConfigFile { path: path.clone(), text: text.to_owned() }]
            .into_iter()
            .chain(others.clone());
        tidings_config::build(home, Purpose::Everything, layers, &|name| std::env::var(name).ok())
    };

    let (known, mut added, mut warnings) = (load_with(&text)?, Vec::new(), Vec::new());
    for (id, job) in
        tidings_config::nerve_jobs(&workspace)?.into_iter().filter(|(id, _)| !known.has_job(id))
    {
        // Tried as it will be once it is enabled, since a job that is off is hardly read.
        let entry = job.and_then(|job| {
            let mut enabled = job.clone();
            enabled["enabled"] = true.into();
            load_with(&(text.clone() + &entry(&enabled)))
                .map(|_| entry(&job))
                .map_err(|error| error.problem().to_owned())
        });
        match entry {
            Ok(entry) => {
                text += &entry;
                added.push(id);
            }
            Err(problem) => warnings.push(format!("The job {id} was left out: {problem}")),
        }
    }
    if !added.is_empty() {
        replace_file(&path, &text)?;
    }
    Ok((added, warnings))
}

/// One key a line, with JSON for its value.
fn entry(job: &Value) -> String {
    let keys = job.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let lines: Vec<String> = keys
        .map(|(key, value)| format!("{key}: {}", value.to_string().replace("${", "$${")))
        .collect();
    format!("  - {}\n", lines.join("\n    "))
}
