//! The entries of JSON Feed.

use serde_json::Value;
use tidings_io::http::Url;

use super::{
    dates,
    parse::{Entry, Parsed, Text, resolve},
};

pub(super) fn read(feed: &Value, address: &Url) -> Option<Parsed> {
    let entries = feed["items"]
        .as_array()?
        .iter()
        .filter(|item| item.is_object())
        .map(|item| entry(item, address))
        .collect();
    Some(Parsed { entries, authors: authors(feed), is_cut: false })
}

fn entry(item: &Value, address: &Url) -> Entry {
    let text = |key: &str| item[key].as_str().map(str::to_owned);
    let link = ["url", "external_url"].iter().find_map(|key| resolve(address, item[key].as_str()?));
    let texts = [
        text("content_html").map(Text::Html),
        text("content_text").map(Text::Plain),
        text("summary").map(Text::Plain),
    ];
    Entry {
        id: text("id")
            .or(item["id"].as_number().map(ToString::to_string))
            .unwrap_or_default()
            .trim()
            .into(),
        title: text("title").map(Text::Plain),
        base: link.as_ref().unwrap_or(address).clone(),
        link,
        texts: texts.into_iter().flatten().collect(),
        authors: authors(item),
        categories: items(&item["tags"]).filter_map(|tag| Some(tag.as_str()?.into())).collect(),
        attachments: items(&item["attachments"])
            .filter_map(|file| resolve(address, file["url"].as_str()?))
            .collect(),
        date: ["date_published", "date_modified"]
            .iter()
            .find_map(|key| dates::read(item[key].as_str()?)),
    }
}

fn authors(holder: &Value) -> Vec<String> {
    let people = items(&holder["authors"])
        .chain(holder.get("author").filter(|_| holder.get("authors").is_none()));
    people.filter_map(|who| Some(who["name"].as_str()?.into())).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
