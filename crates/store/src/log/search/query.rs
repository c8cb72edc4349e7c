//! What to search for. Any text is a valid query: nothing in it reaches the database as syntax.

use tidings_core::conversation::OWN_KEY;

use super::{
    terms::{self, Field, HAS_ATTACHMENT},
    words::{Stems, words},
};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Query {
    /// A message matches if it meets all of any one of these.
    alternatives: Vec<Vec<Clause>>,
    /// And all of these: the filters and exclusions that stand beside no `OR`.
    always: Vec<Clause>,
    /// As they were written after `after:` and `before:`.
    pub after: Option<String>,
    pub before: Option<String>,
}

/// It is met by any of its criteria.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Clause {
    is_excluded: bool,
    criteria: Vec<Criterion>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Criterion {
    Words(Field, Wording),
    Term(String),
    Pair { key: String, value: String },
}

/// Words that must follow one another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Wording {
    pub words: Vec<String>,
    /// The last word may go on.
    pub is_open: bool,
    /// It is one word, with any English ending.
    pub is_stemmed: bool,
}

/// A query as terms of the index. Each is made of letters, digits and our own signs only.
#[derive(Debug, Clone)]
pub(crate) enum Expression {
    Phrase {
        terms: Vec<String>,
        is_open: bool,
    },
    Any(Vec<Self>),
    /// All of the first, of which there is at least one, and none of the second.
    All(Vec<Self>, Vec<Self>),
}

/// How a database writes an expression.
pub(crate) struct Syntax {
    pub and: &'static str,
    pub or: &'static str,
    pub and_not: &'static str,
    pub phrase: fn(&[String], bool) -> String,
}

impl Expression {
    pub(crate) fn term(term: String) -> Self {
        Self::Phrase { terms: vec![term], is_open: false }
    }

    pub(crate) fn any_term(terms: impl IntoIterator<Item = String>) -> Self {
        Self::Any(terms.into_iter().map(Self::term).collect())
    }

    pub(crate) fn spell(&self, syntax: &Syntax) -> String {
        let joined = |all: &[Self], by: &str| {
            format!("({})", Vec::from_iter(all.iter().map(|it| it.spell(syntax))).join(by))
        };
        match self {
            Self::Phrase { terms, is_open } => format!("({})", (syntax.phrase)(terms, *is_open)),
            Self::Any(all) => joined(all, syntax.or),
            Self::All(with, without) if without.is_empty() => joined(with, syntax.and),
            Self::All(with, without) => format!(
                "({}{}{})",
                joined(with, syntax.and),
                syntax.and_not,
                joined(without, syntax.or)
            ),
        }
    }
}

/// One blank-separated piece of a query.
struct Piece<'a> {
    is_excluded: bool,
    key: Option<&'a str>,
    value: &'a str,
    is_quoted: bool,
    is_open: bool,
}

const QUOTES: [char; 4] = ['"', '“', '”', '„'];

fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        rest = Some(rest.trim_start_matches(|it: char| it.is_whitespace() || it == '('))
            .filter(|it| !it.is_empty())?;
        let is_excluded = rest.starts_with('-') && !rest[1..].starts_with(['-', ' ']);
        rest = &rest[usize::from(is_excluded)..];
        let is_key = |key: &str| {
            key.starts_with(|it: char| it.is_ascii_alphabetic())
                && key.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it))
        };
        let has_value = |value: &str| {
            value.starts_with(|it: char| !it.is_whitespace() && it != ':')
                && !value.starts_with("//")
        };
        // As in a mail's header, a blank may follow the colon of these.
        let is_a_filter = |key: &str| {
            ["from", "to", "cc", "subject", "filename", "after", "before"]
                .contains(&&*key.to_ascii_lowercase())
        };
        let pair = rest
            .split_once(':')
            .map(|(key, value)| (key, if is_a_filter(key) { value.trim_start() } else { value }));
        let key =
            pair.filter(|(key, value)| is_key(key) && has_value(value)).map(|(key, value)| {
                rest = value;
                key
            });
        let quoted = rest.strip_prefix(QUOTES);
        let value;
        (value, rest) = match quoted {
            Some(quoted) => quoted.split_once(QUOTES).unwrap_or((quoted, "")),
            None => rest.split_at(
                rest.find(|it: char| it.is_whitespace() || QUOTES.contains(&it))
                    .unwrap_or(rest.len()),
            ),
        };
        let value = if quoted.is_some() { value } else { value.trim_end_matches(')') };
        Some(Piece {
            is_excluded,
            key,
            value,
            is_quoted: quoted.is_some(),
            is_open: value.ends_with('*'),
        })
    })
}

impl Piece<'_> {
    fn criterion(&self) -> Option<Criterion> {
        let (key, value) = (self.key.map(str::to_ascii_lowercase), self.value.to_lowercase());
        let field = match (key.as_deref(), &*value) {
            (None, _) => Field::Text,
            (Some("from"), "me") => return Some(Criterion::Term(terms::pair(OWN_KEY, "true"))),
            (Some("from"), _) => Field::From,
            (Some("to" | "cc"), _) => Field::To,
            (Some("subject"), _) => Field::Subject,
            (Some("filename"), _) => Field::FileName,
            (Some("has"), "attachment" | "attachments") => {
                return Some(Criterion::Term(HAS_ATTACHMENT.into()));
            }
            (Some(key), _) => return Some(Criterion::Pair { key: key.into(), value }),
        };
        let is_address = value
            .split_once('@')
            .is_some_and(|(name, domain)| !name.is_empty() && domain.contains('.'))
            && !value.contains([' ', '*']);
        if is_address && matches!(field, Field::From | Field::To) {
            return Some(Criterion::Term(field.address(value.trim_matches(['<', '>']))));
        }
        Some(Criterion::Words(field, Wording::of(self.value, self.is_quoted, self.is_open)?))
    }
}

impl Wording {
    fn of(text: &str, is_quoted: bool, is_open: bool) -> Option<Self> {
        let words = Some(words(text)).filter(|words| !words.is_empty())?;
        Some(Self { is_stemmed: words.len() == 1 && !is_quoted && !is_open, words, is_open })
    }
}

impl Clause {
    fn is_filter(&self) -> bool {
        !matches!(self.criteria[..], [Criterion::Words(Field::Text, _)])
    }
}

impl Query {
    /// Reads words, `"exact phrases"`, `prefixes*`, `OR`, `-exclusions` and `key:value`. `None` if there is
    /// nothing in it to go by.
    pub fn parse(text: &str) -> Option<Self> {
        let mut query = Self::default();
        // Each with whether an `OR` stands before it.
        let (mut clauses, mut after_or, mut after_not) =
            (Vec::<(bool, Clause)>::new(), false, false);
        for piece in pieces(text) {
            match (piece.key.map(str::to_ascii_lowercase).as_deref(), piece.value, piece.is_quoted)
            {
                (None, "OR", false) => after_or = true,
                (None, "NOT", false) => after_not = true,
                (None, "AND", false) => {}
                (Some(key @ ("after" | "before")), time, _) => {
                    *if (key == "after") != piece.is_excluded {
                        &mut query.after
                    } else {
                        &mut query.before
                    } = Some(time.into());
                }
                _ => {
                    let Some(criterion) = piece.criterion() else { continue };
                    let is_excluded = piece.is_excluded || std::mem::take(&mut after_not);
                    let clause = Clause { is_excluded, criteria: vec![criterion] };
                    let can_join = |it: &Clause| it.is_filter() && !it.is_excluded;
                    match (std::mem::take(&mut after_or), clauses.last_mut()) {
                        (true, Some((_, last))) if can_join(last) && can_join(&clause) => {
                            last.criteria.extend(clause.criteria)
                        }
                        (after_or, _) => clauses.push((after_or, clause)),
                    }
                }
            }
        }
        let mut clauses = clauses.into_iter().peekable();
        while let Some((after_or, clause)) = clauses.next() {
            let is_beside_or = after_or || clauses.peek().is_some_and(|next| next.0);
            match query.alternatives.last_mut() {
                _ if (clause.is_filter() || clause.is_excluded) && !is_beside_or => {
                    query.always.push(clause)
                }
                Some(last) if !after_or => last.push(clause),
                _ => query.alternatives.push(vec![clause]),
            }
        }
        (query != Self::default()).then_some(query)
    }

    /// Whether it has nothing but times.
    pub fn is_only_a_period(&self) -> bool {
        self.alternatives.is_empty() && self.always.is_empty()
    }

    fn clauses(&self) -> impl Iterator<Item = &Clause> {
        self.alternatives.iter().flatten().chain(&self.always)
    }

    /// The keys of the metadata that it filters on.
    pub fn keys(&self) -> Vec<String> {
        let keys = self.clauses().flat_map(|clause| &clause.criteria).filter_map(|criterion| {
            match criterion {
                Criterion::Pair { key, .. } => Some(key.clone()),
                _ => None,
            }
        });
        Vec::from_iter(std::collections::BTreeSet::from_iter(keys))
    }

    /// Has a `key:value` that is no filter after all looked for as it is written.
    pub fn take_as_text(&mut self, unknown: &str) {
        let clauses = self.alternatives.iter_mut().flatten().chain(&mut self.always);
        for criterion in clauses.flat_map(|clause| &mut clause.criteria) {
            if let Criterion::Pair { key, value } = criterion
                && key == unknown
                && let Some(wording) =
                    Wording::of(&format!("{key} {value}"), true, value.ends_with('*'))
            {
                *criterion = Criterion::Words(Field::Text, wording);
            }
        }
    }

    /// The words that it looks for in a field.
    pub(super) fn wordings(&self, wanted: Field) -> impl Iterator<Item = &Wording> {
        let criteria =
            self.clauses().filter(|clause| !clause.is_excluded).flat_map(|clause| &clause.criteria);
        criteria.filter_map(move |criterion| match criterion {
            Criterion::Words(field, wording) if *field == wanted => Some(wording),
            _ => None,
        })
    }

    /// Whether a text that has no fields matches, given whether it has a wording.
    pub(super) fn is_met(&self, has: impl Fn(&Wording) -> bool) -> bool {
        let holds = |criterion: &Criterion| matches!(criterion, Criterion::Words(Field::Text, wording) if has(wording));
        let all = |clauses: &Vec<Clause>| {
            clauses.iter().all(|it| it.criteria.iter().any(holds) != it.is_excluded)
        };
        all(&self.always) && (self.alternatives.is_empty() || self.alternatives.iter().any(all))
    }

    /// `base` holds for every message that is searched, and gives an exclusion something to exclude from.
    pub(super) fn expression(&self, base: &Expression) -> Expression {
        let mut stems = Stems::new();
        let mut all = |clauses: &[Clause], mut with: Vec<Expression>| {
            let mut without = Vec::new();
            for Clause { is_excluded, criteria } in clauses {
                let any =
                    Expression::Any(criteria.iter().map(|it| it.expression(&mut stems)).collect());
                if *is_excluded { &mut without } else { &mut with }.push(any);
            }
            with.extend(with.is_empty().then(|| base.clone()));
            Expression::All(with, without)
        };
        let alternatives =
            Vec::from_iter(self.alternatives.iter().map(|clauses| all(clauses, Vec::new())));
        let any = (!alternatives.is_empty()).then_some(Expression::Any(alternatives));
        all(&self.always, any.into_iter().chain([base.clone()]).collect())
    }
}

impl Criterion {
    fn expression(&self, stems: &mut Stems) -> Expression {
        match self {
            Self::Term(term) => Expression::term(term.clone()),
            Self::Pair { key, value } => Expression::term(terms::pair(key, value)),
            Self::Words(field, Wording { words, is_stemmed: true, .. }) => {
                let stem = stems.of(&words[0]);
                Expression::any_term([field.word(&words[0]), field.word(stem), field.stem(stem)])
            }
            Self::Words(field, Wording { words, is_open, .. }) => Expression::Phrase {
                terms: words.iter().map(|word| field.word(word)).collect(),
                is_open: *is_open,
            },
        }
    }
}
