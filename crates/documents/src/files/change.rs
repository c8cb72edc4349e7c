//! The file tools that propose a change. Each only says what the text should be.

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_engine::{
    Error, Result,
    approvals::{Edited, Status},
    inbox::Inbox,
    storage::archive::Awaits,
};

use super::editor;
use crate::{
    blocking,
    document::Opened,
    edit::{self, Editor, Proposal, Step},
    files::folders::not_found,
    text,
};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Write {
    pub source: Option<String>,
    pub path: String,
    /// The whole text.
    #[schemars(extend("minLength" = 0))]
    pub content: String,
    /// The version that you read. Needed unless the file is new.
    pub base_version: Option<i64>,
    /// Hold it until file_save.
    pub stage: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Replace {
    pub source: Option<String>,
    pub path: String,
    /// Must occur once. Leave it out to append.
    pub old: Option<String>,
    #[schemars(extend("minLength" = 0))]
    pub new: String,
    /// Replace every occurrence.
    pub all: Option<bool>,
    pub base_version: Option<i64>,
    /// Hold it until file_save.
    pub stage: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Delete {
    pub source: Option<String>,
    pub path: String,
    pub base_version: Option<i64>,
    pub stage: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Rollback {
    pub source: Option<String>,
    pub path: String,
    pub version: i64,
    pub stage: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Save {
    pub source: Option<String>,
    pub path: String,
    /// Throw the staged edit away instead.
    pub discard: Option<bool>,
}

fn step(stage: Option<bool>) -> Step<'static> {
    if stage == Some(true) { Step::Stage } else { Step::Submit }
}

/// Opens the file for `work`, whose refusals become a result.
async fn change(
    inbox: &Inbox,
    source: Option<String>,
    path: &str,
    work: impl AsyncFnOnce(&Editor, &mut Opened<'_>) -> Result<Edited>,
) -> Result<Edited> {
    Edited::or_rejected(match editor(inbox, source.as_deref(), path).await {
        Ok(editor) => editor.document.open(async |opened| work(&editor, opened).await).await,
        Err(error) => Err(error),
    })
}

/// The version and text that an edit starts from: a staged edit that it adds to, else the stated
/// version, else the file as it is.
async fn starting_point(
    editor: &Editor,
    opened: &Opened<'_>,
    base: Option<i64>,
    stage: Option<bool>,
) -> Result<(i64, Option<String>)> {
    let draft = if stage == Some(true) { editor.draft(Awaits::Saving).await? } else { None };
    match (draft, base) {
        (Some((_, draft)), base) if base.is_none_or(|base| base == draft.base) => {
            Ok((draft.base, draft.text))
        }
        (Some((_, draft)), _) => Err(Error::Invalid(format!(
            "you have a staged edit made from version {}; save or discard it first",
            draft.base
        ))),
        (None, Some(base)) if base != opened.version => {
            Ok((base, editor.document.text_at(base).await?))
        }
        (None, _) => Ok((opened.version, opened.text.clone())),
    }
}

pub async fn write(
    inbox: &Inbox,
    Write { source, path, content, base_version, stage }: Write,
) -> Result<Edited> {
    change(inbox, source, &path, async |editor, opened| {
        let (base, original) = starting_point(editor, opened, base_version, stage).await?;
        let text =
            blocking(move || text::restyle(original.as_deref().unwrap_or_default(), &content))
                .await?;
        if base_version.is_none() && opened.text.is_some() {
            // The rule, if it forbids the write, is the more useful thing to be told.
            editor.permit(opened.text.as_deref(), Some(&text))?;
            return Err(Error::Invalid(format!(
                "{path} exists; read it, and give its version as base_version"
            )));
        }
        editor
            .submit(opened, Proposal { base, text: Some(text), note: "write".into() }, step(stage))
            .await
    })
    .await
}

pub async fn replace(
    inbox: &Inbox,
    Replace { source, path, old, new, all, base_version, stage }: Replace,
) -> Result<Edited> {
    change(inbox, source, &path, async |editor, opened| {
        let (base, original) = starting_point(editor, opened, base_version, stage).await?;
        let original = original.ok_or_else(|| not_found(&path))?;
        let note =
            if old.as_deref().is_none_or(str::is_empty) { edit::APPEND } else { "edit" }.into();
        let text = blocking(move || {
            text::replace(&original, &old.unwrap_or_default(), &new, all == Some(true))
        });
        editor.submit(opened, Proposal { base, text: Some(text.await??), note }, step(stage)).await
    })
    .await
}

pub async fn delete(
    inbox: &Inbox,
    Delete { source, path, base_version, stage }: Delete,
) -> Result<Edited> {
    change(inbox, source, &path, async |editor, opened| {
        let (base, original) = starting_point(editor, opened, base_version, stage).await?;
        original.ok_or_else(|| not_found(&path))?;
        editor
            .submit(opened, Proposal { base, text: None, note: "delete".into() }, step(stage))
            .await
    })
    .await
}

pub async fn rollback(
    inbox: &Inbox,
    Rollback { source, path, version, stage }: Rollback,
) -> Result<Edited> {
    super::historian(inbox, source.as_deref(), &path, &[Some(version)]).await?;
    change(inbox, source, &path, async |editor, opened| {
        editor.roll_back(opened, version, format!("rollback to {version}"), step(stage)).await
    })
    .await
}

/// A staged edit that is rejected stays staged. One that conflicts becomes its author's conflict.
pub async fn save(inbox: &Inbox, Save { source, path, discard }: Save) -> Result<Edited> {
    change(inbox, source, &path, async |editor, opened| {
        let nothing = || Error::Invalid(format!("you have no staged edit of {path}"));
        let (held, proposal) = editor.draft(Awaits::Saving).await?.ok_or_else(nothing)?;
        let edited = match discard {
            Some(true) => {
                edit::edited(Status::Applied, opened, "the staged edit was discarded".to_owned())
            }
            _ => editor.submit(opened, proposal, Step::Submit).await?,
        };
        editor.document.store.drop_draft(held.id).await?;
        Ok(edited)
    })
    .await
}
