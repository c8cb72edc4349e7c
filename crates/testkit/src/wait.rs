//! Waiting on what happens in another process or task, which gives no signal.

use std::{
    panic::Location,
    time::{Duration, Instant},
};

/// Looks again and again until the condition holds. The limit only ends a test that would hang.
#[track_caller]
pub fn eventually(mut condition: impl AsyncFnMut() -> bool) -> impl Future<Output = ()> {
    let (caller, deadline) = (Location::caller(), Instant::now() + Duration::from_mins(2));
    async move {
        while !condition().await {
            assert!(Instant::now() < deadline, "the condition at {caller} never held");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

/// Whether the process is still there, and is more than a zombie.
pub fn is_running(pid: &str) -> bool {
    let state =
        std::process::Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap();
    state.status.success() && !state.stdout.trim_ascii().starts_with(b"Z")
}
