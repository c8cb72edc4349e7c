//! Slack's markup, to and from plain text.

use std::{collections::HashMap, sync::LazyLock};

use regex::{Captures, Regex};

/// A `<target|label>` or an escape. One pass takes both, so that nothing is decoded twice.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"<([^<>|]+)(?:\|([^<>]*))?>|&(?:amp|lt|gt);").expect("the pattern is valid")
});

/// The members and channels that a text mentions, as `@U123` and `#C123`.
pub(crate) fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let targets = MARKUP.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()));
    targets.filter(|target| target.starts_with(['@', '#']))
}

/// The text as a person reads it, but with each link's address in view. `names` are by mention.
pub(crate) fn decode(text: &str, names: &HashMap<&str, String>) -> String {
    let plain = |found: &Captures| {
        let Some(target) = found.get(1).map(|target| target.as_str()) else {
            return unescape(&found[0]);
        };
        let label = found.get(2).map(|label| unescape(label.as_str())).filter(|it| !it.is_empty());
        match (target.split_at_checked(1), label) {
            (Some((sigil @ ("@" | "#"), id)), label) => {
                format!("{sigil}{}", names.get(target).or(label.as_ref()).map_or(id, |name| name))
            }
            (Some(("!", everyone @ ("here" | "channel" | "everyone"))), _) => {
                format!("@{everyone}")
            }
            (Some(("!", _)), Some(label)) => label,
            (Some(("!", command)), None) => command.replace("subteam^", "@"),
            (_, label) => {
                let address = unescape(target.strip_prefix("mailto:").unwrap_or(target));
                match label.filter(|label| !address.ends_with(label)) {
                    Some(label) => format!("{label} ({address})"),
                    None => address,
                }
            }
        }
    };
    MARKUP.replace_all(text, plain).into_owned()
}

/// With no `<` left, a text can mention nobody.
pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_becomes_what_a_person_reads() {
        let names = HashMap::from([("@U1", "ada".to_owned()), ("#C1", "ops".to_owned())]);
        for (text, expected) in [
            ("<@U1> <@U2> <@U3|cy>", "@ada @U2 @cy"),
            ("<#C1|> <#C2> <#C3|dev>", "#ops #C2 #dev"),
            ("<!here> <!channel|channel> <!everyone>", "@here @channel @everyone"),
            ("<!subteam^S1|@oncall> <!subteam^S2>", "@oncall @S2"),
            ("<!date^1392734382^{date}|18 Feb 2014>", "18 Feb 2014"),
            ("<https://a.test/?x=1&amp;y=2>", "https://a.test/?x=1&y=2"),
            ("<http://a.test|a.test> <mailto:a@b.test|a@b.test>", "http://a.test a@b.test"),
            ("<https://evil.test|bank.test>", "bank.test (https://evil.test)"),
            ("<https://a.test|R&amp;D | plans>", "R&D | plans (https://a.test)"),
            ("&lt;@U1&gt; &amp;lt; &quot;", "<@U1> &lt; &quot;"),
            ("a < b <é> <> *bold* :tada:", "a < b é <> *bold* :tada:"),
        ] {
            assert_eq!(decode(text, &names), expected);
        }
    }

    #[test]
    fn escaped_text_mentions_nobody_and_reads_as_it_was() {
        let text = "<!channel> <@U1> &lt; & <https://a.test|b>";
        assert_eq!(mentions(&escape(text)).count(), 0);
        assert_eq!(decode(&escape(text), &HashMap::new()), text);
    }

    #[test]
    fn no_mangled_markup_panics() {
        let sample = "<@U1|a> <#C1> <!here> <!date^1^{date}|b> <https://example.net|c> &amp;&lt;";
        tidings_testkit::fuzz_text(&[sample], 1000, |text| drop(decode(text, &HashMap::new())));
    }
}
