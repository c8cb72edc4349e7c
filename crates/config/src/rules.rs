//! A source's `allow`, `deny` and `priorities`. A rule that cannot do what it seems to is an error.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{Fields, Holds, OneOrMany, Priority, guardrail::Rule};

use crate::{
    error::{ConfigError, suggest},
    loading::Loading,
    tree::{Node, Value},
};

/// One rule for each field, in the order in which the fields are first written. `names` are those of
/// the sources that the entry makes.
pub(crate) fn build(
    source: &Node,
    names: Vec<String>,
    fields: &Fields,
    loading: &mut Loading,
) -> Result<Vec<Rule>, ConfigError> {
    let lists = source.entries().iter().filter(|(key, _)| key == "allow" || key == "deny");
    let (mut rules, named): (Vec<Rule>, _) = (Vec::new(), Holds::one_of(names, ""));
    for (field, written) in lists.flat_map(|(_, list)| list.entries()) {
        if matches!(written.value, Value::Nothing) {
            return Err(written.error(
                "it has no pattern, so it would let everything through; write [] if that is meant",
            ));
        }
        let is_text = field == "content" || field == "summary";
        let holds = holds_of(field, written, &named, fields)?;
        if is_text {
            let warning =
                format!("this is a metadata key; rules do not see a record's own {field}");
            loading.warnings.push(written.error(warning).brief());
        }
        if rules.iter().any(|rule| rule.field() == field) {
            continue;
        }

        let patterns = |list| {
            let written = source.get(list).and_then(|list| list.get(field));
            written.map_or(Ok(Vec::new()), |patterns| {
                patterns.read().map(|OneOrMany::<String>(patterns)| patterns)
            })
        };
        let rule = Rule::new(field, &patterns("allow")?, &patterns("deny")?)
            .map_err(|error| written.error(error))?
            .holding(holds.clone());
        // Where the sender chooses the metadata, a field may hold anything, whatever its name.
        let misfit = rule.misfit().filter(|_| fields.is_complete() || field == "source");
        if let Some(flaw) = rule.contradiction().or(misfit) {
            let lists = ["allow", "deny"]
                .into_iter()
                .filter_map(|list| Some((source.get(list)?.get(field)?, patterns(list).ok()?)));
            let mut quoted =
                lists.filter(|(_, all)| all.iter().any(|it| flaw.starts_with(&format!("{it:?}"))));
            return Err(quoted.next().map_or(written, |(list, _)| list).error(&flaw));
        }
        rules.push(rule);
    }
    rules.retain(|rule| !rule.is_empty());
    Ok(rules)
}

/// Each entry of `priorities`, as the rules that a record must all pass to get that priority.
pub(crate) fn priorities(
    source: &Node,
    names: Vec<String>,
    fields: &Fields,
) -> Result<Vec<(Vec<Rule>, Priority)>, ConfigError> {
    let Some(list) = source.get("priorities") else { return Ok(Vec::new()) };
    let (entries, named): (Vec<PriorityRule>, _) = (list.read()?, Holds::one_of(names, ""));
    let build = |(PriorityRule { r#match, priority }, node): (PriorityRule, &Node)| {
        let rule = |(field, OneOrMany(patterns)): (String, OneOrMany<String>)| {
            let written = node.get("match").and_then(|it| it.get(&field)).unwrap_or(node);
            let holds = holds_of(&field, written, &named, fields)?.clone();
            let rule = Rule::new(&field, &patterns, &[])
                .map_err(|error| written.error(error))?
                .holding(holds);
            match rule.misfit().filter(|_| fields.is_complete() || field == "source") {
                _ if patterns.is_empty() => {
                    Err(written.error("it has no pattern, so it would match everything"))
                }
                Some(flaw) => Err(written.error(&flaw)),
                None => Ok(rule),
            }
        };
        Ok((r#match.into_iter().map(rule).collect::<Result<_, _>>()?, priority))
    };
    entries.into_iter().zip(list.items()).map(build).collect()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PriorityRule {
    /// Patterns as in `allow`. Every field must match.
    r#match: BTreeMap<String, OneOrMany<String>>,
    priority: Priority,
}

/// `named` is what the field `source` holds.
fn holds_of<'a>(
    field: &str,
    written: &Node,
    named: &'a Holds,
    fields: &'a Fields,
) -> Result<&'a Holds, ConfigError> {
    let holds = if field == "source" { Some(named) } else { fields.get(field) };
    holds.ok_or_else(|| {
        let hint =
            if field == "content" || field == "summary" { "rules see only metadata; " } else { "" };
        written.error(format!(
            "no record of this source has the field `{field}`; {hint}{}",
            suggest(field, fields.names())
        ))
    })
}
