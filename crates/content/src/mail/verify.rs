//! Whether the account's own mail server vouched for the sender (RFC 8601).
//!
//! Any verdict may be the sender's work, unless it stands where only the server can have put it.

use tidings_core::text::shorten;

use super::headers::Headers;

/// Each writes a header for each check, always has all of them, and makes that of SPF the lowest.
const WRITE_SEVERAL: [&str; 4] =
    ["icloud.com", "messagingengine.com", "protonmail.ch", "posteo.de"];
/// Its verdicts mostly name no server.
const MICROSOFT: &str = "mx.microsoft.com";
/// Its verdicts name a server with no domain, and stand below the sender's headers.
const NETEASE: &str = "163.com";

/// One header, in lower case and without its remarks.
struct Verdict(String);

/// One clause of the header, such as `dkim=pass header.d=example.net`.
struct Check<'a> {
    method: &'a str,
    result: &'a str,
    /// The domain that was checked.
    domain: Option<&'a str>,
}

/// Succeeds if a trusted receiver saw the domain of `From` pass, or else says why not.
pub(super) fn sender(headers: &Headers<'_>, trusted_receivers: &[String]) -> Result<(), String> {
    let verdicts = believed(headers, trusted_receivers)?;
    let senders: Vec<_> = headers.addresses("From").take(2).collect();
    let ([sender], 1) = (&senders[..], headers.all("From").count()) else {
        return Err("not exactly one sender".into());
    };
    let (_, domain) = sender.rsplit_once('@').ok_or("no sender domain")?;

    let checks: Vec<_> = verdicts.iter().flat_map(Verdict::checks).collect();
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

/// The verdicts that a trusted receiver is known to have written.
fn believed(headers: &Headers<'_>, trusted_receivers: &[String]) -> Result<Vec<Verdict>, String> {
    let is_trusted =
        |name: &str| trusted_receivers.iter().any(|it| is_within(name, &it.trim().to_lowercase()));
    let mut fields = headers.in_order();
    let is_verdict = |name: &str| name.eq_ignore_ascii_case("Authentication-Results");
    let is_entry = |(name, value): (&str, &[u8])| {
        name.eq_ignore_ascii_case("Received") && !is_local_delivery(value)
    };
    let above = fields.by_ref().enumerate().find(|(_, (name, _))| is_verdict(name));
    let (place, (_, topmost)) = above.ok_or("no verdict")?;
    if is_trusted(NETEASE) && !Verdict::read(topmost).is_some_and(|it| is_trusted(it.receiver())) {
        let all = headers.each_written("Authentication-Results").filter_map(Verdict::read);
        let own = Vec::from_iter(all.filter(|verdict| !verdict.receiver().contains('.')));
        match own.len() {
            0 => {}
            1 => return Ok(own),
            _ => return Err("more than one verdict".into()),
        }
    }
    let topmost = Verdict::read(topmost).ok_or("malformed verdict")?;
    let receiver = topmost.receiver();
    if !is_trusted(receiver) {
        return Err(format!("verdict from untrusted {}", shorten(receiver, 60)));
    }
    // All that is above the receiver's note of the mail's entry is its own.
    let is_above_entry = headers.in_order().position(is_entry).is_some_and(|entry| entry > place);
    let writes_several = WRITE_SEVERAL.iter().any(|it| is_within(receiver, it));
    let is_the_senders =
        |name: &str| ["From", "DKIM-Signature"].iter().any(|it| it.eq_ignore_ascii_case(name));
    if writes_several && headers.in_order().take(place).any(|(name, _)| is_the_senders(name)) {
        return Err("verdict among the sender's headers".into());
    }
    let goes_on = is_above_entry || writes_several;
    let below = fields.take_while(|&field| goes_on && !is_entry(field) && !is_the_senders(field.0));
    let below =
        below.filter(|(name, _)| is_verdict(name)).map_while(|(_, value)| Verdict::read(value));
    let mut verdicts = Vec::from_iter(
        [topmost].into_iter().chain(below.take_while(|it| is_trusted(it.receiver()))),
    );
    let lowest =
        verdicts.iter().position(|verdict| verdict.checks().any(|check| check.method == "spf"));
    verdicts.truncate(lowest.map_or(verdicts.len(), |at| at + 1));
    Ok(verdicts)
}

/// Whether a Received header is of the last step, within the receiver.
fn is_local_delivery(received: &[u8]) -> bool {
    let words =
        without_remarks(&String::from_utf8_lossy(received).to_lowercase()).unwrap_or_default();
    let mut after_by = words.split_whitespace().skip_while(|&word| word != "by").skip(1);
    after_by.by_ref().any(|word| word == "with")
        && after_by.next().is_some_and(|it| it.starts_with("lmtp"))
}

/// The server that a mail's topmost verdict names, which may be any that its sender chose.
pub fn receiver_of(mail: &[u8]) -> Option<String> {
    let verdict =
        Verdict::read(Headers::parse(mail).ok()?.0.each_written("Authentication-Results").next()?)?;
    let name = WRITE_SEVERAL
        .into_iter()
        .find(|it| is_within(verdict.receiver(), it))
        .unwrap_or(verdict.receiver());
    let is_a_name =
        name.len() < 100 && name.chars().all(|it| it.is_ascii_alphanumeric() || ".-".contains(it));
    is_a_name.then(|| name.into())
}

/// Whether its topmost verdict has a failed check, and none that passed. Forging one gains a sender nothing.
pub fn has_only_failed_checks(mail: &[u8]) -> bool {
    let topmost = || {
        Verdict::read(Headers::parse(mail).ok()?.0.each_written("Authentication-Results").next()?)
    };
    topmost().is_some_and(|verdict| {
        verdict.checks().any(|check| check.result.ends_with("fail"))
            && verdict.checks().all(|check| check.result != "pass")
    })
}

impl Verdict {
    /// It is not decoded: an encoded word in it would be the sender's text.
    fn read(written: &[u8]) -> Option<Self> {
        without_remarks(&String::from_utf8_lossy(written).to_lowercase()).map(Self)
    }

    fn receiver(&self) -> &str {
        let first = self
            .0
            .split([';', ' ', '\t', '\r', '\n'])
            .find(|it| !it.is_empty())
            .unwrap_or_default();
        if first.contains('=') { MICROSOFT } else { first }
    }

    fn checks(&self) -> impl Iterator<Item = Check<'_>> {
        self.0.split(';').filter_map(Check::parse)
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
            "spf" => &["smtp.mailfrom", "smtp.mail"],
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
