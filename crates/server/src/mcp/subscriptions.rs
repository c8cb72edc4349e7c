//! Tells a client when a resource has changed, in the way of either protocol.

use std::{sync::PoisonError, time::Duration};

use futures::future::try_join_all;
use rmcp::{
    ErrorData, Peer, RoleServer,
    model::{ResourceUpdatedNotificationParam, SubscriptionFilter},
    service::SubscriptionContext,
};
use tidings_engine::storage::Watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    client::{Handler, Line, Subscribed},
    resources,
};

const MOST_RESOURCES: usize = 100;
/// An edit of a file or a block is announced to nobody, so it has to be looked for.
const LOOK_AGAIN: Duration = Duration::from_secs(2);
const AT_THE_SOONEST: Duration = Duration::from_millis(250);

struct Lookout {
    handler: Handler,
    uri: String,
    watch: Watch,
    seen: Option<i64>,
}

impl Lookout {
    /// A document need not exist yet.
    async fn new(handler: &Handler, uri: &str) -> Self {
        let watch = handler.current().await.inbox.watch();
        // Without the connection's subscriptions, which would otherwise keep themselves alive.
        let handler = Handler { line: Line::Http(None), ..handler.clone() };
        Self {
            seen: resources::version(&handler, uri).await.ok(),
            handler,
            uri: uri.to_owned(),
            watch,
        }
    }

    async fn changed(&mut self) {
        loop {
            tokio::time::sleep(AT_THE_SOONEST).await;
            tokio::select! {
                () = self.watch.changed() => {}
                () = tokio::time::sleep(LOOK_AGAIN) => {}
            }
            let now = resources::version(&self.handler, &self.uri).await.ok();
            if std::mem::replace(&mut self.seen, now) != now {
                return;
            }
        }
    }
}

pub(super) fn accepted(asked: &SubscriptionFilter) -> SubscriptionFilter {
    let ours = |uris: &Vec<String>| {
        let allowed = uris.iter().filter(|uri| resources::is_ours(uri));
        allowed.take(MOST_RESOURCES).cloned().collect()
    };
    let mut accepted = SubscriptionFilter::default();
    accepted.resource_subscriptions = asked.resource_subscriptions.as_ref().map(ours);
    accepted
}

pub(super) async fn listen(
    handler: &Handler,
    context: SubscriptionContext,
) -> Result<(), ErrorData> {
    handler.reading().await.map_err(resources::refusal)?;
    let uris = context.accepted().resource_subscriptions.clone().unwrap_or_default();
    let tell = async |uri: String| -> Result<(), ErrorData> {
        let mut lookout = Lookout::new(handler, &uri).await;
        // The client has been answered already, so it is told once of whatever came in between.
        loop {
            let sent = context.sink().notify_resource_updated(uri.clone()).await;
            sent.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
            lookout.changed().await;
        }
    };
    let ended = handler.line.ended();
    tokio::select! {
        Err(error) = try_join_all(uris.into_iter().map(tell)) => Err(error),
        () = context.cancelled() => Ok(()),
        () = ended.cancelled() => Ok(()),
    }
}

pub(super) async fn subscribe(
    handler: &Handler,
    uri: String,
    peer: Peer<RoleServer>,
) -> Result<(), ErrorData> {
    let Line::Stdio(Subscribed(subscribed), _) = &handler.line else {
        return Err(ErrorData::invalid_request(
            "here that takes subscriptions/listen, of protocol 2026-07-28",
            None,
        ));
    };
    if !resources::is_ours(&uri) {
        return Err(ErrorData::resource_not_found(
            "a resource's address starts with tidings://",
            None,
        ));
    }
    let mut lookout = Lookout::new(handler, &uri).await;
    let mut subscribed = subscribed.lock().unwrap_or_else(PoisonError::into_inner);
    if subscribed.len() >= MOST_RESOURCES {
        return Err(ErrorData::invalid_params(
            format!("at most {MOST_RESOURCES} resources; unsubscribe from one"),
            None,
        ));
    }
    let telling = tokio::spawn(async move {
        loop {
            lookout.changed().await;
            if let Err(error) = peer
                .notify_resource_updated(ResourceUpdatedNotificationParam::new(&lookout.uri))
                .await
            {
                return tracing::debug!("a subscription has ended: {error}");
            }
        }
    });
    subscribed.insert(uri, AbortOnDropHandle::new(telling));
    Ok(())
}

pub(super) fn unsubscribe(handler: &Handler, uri: &str) {
    if let Line::Stdio(Subscribed(subscribed), _) = &handler.line {
        subscribed.lock().unwrap_or_else(PoisonError::into_inner).remove(uri);
    }
}
