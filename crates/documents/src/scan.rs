//! Brings the history of a whole source up to date with its files.

use std::collections::{HashMap, HashSet};

use tidings_core::block::OUTSIDE;
use tidings_engine::{
    Error, Result,
    storage::archive::{Head, Sighted},
};

use crate::{
    blocking,
    document::{Credit, Shelf, hash, new_version},
    history::Chain,
    source::{DocumentError, Listed},
};

const FILES_AT_ONCE: usize = 200;
const BYTES_AT_ONCE: u64 = 16 << 20;
/// So many files do not all go at once, and leave their folder.
const UNLIKELY_DELETED: usize = 10;

impl Shelf {
    /// Reads only the files whose stamps have changed, and returns the paths of those whose
    /// contents have too.
    pub(crate) async fn scan(&self) -> Result<Vec<String>> {
        let (listed, mut known) = self.list_beside_history().await?;

        let (mut batches, mut bytes) = (Vec::<Vec<(Listed, Head)>>::new(), 0);

        for file in listed {
            let head = known.remove(&file.path).unwrap_or_default();
            if file.stamp.is_none() || file.stamp != head.stamp {
                bytes += file.bytes;
                match batches
                    .last_mut()
                    .filter(|batch| batch.len() < FILES_AT_ONCE && bytes < BYTES_AT_ONCE)
                {
                    Some(batch) => batch.push((file, head)),
                    None => {
                        bytes = file.bytes;
                        batches.push(vec![(file, head)]);
                    }
                }
            }
        }
        let missing =
            known.into_iter().filter(|(_, head)| head.hash.is_some() || head.intent.is_some());
        let mut changed: Vec<String> = missing.map(|(path, _)| path).collect();
        for batch in batches {
            let shelf = self.clone();
            let (sighted, differing) = blocking(move || shelf.compare(batch)).await??;
            self.store.note_sighted(&self.source, sighted).await?;
            changed.extend(differing);
        }
        changed.sort();
        let mut recorded = Vec::new();
        for path in changed {
            if self.look_at(&path).await? {
                recorded.push(path);
            }
        }
        Ok(recorded)
    }

    pub(crate) async fn list_beside_history(&self) -> Result<(Vec<Listed>, HashMap<String, Head>)> {
        let files = self.files.clone();
        let (listed, known) =
            tokio::join!(blocking(move || files.list()), self.store.documents(&self.source));
        let (listed, known) = (listed??, known?.into_iter().collect());
        self.check_is_mounted(&listed, &known).map(|()| (listed, known))
    }

    /// The place of a disk that is not mounted is an empty folder.
    fn check_is_mounted(&self, listed: &[Listed], known: &HashMap<String, Head>) -> Result<()> {
        let mut vanished = HashMap::<&str, usize>::new();
        let roots = HashSet::<&str>::from_iter(listed.iter().map(|file| root_of(&file.path)));
        for (path, head) in known.iter().filter(|(path, _)| !roots.contains(root_of(path))) {
            *vanished.entry(root_of(path)).or_default() +=
                usize::from(head.hash.is_some() && self.files.shows(path));
        }
        match vanished.into_iter().find(|(_, files)| *files >= UNLIKELY_DELETED) {
            Some((root, files)) => Err(Error::Unavailable(format!(
                "the folder {root} had {files} files and has none, as if its disk were not mounted; if you have emptied it, put any file in it"
            ))),
            None => Ok(()),
        }
    }

    /// Records what has happened to one path, and returns whether anything had. A path that has
    /// only been excluded, or has become a link, was not deleted.
    pub(crate) async fn look_at(&self, path: &str) -> Result<bool> {
        let (files, asked) = (self.files.clone(), path.to_owned());
        if !blocking(move || files.locate(&asked).is_ok_and(|located| located.path == asked))
            .await?
        {
            return Ok(false);
        }
        match self.document(path).open(async |opened| Ok(opened.found_change)).await {
            Err(Error::Invalid(unfit) | Error::Forbidden(unfit) | Error::NotFound(unfit)) => {
                tracing::debug!("{}: {unfit}", self.source);
                Ok(false)
            }
            outcome => outcome,
        }
    }

    /// Splits files into those that can be noted in bulk, and those that need their lock.
    fn compare(&self, batch: Vec<(Listed, Head)>) -> Result<(Vec<Sighted>, Vec<String>)> {
        let (mut sighted, mut differing) = (Vec::new(), Vec::new());
        for (Listed { path, stamp, .. }, head) in batch {
            let first = match self.files.read(&path) {
                Err(error @ DocumentError::Unavailable(_)) => return Err(error.into()),
                // Its stamp is noted, so that it is not read again until it changes.
                Err(_) => None,
                Ok(text) if head.intent.is_none() && hash(text.as_deref()) == head.hash => None,
                Ok(Some(text)) if head.intent.is_none() && head.version == 0 => {
                    let credit = Credit { author: OUTSIDE.into(), note: String::new() };
                    Some(new_version(
                        &Chain::load(&[])?,
                        (1, 1),
                        Some(&text),
                        credit,
                        self.clock.now(),
                        true,
                    )?)
                }
                Ok(_) => {
                    differing.push(path);
                    continue;
                }
            };
            sighted.push(Sighted { path, stamp, version: head.version, first });
        }
        Ok((sighted, differing))
    }
}

fn root_of(path: &str) -> &str {
    path.split('/').next().unwrap_or(path)
}
