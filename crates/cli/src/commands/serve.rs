//! `tidings serve`: the daemon and the API, reloaded and stopped together.

mod hosting;

use std::{net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::{FutureExt, future::OptionFuture};
use serde_json::json;
use tidings_config::{Config, Home, Purpose};
use tidings_engine::{Engine, daemon::Daemon, storage::Storage};
use tidings_server::{
    http::listen,
    router::{only_hooks, router},
    site::{App, Site},
};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::{mpsc, watch},
};
use tokio_util::sync::CancellationToken;

use self::hosting::Hosting;
use crate::{output::Output, steward::Steward};

/// How long running jobs may take to finish once a stop is asked for.
const GRACE: Duration = Duration::from_secs(5);

/// A daemon that has begun to listen.
#[cfg_attr(
    not(feature = "pages"),
    expect(dead_code, reason = "a link to the pages needs the rest")
)]
pub(crate) struct Ready {
    pub(crate) engine: Engine,
    pub(crate) address: SocketAddr,
    /// How a browser on this machine reaches it.
    pub(crate) url: String,
}

pub(super) async fn run(home: &Home, listen: Option<String>, out: Output) -> Result<()> {
    let greet = async |ready: Ready| {
        let url = format!("http://{}", ready.address);
        let status = format!("listening on {url}");
        out.print(json!({"status": status, "url": url}), &status)?;
        // Only for a person: a log may be read by those who should not get in.
        #[cfg(feature = "pages")]
        if std::io::IsTerminal::is_terminal(&std::io::stderr()) {
            eprintln!("The pages: {}", super::open::link(home, &ready.engine, &ready.url).await?);
        }
        Ok(())
    };
    serve(home, listen, greet).await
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
    let storage = home.storage(&config).await?;
    let site = watch::Sender::new(site(home, &config, &storage).await?);
    let address = listen.as_deref().unwrap_or(&config.listen);
    let listener = bind(address).await?;
    let for_hooks =
        OptionFuture::from(config.hooks_listen.as_deref().map(bind)).await.transpose()?;
    let address = listener.local_addr()?;
    if !address.ip().is_loopback() {
        tracing::warn!(
            "{address} can be reached from other machines, and tokens cross it in plain HTTP; put a TLS proxy in front, or for webhooks alone use `hooks_listen`"
        );
    }

    let url = match address.ip().is_unspecified() {
        true => format!("http://localhost:{}", address.port()),
        false => format!("http://{address}"),
    };
    home.note_served_at(&url)?;

    let (ask_reload, mut reloads) = mpsc::unbounded_channel();
    let stopping = CancellationToken::new();
    let app = Arc::new(App {
        site: site.subscribe(),
        home: Arc::new(Steward::of_the_daemon(home.clone(), ask_reload)),
        stopping: stopping.clone(),
    });
    if let Some(listener) = &for_hooks {
        tracing::info!("taking webhooks on http://{}", listener.local_addr()?);
    }
    let hooks = for_hooks.map(|listener| {
        tokio::spawn(listen::listen(listener, only_hooks(app.clone()), stopping.clone()))
    });
    let mut hosting = Hosting::default();
    hosting.run(&config, &site.borrow().engine);
    let server = tokio::spawn(listen::listen(
        listener,
        router(app).merge(hosting.router()),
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
        let outcome = reload(home, &config, &storage)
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
    OptionFuture::from(hooks).await.transpose()?;
    outcome
}

async fn bind(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; is Tidings already running?"))
}

/// Builds all of the new config before any of it takes effect.
async fn reload(home: &Home, started_with: &Config, storage: &Storage) -> Result<(Config, Site)> {
    let config = home.load(Purpose::Everything)?;
    ensure!(config.store == started_with.store, "a change of `store` needs a restart");
    ensure!(config.listen == started_with.listen, "a change of `listen` needs a restart");
    ensure!(
        config.hooks_listen == started_with.hooks_listen,
        "a change of `hooks_listen` needs a restart"
    );
    let site = site(home, &config, storage).await?;
    Ok((config, site))
}

async fn site(home: &Home, config: &Config, storage: &Storage) -> Result<Site> {
    Ok(Site {
        engine: config.start(storage.clone()).await?,
        operator_token: home.operator_token()?,
        allowed_hosts: config.allowed_hosts.clone(),
    })
}
