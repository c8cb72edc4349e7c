//! The commands that read a mailbox.

use std::collections::BTreeMap;

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};
use imap_proto::{AttributeValue, MailboxDatum, Response, ResponseCode};
use jiff::Timestamp;
use tidings_core::SourceError;

use super::connection::{Answer, Connection, quoted};

/// The most UIDs in one command, which keeps its line under the 8,000 bytes that servers take.
pub(super) const UIDS_PER_COMMAND: usize = 700;

/// What is fetched of a mail. Peeking leaves it unseen.
pub(super) const WHOLE: &str = "FLAGS INTERNALDATE BODY.PEEK[]";

/// A mailbox at the moment that it was opened.
pub(super) struct Opened {
    pub uidvalidity: u32,
    pub count: u32,
}

/// What the server has said about one mail.
#[derive(Default)]
pub(super) struct Mail {
    pub size: Option<usize>,
    pub arrived: Option<Timestamp>,
    pub flags: Vec<String>,
    /// The section that was asked for.
    pub bytes: Option<Vec<u8>>,
}

impl Mail {
    /// A server may send an empty body in place of one that it cannot read.
    pub(super) fn has_body(&self) -> bool {
        self.bytes.as_ref().is_some_and(|bytes| !bytes.is_empty() || self.size == Some(0))
    }

    pub(super) fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|set| set.eq_ignore_ascii_case(flag))
    }
}

/// Mails by UID.
pub(super) type Mails = BTreeMap<u32, Mail>;

impl Connection {
    /// Opens a mailbox read-only. The inner error leaves the connection good for other mailboxes.
    pub(super) async fn examine(
        &mut self,
        name: &str,
    ) -> Result<Result<Opened, SourceError>, SourceError> {
        self.open("EXAMINE", name).await
    }

    pub(super) async fn open(
        &mut self,
        verb: &str,
        name: &str,
    ) -> Result<Result<Opened, SourceError>, SourceError> {
        let (mut uidvalidity, mut count) = (None, None);
        let answer = self
            .command(&format!("{verb} {}", quoted(&modified_utf7(name))), |response| match response
            {
                Response::MailboxData(MailboxDatum::Exists(exists)) => count = Some(exists),
                Response::Data { outcome, .. } => {
                    if let Some(ResponseCode::UidValidity(value)) = outcome.code {
                        uidvalidity = Some(value);
                    }
                }
                _ => {}
            })
            .await?;
        Ok(match (answer, uidvalidity.zip(count)) {
            (Ok(()), Some((uidvalidity, count))) => Ok(Opened { uidvalidity, count }),
            (Ok(()), None) => Err(self.failed(format!("gave {name:?} no UIDVALIDITY or count"))),
            (Err(refusal), _) => {
                let folders = if refusal.will_pass() { Vec::new() } else { self.folders().await? };
                let names = Vec::from_iter(folders.into_iter().take(30).map(|it| it.name));
                let remedy = match names.is_empty() || name == "INBOX" {
                    true => "check that the account has IMAP turned on, and that the login is that of `username`".into(),
                    false => format!("set `mailbox` to one of {names:?}"),
                };
                Err(refusal.into_error(&format!("cannot open the mailbox {name:?}"), &remedy))
            }
        })
    }

    /// Those of the last mails, in order. Not every server states UIDNEXT, or takes `*` for the last.
    pub(super) async fn last_uids(
        &mut self,
        opened: &Opened,
        most: u32,
    ) -> Result<Vec<u32>, SourceError> {
        let (numbers, mut mails) =
            (Vec::from_iter(opened.count.saturating_sub(most)..opened.count), Mails::new());
        if numbers.is_empty() {
            return Ok(numbers);
        }
        let numbers = uid_set(&Vec::from_iter(numbers.iter().map(|index| index + 1)));
        self.require(&format!("FETCH {numbers} (UID)"), |response| note(response, &mut mails))
            .await?;
        let mut uids = Vec::from_iter(mails.into_keys());
        if uids.is_empty() {
            // Its count may include a mail that has just gone.
            uids = self.search(0, u32::MAX, "").await?;
            uids.drain(..uids.len().saturating_sub(most as usize));
        }
        if uids.is_empty() { Err(self.failed("did not name its last mail")) } else { Ok(uids) }
    }

    /// What changes when a mailbox gets mail. `None` if the server will not say.
    pub(super) async fn status(&mut self, name: &str) -> Result<Option<String>, SourceError> {
        let (command, mut state) = (
            format!("STATUS {} (MESSAGES UIDNEXT UIDVALIDITY)", quoted(&modified_utf7(name))),
            None,
        );
        let answer = self.command(&command, |response| {
            if let Response::MailboxData(status @ MailboxDatum::Status { .. }) = response {
                state = Some(format!("{status:?}"));
            }
        });
        match answer.await?.map_err(|refusal| self.refused("refused STATUS", refusal)) {
            Err(wait @ SourceError::Wait { .. }) => Err(wait),
            _ => Ok(state),
        }
    }

    /// The UIDs above `after` and up to `last` that meet `condition`, in order. It may give others too.
    pub(super) async fn search(
        &mut self,
        after: u32,
        last: u32,
        condition: &str,
    ) -> Result<Vec<u32>, SourceError> {
        if after >= last {
            return Ok(Vec::new());
        }
        let mut found: Option<Vec<u32>> = None;
        let command = format!("UID SEARCH UID {}:{last} {condition}", after + 1);
        self.require(command.trim_end(), |response| {
            if let Response::MailboxData(MailboxDatum::Search(uids)) = response {
                found.get_or_insert_default().extend(uids);
            }
        })
        .await?;
        let mut uids = match found {
            Some(uids) => uids,
            // iCloud sends no line when nothing matches.
            None if !condition.is_empty() && !self.has_skipped => Vec::new(),
            // But to take silence for "they are all gone" would lose mail.
            None => {
                let mut mails = Mails::new();
                self.require(&format!("UID FETCH {}:{last} (UID)", after + 1), |it| {
                    note(it, &mut mails)
                })
                .await?;
                mails.into_keys().collect()
            }
        };
        uids.retain(|&uid| after < uid && uid <= last);
        uids.sort_unstable();
        uids.dedup();
        Ok(uids)
    }

    /// Adds the `items` of each mail to `mails`, which keeps what came before a failure.
    pub(super) async fn fetch(
        &mut self,
        uids: &[u32],
        items: &str,
        mails: &mut Mails,
    ) -> Result<Answer, SourceError> {
        for uids in uids.chunks(UIDS_PER_COMMAND) {
            let command = format!("UID FETCH {} (UID {items})", uid_set(uids));
            if let Err(refusal) = self.command(&command, |response| note(response, mails)).await? {
                return Ok(Err(refusal));
            }
        }
        Ok(Ok(()))
    }

    /// When each of these mails arrived. One that was deleted meanwhile is left out.
    pub(super) async fn arrivals(&mut self, uids: &[u32]) -> Result<Mails, SourceError> {
        let mut mails = Mails::new();
        let answer = self.fetch(uids, "INTERNALDATE", &mut mails).await?;
        answer.map_err(|refusal| self.refused("refused to date its mail", refusal))?;
        Ok(mails)
    }

    /// Which of these mails, given in order, are still in the mailbox.
    pub(super) async fn surviving(&mut self, uids: &[u32]) -> Result<Vec<u32>, SourceError> {
        // Until it is given a chance to report a deletion, a server may act as if there was none.
        self.require("NOOP", |_| {}).await?;
        let (Some(first), Some(last)) = (uids.first(), uids.last()) else { return Ok(Vec::new()) };
        self.search(first.saturating_sub(1), *last, "").await
    }
}

/// Only INBOX is the same mailbox in any letter case.
pub(super) fn canonical(name: &str) -> String {
    if name.eq_ignore_ascii_case("INBOX") { "INBOX" } else { name }.to_owned()
}

/// The facts about one mail may come in several responses, and unasked.
fn note(response: Response<'_>, mails: &mut Mails) {
    let Response::Fetch(_, attributes) = response else { return };
    let uid = attributes.iter().find_map(|attribute| match attribute {
        AttributeValue::Uid(uid) => Some(*uid),
        _ => None,
    });
    let Some(mail) = uid.map(|uid| mails.entry(uid).or_default()) else { return };
    for attribute in attributes {
        match attribute {
            AttributeValue::Rfc822Size(size) => mail.size = Some(size as usize),
            AttributeValue::InternalDate(date) => {
                mail.arrived = Timestamp::strptime("%d-%b-%Y %H:%M:%S %z", date.trim()).ok();
            }
            AttributeValue::Flags(flags) => {
                mail.flags = flags.into_iter().map(Into::into).collect()
            }
            AttributeValue::BodySection { data: Some(data), .. } => mail.bytes = Some(data.into()),
            _ => {}
        }
    }
}

/// `1:3,7` for 1, 2, 3 and 7.
fn uid_set(uids: &[u32]) -> String {
    let runs = uids.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(|run| match run {
        [first, .., last] => format!("{first}:{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

const UTF7: GeneralPurpose = GeneralPurpose::new(&alphabet::IMAP_MUTF7, NO_PAD);

/// How IMAP spells a mailbox name (RFC 3501, section 5.1.3).
pub(super) fn modified_utf7(name: &str) -> String {
    let is_plain = |unit: &u16| (0x20..0x7F).contains(unit);
    let units: Vec<u16> = name.encode_utf16().collect();
    let runs = units.chunk_by(|a, b| is_plain(a) == is_plain(b)).map(|run| {
        if run.iter().all(is_plain) {
            return String::from_utf16_lossy(run).replace('&', "&-");
        }
        let bytes: Vec<u8> = run.iter().flat_map(|unit| unit.to_be_bytes()).collect();
        format!("&{}-", UTF7.encode(bytes))
    });
    runs.collect()
}

pub(super) fn from_modified_utf7(name: &str) -> String {
    let decode = |piece: &str| {
        let (encoded, plain) = piece.split_once('-')?;
        let bytes = UTF7.decode(encoded).ok()?;
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(u16::from_be_bytes).collect();
        let decoded = if units.is_empty() { "&".into() } else { String::from_utf16_lossy(&units) };
        Some(decoded + plain)
    };
    let mut pieces = name.split('&');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |name, piece| name + &decode(piece).unwrap_or_else(|| format!("&{piece}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mailbox_names_are_spelled_in_modified_utf7() {
        for (name, spelled) in [
            ("R&D", "R&-D"),
            ("mail/台北/日本語", "mail/&U,BTFw-/&ZeVnLIqe-"),
            ("a\r\n", "a&AA0ACg-"),
        ] {
            assert_eq!(modified_utf7(name), spelled);
            assert_eq!(from_modified_utf7(spelled), name);
        }
    }

    #[test]
    fn runs_of_uids_become_ranges() {
        assert_eq!(uid_set(&[1, 2, 3, 7, 9, 10, u32::MAX]), "1:3,7,9:10,4294967295");
    }
}
