//! A client's connection, which takes a plain poll back if the client hung up on its reply.
//!
//! A reply counts as written once the kernel has it, and buffers hold megabytes. But a client that
//! closes with some of it unread resets the connection, and that can be seen.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    task::{Context, Poll},
    time::Duration,
};

use tidings_engine::inbox::Handed;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::Instant,
};

/// A reset that comes later than this is more likely a proxy dropping an idle connection.
const TELLS_FOR: Duration = Duration::from_secs(30);
/// A client that has closed its side resets only when more of the reply reaches it.
const ROUND_TRIP: Duration = Duration::from_millis(500);

/// The polls in a connection's last reply. Every request has it as an extension.
#[derive(Clone, Default)]
pub(crate) struct LastReply(Arc<Mutex<Vec<Written>>>);

/// A poll, and when its reply was written.
type Written = (Instant, Arc<Handed>);

impl LastReply {
    pub(super) fn add(&self, poll: Arc<Handed>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push((Instant::now(), poll));
    }

    /// The next request shows that it was read.
    pub(super) fn take(&self) -> Vec<Arc<Handed>> {
        let polls = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        polls.into_iter().filter(|(at, _)| at.elapsed() < TELLS_FOR).map(|(_, poll)| poll).collect()
    }
}

pub(super) struct Wire {
    socket: Option<TcpStream>,
    last_reply: LastReply,
    is_broken: bool,
}

impl Wire {
    pub(super) fn new(socket: TcpStream, last_reply: LastReply) -> Self {
        Self { socket: Some(socket), last_reply, is_broken: false }
    }

    fn watching<T>(
        &mut self,
        operation: impl FnOnce(Pin<&mut TcpStream>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let Some(socket) = &mut self.socket else {
            return Poll::Ready(Err(io::ErrorKind::NotConnected.into()));
        };
        let outcome = operation(Pin::new(socket));
        self.is_broken |= matches!(outcome, Poll::Ready(Err(_)));
        outcome
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        let (polls, is_broken) = (self.last_reply.take(), self.is_broken);
        if let (Some(socket), Ok(runtime)) = (
            self.socket.take().filter(|_| !polls.is_empty()),
            tokio::runtime::Handle::try_current(),
        ) {
            runtime.spawn(async move {
                if is_broken || is_reset(socket).await {
                    for poll in polls {
                        poll.take_back().await;
                    }
                }
            });
        }
    }
}

/// Waits to see how the client ends a connection that we are done with.
async fn is_reset(mut socket: TcpStream) -> bool {
    let ended = tokio::time::timeout(TELLS_FOR, async {
        tokio::io::copy(&mut socket, &mut tokio::io::sink()).await?;
        tokio::time::sleep(ROUND_TRIP).await;
        socket.take_error()
    });
    matches!(ended.await, Ok(Err(_) | Ok(Some(_))))
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.watching(|socket| socket.poll_read(context, buffer))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.watching(|socket| socket.poll_write(context, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.watching(|socket| socket.poll_write_vectored(context, slices))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.watching(|socket| socket.poll_flush(context))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.watching(|socket| socket.poll_shutdown(context))
    }
}
