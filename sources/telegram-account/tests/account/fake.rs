//! Telegram behind the raw call. It reads each request as its type, and panics at any other.

mod answers;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use async_trait::async_trait;
use grammers_mtsender::InvocationError;
use grammers_tl_types::{enums, name_for_id, types};
use tidings_telegram_account::{AuthKey, Line, Network};
use tokio::sync::watch;

use crate::shapes::{self, CHANNEL_BASE};

pub(crate) const ME: i64 = 1;
/// A contact.
pub(crate) const ADA: i64 = 2;
pub(crate) const GROUP: i64 = -30;
pub(crate) const SUPERGROUP: i64 = CHANNEL_BASE - 40;
pub(crate) const CHANNEL: i64 = CHANNEL_BASE - 50;
pub(crate) const PHONE: &str = "442079460000";
pub(crate) const CODE: &str = "12345";
/// Not the one at which a new device starts.
const HOME: i32 = 4;

#[derive(Clone)]
pub(crate) struct Telegram(Arc<watch::Sender<World>>);

#[derive(Default)]
pub(crate) struct World {
    /// Whom the phone number belongs to.
    pub owner: i64,
    pub has_password: bool,
    /// The devices that are logged in.
    pub devices: Vec<u8>,
    pub users: Vec<types::User>,
    pub chats: Vec<enums::Chat>,
    /// The chats in the account's list, newest first.
    pub dialogs: Vec<i64>,
    pub dialog_states: HashMap<i64, types::Dialog>,
    pub folders: Vec<enums::DialogFilter>,
    /// Until when groups with no setting of their own are muted.
    pub groups_muted_until: Option<i32>,
    /// The events of each channel, and under 0 those of all other chats. `pts` counts them.
    pub logs: BTreeMap<i64, Vec<Event>>,
    /// The most events in one difference.
    pub slice: usize,
    /// The logs for which a difference is too long.
    pub too_long: Vec<i64>,
    /// Requests are refused if their description holds the first part.
    pub refusals: Vec<(String, i32, &'static str)>,
    /// A reply that holds this text fails, or with `true` never comes.
    pub trap: Option<(String, bool)>,
    pub has_stalled: bool,
    /// Each request's name, and the chat that it is about if any.
    pub calls: Vec<String>,
    pub open_lines: usize,
    date: i32,
    last_device: u8,
    last_message: i32,
}

#[derive(Clone)]
pub(crate) struct Event {
    pub date: i32,
    pub message: enums::Message,
    pub is_edit: bool,
}

struct Device {
    telegram: Telegram,
    id: u8,
}

impl Telegram {
    pub(crate) fn new() -> Self {
        let news = shapes::supergroup(CHANNEL, "News");
        let mut world = World { owner: ME, slice: 100, date: 1_773_480_600, ..World::default() };
        world.users =
            vec![shapes::user(ME, "Me"), types::User { contact: true, ..shapes::user(ADA, "Ada") }];
        world.join(GROUP, shapes::group(GROUP, "Family"));
        world.join(SUPERGROUP, shapes::supergroup(SUPERGROUP, "Team"));
        world.join(CHANNEL, types::Channel { broadcast: true, megagroup: false, ..news });
        Self(Arc::new(watch::Sender::new(world)))
    }

    pub(crate) fn with<T>(&self, work: impl FnOnce(&mut World) -> T) -> T {
        let mut outcome = None;
        self.0.send_modify(|world| outcome = Some(work(world)));
        outcome.unwrap()
    }

    pub(crate) async fn stalled(&self) {
        self.0.subscribe().wait_for(|world| world.has_stalled).await.unwrap();
    }

    pub(crate) fn say(&self, chat: i64, text: &str) -> types::Message {
        self.post(chat, shapes::message(chat, text))
    }

    /// Gives a message its id and date, and returns it.
    pub(crate) fn post(&self, chat: i64, message: types::Message) -> types::Message {
        self.with(|world| {
            world.last_message += 1;
            let message =
                types::Message { id: world.last_message, date: world.date + 1, ..message };
            world.log(chat, message.clone().into(), false);
            message
        })
    }

    pub(crate) fn refuse(&self, calls: impl ToString, code: i32, name: &'static str) {
        self.with(|world| world.refusals.push((calls.to_string(), code, name)));
    }

    pub(crate) fn take_calls(&self) -> Vec<String> {
        self.with(|world| std::mem::take(&mut world.calls))
    }
}

impl World {
    pub(crate) fn join(&mut self, id: i64, chat: impl Into<enums::Chat>) {
        self.chats.push(chat.into());
        self.dialogs.push(id);
    }

    /// It is logged as an edit that leaves nothing.
    pub(crate) fn delete(&mut self, chat: i64, id: i32) {
        self.log(chat, grammers_tl_types::types::MessageEmpty { id, peer_id: None }.into(), true);
    }

    pub(crate) fn log(&mut self, chat: i64, message: enums::Message, is_edit: bool) {
        // By two, so that no message has the very date of a state.
        let event = Event { date: self.date + 1, message, is_edit };
        self.date += 2;
        self.logs.entry(if chat < CHANNEL_BASE { chat } else { 0 }).or_default().push(event);
    }
}

impl Network for Telegram {
    fn open(&self, key: Option<AuthKey>) -> Box<dyn Line> {
        let id = self.with(|world| {
            world.open_lines += 1;
            world.last_device += u8::from(key.is_none());
            key.map_or(world.last_device, |key| key.bytes[0])
        });
        Box::new(Device { telegram: self.clone(), id })
    }
}

#[async_trait]
impl Line for Device {
    async fn call(&self, data_centre: i32, request: Vec<u8>) -> Result<Vec<u8>, InvocationError> {
        let (constructor, body) = request.split_first_chunk().unwrap();
        let name = name_for_id(u32::from_le_bytes(*constructor));
        let (reply, trap) = self.telegram.with(|world| {
            let is_for_login = name.starts_with("auth.") || name == "account.getPassword";
            let reply = match data_centre {
                HOME if is_for_login => world.answer_login(self.id, name, body),
                HOME if world.devices.contains(&self.id) => world.answer(name, body),
                HOME => Err((401, "AUTH_KEY_UNREGISTERED")),
                _ => Err((303, "PHONE_MIGRATE_4")),
            };
            (reply, world.trap.clone())
        });
        let refused = |(error_code, name): (i32, &str)| {
            InvocationError::Rpc(types::RpcError { error_code, error_message: name.into() }.into())
        };
        let reply = reply.map_err(refused)?;
        match trap.filter(|(text, _)| String::from_utf8_lossy(&reply).contains(text)) {
            None => Ok(reply),
            Some((_, false)) => Err(std::io::Error::from(std::io::ErrorKind::BrokenPipe).into()),
            Some((_, true)) => {
                self.telegram.with(|world| world.has_stalled = true);
                std::future::pending().await
            }
        }
    }

    fn key(&self, data_centre: i32) -> Option<AuthKey> {
        Some(AuthKey { data_centre, bytes: [self.id; 256] })
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.telegram.0.send_modify(|world| world.open_lines -= 1);
    }
}
