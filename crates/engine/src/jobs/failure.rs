//! Getting past a message that a job fails on, without blaming messages for a job that fails on all.
//!
//! A batch that fails twice is halved, and so is each half that fails. New messages go first, and then
//! the piece that has failed least. So the good halves get through, until the bad message is alone.

use std::time::Duration;

use jiff::Timestamp;
use tidings_core::time;
use tidings_store::{Backoff, JobState, Settling, Waiting};

use super::{
    Job,
    plan::{WHOLE_JOB, longest_wait},
};
use crate::schedule::Doubling;

/// A batch is split at this failure, so that one mishap does not change what the next try gets.
pub(super) const SPLIT_AT: u32 = 2;
/// A message is a dead letter no sooner than at this failure.
const DEAD_AT: u32 = 3;
/// After more failures in a row than this, it may be the job that is broken.
pub(super) const LONGEST_RUN_OF_BAD_LUCK: u32 = 4;
const QUICK_GROUP_RETRIES: u32 = 1;

/// The seqs for the next run, of those that wait. `None` if no batch has been split.
pub(super) fn next_piece(waiting: &[Waiting]) -> Option<Vec<i64>> {
    let least_failed =
        waiting.iter().filter(|it| it.piece.is_some()).min_by_key(|it| (it.failures, it.seq))?;
    let has_new = waiting.iter().any(|it| it.piece.is_none() && !it.quiet);
    let piece = least_failed.piece.filter(|_| !has_new);
    Some(waiting.iter().filter(|it| it.piece == piece).map(|it| it.seq).collect())
}

/// Whether only old suspects have failed since these messages came. They then need not wait out the backoff.
pub(super) fn has_untried(waiting: &[Waiting]) -> bool {
    waiting.iter().any(|it| it.failures == 0 && !it.quiet)
        && waiting.iter().all(|it| it.failures == 0 || it.piece.is_some())
}

/// What becomes of a batch that has just failed. Each message is given as its seq and its earlier failures.
/// `since_success` counts the job's earlier failures since a run of it last succeeded.
pub(super) fn settling(batch: &[(i64, u32)], since_success: Option<u32>) -> Settling {
    if let (&[(_, failures)], Some(in_a_row)) = (batch, since_success) {
        let others_succeeded_meanwhile = failures > in_a_row;
        // One that has failed often, perhaps in an outage, must be the first to fail after the success.
        let is_telling = in_a_row == 0 || failures + 1 == DEAD_AT;
        if failures + 1 >= DEAD_AT && others_succeeded_meanwhile && is_telling {
            return Settling::SetAside;
        }
    }
    let split: Vec<i64> = batch
        .iter()
        .filter(|(_, failures)| failures + 1 >= SPLIT_AT)
        .map(|&(seq, _)| seq)
        .collect();
    Settling::Failed {
        pieces: split.chunks(split.len().div_ceil(2).max(1)).map(Vec::from).collect(),
    }
}

/// Makes a group wait longer than it did before, and returns how long.
pub(super) fn back_off(job: &Job, state: &mut JobState, group: String, now: Timestamp) -> Duration {
    let failures = state.backoffs.remove(&group).map_or(0, |backoff| backoff.failures);
    let mut wait = Doubling::PATIENT.wait(failures + 1);
    if group != WHOLE_JOB && failures >= QUICK_GROUP_RETRIES {
        // Groups that keep failing share half of the job's runs, and leave the rest to the others.
        let failing = state.backoffs.len() as f64 + 1.0;
        wait =
            wait.max(Duration::from_hours(2).mul_f64(failing / f64::from(job.max_runs_per_hour)));
    }
    wait = wait.min(longest_wait(&group));
    state.backoffs.insert(group, Backoff { failures: failures + 1, until: time::after(now, wait) });
    wait
}
