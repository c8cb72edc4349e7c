//! From an address to a connection that is encrypted and logged in.

use std::{io, sync::Arc, time::Duration};

use imap_proto::{Response, Status};
use tidings_core::{Secret, SourceError};
use tidings_net::tls::Trust;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    task::spawn_blocking,
    time::timeout,
};
use tokio_rustls::{
    TlsConnector,
    client::TlsStream,
    rustls::{self, pki_types::ServerName},
};

use super::{
    Tls,
    connection::{Answer, Connection, Refusal, quoted},
};

/// The codes by which a server says that a refusal will pass (RFC 5530).
const PASSING: [&str; 4] = ["[UNAVAILABLE]", "[INUSE]", "[LIMIT]", "[SERVERBUG]"];

const IDENTITY: &str =
    concat!(r#"ID ("name" "Tidings" "version" ""#, env!("CARGO_PKG_VERSION"), r#"")"#);

pub(super) struct Account {
    pub name: ServerName<'static>,
    pub port: u16,
    pub tls: Tls,
    pub trust: Trust,
    pub username: String,
    pub password: Secret,
    /// At least one.
    pub mailboxes: Vec<String>,
    pub timeout: Duration,
}

impl Account {
    /// The connection, and the capabilities that the server has for this user.
    pub(super) async fn connect(&self) -> Result<(Connection, Vec<String>), SourceError> {
        let mut tcp = self.dial().await?;
        if self.tls == Tls::Starttls {
            tcp = self.start_tls(tcp).await?;
        }
        let mut connection = Connection::new(self.handshake(tcp).await?, self.peer(), self.timeout);
        if self.tls == Tls::Starttls || greeting(&mut connection).await? != Status::PreAuth {
            self.log_in(&mut connection).await.map_err(|error| self.without_password(error))?;
        }
        let capabilities = connection.capabilities().await?;
        // NetEase opens no mailbox for a client that has not named itself.
        if capabilities.iter().any(|name| name == "ID")
            && let Err(Refusal(why)) = connection.command(IDENTITY, |_| {}).await?
        {
            tracing::debug!(peer = self.peer(), why, "the IMAP server refused ID");
        }
        Ok((connection, capabilities))
    }

    async fn dial(&self) -> Result<TcpStream, SourceError> {
        let dial = async {
            let tcp = TcpStream::connect((&*self.name.to_str(), self.port)).await?;
            tcp.set_nodelay(true).map(|()| tcp)
        };
        self.in_time(dial).await.map_err(|error| self.unreachable(&error))
    }

    async fn start_tls(&self, tcp: TcpStream) -> Result<TcpStream, SourceError> {
        let mut plain = Connection::new(tcp, self.peer(), self.timeout);
        greeting(&mut plain).await.map_err(|error| {
            SourceError::Retry(format!("{error} (port 993 needs `tls: implicit`)"))
        })?;
        plain.command("STARTTLS", |_| {}).await?.map_err(|Refusal(why)| SourceError::Fix {
            cause: format!("{} refused STARTTLS: {why}", self.peer()),
            remedy: "use the server's TLS port, usually 993, with `tls: implicit`".into(),
        })?;
        Ok(plain.into_stream())
    }

    async fn handshake(&self, tcp: TcpStream) -> Result<TlsStream<TcpStream>, SourceError> {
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

    async fn log_in(&self, connection: &mut Connection) -> Result<(), SourceError> {
        let answer = if connection.capabilities().await?.iter().any(|c| c == "LOGINDISABLED") {
            Err(Refusal("it takes no passwords".into()))
        } else {
            self.send_login(connection).await?
        };
        answer.map_err(|refusal| {
            refusal.into_error(
                &format!("{} refused the login of {}", self.peer(), self.username),
                "check `username` and `password`, and that the account has IMAP turned on; most \
                 providers need an app password",
            )
        })
    }

    async fn send_login(&self, connection: &mut Connection) -> Result<Answer, SourceError> {
        let (username, password) = (self.username.as_str(), self.password.expose());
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

    /// Some servers repeat a command that they refuse.
    fn without_password(&self, mut error: SourceError) -> SourceError {
        let (SourceError::Retry(cause)
        | SourceError::Wait { cause, .. }
        | SourceError::Fix { cause, .. }) = &mut error;
        let password = self.password.expose();
        *cause = cause.replace(&quoted(password), "[hidden]").replace(password, "[hidden]");
        error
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

impl Refusal {
    /// An error that asks for the remedy, unless the server says that its refusal will pass.
    pub(super) fn into_error(self, what: &str, remedy: &str) -> SourceError {
        let cause = format!("{what}: {}", self.0);
        if PASSING.iter().any(|code| self.0.contains(code)) {
            SourceError::Retry(cause)
        } else {
            SourceError::Fix { cause, remedy: remedy.into() }
        }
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
