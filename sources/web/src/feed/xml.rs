//! The entries of RSS and Atom, of any version.

use std::collections::HashSet;

use tidings_core::limits::NAME_BYTES;
use tidings_io::http::Url;

use super::{
    dates,
    markup::{
        Element,
        Space::{self, Content, DublinCore, Feed, Itunes, Media},
        replace_bare_ampersands,
    },
    parse::{Entry, Parsed, Text, resolve},
};

/// In the order in which they count.
const DATES: [(Space, &str); 6] = [
    (Feed, "pubdate"),
    (Feed, "published"),
    (Feed, "issued"),
    (DublinCore, "date"),
    (Feed, "updated"),
    (Feed, "modified"),
];

pub(super) fn read(root: &Element, address: &Url) -> Parsed {
    let channel = root.all(Feed, "channel").next().unwrap_or(root);
    let base = base_of(channel, &base_of(root, address));
    let mut found = Vec::new();
    find_entries(root, &mut found);
    let is_cut = !root.is_closed && found.pop_if(|last| !last.is_closed).is_some();
    let entries = found.into_iter().map(|it| entry(it, &base_of(it, &base))).collect();
    let hosts = channel.all(Itunes, "author").map(Element::text);
    Parsed { entries, authors: authors(channel).chain(hosts).collect(), is_cut }
}

/// They are in the channel or beside it, or within whatever was left open before them.
fn find_entries<'a>(parent: &'a Element, found: &mut Vec<&'a Element>) {
    if parent.is_entry() {
        return found.push(parent);
    }
    parent.children().for_each(|child| find_entries(child, found));
}

fn entry(it: &Element, base: &Url) -> Entry {
    let is_atom = it.name == "entry";
    let guid = it.all(Feed, "guid").chain(it.all(Feed, "id")).next();
    let id = guid.map(|guid| guid.text().trim().to_owned()).unwrap_or_default();
    let linked = |relation: &'static str| {
        let links = it
            .all(Feed, "link")
            .filter(move |link| link.attribute("rel").unwrap_or("alternate") == relation);
        let mut links = Vec::from_iter(links);
        links.sort_by_key(|link| {
            link.attribute("type").is_some_and(|it| relation == "alternate" && !it.contains("html"))
        });
        links.into_iter().filter_map(|link| resolve(&base_of(link, base), link.attribute("href")?))
    };
    let is_permalink =
        guid.and_then(|it| it.attribute("ispermalink")).is_none_or(|it| it != "false");
    let permalink = Some(&id)
        .filter(|id| is_permalink && id.starts_with("http"))
        .and_then(|id| id.parse().ok());
    let written = it.all(Feed, "link").filter_map(|link| resolve(base, &link.text()));
    let link: Option<Url> = written.chain(linked("alternate")).next().or(permalink);

    let holders = || [it].into_iter().chain(it.all(Media, "group"));
    let media = || holders().flat_map(|holder| holder.all(Media, "content"));
    let files = it
        .all(Feed, "enclosure")
        .chain(media())
        .filter_map(|file| resolve(base, file.attribute("url")?));
    let mut attachments = Vec::from_iter(linked("enclosure").chain(files));
    let mut seen = HashSet::new();
    attachments.retain(|address| seen.insert(address.clone()));

    let bodies = [
        (Content, "encoded"),
        (Feed, "content"),
        (Feed, "description"),
        (Feed, "summary"),
        (DublinCore, "description"),
        (Itunes, "summary"),
    ];
    let bodies = bodies.into_iter().flat_map(|(space, name)| it.all(space, name));
    let captions = holders().chain(media()).flat_map(|holder| holder.all(Media, "description"));
    let bodies = Vec::from_iter(bodies.chain(captions));
    let based = bodies.first().filter(|body| body.attribute("xml:base").is_some());
    let title = it.all(Feed, "title").chain(it.all(DublinCore, "title")).next();
    let category = |it: &Element| {
        it.attribute("label").or(it.attribute("term")).map_or_else(|| it.text(), Into::into)
    };
    Entry {
        id,
        title: title.and_then(|title| match is_atom {
            true => typed(title),
            // It often has character references, but the brackets of `Vec<T>` are no tag.
            false => Some(Text::Html(
                replace_bare_ampersands(&title.text(), "&amp;").replace('<', "&lt;"),
            )),
        }),
        base: based.map(|body| base_of(body, base)).or(link.clone()).unwrap_or(base.clone()),
        link,
        // RSS does not say which of its texts are HTML. By custom all are.
        texts: bodies
            .into_iter()
            .filter_map(
                |body| if is_atom { typed(body) } else { Some(Text::Html(body.html(false))) },
            )
            .collect(),
        authors: authors(it).collect(),
        categories: it.all(Feed, "category").map(category).collect(),
        attachments,
        date: DATES
            .into_iter()
            .flat_map(|(space, name)| it.all(space, name))
            .find_map(|date| dates::read(&date.text())),
    }
}

/// Atom can also carry any file, in base64.
fn typed(it: &Element) -> Option<Text> {
    match it.attribute("type").unwrap_or("text") {
        kind if kind.contains("xhtml") || kind.contains("xml") => {
            Some(Text::Html(it.html(it.children().next().is_some())))
        }
        kind if kind.contains("html") => Some(Text::Html(it.html(false))),
        kind if kind.starts_with("text") || kind == "plain" => Some(Text::Plain(it.text())),
        _ => None,
    }
}

fn authors(it: &Element) -> impl Iterator<Item = String> {
    let people = it.all(Feed, "author").chain(it.all(DublinCore, "creator"));
    people
        .map(|who| who.all(Feed, "name").chain(who.all(Feed, "email")).next().unwrap_or(who).text())
}

fn base_of(it: &Element, inherited: &Url) -> Url {
    let own = it.attribute("xml:base").filter(|base| base.len() <= NAME_BYTES);
    own.and_then(|base| resolve(inherited, base)).unwrap_or_else(|| inherited.clone())
}
