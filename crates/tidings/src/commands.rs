//! What each command does.

mod add;
mod approvals;
mod browse;
mod collect;
mod configure;
mod connect;
mod consume;
mod doctor;
mod import;
mod init;
mod jobs;
mod login;
mod maintain;
pub(crate) mod open;
mod push;
pub(crate) mod serve;
mod service;
mod tasks;
mod tokens;

use anyhow::Result;
use clap::CommandFactory;
use serde_json::json;
use tidings_engine::{Engine, Error, check_name, daemon::Daemon, inbox::Inbox};
use tidings_server::{access::Caller, mcp, tools};

pub(crate) use self::{add::Add, connect::Client, service::Manager};
use crate::{
    cli::{Agent, Cli, Command},
    config::Purpose,
    home::Home,
    output::Output,
};

pub(crate) async fn run(Cli { home, config, json, command }: Cli) -> Result<()> {
    let (home, out) = (Home::locate(home, config)?, Output { json });
    // A job is not given the sources' secrets, and must still be able to read its inbox.
    let purpose = if std::env::var_os("TIDINGS_JOB").is_some() {
        Purpose::Agent
    } else {
        Purpose::Everything
    };
    let open = async |purpose| home.open(&home.load(purpose)?).await;
    let operator = async || {
        Ok::<Inbox, anyhow::Error>(
            Caller::operator("command line", None).inbox(&open(purpose).await?, None),
        )
    };
    match command {
        Command::Demo { no_browser } => crate::demo::run(no_browser, out).await,
        Command::Init { inbox_processor } => init::run(&home, inbox_processor, out),
        Command::Add(add) => add.run(&home, out).await,
        Command::Login { source, no_browser } => {
            login::run(&operator().await?, &source, no_browser, out).await
        }
        Command::Doctor => doctor::run(&home, out).await,
        Command::Serve { listen } => serve::run(home.clone(), listen, out).await,
        Command::Open { no_browser } => {
            open::run(&home, &open(Purpose::Agent).await?, no_browser, out).await
        }
        Command::Mcp { agent, channel } => {
            serve_mcp(open(Purpose::Agent).await?, agent, channel).await
        }
        Command::Connect { client } => connect::run(&home, client, out),
        Command::Service { manager, install } => service::run(&home, manager, install, out),
        Command::Config(command) => configure::run(command, &home, out),
        Command::Import(command) => import::run(command, &home, out).await,
        Command::Collect(command) => collect::run(command, &operator().await?, out).await,
        Command::Browse(command) => browse::run(command, &operator().await?, out).await,
        Command::Consume(command) => consume::run(command, &operator().await?, out).await,
        Command::Tool { name, arguments, agent } => {
            call_tool(&open(purpose).await?, &name, &arguments, agent, out).await
        }
        Command::Approvals(command) => {
            approvals::run(command, &open(purpose).await?, purpose, out).await
        }
        Command::Jobs(command) => jobs::run(command, &open(Purpose::Everything).await?, out).await,
        Command::Tasks { command, owner } => {
            let inbox = caller(Agent { name: owner, consumer: None })?
                .inbox(&open(Purpose::Agent).await?, None);
            tasks::run(command, &inbox, out).await
        }
        Command::Token(command) => tokens::run(command, &open(purpose).await?, out).await,
        Command::Maintain(command) => maintain::run(command, &home, out).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tidings", &mut script);
            let script = String::from_utf8_lossy(&script);
            out.print(json!({"script": script}), &script)
        }
    }
}

fn caller(Agent { name, consumer }: Agent) -> Result<Caller, Error> {
    check_name(&name).map_err(Error::Invalid)?;
    Ok(Caller::operator(&name, consumer))
}

async fn serve_mcp(engine: Engine, agent: Agent, is_channel: bool) -> Result<()> {
    let mut upkeep = Daemon::default();
    upkeep.keep_house(&engine);
    let served = match is_channel {
        true => mcp::serve_channel(engine, caller(agent)?).await,
        false => mcp::serve_stdio(engine, caller(agent)?).await,
    };
    upkeep.stop(std::future::ready(())).await;
    Ok(served?)
}

/// What an agent would be told as a tool's error is a result here too.
async fn call_tool(
    engine: &Engine,
    name: &str,
    arguments: &str,
    agent: Agent,
    out: Output,
) -> Result<()> {
    let caller = caller(agent)?;
    let inbox = caller.inbox(engine, None);
    let tool = tools::find(&inbox, name).map_err(|error| Error::Invalid(error.to_string()))?;
    let arguments = serde_json::from_str(arguments)
        .map_err(|error| Error::Invalid(format!("the arguments must be a JSON object: {error}")))?;
    match tool.call(&caller, inbox, arguments).await {
        Ok(reply) => out.reply(reply).await,
        Err(Error::Store(error)) => Err(error.into()),
        Err(refusal) => {
            out.print(json!({"error": refusal.to_string()}), format!("Refused: {refusal}"))
        }
    }
}
