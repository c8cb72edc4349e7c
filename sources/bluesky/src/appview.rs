//! What Jetstream does not say: the posts around a post, and who wrote them.

use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    ids::{POSTS, Uri},
    post::{Body, Post, or_default},
    xrpc::{Service, Unavailable},
};

pub(crate) const MOST_ANCESTORS: usize = 80;
/// Each level of replies is two of JSON, and the parser stops at 128.
const DEEPEST_REPLY: usize = 40;

pub(crate) struct AppView {
    pub(crate) service: Service,
    pub(crate) constellation: Service,
}

/// A post, as the AppView shows it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct View {
    uri: Uri,
    author: Profile,
    indexed_at: Timestamp,
    #[serde(deserialize_with = "or_default")]
    record: Option<Body>,
}

/// Beside a post it has only the first three.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Profile {
    pub(crate) did: String,
    pub(crate) handle: String,
    pub(crate) display_name: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) followers_count: Option<i64>,
    pub(crate) created_at: Option<String>,
}

/// One that is deleted or blocked has no post, and ends its branch.
#[derive(Deserialize)]
struct Node {
    post: Option<View>,
    parent: Option<Box<Node>>,
    #[serde(default)]
    replies: Vec<Node>,
}

impl View {
    pub(crate) fn into_parts(self) -> (Profile, Option<Post>) {
        let Self { uri, author, indexed_at: time, record } = self;
        (author, record.map(|body| Post { uri, time, body }))
    }
}

impl AppView {
    /// A post and those above it, as far up as they can be seen.
    pub(crate) async fn with_ancestors(&self, uri: &Uri) -> Result<Vec<View>, Unavailable> {
        self.thread(uri, MOST_ANCESTORS, 0).await
    }

    /// Those that exist, of at most 25.
    pub(crate) async fn posts(&self, uris: &[&str]) -> Result<Vec<View>, Unavailable> {
        #[derive(Deserialize)]
        struct Reply {
            posts: Vec<View>,
        }
        let query: Vec<_> = uris.iter().map(|&uri| ("uris", uri)).collect();
        let reply: Option<Reply> = self.service.get("app.bsky.feed.getPosts", &query).await?;
        Ok(reply.map(|reply| reply.posts).unwrap_or_default())
    }

    /// Those that exist, of at most 25.
    pub(crate) async fn profiles(&self, actors: &[&str]) -> Result<Vec<Profile>, Unavailable> {
        #[derive(Deserialize)]
        struct Reply {
            profiles: Vec<Profile>,
        }
        let query: Vec<_> = actors.iter().map(|&actor| ("actors", actor)).collect();
        let reply: Option<Reply> = self.service.get("app.bsky.actor.getProfiles", &query).await?;
        Ok(reply.map(|reply| reply.profiles).unwrap_or_default())
    }

    /// Whether an account has replied anywhere in a thread. Constellation knows that at once. The
    /// AppView has to send the whole thread, so it is the second choice.
    pub(crate) async fn has_replied(&self, did: &str, root: &Uri) -> Result<bool, Unavailable> {
        #[derive(Deserialize)]
        struct Backlinks {
            records: Vec<Backlink>,
        }
        #[derive(Deserialize)]
        struct Backlink {
            did: String,
        }
        let source = format!("{POSTS}:reply.root.uri");
        let query = [("subject", root.as_str()), ("source", &source), ("did", did), ("limit", "1")];
        match self.constellation.get("blue.microcosm.links.getBacklinks", &query).await {
            Ok(Some(Backlinks { records })) => Ok(records.iter().any(|link| link.did == did)),
            Ok(None) | Err(Unavailable(_)) => {
                let views = self.thread(root, 0, DEEPEST_REPLY).await?;
                Ok(views.iter().any(|view| view.uri.author() == did))
            }
        }
    }

    async fn thread(&self, uri: &Uri, up: usize, down: usize) -> Result<Vec<View>, Unavailable> {
        #[derive(Deserialize)]
        struct Reply {
            thread: Node,
        }
        let (up, down) = (up.to_string(), down.to_string());
        let query = [("uri", uri.as_str()), ("parentHeight", &up), ("depth", &down)];
        let reply: Option<Reply> = self.service.get("app.bsky.feed.getPostThread", &query).await?;
        let (mut nodes, mut views) = (Vec::from_iter(reply.map(|reply| reply.thread)), Vec::new());
        while let Some(Node { post, parent, replies }) = nodes.pop() {
            views.extend(post);
            nodes.extend(replies.into_iter().chain(parent.map(|parent| *parent)));
        }
        Ok(views)
    }
}
