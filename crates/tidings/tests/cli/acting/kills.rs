//! Sends whose process is killed at each exchange with its servers in turn.

use std::{collections::BTreeMap, process::Stdio, time::Duration};

use serde_json::json;
use tidings_testkit::{Dovecot, Postgres};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::watch,
    task::block_in_place,
};

use super::{Post, SENT};
use crate::support::{Home, each};

/// How many pieces have passed in either direction.
type Pieces = watch::Sender<usize>;

async fn relay(port: u16, pieces: Pieces) -> u16 {
    async fn pass(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, pieces: Pieces) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer).await
            && to.write_all(&buffer[..length]).await.is_ok()
        {
            pieces.send_modify(|count| *count += 1);
        }
    }
    let listener = TcpListener::bind((Dovecot::HOST, 0)).await.unwrap();
    let own = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let server = TcpStream::connect((Dovecot::HOST, port)).await.unwrap();
            [&client, &server].iter().for_each(|it| it.set_nodelay(true).unwrap());
            let ((from_client, to_client), (from_server, to_server)) =
                (client.into_split(), server.into_split());
            tokio::spawn(pass(from_client, to_server, pieces.clone()));
            tokio::spawn(pass(from_server, to_client, pieces.clone()));
        }
    });
    own
}

/// Sends a mail, and kills its process a little after so many pieces, if it lasts that long.
async fn send(home: &Home, number: usize, pieces: &Pieces, fatal: usize) {
    let arguments =
        json!({"to": "ada@example.net", "subject": format!("Send {number}."), "text": "Hi"})
            .to_string();
    pieces.send_replace(0);
    let mut counted = pieces.subscribe();
    let mut child = tokio::process::Command::from(home.command(&["tool", "send", &arguments]))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    tokio::select! {
        _ = child.wait() => {}
        () = async { drop(counted.wait_for(|&count| count >= fatal).await) } => {
            // The writes to the store lie between the exchanges.
            block_in_place(|| std::thread::sleep(Duration::from_micros(number as u64 * 397 % 3000)));
            child.kill().await.unwrap();
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_send_is_doubled_and_none_is_lost_without_a_notice() {
    let sends = if std::env::var_os("TIDINGS_IN_FULL").is_some() { 500 } else { 12 };
    for store in ["sqlite".to_owned(), Postgres::shared().database()] {
        let (post, pieces) = (Post::start(), Pieces::new(0));
        let mut source = post.source(json!({"send": "allow", "recipients": "ada@example.net", "max_per_hour": {"send": 10_000}}));
        source["port"] = relay(post.dovecot.port(), pieces.clone()).await.into();
        source["smtp"]["port"] = relay(post.exim.port(), pieces.clone()).await.into();
        let home = Home::with(&json!({"store": store, "sources": {"mail": source}}));
        send(&home, 0, &pieces, usize::MAX).await;
        let whole = *pieces.borrow();
        for number in 1..=sends {
            send(&home, number, &pieces, 1 + (number * whole.div_ceil(sends)) % whole).await;
            if store != "sqlite" {
                // As they would in ten seconds.
                block_in_place(|| Postgres::sql(&store, "UPDATE locks SET expires_at = 0"));
            }
            // The next process takes up what was left.
            block_in_place(|| home.json(&["sync"]));
        }

        let taken = post.exim.taken();
        let (outbox, told) = block_in_place(|| {
            (home.json(&["outbox", "--limit", "1000"]), json!(home.all("tidings")).to_string())
        });
        let (copies, waiting) =
            (post.dovecot.mails(SENT), each(&home.json(&["approvals"])["approvals"], "/id"));
        let mut endings = BTreeMap::<_, usize>::new();
        for entry in outbox["outbox"].as_array().unwrap() {
            let (subject, id) = (entry["subject"].as_str().unwrap(), entry["id"].to_string());
            let times = taken.iter().filter(|it| it.text.contains(subject)).count();
            match entry["state"].as_str().unwrap() {
                "done" => assert_eq!(
                    (times, copies.iter().filter(|it| it.contains(subject)).count()),
                    (1, 1),
                    "{entry}"
                ),
                "unknown" => assert!(
                    times <= 1
                        && waiting.contains(&id)
                        && told.contains(&format!("shows it, as {id}.")),
                    "{entry}"
                ),
                _ => panic!("{entry}"),
            }
            *endings.entry((entry["state"].to_string(), times)).or_default() += 1;
        }
        println!("{whole} pieces to a send: {endings:?}");
        assert_eq!(endings.values().sum::<usize>(), sends + 1);
    }
}
