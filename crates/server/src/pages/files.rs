//! A message's bytes: its frame, its original and its attachments.

use axum::{
    http::header,
    response::{Html, IntoResponse, Response},
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use tidings_content::mail::MailBodies;
use tidings_engine::{Error, storage::Message};

use super::{render::mail, visit::Visit};
use crate::http::error::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct One {
    seq: i64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Part {
    seq: i64,
    part: u32,
}

/// A mail that was too much for the reader is not opened here either.
pub(super) async fn bodies(message: &Message, raw: Option<Vec<u8>>) -> Result<MailBodies> {
    let is_readable =
        mail::is_mail(&message.record_type) && !message.metadata.contains_key("placeholder");
    let Some(raw) = raw.filter(|_| is_readable) else { return Ok(MailBodies::default()) };
    Ok(tokio::task::spawn_blocking(move || tidings_content::mail::bodies(&raw))
        .await
        .map_err(Error::from)?)
}

pub(super) async fn mail_frame(visit: Visit, One { seq }: One) -> Result<Response> {
    let message = visit.inbox.message(seq).await?;
    let MailBodies { html, .. } = bodies(&message, visit.inbox.raw(seq).await?).await?;
    let html =
        html.ok_or_else(|| Error::NotFound(format!("message {seq} is not a mail in HTML")))?;
    let page =
        tokio::task::spawn_blocking(move || mail::inert(&html)).await.map_err(Error::from)?;
    Ok(([(header::CONTENT_SECURITY_POLICY, mail::FRAME_POLICY)], Html(page)).into_response())
}

pub(super) async fn raw(visit: Visit, One { seq }: One) -> Result<Response> {
    let message = visit.inbox.message(seq).await?;
    let ending = if mail::is_mail(&message.record_type) { "eml" } else { "txt" };
    let bytes = visit.inbox.raw(seq).await?.unwrap_or(message.content.into_bytes());
    Ok(download(&format!("message-{seq}.{ending}"), bytes))
}

pub(super) async fn part(visit: Visit, Part { seq, part }: Part) -> Result<Response> {
    let (bytes, message) =
        (visit.inbox.part_bytes(seq, part).await?, visit.inbox.message(seq).await?);
    let name = message.parts.iter().find(|it| it.part == part && !it.name.is_empty());
    Ok(download(name.map_or("attachment", |it| &it.name), bytes))
}

pub(super) async fn part_text(visit: Visit, Part { seq, part }: Part) -> Result<Response> {
    Ok(text_of(&visit, seq, part).await?.into_response())
}

pub(super) async fn text_of(visit: &Visit, seq: i64, part: u32) -> Result<String> {
    Ok(visit.inbox.whole_part(seq, part).await?.messages.into_iter().map(|it| it.content).collect())
}

/// With no media type, so that a browser opens none of it in the pages' origin.
fn download(name: &str, bytes: Vec<u8>) -> Response {
    let name = utf8_percent_encode(name, NON_ALPHANUMERIC);
    ([(header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}"))], bytes)
        .into_response()
}
