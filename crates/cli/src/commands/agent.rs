//! `tidings mcp` and `tidings tool`, in which the caller is an agent.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use tidings_config::Home;
use tidings_engine::{
    Engine, Error,
    access::{DEFAULT_AGENT, Scope},
};
use tidings_ops::{outcome::Reply, table};
use tidings_server::mcp::{self, Format};

use super::connect::Client;
use crate::{door::is_in_job, output::Output, reloading::Reloading};

#[derive(Args)]
pub(crate) struct Agent {
    /// The agent's name: the author of its edits, and the owner of its blocks
    #[arg(id = "as", long = "as", value_name = "NAME", default_value = DEFAULT_AGENT)]
    name: String,
    /// The only consumer that it may read as
    #[arg(long, env = "TIDINGS_CONSUMER")]
    consumer: Option<String>,
    /// The only sources that it sees, as names or globs [default: all]
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    sources: Option<Vec<String>>,
    /// The only tools that it has [default: all]
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    tools: Option<Vec<String>>,
}

impl Agent {
    /// A client that a job starts may bring the owner's own set-up, and must still read as that job.
    fn scope(self) -> tidings_engine::Result<Scope> {
        let of_job = std::env::var("TIDINGS_CONSUMER").ok().filter(|_| is_in_job());
        let named = self.consumer.filter(|name| of_job.is_none() || !Client::reads_as(name));
        let scope = Scope::agent(&self.name, named.or(of_job), self.sources)?.with_only(self.tools);
        Ok(if is_in_job() { scope.within_a_job() } else { scope })
    }

    pub(super) async fn serve_mcp(self, home: &Home, is_channel: bool, out: Output) -> Result<()> {
        let inbox = Arc::new(Reloading::open(home.clone(), self.scope()?).await?);
        let format = if out.json { Format::Json } else { Format::Text };
        let served = match is_channel {
            true => mcp::serve_channel(inbox.clone(), format).await,
            false => mcp::serve_stdio(inbox.clone(), format).await,
        };
        inbox.close().await;
        Ok(served?)
    }

    pub(super) fn list_tools(self, engine: &Engine, out: Output) -> Result<()> {
        let tools = Vec::from_iter(table::offered(&engine.inbox(self.scope()?)));
        let rows = tools.iter().map(|tool| [tool.name.to_owned(), tool.summary.to_owned()]);
        let listed =
            Vec::from_iter(tools.iter().map(
                |it| json!({"name": it.name, "description": it.summary, "arguments": it.input}),
            ));
        out.print(
            json!({"tools": listed}),
            tidings_ops::words::table(["TOOL", "WHAT IT DOES"], rows, ""),
        )
    }

    /// What an agent would be told as a tool's error is a result here too.
    pub(super) async fn call(
        self,
        engine: &Engine,
        tool: &str,
        arguments: &str,
        out: Output,
    ) -> Result<()> {
        let inbox = engine.inbox(self.scope()?).as_text_if(!out.json);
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
