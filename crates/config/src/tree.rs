//! The config as a tree of text in which every value knows where it was written.

use std::{
    path::Path,
    sync::{Arc, LazyLock},
};

use regex::{Captures, Regex};

use crate::{
    error::ConfigError,
    place::{ConfigFile, Place},
};

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) value: Value,
    pub(crate) place: Place,
}

/// Wherever they were written.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

#[derive(Clone, PartialEq)]
pub(crate) enum Value {
    Nothing,
    /// Any scalar. Whether it is a number is up to the type that it is read into, so a password
    /// of digits stays as written and a port may come from a variable.
    Text(String),
    /// Text that needs this variable, which is not set. It is an error only if it is read.
    Unset(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub(crate) fn nothing(path: &Path) -> Self {
        let file = Arc::new(ConfigFile { path: path.to_owned(), text: String::new() });
        Self {
            value: Value::Nothing,
            place: Place { file, line: 1, keys: String::new(), is_expanded: false },
        }
    }

    pub(crate) fn entries(&self) -> &[(String, Self)] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    pub(crate) fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    /// What is under a key, unless the key is missing or has nothing after it.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        let (_, node) = self.entries().iter().find(|(name, _)| name == key)?;
        Some(node).filter(|node| !matches!(node.value, Value::Nothing))
    }

    /// The node that the keys lead to, or the last one on the way there.
    pub(crate) fn toward(&self, keys: &[&str]) -> &Self {
        match keys.split_first().and_then(|(key, rest)| {
            Some((self.entries().iter().find(|(name, _)| name == key)?, rest))
        }) {
            Some(((_, node), rest)) => node.toward(rest),
            None => self,
        }
    }

    pub(crate) fn error(&self, problem: impl ToString) -> ConfigError {
        self.place.error(problem)
    }

    /// An error about a key, at its line if it is written, and else at this node's.
    pub(crate) fn error_at(&self, key: &str, problem: impl ToString) -> ConfigError {
        match self.get(key) {
            Some(node) => node.error(problem),
            None => self.error(format!("{key}: {}", problem.to_string())),
        }
    }

    /// The first variable that this part of the tree needs and lacks.
    pub(crate) fn unset_variable(&self) -> Option<&str> {
        match &self.value {
            Value::Unset(name) => Some(name),
            _ => self
                .items()
                .iter()
                .chain(self.entries().iter().map(|(_, node)| node))
                .find_map(Self::unset_variable),
        }
    }

    /// Maps are merged key by key, and lists of maps with an `id` by that. All else is replaced.
    pub(crate) fn lay_over(&mut self, over: Self) {
        let id = |node: &Self| match &node.get("id")?.value {
            Value::Text(id) => Some(id.clone()),
            _ => None,
        };
        match (&mut self.value, over.value) {
            (_, Value::Nothing) => {}
            (Value::Map(entries), Value::Map(more)) => {
                for (key, node) in more {
                    match entries.iter_mut().find(|(name, _)| *name == key) {
                        Some((_, under)) => under.lay_over(node),
                        None => entries.push((key, node)),
                    }
                }
            }
            (Value::List(items), Value::List(more))
                if !more.is_empty() && more.iter().all(|node| id(node).is_some()) =>
            {
                for node in more {
                    match items.iter_mut().find(|item| id(item) == id(&node)) {
                        Some(under) => under.lay_over(node),
                        None => items.push(node),
                    }
                }
            }
            (_, value) => *self = Self { value, place: over.place },
        }
    }

    /// Expands `${VAR}` and `${VAR:-default}` in every value. `$${` stands for `${` and, if
    /// `dollars_are_doubled`, any other `$$` for `$`.
    ///
    /// It comes after parsing, so whatever a variable holds stays one value.
    pub(crate) fn expand(
        &mut self,
        variable: &dyn Fn(&str) -> Option<String>,
        dollars_are_doubled: bool,
    ) {
        static REFERENCE: LazyLock<Result<Regex, regex::Error>> =
            LazyLock::new(|| Regex::new(r"\$\$\{?|\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}"));
        match &mut self.value {
            Value::Text(text) if text.contains('$') => {
                let Ok(reference) = &*REFERENCE else { return };
                let mut unset = None;
                let expanded = reference.replace_all(text, |found: &Captures| {
                    let Some(name) = found.get(1).map(|name| name.as_str()) else {
                        return found[0][usize::from(dollars_are_doubled || &found[0] == "$${")..]
                            .to_owned();
                    };
                    self.place.is_expanded = true;
                    match (variable(name), found.get(2)) {
                        (Some(value), default) if !value.is_empty() || default.is_none() => value,
                        (_, Some(default)) => default.as_str().to_owned(),
                        (_, None) => unset.insert(name.to_owned()).clone(),
                    }
                });
                self.value = unset.map_or_else(|| Value::Text(expanded.into_owned()), Value::Unset);
            }
            Value::List(items) => {
                items.iter_mut().for_each(|node| node.expand(variable, dollars_are_doubled))
            }
            Value::Map(entries) => {
                entries.iter_mut().for_each(|(_, node)| node.expand(variable, dollars_are_doubled))
            }
            _ => {}
        }
    }
}

/// For rewriting one program's config as another's. What is added has the place of what it is added to.
impl Node {
    pub(crate) fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    /// The text under a key, unless it is empty.
    pub(crate) fn text_at(&self, key: &str) -> Option<&str> {
        self.get(key)?.text().filter(|text| !text.trim().is_empty())
    }

    pub(crate) fn flag(&self, key: &str, default: bool) -> Result<bool, ConfigError> {
        self.get(key).map_or(Ok(default), Self::read)
    }

    /// A node with no keys yet, in this one's place.
    pub(crate) fn blank(&self) -> Self {
        Self { value: Value::Map(Vec::new()), place: self.place.clone() }
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<Self> {
        let Value::Map(entries) = &mut self.value else { return None };
        let at = entries.iter().position(|(name, _)| name == key)?;
        Some(entries.remove(at).1).filter(|node| !matches!(node.value, Value::Nothing))
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Value::Map(entries) = &mut self.value else { return None };
        entries.iter_mut().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub(crate) fn items_mut(&mut self) -> &mut [Self] {
        if let Value::List(items) = &mut self.value { items } else { &mut [] }
    }

    /// Does nothing without a node, or to a value that cannot have keys, which reading then refuses.
    pub(crate) fn put(&mut self, key: &str, node: impl Into<Option<Self>>) {
        let Some(node) = node.into() else { return };
        self.take(key);
        match &mut self.value {
            Value::Map(entries) => entries.push((key.to_owned(), node)),
            Value::Nothing => self.value = Value::Map(vec![(key.to_owned(), node)]),
            _ => {}
        }
    }

    pub(crate) fn set(&mut self, key: &str, text: impl ToString) {
        self.put(key, Self { value: Value::Text(text.to_string()), place: self.place.clone() });
    }

    pub(crate) fn set_default(&mut self, key: &str, text: impl ToString) {
        if self.get(key).is_none() {
            self.set(key, text);
        }
    }
}
