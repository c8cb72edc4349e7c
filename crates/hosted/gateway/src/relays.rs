//! Keeps an adapter running for each queue that has both a credential and a subscription.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use tidings_core::SourceError;
use tidings_engine::{Result, SourceSpec, apart::Health};
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::{Credential, Queue, Shared, packing, queue};

/// An agent may publish to another node, which does not tell this one.
const LOOK_AGAIN: Duration = Duration::from_secs(5);
/// Lets agents that connect together share one round.
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Relays {
    /// Told when a subscription has changed.
    pub(crate) stale: Notify,
    /// Why a queue is not being filled, by its name.
    pub(crate) failures: watch::Sender<BTreeMap<String, SourceError>>,
}

struct Relay {
    /// As JSON.
    subscription: String,
    running: Result<AbortOnDropHandle<()>, SourceError>,
}

pub(crate) async fn keep_running(shared: Arc<Shared>) {
    let mut relays = HashMap::new();
    loop {
        if let Err(error) = round(&shared, &mut relays).await {
            tracing::warn!("gateway: {error}; trying again");
        }
        tokio::select! {
            () = shared.relays.stale.notified() => tokio::time::sleep(PAUSE).await,
            () = tokio::time::sleep(LOOK_AGAIN) => {}
        }
    }
}

async fn round(shared: &Shared, relays: &mut HashMap<String, Relay>) -> Result<()> {
    let Shared { engine, settings, .. } = shared;
    let mut subscriptions = engine.notebook(queue::SUBSCRIPTIONS).read_all().await?;
    relays.retain(|name, relay| subscriptions.get(name) == Some(&relay.subscription));
    for agent in &settings.agents {
        for (provider, credential) in &agent.credentials {
            let queue = Queue::new(engine, agent, provider);
            let name = queue.name().to_owned();
            if let Some(subscription) =
                subscriptions.remove(&name).filter(|_| !relays.contains_key(&name))
            {
                let running = start(shared, &queue, credential, &subscription);
                relays.insert(name, Relay { subscription, running });
            }
        }
    }

    let failing =
        engine.health_apart().await?.into_iter().filter(|(name, _)| relays.contains_key(name));
    let failing = failing.filter_map(|(name, health)| Some((name, failure(health)?)));
    let unbuilt = relays
        .iter()
        .filter_map(|(name, relay)| Some((name.clone(), relay.running.as_ref().err()?.clone())));
    let failures: BTreeMap<_, _> = failing.chain(unbuilt).collect();
    shared.relays.failures.send_if_modified(|known| std::mem::replace(known, failures) != *known);
    Ok(())
}

fn start(
    shared: &Shared,
    queue: &Queue,
    credential: &Credential,
    subscription: &str,
) -> Result<AbortOnDropHandle<()>, SourceError> {
    let unusable = |cause: String| SourceError::Fix {
        cause: format!("the gateway cannot use this subscription: {cause}"),
        remedy: "correct that key in the agent's config".into(),
    };
    let subscription =
        serde_json::from_str(subscription).map_err(|error| unusable(error.to_string()))?;
    let adapter = (credential.build)(&subscription).map_err(|error| unusable(error.to_string()))?;
    let source = SourceSpec {
        schedule: credential.schedule.clone(),
        batch_size: credential.batch_size,
        max_unread: Some(shared.settings.max_waiting),
        ..packing::source(&queue.source, adapter)
    };
    Ok(AbortOnDropHandle::new(tokio::spawn(shared.engine.clone().collect_apart(source))))
}

/// One failure that may pass by itself is not worth an agent's notice.
fn failure(Health { failures, last_error, remedy, .. }: Health) -> Option<SourceError> {
    let cause = format!("the gateway cannot collect: {}", last_error?);
    match remedy {
        Some(_) => Some(SourceError::Fix { cause, remedy: "tell the gateway's operator".into() }),
        None => (failures > 1).then_some(SourceError::Retry(cause)),
    }
}
