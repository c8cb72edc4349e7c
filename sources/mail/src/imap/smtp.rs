//! Hands a mail to the account's SMTP server, always over TLS.

use std::{path::PathBuf, time::Duration};

use mail_send::{Credentials, Error, SmtpClient};
use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{
    InvalidSetting, Secret, Setup, SourceError,
    actions::{Letter, Threshold, Undone},
};
use tidings_io::{
    dial::{self, Transport},
    tls::Trust,
};
use tokio::{io::AsyncReadExt, time::timeout};

use super::{
    config::Tls,
    login::{Account, Credential},
    providers,
};
use crate::excerpt;

/// The name by which it greets. This machine's own is nobody's business.
const GREETING: &str = "[127.0.0.1]";
/// A server may scan a mail for minutes before it takes it.
const TIMEOUTS_FOR_A_MAIL: u32 = 5;
/// Of all that a server says in one connection.
const REPLY_BYTES: u64 = 1 << 20;

type Client = SmtpClient<Box<dyn Transport>>;

/// The server that sends its mail. A well-known provider's need not be given.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SmtpConfig {
    pub host: Option<String>,
    /// 465 unless set, or 587 with STARTTLS.
    pub port: Option<u16>,
    /// By its port unless set.
    pub tls: Option<Tls>,
    /// The source's own unless set.
    pub username: Option<String>,
    /// The source's own, or its OAuth login, unless set.
    pub password: Option<Secret>,
    /// The source's own unless set.
    pub ca_file: Option<PathBuf>,
}

pub(super) struct Smtp {
    host: String,
    port: u16,
    tls: Tls,
    trust: Trust,
    username: String,
    credential: Credential,
    timeout: Duration,
    /// Whether the provider puts what is sent in the Sent folder by itself.
    pub files_a_copy: bool,
}

impl SmtpConfig {
    pub(super) fn build(self, account: &Account, setup: &Setup) -> Result<Smtp, InvalidSetting> {
        let (host, usual_port) = match self.host {
            Some(host) => (host, None),
            None => providers::smtp(&account.name.to_str(), &account.username).map(|(host, port)| (host, Some(port))).ok_or_else(|| {
                InvalidSetting::new("actions", "to send, it needs its server, such as smtp: {host: smtp.example.net, port: 465}")
            })?,
        };
        let port = self.port.or(usual_port).unwrap_or(if self.tls == Some(Tls::Starttls) {
            587
        } else {
            465
        });
        let trust = self.ca_file.map(|file| Trust::ca_file(&setup.path(&file))).transpose();
        Ok(Smtp {
            port,
            tls: self.tls.unwrap_or(if matches!(port, 25 | 587 | 1025) {
                Tls::Starttls
            } else {
                Tls::Implicit
            }),
            trust: trust
                .map_err(|error| InvalidSetting::new("smtp", error))?
                .unwrap_or_else(|| account.trust.clone()),
            username: self.username.unwrap_or_else(|| account.username.clone()),
            credential: self
                .password
                .map_or_else(|| account.credential.clone(), Credential::Password),
            timeout: account.timeout,
            files_a_copy: providers::files_what_is_sent(&host),
            host,
        })
    }
}

impl Smtp {
    pub(super) async fn check(&self) -> Result<(), SourceError> {
        quit(self.connect().await?).await;
        Ok(())
    }

    /// One recipient that is refused stops it all, so that it reaches just those who were shown.
    pub(super) async fn send(
        &self,
        letter: &Letter,
        mail: &str,
        threshold: &dyn Threshold,
    ) -> Result<(), Undone> {
        let mut client = self.connect().await?;
        let recipients =
            letter.to.iter().chain(&letter.cc).map(|it| (format!("RCPT TO:<{it}>"), 2));
        for (command, expected) in [(format!("MAIL FROM:<{}>", letter.from), 2)]
            .into_iter()
            .chain(recipients)
            .chain([("DATA".into(), 3)])
        {
            let reply =
                client.cmd(format!("{command}\r\n")).await.map_err(|error| self.cut(&error))?;
            self.judge(&command, reply.code(), reply.message(), expected)?;
        }
        threshold.cross().await?;
        let hand_over = async {
            client.write_message(mail.trim_end_matches("\r\n").as_bytes()).await?;
            client.read().await
        };
        let reply = timeout(self.timeout * TIMEOUTS_FOR_A_MAIL, hand_over)
            .await
            .unwrap_or(Err(Error::Timeout));
        let reply = reply.map_err(|error| Undone::Unknown(self.cut(&error).to_string()))?;
        self.judge("the mail", reply.code(), reply.message(), 2)?;
        // Nobody waits for the farewell, since a crash meanwhile would leave the send in doubt.
        tokio::spawn(quit(client));
        Ok(())
    }

    async fn connect(&self) -> Result<Client, SourceError> {
        let (secret, oauth) = match &self.credential {
            Credential::Password(password) => (password.clone(), None),
            Credential::OAuth(oauth) => (oauth.token(None).await?, Some(oauth)),
        };
        let mut opened = self.open(&secret).await;
        // A token can be withdrawn before it expires, so a refused one is renewed once.
        if let (Err(Error::AuthenticationFailed(_)), Some(oauth)) = (&opened, oauth) {
            opened = self.open(&oauth.token(Some(&secret)).await?).await;
        }
        let Self { host, port, username, .. } = self;
        let fix = |cause, remedy: &str| SourceError::Fix { cause, remedy: remedy.into() };
        opened.map_err(|error| match error {
            // Its words are left out, since some servers repeat what they refuse.
            Error::AuthenticationFailed(reply) if reply.code() >= 500 => fix(
                format!("{host}:{port} refused the login of {username} with {}", reply.code()),
                oauth.map_or("check the password, or give `smtp` a `username` and `password` of its own", |it| &it.log_in_again),
            ),
            Error::UnsupportedAuthMechanism => fix(format!("{host}:{port} takes no such login"), "check `smtp`"),
            Error::MissingStartTls => fix(format!("{host}:{port} refused STARTTLS"), "use its TLS port, usually 465, with `tls: implicit`"),
            Error::Io(error) if error.get_ref().is_some_and(|it| it.is::<rustls::Error>()) => fix(
                format!("TLS with {host}:{port} failed: {error}"),
                "check `smtp`: 465 is usually `implicit` and 587 `starttls`, and a private authority needs `ca_file`",
            ),
            Error::AuthenticationFailed(reply) => SourceError::Retry(format!("{host}:{port} put off the login with {}", reply.code())),
            other => self.cut(&other),
        })
    }

    async fn open(&self, secret: &Secret) -> Result<Client, Error> {
        let open = async {
            let mut stream = dial::connect(&self.host, self.port, true).await?;
            if self.tls == Tls::Starttls {
                let mut plain = self.client(stream);
                greeted(&mut plain).await?;
                plain.ehlo(GREETING).await?;
                if plain.cmd("STARTTLS\r\n").await?.code() != 220 {
                    return Err(Error::MissingStartTls);
                }
                stream = plain.stream;
            }
            let mut client = self.client(dial::encrypt(stream, &self.host, &self.trust).await?);
            if self.tls == Tls::Implicit {
                greeted(&mut client).await?;
            }
            let (offers, username, secret) =
                (client.ehlo(GREETING).await?, self.username.as_str(), secret.expose());
            let credentials = match self.credential {
                Credential::Password(_) => Credentials::Plain { username, secret },
                Credential::OAuth(_) => Credentials::XOauth2 { username, secret },
            };
            client.authenticate(&credentials, &offers).await?;
            Ok(client)
        };
        timeout(self.timeout, open).await.unwrap_or(Err(Error::Timeout))
    }

    fn client(&self, stream: Box<dyn Transport>) -> Client {
        let (reader, writer) = tokio::io::split(stream);
        SmtpClient {
            stream: Box::new(tokio::io::join(reader.take(REPLY_BYTES), writer)),
            timeout: self.timeout,
        }
    }

    /// `expected` is the first digit of a good reply.
    fn judge(&self, what: &str, code: u16, said: &str, expected: u16) -> Result<(), Undone> {
        let cause =
            format!("{}:{} answered {what} with {code} {}", self.host, self.port, excerpt(said));
        match code / 100 {
            class if class == expected => Ok(()),
            4 => Err(SourceError::Retry(cause).into()),
            _ => Err(Undone::Refused(cause)),
        }
    }

    fn cut(&self, error: &Error) -> SourceError {
        let why = if matches!(error, Error::UnparseableReply) {
            "it hung up, or does not speak SMTP".into()
        } else {
            excerpt(&error.to_string())
        };
        SourceError::Retry(format!("no answer from {}:{}: {why}", self.host, self.port))
    }
}

async fn greeted(client: &mut Client) -> Result<(), Error> {
    let reply = client.read().await?;
    if reply.code() == 220 { Ok(()) } else { Err(Error::UnexpectedReply(reply)) }
}

async fn quit(client: Client) {
    if let Err(error) = client.quit().await {
        tracing::debug!(%error, "could not close an SMTP connection");
    }
}
