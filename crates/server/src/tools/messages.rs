//! The tools of the inbox.

use tidings_engine::{SourceSpec, inbox::Poll};

use super::{Effect, Tool};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::new("list_sources", Effect::Reads, "List sources with their unread counts and health.", |inbox, args| async move {
            Ok((inbox.list_sources(args).await?, None))
        }),
        Tool::new("poll_source", Effect::Consumes, "Take a source's unread messages. They count as read unless leased.", |inbox, args| async move {
            inbox.poll(args).await
        })
        .requiring("source"),
        Tool::new("poll_all_sources", Effect::Consumes, "Take unread messages from all sources, up to limit from each. They count as read unless leased.", |inbox, args: Poll| async move {
            inbox.poll(Poll { limit_is_per_source: true, ..args }).await
        })
        .without("source"),
        Tool::new("ack_messages", Effect::Settles, "Acknowledge a leased poll, so that its messages do not return.", |inbox, args| async move {
            Ok((inbox.ack(args).await?, None))
        }),
        Tool::new("read_source", Effect::Reads, "Browse stored messages, newest first, marking nothing as read.", |inbox, args| async move {
            Ok((inbox.read(args).await?, None))
        }),
        Tool::new("search_messages", Effect::Reads, "Search stored messages, newest first.", |inbox, args| async move {
            Ok((inbox.search(args).await?, None))
        }),
        Tool::new("get_message", Effect::Reads, "Read one message, or the next page of a truncated one.", |inbox, args| async move {
            Ok((inbox.get_message(args).await?, None))
        }),
        Tool::new("sync_status", Effect::Reads, "Show each source's last run, error and remedy.", |inbox, args| async move {
            Ok((inbox.sync_status(args).await?, None))
        }),
        Tool::new("control_source", Effect::Controls, "Pause or resume a source, or pull from it now.", |inbox, args| async move {
            Ok((inbox.control(args).await?, None))
        }).offered_for(SourceSpec::collects),
    ]
}
