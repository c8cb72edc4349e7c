//! A source's `allow` and `deny`. A rule that cannot do what it seems to is an error.

use tidings_core::{Fields, Holds, OneOrMany, guardrail::Rule};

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
        let holds = if field == "source" { Some(&named) } else { fields.get(field) };
        let Some(holds) = holds else {
            let hint = if is_text { "rules see only metadata; " } else { "" };
            return Err(written.error(format!(
                "no record of this source has the field `{field}`; {hint}{}",
                suggest(field, fields.names())
            )));
        };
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
