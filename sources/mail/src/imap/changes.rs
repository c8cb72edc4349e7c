//! The commands that change a mailbox. None of them expunges.

use tidings_content::mail;
use tidings_core::{
    SourceError,
    actions::{Target, Undone},
};

use super::{
    connection::{Answer, Connection, quoted},
    folders::Use,
    mailbox::{Mail, Mails, WHOLE, modified_utf7},
    records::Place,
};

/// How many mails with one Message-ID are compared with the one that is sought.
const MOST_NAMESAKES: usize = 10;

/// A mail in the mailbox that is now selected.
pub(super) struct Found {
    pub mailbox: String,
    pub uid: u32,
    pub mail: Mail,
}

impl Connection {
    /// It is made if the account has none.
    pub(super) async fn folder_to_file_in(&mut self, wanted: Use) -> Result<String, Undone> {
        if let Some(name) = self.folder_for(wanted).await? {
            return Ok(name);
        }
        let name = format!("{wanted:?}");
        self.change(&format!("CREATE {name}")).await?;
        self.change(&format!("SUBSCRIBE {name}")).await?;
        Ok(name)
    }

    pub(super) async fn append(
        &mut self,
        folder: &str,
        flags: &str,
        mail: &str,
    ) -> Result<(), Undone> {
        let append = async {
            self.begin(&format!("APPEND {} ({flags}) {{{}}}", argument(folder), mail.len()))
                .await?;
            if let Err(refusal) = self.invitation().await? {
                return Ok(Err(refusal));
            }
            self.send(mail).await?;
            self.finish(|_| {}).await
        };
        let outcome = append.await;
        self.judge(&format!("to put a mail in {folder:?}"), outcome)
    }

    /// Whether the folder for a use has a mail with this Message-ID.
    pub(super) async fn has(&mut self, wanted: Use, message_id: &str) -> Result<bool, SourceError> {
        let Some(folder) = self.folder_for(wanted).await? else { return Ok(false) };
        self.examine(&folder).await??;
        Ok(!self.with_id(message_id).await?.is_empty())
    }

    /// Finds a mail by its handle or, if it has moved, in the usual places. Anyone can copy a
    /// Message-ID, so only a mail with the very same bytes counts.
    pub(super) async fn locate(&mut self, target: &Target) -> Result<Found, Undone> {
        let gone = || {
            Undone::Refused(
                "that mail is no longer where it was, nor in the inbox, the archive or the trash"
                    .into(),
            )
        };
        let Place { mailbox, uidvalidity, uid } = serde_json::from_str(&target.handle)
            .map_err(|_| Undone::Refused("that message is no mail of this account".into()))?;
        let mut places = vec![mailbox.to_string()];
        places.extend((mailbox != "INBOX").then(|| "INBOX".into()));
        for kind in [Use::Archive, Use::Trash] {
            places.extend(self.folder_for(kind).await?);
        }
        for place in places {
            let opened = match self.open("SELECT", &place).await? {
                Err(SourceError::Fix { .. }) => continue,
                opened => opened?,
            };
            let mut uids = Vec::from_iter(
                (place == mailbox && opened.uidvalidity == uidvalidity).then_some(uid),
            );
            let mut found = self.first_that_is(target, &uids).await?;
            if found.is_none() {
                uids = self.with_id(&target.message_id).await?;
                found = self.first_that_is(target, &uids).await?;
            }
            if let Some((uid, mail)) = found {
                return Ok(Found { mailbox: place, uid, mail });
            }
        }
        Err(gone())
    }

    /// Without MOVE the first copy stays behind, marked as deleted.
    pub(super) async fn move_to(
        &mut self,
        uid: u32,
        folder: &str,
        can_move: bool,
    ) -> Result<(), Undone> {
        self.change(&format!(
            "UID {} {uid} {}",
            if can_move { "MOVE" } else { "COPY" },
            argument(folder)
        ))
        .await?;
        if can_move { Ok(()) } else { self.set_flag(uid, "\\Deleted", true).await }
    }

    pub(super) async fn set_flag(
        &mut self,
        uid: u32,
        flag: &str,
        is_set: bool,
    ) -> Result<(), Undone> {
        self.change(&format!(
            "UID STORE {uid} {}FLAGS.SILENT ({flag})",
            if is_set { '+' } else { '-' }
        ))
        .await
    }

    async fn with_id(&mut self, message_id: &str) -> Result<Vec<u32>, SourceError> {
        if message_id.is_empty() || !message_id.bytes().all(|it| it.is_ascii_graphic()) {
            return Ok(Vec::new());
        }
        self.search(0, u32::MAX, &format!("HEADER Message-ID {}", quoted(message_id))).await
    }

    async fn first_that_is(
        &mut self,
        target: &Target,
        uids: &[u32],
    ) -> Result<Option<(u32, Mail)>, SourceError> {
        for &uid in uids.iter().take(MOST_NAMESAKES) {
            let mut mails = Mails::new();
            let answer = self.fetch(&[uid], WHOLE, &mut mails).await?;
            answer.map_err(|refusal| self.refused("refused to send a mail", refusal))?;
            let is_it = |it: &Mail| {
                !it.has("\\Deleted")
                    && it.bytes.as_deref().is_some_and(|bytes| mail::id_of_mail(bytes) == target.id)
            };
            if let Some(mail) = mails.remove(&uid).filter(is_it) {
                return Ok(Some((uid, mail)));
            }
        }
        Ok(None)
    }

    async fn change(&mut self, command: &str) -> Result<(), Undone> {
        let outcome = self.command(command, |_| {}).await;
        self.judge(command, outcome)
    }

    fn judge(&self, what: &str, outcome: Result<Answer, SourceError>) -> Result<(), Undone> {
        match outcome {
            Ok(Ok(())) => Ok(()),
            Ok(Err(refusal)) if refusal.will_pass() => {
                Err(self.refused(&format!("refused {what}"), refusal).into())
            }
            Ok(Err(refusal)) => {
                Err(Undone::Refused(self.refused(&format!("refused {what}"), refusal).to_string()))
            }
            Err(cut) => Err(Undone::Unknown(cut.to_string())),
        }
    }
}

fn argument(folder: &str) -> String {
    quoted(&modified_utf7(folder))
}
