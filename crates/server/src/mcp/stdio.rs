//! MCP on standard input and output.

use std::{io, sync::Arc};

use rmcp::{
    ErrorData, RoleServer, ServiceExt,
    model::{ErrorCode, JsonRpcMessage},
    service::{RxJsonRpcMessage, ServerInitializeError, TxJsonRpcMessage},
    transport::{Transport, async_rw::AsyncRwTransport},
};
use tokio::io::{Stdin, Stdout};
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use super::{
    channel,
    client::{Format, Handler, Line, REQUEST_BYTES, Served, Unsent},
};

const DISCOVER: &str = "server/discover";

/// Serves one client until its input ends.
pub async fn serve_stdio(served: Arc<dyn Served>, format: Format) -> io::Result<()> {
    serve(served, format, Line::Stdio(Default::default(), CancellationToken::new())).await
}

/// The same, as a channel of Claude Code, which is told when there is something to poll.
pub async fn serve_channel(served: Arc<dyn Served>, format: Format) -> io::Result<()> {
    serve(served, format, Line::Channel(CancellationToken::new())).await
}

async fn serve(served: Arc<dyn Served>, format: Format, line: Line) -> io::Result<()> {
    let (unsent, settling) = (Unsent::default(), TaskTracker::new());
    let is_channel = matches!(line, Line::Channel(_));
    let lines = AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout())
        .with_max_line_length(REQUEST_BYTES);

    let transport = Confirming {
        lines,
        unsent: unsent.clone(),
        settling: settling.clone(),
        is_channel,
        ended: line.ended(),
    };
    match (Handler { served: served.clone(), format, unsent: unsent.clone(), line })
        .serve(transport)
        .await
    {
        Ok(service) => {
            let nudging =
                is_channel.then(|| tokio::spawn(channel::nudge(served, service.peer().clone())));
            let _nudging = nudging.map(AbortOnDropHandle::new);
            service.waiting().await?;
        }
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(io::Error::other(error)),
    }
    for (_, poll) in unsent.lock().drain() {
        settling.spawn(poll.settle(false));
    }
    settling.close();
    settling.wait().await;
    Ok(())
}

/// Acknowledges a plain poll only after its reply has been flushed.
struct Confirming {
    lines: AsyncRwTransport<RoleServer, Stdin, Stdout>,
    unsent: Unsent,
    settling: TaskTracker,
    is_channel: bool,
    ended: CancellationToken,
}

impl Transport<RoleServer> for Confirming {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let poll = match &message {
            JsonRpcMessage::Response(response) => self.unsent.lock().remove(&response.id),
            _ => None,
        };
        // Closing the input is how a client shuts its server down, so it may well be reading no more.
        let is_listening = !self.ended.is_cancelled();
        let (write, settling) = (self.lines.send(message), self.settling.clone());
        async move {
            let written = write.await;
            if let Some(poll) = poll {
                settling.spawn(poll.settle(is_listening && written.is_ok()));
            }
            written
        }
    }

    /// Channels work only after the older handshake, which a client falls back on if discovery is unknown.
    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        loop {
            let Some(message) = self.lines.receive().await else {
                self.ended.cancel();
                return None;
            };
            match message {
                JsonRpcMessage::Request(asked)
                    if self.is_channel && asked.request.method() == DISCOVER =>
                {
                    let unknown = ErrorData::new(ErrorCode::METHOD_NOT_FOUND, DISCOVER, None);
                    self.settling
                        .spawn(self.lines.send(JsonRpcMessage::error(unknown, Some(asked.id))));
                }
                message => return Some(message),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.lines.close().await
    }
}
