//! One request by the operator.

use std::sync::Arc;

use axum::http::request::Parts;
use tidings_engine::{SourceSpec, inbox::Operator};

use super::session::Session;
use crate::{
    http::{error::Result, guard},
    site::App,
};

#[derive(Clone)]
pub(super) struct Visit {
    pub(super) app: Arc<App>,
    pub(super) inbox: Operator,
    /// `None` for a program that has sent the operator token instead.
    pub(super) session: Option<Session>,
    /// The path and the query.
    pub(super) address: String,
    /// The script is asking, for a page that is already open.
    pub(super) is_scripted: bool,
}

impl Visit {
    /// `None` for anyone who is not signed in.
    pub(super) async fn of(app: Arc<App>, parts: &Parts) -> Result<Option<Self>> {
        let site = app.site.borrow().clone();
        let session = Session::find(&site, &parts.headers).await?;
        let has_token = async || {
            guard::authenticate(&app, &parts.headers)
                .await
                .is_ok_and(|inbox| inbox.scope().is_operator())
        };
        if session.is_none() && !has_token().await {
            return Ok(None);
        }
        Ok(Some(Self {
            inbox: site.engine.operator("operator"),
            address: address_of(parts),
            is_scripted: parts.headers.contains_key("tidings-script"),
            app,
            session,
        }))
    }

    /// The sources that a filter picks. With none, all, and the built-in one too.
    pub(super) fn sources(&self, filter: Option<&str>) -> Result<Vec<&SourceSpec>> {
        Ok(match filter {
            Some(_) => self.inbox.select(filter)?,
            None => self.inbox.visible().collect(),
        })
    }
}

pub(super) fn address_of(parts: &Parts) -> String {
    parts.uri.path_and_query().map(ToString::to_string).unwrap_or_default()
}
