//! Removes what mailing software adds to every mail.
//!
//! A line goes only if all of it is boilerplate, and so is all that follows. To keep a footer costs
//! a few tokens; to lose a sentence costs its meaning.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

use crate::pattern;

/// A longer line is prose.
const FOOTER_BYTES: usize = 4096;

/// Links that only a mass mail has.
const LIST_LINKS: &str = "(?:click here to |to )?(?:unsubscribe|opt[ -]out)\
    (?: here| from (?:this|these|all|our) (?:list|e-?mails|alerts|newsletter))?(?:,? (?:click here|visit))?\
    |(?:view|read|open)(?: this)? (?:e-?mail|message|newsletter) (?:in (?:your |a )?(?:web )?browser|as a web ?page)\
    |(?:manage|update)(?: your)? (?:e-?mail |subscription )?preferences|forward to a friend";

/// Links that are a footer only in a row of them: alone, one may be what the mail is about.
const SITE_LINKS: &str = "privacy(?: policy| notice)?|terms(?: of (?:service|use)| (?:and|&) conditions)?\
    |view in (?:your )?browser|cookie policy|contact us|help center|facebook|twitter|instagram|linkedin|youtube|tiktok";

static URL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"https?://[^\s<>"()\[\]]+"#));
static LIST_LINK: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^(?:{LIST_LINKS})$")));
static SITE_LINK: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^(?:{SITE_LINKS})$")));
static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?:copyright|©|\(c\))[ ©]*[0-9]{4}[^.!?]{0,60}[.,]* all rights reserved\.?|you(?: are|'re|’re)? receiv(?:ing|ed) this (?:e-?mail|message|newsletter) because you (?:are |have )?(?:subscribed|signed up|opted in)[^.,;!?]{0,60}\.?)$",
    )
});
static OPEN_TRACKER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[<\[(]?https?://\S+/(?:wf/open|track/open(?:\.php)?|(?:open|pixel)\.gif)(?:\?\S*|[>\])])?$",
    )
});
static TRACKING_PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    pattern("^(?:utm_[a-z_]+|fbclid|gclid|dclid|msclkid|mc_[ce]id|mkt_tok|_hsenc|_hsmi)=")
});

/// The text without footers, tracking, trailing spaces and runs of blank lines.
pub(super) fn remove(text: &str) -> String {
    let is_content = |line: &&str| !line.trim().is_empty() && !is_boilerplate(line.trim());
    // What is all of a mail is not its footer, nor is what its last line announces or asks about.
    let Some((footer_lines, last)) =
        text.lines().rev().enumerate().find(|(_, line)| is_content(line))
    else {
        return tidy(text.lines());
    };
    let end = text.lines().count() - if leads_on(last) { 0 } else { footer_lines };
    let mut is_announced = false;
    tidy(text.lines().take(end).filter(|line| {
        let stays = is_announced || !OPEN_TRACKER.is_match(line.trim());
        if !line.trim().is_empty() {
            is_announced = leads_on(line);
        }
        stays
    }))
}

fn leads_on(line: &str) -> bool {
    line.trim_end().ends_with([':', '?', '：', '？'])
}

fn tidy<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let mut text = String::new();
    let mut gap = "";
    for line in lines.map(str::trim_end) {
        if !line.is_empty() {
            text.push_str(gap);
            text.push_str(&without_tracking(line));
            gap = "\n";
        } else if !text.is_empty() {
            gap = "\n\n";
        }
    }
    text
}

fn is_boilerplate(line: &str) -> bool {
    if line.len() > FOOTER_BYTES {
        return false;
    }
    if NOTICE.is_match(line) || OPEN_TRACKER.is_match(line) {
        return true;
    }
    let labels = URL.replace_all(line, "|");
    let has_link = matches!(labels, Cow::Owned(_));
    let (mut count, mut is_list) = (0, false);
    for label in labels.split(['|', '·', '•']) {
        match label.trim_matches(|c: char| c.is_whitespace() || "()<>[].,:-".contains(c)) {
            "" => continue,
            label if LIST_LINK.is_match(label) => is_list = true,
            label if SITE_LINK.is_match(label) => {}
            _ => return false,
        }
        count += 1;
    }
    count > 1 || (is_list && has_link)
}

/// Redirecting links stay: often one is the only way to what the mail offers.
fn without_tracking(line: &str) -> Cow<'_, str> {
    URL.replace_all(line, |found: &Captures<'_>| {
        let url = found[0].trim_end_matches(['.', ',', ';', '!']);
        let (address, rest) = found[0].split_at(url.find('#').unwrap_or(url.len()));
        let Some((page, query)) = address.split_once('?') else { return found[0].to_owned() };
        let kept: Vec<_> = query.split('&').filter(|p| !TRACKING_PARAMETER.is_match(p)).collect();
        format!("{page}{}{}{rest}", if kept.is_empty() { "" } else { "?" }, kept.join("&"))
    })
}
