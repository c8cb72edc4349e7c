//! `tidings tail`.

use anyhow::Result;
use tidings_engine::inbox::{Inbox, Shown};
use tidings_ops::words::when;

use crate::output::Output;

pub(super) async fn run(
    inbox: &Inbox,
    source: Option<&str>,
    after_seq: Option<i64>,
    out: Output,
) -> Result<()> {
    let mut seq = match after_seq {
        Some(seq) => seq,
        None => inbox.head().await?,
    };
    loop {
        for message in inbox.next_after(source, seq).await? {
            seq = message.seq;
            let line = format!(
                "{}  {seq}  {}  {}",
                when(message.created_at, inbox.zone()),
                message.source,
                message.summary
            );
            out.print(Shown::from(message), line)?;
        }
    }
}
