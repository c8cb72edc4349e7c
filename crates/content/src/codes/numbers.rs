//! Which of a text's numbers are one-time codes.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    context::{Passage, fold},
    words::{self, pattern},
};

/// A whole number or word, so that no part of a date, an amount or an address is taken for a code.
static RUN: LazyLock<Regex> = LazyLock::new(|| {
    let (digit, sign) = ("[0-9０-９]", "[A-Za-z0-9０-９]");
    pattern(&format!(
        r"{digit}+(?:[ \u{{a0}}\u{{2009}}\u{{202f}}]{digit}+)+(?:[-.,/]{digit}+)*|(?:[A-Z0-9] ){{5,7}}[A-Z0-9]\b|{sign}+(?:[-_@+]{sign}+|[.,/]{digit}{sign}*)*"
    ))
});
static DIGITS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:\d{4,10}|\d{3}[ -]\d{3}(?:[ -]\d{3})?|\d{4}[ -]\d{4}|\d\d(?: \d\d){2,3}|\d(?: \d){3,7}|[a-z]{1,4}-\d{4,8})$",
    )
});
static LETTERS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:[a-z0-9]{4,24}|[a-z0-9]{3,6}(?:-[a-z0-9]{3,6}){1,4}|[a-z0-9](?: [a-z0-9]){5,7})$")
});

pub(super) fn bare(code: &str) -> String {
    let code = fold(code);
    // A service's initial is no part of what is typed.
    let code = code
        .split_once('-')
        .filter(|(initial, _)| initial.len() == 1)
        .map_or(&*code, |(_, rest)| rest);
    code.replace([' ', '-'], "")
}

pub(super) fn shaped_like_codes(text: &str) -> impl Iterator<Item = Range<usize>> {
    RUN.find_iter(text).filter_map(|run| {
        let written = run.as_str();
        let is_a_word = written.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
        if is_a_word
            || text[run.end()..].starts_with(|next: char| next.is_alphabetic() && next < '\u{2000}')
        {
            return None;
        }
        let folded = fold(written);
        // A long number may be followed by another that is no part of it.
        let first = written.split(' ').next().filter(|first| (6..=8).contains(&first.len()));
        let length = if DIGITS.is_match(&folded) || LETTERS.is_match(&folded) {
            Some(written.len())
        } else {
            first.filter(|first| first.bytes().all(|byte| byte.is_ascii_digit())).map(str::len)
        };
        Some(run.start()..run.start() + length?)
    })
}

pub(super) fn codes(passage: &Passage) -> Vec<Range<usize>> {
    let links = passage.links();
    let is_in_a_link = |at: usize| {
        links.get(links.partition_point(|link| link.end <= at)).is_some_and(|link| link.start <= at)
    };
    shaped_like_codes(passage.text)
        .filter(|found| !is_in_a_link(found.start) && is_code(passage, found.clone()))
        .collect()
}

fn is_code(passage: &Passage, found: Range<usize>) -> bool {
    let written = &passage.text[found.clone()];
    let (code, after) = (fold(written), passage.after(found.end));
    let mut before = passage.before(found.start);
    let has_words = |text: &str| text.contains(char::is_alphanumeric);
    let opens_its_line = passage.text[..found.start]
        .bytes()
        .rev()
        .take(20)
        .take_while(|&byte| byte != b'\n')
        .all(|byte| b" >*|\t".contains(&byte));
    let stands_alone = opens_its_line && (!has_words(&after) || words::ASIDE.is_match(&after));
    if stands_alone {
        before = passage.above(found.start);
    }
    let is_set_off = stands_alone
        || words::LEADS_TO_A_VALUE.is_match(&before)
        || words::IS_YOUR_CODE.is_match(&after);

    let is_number = DIGITS.is_match(&code);
    let has_digit = code.contains(|it: char| it.is_ascii_digit());
    let is_capitals = written.len() >= 5
        && written.len() <= 12
        && !written.contains(|it: char| it.is_lowercase());
    let is_year =
        code.len() == 4 && is_number && (code.starts_with("19") || code.starts_with("20"));
    let is_plausible = match (is_number, has_digit) {
        (true, _) => !is_year || is_set_off,
        (false, true) => is_set_off || is_capitals,
        // Any word would do here, so it must be all that follows its label.
        (false, false) => {
            is_set_off
                && (is_capitals || code.matches('-').count() >= 2)
                && !has_words(&after)
                && words::CODE.is_match(&before)
                && !words::ANY_CUE.is_match(&code)
                || is_capitals
                    && code.contains('-')
                    && (is_set_off || words::CODE.is_match(&before))
        }
    };
    if !is_plausible || words::UNIT.is_match(&after) {
        return false;
    }

    let around = passage.around(found.start);
    let is_named = words::SIGN_IN_CODE.is_match(&before)
        || words::IS_YOUR_CODE.is_match(&after) && words::SIGN_IN_CODE.is_match(&after);
    if words::OTHER_NUMBER.is_match(&before) {
        // As in "your verification code for this order: 123456".
        return is_named
            && is_set_off
            && !has_words(&after)
            && (words::SECRECY.is_match(&around) || words::FOR.is_match(&before))
            && !shaped_like_codes(&before).any(|other| DIGITS.is_match(&before[other]));
    }
    if is_named && (is_set_off || code.len() >= 6 || words::ENDS_IN_CODE.is_match(&before)) {
        return true;
    }
    let sentence = format!("{before} {after}");
    let is_to_type = words::CODE.is_match(&sentence)
        && (is_set_off || code.len() >= 6 || words::ENDS_IN_CODE.is_match(&before))
        || words::TYPE_IT.is_match(&sentence) && (is_set_off || code.len() >= 5);

    let is_typical = is_number && (6..=8).contains(&bare(written).len());
    let is_announced =
        stands_alone || is_typical && !opens_its_line && words::CODE.is_match(&passage.subject);
    if !(is_to_type || is_announced)
        || words::ERRAND.is_match(&sentence) && !words::SIGNING_IN.is_match(&sentence)
    {
        return false;
    }
    let count = |cue: &Regex| cue.find_iter(&around).count();
    let signs =
        3 * count(&words::SIGN_IN_CODE) + 2 * count(&words::SECRECY) + count(&words::SIGNING_IN);
    let is_spoken_of = words::CODE.is_match(&around) || words::TYPE_IT.is_match(&around);
    match (signs, count(&words::ERRAND)) {
        // With nothing to say what it is for, a code is more likely a secret than not.
        (0, 0) => {
            is_to_type && (is_typical || is_set_off && is_number)
                || stands_alone && is_number && is_spoken_of
        }
        (signs, errands) => (is_spoken_of || stands_alone) && signs > 0 && signs >= errands,
    }
}
