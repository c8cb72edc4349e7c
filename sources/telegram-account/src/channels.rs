//! Channels and supergroups, each of which has a position of its own.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use grammers_tl_types::{
    enums::{
        ChannelMessagesFilter, Dialog, InputPeer, Message,
        messages::{Dialogs, Messages},
        updates::ChannelDifference,
    },
    functions::{
        messages::{GetDialogs, GetHistory},
        updates::GetChannelDifference,
    },
    types,
};
use tidings_core::text::one_line;

use crate::{
    api::Failure,
    cursor::{Channel, Cursor},
    peers::{Kind, Peer, channel_id, id_of, is_channel},
    run::{Run, Step, gap, written},
};

/// The most that Telegram gives a user's account of any of these lists.
const PAGE: i32 = 100;
/// A channel past this many pages of chats is found when it first has news.
const MOST_PAGES: usize = 200;

/// What one request for a channel's news has brought.
#[derive(Default)]
struct News {
    messages: Vec<types::Message>,
    deleted: Vec<String>,
    pts: Option<i32>,
    has_more: bool,
    has_gap: bool,
}

impl Run {
    /// The account's channels, each with its present position.
    pub(crate) async fn list_channels(&mut self) -> Result<BTreeMap<i64, i32>, Failure> {
        let (mut channels, mut seen) = (BTreeMap::new(), HashSet::new());
        let mut request = GetDialogs {
            exclude_pinned: false,
            folder_id: None,
            offset_date: 0,
            offset_id: 0,
            offset_peer: InputPeer::Empty,
            limit: PAGE,
            hash: 0,
        };
        for _ in 0..MOST_PAGES {
            let (dialogs, messages, users, chats, is_all) =
                match self.api.call(request.clone()).await? {
                    Dialogs::Dialogs(it) => (it.dialogs, it.messages, it.users, it.chats, true),
                    Dialogs::Slice(it) => (it.dialogs, it.messages, it.users, it.chats, false),
                    Dialogs::NotModified(_) => break,
                };
            self.directory.learn(users, chats);
            let mut last = None;
            for dialog in dialogs {
                let Dialog::Dialog(dialog) = dialog else { continue };
                let id = id_of(&dialog.peer);
                channels.extend(dialog.pts.filter(|_| is_channel(id)).map(|pts| (id, pts)));
                let is_top = |&(chat, message, _): &_| (chat, message) == (id, dialog.top_message);
                if seen.insert(id) {
                    last = messages.iter().filter_map(place_and_time).find(is_top).or(last);
                }
            }
            let Some((id, offset_id, offset_date)) = last.filter(|_| !is_all) else { break };
            let offset_peer = self.directory.peer(id).input();
            request =
                GetDialogs { exclude_pinned: true, offset_date, offset_id, offset_peer, ..request };
        }
        Ok(channels)
    }

    /// Keeps what is needed to ask about a channel. A position that is known already stays.
    pub(crate) fn remember(&self, id: i64, pts: Option<i32>, cursor: &mut Cursor) {
        let peer = self.directory.peer(id);
        let pts = cursor.channels.get(&id).and_then(|known| known.pts).or(pts);
        if peer.is_left {
            cursor.channels.remove(&id);
        } else if let Some(access_hash) = peer.access_hash {
            let is_broadcast = peer.kind == Kind::Broadcast;
            cursor.channels.insert(id, Channel { access_hash, is_broadcast, pts });
        }
    }

    /// Queues those of the named channels that the account is in.
    pub(crate) async fn mark_behind(
        &mut self,
        named: BTreeSet<i64>,
        since: i32,
        cursor: &mut Cursor,
    ) -> Result<(), Failure> {
        let is_unknown = |id: &i64| {
            !cursor.channels.contains_key(id) && self.directory.peer(*id).access_hash.is_none()
        };
        if named.iter().any(is_unknown) {
            self.list_channels().await?;
        }
        for id in named {
            self.remember(id, None, cursor);
            if cursor.channels.contains_key(&id) {
                cursor.behind.entry(id).or_insert(since);
            }
        }
        Ok(())
    }

    /// Takes one step in a channel that is behind. After an error `step` is as it was.
    pub(crate) async fn read_channel(&mut self, id: i64, step: &mut Step) -> Result<(), Failure> {
        let cursor = &mut step.cursor;
        let (Some(&channel), Some(&since)) = (cursor.channels.get(&id), cursor.behind.get(&id))
        else {
            cursor.behind.remove(&id);
            return Ok(());
        };
        let peer = Peer {
            kind: if channel.is_broadcast { Kind::Broadcast } else { Kind::Group },
            access_hash: Some(channel.access_hash),
            ..self.directory.peer(id)
        };
        let news = match (self.wants(&peer, cursor).await?, channel.pts) {
            // Its position goes, so that what was skipped never comes up later.
            (false, _) => Ok(News::default()),
            (true, Some(pts)) => self.news_after(&peer, pts, since).await,
            (true, None) => self.news_since(&peer, since).await,
        };
        let news = match news {
            Err(failure) if failure.is_closed_chat() => News { has_gap: true, ..News::default() },
            // Only its own messages may have shown that it was a group that is excluded.
            Ok(_) if self.is_excluded(id, cursor) => News::default(),
            news => news?,
        };
        if news.has_gap {
            let name = one_line(&self.directory.peer(id).name);
            step.gaps.push(gap(format!("chat {id} {name}").trim_end(), since));
        }
        if !news.has_more {
            cursor.behind.remove(&id);
        }
        cursor.channels.insert(id, Channel { pts: news.pts, ..channel });
        step.messages = news.messages;
        step.deleted.extend(news.deleted);
        Ok(())
    }

    async fn news_after(&mut self, peer: &Peer, pts: i32, since: i32) -> Result<News, Failure> {
        let access_hash = peer.access_hash.unwrap_or_default();
        let request = GetChannelDifference {
            force: false,
            channel: types::InputChannel { channel_id: channel_id(peer.id), access_hash }.into(),
            filter: ChannelMessagesFilter::Empty,
            pts,
            limit: PAGE,
        };
        let mut deleted = Vec::new();
        let (pts, is_final, messages) = match self.api.call(request).await {
            Ok(ChannelDifference::Empty(it)) => (it.pts, it.r#final, Vec::new()),
            Ok(ChannelDifference::Difference(it)) => {
                self.directory.learn(it.users, it.chats);
                deleted = self.deleted(&it.other_updates);
                (it.pts, it.r#final, written(it.new_messages, it.other_updates))
            }
            Err(failure) if !failure.is_lost_position() => return Err(failure),
            Ok(ChannelDifference::TooLong(_)) | Err(_) => {
                return Ok(News { has_gap: true, ..self.news_since(peer, since).await? });
            }
        };
        Ok(News { messages, deleted, pts: Some(pts), has_more: !is_final, has_gap: false })
    }

    /// The newest page of a channel's history, which also tells its position.
    async fn news_since(&mut self, peer: &Peer, since: i32) -> Result<News, Failure> {
        let request = GetHistory {
            peer: peer.input(),
            offset_id: 0,
            offset_date: 0,
            add_offset: 0,
            limit: PAGE,
            max_id: 0,
            min_id: 0,
            hash: 0,
        };
        let Messages::ChannelMessages(mut page) = self.api.call(request).await? else {
            return Ok(News { has_gap: true, ..News::default() });
        };
        self.directory.learn(page.users, page.chats);
        self.directory.learn_upgrade(&page.messages);
        page.messages.retain(|it| place_and_time(it).is_none_or(|(.., date)| date >= since));
        page.messages.reverse();
        Ok(News {
            deleted: Vec::new(),
            has_gap: page.messages.len() >= PAGE as usize,
            messages: written(page.messages, Vec::new()),
            pts: Some(page.pts),
            has_more: false,
        })
    }
}

/// A message's chat, id and date.
fn place_and_time(message: &Message) -> Option<(i64, i32, i32)> {
    match message {
        Message::Message(it) => Some((id_of(&it.peer_id), it.id, it.date)),
        Message::Service(it) => Some((id_of(&it.peer_id), it.id, it.date)),
        Message::Empty(_) => None,
    }
}
