//! The fake refuses any post that is too long, could notify someone, or would preview a link.

use tidings_core::{SourceError, chat::PLACE_KEY};
use tidings_fake_discord::{ADA, GENERAL};

use crate::support::{Rig, mention};

#[tokio::test]
async fn an_answer_goes_where_it_was_asked_in_pieces_and_is_not_heard_again() {
    let rig = Rig::start().await;
    rig.sync().await;
    let places = rig.discord.with(|it| [GENERAL, it.open_thread(GENERAL, "help"), it.direct(ADA)]);
    for place in places {
        rig.discord.post(place, ADA, &mention("hello"));
    }
    let voice = rig.build().unwrap().chat.unwrap().voice;
    let answer = format!("@everyone {}", "word ".repeat(500));
    for question in rig.sync().await.live {
        let place = question.metadata[PLACE_KEY].as_str().unwrap();
        voice.check_place(place).unwrap();
        for piece in voice.split(&answer) {
            voice.say(place, &piece).await.unwrap();
        }
    }
    let (posted_to, pieces): (Vec<_>, Vec<_>) = rig.discord.with(|it| it.said.drain(..).unzip());
    assert_eq!(posted_to, places.map(|place| [place; 2]).concat());
    assert_eq!(pieces[..2].join(" "), answer.trim_end());
    let contents = rig.sync().await;
    assert_eq!((contents.live.len(), contents.records.len()), (3, 0));
}

#[tokio::test]
async fn a_place_that_cannot_be_posted_to_says_why() {
    let rig = Rig::start().await;
    let voice = rig.build().unwrap().chat.unwrap().voice;
    for place in ["#general", "2024", &format!("{GENERAL}/typing")] {
        assert!(voice.check_place(place).unwrap_err().contains("Copy Channel ID"));
        assert!(matches!(voice.say(place, "hello").await, Err(SourceError::Fix { .. })));
    }
    assert_eq!(rig.discord.take_paths().len(), 0);
    rig.discord.with(|world| world.hidden.insert(GENERAL));
    let refused = voice.say(&GENERAL.to_string(), "hello").await.unwrap_err();
    assert!(refused.to_string().contains("Missing Access; give the bot View Channel"));
}
