//! MCP on standard input and output.

use std::io;

use rmcp::{
    RoleServer, ServiceExt,
    model::JsonRpcMessage,
    service::{RxJsonRpcMessage, ServerInitializeError, TxJsonRpcMessage},
    transport::{Transport, async_rw::AsyncRwTransport},
};
use tidings_engine::Engine;
use tokio::io::{Stdin, Stdout};
use tokio_util::task::TaskTracker;

use super::{Handler, Outbox, REQUEST_BYTES};
use crate::access::Caller;

/// Serves one client until its input ends.
pub async fn serve_stdio(engine: Engine, caller: Caller) -> io::Result<()> {
    let (outbox, settling) = (Outbox::default(), TaskTracker::new());
    let lines = AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout())
        .with_max_line_length(REQUEST_BYTES);
    let transport = Confirming { lines, outbox: outbox.clone(), settling: settling.clone() };
    match (Handler { engine, caller, outbox: outbox.clone() }).serve(transport).await {
        Ok(service) => drop(service.waiting().await?),
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(io::Error::other(error)),
    }
    for (_, unsent) in outbox.lock().drain() {
        settling.spawn(unsent.settle(false));
    }
    settling.close();
    settling.wait().await;
    Ok(())
}

/// Acknowledges a plain poll only after its reply has been flushed.
struct Confirming {
    lines: AsyncRwTransport<RoleServer, Stdin, Stdout>,
    outbox: Outbox,
    settling: TaskTracker,
}

impl Transport<RoleServer> for Confirming {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let poll = match &message {
            JsonRpcMessage::Response(response) => self.outbox.lock().remove(&response.id),
            _ => None,
        };
        let (write, settling) = (self.lines.send(message), self.settling.clone());
        async move {
            let written = write.await;
            if let Some(poll) = poll {
                settling.spawn(poll.settle(written.is_ok()));
            }
            written
        }
    }

    fn receive(&mut self) -> impl Future<Output = Option<RxJsonRpcMessage<RoleServer>>> + Send {
        self.lines.receive()
    }

    async fn close(&mut self) -> io::Result<()> {
        self.lines.close().await
    }
}
