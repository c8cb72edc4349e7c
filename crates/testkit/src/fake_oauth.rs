//! An OAuth provider that is as strict as Google and Microsoft are said to be, and a person to use it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard},
};

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::json;
use sha2::{Digest, Sha256};
use tidings_core::{Person, Secret, SourceError};
use tidings_io::{
    http::{self, Client, Limits, Url},
    tls::Trust,
};

use crate::fake_http::{Answer, FakeHttp, Reply, Request};

/// Serves a consent page that needs no click, a token service, and token introspection.
pub struct FakeOAuth {
    pub http: FakeHttp,
    pub provider: Arc<Mutex<Provider>>,
}

/// The server's state, which a test changes at any time through [`FakeOAuth::provider`].
#[derive(Default)]
pub struct Provider {
    /// Who signs in, if not the account that the client suggests.
    pub signs_in: Option<String>,
    pub denies_consent: bool,
    /// Each refresh token works once, and comes back as a new one.
    pub rotates: bool,
    pub is_down: bool,
    pub refreshes: usize,
    pub access_tokens: HashMap<String, Access>,
    pub refresh_tokens: HashMap<String, Access>,
    /// The query of the consent page, by the code that it gave.
    codes: HashMap<String, BTreeMap<String, String>>,
    issued: usize,
}

#[derive(Clone)]
pub struct Access {
    pub account: String,
    pub scope: String,
}

impl FakeOAuth {
    pub const CLIENT_ID: &str = "1234.apps.example";
    /// It needs escaping in a form.
    pub const CLIENT_SECRET: &str = "s3cret&more=+";

    pub async fn start() -> Self {
        let provider = Arc::<Mutex<Provider>>::default();
        let shared = provider.clone();
        let answer = move |request: &Request| {
            let reply = shared.lock().unwrap().reply(request);
            reply.map_or_else(|| Answer::Unexpected("it breaks the protocol".into()), Answer::from)
        };
        Self { http: FakeHttp::start(answer).await, provider }
    }

    /// The keys of a source that logs in here.
    pub fn settings(&self) -> serde_json::Value {
        let url = self.http.url();
        json!({
            "client_id": Self::CLIENT_ID, "client_secret": Self::CLIENT_SECRET,
            "auth_url": format!("{url}/consent"), "token_url": format!("{url}/token"),
        })
    }

    pub fn provider(&self) -> MutexGuard<'_, Provider> {
        self.provider.lock().unwrap()
    }
}

impl Provider {
    fn reply(&mut self, request: &Request) -> Option<Reply> {
        match (&*request.method, &*request.path) {
            ("GET", "/consent") => self.consent(&request.query),
            ("POST", "/token") if self.is_down => Some(Reply::new(503, "down")),
            ("POST", "/token") => self.token(&request.form()),
            ("POST", "/introspect") => {
                let access = self.access_tokens.get(request.form().get("token")?);
                let email = access.map_or("nobody", |access| &access.account);
                let active = access.is_some().to_string();
                Some(Reply::json(200, &json!({"active": active, "email": email})))
            }
            _ => None,
        }
    }

    fn consent(&mut self, query: &BTreeMap<String, String>) -> Option<Reply> {
        let mut back = Url::parse(query.get("redirect_uri")?).ok()?;
        let is_sound = query.get("client_id")? == FakeOAuth::CLIENT_ID
            && query.get("response_type")? == "code"
            && query.get("code_challenge_method")? == "S256"
            && ["127.0.0.1", "localhost"].contains(&back.host_str()?);
        let code = self.fresh("4/code");
        let (key, value) =
            if self.denies_consent { ("error", "access_denied") } else { ("code", &*code) };
        back.query_pairs_mut().append_pair("state", query.get("state")?).append_pair(key, value);
        self.codes.insert(code, query.clone());
        is_sound.then(|| Reply::new(302, "").header("location", back))
    }

    fn token(&mut self, form: &BTreeMap<String, String>) -> Option<Reply> {
        let refusal = |status, error| Some(Reply::json(status, &json!({"error": error})));
        if form.get("client_id")? != FakeOAuth::CLIENT_ID
            || form.get("client_secret").is_some_and(|secret| secret != FakeOAuth::CLIENT_SECRET)
        {
            return refusal(401, "invalid_client");
        }
        let (access, lasts) = match form.get("grant_type")?.as_str() {
            "authorization_code" => {
                let Some(asked) = self.codes.remove(form.get("code")?) else {
                    return refusal(400, "invalid_grant");
                };
                let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(form.get("code_verifier")?));
                let is_same_client = *asked.get("code_challenge")? == challenge
                    && asked.get("redirect_uri") == form.get("redirect_uri");
                let scope = asked.get("scope").filter(|_| is_same_client)?.clone();
                let lasts = scope.contains("offline_access")
                    || asked.get("access_type").is_some_and(|kind| kind == "offline");
                let account = self.signs_in.as_ref().or(asked.get("login_hint"))?.clone();
                (Access { account, scope }, lasts)
            }
            "refresh_token" => {
                let token = form.get("refresh_token")?;
                let Some(access) = self.refresh_tokens.get(token).cloned() else {
                    return refusal(400, "invalid_grant");
                };
                // Only Microsoft's scopes have this one.
                if access.scope.contains("offline_access")
                    && form.get("scope") != Some(&access.scope)
                {
                    return refusal(400, "invalid_request");
                }
                self.refreshes += 1;
                if self.rotates {
                    self.refresh_tokens.remove(token);
                }
                (access, self.rotates)
            }
            _ => return None,
        };
        let token = self.fresh("access-token");
        let mut reply = json!({"access_token": token, "token_type": "Bearer", "expires_in": 3599});
        self.access_tokens.insert(token, access.clone());
        if lasts {
            let token = self.fresh("1//refresh-token");
            reply["refresh_token"] = token.as_str().into();
            self.refresh_tokens.insert(token, access);
        }
        Some(Reply::json(200, &reply))
    }

    fn fresh(&mut self, kind: &str) -> String {
        self.issued += 1;
        format!("{kind}-{}", self.issued)
    }
}

/// Someone who opens the page that they are sent to.
#[derive(Default)]
pub struct Visitor {
    /// Their browser is on another machine, so they paste the address that it ends on.
    is_remote: bool,
    /// A redirect of another login comes first, by the same way as the real one.
    meets_forgery: Mutex<bool>,
    page: Mutex<String>,
}

impl Visitor {
    pub fn local() -> Self {
        Self::default()
    }

    pub fn remote() -> Self {
        Self { is_remote: true, ..Self::default() }
    }

    pub fn after_a_forgery(self) -> Self {
        Self { meets_forgery: true.into(), ..self }
    }

    /// The last address that they were sent to.
    pub fn page(&self) -> Url {
        self.page.lock().unwrap().parse().unwrap()
    }
}

async fn visit(url: Url) -> http::Reply {
    let limits = Limits { deadline: std::time::Duration::from_mins(1), reply_bytes: 1 << 20 };
    Client::new(Trust::default(), limits).send(http::Request::get(url)).await.unwrap()
}

#[async_trait]
impl Person for Visitor {
    fn tell(&self, _text: &str) {}

    fn send_to(&self, url: &str) {
        url.clone_into(&mut self.page.lock().unwrap());
    }

    async fn ask(&self, _question: &str) -> Result<Option<String>, SourceError> {
        let real: Url = visit(self.page()).await.header("location").unwrap().parse().unwrap();
        let meets_forgery = std::mem::take(&mut *self.meets_forgery.lock().unwrap());
        let forged = meets_forgery.then(|| real.join("?state=other&code=forged").unwrap());
        if self.is_remote {
            return Ok(Some(format!(" {} ", forged.unwrap_or(real))));
        }
        if let Some(forged) = forged {
            assert_eq!(visit(forged).await.status, 400);
        }
        assert_eq!(visit(real).await.status, 200);
        Ok(None)
    }

    async fn ask_secret(&self, question: &str) -> Result<Option<Secret>, SourceError> {
        panic!("an OAuth login asked for a secret: {question}")
    }
}
