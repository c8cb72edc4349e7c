//! Which of a text's links sign their visitor in.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    context::Passage,
    words::{self, pattern},
};

pub(super) static LINK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:[a-zA-Z][a-zA-Z0-9+]{1,20})://[!#-'*-;=?-\\^-~]*[#-&*+\-/-9=@-Z^-z~]"#)
});
/// Addresses that are secret whatever the mail says of them, if they have a token.
static SIGNS_IN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"reset|magic|passwordless|one.?time|oobcode|[^a-z]otp[^a-z]|(?:access|auth|login|id|confirmation|verification).?token|(?:confirm|verify).?e?.?mail|e?mail.?(?:confirm|verif)|/(?:log.?in|sign.?in|auth|verify|activate|recover[a-z]*)(?:/[^?]*[a-z0-9_-]{20}|.*[?&#/](?:token|code|key|t)=)",
    )
});
static IS_ORDINARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"unsubscribe|opt.?out|//docs\.|/(?:commits?|pull|issues|compare|blob|merge_requests|articles?|blog|docs?|help|orders?|invoices?)[/?]",
    )
});
static NAMED_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[?&#;][a-z_]*(?:token|code|key|otp|hash|secret|ticket)=[^&]{5}"));
/// With more links than this, a mail is a newsletter, whose "Log in" is only tracked.
const FEW_LINKS: usize = 8;

pub(super) fn secret(passage: &Passage) -> Vec<Range<usize>> {
    passage.links().iter().filter(|link| is_secret(passage, link)).cloned().collect()
}

pub(super) fn withheld(link: &str) -> String {
    let host = url::Url::parse(link).ok().and_then(|url| Some(format!(" to {}", url.host_str()?)));
    format!("[sign-in link{} withheld]", host.unwrap_or_default())
}

/// The words of a text that may be a link's secret by themselves.
pub(super) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && !"-_".contains(it));
    words.filter(|word| word.len() >= 16 && word.contains(|it: char| it.is_ascii_digit()))
}

fn has_token(link: &str) -> bool {
    let after_host = link.splitn(4, ['/', '?', '#']).nth(3).unwrap_or_default();
    let is_random = |word: &str| {
        let kinds = [char::is_ascii_digit, char::is_ascii_lowercase, char::is_ascii_uppercase];
        let kind = |it: char| kinds.iter().position(|is| is(&it));
        let signs = word.replace(['-', '_'], "");
        let changes =
            signs.chars().zip(signs.chars().skip(1)).filter(|&(a, b)| kind(a) != kind(b)).count();
        signs.len() >= 8 && changes >= 3 && changes * 6 >= signs.len()
            || word.split(['-', '_']).any(|piece| piece.len() >= 20)
    };
    after_host.split(|it: char| !it.is_ascii_alphanumeric() && !"-_".contains(it)).any(is_random)
        || NAMED_TOKEN.is_match(&link.to_lowercase())
}

fn is_secret(passage: &Passage, link: &Range<usize>) -> bool {
    let written = &passage.text[link.clone()];
    if !has_token(written) {
        return false;
    }
    let address = percent_encoding::percent_decode_str(written).decode_utf8_lossy().to_lowercase();
    let line = passage.before(link.start);
    let label = line.rsplit('\u{1}').next().unwrap_or_default();
    let is_bare = !label.contains(char::is_alphanumeric);
    let label = if is_bare { passage.above(link.start) } else { label.to_owned() };
    if IS_ORDINARY.is_match(&address) || words::UNSUBSCRIBE.is_match(&label) {
        return false;
    }
    if SIGNS_IN.is_match(&address) {
        return true;
    }
    let (around, has_few) = (passage.around(link.start), passage.links().len() <= FEW_LINKS);
    let is_announced = [&words::LINK_ACTION, &words::SIGN_IN_CODE]
        .iter()
        .any(|cue| cue.is_match(&passage.subject))
        || has_few && words::SIGNING_IN.is_match(&passage.subject);
    let is_fleeting = words::SECRECY.is_match(&around);
    if words::LINK_ACTION.is_match(&label) || words::SIGN_IN_LINK.is_match(&label) {
        return is_announced
            || is_fleeting
            || words::SIGN_IN_LINK.is_match(&around)
            || has_few && !words::ERRAND.is_match(&label);
    }
    let is_explained =
        words::SIGN_IN_LINK.is_match(&around) || is_fleeting && words::SIGNING_IN.is_match(&around);
    !words::OTHER_LINK.is_match(&label)
        && (is_explained && (is_announced || is_fleeting || has_few)
            || is_announced && (is_fleeting || is_bare || has_few))
}
