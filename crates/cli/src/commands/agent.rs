//! `tidings mcp` and `tidings tool`, in which the caller is an agent.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use tidings_config::layers;
use tidings_engine::{
    Engine, Error,
    access::{DEFAULT_AGENT, Scope},
    daemon::Daemon,
};
use tidings_ops::{outcome::Reply, table};
use tidings_server::mcp;

use super::connect::Client;
use crate::{
    door::{CommandLine, is_in_job},
    output::Output,
};

#[derive(Args)]
pub(crate) struct Agent {
    /// The agent's name: the author of its edits, and the owner of its blocks
    #[arg(id = "as", long = "as", value_name = "NAME", default_value = DEFAULT_AGENT)]
    name: String,
    /// The only consumer that it may read as
    #[arg(long, env = "TIDINGS_CONSUMER")]
    consumer: Option<String>,
}

impl Agent {
    /// A client that a job starts may bring the owner's own set-up, and must still read as that job.
    fn scope(self) -> tidings_engine::Result<Scope> {
        let of_job = std::env::var("TIDINGS_CONSUMER").ok().filter(|_| is_in_job());
        let named = self.consumer.filter(|name| of_job.is_none() || !Client::reads_as(name));
        Scope::agent(&self.name, named.or(of_job))
    }

    pub(super) async fn serve_mcp(self, door: CommandLine, is_channel: bool) -> Result<()> {
        let (home, loaded) = (door.home.clone(), Arc::new(layers(&door.home)?));
        let engine = &door.without_secrets().engine().await?;
        let inbox = engine.inbox(self.scope()?);
        let mut upkeep = Daemon::default();
        upkeep.keep_house(engine, move || layers(&home).is_ok_and(|now| now == *loaded));
        let served = match is_channel {
            true => mcp::serve_channel(inbox).await,
            false => mcp::serve_stdio(inbox).await,
        };
        upkeep.stop(std::future::ready(())).await;
        Ok(served?)
    }

    /// What an agent would be told as a tool's error is a result here too.
    pub(super) async fn call(
        self,
        engine: &Engine,
        tool: &str,
        arguments: &str,
        out: Output,
    ) -> Result<()> {
        let inbox = engine.inbox(self.scope()?);
        let tool = table::tool(&inbox, tool).map_err(|error| Error::Invalid(error.to_string()))?;
        let arguments = serde_json::from_str(arguments).map_err(|error| {
            Error::Invalid(format!("the arguments must be a JSON object: {error}"))
        })?;
        match tool.call(&inbox, arguments).await {
            Ok(reply) => out.reply_in(reply, Reply::text_for_agent).await,
            Err(Error::Store(error)) => Err(error.into()),
            Err(refusal) => {
                out.print(json!({"error": refusal.to_string()}), format!("Refused: {refusal}"))
            }
        }
    }
}
