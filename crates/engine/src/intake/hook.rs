//! Gives a source's queued drops to its hook.

use std::time::Duration;

use tidings_core::{text::count, time};

use crate::{Engine, Program, Result, SourceSpec};

const TIME_LIMIT: Duration = Duration::from_mins(1);
/// A batch with more than this reaches the hook in several runs.
const INPUT_BYTES: usize = 16 << 20;
const LOOK_AGAIN: Duration = Duration::from_millis(100);

impl Engine {
    /// Runs the hook once for each queued batch. If another process is at it, waits for that one.
    pub async fn run_drop_hook(&self, source: &SourceSpec) -> Result<()> {
        let Some(hook) = &source.drop_hook else { return Ok(()) };
        let name = &source.name;
        while self.store.next_drops(name).await?.is_some() {
            let Some(lock) = self.store.try_lock(&format!("the drop hook of {name}")).await? else {
                tokio::time::sleep(LOOK_AGAIN).await;
                continue;
            };
            while let Some(drops) = self.store.next_drops(name).await? {
                let mut input = String::new();
                for line in &drops.lines {
                    if input.len() + line.len() >= INPUT_BYTES {
                        self.call_hook(name, hook, std::mem::take(&mut input)).await;
                    }
                    input.extend([line, "\n"]);
                }
                self.call_hook(name, hook, input).await;
                self.store.finish_drops(name, &drops).await?;
            }
            lock.release().await;
        }
        Ok(())
    }

    async fn call_hook(&self, source: &str, hook: &Program, input: String) {
        let deadline = time::after(self.clock.now(), TIME_LIMIT);
        let too_slow = async {
            self.clock.sleep_until(deadline).await;
            format!("ran for over {} s", TIME_LIMIT.as_secs())
        };
        if let Some(error) = hook.run(input.as_bytes(), &[], too_slow).await.error {
            let drops = count(input.lines().count() as u64, "drop");
            tracing::warn!(
                "{source}: the drop hook failed on {drops}, and is not tried again: {error}"
            );
        }
    }
}
