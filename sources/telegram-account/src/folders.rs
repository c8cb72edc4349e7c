//! Whether a chat is in one of the monitored folders.
//!
//! A folder is a rule, such as "groups that are not muted", with exceptions either way. So the
//! answer can change from run to run, and may need the chat's present state.

use std::collections::HashMap;

use grammers_tl_types::{
    enums::{self, Dialog, DialogFilter, InputNotifyPeer, InputPeer},
    functions::{
        account::GetNotifySettings,
        messages::{GetDialogFilters, GetPeerDialogs},
    },
    types,
};
use tidings_core::{SourceError, text::one_line};

use crate::{
    api::{Api, Failure},
    peers::{Kind, Peer, id_of_input},
};

const ARCHIVE: i32 = 1;

pub(crate) struct Folders {
    monitored: Vec<Folder>,
    /// The chats that were judged in this run.
    verdicts: HashMap<i64, bool>,
}

#[derive(Default)]
struct Folder {
    title: String,
    included: Vec<i64>,
    excluded: Vec<i64>,
    kinds: Vec<Kind>,
    leaves_out: State,
}

/// What a rule can hold against a chat.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct State {
    muted: bool,
    read: bool,
    archived: bool,
}

impl Folders {
    /// With no names it holds every chat.
    pub(crate) async fn load(api: &Api, names: &[String], user: i64) -> Result<Self, SourceError> {
        let mut monitored = Vec::new();
        if !names.is_empty() {
            let enums::messages::DialogFilters::Filters(all) =
                api.call(GetDialogFilters {}).await?;
            let all = all.filters.into_iter().filter_map(|filter| Folder::of(filter, user));
            monitored = choose(all.collect(), names)?;
        }
        Ok(Self { monitored, verdicts: HashMap::new() })
    }

    /// `now` is by Telegram's clock.
    pub(crate) async fn hold(&mut self, api: &Api, chat: &Peer, now: i32) -> Result<bool, Failure> {
        let folders = self.monitored.iter();
        if folders.len() == 0 || folders.clone().any(|folder| folder.included.contains(&chat.id)) {
            return Ok(true);
        }
        if let Some(&verdict) = self.verdicts.get(&chat.id) {
            return Ok(verdict);
        }
        let limits: Vec<State> = folders
            .filter(|folder| folder.kinds.contains(&chat.kind))
            .filter(|folder| !folder.excluded.contains(&chat.id))
            .map(|folder| folder.leaves_out)
            .collect();
        let needs_state = !limits.is_empty() && !limits.contains(&State::default());
        let state = if needs_state { State::of(api, chat, now).await? } else { State::default() };
        let verdict = limits.iter().any(|limit| !limit.overlaps(state));
        self.verdicts.insert(chat.id, verdict);
        Ok(verdict)
    }
}

/// A name that is no folder's is an error, since going on would pass its messages by.
fn choose(mut all: Vec<Folder>, names: &[String]) -> Result<Vec<Folder>, SourceError> {
    let is_called = |folder: &Folder, name: &str| {
        one_line(&folder.title).to_lowercase() == one_line(name).to_lowercase()
    };
    if let Some(name) = names.iter().find(|name| !all.iter().any(|it| is_called(it, name))) {
        let titles: Vec<&str> = all.iter().map(|folder| folder.title.as_str()).collect();
        return Err(SourceError::Fix {
            cause: format!("the account has no folder {name:?}"),
            remedy: format!("set monitored_folders to some of {titles:?}"),
        });
    }
    all.retain(|folder| names.iter().any(|name| is_called(folder, name)));
    Ok(all)
}

impl Folder {
    fn of(filter: DialogFilter, user: i64) -> Option<Self> {
        let ids = |lists: &[&[InputPeer]]| {
            lists.iter().copied().flatten().filter_map(|peer| id_of_input(peer, user)).collect()
        };
        let text = |enums::TextWithEntities::Entities(title)| title.text;
        match filter {
            DialogFilter::Default => None,
            DialogFilter::Chatlist(list) => Some(Self {
                included: ids(&[&list.pinned_peers, &list.include_peers]),
                title: text(list.title),
                ..Self::default()
            }),
            DialogFilter::Filter(rule) => {
                let kinds = [
                    rule.contacts.then_some(Kind::Contact),
                    rule.non_contacts.then_some(Kind::Stranger),
                    rule.bots.then_some(Kind::Bot),
                    rule.groups.then_some(Kind::Group),
                    rule.broadcasts.then_some(Kind::Broadcast),
                ];
                Some(Self {
                    included: ids(&[&rule.pinned_peers, &rule.include_peers]),
                    excluded: ids(&[&rule.exclude_peers]),
                    title: text(rule.title),
                    kinds: kinds.into_iter().flatten().collect(),
                    leaves_out: State {
                        muted: rule.exclude_muted,
                        read: rule.exclude_read,
                        archived: rule.exclude_archived,
                    },
                })
            }
        }
    }
}

impl State {
    /// Nothing is held against a chat that is no longer in the account's list.
    async fn of(api: &Api, chat: &Peer, now: i32) -> Result<Self, Failure> {
        let peers = vec![types::InputDialogPeer { peer: chat.input() }.into()];
        let enums::messages::PeerDialogs::Dialogs(found) =
            match api.call(GetPeerDialogs { peers }).await {
                Err(failure) if failure.is_closed_chat() => return Ok(Self::default()),
                found => found?,
            };
        let Some(Dialog::Dialog(dialog)) = found.dialogs.into_iter().next() else {
            return Ok(Self::default());
        };
        let mute_until = |enums::PeerNotifySettings::Settings(settings)| settings.mute_until;
        let muted_until = match mute_until(dialog.notify_settings) {
            None => mute_until(api.call(GetNotifySettings { peer: all_like(chat) }).await?),
            own => own,
        };
        Ok(Self {
            // A mention brings a muted chat back, as it does in Telegram's apps.
            muted: muted_until > Some(now) && dialog.unread_mentions_count == 0,
            read: dialog.unread_count == 0 && !dialog.unread_mark,
            archived: dialog.folder_id == Some(ARCHIVE),
        })
    }

    fn overlaps(self, other: Self) -> bool {
        (self.muted && other.muted)
            || (self.read && other.read)
            || (self.archived && other.archived)
    }
}

/// Where a chat with no notification settings of its own gets them.
fn all_like(chat: &Peer) -> InputNotifyPeer {
    match chat.kind {
        Kind::Contact | Kind::Stranger | Kind::Bot => InputNotifyPeer::InputNotifyUsers,
        Kind::Group => InputNotifyPeer::InputNotifyChats,
        Kind::Broadcast => InputNotifyPeer::InputNotifyBroadcasts,
    }
}
