//! Files as text and as pictures. A document is read by a process of its own.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures::FutureExt;
use tidings_content::{image::Image, mail, part::File};
use tidings_core::{Part, Record, time};
use tidings_store::Message;
use tokio::task::spawn_blocking;

use crate::{Engine, Program, READ_DOCUMENT, Result, SourceSpec, intake::clean};

pub(crate) const TIME_FOR_ONE: Duration = Duration::from_mins(1);
const REMEMBERED_BYTES: usize = 32 << 20;

/// A file's text, and why that is missing or incomplete.
pub type Reading = (String, Option<String>);

/// The documents that were read lately, by their hashes, since paging and searching read them again.
#[derive(Default)]
pub(crate) struct Readings(Mutex<(usize, HashMap<blake3::Hash, Reading>)>);

impl Readings {
    fn get(&self, hash: &blake3::Hash) -> Option<Reading> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).1.get(hash).cloned()
    }

    fn put(&self, hash: blake3::Hash, reading: Reading) {
        let (bytes, known) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *bytes += reading.0.len() + size_of::<(blake3::Hash, Reading)>();
        known.insert(hash, reading);
        if *bytes > REMEMBERED_BYTES {
            (*bytes, *known) = Default::default();
        }
    }
}

impl Engine {
    /// A message's files: those that are fetched for it, or else those in its original.
    pub(crate) async fn files_of(&self, seq: i64) -> Result<Vec<File>> {
        let parts = self.store.parts(seq).await?;
        if parts.iter().any(|part| part.handle.is_some()) {
            let file = |part: Part| File {
                bytes: part.file.clone().unwrap_or_default(),
                part,
                charset: None,
            };
            return Ok(parts.into_iter().map(file).collect());
        }
        let raw = self.store.raw(seq).await?.unwrap_or_default();
        Ok(spawn_blocking(move || mail::files(&raw)).await?)
    }

    pub(crate) async fn read_document(&self, bytes: &[u8], patience: Duration) -> Reading {
        let hash = blake3::hash(bytes);
        if let Some(known) = self.readings.get(&hash) {
            return known;
        }
        let printed = match self.run_reader(bytes, &[], patience).await {
            Ok(printed) => printed,
            Err(problem) => return (String::new(), Some(problem.into())),
        };
        let (problem, text) = printed.split_once('\n').unwrap_or_default();
        let reading = (text.to_owned(), Some(problem.to_owned()).filter(|it| !it.is_empty()));
        self.readings.put(hash, reading.clone());
        reading
    }

    /// A file that is a picture, or the scanned pages of one that is a PDF, each with its number.
    pub(crate) async fn pictures_in(&self, bytes: Vec<u8>) -> Vec<(Option<u32>, Image)> {
        if !bytes.trim_ascii_start().starts_with(b"%PDF") {
            return Vec::from_iter(Image::of(bytes).map(|image| (None, image)));
        }
        let page = |line: &str| {
            let (number, picture) = line.split_once(' ')?;
            Some((number.parse().ok(), Image::of(BASE64_STANDARD.decode(picture).ok()?)?))
        };
        // A document that fails here has its problem already.
        let printed = self.run_reader(&bytes, &["scans"], TIME_FOR_ONE).await;
        printed.unwrap_or_default().lines().filter_map(page).collect()
    }

    async fn run_reader(
        &self,
        bytes: &[u8],
        args: &[&str],
        patience: Duration,
    ) -> Result<String, &'static str> {
        let reader = Program {
            path: self.settings.binary.clone(),
            args: [READ_DOCUMENT].iter().chain(args).map(ToString::to_string).collect(),
            ..Program::default()
        };
        if !reader.is_executable() {
            return Err("reading it takes the program tidings, which is not installed");
        }
        let too_slow = self.clock.sleep_until(time::after(self.clock.now(), patience));
        match reader.capture(bytes, &[], too_slow.map(|()| "timed out".into())).await {
            (printed, None) => Ok(String::from_utf8_lossy(&printed).into_owned()),
            // Its own words may quote the file.
            (_, Some(_)) => Err("it is damaged, or takes too much time or memory to read"),
        }
    }
}

/// Makes a message's parts as clean as the message itself.
pub(crate) async fn cleaned(
    source: &SourceSpec,
    message: &Message,
    parts: Vec<Part>,
) -> Result<Vec<Part>> {
    let mut record = Record {
        record_type: message.record_type.clone(),
        summary: message.summary.clone(),
        metadata: message.metadata.clone(),
        parts,
        ..Record::default()
    };
    let source = source.clone();
    let cleaned = spawn_blocking(move || {
        source.clean(&mut record);
        clean::fit_limits(&mut record);
        record.parts
    });
    Ok(cleaned.await?)
}
