//! A connection to a host, by the proxy that the environment names for it, as HTTP requests go.

use std::{io, net::IpAddr, sync::Arc};

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;

use crate::tls::Trust;

const PROXY_REPLY_BYTES: usize = 16 << 10;

pub trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

/// Whether a host is this machine, which a proxy would take for itself.
pub fn is_local(host: &str) -> bool {
    host == "localhost" || bare(host).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// `HTTPS_PROXY` is for what will be encrypted, and `HTTP_PROXY` for the rest. The caller sets the deadline.
pub async fn connect(host: &str, port: u16, is_encrypted: bool) -> io::Result<Box<dyn Transport>> {
    let host = bare(host);
    let target =
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    let address = format!("{}://{target}", if is_encrypted { "https" } else { "http" });
    let proxy = Matcher::from_system().intercept(&address.parse().map_err(io::Error::other)?);
    match proxy.filter(|_| !is_local(host)) {
        None => directly(host, port).await,
        Some(proxy) => tunnel(&proxy, &target).await.map_err(|error| {
            io::Error::other(format!(
                "the proxy failed: {error}; check HTTPS_PROXY, or add {host} to NO_PROXY"
            ))
        }),
    }
}

pub async fn encrypt(
    plain: Box<dyn Transport>,
    host: &str,
    trust: &Trust,
) -> io::Result<Box<dyn Transport>> {
    let connector = TlsConnector::from(Arc::new(trust.client_config().map_err(io::Error::other)?));
    let name = bare(host).to_owned().try_into().map_err(io::Error::other)?;
    Ok(Box::new(connector.connect(name, plain).await?))
}

async fn directly(host: &str, port: u16) -> io::Result<Box<dyn Transport>> {
    let tcp = TcpStream::connect((bare(host), port)).await?;
    tcp.set_nodelay(true)?;
    Ok(Box::new(tcp))
}

async fn tunnel(proxy: &Intercept, target: &str) -> io::Result<Box<dyn Transport>> {
    let (host, port) = (proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16());
    let mut stream = match proxy.uri().scheme_str() {
        Some("http") => directly(host, port.unwrap_or(80)).await?,
        Some("https") => {
            encrypt(directly(host, port.unwrap_or(443)).await?, host, &Trust::default()).await?
        }
        _ => return Err(io::Error::other("it must be an http:// or https:// one, not SOCKS")),
    };
    let login = proxy.basic_auth().and_then(|login| login.to_str().ok());
    let login = login.map(|login| format!("Proxy-Authorization: {login}\r\n")).unwrap_or_default();
    stream
        .write_all(format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n").as_bytes())
        .await?;
    stream.flush().await?;
    // A byte at a time, since a server that speaks first may follow in the same packet.
    let mut reply = Vec::new();
    while !reply.ends_with(b"\r\n\r\n") {
        if reply.len() > PROXY_REPLY_BYTES {
            return Err(io::Error::other("its answer is not HTTP"));
        }
        reply.push(stream.read_u8().await?);
    }
    match String::from_utf8_lossy(&reply).split_whitespace().nth(1).and_then(|it| it.parse().ok()) {
        Some(200..300_u16) => Ok(stream),
        status => Err(io::Error::other(format!("it answered with status {}", status.unwrap_or(0)))),
    }
}

fn bare(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}
