//! Stands in for `documents` in a build without them.

use rmcp::model::{ListResourcesResult, ResourceTemplate};
use tidings_engine::{Error, Result, inbox::Inbox};

pub(super) async fn list(_: &Inbox, _: usize, _: &mut ListResourcesResult) -> Result<()> {
    Ok(())
}

pub(super) fn templates() -> Vec<ResourceTemplate> {
    Vec::new()
}

pub(super) fn is_one(_: &str) -> bool {
    false
}

pub(super) async fn read(_: &Inbox, _: &str, _: usize) -> Result<(i64, String)> {
    Err(Error::NotFound("this build of Tidings has no documents".into()))
}
