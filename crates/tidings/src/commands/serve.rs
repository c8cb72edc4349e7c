//! `tidings serve`: the daemon and the API, reloaded and stopped together.

mod hosting;

use std::{
    io::{self, IsTerminal},
    net::SocketAddr,
    pin::pin,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use serde_json::json;
use tidings_engine::{Engine, daemon::Daemon};
use tidings_server::api::{self, App, Site};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::{mpsc, oneshot, watch},
};
use tokio_util::sync::CancellationToken;

use self::hosting::Hosting;
use crate::{
    config::{Config, Purpose},
    home::Home,
    output::Output,
};

/// How long running jobs may take to finish once a stop is asked for.
const GRACE: Duration = Duration::from_secs(5);

/// A daemon that has begun to listen.
pub(crate) struct Ready {
    pub(crate) engine: Engine,
    pub(crate) address: SocketAddr,
    /// How a browser on this machine reaches it.
    pub(crate) url: String,
}

pub(super) async fn run(home: Home, listen: Option<String>, out: Output) -> Result<()> {
    let greet = async |Ready { engine, address, url }| {
        let ready = format!("listening on http://{address}");
        out.print(json!({"status": ready, "url": format!("http://{address}")}), &ready)?;
        // Only for a person: a log may be read by those who should not get in.
        if io::stderr().is_terminal() {
            eprintln!("The pages: {}", super::open::link(&home, &engine, &url).await?);
        }
        Ok(())
    };
    serve(&home, listen, greet).await
}

/// Serves until told to stop. `beside` runs meanwhile, and its failure is a stop too.
pub(crate) async fn serve(
    home: &Home,
    listen: Option<String>,
    beside: impl AsyncFnOnce(Ready) -> Result<()>,
) -> Result<()> {
    let (mut hangup, mut terminate, mut interrupt) = (
        signal(SignalKind::hangup())?,
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let mut stop_asked = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };

    let config = home.load(Purpose::Everything)?;
    let site = watch::Sender::new(site(home, &config, home.open(&config).await?)?);
    let address = listen.as_deref().unwrap_or(&config.listen);
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; is Tidings already running?"))?;
    let address = listener.local_addr()?;
    if !address.ip().is_loopback() {
        tracing::warn!(
            "{address} can be reached from other machines, and tokens cross it in plain HTTP; put a TLS proxy in front"
        );
    }

    let url = match address.ip().is_unspecified() {
        true => format!("http://localhost:{}", address.port()),
        false => format!("http://{address}"),
    };
    home.note_served_at(&url)?;

    let (ask_reload, mut reloads) =
        mpsc::unbounded_channel::<oneshot::Sender<Result<(), String>>>();
    let reload_and_wait = move || {
        let (reply, outcome) = oneshot::channel();
        // If nobody is listening any more, the reply is dropped, which is reported below.
        ask_reload.send(reply).ok();
        outcome
            .map(|outcome| outcome.unwrap_or_else(|_| Err("Tidings is shutting down".into())))
            .boxed()
    };
    let stopping = CancellationToken::new();
    let app = App {
        site: site.subscribe(),
        reload: Box::new(reload_and_wait),
        stopping: stopping.clone(),
    };
    let mut hosting = Hosting::default();
    hosting.run(&config, &site.borrow().engine);
    let server = tokio::spawn(api::listen(
        listener,
        api::router(app).merge(hosting.router()),
        stopping.clone(),
    ));
    let mut daemon = Daemon::default();
    daemon.run(&site.borrow().engine);
    let engine = site.borrow().engine.clone();
    let mut beside = pin!(beside(Ready { engine, address, url }).fuse());

    let outcome = loop {
        let reply = tokio::select! {
            () = stop_asked() => break Ok(()),
            Err(error) = &mut beside => break Err(error),
            _ = hangup.recv() => None,
            reply = reloads.recv() => reply,
        };
        let engine = site.borrow().engine.clone();
        let outcome = reload(home, &config, &engine)
            .await
            .map_err(|error| format!("the config was not reloaded: {error:#}"));
        let outcome = outcome.map(|(config, reloaded)| {
            hosting.run(&config, &reloaded.engine);
            daemon.run(&reloaded.engine);
            site.send_replace(reloaded);
        });
        match &outcome {
            Ok(()) => tracing::info!("reloaded the config"),
            Err(error) => tracing::error!("{error}"),
        }
        if let Some(reply) = reply {
            // The client may have left; the log has the outcome.
            reply.send(outcome).ok();
        }
    };

    tracing::info!("stopping");
    drop(reloads);
    drop(hosting);
    stopping.cancel();
    daemon.stop(tokio::time::timeout(GRACE, stop_asked()).map(drop)).await;
    server.await?;
    outcome
}

/// Builds all of the new config before any of it takes effect.
async fn reload(home: &Home, started_with: &Config, engine: &Engine) -> Result<(Config, Site)> {
    let config = home.load(Purpose::Everything)?;
    ensure!(config.store == started_with.store, "a change of `store` needs a restart");
    ensure!(config.listen == started_with.listen, "a change of `listen` needs a restart");
    let site =
        site(home, &config, config.start(engine.store().clone(), engine.clock().clone()).await?)?;
    Ok((config, site))
}

fn site(home: &Home, config: &Config, engine: Engine) -> Result<Site> {
    Ok(Site {
        engine,
        operator_token: home.operator_token()?,
        allowed_hosts: config.allowed_hosts.clone(),
        mail_bodies: tidings_content::mail::bodies,
    })
}
