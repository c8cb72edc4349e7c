//! The `sources:` section.

use std::{collections::BTreeMap, num::NonZeroUsize};

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use tidings_content::image::ImagePass;
use tidings_core::actions::{Action, Permits};
use tidings_core::{Adapter, Glob, OneOrMany, Priority, Setup, chat::Channel, guardrail::Rule};
use tidings_engine::{
    SourceSpec, check_name, model::CONDENSE_PROMPT, select::SYSTEM_SOURCE, storage::Keep,
};

use crate::{
    error::{ConfigError, suggest},
    gateway, hook,
    loading::{Loading, Purpose},
    registry::{REGISTERED, REGISTERED_TYPE, SOURCE_TYPES, SourceType, keys_of, schema_of},
    retention, rules,
    tree::{Node, Value},
};

const MOST_IN_A_BATCH: usize = 10_000;

/// The keys that every source takes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Common {
    /// What it collects from. Each type has further keys.
    #[serde(rename = "type")]
    #[schemars(with = "String")]
    _kind: IgnoredAny,
    /// False stops it collecting. What it has stored stays readable, whereas removing the source hides that.
    #[serde(rename = "enabled")]
    _enabled: Option<bool>,
    /// Five crontab fields, or an interval such as 45s, 15m or 1h30m: the type's own unless set.
    schedule: Option<String>,
    /// How many records are committed together: the type's own number unless set.
    batch_size: Option<NonZeroUsize>,
    /// How soon its messages wake a job: normal unless set.
    priority: Option<Priority>,
    /// The first of these that a record matches gives it its priority.
    #[serde(rename = "priorities")]
    #[schemars(with = "Vec<rules::PriorityRule>")]
    _priorities: IgnoredAny,
    /// Whether a model puts its long records in fewer words.
    condense: bool,
    /// What to tell that model, in place of the built-in instructions.
    condense_prompt: Option<String>,
    /// The consumers or groups that are subscribed to it.
    #[serde(rename = "target")]
    _target: OneOrMany<String>,
    /// How long its messages are kept, read or not: the top-level time unless set.
    #[serde(rename = "message_ttl_days")]
    _message_ttl_days: Option<f64>,
    /// Patterns by field. A record is kept only if each field matches one of its patterns.
    #[serde(rename = "allow")]
    _allow: BTreeMap<String, OneOrMany<String>>,
    /// Patterns by field. A record that matches any is dropped.
    #[serde(rename = "deny")]
    _deny: BTreeMap<String, OneOrMany<String>>,
    /// Whether a dropped record's content is kept for a while, for the operator to release.
    hold_dropped: bool,
    /// Whether the sign-in codes and links in its mail reach agents.
    reveal_codes: bool,
    /// What agents may do through the source: nothing unless set.
    #[serde(rename = "actions")]
    #[schemars(with = "Permits")]
    _actions: IgnoredAny,
    /// A program and its arguments, which is told of each dropped record.
    #[serde(rename = "drop_hook")]
    #[schemars(with = "hook::Written")]
    _drop_hook: IgnoredAny,
}

/// A source's name, and the consumer or group that it is aimed at.
pub(crate) type Target = (String, String);

/// With no `sources:` at all there is one that takes pushes, `local`.
pub(crate) fn build(
    root: &Node,
    loading: &mut Loading,
) -> Result<(Vec<SourceSpec>, Vec<Target>), ConfigError> {
    let local = [("local".to_owned(), push_source(root))];
    let entries = root.get("sources").map_or(&local[..], Node::entries);
    let (mut sources, mut targets) = (Vec::new(), Vec::new());
    let vision = root.get("model").and_then(|model| model.get("vision"));
    let shows_pictures = vision.map(Node::read).transpose()?.unwrap_or(false);
    for (name, node) in entries {
        let aimed_at: Option<OneOrMany<String>> = node.get("target").map(Node::read).transpose()?;
        let aimed_at = aimed_at.unwrap_or_default().0;
        for source in build_entry(name, node, loading)? {
            if sources.iter().any(|other: &SourceSpec| other.name == source.name) {
                return Err(
                    node.error(format!("there is already a source {}; rename one", source.name))
                );
            }
            targets.extend(aimed_at.iter().map(|target| (source.name.clone(), target.clone())));
            sources.push(SourceSpec { shows_pictures, ..source });
        }
    }
    Ok((sources, targets))
}

fn push_source(root: &Node) -> Node {
    let node = |value| Node { value, place: root.place.clone() };
    node(Value::Map(vec![("type".into(), node(Value::Text("push".into())))]))
}

/// One source, or for a chat two.
fn build_entry(
    name: &str,
    node: &Node,
    loading: &mut Loading,
) -> Result<Vec<SourceSpec>, ConfigError> {
    // So that a bot and an account can both be called `telegram`.
    let is_chat = source_type(node)?.is_chat;
    let observed = Channel::Observed.source_name("");
    let name = name.strip_suffix(&observed).filter(|_| is_chat).unwrap_or(name);
    let source = build_one(name, node, loading)?;
    if !source.adapter.is_relayed {
        let left = gateway::left_by(name, &source.kind, node, loading)?;
        loading.gateways_left.extend(left);
    }
    Ok(if is_chat { source.into_channels().into() } else { vec![source] })
}

fn build_one(name: &str, node: &Node, loading: &mut Loading) -> Result<SourceSpec, ConfigError> {
    check_name(name).map_err(|problem| node.error(problem))?;
    if name == SYSTEM_SOURCE {
        return Err(node.error("this name belongs to the built-in source; pick another"));
    }
    let kind = source_type(node)?;

    let keep = retention::told(node, retention::MESSAGES)?
        .or(loading.keep)
        .unwrap_or(Keep::default_of(kind.kept_days));
    let permits = permits(node)?;
    let enabled = node.get("enabled").map(Node::read).transpose()?.unwrap_or(true);
    let switched_off = match node.unset_variable() {
        _ if !enabled => Some("it has `enabled: false`".into()),
        Some(variable) if loading.purpose == Purpose::Agent => {
            Some(format!("the variable {variable} is not set for this process"))
        }
        _ => None,
    };
    if switched_off.is_some() && node.unset_variable().is_some() {
        let unbuilt = SourceSpec::new(name, kind.name, Adapter::default());
        let schedule = node.text_at("schedule").unwrap_or(kind.schedule).parse();
        return Ok(SourceSpec {
            switched_off,
            lacks_a_variable: enabled,
            permits,
            keep,
            schedule: schedule.unwrap_or_else(|_| unbuilt.schedule.clone()),
            ..unbuilt
        });
    }

    let common: Common = node.read_beside(&keys_of(&(kind.schema)()))?;
    let adapter = match switched_off {
        Some(_) => Adapter::default(),
        None if let Some(own) =
            loading.home.additions.adapters.get(name).filter(|_| kind.name == REGISTERED) =>
        {
            own.clone()
        }
        None => (kind.build)(
            node,
            &keys_of(&schema_of::<Common>()),
            &Setup { permits: permits.clone(), ..loading.setup(name) },
        )?,
    };
    loading.warnings.extend(adapter.warnings.iter().map(|warning| node.error(warning).brief()));
    let names: Vec<String> = match kind.is_chat {
        true => [Channel::Live, Channel::Observed].map(|channel| channel.source_name(name)).into(),
        false => vec![name.to_owned()],
    };
    let priorities = rules::priorities(node, names.clone(), &adapter.fields)?;
    let rules = rules::build(node, names, &adapter.fields, loading)?;
    let has_rules = !(rules.is_empty() && adapter.rules.iter().all(Rule::is_empty));

    let schedule = common.schedule.as_deref().unwrap_or(kind.schedule).parse();
    let batch_size = common.batch_size.map_or(kind.batch_size, usize::from);
    if batch_size > MOST_IN_A_BATCH {
        return Err(node.error_at("batch_size", format!("it must be {MOST_IN_A_BATCH} or less")));
    }
    for (key, is_used) in
        [("condense", common.condense), ("vision", adapter.extras.has::<dyn ImagePass>())]
    {
        if is_used && switched_off.is_none() {
            loading.need_model(node, key)?;
        }
    }
    let prompt = common.condense_prompt.filter(|prompt| !prompt.trim().is_empty());
    let source = SourceSpec {
        permits,
        condense: common.condense.then(|| prompt.unwrap_or_else(|| CONDENSE_PROMPT.into())),
        schedule: schedule.map_err(|problem: String| node.error_at("schedule", problem))?,
        drop_hook: node
            .get("drop_hook")
            .map(|hook| hook::build(hook, has_rules, loading))
            .transpose()?
            .flatten(),
        priority: common.priority.unwrap_or_default(),
        holds_dropped: common.hold_dropped,
        reveals_codes: common.reveal_codes,
        keep,
        switched_off,
        batch_size,
        rules,
        priorities,
        ..SourceSpec::new(name, kind.name, adapter)
    };
    check_actions(&source).map_err(|problem| node.error_at("actions", problem))?;
    Ok(source)
}

fn permits(node: &Node) -> Result<Permits, ConfigError> {
    let Some(node) = node.get("actions") else { return Ok(Permits::default()) };
    let permits: Permits = node.read()?;
    let mut patterns = permits.recipients.0.iter();
    patterns
        .try_for_each(|it| Glob::new(it).map(drop))
        .map_err(|error| node.error_at("recipients", error))?;
    Ok(permits)
}

fn check_actions(source: &SourceSpec) -> Result<(), String> {
    let offered = source.actions().map_or(&[][..], |actions| actions.offers());
    let is_lacking = |it: &Action| {
        source.switched_off.is_none() && source.permits.is_on(*it) && !offered.contains(it)
    };
    match (
        Action::ALL.into_iter().find(is_lacking),
        Vec::from_iter(offered.iter().map(Action::to_string)).join(", "),
    ) {
        (None, _) => Ok(()),
        (Some(_), offered) if offered.is_empty() => {
            Err("this source can only read; remove the key".into())
        }
        (Some(action), offered) => Err(format!("this source has no `{action}`, only: {offered}")),
    }
}

fn source_type(node: &Node) -> Result<&'static SourceType, ConfigError> {
    let names = || SOURCE_TYPES.iter().map(|kind| kind.name);
    let Some(written) = node.get("type") else {
        return Err(node.error(format!("the key `type` is missing; {}", suggest("", names()))));
    };
    let name: String = written.read()?;
    let kind = SOURCE_TYPES
        .iter()
        .chain([&REGISTERED_TYPE])
        .find(|kind| kind.name.eq_ignore_ascii_case(name.trim()));
    kind.ok_or_else(|| written.error(format!("unknown type `{name}`; {}", suggest(&name, names()))))
}
