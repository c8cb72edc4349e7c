//! Folds each mail against what is stored at the moment that it is read.
//!
//! Nothing of that is kept. So a quote unfolds by itself once the mail that it quotes has gone, and folds
//! once that has come.

use std::collections::{BTreeSet, HashMap};

use tidings_content::{
    folding::{self, Earlier, FOLDED_CHARS, Mail},
    mail::{RECORD_TYPES, split_heading},
};
use tidings_core::{
    Metadata,
    conversation::{AUTOMATED_KEY, is_set},
};

use crate::{
    Message, Result,
    backend::sql::{AnyOf, Tx, values},
};

/// A reply carries all that came before it, so the last few mails are enough.
const IN_THREAD: &str = "SELECT own.seq, other.seq FROM messages own CROSS JOIN messages other
    WHERE own.seq = ANY($1) AND other.source = own.source AND other.thread = own.thread
        AND (other.timestamp + 0, other.seq + 0) < (own.timestamp, own.seq)
    ORDER BY other.timestamp + 0 DESC, other.seq + 0 DESC LIMIT 12";
const BY_SENDER: &str = "SELECT own.seq, other.seq FROM messages own, messages other
    WHERE own.seq = ANY($1) AND other.seq IN (SELECT seq FROM messages
        WHERE source = own.source AND sender = own.sender AND seq < own.seq ORDER BY sender DESC, seq DESC LIMIT 3)";

pub(super) fn fold(tx: &mut Tx, messages: &mut [Message]) -> Result<()> {
    let is_mail = |message: &&mut Message| {
        RECORD_TYPES.contains(&&*message.record_type) && !message.content.is_empty()
    };
    let mails = Vec::from_iter(messages.iter_mut().filter(is_mail));
    if mails.is_empty() {
        return Ok(());
    }
    let seqs = Vec::from_iter(mails.iter().map(|mail| mail.seq));
    let in_thread: Vec<(i64, i64)> = tx.all(IN_THREAD, &values![AnyOf(&seqs)])?;
    let by_sender: Vec<(i64, i64)> = tx.all(BY_SENDER, &values![AnyOf(&seqs)])?;
    let others = Vec::from_iter(BTreeSet::from_iter(
        in_thread.iter().chain(&by_sender).map(|&(_, other)| other),
    ));
    let sql = format!(
        "SELECT seq, metadata, substr(content, 1, {FOLDED_CHARS}) FROM messages WHERE seq = ANY($1)"
    );
    let read = |(seq, metadata, content): (i64, Metadata, String)| {
        (
            seq,
            Earlier::new(
                text(&metadata, "from").into(),
                split_heading(&content, &metadata).1.into(),
            ),
        )
    };
    let earlier: HashMap<i64, Earlier> =
        tx.all(&sql, &values![AnyOf(&others)])?.into_iter().map(read).collect();

    for Message { seq, metadata, content, folded, .. } in mails {
        let before = |pairs: &[(i64, i64)]| {
            Vec::from_iter(
                pairs
                    .iter()
                    .filter(|(own, _)| own == seq)
                    .filter_map(|(_, other)| earlier.get(other)),
            )
        };
        let (heading, body) = split_heading(content, metadata);
        let is_bulk = is_set(metadata, AUTOMATED_KEY);
        let mail = Mail {
            subject: text(metadata, "subject"),
            from: text(metadata, "from"),
            is_bulk,
            body,
        };
        *folded = folding::fold(&mail, &before(&in_thread), &before(&by_sender))
            .map(|body| format!("{heading}{body}"));
    }
    Ok(())
}

fn text<'a>(metadata: &'a Metadata, key: &str) -> &'a str {
    metadata.get(key).and_then(|value| value.as_str()).unwrap_or_default()
}
