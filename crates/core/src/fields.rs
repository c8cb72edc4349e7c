//! What a source type says of the fields that rules can match.

use serde_json::Value;

/// The default knows none, as for records whose sender chooses the metadata.
#[derive(Debug, Clone, Default)]
pub struct Fields {
    known: Vec<(&'static str, Holds)>,
    is_complete: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Holds {
    #[default]
    Text,
    /// With null among them if it may be absent. `because` says why there are no others.
    OneOf { values: Vec<Value>, because: &'static str },
    /// Bare mail addresses. A `deny` also sees those in the field `all`.
    Addresses { all: &'static str },
    /// A name and an address, as written. The field `bare` has that address, and `all` every sender's.
    Sender { bare: &'static str, all: &'static str },
}

impl Holds {
    pub fn flag() -> Self {
        Self::one_of([true, false], "")
    }

    /// One that is left out unless it is true.
    pub fn mark() -> Self {
        Self::one_of(
            [Value::Bool(true), Value::Null],
            "in place of false it is left out, so deny true",
        )
    }

    pub fn one_of(
        values: impl IntoIterator<Item = impl Into<Value>>,
        because: &'static str,
    ) -> Self {
        Self::OneOf { values: values.into_iter().map(Into::into).collect(), because }
    }
}

impl Fields {
    /// Those of a type whose records have no others. Each holds text until [`Fields::with`] says more.
    pub fn only(names: &[&'static str]) -> Self {
        Self { is_complete: true, ..Self::default() }
            .and(&["source", "record_type", crate::HIDDEN_KEY])
            .and(names)
    }

    pub fn and(self, names: &[&'static str]) -> Self {
        names.iter().fold(self, |fields, name| fields.with(name, Holds::Text))
    }

    pub fn with(mut self, name: &'static str, holds: Holds) -> Self {
        self.known.retain(|(known, _)| *known != name);
        self.known.push((name, holds));
        self
    }

    pub fn of_types(self, record_types: &[&str]) -> Self {
        self.with("record_type", Holds::one_of(record_types.iter().copied(), ""))
    }

    /// For a source that also takes records of any other shape.
    pub fn among_others(mut self) -> Self {
        self.known
            .retain(|(_, holds)| matches!(holds, Holds::Addresses { .. } | Holds::Sender { .. }));
        Self { is_complete: false, ..self }
    }

    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.known.iter().map(|(name, _)| *name)
    }

    /// `None` if no record can have it.
    pub fn get(&self, name: &str) -> Option<&Holds> {
        let known = self.known.iter().find(|(known, _)| *known == name);
        known.map(|(_, holds)| holds).or((!self.is_complete).then_some(&Holds::Text))
    }
}
