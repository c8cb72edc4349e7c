//! An account's folders, and which of them serves what.

use imap_proto::{MailboxDatum, NameAttribute, Response};
use tidings_core::SourceError;

use super::{connection::Connection, mailbox::from_modified_utf7, refusal::Refusal};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Sent,
    Drafts,
    Archive,
    Trash,
}

impl Use {
    pub(super) fn is_usual_name(self, name: &str) -> bool {
        self.usual_names().contains(&&*name.to_lowercase())
    }

    /// What it is called, in lower case, where no flag says so.
    fn usual_names(self) -> &'static [&'static str] {
        match self {
            Self::Sent => &[
                "sent",
                "sent items",
                "sent messages",
                "sent mail",
                "gesendet",
                "gesendete elemente",
                "gesendete objekte",
                "envoyés",
                "éléments envoyés",
                "enviados",
                "elementos enviados",
                "posta inviata",
                "verzonden items",
                "отправленные",
                "已发送",
                "送信済み",
            ],
            Self::Drafts => &[
                "drafts",
                "draft",
                "entwürfe",
                "brouillons",
                "borradores",
                "bozze",
                "concepten",
                "rascunhos",
                "черновики",
                "草稿箱",
                "下書き",
            ],
            Self::Archive => &[
                "archive",
                "archives",
                "archiv",
                "archivo",
                "archivio",
                "archief",
                "arquivo",
                "all mail",
                "архив",
                "归档",
                "アーカイブ",
            ],
            Self::Trash => &[
                "trash",
                "deleted items",
                "deleted messages",
                "bin",
                "papierkorb",
                "gelöschte elemente",
                "corbeille",
                "éléments supprimés",
                "papelera",
                "cestino",
                "prullenbak",
                "lixeira",
                "корзина",
                "已删除",
                "ゴミ箱",
            ],
        }
    }
}

pub(super) struct Folder {
    pub name: String,
    flagged_for: Option<Use>,
    /// Gmail archives a mail by leaving it only there.
    has_all: bool,
    /// Its own name, if it is at the top or right below the inbox.
    leaf: Option<String>,
}

impl Connection {
    /// Those that can be opened. There are none if the server will not say.
    pub(super) async fn folders(&mut self) -> Result<Vec<Folder>, SourceError> {
        let mut folders = Vec::new();
        let list = self.command(r#"LIST "" "*""#, |response| {
            let Response::MailboxData(MailboxDatum::List(entry)) = response else { return };
            let flagged_for = entry.name_attributes.iter().find_map(|flag| match flag {
                NameAttribute::Sent => Some(Use::Sent),
                NameAttribute::Drafts => Some(Use::Drafts),
                NameAttribute::Archive => Some(Use::Archive),
                NameAttribute::Trash => Some(Use::Trash),
                _ => None,
            });
            let name = from_modified_utf7(&entry.name);
            let lower = name.to_lowercase();
            let leaf =
                match Vec::from_iter(lower.split(entry.delimiter.as_deref().unwrap_or("\n")))[..] {
                    [leaf] | ["inbox" | "[gmail]", leaf] => Some(leaf.to_owned()),
                    _ => None,
                };
            if !entry.name_attributes.contains(&NameAttribute::NoSelect) {
                let has_all = entry.name_attributes.contains(&NameAttribute::All);
                folders.push(Folder { name, flagged_for, has_all, leaf });
            }
        });
        if let Err(Refusal(why)) = list.await? {
            tracing::debug!(why, "the IMAP server refused LIST");
        }
        Ok(folders)
    }

    /// The folder that is flagged for a use, or else has one of its usual names.
    pub(super) async fn folder_for(&mut self, wanted: Use) -> Result<Option<String>, SourceError> {
        let folders = self.folders().await?;
        let named =
            |name: &&str| folders.iter().find(|folder| folder.leaf.as_deref() == Some(name));
        let flagged = folders.iter().find(|folder| folder.flagged_for == Some(wanted));
        let all = || {
            folders.iter().find(|folder| {
                wanted == Use::Archive && folder.has_all && folder.name.starts_with("[G")
            })
        };
        Ok(flagged
            .or_else(all)
            .or_else(|| wanted.usual_names().iter().find_map(named))
            .map(|folder| folder.name.clone()))
    }
}
