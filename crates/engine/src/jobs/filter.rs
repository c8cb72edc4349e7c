//! Gates that ask for a certain kind of message, which the counters cannot tell.

use std::sync::Arc;

use tidings_core::Metadata;

use super::Job;
use crate::{Engine, Result};

/// How many of a source's newest unread messages of the type are considered.
const CONSIDERED: usize = 1000;

/// It is asked only once the job's other gates are open, so an idle job still reads just counters.
#[derive(Clone)]
pub struct Filter {
    pub sources: Vec<String>,
    pub record_type: &'static str,
    pub opens_for: Arc<dyn Fn(&Metadata) -> bool + Send + Sync>,
}

impl Engine {
    pub(super) async fn passes_filters(&self, job: &Job) -> Result<bool> {
        for Filter { sources, record_type, opens_for } in &job.filters {
            let mut waiting = Vec::new();
            for lane in job.lanes.iter().filter(|lane| sources.contains(&lane.source)) {
                waiting.extend(
                    self.store.waking_metadata(lane.clone(), record_type, CONSIDERED).await?,
                );
            }
            if !waiting.iter().any(&**opens_for) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
