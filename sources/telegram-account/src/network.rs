//! The raw call. Everything above it is tested on typed replies.

use std::{net::SocketAddrV4, sync::Arc};

use async_trait::async_trait;
use grammers_mtsender::{ConnectionParams, InvocationError, SenderPool, SenderPoolFatHandle};
use grammers_session::{SessionData, storages::MemorySession};
use tokio::task::AbortHandle;

/// The key that a data centre shares with one device. Once it is logged in, it is the login.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct AuthKey {
    pub data_centre: i32,
    pub bytes: [u8; 256],
}

/// A way to reach Telegram.
pub trait Network: Send + Sync {
    /// Connects at the first call, and makes a new key where it has none.
    fn open(&self, key: Option<AuthKey>) -> Box<dyn Line>;
}

/// The connections of one device. They end when it is dropped.
#[async_trait]
pub trait Line: Send + Sync {
    /// Sends one serialized request, with no deadline and no second try.
    async fn call(&self, data_centre: i32, request: Vec<u8>) -> Result<Vec<u8>, InvocationError>;

    /// The key in use with a data centre that has answered.
    fn key(&self, data_centre: i32) -> Option<AuthKey>;
}

pub(crate) struct Mtproto {
    pub api_id: i32,
    /// Stands in for the address of every data centre.
    pub address: Option<SocketAddrV4>,
}

struct Pool {
    handle: SenderPoolFatHandle,
    runner: AbortHandle,
}

impl Network for Mtproto {
    fn open(&self, key: Option<AuthKey>) -> Box<dyn Line> {
        let mut session = SessionData::default();
        for centre in session.dc_options.values_mut() {
            centre.ipv4 = self.address.unwrap_or(centre.ipv4);
            centre.auth_key = key.filter(|key| key.data_centre == centre.id).map(|key| key.bytes);
        }
        // What the owner sees in Telegram's list of devices.
        let device = ConnectionParams {
            device_model: "Tidings".into(),
            app_version: env!("CARGO_PKG_VERSION").into(),
            ..ConnectionParams::default()
        };
        // Pushed updates are let go, since a difference brings them again.
        let SenderPool { runner, handle, updates: _ } = SenderPool::with_configuration(
            Arc::new(MemorySession::from(session)),
            self.api_id,
            device,
        );
        Box::new(Pool { handle, runner: tokio::spawn(runner.run()).abort_handle() })
    }
}

#[async_trait]
impl Line for Pool {
    async fn call(&self, data_centre: i32, request: Vec<u8>) -> Result<Vec<u8>, InvocationError> {
        self.handle.raw_invoke_in_dc(data_centre, request).await
    }

    fn key(&self, data_centre: i32) -> Option<AuthKey> {
        let bytes = self.handle.session.dc_option(data_centre).ok()??.auth_key?;
        Some(AuthKey { data_centre, bytes })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.runner.abort();
    }
}
