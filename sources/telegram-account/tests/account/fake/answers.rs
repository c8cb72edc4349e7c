//! The reply to each request.

use grammers_tl_types::{
    Deserializable, Serializable,
    enums::{self, updates::Difference},
    functions::{account, auth, messages, updates},
    types,
};

use super::{CODE, Event, PHONE, World};
use crate::{
    shapes::{self, CHANNEL_BASE, access_hash, blank},
    srp,
};

type Outcome<T> = Result<T, (i32, &'static str)>;

fn read<T: Deserializable>(body: &[u8]) -> T {
    T::from_bytes(body).unwrap()
}

impl World {
    pub(super) fn answer_login(&mut self, device: u8, name: &str, body: &[u8]) -> Outcome<Vec<u8>> {
        self.note(name.into())?;
        match name {
            "auth.sendCode" if read::<auth::SendCode>(body).phone_number != PHONE => {
                return Err((400, "PHONE_NUMBER_INVALID"));
            }
            "auth.sendCode" => {
                let sent = types::auth::SentCode {
                    r#type: types::auth::SentCodeTypeApp { length: 5 }.into(),
                    phone_code_hash: "hash".into(),
                    next_type: None,
                    timeout: None,
                };
                return Ok(enums::auth::SentCode::from(sent).to_bytes());
            }
            "account.getPassword" => return Ok(srp::challenge().to_bytes()),
            "auth.signIn" => {
                let request: auth::SignIn = read(body);
                assert_eq!((&*request.phone_number, &*request.phone_code_hash), (PHONE, "hash"));
                if request.phone_code.as_deref() != Some(CODE) {
                    return Err((400, "PHONE_CODE_INVALID"));
                } else if self.has_password {
                    return Err((401, "SESSION_PASSWORD_NEEDED"));
                }
            }
            "auth.checkPassword" => match read::<auth::CheckPassword>(body).password {
                enums::InputCheckPasswordSrp::Srp(proof) if srp::is_proof(&proof) => {}
                _ => return Err((400, "PASSWORD_HASH_INVALID")),
            },
            _ => panic!("unexpected: {name}"),
        }
        self.devices.push(device);
        let owner = enums::User::from(shapes::user(self.owner, "Me")).to_bytes();
        let authorization: types::auth::Authorization = blank(1, &[owner]);
        Ok(enums::auth::Authorization::from(authorization).to_bytes())
    }

    pub(super) fn answer(&mut self, name: &str, body: &[u8]) -> Outcome<Vec<u8>> {
        match name {
            "updates.getChannelDifference" => return self.channel_difference(read(body)),
            "messages.getHistory" => return self.history(read(body)),
            "messages.getPeerDialogs" => return self.peer_dialogs(read(body)),
            _ => self.note(name.into())?,
        }
        Ok(match name {
            "updates.getState" => self.state(self.events(0).len(), self.date).to_bytes(),
            "updates.getDifference" => self.difference(&read(body)).to_bytes(),
            "messages.getDialogs" => self.dialogs_page(&read(body)).to_bytes(),
            "messages.getDialogFilters" => {
                let filters = self.folders.clone();
                let all = types::messages::DialogFilters { tags_enabled: false, filters };
                enums::messages::DialogFilters::from(all).to_bytes()
            }
            "account.getNotifySettings" => {
                let about = read::<account::GetNotifySettings>(body).peer;
                let is_of_groups = about == enums::InputNotifyPeer::InputNotifyChats;
                shapes::muted(self.groups_muted_until.filter(|_| is_of_groups)).to_bytes()
            }
            _ => panic!("unexpected: {name}"),
        })
    }

    fn note(&mut self, call: String) -> Outcome<()> {
        let refusal = self.refusals.iter().find(|(part, ..)| call.contains(part));
        self.calls.push(call);
        refusal.map_or(Ok(()), |&(_, code, name)| Err((code, name)))
    }

    fn events(&self, log: i64) -> &[Event] {
        self.logs.get(&log).map_or(&[], Vec::as_slice)
    }

    fn everyone(&self) -> Vec<enums::User> {
        self.users.iter().cloned().map(Into::into).collect()
    }

    fn state(&self, pts: usize, date: i32) -> enums::updates::State {
        types::updates::State { pts: pts as i32, qts: 0, date, seq: 0, unread_count: 0 }.into()
    }

    /// New messages, edits, and the position after them.
    fn slice(&self, log: i64, pts: i32) -> (Vec<enums::Message>, Vec<enums::Update>, usize) {
        let events = &self.events(log)[pts as usize..];
        let events = &events[..events.len().min(self.slice)];
        let of = |is_edit| events.iter().filter(move |it| it.is_edit == is_edit);
        let edit = |Event { message, .. }| match (log, message) {
            (0, enums::Message::Empty(it)) => {
                types::UpdateDeleteMessages { messages: vec![it.id], pts: 0, pts_count: 1 }.into()
            }
            (_, enums::Message::Empty(it)) => types::UpdateDeleteChannelMessages {
                channel_id: crate::shapes::CHANNEL_BASE - log,
                messages: vec![it.id],
                pts: 0,
                pts_count: 1,
            }
            .into(),
            (0, message) => types::UpdateEditMessage { message, pts: 0, pts_count: 1 }.into(),
            (_, message) => {
                types::UpdateEditChannelMessage { message, pts: 0, pts_count: 1 }.into()
            }
        };
        let new = of(false).map(|event| event.message.clone()).collect();
        (new, of(true).cloned().map(edit).collect(), pts as usize + events.len())
    }

    fn difference(&self, request: &updates::GetDifference) -> Difference {
        let end = self.events(0).len();
        if self.too_long.contains(&0) && (request.pts as usize) < end {
            return types::updates::DifferenceTooLong { pts: end as i32 }.into();
        }
        let (new_messages, mut other_updates, pts) = self.slice(0, request.pts);
        let (chats, users, new_encrypted_messages) = (self.chats.clone(), self.everyone(), vec![]);
        if pts < end {
            let intermediate_state = self.state(pts, request.date);
            return Difference::Slice(types::updates::DifferenceSlice {
                new_messages,
                new_encrypted_messages,
                other_updates,
                chats,
                users,
                intermediate_state,
            });
        }
        for (&id, events) in self.logs.range(..0) {
            if events.last().is_some_and(|event| event.date > request.date) {
                let channel_id = CHANNEL_BASE - id;
                other_updates.push(types::UpdateChannelTooLong { channel_id, pts: None }.into());
            }
        }
        if new_messages.is_empty() && other_updates.is_empty() {
            return types::updates::DifferenceEmpty { date: self.date, seq: 0 }.into();
        }
        Difference::Difference(types::updates::Difference {
            new_messages,
            new_encrypted_messages,
            other_updates,
            chats,
            users,
            state: self.state(pts, self.date),
        })
    }

    fn channel_difference(&mut self, request: updates::GetChannelDifference) -> Outcome<Vec<u8>> {
        let enums::InputChannel::Channel(channel) = request.channel else { panic!("no channel") };
        let id = CHANNEL_BASE - channel.channel_id;
        assert_eq!(channel.access_hash, access_hash(id));
        assert!((1..=100).contains(&request.limit));
        self.note(format!("updates.getChannelDifference {id}"))?;
        let (new_messages, other_updates, pts) = self.slice(id, request.pts);
        let (r#final, timeout) = (pts == self.events(id).len(), None);
        let (pts, chats, users) = (pts as i32, self.chats.clone(), self.everyone());
        let difference: enums::updates::ChannelDifference = if self.too_long.contains(&id) {
            let (dialog, messages) = (self.dialog(id), Vec::new());
            types::updates::ChannelDifferenceTooLong {
                r#final,
                timeout,
                dialog,
                messages,
                chats,
                users,
            }
            .into()
        } else if pts == request.pts {
            types::updates::ChannelDifferenceEmpty { r#final, pts, timeout }.into()
        } else {
            types::updates::ChannelDifference {
                r#final,
                pts,
                timeout,
                new_messages,
                other_updates,
                chats,
                users,
            }
            .into()
        };
        Ok(difference.to_bytes())
    }

    /// The chat that a request names, which must come with its access hash.
    fn named(&self, peer: &enums::InputPeer) -> i64 {
        let mut known = self.dialogs.iter().copied().chain(self.users.iter().map(|user| user.id));
        known.find(|&id| shapes::input(id) == *peer).unwrap_or_else(|| panic!("who is {peer:?}"))
    }

    fn history(&mut self, request: messages::GetHistory) -> Outcome<Vec<u8>> {
        let id = self.named(&request.peer);
        self.note(format!("messages.getHistory {id}"))?;
        let newest = self.events(id).iter().rev().take(request.limit.min(100) as usize);
        let page = types::messages::ChannelMessages {
            inexact: false,
            pts: self.events(id).len() as i32,
            count: 0,
            offset_id_offset: None,
            messages: newest.map(|event| event.message.clone()).collect(),
            topics: Vec::new(),
            chats: self.chats.clone(),
            users: self.everyone(),
        };
        Ok(enums::messages::Messages::from(page).to_bytes())
    }

    fn dialog(&self, id: i64) -> enums::Dialog {
        let state = self.dialog_states.get(&id).cloned().unwrap_or_else(|| shapes::dialog(id));
        let pts = (id < CHANNEL_BASE).then(|| self.events(id).len() as i32);
        types::Dialog { pts, ..state }.into()
    }

    fn peer_dialogs(&mut self, request: messages::GetPeerDialogs) -> Outcome<Vec<u8>> {
        let [enums::InputDialogPeer::Peer(asked)] = &request.peers[..] else { panic!("no peer") };
        let id = self.named(&asked.peer);
        self.note(format!("messages.getPeerDialogs {id}"))?;
        let found = types::messages::PeerDialogs {
            dialogs: vec![self.dialog(id)],
            messages: Vec::new(),
            chats: Vec::new(),
            users: Vec::new(),
            state: self.state(0, self.date),
        };
        Ok(enums::messages::PeerDialogs::from(found).to_bytes())
    }

    fn dialogs_page(&self, request: &messages::GetDialogs) -> enums::messages::Dialogs {
        let after = self.dialogs.iter().position(|&id| shapes::input(id) == request.offset_peer);
        let page = self.dialogs.iter().skip(after.map_or(0, |at| at + 1)).take(100);
        let dialogs = page.clone().map(|&id| self.dialog(id)).collect();
        let messages = page.map(|&id| shapes::message(id, "on top").into()).collect();
        let (count, chats, users) =
            (self.dialogs.len() as i32, self.chats.clone(), self.everyone());
        match count {
            ..=100 => types::messages::Dialogs { dialogs, messages, chats, users }.into(),
            _ => types::messages::DialogsSlice { count, dialogs, messages, chats, users }.into(),
        }
    }
}
