//! Files and blocks that an agent and a person can both edit, with no edit lost.
//!
//! The disk is canonical, and the store keeps its history. Every edit, by any tool, to a file or a
//! block, passes through `edit.rs`. This crate is internal, and its API may change in any release.

mod approvals;
pub mod blocks;
mod changes;
mod document;
mod edit;
mod exclusion;
pub mod files;
pub mod forgetting;
mod history;
mod merge;
pub mod owner;
pub mod reply;
mod scan;
pub mod source;
mod text;
pub mod triage;

use std::sync::Arc;

use tidings_core::Clock;
use tidings_engine::{Result, Settings, storage::archive::Archive};

pub use self::files::folders::FileConfig;
use self::{
    approvals::HeldEdits,
    changes::OutsideChanges,
    document::{OwnArchive, Shelf},
    source::documents_of,
};

/// Makes files and blocks work under these settings.
///
/// It gives each source of documents the two halves that bring outside changes into the inbox: a scan
/// and a watcher. So it is scheduled, paused and reported on like any other source.
///
/// Where several machines share the store, `host` is this one's name. A source whose documents are
/// on another is switched off here.
pub async fn attach(
    settings: &mut Settings,
    store: &Archive,
    clock: &Arc<dyn Clock>,
    host: Option<&str>,
) -> Result<()> {
    settings.extras.put(Arc::new(OwnArchive(store.clone())));
    settings.held_kinds.push(Arc::new(HeldEdits));
    exclusion::apply(settings);
    for source in &mut settings.sources {
        let Some(files) = documents_of(source).cloned() else { continue };
        if let Some(host) = host {
            let claimant = files.is_here().then(|| host.to_owned());
            let owner = match files.policy().host.clone() {
                Some(named) => Some(named),
                None => store.document_host(&source.name, claimant).await?,
            };
            if let Some(owner) = owner.filter(|owner| owner != host) {
                source.switched_off = Some(format!(
                    "its files are on the host {owner}, and this is {host}; use a node there"
                ));
                continue;
            }
        }
        let shelf = Shelf {
            store: store.clone(),
            clock: clock.clone(),
            source: source.name.clone(),
            files,
            hides: None,
        };
        let changes = Arc::new(OutsideChanges(shelf));
        source.adapter.pull = Some(changes.clone());
        source.adapter.stream = Some(changes);
    }
    Ok(())
}

/// This machine's name, unless `TIDINGS_HOST` gives another.
pub fn this_host() -> String {
    std::env::var("TIDINGS_HOST")
        .unwrap_or_else(|_| rustix::system::uname().nodename().to_string_lossy().into_owned())
}

/// Runs disk work or a long computation off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    Ok(tokio::task::spawn_blocking(work).await?)
}
