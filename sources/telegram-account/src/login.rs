//! `tidings login`: a phone number, the code that Telegram sends, and a two-step password if any.

use async_trait::async_trait;
use grammers_crypto::two_factor_auth::{calculate_2fa, check_p_and_g};
use grammers_mtsender::RpcError;
use grammers_tl_types::{
    enums::{
        self, PasswordKdfAlgo,
        auth::{Authorization, SentCode, SentCodeType},
    },
    functions::{account::GetPassword, auth},
    types,
};
use tidings_core::{Login, Person, Secret, SourceError, text::one_line};

use crate::{
    api::{Api, Failure},
    source::{Account, Settings},
};

/// For the code, and again for the password.
const TRIES: usize = 3;
const TERMS: &str = "Clause 1.5 of Telegram's API terms restricts the use of its data with AI. \
    Read it first: https://core.telegram.org/api/terms";

#[async_trait]
impl Login for Account {
    async fn log_in(&self, person: &dyn Person) -> Result<(), SourceError> {
        person.tell(TERMS);
        let question = "The account's phone number, with its country code:";
        let mut phone = person.ask(question).await?.ok_or_else(unanswered)?;
        phone.retain(|character| character.is_ascii_digit());

        let mut api = Api::open(&self.settings, None);
        let authorization = match send_code(&mut api, &self.settings, &phone).await? {
            SentCode::Code(sent) => enter_code(&api, person, phone, sent).await?,
            SentCode::Success(success) => success.authorization,
            SentCode::PaymentRequired(_) => return Err(needs_app("wants a payment for the code")),
        };
        let Authorization::Authorization(authorization) = authorization else {
            return Err(needs_app("has no account for that number"));
        };
        let key = api.key().ok_or_else(|| try_again("the connection has lost its key"))?;
        self.settings.session.replace(authorization.user.id(), key)
    }
}

async fn send_code(
    api: &mut Api,
    settings: &Settings,
    phone: &str,
) -> Result<SentCode, SourceError> {
    let by_default_ways = types::CodeSettings {
        allow_flashcall: false,
        current_number: false,
        allow_app_hash: false,
        allow_missed_call: false,
        allow_firebase: false,
        unknown_number: false,
        logout_tokens: None,
        token: None,
        app_sandbox: None,
    };
    let request = auth::SendCode {
        phone_number: phone.into(),
        api_id: settings.api_id,
        api_hash: settings.api_hash.expose().trim().into(),
        settings: by_default_ways.into(),
    };
    let sent = match api.call(request.clone()).await {
        Err(Failure { refusal: Some(RpcError { code: 303, value: Some(home), .. }), .. }) => {
            api.data_centre = home.cast_signed();
            api.call(request).await
        }
        sent => sent,
    };
    sent.map_err(|failure| match failure.is("PHONE_NUMBER_INVALID") {
        true => try_again("Telegram takes that for no phone number; write it as +44 20 7946 0000"),
        false => failure.into(),
    })
}

async fn enter_code(
    api: &Api,
    person: &dyn Person,
    phone: String,
    sent: types::auth::SentCode,
) -> Result<Authorization, SourceError> {
    let way = match sent.r#type {
        SentCodeType::App(_) => "to the Telegram app on your other devices",
        SentCodeType::EmailCode(_) => "by mail",
        SentCodeType::SetUpEmailRequired(_) => return Err(needs_app("wants a login address")),
        _ => "to your phone",
    };
    for _ in 0..TRIES {
        let question = format!("The code that Telegram has sent {way}:");
        let mut code = person.ask(&question).await?.ok_or_else(unanswered)?;
        // Some codes are words, whose spaces count.
        if !code.contains(char::is_alphabetic) {
            code.retain(|character| character.is_ascii_digit());
        }
        let request = auth::SignIn {
            phone_number: phone.clone(),
            phone_code_hash: sent.phone_code_hash.clone(),
            phone_code: Some(code.trim().into()),
            email_verification: None,
        };
        match api.call(request).await {
            Err(failure) if failure.is("SESSION_PASSWORD_NEEDED") => {
                return enter_password(api, person).await;
            }
            Err(failure) if failure.is("PHONE_CODE_EXPIRED") => {
                return Err(try_again("the code has expired"));
            }
            Err(failure) if failure.is("PHONE_CODE_*") => person.tell("That is not the code."),
            outcome => return Ok(outcome?),
        }
    }
    Err(try_again("the code was wrong"))
}

async fn enter_password(api: &Api, person: &dyn Person) -> Result<Authorization, SourceError> {
    let mut challenge = challenge(api).await?;
    let hint = challenge.hint.take().map(|hint| format!(" (hint: {})", one_line(&hint)));
    let question = format!("The account's two-step password{}:", hint.unwrap_or_default());
    for _ in 0..TRIES {
        let password = person.ask_secret(&question).await?.ok_or_else(unanswered)?;
        // A challenge serves once, and may lapse while a person types.
        let challenge = self::challenge(api).await?;
        let proof = tokio::task::spawn_blocking(move || prove(challenge, &password)).await;
        let proof = proof.ok().flatten();
        let password = proof.ok_or_else(|| try_again("Telegram's password check is unusable"))?;
        match api.call(auth::CheckPassword { password }).await {
            Err(failure) if failure.is("PASSWORD_HASH_INVALID") => {
                person.tell("That is not the password.");
            }
            outcome => return Ok(outcome?),
        }
    }
    Err(try_again("the password was wrong"))
}

async fn challenge(api: &Api) -> Result<types::account::Password, Failure> {
    Ok(api.call(GetPassword {}).await?.into())
}

/// Shows by SRP that the password is known, without sending it.
fn prove(
    challenge: types::account::Password,
    password: &Secret,
) -> Option<enums::InputCheckPasswordSrp> {
    let PasswordKdfAlgo::Sha256Sha256Pbkdf2Hmacsha512iter100000Sha256ModPow(group) =
        challenge.current_algo?
    else {
        return None;
    };
    let theirs = challenge.srp_b.filter(|theirs| theirs.len() <= 256)?;
    if !(2..=7).contains(&group.g) || !check_p_and_g(&group.p, &group.g) {
        return None;
    }
    let mut ours = vec![0; 256];
    getrandom::fill(&mut ours).ok()?;
    let password = password.expose();
    let (m1, a) =
        calculate_2fa(&group.salt1, &group.salt2, &group.p, &group.g, theirs, ours, password);
    let srp_id = challenge.srp_id?;
    Some(types::InputCheckPasswordSrp { srp_id, a: a.into(), m1: m1.into() }.into())
}

fn unanswered() -> SourceError {
    try_again("the input ended before the login did")
}

fn try_again(cause: &str) -> SourceError {
    SourceError::Fix { cause: cause.into(), remedy: "start the login again".into() }
}

fn needs_app(what: &str) -> SourceError {
    SourceError::Fix {
        cause: format!("Telegram {what}"),
        remedy: "log in with one of Telegram's own apps first".into(),
    }
}
