//! The image pass: which image of a matched mail a model is shown, and how its answer is worded.

use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tidings_content::{
    image::{ImagePass, ImageQuestion},
    mail::{self, MailImage, ParsedMail},
};
use tidings_core::Record;

use super::records::{Mapper, contains_any};

/// A reply that is cut off is lost whole, and a model's thinking counts too.
const ANSWER_TOKENS: u32 = 1024;
const PLACEHOLDERS: [&str; 7] = ["label", "answer", "vision", "subject", "sender", "date", "body"];

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{(\w+)\}").expect("a valid pattern"));

/// Has a model read the scans and photos in each mail, or with `match` in each matched one.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct VisionConfig {
    enabled: bool,
    /// In place of the configured model's name.
    model: String,
    /// What the model is asked about one image, by which a matched mail is reworded.
    prompt: String,
    /// The label after which the reply has its answer. If empty, the answer is the first line.
    answer_key: String,
    /// The answer by which the model says that it cannot read the image.
    unknown_answer: String,
    /// The template for the summary of a reworded mail.
    summary: String,
    /// The template for its content.
    content: String,
    /// In place of summary, if the model gives no answer.
    summary_unknown: String,
    /// In place of content, if the model gives no answer.
    content_unknown: String,
}

impl Default for VisionConfig {
    fn default() -> Self {
        Self {
            enabled: false,
            model: String::new(),
            prompt: String::new(),
            answer_key: String::new(),
            unknown_answer: "unreadable".into(),
            summary: "[{label}] {answer}".into(),
            content: "Subject: {subject}\nFrom: {sender}\nDate: {date}\n\nA model read this in its image:\n{vision}\n\n{body}".into(),
            summary_unknown: "[{label}] {subject}".into(),
            content_unknown: "Subject: {subject}\nFrom: {sender}\nDate: {date}\n\nA model could not read its image.\n\n{body}".into(),
        }
    }
}

impl VisionConfig {
    pub(super) fn build(
        self,
        mapper: Arc<Mapper>,
        warnings: &mut Vec<String>,
    ) -> Option<Arc<dyn ImagePass>> {
        if !self.enabled {
            return None;
        }
        if !self.prompt.trim().is_empty() && !mapper.matching.is_set() {
            warnings.push("vision.prompt rewords nothing without a `match`".into());
        }
        let key = self.answer_key.trim();
        if !self.prompt.to_lowercase().contains(&key.to_lowercase()) {
            warnings.push(format!("vision.prompt does not contain the answer_key {key:?}, so every image is likely to count as unreadable"));
        }
        for template in [&self.summary, &self.content, &self.summary_unknown, &self.content_unknown]
        {
            let unknown = PLACEHOLDER
                .captures_iter(template)
                .filter(|found| !PLACEHOLDERS.contains(&&found[1]));
            warnings.extend(unknown.map(|found| {
                format!(
                    "vision has the unknown placeholder {}, which stays as it is; there are: {}",
                    &found[0],
                    PLACEHOLDERS.join(", ")
                )
            }));
        }
        Some(Arc::new(Vision { config: self, mapper }))
    }

    /// What follows the key, on its line or else on the next. `None` if the image was unreadable.
    fn answer<'a>(&self, reply: &'a str) -> Option<&'a str> {
        let key = RegexBuilder::new(&regex::escape(self.answer_key.trim()))
            .case_insensitive(true)
            .build()
            .ok()?;
        let is_dressing = |character: char| character.is_whitespace() || "*`\"".contains(character);
        let mut lines =
            reply[key.find(reply)?.end()..].lines().map(|line| line.trim_matches(is_dressing));
        let answer = lines.find(|line| !line.is_empty())?;
        let bare = |text: &str| text.trim().trim_end_matches('.').to_lowercase();
        (bare(answer) != bare(&self.unknown_answer)).then_some(answer)
    }
}

struct Vision {
    config: VisionConfig,
    mapper: Arc<Mapper>,
}

impl ImagePass for Vision {
    fn wants(&self, Record { metadata, .. }: &Record) -> bool {
        let is_matched = metadata.get("matched") == Some(&Value::Bool(true));
        (is_matched || !self.mapper.matching.is_set()) && metadata.contains_key("attachments")
    }

    fn model(&self) -> Option<String> {
        Some(self.config.model.trim().to_owned()).filter(|name| !name.is_empty())
    }

    /// An image that a rule names is taken before the largest.
    fn question(&self, raw: &[u8]) -> Option<ImageQuestion> {
        if self.config.prompt.trim().is_empty() || !self.mapper.matching.is_set() {
            return None;
        }
        let named = &self.mapper.matching.attachment_contains;
        let images = mail::images(raw).into_iter();
        let MailImage { image, .. } = images.max_by_key(|found| {
            let mut names = found.file_name.iter().chain(&found.content_id);
            (names.any(|name| contains_any(name, named)), found.image.bytes.len())
        })?;
        Some(ImageQuestion { prompt: self.config.prompt.clone(), image, max_tokens: ANSWER_TOKENS })
    }

    fn reword(&self, raw: Vec<u8>, reply: Option<&str>) -> (String, String) {
        let (config, reader) = (&self.config, &self.mapper.reader);
        let ParsedMail { heading, body, .. } = reader.parse(raw);
        let reply = reply.unwrap_or_default().trim();
        let answer = config.answer(reply);
        let values = [
            &reader.label,
            answer.unwrap_or(&config.unknown_answer),
            reply,
            heading.subject.as_deref().unwrap_or_default(),
            heading.from.as_deref().unwrap_or_default(),
            heading.date.as_deref().unwrap_or_default(),
            &body,
        ];
        // In one pass, so that a placeholder in the sender's text stays text.
        let fill = |template: &str| {
            let value = |found: &Captures| {
                let place = PLACEHOLDERS.iter().position(|&name| name == &found[1]);
                place.map_or(&found[0], |place| values[place]).to_owned()
            };
            PLACEHOLDER.replace_all(template, value).trim().to_owned()
        };
        match answer {
            Some(_) => (fill(&config.summary), fill(&config.content)),
            None => (fill(&config.summary_unknown), fill(&config.content_unknown)),
        }
    }
}
