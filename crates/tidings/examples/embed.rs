//! An inbox in a program: a rule, a push, an agent that reads, and its memory.

use std::{error::Error, time::Duration};

use tidings::{Block, ErrorKind, Notification, Outcome, Priority, Tidings, json};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let home = tempfile::tempdir()?;
    let ci = json!({"type": "push", "target": "ada", "deny": {"branch": "scratch/*"}});
    let tidings = Tidings::builder(home.path()).source("ci", ci).open().await?;

    let failure = |branch: &str| Notification::new("The build is red").metadata("branch", branch);
    let counts = tidings
        .push("ci", [failure("main").priority(Priority::High), failure("scratch/try")])
        .await?;
    assert_eq!((counts.ingested, counts.dropped), (1, 1));

    let ada = tidings.agent("ada")?;
    let delivery = ada.poll(Duration::ZERO).await?;
    println!("{delivery}");
    assert_eq!(delivery.messages()[0].metadata["branch"], "main");
    delivery.acknowledge().await?;

    let missing = ada.load_block("memory").await.map_err(|error| error.kind());
    assert_eq!(missing, Err(ErrorKind::NotFound));
    let memory = Block::builder("memory").content("Main is red.").pinned().build()?;
    assert_eq!(ada.create_block(&memory).await?, Outcome::Applied { version: 1 });
    assert_eq!(ada.call("context", json!({})).await?["blocks"][0]["content"], "Main is red.");
    Ok(())
}

#[test]
fn it_runs() -> Result<(), Box<dyn Error>> {
    main()
}
