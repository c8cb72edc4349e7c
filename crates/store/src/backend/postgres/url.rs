//! A `postgres://` address, and how far its server is trusted.

use std::{
    collections::HashMap,
    fmt,
    net::IpAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use percent_encoding::percent_decode_str;
use tidings_core::resolve_path;
use tidings_io::tls::Trust;
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Result, StoreError};

const NOT_A_URL: &str = "it is not a valid URL; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any of @/?# in the password percent-encoded";
/// What `psql` takes, and changes nothing here.
const IDLE_PARAMETERS: [&str; 10] = [
    "client_encoding",
    "fallback_application_name",
    "gssdelegation",
    "gssencmode",
    "gsslib",
    "krbsrvname",
    "ssl_min_protocol_version",
    "sslcertmode",
    "sslcompression",
    "sslsni",
];
/// Where servers on this machine put their sockets.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// A parsed address. It shows itself without its password.
#[derive(Clone, PartialEq, Eq)]
pub struct PostgresUrl {
    config: Box<Config>,
    ca_file: Option<PathBuf>,
    /// Whether the certificate must name the host, even if it is by the authority in `ca_file`.
    checks_name: bool,
    /// The client's certificate and its key.
    identity: Option<[PathBuf; 2]>,
}

impl PostgresUrl {
    /// Says what is wrong without repeating the address. A relative path in it starts at `folder`.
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
        let (mut mode, mut files, mut others) = ("prefer", HashMap::new(), Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            match (name, value) {
                ("sslmode", _) => mode = value,
                ("ssl", "true") | ("requiressl", "1") => mode = "require",
                ("sslrootcert" | "sslcert" | "sslkey", _) => {
                    drop(files.insert(name, percent_decode_str(value).decode_utf8_lossy()))
                }
                ("keepalives_count", _) => others.push(format!("keepalives_retries={value}")),
                _ if IDLE_PARAMETERS.contains(&name) && value != "require" => {}
                _ if format!("postgres://?{parameter}").parse::<Config>().is_ok() => {
                    others.push(parameter.into())
                }
                _ if name.bytes().all(|it| it.is_ascii_lowercase() || it == b'_') => {
                    return Err(format!(
                        "Tidings cannot keep to its parameter {name}; correct it, or leave it out"
                    ));
                }
                _ => return Err(NOT_A_URL.into()),
            }
        }
        // As `psql` does, it looks in `~/.postgresql` for those that are not named.
        let file = |name: &str, usual: &str| match files.get(name) {
            Some(path) => (path != "system").then(|| resolve_path(folder, Path::new(&**path))),
            None => Some(std::env::home_dir()?.join(".postgresql").join(usual))
                .filter(|path| path.exists()),
        };
        let (ca_file, certificate) =
            (file("sslrootcert", "root.crt"), file("sslcert", "postgresql.crt"));
        let identity =
            certificate.map(|it| [it.clone(), file("sslkey", "postgresql.key").unwrap_or(it)]);
        let mut config: Config =
            format!("{address}?{}", others.join("&")).parse().map_err(|_| NOT_A_URL)?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            SOCKET_FOLDERS.iter().for_each(|folder| _ = config.host_path(folder));
        }
        let local = config.get_hosts().iter().all(is_local)
            && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(match mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" if local && files.is_empty() => SslMode::Disable,
            "allow" | "prefer" | "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                return Err("its sslmode must be disable, require, verify-ca or verify-full".into());
            }
        });
        config.connect_timeout(Duration::from_secs(5)).keepalives_idle(Duration::from_secs(30));
        if config.get_application_name().is_none() {
            config.application_name("tidings");
        }
        Ok(Self {
            config: Box::new(config),
            ca_file,
            checks_name: !matches!(mode, "require" | "verify-ca"),
            identity,
        })
    }

    pub(super) fn config(&self) -> &Config {
        &self.config
    }

    pub(super) fn tls(&self) -> Result<MakeRustlsConnect> {
        let trust = match &self.ca_file {
            None => Ok(Trust::default()),
            Some(file) if self.checks_name => Trust::ca_file(file),
            Some(file) => Trust::issued_by(file),
        };
        let config = trust.and_then(|trust| match &self.identity {
            Some([certificate, key]) => trust.client_config_as(certificate, key),
            None => trust.client_config(),
        });
        config
            .map(MakeRustlsConnect::new)
            .map_err(|error| StoreError::Failed(format!("{self}: {error}")))
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => tidings_io::dial::is_local(name),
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
