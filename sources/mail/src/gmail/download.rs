//! Fetches the waiting mail of one run: a few requests at a time, and in order.

use std::{collections::VecDeque, sync::Arc};

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use futures::{StreamExt, stream};
use tidings_core::SourceError;

use super::{
    cursor::Failing,
    listing::Listing,
    mailbox::{Format, Labels, Mailbox, Message, PUT_AWAY},
    records::Mail,
};
use crate::{
    backlog::{Backlog, Download, Downloads},
    excerpt,
};

const AT_ONCE: usize = 5;

/// What lasts between the fetches of one run.
pub(super) struct Run {
    pub mailbox: Arc<dyn Mailbox>,
    pub listing: Listing,
    pub labels: Arc<Labels>,
}

#[async_trait]
impl Backlog for Run {
    type Id = String;
    type Mail = Mail;

    const SERVER: &str = "Gmail";
    const KEPT: &str = "in Gmail";

    fn waiting(&self) -> &VecDeque<String> {
        &self.listing.ids
    }

    fn describe(&self, id: &String) -> String {
        excerpt(id)
    }

    fn failing(&self) -> Option<(&String, u32)> {
        self.listing.cursor.failing.as_ref().map(|failing| (&failing.id, failing.attempts))
    }

    fn set_failing(&mut self, id: String, attempts: u32) {
        self.listing.cursor.failing = Some(Failing { id, attempts });
    }

    async fn download(&mut self, ids: &[String]) -> Result<Downloads<String, Mail>, SourceError> {
        let each: Vec<_> = ids.iter().map(|id| whole(self.mailbox.clone(), id.clone())).collect();
        Ok(stream::iter(each).buffered(AT_ONCE).boxed())
    }

    async fn headers(&mut self, id: &String) -> Result<Option<Mail>, SourceError> {
        let message = self.mailbox.message(id, Format::Metadata).await?.filter(is_wanted);
        Ok(message.map(|message| Mail { message, bytes: Vec::new() }))
    }

    /// Rules go by names, so a label that was made during the run must not pass by its id.
    async fn pass(&mut self, mail: Option<&Mail>) -> Result<(), SourceError> {
        let ids = mail.map_or(&[][..], |mail| &mail.message.label_ids);
        if ids.iter().any(|id| !self.labels.contains_key(id)) {
            let (named, labels) = (self.mailbox.labels().await?, Arc::make_mut(&mut self.labels));
            labels.extend(named);
            // What Gmail does not name is not asked about again.
            for id in ids {
                labels.entry(id.clone()).or_insert_with(|| id.clone());
            }
        }
        self.listing.pass();
        Ok(())
    }
}

pub(super) async fn whole(mailbox: Arc<dyn Mailbox>, id: String) -> Download<String, Mail> {
    let mut message = match mailbox.message(&id, Format::Raw).await {
        Ok(Some(message)) if is_wanted(&message) => message,
        Ok(_) => return Download::Skipped,
        Err(SourceError::Retry(why)) => return Download::Failed(id, why),
        Err(error) => return Download::Halted(error),
    };
    match message.raw.take().map(|raw| URL_SAFE_NO_PAD.decode(raw.trim_end_matches('='))) {
        Some(Ok(bytes)) => {
            let size = bytes.len();
            Download::Whole(Mail { message, bytes }, size)
        }
        Some(Err(error)) => Download::Failed(id, format!("its base64 is damaged: {error}")),
        None => Download::Failed(id, "no body came".into()),
    }
}

fn is_wanted(message: &Message) -> bool {
    !message.has_label(&PUT_AWAY) && !message.has_label(&["DRAFT"])
}
