//! How often a job may run. The limits are counted from the log, so they survive restarts.

use std::time::Duration;

use jiff::Timestamp;
use tidings_core::time;

use super::Job;
use crate::{Engine, Result, news};

impl Engine {
    /// Runs for a critical message have an hourly allowance apart from the others'. The daily limit is for all.
    pub(super) async fn limited_until(
        &self,
        job: &Job,
        is_critical: bool,
        now: Timestamp,
    ) -> Result<Timestamp> {
        let mut until = Timestamp::MIN;
        for (most, hours, kind) in
            [(Some(job.max_runs_per_hour), 1, Some(is_critical)), (job.max_runs_per_day, 24, None)]
        {
            if let Some(most) = most
                && let Some(start) = self.store.nth_last_start(&job.id, most, kind, now).await?
            {
                until = until.max(time::after(start, Duration::from_hours(hours)));
            }
        }
        Ok(until)
    }

    /// Once for all the runs that are put off until the same hour, since a busy job is always at its limit.
    pub(super) async fn tell_of_limit(&self, job: &Job, until: Timestamp) -> Result<()> {
        let id = format!("{} limited until hour {}", job.id, until.as_second() / 3600);
        let news = format!(
            "Job {} has used up its runs, so the next is put off until {until:.0}; max_runs_per_hour and max_runs_per_day set the limits",
            job.id
        );
        self.announce_once(news::JOB_LIMITED, &job.id, id, news).await
    }
}
