//! Whether the account's own mail server vouched for the sender (RFC 8601).
//!
//! A server adds its header above all that came with the mail, so only the topmost is read: any
//! other may be the sender's work.

use tidings_core::text::shorten;

use super::headers::Headers;

/// One clause of the header, such as `dkim=pass header.d=example.net`.
struct Check<'a> {
    method: &'a str,
    result: &'a str,
    /// The domain that was checked.
    domain: Option<&'a str>,
}

/// Succeeds if a trusted receiver saw the domain of `From` pass, or else says why not.
pub(super) fn sender(headers: &Headers<'_>, trusted_receivers: &[String]) -> Result<(), String> {
    let header = headers.authentication_results().ok_or("no verdict")?;
    let header = without_remarks(&header.to_lowercase()).ok_or("malformed verdict")?;
    let mut clauses = header.split(';');
    let receiver = clauses.next().and_then(|id| id.split_whitespace().next()).unwrap_or_default();
    if !trusted_receivers.iter().any(|trusted| is_within(receiver, &trusted.to_lowercase())) {
        return Err(format!("verdict from untrusted {}", shorten(receiver, 60)));
    }

    let senders: Vec<_> = headers.addresses("From").take(2).collect();
    let ([sender], 1) = (&senders[..], headers.all("From").count()) else {
        return Err("not exactly one sender".into());
    };
    let (_, domain) = sender.rsplit_once('@').ok_or("no sender domain")?;

    let checks: Vec<_> = clauses.filter_map(Check::parse).collect();
    if checks.iter().any(|check| check.method == "dmarc" && check.result == "fail") {
        return Err("dmarc=fail".into());
    }
    let passed: Vec<_> =
        checks.iter().filter(|check| check.result == "pass").filter_map(|c| c.domain).collect();
    match passed.first() {
        None => Err("no check passed".into()),
        Some(_) if passed.iter().any(|checked| is_within(domain, checked)) => Ok(()),
        Some(other) => Err(format!("pass is for {}", shorten(other, 60))),
    }
}

/// Whether the topmost DMARC verdict on this sender is a failure. It need not be from a trusted receiver:
/// by forging one, a sender could only keep their own mail out.
pub(super) fn has_failed(headers: &Headers<'_>) -> bool {
    let is_the_senders = |domain: &str| {
        headers
            .addresses("From")
            .any(|sender| sender.rsplit('@').next().is_some_and(|it| is_within(it, domain)))
    };
    let verdict = |header: String| {
        // A sender can spoil the header, through what it repeats of the envelope.
        let Some(header) = without_remarks(&header.to_lowercase()) else {
            return header.to_lowercase().contains("dmarc=fail").then_some(true);
        };
        let checks = header.split(';').filter_map(Check::parse);
        let on_sender = checks
            .filter(|check| check.method == "dmarc" && check.domain.is_none_or(is_the_senders));
        on_sender.map(|check| check.result == "fail").max()
    };
    headers
        .each_written("Authentication-Results")
        .find_map(|header| verdict(String::from_utf8_lossy(header).into_owned()))
        .unwrap_or(false)
}

impl<'a> Check<'a> {
    fn parse(clause: &'a str) -> Option<Self> {
        let mut pairs = clause.split_whitespace().filter_map(|word| word.split_once('='));
        let (method, result) = pairs.next()?;
        let properties: &[&str] = match method {
            "dmarc" => &["header.from"],
            "dkim" => &["header.d", "header.i"],
            "spf" => &["smtp.mailfrom"],
            _ => return None,
        };
        let domain = properties
            .iter()
            .find_map(|property| pairs.clone().find(|(name, _)| name == property))
            .and_then(|(_, value)| value.trim_end_matches('.').rsplit('@').next());
        Some(Self { method, result, domain })
    }
}

/// Whether `name` is `domain` or lies under it.
fn is_within(name: &str, domain: &str) -> bool {
    !domain.is_empty()
        && name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// Drops comments and disarms quoted strings, both of which repeat what the sender chose and could
/// spell a clause. `None` if either is left open.
fn without_remarks(header: &str) -> Option<String> {
    let mut kept = String::new();
    let (mut comments, mut quoted) = (0_usize, false);
    let mut characters = header.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '"' if comments == 0 => quoted = !quoted,
            ';' | '=' if quoted => kept.push('_'),
            _ if quoted => kept.push(if character.is_whitespace() { '_' } else { character }),
            '(' => comments += 1,
            ')' => {
                comments = comments.checked_sub(1)?;
                kept.push(' ');
            }
            _ if comments == 0 => kept.push(character),
            _ => {}
        }
    }
    (comments == 0 && !quoted).then_some(kept)
}
