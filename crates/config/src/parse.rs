//! Turns YAML or TOML into the tree.

use std::{collections::HashMap, path::Path, sync::Arc};

use granit_parser::{Event, Parser, ScalarStyle, StrInput};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::{
    error::ConfigError,
    place::{ConfigFile, Place},
    tree::{Node, Value},
};

const DEPTH: usize = 32;
/// Counts what aliases repeat, so a few lines cannot grow without bound.
const VALUES: usize = 500_000;

pub fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"))
}

pub(crate) fn parse(file: ConfigFile) -> Result<Node, ConfigError> {
    let file = Arc::new(file);
    let top = Place { file: file.clone(), line: 1, keys: String::new(), is_expanded: false };
    if is_toml(&file.path) {
        let table = DeTable::parse(&file.text).map_err(|error| {
            let line = line_at(&file.text, error.span().map_or(0, |span| span.start));
            Place { line, ..top.clone() }.error(error.message())
        })?;
        return Ok(from_toml(&DeValue::Table(table.into_inner()), top));
    }

    let mut yaml = Yaml {
        events: Parser::new_from_str(&file.text),
        anchors: HashMap::new(),
        values: 0,
        top: top.clone(),
    };
    let Some(root) = yaml.node(top.clone(), 0)? else {
        return Ok(Node { value: Value::Nothing, place: top });
    };
    match yaml.node(top, 0)? {
        Some(Node { value: Value::Nothing, .. }) | None => Ok(root),
        Some(second) => {
            Err(second.error("a second YAML document begins here; remove the `---` before it"))
        }
    }
}

/// Points out a space that only looks like one, where the layout needs a plain one. Pasting from a page brings them.
pub(crate) fn odd_space(file: &ConfigFile) -> Option<String> {
    let is_odd = |it: char| it.is_whitespace() && !it.is_ascii();
    let in_layout = |line: &str| {
        let before = line.split_once(is_odd).map(|(before, _)| before.trim());
        before.is_some_and(|it| {
            !it.starts_with('#') && (!it.contains([':', '=']) || it.ends_with([':', '=', ',']))
        })
    };
    let line = 1 + file.text.lines().position(in_layout)?;
    let name = file.path.file_name()?.display();
    Some(format!("line {line} of {name} has a no-break space; type a plain space in its place"))
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

fn under(parent: &Place, key: &str, line: usize) -> Place {
    let keys =
        if parent.keys.is_empty() { key.to_owned() } else { format!("{}.{key}", parent.keys) };
    Place { line, keys, ..parent.clone() }
}

fn from_toml(value: &DeValue, place: Place) -> Node {
    let line = |offset| line_at(&place.file.text, offset);
    let item = |item: &Spanned<DeValue>| {
        from_toml(item.get_ref(), Place { line: line(item.span().start), ..place.clone() })
    };
    let value = match value {
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Integer(number) => Value::Text(number.to_string()),
        DeValue::Float(number) => Value::Text(number.to_string()),
        DeValue::Boolean(flag) => Value::Text(flag.to_string()),
        DeValue::Datetime(time) => Value::Text(time.to_string()),
        DeValue::Array(items) => Value::List(items.iter().map(item).collect()),
        DeValue::Table(table) => {
            let entries = table.iter().map(|(key, value)| {
                (
                    key.get_ref().to_string(),
                    from_toml(
                        value.get_ref(),
                        under(&place, key.get_ref(), line(key.span().start)),
                    ),
                )
            });
            Value::Map(entries.collect())
        }
    };
    Node { value, place }
}

struct Yaml<'a> {
    events: Parser<'a, StrInput<'a>>,
    /// Each anchored node, and how many values it holds.
    anchors: HashMap<usize, (Value, usize)>,
    values: usize,
    top: Place,
}

impl Yaml<'_> {
    /// The next node, or `None` at the end of the list, map or file that it would be in.
    fn node(&mut self, mut place: Place, depth: usize) -> Result<Option<Node>, ConfigError> {
        let values_before = self.values;
        let (value, anchor) = loop {
            let (event, span) = match self.events.next() {
                Some(Ok(event)) => event,
                Some(Err(error)) => {
                    return Err(Place { line: error.marker().line(), ..self.top.clone() }
                        .error(syntax_problem(&error)));
                }
                None => return Ok(None),
            };
            place.line = span.start.line();
            if depth > DEPTH || self.values > VALUES {
                return Err(place.error("this is nested too deep, or its aliases repeat too much"));
            }
            break match event {
                Event::Scalar { tag: Some(tag), .. } if !tag.is_yaml_core_schema() => {
                    return Err(place.error("a value that starts with ! must be in quotes"));
                }
                Event::Scalar { value, style, anchor_id, .. } => {
                    let is_null = matches!(style, ScalarStyle::Plain { .. })
                        && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                    (
                        if is_null { Value::Nothing } else { Value::Text(value.into_owned()) },
                        anchor_id,
                    )
                }
                Event::Alias { anchor_id, .. } => {
                    let anchored = self.anchors.get(&anchor_id).cloned();
                    let (value, size) = anchored
                        .ok_or_else(|| place.error("an alias cannot be inside its own anchor"))?;
                    self.values += size;
                    (value, 0)
                }
                Event::SequenceStart { anchor_id, .. } => {
                    let items =
                        std::iter::from_fn(|| self.node(place.clone(), depth + 1).transpose());
                    (Value::List(items.collect::<Result<_, _>>()?), anchor_id)
                }
                Event::MappingStart { anchor_id, .. } => {
                    (Value::Map(self.entries(&place, depth + 1)?), anchor_id)
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(None),
                _ => continue,
            };
        };
        self.values += 1;
        if anchor != 0 {
            self.anchors.insert(anchor, (value.clone(), self.values - values_before));
        }
        Ok(Some(Node { value, place }))
    }

    fn entries(
        &mut self,
        parent: &Place,
        depth: usize,
    ) -> Result<Vec<(String, Node)>, ConfigError> {
        let (mut entries, mut merged) = (Vec::<(String, Node)>::new(), Vec::new());
        while let Some(key) = self.node(parent.clone(), depth)? {
            let Value::Text(name) = key.value else {
                return Err(key.error(
                    "a key must be plain text; put a value that has { or [ in it in quotes",
                ));
            };
            let place = under(parent, &name, key.place.line);
            let value = self.node(place.clone(), depth)?.map_or(Value::Nothing, |node| node.value);
            let node = Node { value, place };
            if name == "<<" {
                merged.extend(node.items().iter().chain([&node]).flat_map(Node::entries).cloned());
            } else if entries.iter().any(|(earlier, _)| *earlier == name) {
                return Err(node.error("this key is given twice; keep one"));
            } else {
                entries.push((name, node));
            }
        }
        for (name, node) in merged {
            if entries.iter().all(|(own, _)| *own != name) {
                entries.push((name, node));
            }
        }
        Ok(entries)
    }
}

/// The commonest slip is a glob, a crontab or a password that starts with `*`.
fn syntax_problem(error: &granit_parser::ScanError) -> String {
    match error.info() {
        info if info.contains("anchor") || info.contains("alias") => {
            "a value that starts with * or & must be in quotes".into()
        }
        info => format!("this is not valid YAML: {info}"),
    }
}
