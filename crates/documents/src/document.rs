//! One document under its lock: where it really is, and its history.
//!
//! A disk and the store cannot commit together. So a write first stores its intent, with the hash
//! of what it will write. Whoever next looks at the document knows by that hash whether what they
//! find is that write, a change from outside, or no change.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tidings_core::Clock;
use tidings_core::block::OUTSIDE;
use tidings_engine::{
    Error, Result,
    inbox::Inbox,
    storage::{
        HidesPath,
        archive::{Archive, DocumentKey, Lock, NewVersion, Version},
    },
};

use crate::{
    blocking,
    history::{Chain, damaged},
    source::{DocumentError, DocumentSource},
};

/// The notes of the two versions that a lost conflict adds.
pub(crate) const LOST: &str = "lost a conflict and was never written";
pub(crate) const STANDS: &str = "stands after a conflict";
const LONGEST_CHAIN: u32 = 32;
const BLOCK_VERSIONS: u32 = 200;
/// Documents share this many locks, so that there is not one for every file ever touched.
const LOCKS: u8 = 64;
const LOCK_WAIT: Duration = Duration::from_secs(30);

/// Left in the settings, where no other crate can name it.
pub(crate) struct OwnArchive(pub(crate) Archive);

pub(crate) fn archive(inbox: &Inbox) -> Result<&Archive> {
    let missing = || Error::Unavailable("this inbox was started without documents".into());
    inbox.extra::<OwnArchive>().map(|own| &own.0).ok_or_else(missing)
}

/// The documents of one source.
#[derive(Clone)]
pub(crate) struct Shelf {
    pub(crate) store: Archive,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) source: String,
    pub(crate) files: Arc<dyn DocumentSource>,
    /// `None` for the scan, whose findings pass the rules as any record does.
    pub(crate) hides: Option<HidesPath>,
}

impl Shelf {
    pub(crate) fn hides(&self, path: &str) -> bool {
        self.hides.as_ref().is_some_and(|hides| hides(path))
    }

    pub(crate) fn document(&self, path: &str) -> Document {
        let key = DocumentKey { source: self.source.clone(), path: path.to_owned() };
        Document {
            store: self.store.clone(),
            clock: self.clock.clone(),
            key,
            files: Some(self.files.clone()),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Document {
    pub(crate) store: Archive,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) key: DocumentKey,
    /// `None` for a block, whose content is in the store.
    pub(crate) files: Option<Arc<dyn DocumentSource>>,
}

/// A document whose lock is held, and whose history agrees with what is really there.
pub(crate) struct Opened<'a> {
    pub(crate) document: &'a Document,
    lock: &'a Lock,
    /// 0 if it has never existed.
    pub(crate) version: i64,
    /// `None` if it does not exist.
    pub(crate) text: Option<String>,
    /// Whether opening it found a change from outside.
    pub(crate) found_change: bool,
}

/// Who made a version, and how.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Credit {
    pub(crate) author: String,
    pub(crate) note: String,
}

#[derive(Serialize, Deserialize)]
struct Intent {
    hash: Option<Vec<u8>>,
    credit: Credit,
}

pub(crate) fn hash(text: Option<&str>) -> Option<Vec<u8>> {
    text.map(|text| blake3::hash(text.as_bytes()).as_bytes().to_vec())
}

impl Document {
    /// Does `work` under the document's lock, after recording whatever has happened to it.
    pub(crate) async fn open<T>(
        &self,
        work: impl AsyncFnOnce(&mut Opened) -> Result<T>,
    ) -> Result<T> {
        let lock = self.lock().await?;
        let outcome = match self.observe(&lock).await {
            Ok(mut opened) => work(&mut opened).await,
            Err(error) => Err(error),
        };
        lock.release().await;
        outcome
    }

    /// The version and the text that it has now.
    pub(crate) async fn current(&self) -> Result<(i64, Option<String>)> {
        self.open(async |opened| Ok((opened.version, opened.text.take()))).await
    }

    /// The text of a version, or `None` if the document did not exist then.
    pub(crate) async fn text_at(&self, version: i64) -> Result<Option<String>> {
        if version == 0 {
            return Ok(None);
        }
        let missing = || {
            Error::NotFound(format!(
                "{} has no version {version}, or no longer keeps it",
                self.key.path
            ))
        };
        let (found, deltas) =
            self.store.version(self.key.clone(), version).await?.ok_or_else(missing)?;
        let text = blocking(move || Chain::load(&deltas).map(|chain| chain.text())).await??;
        let text = found.hash.is_some().then_some(text);
        if hash(text.as_deref()) != found.hash {
            return Err(damaged(format!(
                "version {version} of {} is not as it was written",
                self.key.path
            ))
            .into());
        }
        Ok(text)
    }

    async fn lock(&self) -> Result<Lock> {
        let number = blake3::hash(self.key.path.as_bytes()).as_bytes()[0] % LOCKS;
        let busy = |_| {
            Error::Busy(format!("{} is being edited by someone else; try again", self.key.path))
        };
        Ok(tokio::time::timeout(LOCK_WAIT, self.store.lock(number)).await.map_err(busy)??)
    }

    async fn observe<'a>(&'a self, lock: &'a Lock) -> Result<Opened<'a>> {
        loop {
            let (head, text) = (self.store.document(self.key.clone()).await?, self.read().await?);
            let found = hash(text.as_deref());
            let mut opened =
                Opened { document: self, lock, version: head.version, text, found_change: false };
            if found == head.hash {
                if head.intent.is_some() {
                    self.store.set_intent(self.key.clone(), None, lock.fence()).await?;
                }
                return Ok(opened);
            }
            let intent = head
                .intent
                .map(|json| serde_json::from_str::<Intent>(&json))
                .transpose()
                .map_err(damaged)?;
            let credit = intent.filter(|intent| intent.hash == found).map(|intent| intent.credit);
            opened.found_change = credit.is_none() && head.version > 0;
            let from_outside = credit.is_none() && self.files.is_some();
            let credit =
                credit.unwrap_or_else(|| Credit { author: OUTSIDE.into(), note: String::new() });
            // A scan takes no lock to record a file's first version, and may just have done so.
            if opened.try_record(vec![(opened.text.clone(), credit)], from_outside).await? {
                return Ok(opened);
            }
        }
    }

    async fn read(&self) -> Result<Option<String>> {
        let path = self.key.path.clone();
        match self.files.clone() {
            Some(files) => Ok(blocking(move || files.read(&path)).await??),
            None => Ok(self.store.blocks(vec![path]).await?.pop().and_then(|block| block.content)),
        }
    }

    fn keep_versions(&self) -> u32 {
        self.files.as_ref().map_or(BLOCK_VERSIONS, |files| files.policy().keep_versions)
    }
}

impl Opened<'_> {
    /// Writes the text, or deletes the document, and records the version. Returns false, having
    /// written nothing, if it has been changed from outside since it was opened.
    pub(crate) async fn write(&mut self, text: Option<String>, credit: Credit) -> Result<bool> {
        let Document { store, key, files, .. } = self.document;
        let intent = Intent { hash: hash(text.as_deref()), credit: credit.clone() };
        store
            .set_intent(
                key.clone(),
                Some(serde_json::to_string(&intent).map_err(damaged)?),
                self.lock.fence(),
            )
            .await?;
        let (path, expected, new) = (key.path.clone(), self.text.clone(), text.clone());
        let written = match files.clone() {
            Some(files) => {
                blocking(move || files.write(&path, expected.as_deref(), new.as_deref())).await?
            }
            None => store
                .set_block_content(path, new)
                .await?
                .then_some(())
                .ok_or_else(|| DocumentError::NotFound("the block has expired".into())),
        };
        if written == Err(DocumentError::Changed) {
            store.set_intent(key.clone(), None, self.lock.fence()).await?;
            *self = self.document.observe(self.lock).await?;
            return Ok(false);
        }
        written?;
        // It has been written, whatever happens now. The stored intent lets the history catch up.
        if let Err(error) = self.record(vec![(text.clone(), credit)]).await {
            tracing::warn!("{} was written, and its history will follow: {error}", key.path);
            self.version += 1;
        }
        self.text = text;
        Ok(true)
    }

    /// Puts a text that lost a conflict into the history, followed by the one that stands.
    pub(crate) async fn record_loser(&mut self, text: Option<String>, author: &str) -> Result<()> {
        let Document { store, key, .. } = self.document;
        let last = store.versions(key.clone(), i64::MAX, 1).await?.pop();
        let stands =
            Credit { author: last.map_or(OUTSIDE.into(), |last| last.author), note: STANDS.into() };
        let lost = Credit { author: author.to_owned(), note: LOST.into() };
        self.record(vec![(text, lost), (self.text.clone(), stands)]).await
    }

    /// Starts the history again from the present text. Returns false, doing nothing, if there is none.
    pub(crate) async fn forget_the_past(&mut self, author: &str) -> Result<bool> {
        let Document { store, key, .. } = self.document;
        if self.text.is_some() {
            store.forget_versions(key.clone(), Some(i64::MAX)).await?;
            let credit = Credit {
                author: author.to_owned(),
                note: "the versions before were erased".into(),
            };
            self.record(vec![(self.text.clone(), credit)]).await?;
        }
        Ok(self.text.is_some())
    }

    async fn record(&mut self, versions: Vec<(Option<String>, Credit)>) -> Result<()> {
        let raced = || {
            Error::Busy(format!(
                "the history of {} moved on under its lock; try again",
                self.document.key.path
            ))
        };
        self.try_record(versions, false).await?.then_some(()).ok_or_else(raced)
    }

    async fn try_record(
        &mut self,
        versions: Vec<(Option<String>, Credit)>,
        from_outside: bool,
    ) -> Result<bool> {
        let Document { store, key, clock, .. } = self.document;
        let keep = self.document.keep_versions();
        let chain_length = (keep / 4).clamp(1, LONGEST_CHAIN) as usize;
        let last = store
            .version(key.clone(), self.version)
            .await?
            .filter(|(_, deltas)| deltas.len() < chain_length);
        let (next, now, count) = (self.version + 1, clock.now(), versions.len() as i64);
        let new = blocking(move || {
            let (chain, deltas) =
                last.map_or((next, Vec::new()), |(last, deltas)| (last.chain, deltas));
            let loaded = Chain::load(&deltas)?;
            let new = |(version, (text, credit)): (i64, (Option<String>, Credit))| {
                new_version(&loaded, (version, chain), text.as_deref(), credit, now, from_outside)
            };
            (next..).zip(versions).map(new).collect::<Result<Vec<_>>>()
        });
        let added = store.add_versions(key.clone(), new.await??, keep, self.lock.fence()).await?;
        self.version += if added { count } else { 0 };
        Ok(added)
    }
}

pub(crate) fn new_version(
    loaded: &Chain,
    (version, chain): (i64, i64),
    text: Option<&str>,
    Credit { author, note }: Credit,
    created_at: jiff::Timestamp,
    from_outside: bool,
) -> Result<NewVersion> {
    let delta = loaded.record(text.unwrap_or_default(), &author, created_at)?;
    Ok(NewVersion {
        version: Version { version, chain, author, note, created_at, hash: hash(text) },
        delta,
        from_outside,
    })
}
