//! Rules that cannot do what they seem to.

use serde_json::Value;

use super::{Rule, address, collect_values};
use crate::{Glob, Holds};

impl Rule {
    /// Why it would drop every record, whatever the field holds.
    pub fn contradiction(&self) -> Option<String> {
        let covers = |deny: &Glob, allow: &Glob| {
            deny.as_str() == "*"
                || deny.as_str().eq_ignore_ascii_case(allow.as_str())
                || allow.is_literal() && !self.is_a_domain(allow) && deny.matches(allow.as_str())
                || allow.as_str().contains('@')
                    && self.is_a_domain(deny)
                    && deny.is_literal()
                    && address::matches(deny, allow.as_str())
        };
        let is_denied = |allow| self.deny.iter().any(|deny| covers(deny, allow));
        (!self.allow.is_empty() && self.allow.iter().all(is_denied))
            .then(|| "no record could pass, since deny wins and has all that allow has".into())
    }

    fn is_a_domain(&self, glob: &Glob) -> bool {
        matches!(self.holds, Holds::Sender { .. } | Holds::Addresses { .. })
            && address::is_domain(glob)
    }

    /// Why it cannot work, on a field that holds nothing but what [`Holds`] says.
    pub fn misfit(&self) -> Option<String> {
        let mut patterns =
            self.allow.iter().chain(&self.deny).filter(|glob| !glob.as_str().is_empty());
        let is_no_address = |glob: &Glob| {
            glob.is_literal() && !address::is_pattern(glob) && !address::is_local(glob)
        };
        match &self.holds {
            Holds::Text => None,
            Holds::Addresses { .. } => {
                let odd =
                    patterns.find(|glob| is_no_address(glob) || address::has_name(glob))?.as_str();
                Some(format!(
                    "{odd:?} can match no address; write one such as ann@example.net, a domain, or ann@*"
                ))
            }
            Holds::Sender { .. } => {
                let odd = patterns
                    .find(|glob| is_no_address(glob) && !glob.as_str().contains('@'))?
                    .as_str();
                Some(format!(
                    "{odd:?} can match no sender; write an address, a domain, or for a name \"*{odd}*\""
                ))
            }
            Holds::OneOf { values, because } => {
                let is_flag = values.iter().any(Value::is_boolean);
                match patterns
                    .find(|glob| is_flag && !glob.matches("true") && !glob.matches("false"))
                {
                    Some(odd) => {
                        Some(format!("{:?} can match nothing; write true or false", odd.as_str()))
                    }
                    // That one looks like what it does.
                    None if self.deny.iter().any(|glob| glob.as_str() == "*") => None,
                    None => self.drops_each(values, because),
                }
            }
        }
    }

    fn drops_each(&self, values: &[Value], because: &str) -> Option<String> {
        let passes = |value| {
            let mut texts = Vec::new();
            collect_values(value, &mut texts);
            let is_in = |globs: &[Glob]| {
                globs.iter().any(|glob| texts.iter().any(|text| glob.matches(text)))
            };
            !is_in(&self.deny) && (self.allow.is_empty() || is_in(&self.allow))
        };
        let known: Vec<String> =
            values.iter().filter(|value| !value.is_null()).map(Value::to_string).collect();
        let because = if because.is_empty() { String::new() } else { format!(": {because}") };
        (!values.iter().any(passes)).then(|| {
            format!("no record could pass, since it is only ever {}{because}", known.join(" or "))
        })
    }
}
