//! Does what a run would, and reads some recent mail besides, for `doctor` and `add`.

use std::collections::BTreeMap;

use tidings_content::mail::receiver_of;
use tidings_core::{
    Batch, Record, Rehearsal, SourceError,
    conversation::{OWN_KEY, is_set},
};

use super::{
    cursor::Cursor,
    mailbox::{Mails, WHOLE},
    run::{Fetcher, Run},
};
use crate::{backlog::Taken, off_thread};

/// Of each mailbox.
const WAITING_MAILS: usize = 5;
const RECENT_MAILS: u32 = 20;
/// A larger recent mail is passed over, unless it is the last.
const RECENT_BYTES: usize = 1 << 20;

impl Fetcher {
    pub(super) async fn rehearse(&self, stored: &Cursor) -> Result<Rehearsal, SourceError> {
        let mut batch = Batch::default();
        let mut run = self.begin(stored, &mut batch).await?;
        let of_first = run.listings.iter().filter(|it| it.mailbox == self.account.mailboxes[0]);
        let waiting = Vec::from_iter(of_first.flat_map(|listing| &listing.uids).copied());
        for mut listing in std::mem::take(&mut run.listings) {
            self.take(&mut run, &mut listing, WAITING_MAILS, &mut batch).await;
        }
        if let Some(trouble) = run.trouble.take() {
            return Err(trouble);
        }
        let records = self.recent(&mut run, &waiting).await?;
        run.review(records.iter().filter_map(|record| record.handle.clone()).collect()).await?;
        run.end().await;
        let is_trusting = !self.mapper.reader.trusted_receivers.is_empty();
        let hints = usual_receiver(&records).filter(|_| !is_trusting).map(|receiver| {
            format!("recent mail has verdicts by {receiver}; if that is your provider's server, `trusted_receivers: [{receiver}]` verifies senders")
        });
        Ok(Rehearsal { records, warnings: batch.gaps, hints: hints.into_iter().collect() })
    }

    /// The last mails of the first mailbox. It fails if none of them comes, or one that is waiting does not.
    async fn recent(&self, run: &mut Run, waiting: &[u32]) -> Result<Vec<Record>, SourceError> {
        let (connection, mailbox) = (&mut run.connection, self.account.mailboxes[0].clone());
        let opened = connection.examine(&mailbox).await??;
        let (uids, mut mails) = (connection.last_uids(&opened, RECENT_MAILS).await?, Mails::new());
        let mut uids = connection.surviving(&uids).await?;
        let sized = connection.fetch(&uids, "RFC822.SIZE", &mut mails).await?;
        let size = |uid: &u32| mails.get(uid).and_then(|mail| mail.size).unwrap_or(0);
        let most = uids
            .iter()
            .map(size)
            .min()
            .unwrap_or(0)
            .clamp(RECENT_BYTES, crate::backlog::BATCH_BYTES);
        uids.retain(|uid| size(uid) <= most);
        let answer = connection.fetch(&uids, WHOLE, &mut mails).await?.and(sized);
        mails.retain(|_, mail| mail.has_body());
        let is_owed =
            |uid: &&u32| !mails.contains_key(uid) && (mails.is_empty() || waiting.contains(uid));
        if let Some(uid) = uids.iter().find(is_owed) {
            let what = match mails.len() {
                0 => format!("sends none of the mail in {mailbox:?}"),
                _ => format!("does not send mail {uid} in {mailbox:?}"),
            };
            return Err(answer
                .err()
                .map_or_else(|| connection.failed(&what), |it| connection.refused(&what, it)));
        }
        let mapper = self.mapper.clone();
        let record = move |(id, mail)| {
            mapper.record(&mailbox, opened.uidvalidity, false, Taken { id, mail, unread: None })
        };
        off_thread(move || mails.into_iter().map(record).collect()).await
    }
}

/// Whose verdict is on top of most mail from outside. One in its sender's own domain may be the sender's work.
fn usual_receiver(records: &[Record]) -> Option<String> {
    let outside =
        Vec::from_iter(records.iter().filter(|record| !is_set(&record.metadata, OWN_KEY)));
    let mut by_domain = BTreeMap::<String, Vec<String>>::new();
    for record in &outside {
        let Some(name) = record.raw.as_deref().and_then(receiver_of) else { continue };
        let domain =
            name.rmatch_indices('.').nth(1).map_or(&*name, |(at, _)| &name[at + 1..]).to_owned();
        by_domain.entry(domain).or_default().push(name);
    }
    let is_from_elsewhere = |domain: &str, record: &&Record| {
        record
            .metadata
            .get("from_address")
            .and_then(|it| it.as_str())
            .is_some_and(|it| !it.ends_with(domain))
    };
    let (_, names) = by_domain.into_iter().find(|(domain, names)| {
        names.len() * 2 > outside.len()
            && outside.iter().any(|record| is_from_elsewhere(domain, record))
    })?;
    let mut endings = std::iter::successors(Some(&*names[0]), |name| Some(name.split_once('.')?.1));
    endings
        .find(|ending| {
            names.iter().all(|name| name == ending || name.ends_with(&format!(".{ending}")))
        })
        .map(Into::into)
}
