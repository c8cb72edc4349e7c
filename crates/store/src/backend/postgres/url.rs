//! A `postgres://` address, and how far its server is trusted.

use std::{
    fmt,
    net::IpAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use tidings_io::tls::Trust;
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Result, StoreError};

/// A frozen node's open transaction, and the locks in it, are ended by the server after this long.
/// Plans are made once for each statement, and tables that were small then must still use indexes.
const SESSION_OPTIONS: &str = "-c idle_in_transaction_session_timeout=5s -c statement_timeout=15s \
    -c enable_seqscan=off -c jit=off -c client_min_messages=warning";

/// A parsed address. It shows itself without its password.
#[derive(Clone, PartialEq, Eq)]
pub struct PostgresUrl {
    config: Box<Config>,
    ca_file: Option<PathBuf>,
}

impl PostgresUrl {
    /// Says what is wrong without repeating the address. A relative `sslrootcert` starts at `folder`.
    ///
    /// TLS is always verified, and is required unless the server is on this machine or
    /// `sslmode=disable` says otherwise. There is no silent fall back to plain text.
    pub fn parse(url: &str, folder: &Path) -> Result<Self, String> {
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err("it must be sqlite or a postgres:// URL".into());
        }
        // The client library knows neither `sslrootcert` nor the modes that verify.
        let (address, query) =
            url.rsplit_once('?').filter(|(_, query)| query.contains('=')).unwrap_or((url, ""));
        let (mut mode, mut ca_file, mut others) = ("prefer", None, Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("sslmode", value)) => mode = value,
                Some(("sslrootcert", "system")) => {}
                Some(("sslrootcert", path)) => {
                    ca_file = Some(
                        folder
                            .join(&*percent_encoding::percent_decode_str(path).decode_utf8_lossy()),
                    );
                }
                _ => others.push(parameter),
            }
        }
        let mut config: Config = format!("{address}?{}", others.join("&"))
            .parse()
            .map_err(|_| "it is not a valid URL; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any of @/?# in the password percent-encoded")?;
        if config.get_hosts().is_empty() {
            return Err("it names no host".into());
        }
        let local = config.get_hosts().iter().all(is_local)
            && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(match mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" if local && ca_file.is_none() => SslMode::Disable,
            "allow" | "prefer" | "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => return Err("its sslmode must be disable or verify-full".into()),
        });
        config.options(format!("{SESSION_OPTIONS} {}", config.get_options().unwrap_or_default()));
        config.connect_timeout(Duration::from_secs(5)).keepalives_idle(Duration::from_secs(30));
        if config.get_application_name().is_none() {
            config.application_name("tidings");
        }
        Ok(Self { config: Box::new(config), ca_file })
    }

    pub(super) fn config(&self) -> &Config {
        &self.config
    }

    pub(super) fn tls(&self) -> Result<MakeRustlsConnect> {
        let trust = self.ca_file.as_deref().map_or_else(|| Ok(Trust::default()), Trust::ca_file);
        let config = trust.and_then(|trust| trust.client_config());
        config
            .map(MakeRustlsConnect::new)
            .map_err(|error| StoreError::Failed(format!("{self}: {error}")))
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

impl fmt::Display for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => String::new(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        write!(f, "postgres://{host}:{port}/{}", self.config.get_dbname().unwrap_or_default())
    }
}

impl fmt::Debug for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_unless_the_server_is_local_or_it_is_turned_off() {
        for (url, expected) in [
            ("postgres://u:p@127.0.0.1/db", SslMode::Disable),
            ("postgres://u:p@localhost/db?sslmode=require", SslMode::Require),
            ("postgres://u:p@localhost/db?sslrootcert=ca.pem", SslMode::Require),
            ("postgresql://u:p@db.example.net/db", SslMode::Require),
            ("postgres://u:p@db.example.net/db?sslmode=prefer&connect_timeout=3", SslMode::Require),
            ("postgres://u:p@db.example.net/db?sslmode=disable", SslMode::Disable),
        ] {
            assert_eq!(
                PostgresUrl::parse(url, Path::new("")).unwrap().config.get_ssl_mode(),
                expected,
                "{url}"
            );
        }
    }

    #[test]
    fn the_password_is_never_shown() {
        let url =
            PostgresUrl::parse("postgres://u:hunter2@db.example.net:6000/inbox", Path::new(""));
        assert_eq!(format!("{url:?}"), "Ok(postgres://db.example.net:6000/inbox)");
        let error =
            PostgresUrl::parse("postgres://u:hunter2@db:port/inbox", Path::new("")).unwrap_err();
        assert!(!error.contains("hunter2"), "{error}");
    }
}
