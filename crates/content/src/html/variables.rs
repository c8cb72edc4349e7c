//! CSS variables.

use std::{collections::HashMap, rc::Rc};

/// Variables that are made of each other could grow without end.
const MOST_STEPS: usize = 32;
const VALUE_BYTES: usize = 2048;

/// Those in force at an element. A child shares them until it sets one.
#[derive(Clone, Default)]
pub(super) struct Variables(Rc<HashMap<Rc<str>, Rc<str>>>);

fn last_use(value: &str) -> Option<usize> {
    value.to_ascii_lowercase().rfind("var(")
}

pub(super) fn are_in(value: &str) -> bool {
    last_use(value).is_some()
}

impl Variables {
    pub(super) fn set(&mut self, name: &Rc<str>, value: &Rc<str>) {
        if self.0.get(name) != Some(value) {
            Rc::make_mut(&mut self.0).insert(name.clone(), value.clone());
        }
    }

    /// `None` if one of them has no value.
    pub(super) fn fill(&self, value: &str) -> Option<String> {
        let mut value = value.to_owned();
        for _ in 0..MOST_STEPS {
            let Some(start) = last_use(&value) else { return Some(value) };
            let (inside, mut depth) = (&value[start + "var(".len()..], 1);
            let length = inside.find(|character| {
                depth += i32::from(character == '(') - i32::from(character == ')');
                depth == 0
            })?;
            let (name, fallback) = inside[..length]
                .split_once(',')
                .map_or((&inside[..length], None), |(name, it)| (name, Some(it)));
            let known = self.0.get(name.trim()).map(|it| &**it).or(fallback)?;
            value = Some([&value[..start], known, &inside[length + 1..]].concat())
                .filter(|it| it.len() <= VALUE_BYTES)?;
        }
        None
    }
}
