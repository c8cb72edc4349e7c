//! The stream: it connects, and runs the connection and the listener side by side.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tidings_chat::Router;
use tidings_core::{Clock, Sink, SourceError, Stream};
use tidings_io::socket::Socket;
use tokio::sync::{mpsc, watch};

use crate::wire::Object;
use crate::{
    api::{Api, Denied, StartLimit},
    cursor::Session,
    gateway::{Connection, End, dial, no_content_intent},
    listener::Listener,
    wire::Id,
};

/// How many events may wait for the listener, which is also the most in one commit.
const QUEUE: usize = 500;
/// Discord resets the token of a bot that uses up its day's sessions, so this many are left unused.
const SPARE_STARTS: u64 = 50;
/// One flag for a verified application, and one for any other.
const CONTENT_INTENT_FLAGS: u64 = 1 << 18 | 1 << 19;
/// View Channel, Send Messages, Read Message History and Send Messages in Threads.
const PERMISSIONS: u64 = 1 << 10 | 1 << 11 | 1 << 16 | 1 << 38;

pub(crate) struct Bot {
    pub(crate) name: String,
    pub(crate) api: Arc<Api>,
    pub(crate) router: Router,
    pub(crate) clock: Arc<dyn Clock>,
    /// The ids in `allow_users`.
    pub(crate) users: Vec<Id>,
    /// The ids in `source.allow_channels`.
    pub(crate) channels: Vec<Id>,
}

#[async_trait]
impl Stream for Bot {
    async fn run(&self, cursor: Option<&str>, sink: &dyn Sink) -> Result<(), SourceError> {
        let (stored, last_stored) = watch::channel(None);
        let mut listener = Listener::new(self, sink, cursor, stored);
        let session = listener.session().cloned();
        let socket = self.connect(session.as_ref()).await?;
        let connection =
            Connection::new(socket, self.api.token(), session.as_ref(), last_stored, &*self.clock);

        // What came before the connection's end is still stored, but a failure to store ends both.
        let (sender, events) = mpsc::channel(QUEUE);
        let connected = async { Ok(connection.run(sender).await) };
        let (Err(end), ()) = tokio::try_join!(connected, listener.listen(events))?;
        match end {
            End::Reconnect => Ok(()),
            End::Lost(error) => Err(error),
            End::SessionOver(error) => {
                listener.forget_session().await?;
                // An old session's end is no failure. If something is wrong, the next will say so.
                if session.is_some() { Ok(()) } else { Err(error) }
            }
        }
    }

    async fn check(&self) -> Result<Vec<String>, SourceError> {
        let application = self.api.application().await?;
        if application.flags & CONTENT_INTENT_FLAGS == 0 {
            return Err(no_content_intent());
        }
        let guilds = self.api.guilds().await?;
        let mut warnings = Vec::new();
        if guilds.is_empty() {
            warnings.push(format!(
                "the bot is in no server; invite it at https://discord.com/oauth2/authorize?client_id={}&scope=bot&permissions={PERMISSIONS}",
                application.id
            ));
        }
        for (id, why) in self.unseen(&guilds).await? {
            warnings.push(format!("the bot cannot see channel {id} ({why}); check the id, and give it View Channel there"));
        }
        Ok(warnings)
    }
}

impl Bot {
    /// The ids in `source.allow_channels` that are none of its servers and that it cannot view, each with why.
    pub(crate) async fn unseen(&self, guilds: &[Object]) -> Result<Vec<(Id, String)>, SourceError> {
        let mut unseen = Vec::new();
        for &id in self.channels.iter().filter(|&&id| guilds.iter().all(|guild| guild.id != id)) {
            match self.api.channel(id).await? {
                Ok(channel) if channel.is_hidden() => unseen.push((id, "it is hidden".into())),
                Ok(_) => {}
                Err(Denied(why)) => unseen.push((id, why)),
            }
        }
        Ok(unseen)
    }

    async fn connect(&self, session: Option<&Session>) -> Result<Socket, SourceError> {
        if let Some(Session { resume_url, .. }) = session {
            // That host may be gone for good. The main one then resumes the session, or ends it.
            match async { dial(&self.api.socket_url(resume_url)?).await }.await {
                Ok(socket) => return Ok(socket),
                Err(error) => tracing::info!("{}: {error}; trying the main gateway", self.name),
            }
        }
        let gateway = self.api.gateway().await?;
        let StartLimit { remaining, reset_after } = gateway.session_start_limit;
        if session.is_none() && remaining <= SPARE_STARTS {
            let cause = format!("Discord allows the bot only {remaining} more sessions today");
            return Err(SourceError::Wait { cause, wait: Duration::from_millis(reset_after) });
        }
        dial(&self.api.socket_url(&gateway.url)?).await
    }
}
