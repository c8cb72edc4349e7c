//! Which posts are wanted, as far as a post alone can tell. `docs/sources/bluesky.md` has the same order.

use std::collections::HashSet;

use crate::{
    ids::Uri,
    keywords::{Folded, Keywords},
    post::Post,
};

#[derive(Clone)]
pub(crate) struct Filter {
    pub(crate) agent: Option<String>,
    pub(crate) exclude_dids: HashSet<String>,
    pub(crate) exclude_keywords: Keywords,
    pub(crate) friends: HashSet<String>,
    pub(crate) dids: HashSet<String>,
    pub(crate) mentions: HashSet<String>,
    pub(crate) keywords: Keywords,
    /// In lower case.
    pub(crate) languages: Vec<String>,
    pub(crate) allow_any_mentions: bool,
    pub(crate) require_agent_participation: bool,
}

impl Filter {
    pub(crate) fn wants(&self, post: &Post) -> bool {
        let words = Folded::of(post.body.words());
        self.selects(post, &words)
            && !self.excludes_author(&post.uri)
            && !self.exclude_keywords.are_in(&words)
    }

    fn selects(&self, post: &Post, words: &Folded) -> bool {
        if self.friends.contains(post.author()) {
            return true;
        }
        let is_listed = self.dids.contains(post.author());
        let may_mention = is_listed || self.allow_any_mentions;
        if self.mentions_agent(post) {
            return may_mention;
        }
        if may_mention && post.parent().is_some_and(|parent| self.is_agent(parent.author())) {
            return true;
        }
        let is_from_the_right_place = if post.body.mentions().any(|did| self.mentions.contains(did))
        {
            may_mention
        } else {
            self.mentions.is_empty() && (is_listed || self.dids.is_empty())
        };
        is_from_the_right_place
            && (self.keywords.is_empty() || self.keywords.are_in(words))
            && self.speaks(&post.body.langs)
    }

    /// `en` matches `en-US`, but not `eng`. A post that names no language passes.
    fn speaks(&self, tags: &[String]) -> bool {
        let is_wanted = |tag: &String| {
            let tag = tag.to_ascii_lowercase();
            let mut rests = self.languages.iter().filter_map(|wanted| tag.strip_prefix(wanted));
            rests.any(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        self.languages.is_empty() || tags.is_empty() || tags.iter().any(is_wanted)
    }

    pub(crate) fn has_exclusions(&self) -> bool {
        !(self.exclude_dids.is_empty() && self.exclude_keywords.is_empty())
    }

    pub(crate) fn excludes_author(&self, uri: &Uri) -> bool {
        self.exclude_dids.contains(uri.author())
    }

    pub(crate) fn excludes_words<'a>(&self, words: impl IntoIterator<Item = &'a str>) -> bool {
        !self.exclude_keywords.is_empty() && self.exclude_keywords.are_in(&Folded::of(words))
    }

    pub(crate) fn is_agent(&self, did: &str) -> bool {
        self.agent.as_deref() == Some(did)
    }

    pub(crate) fn mentions_agent(&self, post: &Post) -> bool {
        post.body.mentions().any(|did| self.is_agent(did))
    }
}
