//! The settings of a feed.

use std::{path::PathBuf, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{Adapter, Fields, InvalidSetting, Setup, SourceConfig};
use tidings_io::{
    http::{Client, address_for_secrets},
    tls::Trust,
};

use super::{Feed, download};

/// The entries of an RSS, Atom or JSON feed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FeedConfig {
    /// The address of the feed itself, such as https://example.net/feed.xml. USER:PASSWORD@ before
    /// the host logs in.
    url: String,
    /// A PEM file of authorities to trust besides the platform's.
    ca_file: Option<PathBuf>,
}

impl SourceConfig for FeedConfig {
    const TYPE: &'static str = "feed";

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let url = self.url.parse().ok().filter(download::is_on_the_web).ok_or_else(|| {
            InvalidSetting::new("url", "it must be an address that starts with https:// or http://")
        })?;
        let is_secret = |name: &str| {
            ["token", "key", "secret", "auth", "pass", "sig"]
                .iter()
                .any(|word| name.to_lowercase().ends_with(word))
        };
        if download::has_login(&url)
            || url.query_pairs().any(|(name, _)| is_secret(&name) || name == "password")
        {
            address_for_secrets("url", &self.url, "")?;
        }
        let trust = match self.ca_file {
            Some(path) => Trust::ca_file(&setup.path(&path))
                .map_err(|error| InvalidSetting::new("ca_file", error))?,
            None => Trust::default(),
        };
        let client = Client::new(trust, download::LIMITS);
        let feed = Feed { url, client, clock: setup.clock.clone(), open: Default::default() };
        let fields =
            Fields::only(&["title", "link", "authors", "categories", "attachments", "problem"])
                .of_types(&["feed_entry"]);
        Ok(Adapter { pull: Some(Arc::new(feed)), fields, ..Adapter::default() })
    }
}
