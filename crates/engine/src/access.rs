//! Who is calling, and what they may do.

use std::{collections::BTreeSet, fmt};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::{Glob, GlobError, Secret};
use tidings_store::{StoreError, Token};

use crate::{Engine, Error, Result, check_name, select::SYSTEM_SOURCE};

/// The name of an agent that has not given one.
pub const DEFAULT_AGENT: &str = "agent";
pub(crate) const TOKEN_PREFIX: &str = "tdg_";
/// The characters after the prefix by which a token is looked up. The rest is the secret.
const ID_CHARS: usize = 12;

/// Something that a token may be allowed.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Can {
    Read,
    Push,
    Edit,
    Control,
    Shell,
    Approve,
    Act,
}

impl fmt::Display for Can {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// All that a token allows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub can: BTreeSet<Can>,
    /// Any if absent.
    pub consumer: Option<String>,
    /// Exact names or globs. All if absent.
    pub sources: Option<Vec<String>>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct TokenRow {
    pub name: String,
    #[serde(flatten)]
    pub grant: Grant,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
}

/// Who a caller is, and the bounds on it.
#[derive(Debug, Clone)]
pub struct Scope {
    /// The author of its edits, and the owner of its blocks.
    pub(crate) name: String,
    /// The only consumer that it may read as.
    pub(crate) consumer: Option<String>,
    /// Exact names or globs. A family name grants nothing here, since it would grow unnoticed.
    sources: Option<Vec<Glob>>,
    /// `None` for the operator, who may do everything.
    can: Option<BTreeSet<Can>>,
    /// The only tools that it may call.
    tools: Option<Vec<String>>,
    pub(crate) caller: Caller,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    Owner,
    /// One on the operator's own machine.
    Agent,
    Token,
}

impl Scope {
    /// Whoever can read the home folder.
    pub fn operator(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            consumer: None,
            sources: None,
            can: None,
            tools: None,
            caller: Caller::Owner,
        }
    }

    /// For a command that a job runs, which may do as much but is not the owner's own doing.
    pub fn for_an_agent(self) -> Self {
        Self { caller: Caller::Agent, ..self }
    }

    /// An agent on the operator's own machine, which has every tool.
    pub fn agent(
        name: &str,
        consumer: Option<String>,
        sources: Option<Vec<String>>,
    ) -> Result<Self> {
        check_name(name).map_err(Error::Invalid)?;
        let can = [Can::Read, Can::Edit, Can::Control, Can::Shell, Can::Act].into();
        Self::granted(name, Grant { can, consumer, sources }).map(Self::for_an_agent)
    }

    pub fn with_only(self, tools: Option<Vec<String>>) -> Self {
        Self { tools, ..self }
    }

    /// Within a job, nothing acts in the owner's name but the tools that the job names.
    pub fn within_a_job(mut self) -> Self {
        if let (Some(can), None) = (&mut self.can, &self.tools) {
            can.remove(&Can::Act);
        }
        self
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.as_ref().is_none_or(|tools| tools.iter().any(|tool| tool == name))
    }

    /// Fails unless it may read by other ways than tools, such as resources and events.
    pub fn require_free_reading(&self) -> Result<()> {
        match &self.tools {
            Some(tools) => Err(Error::Forbidden(format!(
                "this server has only the tools {}",
                tools.join(", ")
            ))),
            None => self.require(Can::Read),
        }
    }

    /// The bearer of a token.
    pub fn granted(name: &str, Grant { can, consumer, sources }: Grant) -> Result<Self> {
        let globs = sources.map(|sources| sources.iter().map(|source| Glob::new(source)).collect());
        let sources =
            globs.transpose().map_err(|error: GlobError| Error::Invalid(error.to_string()))?;
        Ok(Self {
            name: name.to_owned(),
            consumer,
            sources,
            can: Some(can),
            tools: None,
            caller: Caller::Token,
        })
    }

    pub fn can(&self, what: Can) -> bool {
        self.can.as_ref().is_none_or(|can| can.contains(&what))
    }

    pub fn require(&self, what: Can) -> Result<()> {
        if what == Can::Act && self.caller == Caller::Agent && !self.can(what) {
            return Err(Error::Forbidden(
                "a job acts only by the tools under its `tools`, or by `--tools` in its command"
                    .into(),
            ));
        }
        let refusal = || {
            Error::Forbidden(format!(
                "the token {} cannot {what}; that needs a token made with --can {what}",
                self.name
            ))
        };
        self.can(what).then_some(()).ok_or_else(refusal)
    }

    /// The operator in person, and not a job's command.
    pub fn is_owner(&self) -> bool {
        self.caller == Caller::Owner
    }

    pub fn is_operator(&self) -> bool {
        self.can.is_none()
    }

    pub fn require_operator(&self) -> Result<()> {
        self.is_operator()
            .then_some(())
            .ok_or_else(|| Error::Forbidden("this needs the operator token".into()))
    }

    pub(crate) fn admits(&self, source: &str) -> bool {
        let grants = |glob: &Glob| {
            glob.as_str() == source
                || (source != SYSTEM_SOURCE
                    && glob.as_str().contains(['*', '?', '['])
                    && glob.matches(source))
        };
        self.sources.as_ref().is_none_or(|globs| globs.iter().any(grants))
    }
}

/// A new random token.
pub fn generate() -> Result<Secret> {
    Ok(Secret::new(format!("{TOKEN_PREFIX}{}", random()?.to_hex())))
}

pub fn random() -> Result<blake3::Hash> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| StoreError::Failed(format!("no random numbers: {error}")))?;
    Ok(blake3::Hash::from_bytes(bytes))
}

impl Engine {
    /// Makes a token and stores its hash. The token itself is known only to the caller.
    pub async fn create_token(&self, name: &str, grant: Grant) -> Result<Secret> {
        [Some(name), grant.consumer.as_deref()]
            .into_iter()
            .flatten()
            .try_for_each(check_name)
            .map_err(Error::Invalid)?;
        for source in grant.sources.iter().flatten() {
            let alone = Grant { sources: Some(vec![source.clone()]), ..grant.clone() };
            if self.inbox(Scope::granted(name, alone)?).visible().next().is_none() {
                let known: Vec<&str> =
                    self.settings.sources.iter().map(|source| source.name.as_str()).collect();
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
            created_at: self.clock.now(),
        };
        if !self.store.add_token(token).await? {
            return Err(Error::Invalid(format!(
                "there is already a token named {name}; revoke it first, or pick another name"
            )));
        }
        Ok(secret)
    }

    pub async fn tokens(&self) -> Result<Vec<TokenRow>> {
        let row = |token: Token| {
            Ok(TokenRow {
                grant: grant_of(&token)?,
                name: token.name,
                created_at: token.created_at,
            })
        };
        self.store.tokens().await?.into_iter().map(row).collect()
    }

    /// Takes effect at the token's next request, on every node.
    pub async fn revoke_token(&self, name: &str) -> Result<()> {
        let unknown = || {
            Error::NotFound(format!(
                "there is no token named {name:?}; `tidings token list` shows them"
            ))
        };
        self.store.remove_token(name).await?.then_some(()).ok_or_else(unknown)
    }

    /// The caller that a token stands for, if it is valid.
    pub async fn authenticate(&self, operator: &Secret, presented: &str) -> Result<Option<Scope>> {
        // Comparing two `blake3::Hash`es takes constant time.
        let presented_hash = hash(presented);
        if presented_hash == hash(operator.expose()) {
            return Ok(Some(Scope::operator("operator")));
        }
        let Some(id) = id_of(presented) else { return Ok(None) };
        let token = self.store.token(id).await?.filter(|token| presented_hash == *token.hash);
        token.map(|token| Scope::granted(&token.name, grant_of(&token)?)).transpose()
    }
}

/// A token has 208 secret random bits, so a fast hash is as safe as a slow one.
fn hash(token: &str) -> blake3::Hash {
    blake3::hash(token.as_bytes())
}

fn id_of(token: &str) -> Option<&str> {
    token.strip_prefix(TOKEN_PREFIX)?.get(..ID_CHARS)
}

fn grant_of(token: &Token) -> Result<Grant> {
    Ok(serde_json::from_str(&token.access).map_err(StoreError::from)?)
}
