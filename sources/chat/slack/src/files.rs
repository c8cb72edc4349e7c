//! Fetches the files in messages, with the bot's token.

use async_trait::async_trait;
use tidings_chat::Downloads;
use tidings_core::{Files, Secret, Unfetched};
use tidings_io::http::Url;

pub(crate) struct SlackFiles {
    downloads: Downloads,
    token: Secret,
}

impl SlackFiles {
    pub(crate) fn new(api: &Url, token: &Secret) -> Self {
        let downloads = Downloads::new(api, &["files.slack.com", "files.slack-gov.com"]);
        Self { downloads, token: Secret::new(token.expose().trim()) }
    }
}

#[async_trait]
impl Files for SlackFiles {
    async fn fetch(&self, address: &str) -> Result<Vec<u8>, Unfetched> {
        let reply = self.downloads.get(address, Some(self.token.expose())).await?;
        // An app that may not have the file gets the page on which a person would sign in.
        let is_a_page =
            reply.header("content-type").is_some_and(|kind| kind.starts_with("text/html"));
        match is_a_page && reply.header("content-disposition").is_none() {
            true => Err(Unfetched::ForGood(
                "Slack withheld it; the app needs the scope files:read".into(),
            )),
            false => Ok(reply.body),
        }
    }
}
