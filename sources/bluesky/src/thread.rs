//! Looks up what surrounds the new posts of one thread, and judges each by it.
//!
//! A verdict never depends on the other posts of a batch, so a replay that groups them differently
//! comes to the same ones.

use std::{collections::HashMap, iter::successors};

use crate::{
    appview::{AppView, MOST_ANCESTORS, Profile, View},
    filter::Filter,
    ids::Uri,
    post::Post,
    xrpc::Unavailable,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Keep,
    Reject,
    /// It cannot be judged until the AppView answers.
    Park,
}

/// What could be found out.
#[derive(Default)]
pub(crate) struct Thread {
    posts: HashMap<Uri, Post>,
    /// By DID.
    pub(crate) profiles: HashMap<String, Profile>,
    /// Whether anything that a reader would have been shown could not be fetched.
    pub(crate) is_partial: bool,
}

impl Thread {
    /// `posts` share a root, and are oldest first.
    pub(crate) async fn look_up(
        posts: Vec<Post>,
        filter: &Filter,
        appview: &AppView,
    ) -> (Self, Vec<(Post, Verdict)>) {
        let known = posts.iter().map(|post| (post.uri.clone(), post.clone())).collect();
        let mut thread = Self { posts: known, ..Self::default() };
        thread.is_partial = thread.fetch_ancestors(&posts, appview).await.is_err();

        let (mut judged, mut agent_has_replied) = (Vec::new(), None);
        for post in posts {
            let verdict = match thread.judge(&post, filter).or(agent_has_replied) {
                Some(verdict) => verdict,
                None => *agent_has_replied.insert(ask_after_agent(&post, filter, appview).await),
            };
            judged.push((post, verdict));
        }
        let kept = judged.iter().filter(|(_, verdict)| *verdict == Verdict::Keep);
        let kept: Vec<&Post> = kept.map(|(post, _)| post).collect();
        thread.is_partial |= thread.fetch_quotes_and_authors(&kept, appview).await.is_err();
        (thread, judged)
    }

    pub(crate) fn post(&self, uri: &Uri) -> Option<&Post> {
        self.posts.get(uri)
    }

    /// From the parent up, and the root last, even where a missing post breaks the chain.
    pub(crate) fn ancestors<'a>(&'a self, post: &'a Post) -> Vec<&'a Uri> {
        let chain = successors(post.parent(), |uri| self.post(uri)?.parent());
        let below_root = chain.take(MOST_ANCESTORS).filter(|&uri| uri != post.root());
        below_root.chain(post.parent().map(|_| post.root())).collect()
    }

    pub(crate) fn is_excluded(&self, uri: &Uri, filter: &Filter) -> bool {
        filter.excludes_author(uri)
            || self.post(uri).is_some_and(|post| filter.excludes_words(post.body.words()))
    }

    /// `None` if it comes down to whether the agent has replied on another branch.
    fn judge(&self, post: &Post, filter: &Filter) -> Option<Verdict> {
        let ancestors = self.ancestors(post);
        let involves_agent = |uri: &Uri| {
            filter.is_agent(uri.author())
                || filter.friends.contains(uri.author())
                || self.post(uri).is_some_and(|post| {
                    filter.mentions_agent(post)
                        || post.body.quoted().is_some_and(|uri| filter.is_agent(uri.author()))
                })
        };
        let takes_part = !filter.require_agent_participation
            || ancestors.iter().copied().chain([&post.uri]).any(involves_agent);
        if ancestors.is_empty() {
            Some(if takes_part { Verdict::Keep } else { Verdict::Reject })
        } else if ancestors.iter().any(|uri| self.is_excluded(uri, filter)) {
            Some(Verdict::Reject)
        } else if self.is_partial && (filter.has_exclusions() || !takes_part) {
            Some(Verdict::Park)
        } else {
            takes_part.then_some(Verdict::Keep)
        }
    }

    /// It asks about the parents, since a new post may not have been indexed yet.
    async fn fetch_ancestors(
        &mut self,
        posts: &[Post],
        appview: &AppView,
    ) -> Result<(), Unavailable> {
        let mut asked = Vec::new();
        for uri in posts.iter().filter_map(Post::parent).chain(posts.first().map(Post::root)) {
            if !self.posts.contains_key(uri) && !asked.contains(&uri) {
                self.learn(appview.with_ancestors(uri).await?);
                asked.push(uri);
            }
        }
        Ok(())
    }

    async fn fetch_quotes_and_authors(
        &mut self,
        posts: &[&Post],
        appview: &AppView,
    ) -> Result<(), Unavailable> {
        let quoted = posts.iter().filter_map(|post| post.body.quoted());
        let quoted: Vec<&str> = quoted.filter(|uri| uri.is_post()).map(Uri::as_str).collect();
        if !quoted.is_empty() {
            self.learn(appview.posts(&quoted).await?);
        }
        let authors: Vec<&str> = posts.iter().map(|post| post.author()).collect();
        if !authors.is_empty() {
            let profiles = appview.profiles(&authors).await?;
            self.profiles.extend(profiles.into_iter().map(|one| (one.did.clone(), one)));
        }
        Ok(())
    }

    fn learn(&mut self, views: Vec<View>) {
        for (author, post) in views.into_iter().map(View::into_parts) {
            self.profiles.insert(author.did.clone(), author);
            if let Some(post) = post {
                self.posts.entry(post.uri.clone()).or_insert(post);
            }
        }
    }
}

async fn ask_after_agent(post: &Post, filter: &Filter, appview: &AppView) -> Verdict {
    let Some(agent) = &filter.agent else { return Verdict::Reject };
    match appview.has_replied(agent, post.root()).await {
        Ok(true) => Verdict::Keep,
        Ok(false) => Verdict::Reject,
        Err(Unavailable(_)) => Verdict::Park,
    }
}
