//! Takes links out of the wrappers that mail filters put them in. Each wrapper holds the whole address.

use std::{borrow::Cow, sync::LazyLock};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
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
        Some("v3") => with_characters_put_back(link.split_once("/__")?.1)?,
        Some("v2") => percent_decode_str(&parameter(&["u"])?.replace('-', "%").replace('_', "/"))
            .decode_utf8()
            .ok()?
            .into_owned(),
        _ => parameter(&["url", "q", "a"])?,
    };
    Url::parse(&inner).ok().filter(|url| matches!(url.scheme(), "http" | "https")).map(String::from)
}

/// Proofpoint's third form has `*` for one character, and `**` with a digit of base64 for several. They follow the address.
fn with_characters_put_back(wrapped: &str) -> Option<String> {
    const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let (mut rest, after) = wrapped.split_once("__;")?;
    let kept =
        BASE64_URL_SAFE_NO_PAD.decode(after.split('!').next()?.trim_end_matches('=')).ok()?;
    let (kept, mut address) = (String::from_utf8(kept).ok()?, String::new());
    let mut kept = kept.chars();
    while let Some((before, after)) = rest.split_once('*') {
        let count;
        (count, rest) = match after.strip_prefix('*').and_then(|run| run.split_at_checked(1)) {
            Some((digit, after)) => (DIGITS.find(digit)? + 2, after),
            None => (1, after),
        };
        address += before;
        address += &(0..count).map(|_| kept.next()).collect::<Option<String>>()?;
    }
    Some(address + rest)
}
