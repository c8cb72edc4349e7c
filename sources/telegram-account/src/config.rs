//! The settings of a `telegram_account` source.

use std::{net::SocketAddrV4, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{
    Adapter, Fields, Holds, InvalidSetting, OneOrMany, Secret, Setup, SourceConfig,
};

use crate::{
    network::{Mtproto, Network},
    session::SessionFile,
    source::{Account, Settings},
};

/// The chats of your own Telegram account. Telegram's API terms restrict use with AI: see clause 1.5.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AccountConfig {
    /// The number of your application at https://my.telegram.org/apps.
    pub api_id: i32,
    /// The hash that is shown beside it.
    pub api_hash: Secret,
    /// Chats to skip, each by the chat_id that its records have. A group stays excluded as a
    /// supergroup.
    #[serde(default)]
    pub exclude_chats: OneOrMany<String>,
    /// Only chats in these folders, by name in any letter case. An unknown name stops the source.
    #[serde(default)]
    pub monitored_folders: OneOrMany<String>,
    /// An IPv4 address and port to dial in place of every one of Telegram's data centres.
    pub server_address: Option<SocketAddrV4>,
}

impl SourceConfig for AccountConfig {
    const TYPE: &'static str = "telegram_account";
    const SCHEDULE: &'static str = "*/5 * * * *";

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let network = Mtproto { api_id: self.api_id, address: self.server_address };
        self.build_on(Arc::new(network), setup)
    }
}

impl AccountConfig {
    /// Builds the source with another way to reach Telegram.
    pub fn build_on(
        self,
        network: Arc<dyn Network>,
        setup: &Setup,
    ) -> Result<Adapter, InvalidSetting> {
        if self.api_id <= 0 {
            let problem = "it must be the number that https://my.telegram.org/apps shows";
            return Err(InvalidSetting::new("api_id", problem));
        }
        let chat_id = |written: &String| {
            written.trim().parse().map_err(|_| {
                let problem = format!(
                    "{written:?} is no chat id; write the chat_id of one of the chat's records, such as -1001234567890"
                );
                InvalidSetting::new("exclude_chats", problem)
            })
        };
        let account = Arc::new(Account::new(Settings {
            name: setup.name.clone(),
            api_id: self.api_id,
            api_hash: self.api_hash,
            excluded: self.exclude_chats.0.iter().map(chat_id).collect::<Result<_, _>>()?,
            folders: self.monitored_folders.0,
            session: SessionFile::new(&setup.logins, &setup.name),
            network,
        }));
        let fields =
            Fields::only(&["chat_id", "chat_title", "sender_id", "sender_name", "message_id"])
                .and(&["reply_to_message_id", "message_thread_id", "forwarded_from"])
                .with("outgoing", Holds::mark())
                .of_types(&["telegram_message"]);
        Ok(Adapter {
            fields,
            pull: Some(account.clone()),
            login: Some(account),
            ..Adapter::default()
        })
    }
}
