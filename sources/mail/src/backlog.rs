//! Works through the mail that waits in a mailbox, a batch at a time, whatever the protocol.
//!
//! A mail that will not come fails the run, so that a passing fault loses nothing. In the end a
//! placeholder takes its place, so that it does not hold up the rest for good.

use std::collections::VecDeque;

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use tidings_content::mail::too_large;
use tidings_core::{Batch, SourceError};

/// A batch ends once it holds about this much mail.
pub(crate) const BATCH_BYTES: usize = 32 << 20;

/// After this many failures a placeholder takes a mail's place, if its headers are to be had.
const ATTEMPTS: u32 = 3;
/// If not even those are, the server may be down for all mail, and is given hours to come back.
const ATTEMPTS_WITHOUT_HEADERS: u32 = 10;

/// The mail that waits in one mailbox, the way to fetch it, and the cursor that follows it.
#[async_trait]
pub(crate) trait Backlog: Send {
    type Id: Clone + PartialEq + Send + Sync;
    /// The default is a mail of which nothing is known.
    type Mail: Default + Send + Sync;

    /// Who sends the mail, as in "the server failed".
    const SERVER: &str;
    /// Where unread mail stays, as in "it is still on the server".
    const KEPT: &str;

    /// Oldest first.
    fn waiting(&self) -> &VecDeque<Self::Id>;

    /// Names a mail to the owner.
    fn describe(&self, id: &Self::Id) -> String;

    /// The mail that has failed, and how often. The cursor keeps it, as a run may be a new process.
    fn failing(&self) -> Option<(&Self::Id, u32)>;

    fn set_failing(&mut self, id: Self::Id, attempts: u32);

    /// What becomes of these mails, in their order. It may stop early, but not before the first.
    async fn download(
        &mut self,
        ids: &[Self::Id],
    ) -> Result<Downloads<Self::Id, Self::Mail>, SourceError>;

    /// Fails unless some other mail can be fetched, or there is none to try. So a limit is told from a bad mail
    /// however the server words it.
    async fn check_others_come(&mut self, _id: &Self::Id) -> Result<(), SourceError> {
        Ok(())
    }

    /// The mail without its body. `None` if it is gone or not wanted.
    async fn headers(&mut self, id: &Self::Id) -> Result<Option<Self::Mail>, SourceError>;

    /// Moves past the first mail, which is given unless it was skipped.
    async fn pass(&mut self, mail: Option<&Self::Mail>) -> Result<(), SourceError>;
}

pub(crate) type Downloads<Id, Mail> = BoxStream<'static, Download<Id, Mail>>;

pub(crate) enum Download<Id, Mail> {
    /// With its size in bytes.
    Whole(Mail, usize),
    /// It is gone or not wanted.
    Skipped,
    TooLarge,
    /// The fault may lie with this mail, which need not be the next.
    Failed(Id, String),
    /// The fault lies with no mail.
    Halted(SourceError),
}

/// A mail that the cursor has moved past, and that must now become a record.
pub(crate) struct Taken<Id, Mail> {
    pub id: Id,
    pub mail: Mail,
    /// Why it is to be a placeholder, as a clause.
    pub unread: Option<String>,
}

/// A placeholder's id is never that of its mail, which must still get in if a later fetch succeeds.
pub(crate) fn unread_id(id: &str) -> String {
    format!("unread-{id}")
}

/// Takes up to `limit` mails from the front, and notes gaps and a failure in `batch`. What it has
/// taken before a failure stays taken.
pub(crate) async fn take<B: Backlog>(
    backlog: &mut B,
    limit: usize,
    batch: &mut Batch,
) -> Vec<Taken<B::Id, B::Mail>> {
    let mut taken = Vec::new();
    batch.failure = fill(backlog, limit, &mut taken).await.err();
    // The guardrail may drop a placeholder, so the owner is told as well.
    batch.gaps.extend(taken.iter().filter_map(|Taken { id, unread, .. }| {
        let (why, name) = (unread.as_ref()?, backlog.describe(id));
        Some(format!("Mail {name} was not read: {why}. It is still {}.", B::KEPT))
    }));
    taken
}

async fn fill<B: Backlog>(
    backlog: &mut B,
    limit: usize,
    taken: &mut Vec<Taken<B::Id, B::Mail>>,
) -> Result<(), SourceError> {
    let mut ids: Vec<_> = backlog.waiting().iter().take(limit.max(1)).cloned().collect();
    // A mail that has failed is fetched on its own, so that it takes no other down with it. It is
    // thus at the front by the time that it is given up.
    let failing = backlog.failing().map(|(id, _)| id);
    if let Some(index) = ids.iter().position(|id| Some(id) == failing) {
        ids.truncate(index.max(1));
    }
    let downloads = until_full(backlog.download(&ids).await?).await;
    for (id, download) in ids.into_iter().zip(downloads) {
        let (mail, unread) = match download {
            Download::Whole(mail, _) => (Some(mail), None),
            Download::Skipped => (None, None),
            Download::TooLarge => (backlog.headers(&id).await?, Some(too_large())),
            Download::Failed(id, why) => give_up(backlog, id, &why).await?,
            Download::Halted(error) => return Err(error),
        };
        backlog.pass(mail.as_ref()).await?;
        taken.extend(mail.map(|mail| Taken { id, mail, unread }));
    }
    Ok(())
}

/// It ends the downloads before any is dealt with, since one left waiting may hold a lock.
async fn until_full<Id, Mail>(mut downloads: Downloads<Id, Mail>) -> Vec<Download<Id, Mail>> {
    let (mut done, mut bytes) = (Vec::new(), 0);
    while let Some(download) = downloads.next().await {
        if let Download::Whole(_, size) = download {
            bytes += size;
        }
        let goes_on = matches!(download, Download::Whole(..) | Download::Skipped);
        done.push(download);
        if !goes_on || bytes >= BATCH_BYTES {
            break;
        }
    }
    done
}

/// Counts a failure against a mail. It fails the run until the mail is given up, and then gives
/// what there is for a placeholder, and the reason.
async fn give_up<B: Backlog>(
    backlog: &mut B,
    id: B::Id,
    why: &str,
) -> Result<(Option<B::Mail>, Option<String>), SourceError> {
    let earlier = backlog.failing().filter(|(failing, _)| **failing == id);
    let attempts = earlier.map_or(0, |(_, attempts)| attempts).saturating_add(1);
    backlog.set_failing(id.clone(), attempts);
    let name = backlog.describe(&id);
    let failure = |most| {
        SourceError::Retry(format!("cannot fetch mail {name}, attempt {attempts} of {most}: {why}"))
    };
    if attempts < ATTEMPTS {
        return Err(failure(ATTEMPTS));
    }
    if let Err(failure) = backlog.check_others_come(&id).await {
        backlog.set_failing(id, 0);
        return Err(failure);
    }
    let mail = match backlog.headers(&id).await {
        Err(SourceError::Retry(_)) if attempts < ATTEMPTS_WITHOUT_HEADERS => {
            return Err(failure(ATTEMPTS_WITHOUT_HEADERS));
        }
        Err(SourceError::Retry(_)) => Some(B::Mail::default()),
        headers => headers?,
    };
    tracing::warn!("{}", failure(attempts));
    Ok((mail, Some(format!("{} failed {attempts} times to send it", B::SERVER))))
}
