//! `tidings token`.

use anyhow::Result;
use serde_json::json;
use tidings_engine::Engine;
use tidings_server::access::{self, Can, Grant, TokenRow};

use crate::{
    cli::Token,
    output::{Output, table, when},
};

pub(super) async fn run(command: Token, engine: &Engine, out: Output) -> Result<()> {
    match command {
        Token::Create { name, consumer, sources, can } => {
            let token = access::create(
                engine,
                &name,
                Grant { can: can.into_iter().collect(), consumer, sources },
            )
            .await?;
            out.print(json!({"token": token.expose()}), token.expose())
        }
        Token::List => {
            let tokens = access::list(engine).await?;
            let row = |TokenRow { name, grant, created_at }: &TokenRow| {
                [
                    name.clone(),
                    grant.can.iter().map(Can::to_string).collect::<Vec<_>>().join(","),
                    grant.consumer.clone().unwrap_or_else(|| "any".into()),
                    grant
                        .sources
                        .as_ref()
                        .map_or_else(|| "all".into(), |sources| sources.join(",")),
                    when(*created_at, &engine.settings().zone),
                ]
            };
            let text = table(
                ["NAME", "CAN", "CONSUMER", "SOURCES", "CREATED"],
                tokens.iter().map(row),
                "There are no tokens.",
            );
            out.print(json!({"tokens": tokens}), text)
        }
        Token::Revoke { name } => {
            access::revoke(engine, &name).await?;
            out.print(json!({"revoked": name}), format!("Revoked {name}."))
        }
    }
}
