//! Reading the inbox: the agent's tools, and the commands that are the same.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;
use tidings_engine::inbox::Snoozed;
use tidings_engine::{
    Result,
    access::Can,
    inbox::{Acked, Inbox, Page, Poll, SourceList, SourceRow, ThreadList, Unconfirmed},
};

use crate::{
    op::{Effect, Method::Post, Op},
    outcome::{Outcome, told_as_displayed},
    words::{table, when},
};

pub(crate) fn ops() -> Vec<Op> {
    vec![
        Op::tool(
            "list_sources",
            Effect::Reads,
            "List sources with their unread counts and health.",
            |inbox: Inbox, list| async move { inbox.list_sources(list).await },
        )
        .command("sources")
        .for_a_consumer(),
        Op::tool(
            "poll_source",
            Effect::Consumes,
            "Take a source's unread messages. They count as read unless leased.",
            poll,
        )
        .requiring("source"),
        Op::tool(
            "poll_all_sources",
            Effect::Consumes,
            "Take unread messages, up to limit from each source. They count as read unless leased.",
            poll_each,
        )
        .without("source"),
        Op::scoped("poll", Can::Read, "Take unread messages, up to limit in all", poll)
            .route(Post, "/api/consumers/poll")
            .command("poll [source]")
            .for_a_consumer(),
        Op::tool(
            "ack_messages",
            Effect::Settles,
            "Acknowledge a leased poll.",
            |inbox: Inbox, ack| async move { inbox.ack(ack).await },
        )
        .command("ack <receipt>"),
        Op::tool(
            "read_source",
            Effect::Reads,
            "Browse stored messages, newest first, marking nothing as read.",
            |inbox: Inbox, read| async move { inbox.read(read).await },
        )
        .command("read [source]"),
        Op::tool(
            "search_messages",
            Effect::Reads,
            "Search stored messages, newest first.",
            |inbox: Inbox, search| async move { inbox.search(search).await },
        )
        .command("search <query>..."),
        Op::tool(
            "get_message",
            Effect::Reads,
            "Read messages by seq, an attachment, or the next page.",
            |inbox: Inbox, get| async move { inbox.get_message(get).await },
        ),
        Op::tool(
            "read_thread",
            Effect::Reads,
            "Read a conversation, oldest first.",
            |inbox: Inbox, read| async move { inbox.read_thread(read).await },
        )
        .command("thread <seq>"),
        Op::tool(
            "list_threads",
            Effect::Reads,
            "List open conversations, with who waits for whom.",
            |inbox: Inbox, list| async move { inbox.list_threads(list).await },
        )
        .command("threads [source]"),
        Op::tool(
            "snooze",
            Effect::Settles,
            "Get a message again later.",
            |inbox: Inbox, snooze| async move { inbox.snooze(snooze).await },
        ),
    ]
}

told_as_displayed!(Acked, Snoozed, ThreadList);

impl Outcome for Page {
    fn text(&self, _: &TimeZone) -> String {
        self.to_string()
    }

    fn images(&self) -> Vec<(&str, &[u8])> {
        self.images.iter().map(|image| (image.media_type, &*image.bytes)).collect()
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
struct Polled {
    page: Page,
    #[serde(skip)]
    unconfirmed: Option<Unconfirmed>,
}

impl Outcome for Polled {
    fn text(&self, zone: &TimeZone) -> String {
        self.page.text(zone)
    }

    fn take_unconfirmed(&mut self) -> Option<Unconfirmed> {
        self.unconfirmed.take()
    }
}

async fn poll(inbox: Inbox, poll: Poll) -> Result<Polled> {
    inbox.poll(poll).await.map(|(page, unconfirmed)| Polled { page, unconfirmed })
}

async fn poll_each(inbox: Inbox, each: Poll) -> Result<Polled> {
    poll(inbox, Poll { limit_is_per_source: true, ..each }).await
}

impl Outcome for SourceList {
    fn text(&self, zone: &TimeZone) -> String {
        let row = |source: &SourceRow| {
            [
                source.name.clone(),
                source.kind.clone(),
                source.messages.to_string(),
                if source.subscribed { source.unread.to_string() } else { "-".into() },
                source.standing.to_string(),
                when(source.last_contact, zone),
            ]
        };
        let headings = ["SOURCE", "TYPE", "MESSAGES", "UNREAD", "STANDING", "LAST CONTACT"];
        let mut text = table(
            headings,
            self.sources.iter().map(row),
            "There are no sources. `tidings add` adds one.",
        );
        text.extend(self.notices.iter().map(|notice| format!("\n{notice}")));
        text.extend(self.sources.iter().filter_map(|source| {
            Some(format!("\n> {}: {}", source.name, source.last_error.as_ref()?))
        }));
        text
    }

    fn text_for_agent(&self, _: &TimeZone) -> String {
        self.to_string()
    }
}
