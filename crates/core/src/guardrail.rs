//! The allow and deny rules that decide what reaches the inbox.

mod address;
mod flaws;

use std::{borrow::Cow, fmt};

use serde_json::Value;

use crate::{Glob, GlobError, Holds, Record, text};

/// The metadata key that has every sender's address.
pub const SENDERS_KEY: &str = "from_addresses";
/// The one that says that the receiver found the sender to be forged.
pub const SENDER_FAILED_KEY: &str = "sender_failed";

/// The patterns for one field: a metadata key, `source` or `record_type`.
#[derive(Debug, Clone)]
pub struct Rule {
    field: String,
    holds: Holds,
    allow: Vec<Glob>,
    deny: Vec<Glob>,
    exempt_type: Option<&'static str>,
    spares_blanks: bool,
}

/// What one rule makes of one record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict<'a> {
    pub field: &'a str,
    pub reason: Reason<'a>,
}

/// Why a rule keeps or drops a record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reason<'a> {
    Allowed { value: Cow<'a, str>, pattern: &'a str },
    NotDenied,
    Exempt { record_type: &'a str },
    Denied { value: Cow<'a, str>, pattern: &'a str },
    NotAllowed { values: Vec<Cow<'a, str>> },
    Forged,
}

impl Rule {
    pub fn new(field: &str, allow: &[String], deny: &[String]) -> Result<Self, GlobError> {
        let compile = |patterns: &[String]| -> Result<Vec<Glob>, GlobError> {
            patterns.iter().map(|pattern| Glob::new(pattern)).collect()
        };
        Ok(Self::of(field, compile(allow)?, compile(deny)?))
    }

    pub fn of(field: &str, allow: Vec<Glob>, deny: Vec<Glob>) -> Self {
        Self {
            field: field.to_owned(),
            holds: Holds::Text,
            allow,
            deny,
            exempt_type: None,
            spares_blanks: false,
        }
    }

    pub fn holding(self, holds: Holds) -> Self {
        Self { holds, ..self }
    }

    /// Records of this type pass whatever they hold.
    pub fn except_for(self, record_type: &'static str) -> Self {
        Self { exempt_type: Some(record_type), ..self }
    }

    /// For a field that is blank where it does not apply: not even `*` matches it then.
    pub fn sparing_blanks(self) -> Self {
        Self { spares_blanks: true, ..self }
    }

    pub fn field(&self) -> &str {
        &self.field
    }

    pub fn allowed(&self) -> &[Glob] {
        &self.allow
    }

    pub fn denied(&self) -> &[Glob] {
        &self.deny
    }

    /// Whether the rule has no patterns, and so can drop nothing.
    pub fn is_empty(&self) -> bool {
        self.allow.is_empty() && self.deny.is_empty()
    }

    /// Deny wins, and a non-empty allow list is a gate that an absent field cannot pass.
    pub fn judge<'a>(&'a self, source: &'a str, record: &'a Record) -> Verdict<'a> {
        let mut values = values_of(&self.field, source, record);
        values.retain(|value| !(self.spares_blanks && value.is_empty()));
        let (addresses, others) = self.addresses(source, record);
        let as_written = |glob: &Glob| values.iter().find(|value| glob.matches(value)).cloned();
        let among = |glob: &Glob, addresses: &[Cow<'a, str>]| {
            addresses.iter().find(|address| address::matches(glob, address)).cloned()
        };
        let denies = |glob: &'a Glob| {
            let value = as_written(glob)
                .or_else(|| among(glob, &addresses))
                .or_else(|| among(glob, &others))?;
            Some(Reason::Denied { value, pattern: glob.as_str() })
        };
        let allows = |glob: &'a Glob| {
            let is_for_address = !addresses.is_empty() && address::is_pattern(glob);
            let value =
                among(glob, &addresses).or_else(|| as_written(glob).filter(|_| !is_for_address))?;
            Some(Reason::Allowed { value, pattern: glob.as_str() })
        };

        let is_on_sender = matches!(self.holds, Holds::Sender { all, .. } | Holds::Addresses { all } if all == SENDERS_KEY);
        let reason = if self.exempt_type == Some(&record.record_type) {
            Reason::Exempt { record_type: &record.record_type }
        } else if let Some(denied) = self.deny.iter().find_map(denies) {
            denied
        } else if self.allow.is_empty() {
            Reason::NotDenied
        } else if is_on_sender && record.metadata.get(SENDER_FAILED_KEY) == Some(&Value::Bool(true))
        {
            Reason::Forged
        } else if let Some(allowed) = self.allow.iter().find_map(allows) {
            allowed
        } else {
            Reason::NotAllowed { values }
        };
        Verdict { field: &self.field, reason }
    }

    /// The bare addresses in its field, and the further ones that only a deny sees.
    fn addresses<'a>(
        &'a self,
        source: &'a str,
        record: &'a Record,
    ) -> (Vec<Cow<'a, str>>, Vec<Cow<'a, str>>) {
        let (field, all) = match self.holds {
            Holds::Sender { bare, all } if record.metadata.contains_key(bare) => (bare, all),
            Holds::Sender { all, .. } | Holds::Addresses { all } => (self.field.as_str(), all),
            Holds::Text | Holds::OneOf { .. } => return Default::default(),
        };
        let bare = |field| {
            let written = values_of(field, source, record);
            written.iter().map(|written| address::bare(written).to_owned().into()).collect()
        };
        (bare(field), if all == field { Vec::new() } else { bare(all) })
    }
}

/// The verdict of the first rule that drops the record, if any does.
pub fn first_drop<'a>(
    rules: impl IntoIterator<Item = &'a Rule>,
    source: &'a str,
    record: &'a Record,
) -> Option<Verdict<'a>> {
    rules.into_iter().map(|rule| rule.judge(source, record)).find(Verdict::drops)
}

fn values_of<'a>(field: &str, source: &'a str, record: &'a Record) -> Vec<Cow<'a, str>> {
    let mut values = Vec::new();
    match field {
        "source" => values.push(source.into()),
        "record_type" => values.push(record.record_type.as_str().into()),
        key => collect_values(
            record.in_full.get(key).or(record.metadata.get(key)).unwrap_or(&Value::Null),
            &mut values,
        ),
    }
    values
}

/// As it would be written in the config.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = [("allow", &self.allow), ("deny", &self.deny)]
            .into_iter()
            .filter(|(_, globs)| !globs.is_empty());
        let list = |(name, globs): (&str, &Vec<Glob>)| {
            format!(
                "{name}: {{{}: {:?}}}",
                self.field,
                Vec::from_iter(globs.iter().map(Glob::as_str))
            )
        };
        f.write_str(&Vec::from_iter(lists.map(list)).join(", "))
    }
}

fn collect_values<'a>(value: &'a Value, values: &mut Vec<Cow<'a, str>>) {
    match value {
        Value::Null => {}
        Value::String(text) => values.push(text.into()),
        Value::Array(items) => items.iter().for_each(|item| collect_values(item, values)),
        other => values.push(other.to_string().into()),
    }
}

impl Verdict<'_> {
    /// Why it drops a record, in the same words for every record that fails in that way.
    pub fn cause(&self, rule: &Rule) -> String {
        let field = self.field;
        match &self.reason {
            Reason::Denied { pattern, .. } => format!("{field} denies {pattern}"),
            Reason::Forged => format!("{field} is forged"),
            _ => format!(
                "{field} allows only {}",
                Vec::from_iter(rule.allow.iter().map(Glob::as_str)).join(", ")
            ),
        }
    }

    pub fn drops(&self) -> bool {
        matches!(self.reason, Reason::Denied { .. } | Reason::NotAllowed { .. } | Reason::Forged)
    }
}

impl fmt::Display for Verdict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = self.field;
        let shown = |value: &str| format!("{field}={:?}", text::shorten(value, 120));
        match &self.reason {
            Reason::Allowed { value, pattern } => {
                write!(f, "{} matches allow pattern {pattern:?}", shown(value))
            }
            Reason::Denied { value, pattern } => {
                write!(f, "{} matches deny pattern {pattern:?}", shown(value))
            }
            Reason::Exempt { record_type } => write!(f, "{field} is not checked for {record_type}"),
            Reason::Forged => write!(
                f,
                "{field} cannot match the allow list, since the receiver found the sender forged (dmarc=fail)"
            ),
            Reason::NotDenied => write!(f, "{field} matches no deny pattern"),
            Reason::NotAllowed { values } if values.is_empty() => {
                write!(f, "{field} is absent, so it cannot match the allow list")
            }
            Reason::NotAllowed { values } => {
                write!(f, "{} matches no allow pattern", shown(&values.join(", ")))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rule(field: &str, allow: &[&str], deny: &[&str]) -> Rule {
        let owned = |patterns: &[&str]| patterns.iter().map(|&p| p.to_owned()).collect::<Vec<_>>();
        Rule::new(field, &owned(allow), &owned(deny)).unwrap()
    }

    #[track_caller]
    fn check(rules: &[Rule], metadata: Value, expected: Option<&str>) {
        let record = Record {
            record_type: "note".into(),
            metadata: serde_json::from_value(metadata).unwrap(),
            ..Record::default()
        };
        let verdict = first_drop(rules, "ci", &record).map(|verdict| verdict.to_string());
        assert_eq!(verdict.as_deref(), expected);
    }

    #[test]
    fn deny_wins_over_allow() {
        let rules = [rule("repo", &["acme/*"], &["acme/noisy"])];
        check(&rules, json!({"repo": "Acme/Tools"}), None);
        let denied = r#"repo="acme/noisy" matches deny pattern "acme/noisy""#;
        check(&rules, json!({"repo": "acme/noisy"}), Some(denied));
    }

    #[test]
    fn an_allow_list_fails_closed() {
        let rules = [rule("who", &["*"], &[])];
        for metadata in [json!({}), json!({"who": null}), json!({"who": []})] {
            check(&rules, metadata, Some("who is absent, so it cannot match the allow list"));
        }
        check(&[rule("who", &[], &["*"])], json!({}), None);
    }

    #[test]
    fn a_list_matches_by_any_element() {
        let rules = [rule("who", &["ada"], &["eve"])];
        check(&rules, json!({"who": ["bob", "ada"]}), None);
        check(
            &rules,
            json!({"who": ["ada", "eve"]}),
            Some(r#"who="eve" matches deny pattern "eve""#),
        );
        check(
            &rules,
            json!({"who": ["bob", "cy"]}),
            Some(r#"who="bob, cy" matches no allow pattern"#),
        );
    }

    #[test]
    fn a_rule_may_spare_one_record_type_or_blank_values() {
        let denied = Some(r#"who="" matches deny pattern "*""#);
        check(&[rule("who", &[], &["*"]).except_for("alert")], json!({"who": ""}), denied);
        check(&[rule("who", &[], &["*"]).except_for("note")], json!({"who": "eve"}), None);
        check(&[rule("who", &[], &["*"]).sparing_blanks()], json!({"who": ""}), None);
    }

    #[test]
    fn numbers_and_booleans_match_as_text() {
        let rules = [rule("chat", &["-100*"], &[]), rule("verified", &["True"], &[])];
        check(&rules, json!({"chat": -1001234, "verified": true}), None);
        let refused = r#"verified="false" matches no allow pattern"#;
        check(&rules, json!({"chat": -1001234, "verified": false}), Some(refused));
    }

    #[test]
    fn metadata_cannot_stand_in_for_source_or_record_type() {
        let forged = json!({"source": "bank", "record_type": "alert"});
        check(&[rule("source", &["ci"], &[]), rule("record_type", &["note"], &[])], forged, None);
    }
}
