//! Takes links out of the wrappers that mail filters put them in. Each wrapper holds the whole address.

use std::{borrow::Cow, sync::LazyLock};

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use url::Url;

static WRAPPED: LazyLock<Regex> = LazyLock::new(|| {
    let hosts = r"(?:[a-z0-9]+\.)?safelinks\.protection\.(?:outlook\.com|office365\.us)/|www\.google\.com/url\?|urldefense\.(?:proofpoint\.)?com/|linkprotect\.cudasvc\.com/";
    Regex::new(&format!(r#"https://(?:{hosts})[^\s<>"()\[\]]*[^\s<>"()\[\].,]"#))
        .expect("a valid pattern")
});
/// A mail that is passed on is wrapped again.
const MOST_LAYERS: usize = 3;

pub(super) fn unwrap(text: &str) -> Cow<'_, str> {
    WRAPPED.replace_all(text, |found: &Captures| {
        let layers = std::iter::successors(Some(found[0].to_owned()), |link| inner(link));
        layers.take(MOST_LAYERS + 1).last().unwrap_or_default()
    })
}

fn inner(link: &str) -> Option<String> {
    WRAPPED.find(link).filter(|found| found.start() == 0)?;
    let url = Url::parse(link).ok()?;
    let parameter = |names: &[&str]| {
        url.query_pairs()
            .find(|(name, _)| names.contains(&&**name))
            .map(|(_, value)| value.into_owned())
    };
    let inner = match url.path().split('/').nth(1) {
        // A `*` there stands for a character that is kept elsewhere.
        Some("v3") => link
            .split_once("/__")?
            .1
            .split_once("__;")
            .filter(|(inner, _)| !inner.contains('*'))?
            .0
            .to_owned(),
        Some("v2") => percent_decode_str(&parameter(&["u"])?.replace('-', "%").replace('_', "/"))
            .decode_utf8()
            .ok()?
            .into_owned(),
        _ => parameter(&["url", "q", "a"])?,
    };
    Url::parse(&inner).ok().filter(|url| matches!(url.scheme(), "http" | "https")).map(String::from)
}
