//! Who is calling, and what they may do.

use std::{collections::BTreeSet, fmt, str::FromStr, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tidings_core::{Glob, Secret};
use tidings_engine::{
    Engine, Error, Result, check_name,
    inbox::{Inbox, Scope},
};
use tidings_store::{StoreError, Token};

const PREFIX: &str = "tdg_";
/// The characters after the prefix by which a token is looked up. The rest is the secret.
const ID_CHARS: usize = 12;

/// Something that a token may be allowed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Can {
    Read,
    Push,
    Edit,
    Control,
    Shell,
    Approve,
}

impl FromStr for Can {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(text.trim().to_lowercase().into())
    }
}

impl fmt::Display for Can {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// All that a token allows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub can: BTreeSet<Can>,
    /// Any if absent.
    pub consumer: Option<String>,
    /// Exact names or globs. All if absent.
    pub sources: Option<Vec<String>>,
}

#[derive(Debug, Clone, Serialize)]
pub struct TokenRow {
    pub name: String,
    #[serde(flatten)]
    pub grant: Grant,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone)]
pub struct Caller {
    /// `None` for the operator, who may do everything.
    can: Option<BTreeSet<Can>>,
    scope: Arc<Scope>,
}

impl Caller {
    /// Whoever can read the home folder. `consumer` is the only one it will read as, if given.
    pub fn operator(name: &str, consumer: Option<String>) -> Self {
        Self {
            can: None,
            scope: Arc::new(Scope { name: name.to_owned(), consumer, sources: None }),
        }
    }

    /// A caller that may do and see nothing.
    pub(crate) fn anonymous() -> Self {
        let scope = Scope { name: "anonymous".into(), consumer: None, sources: Some(Vec::new()) };
        Self { can: Some(BTreeSet::new()), scope: Arc::new(scope) }
    }

    fn of_token(name: &str, Grant { can, consumer, sources }: Grant) -> Result<Self> {
        let globs = sources.map(|sources| sources.iter().map(|source| Glob::new(source)).collect());
        let sources = globs
            .transpose()
            .map_err(|error: tidings_core::GlobError| Error::Invalid(error.to_string()))?;
        Ok(Self {
            can: Some(can),
            scope: Arc::new(Scope { name: name.to_owned(), consumer, sources }),
        })
    }

    pub fn is_operator(&self) -> bool {
        self.can.is_none()
    }

    pub fn can(&self, what: Can) -> bool {
        self.can.as_ref().is_none_or(|can| can.contains(&what))
    }

    pub(crate) fn require(&self, what: Can) -> Result<()> {
        let refusal = || {
            Error::Forbidden(format!(
                "the token {} cannot {what}; that needs a token made with --can {what}",
                self.scope.name
            ))
        };
        self.can(what).then_some(()).ok_or_else(refusal)
    }

    /// The inbox as this caller sees it. `client` is the program that it says it is using.
    pub fn inbox(&self, engine: &Engine, client: Option<&str>) -> Inbox {
        let reader = client.map_or_else(
            || self.scope.name.clone(),
            |client| format!("{client} ({})", self.scope.name),
        );
        engine.inbox(self.scope.clone(), reader)
    }
}

/// A new random token.
pub fn generate() -> Result<Secret> {
    Ok(Secret::new(format!("{PREFIX}{}", random()?.to_hex())))
}

pub(crate) fn random() -> Result<blake3::Hash> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| StoreError::Failed(format!("no random numbers: {error}")))?;
    Ok(blake3::Hash::from_bytes(bytes))
}

/// Makes a token and stores its hash. The token itself is known only to the caller.
pub async fn create(engine: &Engine, name: &str, grant: Grant) -> Result<Secret> {
    [Some(name), grant.consumer.as_deref()]
        .into_iter()
        .flatten()
        .try_for_each(check_name)
        .map_err(Error::Invalid)?;
    for source in grant.sources.iter().flatten() {
        let alone = Grant { sources: Some(vec![source.clone()]), ..grant.clone() };
        if Caller::of_token(name, alone)?.inbox(engine, None).visible().next().is_none() {
            let known: Vec<&str> =
                engine.settings().sources.iter().map(|source| source.name.as_str()).collect();
            let problem = format!(
                "{source:?} is neither the exact name of a source nor a glob that matches one"
            );
            return Err(Error::Invalid(format!(
                "{problem}; the sources are: {}",
                known.join(", ")
            )));
        }
    }
    let secret = generate()?;
    let token = Token {
        name: name.to_owned(),
        id: id_of(secret.expose()).unwrap_or_default().to_owned(),
        hash: hash(secret.expose()).as_bytes().to_vec(),
        access: serde_json::to_string(&grant).map_err(StoreError::from)?,
        created_at: engine.clock().now(),
    };
    if !engine.store().add_token(token).await? {
        return Err(Error::Invalid(format!(
            "there is already a token named {name}; revoke it first, or pick another name"
        )));
    }
    Ok(secret)
}

pub async fn list(engine: &Engine) -> Result<Vec<TokenRow>> {
    let row = |token: Token| {
        Ok(TokenRow { grant: grant_of(&token)?, name: token.name, created_at: token.created_at })
    };
    engine.store().tokens().await?.into_iter().map(row).collect()
}

/// Takes effect at the token's next request, on every node.
pub async fn revoke(engine: &Engine, name: &str) -> Result<()> {
    let unknown = || {
        Error::NotFound(format!(
            "there is no token named {name:?}; `tidings token list` shows them"
        ))
    };
    engine.store().remove_token(name).await?.then_some(()).ok_or_else(unknown)
}

/// The caller that a token stands for, if it is valid.
pub(crate) async fn authenticate(
    engine: &Engine,
    operator: &Secret,
    presented: &str,
) -> Result<Option<Caller>> {
    // Comparing two `blake3::Hash`es takes constant time.
    let presented_hash = hash(presented);
    if presented_hash == hash(operator.expose()) {
        return Ok(Some(Caller::operator("operator", None)));
    }
    let Some(id) = id_of(presented) else { return Ok(None) };
    let token = engine.store().token(id).await?.filter(|token| presented_hash == *token.hash);
    token.map(|token| Caller::of_token(&token.name, grant_of(&token)?)).transpose()
}

/// A token has 208 secret random bits, so a fast hash is as safe as a slow one.
fn hash(token: &str) -> blake3::Hash {
    blake3::hash(token.as_bytes())
}

fn id_of(token: &str) -> Option<&str> {
    token.strip_prefix(PREFIX)?.get(..ID_CHARS)
}

fn grant_of(token: &Token) -> Result<Grant> {
    Ok(serde_json::from_str(&token.access).map_err(StoreError::from)?)
}
