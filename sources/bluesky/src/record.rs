//! Makes one record of the new posts of a thread.
//!
//! Only a heading starts a line. Whatever an author wrote is indented, so it cannot pass for
//! another's post.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tidings_core::{
    Record,
    block::{AttachedBlock, Permission, Renewal},
    text,
};

use crate::{appview::Profile, filter::Filter, ids::Uri, post::Post, thread::Thread};

/// How many earlier posts are shown besides the root. The new posts share them, with one at least
/// for each.
const EARLIER_POSTS: usize = 8;
/// Of one post with its links and descriptions. Its text alone has about 300.
const POST_CHARS: usize = 8_000;
const EXCERPT_CHARS: usize = 100;

struct Writer<'a> {
    thread: &'a Thread,
    filter: &'a Filter,
    content: String,
    /// The DIDs of all whose words are in the content.
    participants: BTreeSet<&'a str>,
    hidden: usize,
}

/// `posts` are oldest first.
pub(crate) fn of(posts: &[Post], thread: &Thread, filter: &Filter) -> Option<Record> {
    let (first, last) = (posts.first()?, posts.last()?);
    let mut writer =
        Writer { thread, filter, content: String::new(), participants: BTreeSet::new(), hidden: 0 };
    writer.conversation(posts);

    let authors: BTreeSet<&str> = posts.iter().map(Post::author).collect();
    let all = |values: for<'p> fn(&'p Post) -> Vec<&'p str>| {
        Value::from_iter(posts.iter().flat_map(values).collect::<BTreeSet<_>>())
    };
    let handles = authors.iter().filter_map(|&did| Some(handle(thread.profiles.get(did)?)));
    let metadata = [
        ("uris", posts.iter().map(|post| post.uri.as_str()).collect()),
        ("thread", json!(first.root())),
        ("url", json!(last.uri.web_address())),
        ("authors", json!(authors)),
        ("sole_author", json!(authors.first().filter(|_| authors.len() == 1))),
        ("participants", json!(writer.participants)),
        ("handles", handles.collect()),
        ("languages", all(|post| post.body.langs.iter().map(String::as_str).collect())),
        ("mentions", all(|post| post.body.mentions().collect())),
        ("links", all(|post| post.body.links().collect())),
        ("tags", all(|post| post.body.tags().collect())),
        ("context", json!(if thread.is_partial { "partial" } else { "whole" })),
    ];
    let mut record = Record {
        // No post is delivered twice, so no other batch has this one.
        id: first.uri.to_string(),
        record_type: "bluesky_posts".into(),
        summary: writer.summary(first, posts.len() - 1),
        timestamp: Some(last.time),
        thread: Some(first.root().to_string()),
        handle: Some(Vec::from_iter(posts.iter().map(|post| post.uri.as_str())).join(" ")),
        metadata: metadata.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
        blocks: authors.iter().map(|did| writer.profile_block(did)).collect(),
        immutable: true,
        is_overheard: !posts
            .iter()
            .any(|post| filter.mentions_agent(post) || filter.is_agent(post.author())),
        quiet: posts
            .iter()
            .all(|post| filter.is_agent(post.author()) || post.backdated_to().is_some()),
        content: writer.content.trim_end().to_owned(),
        ..Record::default()
    };
    record.count_hidden(writer.hidden);
    Some(record)
}

impl<'a> Writer<'a> {
    fn conversation(&mut self, posts: &'a [Post]) {
        let mut shown: Vec<&Uri> = posts.iter().map(|post| &post.uri).collect();
        for post in posts {
            let ancestors = self.thread.ancestors(post);
            let nearest = ancestors.iter().take((EARLIER_POSTS / posts.len()).max(1));
            for &uri in nearest.chain(ancestors.last()).rev() {
                if let Some(earlier) = self.thread.post(uri)
                    && !shown.contains(&uri)
                    && !self.thread.is_excluded(uri, self.filter)
                {
                    shown.push(uri);
                    self.post("Earlier", earlier);
                }
            }
            self.post("New", post);
        }
    }

    fn post(&mut self, age: &str, post: &'a Post) {
        let kind = if post.parent().is_some() { "reply" } else { "post" };
        let Post { uri, time, .. } = post;
        let dated =
            post.backdated_to().map(|date| format!(", but dated {date:.0}")).unwrap_or_default();
        self.content += &format!("{age} {kind} by {} at {time:.0}{dated}: {uri}\n", self.name(uri));
        if let Some(parent) = post.parent() {
            self.content += &format!("To {}: {parent}\n", self.name(parent));
        }
        self.body(post);
        match post.body.quoted() {
            Some(quoted) if self.thread.is_excluded(quoted, self.filter) => {
                self.content += "Quoting a post that is excluded\n";
            }
            Some(quoted) => {
                self.content += &format!("Quoting {}: {quoted}\n", self.name(quoted));
                self.thread.post(quoted).into_iter().for_each(|quoted| self.body(quoted));
            }
            None => {}
        }
        self.content.push('\n');
    }

    fn body(&mut self, post: &'a Post) {
        let whole = with_attachments(post);
        // Here and not only in the engine, so that every kind of line break is indented.
        let (visible, hidden) = text::visible(&whole);
        for line in text::shorten(visible.trim(), POST_CHARS).lines() {
            self.content += &format!("  {line}\n");
        }
        self.hidden += hidden;
        self.participants.insert(post.author());
    }

    /// Never the display name, which anyone can choose.
    fn name(&self, uri: &Uri) -> String {
        let did = uri.author();
        let name = self.thread.profiles.get(did).map(|profile| format!("@{}", handle(profile)));
        name.unwrap_or_else(|| did.to_owned())
            + if self.filter.is_agent(did) { " (you)" } else { "" }
    }

    fn summary(&self, first: &Post, others: usize) -> String {
        let excerpt = text::one_line(&with_attachments(first));
        let more = if others == 0 { String::new() } else { format!(" (and {others} more)") };
        format!("{}: {}{more}", self.name(&first.uri), text::shorten(&excerpt, EXCERPT_CHARS))
    }

    /// Without a profile it is empty, which leaves a stored one as it is.
    fn profile_block(&self, did: &str) -> AttachedBlock {
        let describe = |profile: &Profile| {
            let fields = [
                ("Handle", Some(handle(profile))),
                ("Name", profile.display_name.clone()),
                ("Joined", profile.created_at.clone()),
                ("Followers", profile.followers_count.map(|count| count.to_string())),
                ("About", profile.description.clone()),
            ];
            let lines = fields.into_iter().filter_map(|(label, value)| {
                let value = text::one_line(&text::shorten(&value?, POST_CHARS));
                let is_shown = !value.is_empty() && !self.filter.excludes_words([value.as_str()]);
                is_shown.then(|| format!("{label}: {value}"))
            });
            lines.collect::<Vec<_>>().join("\n")
        };
        let profile = self.thread.profiles.get(did).map(describe).unwrap_or_default();
        let sections = json!([{"name": "profile", "read_only": true}, {"name": "notes"}]);
        AttachedBlock {
            id: did.to_owned(),
            content: format!("{:#}\n", json!({"profile": profile, "notes": ""})),
            description: "A Bluesky account: its profile, and your notes on it".into(),
            permission: Permission::ReadWrite,
            renewal: Renewal::Member("profile"),
            schema: Some(json!({"type": "composite", "sections": sections})),
        }
    }
}

fn handle(profile: &Profile) -> String {
    text::one_line(&profile.handle)
}

fn with_attachments(post: &Post) -> String {
    let mut whole = post.body.rich_text();
    for (kind, mut words) in post.body.attachments() {
        words.retain(|words| !words.trim().is_empty());
        let colon = if words.is_empty() { "" } else { ": " };
        whole += &format!("\n[{kind}{colon}{}]", words.join(" | "));
    }
    whole
}
