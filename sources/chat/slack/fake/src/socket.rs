//! Socket Mode.

use std::future::pending;

use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tidings_testkit::fake_socket::{Connection, FakeSocket, Message};
use tokio::sync::mpsc::unbounded_channel;

use super::Shared;

pub(super) enum Order {
    Send(String),
    Stall,
}

pub(super) async fn start(world: Shared) -> FakeSocket {
    let tickets = world.clone();
    let admit = move |address: &str| {
        assert!(tickets.change(|world| world.tickets.remove(address)), "no ticket: {address}");
        Ok(())
    };
    FakeSocket::start(admit, move |(), connection| serve(world.clone(), connection)).await
}

async fn serve(world: Shared, connection: Connection) {
    let (mut outgoing, mut incoming) = connection.split();
    let (socket, mut orders) = unbounded_channel();
    world.change(|world| {
        world.sockets.push(socket);
        world.greeted += 1;
        let hello = json!({
            "type": "hello", "num_connections": world.open_sockets(),
            "connection_info": {"app_id": "A0APP"},
            "debug_info": {"approximate_connection_time": 18060},
        });
        world.send_frame(hello.to_string());
    });
    // Side by side, or two full buffers would wait for each other.
    let write = async {
        loop {
            match orders.recv().await? {
                Order::Send(text) => outgoing.send(Message::text(text)).await.ok()?,
                Order::Stall => return Some(Order::Stall),
            }
        }
    };
    let read = async {
        while let Some(Ok(frame)) = incoming.next().await {
            if let Message::Text(text) = frame {
                acknowledge(&world, &text);
            }
        }
    };
    tokio::select! {
        last = write => if last.is_some() { pending().await },
        () = read => {}
    }
}

fn acknowledge(world: &Shared, text: &str) {
    let frame: Value = serde_json::from_str(text).unwrap();
    let number = frame["envelope_id"].as_str().and_then(|id| id.parse().ok());
    let number = number.unwrap_or_else(|| panic!("no envelope has this id: {text}"));
    world.change(|world| {
        world.unacknowledged.remove(&number);
        world.acknowledged += 1;
    });
}
