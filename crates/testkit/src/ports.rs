//! Where the real servers listen.

use std::{net::TcpListener, path::PathBuf};

use crate::Certificates;

/// A port for a program that must be told one. It is below those that the system hands out, or any
/// connection of another test could take it before the program does.
pub fn free_port() -> u16 {
    let ports = std::iter::repeat_with(|| fastrand::u16(10_000..32_000));
    ports.take(100).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

/// Another test may take a port between our finding it free and a server binding it, so `start` gets
/// several tries. Its error is the server's log.
pub(crate) fn on_free_ports<T>(server: &str, mut start: impl FnMut() -> Result<T, String>) -> T {
    let started = (1..5).fold(start(), |earlier, _| earlier.or_else(|_| start()));
    started.unwrap_or_else(|log| panic!("{server} did not start:\n{log}"))
}

/// The two ports of a mail server, and the certificates that it shows on both.
pub struct MailPorts {
    ports: [u16; 2],
    pub(crate) certificates: Certificates,
}

impl MailPorts {
    pub(crate) fn free() -> Self {
        Self { ports: [free_port(), free_port()], certificates: Certificates::issued() }
    }

    /// The port with TLS from the first byte.
    pub fn port(&self) -> u16 {
        self.ports[0]
    }

    pub fn starttls_port(&self) -> u16 {
        self.ports[1]
    }

    pub fn ca_file(&self) -> PathBuf {
        self.certificates.ca_file()
    }
}
