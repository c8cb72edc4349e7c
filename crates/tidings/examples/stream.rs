//! A stream of one's own, with an owner, a block for each sensor, a tool, and a say in edits.

use std::{error::Error, time::Duration};

use tidings::{
    Batch, Block, BlockCache, Feedback, Notification, Outcome, Permission, Registration, Sink,
    SourceError, Stream, Tidings, json,
};
use tokio::sync::watch;

/// Keeps every reading, so that a cursor can be the number of those delivered.
#[derive(Default)]
struct Sensors {
    readings: watch::Sender<Vec<(&'static str, f64)>>,
    blocks: BlockCache,
}

impl Stream for Sensors {
    async fn run(&self, cursor: Option<&str>, sink: Sink<'_>) -> Result<(), SourceError> {
        let lost = |error: &dyn Error| SourceError::Retry(error.to_string());
        let mut readings = self.readings.subscribe();
        sink.alive().await?;
        for number in cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(0_usize).. {
            let (room, degrees) =
                readings.wait_for(|all| all.len() > number).await.map_err(|error| lost(&error))?
                    [number];
            let limits = async || {
                Block::builder(room)
                    .schema(json!({"type": "map", "fields": [{"name": "alarm_above", "type": "number"}]}))
                    .content(json!({"alarm_above": 30}))
                    .permission(Permission::ReadWrite)
                    .build()
            };
            let limits =
                self.blocks.get_or_create(room, limits).await.map_err(|error| lost(&error))?;
            let reading = Notification::new(format!("{room}: {degrees} °C"))
                .id(number.to_string())
                .origin(room)
                .block(&limits);
            sink.commit(Batch::new([reading]).cursor(number + 1)).await?;
        }
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments = json!({"properties": {"room": {"type": "string"}}, "required": ["room"]});
    let sensors = Registration::stream("sensors", Sensors::default())
        .owner("caretaker")
        .tool("open_window", "Air a room.", arguments, async |arguments| {
            Ok(json!({"opened": arguments["room"]}))
        })
        .review_edits(async |room, _author, _content| match room.as_str() {
            "cellar" => Feedback::Rejected("the cellar's limits are fixed".into()),
            _ => Feedback::Applied,
        });
    let home = tempfile::tempdir()?;
    let tidings = Tidings::builder(home.path()).register(sensors).open().await?;
    let (running, mut arrivals) = (tidings.run(), tidings.subscribe("sensors").await?);

    let sensors = tidings.registered::<Sensors>("sensors").ok_or("they are not registered")?;
    sensors.readings.send_modify(|all| all.extend([("attic", 34.5), ("cellar", 11.0)]));
    assert_eq!(arrivals.next().await?.content, "attic: 34.5 °C");
    assert_eq!(arrivals.next().await?.metadata["origin"], "cellar");

    let caretaker = tidings.agent("caretaker")?;
    let delivery = caretaker.poll(Duration::ZERO).await?;
    println!("{delivery}");
    assert!(delivery.messages().len() == 2 && delivery.to_string().contains("alarm_above"));
    delivery.acknowledge().await?;
    assert_eq!(
        caretaker.call("open_window", json!({"room": "attic"})).await?["result"]["opened"],
        "attic"
    );

    for (room, limit, is_taken) in
        [("attic", "36", true), ("attic", "\"warm\"", false), ("cellar", "36", false)]
    {
        let mut limits = caretaker.load_block(&format!("@sensors/{room}")).await?;
        limits.content = format!("{{\"alarm_above\": {limit}}}");
        assert_eq!(matches!(caretaker.save(&limits).await?, Outcome::Applied { .. }), is_taken);
    }

    tidings.pause("sensors").await?;
    assert!(tidings.source("sensors").await?.is_paused);
    sensors.readings.send_modify(|all| all.push(("attic", 29.0)));
    tidings.resume("sensors").await?;
    assert_eq!(arrivals.next().await?.content, "attic: 29 °C");
    running.stop(Duration::from_secs(5)).await;
    Ok(())
}

#[test]
fn it_runs() -> Result<(), Box<dyn Error>> {
    main()
}
