//! From an address to a connection that is encrypted and logged in.

use std::{io, sync::Arc, time::Duration};

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use imap_proto::{Response, Status};
use tidings_core::{Login, Person, Secret, SourceError};
use tidings_io::{
    dial::{self, Transport},
    tls::Trust,
    transcript,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::watch,
    task::spawn_blocking,
    time::{Instant, timeout},
};
use tokio_rustls::{
    TlsConnector,
    client::TlsStream,
    rustls::{self, pki_types::ServerName},
};

use super::{
    Tls,
    connection::{Answer, Connection, Received, quoted},
    refusal::Refusal,
};
use crate::oauth::OAuth;

const IDENTITY: &str =
    concat!(r#"ID ("name" "Tidings" "version" ""#, env!("CARGO_PKG_VERSION"), r#"")"#);

pub(super) struct Account {
    pub name: ServerName<'static>,
    pub port: u16,
    pub tls: Tls,
    pub trust: Trust,
    pub username: String,
    pub credential: Credential,
    /// At least one.
    pub mailboxes: Vec<String>,
    /// Whether the folder of sent mail is read too.
    pub finds_sent: bool,
    pub timeout: Duration,
    /// Until when the server has asked to be left alone.
    pub throttled_until: watch::Sender<Option<Instant>>,
}

#[derive(Clone)]
pub(super) enum Credential {
    Password(Secret),
    OAuth(Arc<OAuth>),
}

/// A connection that is logged in, and the capabilities that the server has for this user.
type Session = (Connection, Vec<String>);

/// The login of an account whose credential is this `OAuth`.
struct Consent(Arc<Account>, Arc<OAuth>);

#[async_trait]
impl Login for Consent {
    async fn log_in(&self, person: &dyn Person) -> Result<(), SourceError> {
        let Self(account, oauth) = self;
        let login = oauth.authorize(person).await?;
        let (mut connection, _) =
            account.open(&login.token()).await?.map_err(|refusal| account.refused(refusal))?;
        // Microsoft takes another account's token, and refuses only what comes next.
        connection.examine("INBOX").await??;
        oauth.keep(login).await
    }
}

impl Account {
    /// What `tidings login` runs. A password needs nothing.
    pub(super) fn login(self: &Arc<Self>) -> Option<Arc<dyn Login>> {
        let Credential::OAuth(oauth) = &self.credential else { return None };
        Some(Arc::new(Consent(self.clone(), oauth.clone())))
    }

    pub(super) async fn connect(&self) -> Result<Session, SourceError> {
        let opened = match &self.credential {
            Credential::Password(password) => self.open(password).await?,
            Credential::OAuth(oauth) => {
                let token = oauth.token(None).await?;
                match self.open(&token).await? {
                    // A token can be withdrawn before it expires, so a refused one is renewed once.
                    Err(refusal) if !refusal.will_pass() => {
                        self.open(&oauth.token(Some(&token)).await?).await?
                    }
                    session => session,
                }
            }
        };
        opened.map_err(|refusal| self.refused(refusal))
    }

    /// Connects, and logs in with a password or an access token.
    async fn open(&self, secret: &Secret) -> Result<Result<Session, Refusal>, SourceError> {
        let mut tcp = self.dial().await?;
        if self.tls == Tls::Starttls {
            tcp = self.start_tls(tcp).await?;
        }
        let mut connection = Connection::new(self.handshake(tcp).await?, self.peer(), self.timeout);
        if self.tls == Tls::Starttls || greeting(&mut connection).await? != Status::PreAuth {
            let answer = match self.credential {
                Credential::Password(_) => self.send_password(&mut connection, secret).await,
                Credential::OAuth(_) => self.send_token(&mut connection, secret).await,
            };
            connection.conceal([]);
            if let Err(refusal) = answer? {
                return Ok(Err(refusal));
            }
        }
        let capabilities = connection.capabilities().await?;
        // NetEase opens no mailbox for a client that has not named itself.
        if capabilities.iter().any(|name| name == "ID")
            && let Err(Refusal(why)) = connection.command(IDENTITY, |_| {}).await?
        {
            tracing::debug!(peer = self.peer(), why, "the IMAP server refused ID");
        }
        Ok(Ok((connection, capabilities)))
    }

    async fn dial(&self) -> Result<Box<dyn Transport>, SourceError> {
        transcript::note(|open| open.add(&format!("> connect to port {}", self.port)));
        let host = self.name.to_str();
        let dial = dial::connect(&host, self.port, true);
        self.in_time(dial).await.map_err(|error| self.unreachable(&error))
    }

    async fn start_tls(&self, tcp: Box<dyn Transport>) -> Result<Box<dyn Transport>, SourceError> {
        let mut plain = Connection::new(tcp, self.peer(), self.timeout);
        greeting(&mut plain).await.map_err(|error| match error {
            SourceError::Retry(cause) => {
                SourceError::Retry(format!("{cause} (port 993 needs `tls: implicit`)"))
            }
            other => other,
        })?;
        plain.command("STARTTLS", |_| {}).await?.map_err(|Refusal(why)| SourceError::Fix {
            cause: format!("{} refused STARTTLS: {why}", self.peer()),
            remedy: "use the server's TLS port, usually 993, with `tls: implicit`".into(),
        })?;
        Ok(plain.into_stream())
    }

    async fn handshake(
        &self,
        tcp: Box<dyn Transport>,
    ) -> Result<TlsStream<Box<dyn Transport>>, SourceError> {
        let trust = self.trust.clone();
        let config = spawn_blocking(move || trust.client_config())
            .await
            .map_err(|error| SourceError::Retry(format!("cannot set up TLS: {error}")))?
            .map_err(|error| SourceError::Fix {
                cause: error.to_string(),
                remedy: "install the system's CA certificates, or set `ca_file`".into(),
            })?;
        let connector = TlsConnector::from(Arc::new(config));
        self.in_time(connector.connect(self.name.clone(), tcp)).await.map_err(|error| {
            let remedy = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                None => return self.unreachable(&error),
                Some(rustls::Error::InvalidCertificate(_)) => {
                    "check `host`; if the server has a private authority set `ca_file`, and if its \
                     certificate is self-signed set `pinned_cert_file` to a current copy"
                }
                Some(_) => "check `port` and `tls`: 993 is usually `implicit`, and 143 `starttls`",
            };
            let cause = format!("TLS with {} failed: {error}", self.peer());
            SourceError::Fix { cause, remedy: remedy.into() }
        })
    }

    async fn send_password(
        &self,
        connection: &mut Connection,
        password: &Secret,
    ) -> Result<Answer, SourceError> {
        if connection.capabilities().await?.iter().any(|name| name == "LOGINDISABLED") {
            return Ok(Err(Refusal("it takes no passwords".into())));
        }
        let (username, password) = (self.username.as_str(), password.expose());
        connection.conceal([quoted(password), password.to_owned()]);
        if username.is_ascii() && password.is_ascii() {
            let login = format!("LOGIN {} {}", quoted(username), quoted(password));
            return connection.command(&login, |_| {}).await;
        }
        // Quotes hold only ASCII. Other text follows its length, once the server asks for it.
        connection.begin(&format!("LOGIN {{{}}}", username.len())).await?;
        for line in [&format!("{username} {{{}}}", password.len()), password] {
            if let Err(refusal) = connection.invitation().await? {
                return Ok(Err(refusal));
            }
            connection.send(line).await?;
        }
        connection.finish(|_| {}).await
    }

    async fn send_token(
        &self,
        connection: &mut Connection,
        token: &Secret,
    ) -> Result<Answer, SourceError> {
        let (username, token) = (&self.username, token.expose());
        let proof = STANDARD.encode(format!("user={username}\x01auth=Bearer {token}\x01\x01"));
        connection.conceal([proof.clone(), token.to_owned()]);
        connection.begin("AUTHENTICATE XOAUTH2").await?;
        if let Err(refusal) = connection.invitation().await? {
            return Ok(Err(refusal));
        }
        connection.send(&proof).await?;
        loop {
            match connection.receive(|_| {}).await? {
                Received::End(answer) => return Ok(answer),
                // The details of a refusal, which follows once they are acknowledged.
                Received::Invitation => connection.send("").await?,
                Received::Untagged => {}
            }
        }
    }

    fn refused(&self, refusal: Refusal) -> SourceError {
        let remedy = match &self.credential {
            Credential::Password(_) => "check `username` and `password`, and that the account has \
                                        IMAP turned on; most providers need an app password"
                .into(),
            Credential::OAuth(oauth) => format!(
                "check that the account has IMAP turned on, then {} and sign in as {}",
                oauth.log_in_again, self.username
            ),
        };
        let what = format!("{} refused the login of {}", self.peer(), self.username);
        refusal.into_error(&what, &remedy)
    }

    async fn in_time<T>(&self, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let late = |_| io::Error::other(format!("no answer within {} s", self.timeout.as_secs()));
        timeout(self.timeout, step).await.map_err(late)?
    }

    fn unreachable(&self, error: &io::Error) -> SourceError {
        SourceError::Retry(format!("cannot connect to {}: {error}", self.peer()))
    }

    fn peer(&self) -> String {
        format!("{}:{}", self.name.to_str(), self.port)
    }
}

/// A server that greets with BYE then hangs up, and its reason is in that error.
async fn greeting<S>(connection: &mut Connection<S>) -> Result<Status, SourceError>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    loop {
        let mut greeting = None;
        connection
            .receive(|response| {
                if let Response::Data { status: status @ (Status::Ok | Status::PreAuth), .. } =
                    response
                {
                    greeting = Some(status);
                }
            })
            .await?;
        if let Some(status) = greeting {
            return Ok(status);
        }
    }
}
