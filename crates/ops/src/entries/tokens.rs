//! The tokens for HTTP.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_engine::{
    Result,
    access::{Can, Grant, TokenRow},
    inbox::Operator,
};

use crate::{
    op::{
        Method::{Delete, Get, Post},
        Nothing, Op,
    },
    outcome::Outcome,
    words::{table, when},
};

pub(crate) fn ops() -> Vec<Op> {
    vec![
        Op::operators("create_token", "Make a token and show it, this once", create)
            .route(Post, "/api/tokens")
            .command("token create <name>")
            .by_a_person(),
        Op::operators("tokens", "List the tokens", list)
            .route(Get, "/api/tokens")
            .command("token list"),
        Op::operators("revoke_token", "End a token at once", revoke)
            .route(Delete, "/api/tokens/{name}")
            .command("token revoke <name>"),
    ]
}

/// An empty bound is refused rather than taken for none, since that would make the token wider.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Create {
    /// What to list and revoke it by.
    name: String,
    /// The only consumer that it may read as. Default any.
    consumer: Option<String>,
    /// The only sources that it sees: exact names or globs. Default all.
    sources: Option<Vec<String>>,
    /// Any of read, push, edit, control, shell, act and approve. Default read.
    can: Option<Vec<Can>>,
}

#[derive(Serialize, JsonSchema)]
struct Created {
    token: String,
}

async fn create(
    operator: Operator,
    Create { name, consumer, sources, can }: Create,
) -> Result<Created> {
    let can = can.unwrap_or_else(|| vec![Can::Read]).into_iter().collect();
    let token = operator.engine().create_token(&name, Grant { can, consumer, sources }).await?;
    Ok(Created { token: token.expose().to_owned() })
}

impl Outcome for Created {
    fn text(&self, _: &TimeZone) -> String {
        self.token.clone()
    }
}

#[derive(Serialize, JsonSchema)]
struct Tokens {
    tokens: Vec<TokenRow>,
}

async fn list(operator: Operator, _: Nothing) -> Result<Tokens> {
    Ok(Tokens { tokens: operator.engine().tokens().await? })
}

impl Outcome for Tokens {
    fn text(&self, zone: &TimeZone) -> String {
        let row = |TokenRow { name, grant, created_at }: &TokenRow| {
            [
                name.clone(),
                grant.can.iter().map(Can::to_string).collect::<Vec<_>>().join(","),
                grant.consumer.clone().unwrap_or_else(|| "any".into()),
                grant.sources.as_ref().map_or_else(|| "all".into(), |sources| sources.join(",")),
                when(*created_at, zone),
            ]
        };
        table(
            ["NAME", "CAN", "CONSUMER", "SOURCES", "CREATED"],
            self.tokens.iter().map(row),
            "There are no tokens.",
        )
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Revoke {
    /// As `token list` shows it.
    name: String,
}

#[derive(Serialize, JsonSchema)]
struct Revoked {
    revoked: String,
}

async fn revoke(operator: Operator, Revoke { name }: Revoke) -> Result<Revoked> {
    operator.engine().revoke_token(&name).await.map(|()| Revoked { revoked: name })
}

impl Outcome for Revoked {
    fn text(&self, _: &TimeZone) -> String {
        format!("Revoked {}.", self.revoked)
    }
}
