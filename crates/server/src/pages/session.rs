//! Who is signed in.
//!
//! The store holds only hashes, keyed by the operator token. So a session lasts across restarts and
//! nodes, and a new operator token ends them all.

use std::time::Duration;

use axum::http::{HeaderMap, header};
use tidings_core::{Note, Secret};
use tidings_engine::{Engine, access, notebook::Notebook};

use crate::{http::error::Result, site::Site};

const NOTES: &str = "pages";
const LINK_LASTS: Duration = Duration::from_mins(10);
const SESSION_LASTS: Duration = Duration::from_hours(14 * 24);
const FLASH_LASTS: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub(super) struct Session {
    notes: Notebook,
    key: String,
    /// What each of its forms carries. A page on another site cannot know it.
    pub(super) csrf: blake3::Hash,
    has_flash: bool,
}

fn digest(operator: &Secret, purpose: &str, secret: &str) -> blake3::Hash {
    let key = blake3::hash(operator.expose().as_bytes());
    blake3::keyed_hash(key.as_bytes(), format!("{purpose} {secret}").as_bytes())
}

/// Browsers share cookies between ports, so two homes on one machine need two names.
fn cookie_name(site: &Site) -> String {
    format!("tidings_{}", &digest(&site.operator_token, "cookie", "").to_hex()[..8])
}

/// An address that signs a browser in, once, within ten minutes. `base` is the daemon's.
pub async fn sign_in_link(
    engine: &Engine,
    operator: &Secret,
    base: &str,
) -> tidings_engine::Result<String> {
    let code = access::random()?.to_hex()[..32].to_owned();
    let note = Note::new(digest(operator, "link", &code).to_string(), "", LINK_LASTS);
    engine.notebook(NOTES).write(note).await?;
    Ok(format!("{base}/sources/sign-in?code={code}"))
}

/// Whether the code is that of a link that has not been used. It has been now.
pub(super) async fn use_link(site: &Site, code: &str) -> Result<bool> {
    let key = digest(&site.operator_token, "link", code).to_string();
    Ok(site.engine.notebook(NOTES).take(key).await?.is_some())
}

impl Session {
    /// Returns the cookie to set.
    pub(super) async fn begin(site: &Site, headers: &HeaderMap) -> Result<String> {
        let secret = access::random()?.to_hex();
        let key = digest(&site.operator_token, "session", &secret).to_string();
        site.engine.notebook(NOTES).write(Note::new(key, "", SESSION_LASTS)).await?;
        let is_behind_tls =
            headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        Ok(format!(
            "{}={secret}; Path=/sources; Max-Age={}; HttpOnly; SameSite=Strict{}",
            cookie_name(site),
            SESSION_LASTS.as_secs(),
            if is_behind_tls { "; Secure" } else { "" }
        ))
    }

    pub(super) async fn end(&self) -> Result<()> {
        Ok(self.notes.take(self.key.clone()).await.map(drop)?)
    }

    pub(super) async fn find(site: &Site, headers: &HeaderMap) -> Result<Option<Self>> {
        let name = cookie_name(site);
        let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        let mut cookies =
            lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
        let Some((_, secret)) = cookies.find(|(given, _)| *given == name) else { return Ok(None) };

        let (notes, key) = (
            site.engine.notebook(NOTES),
            digest(&site.operator_token, "session", secret).to_string(),
        );
        let found = notes.read(vec![key.clone(), flash_key(&key)]).await?;
        let csrf = digest(&site.operator_token, "form", secret);
        Ok(found.contains_key(&key).then(|| Self { has_flash: found.len() > 1, notes, key, csrf }))
    }

    /// Leaves a line for the next page to show.
    pub(super) async fn flash(&self, line: String) -> Result<()> {
        let note = Note::new(flash_key(&self.key), line, FLASH_LASTS);
        Ok(self.notes.write(note).await?)
    }

    pub(super) async fn take_flash(&self) -> Result<Option<String>> {
        Ok(if self.has_flash { self.notes.take(flash_key(&self.key)).await? } else { None })
    }
}

fn flash_key(session: &str) -> String {
    format!("{session} flash")
}
