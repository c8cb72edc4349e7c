//! A post as its author's client wrote it. Nothing on the way has checked it.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tidings_core::time;

use crate::ids::{Uri, is_did};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Post {
    pub(crate) uri: Uri,
    /// When a server first saw it. The date in the record is whatever its author likes.
    pub(crate) time: Timestamp,
    pub(crate) body: Body,
}

/// An `app.bsky.feed.post` record. A malformed extra is left out, but a malformed `reply` spoils
/// the whole, since the post would otherwise escape the tests of its thread.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Body {
    text: String,
    reply: Option<Reply>,
    #[serde(default, rename = "createdAt", deserialize_with = "or_default")]
    created_at: Option<Timestamp>,

    #[serde(default, deserialize_with = "or_default")]
    pub(crate) langs: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    tags: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    facets: Vec<Facet>,
    #[serde(default, deserialize_with = "or_default")]
    embed: Option<Box<Embed>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Reply {
    root: Reference,
    parent: Reference,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Reference {
    uri: Uri,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Facet {
    index: Span,
    features: Vec<Feature>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Span {
    byte_start: usize,
    byte_end: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "$type")]
enum Feature {
    #[serde(rename = "app.bsky.richtext.facet#mention")]
    Mention { did: String },
    #[serde(rename = "app.bsky.richtext.facet#link")]
    Link { uri: String },
    #[serde(rename = "app.bsky.richtext.facet#tag")]
    Tag { tag: String },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "$type")]
enum Embed {
    #[serde(rename = "app.bsky.embed.images")]
    Images { images: Vec<Image> },
    #[serde(rename = "app.bsky.embed.gallery")]
    Gallery { items: Vec<Image> },
    #[serde(rename = "app.bsky.embed.video")]
    Video { alt: Option<String> },
    #[serde(rename = "app.bsky.embed.external")]
    External { external: Card },
    #[serde(rename = "app.bsky.embed.record")]
    Quote(Quote),
    #[serde(rename = "app.bsky.embed.recordWithMedia")]
    QuoteWithMedia { record: Quote, media: Box<Embed> },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Quote {
    record: Reference,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Image {
    #[serde(default)]
    alt: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Card {
    uri: String,
    title: String,
    description: String,
}

/// Something that a post carries, and the words that come with it, of which some may be empty.
pub(crate) type Attachment<'a> = (&'static str, Vec<&'a str>);

/// Reads a field that may be malformed without spoiling what it is part of.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    field: D,
) -> Result<T, D::Error> {
    Ok(serde_json::from_str(<&RawValue>::deserialize(field)?.get()).unwrap_or_default())
}

impl Post {
    /// Its own date, if that is over a day before it was seen, as that of an imported post is.
    pub(crate) fn backdated_to(&self) -> Option<Timestamp> {
        self.body
            .created_at
            .filter(|&date| time::between(date, self.time) > Duration::from_hours(24))
    }

    pub(crate) fn author(&self) -> &str {
        self.uri.author()
    }

    pub(crate) fn parent(&self) -> Option<&Uri> {
        self.body.reply.as_ref().map(|reply| &reply.parent.uri)
    }

    /// The first post of its thread, which may be itself.
    pub(crate) fn root(&self) -> &Uri {
        self.body.reply.as_ref().map_or(&self.uri, |reply| &reply.root.uri)
    }
}

impl Body {
    pub(crate) fn mentions(&self) -> impl Iterator<Item = &str> {
        self.features().filter_map(|feature| match feature {
            Feature::Mention { did } if is_did(did) => Some(did.as_str()),
            _ => None,
        })
    }

    pub(crate) fn links(&self) -> impl Iterator<Item = &str> {
        let card = match self.media() {
            Some(Embed::External { external }) => Some(external.uri.as_str()),
            _ => None,
        };
        self.features().filter_map(Feature::link).chain(card)
    }

    pub(crate) fn tags(&self) -> impl Iterator<Item = &str> {
        let in_text = self.features().filter_map(|feature| match feature {
            Feature::Tag { tag } => Some(tag),
            _ => None,
        });
        in_text.chain(&self.tags).map(String::as_str)
    }

    /// A post, or a feed, a list or the like.
    pub(crate) fn quoted(&self) -> Option<&Uri> {
        match self.embed.as_deref()? {
            Embed::Quote(quote) | Embed::QuoteWithMedia { record: quote, .. } => {
                Some(&quote.record.uri)
            }
            _ => None,
        }
    }

    pub(crate) fn attachments(&self) -> Vec<Attachment<'_>> {
        match self.media() {
            None | Some(Embed::Quote(_)) => Vec::new(),
            Some(Embed::Images { images } | Embed::Gallery { items: images }) => {
                images.iter().map(|image| ("image", vec![image.alt.as_str()])).collect()
            }
            Some(Embed::Video { alt }) => vec![("video", Vec::from_iter(alt.as_deref()))],
            Some(Embed::External { external: Card { uri, title, description } }) => {
                vec![("link", vec![uri, title, description])]
            }
            Some(Embed::QuoteWithMedia { .. } | Embed::Unknown) => {
                vec![("attachment of an unknown kind", Vec::new())]
            }
        }
    }

    /// All of its author's words that a reader is shown.
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        let attached = self.attachments().into_iter().flat_map(|(_, words)| words);
        let targets = self.features().filter_map(Feature::link);
        [self.text.as_str()].into_iter().chain(attached).chain(targets).chain(self.tags())
    }

    /// The text with the target of each link. A client shortens the address that it shows, and
    /// may show any words at all in its place.
    pub(crate) fn rich_text(&self) -> String {
        let mut links: Vec<(&Span, &str)> = (self.facets.iter())
            .filter_map(|facet| {
                Some((&facet.index, facet.features.iter().find_map(Feature::link)?))
            })
            .collect();
        links.sort_by_key(|(span, _)| span.byte_start);
        let (mut rich, mut done) = (String::new(), 0);
        for (&Span { byte_start, byte_end }, target) in links {
            let (before, shown) =
                (self.text.get(done..byte_start), self.text.get(byte_start..byte_end));
            let (Some(before), Some(shown)) = (before, shown) else { continue };
            rich += before;
            rich += &if abbreviates(shown, target) {
                target.to_owned()
            } else {
                format!("{shown} <{target}>")
            };
            done = byte_end;
        }
        rich + &self.text[done..]
    }

    fn features(&self) -> impl Iterator<Item = &Feature> {
        self.facets.iter().flat_map(|facet| &facet.features)
    }

    fn media(&self) -> Option<&Embed> {
        match self.embed.as_deref()? {
            Embed::QuoteWithMedia { media, .. } => Some(media),
            other => Some(other),
        }
    }
}

impl Feature {
    fn link(&self) -> Option<&str> {
        if let Self::Link { uri } = self { Some(uri) } else { None }
    }
}

fn abbreviates(shown: &str, target: &str) -> bool {
    let bare = target.split_once("://").map_or(target, |(_, bare)| bare).trim_end_matches('/');
    let is_whole = [target, bare].contains(&shown);
    is_whole || shown.strip_suffix("...").is_some_and(|start| bare.starts_with(start))
}
