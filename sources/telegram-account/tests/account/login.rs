//! Logging in, and the file that keeps the login.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;
use tidings_core::SourceError;

use crate::{
    fake::{CODE, PHONE},
    srp::PASSWORD,
    support::Rig,
};

#[tokio::test]
async fn a_number_and_a_code_are_taken_as_people_type_them() {
    let rig = Rig::logged_out();
    let source = rig.source(json!({}));
    assert!(
        source
            .rehearse(None)
            .await
            .unwrap_err()
            .to_string()
            .ends_with("run: tidings login telegram")
    );

    let heard = rig.log_in(&["+44 (20) 7946-0000 ", "54321", " 123 45\r"]).await.unwrap();
    assert!(heard.starts_with("Clause 1.5") && heard.contains("That is not the code."), "{heard}");
    source.rehearse(None).await.unwrap();

    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let files = fs::read_dir(rig.logins()).unwrap().map(|file| mode(file.unwrap().path()));
    assert_eq!((mode(rig.logins()), files.collect()), (0o700, vec![0o600; 2]));
}

#[tokio::test]
async fn a_two_step_password_is_proved_and_may_be_mistyped() {
    let rig = Rig::logged_out();
    rig.telegram.with(|world| world.has_password = true);
    let heard = rig.log_in(&[PHONE, CODE, "open barley", PASSWORD]).await.unwrap();
    assert!(heard.contains("(hidden) The account's two-step password (hint: a cave)"), "{heard}");
    assert!(heard.contains("That is not the password."));
    rig.source(json!({})).rehearse(None).await.unwrap();
}

#[tokio::test]
async fn a_login_that_fails_leaves_the_earlier_one() {
    let rig = Rig::new().await;
    for (answers, cause) in [
        (&["12"][..], "no phone number"),
        (&[PHONE], "the input ended"),
        (&[PHONE, "1", "2", "3", CODE], "the code was wrong"),
    ] {
        let error = rig.log_in(answers).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    rig.telegram.refuse("auth.sendCode", 400, "API_ID_INVALID");
    assert!(rig.log_in(&[PHONE]).await.unwrap_err().to_string().contains("api_id and api_hash"));
    rig.source(json!({})).rehearse(None).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_login_is_never_on_two_connections() {
    let rig = Rig::new().await;
    let (first, second) = (rig.source(json!({})), rig.source(json!({})));
    first.fetch(None, 1).await.unwrap();
    rig.telegram.take_calls();
    let Err(SourceError::Retry(cause)) = second.rehearse(None).await else { panic!("it got in") };
    assert!(cause.contains("another process") && rig.telegram.take_calls().is_empty(), "{cause}");
    first.close().await;
    second.rehearse(None).await.unwrap();
}
