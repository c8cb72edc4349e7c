//! The well-known providers: where their servers are, how one logs in, and who writes their verdicts.

use tidings_core::{Metadata, Suggestion};
use tidings_io::dial::is_local;

struct Provider {
    name: &'static str,
    /// Of its addresses. One that ends in a dot goes on with any country's ending.
    domains: &'static [&'static str],
    /// The first is the one to use.
    hosts: &'static [&'static str],
    smtp: &'static str,
    login: Login,
    /// Empty unless it is known to put its verdict on all mail from outside.
    receivers: &'static [&'static str],
}

enum Login {
    /// With what it takes, and where that is to be had.
    Password(&'static str),
    Microsoft,
    Bridge,
}

const PROVIDERS: &[Provider] = &[
    Provider {
        name: "Gmail",
        domains: &["gmail.com", "googlemail.com"],
        hosts: &["imap.gmail.com", "imap.googlemail.com"],
        smtp: "smtp.gmail.com:465",
        login: Login::Password(
            "an app password, from https://myaccount.google.com/apppasswords, or --oauth google",
        ),
        receivers: &["mx.google.com"],
    },
    Provider {
        name: "Microsoft",
        domains: &["outlook.", "hotmail.", "live.", "msn.com"],
        hosts: &["outlook.office365.com", "outlook.office.com", "imap-mail.outlook.com"],
        smtp: "smtp-mail.outlook.com:587",
        login: Login::Microsoft,
        receivers: &["mx.microsoft.com"],
    },
    Provider {
        name: "iCloud",
        domains: &["icloud.com", "me.com", "mac.com"],
        hosts: &["imap.mail.me.com"],
        smtp: "smtp.mail.me.com:587",
        login: Login::Password(
            "an app-specific password, from Sign-In and Security at https://account.apple.com",
        ),
        receivers: &["icloud.com"],
    },
    Provider {
        name: "Fastmail",
        domains: &["fastmail."],
        hosts: &["imap.fastmail.com"],
        smtp: "smtp.fastmail.com:465",
        login: Login::Password(
            "an app password, from Privacy & Security at https://app.fastmail.com/settings/security",
        ),
        receivers: &["messagingengine.com"],
    },
    Provider {
        name: "Yahoo",
        domains: &["yahoo.", "ymail.com", "rocketmail.com"],
        hosts: &["imap.mail.yahoo.com"],
        smtp: "smtp.mail.yahoo.com:465",
        login: Login::Password("an app password, from https://login.yahoo.com/account/security"),
        receivers: &["yahoo.com"],
    },
    Provider {
        name: "AOL",
        domains: &["aol.com"],
        hosts: &["imap.aol.com"],
        smtp: "smtp.aol.com:465",
        login: Login::Password("an app password, from https://login.aol.com/account/security"),
        receivers: &["yahoo.com"],
    },
    Provider {
        name: "Proton Mail",
        domains: &["proton.me", "protonmail.com", "protonmail.ch", "pm.me"],
        hosts: &["127.0.0.1"],
        smtp: "127.0.0.1:1025",
        login: Login::Bridge,
        receivers: &["mail.protonmail.ch"],
    },
    netease(&["163.com"], &["imap.163.com"], "smtp.163.com:465"),
    netease(&["126.com"], &["imap.126.com"], "smtp.126.com:465"),
    netease(&["yeah.net"], &["imap.yeah.net"], "smtp.yeah.net:465"),
    Provider {
        name: "Yandex",
        domains: &["yandex.", "ya.ru"],
        hosts: &["imap.yandex.com", "imap.yandex.ru"],
        smtp: "smtp.yandex.com:465",
        login: Login::Password(
            "an app password, from https://id.yandex.com/security/app-passwords",
        ),
        receivers: &["yandex.net"],
    },
    Provider {
        name: "Zoho",
        domains: &["zoho.com", "zohomail.com"],
        hosts: &["imap.zoho.com", "imappro.zoho.com"],
        smtp: "smtp.zoho.com:465",
        login: Login::Password("an app password, from Security at https://accounts.zoho.com"),
        receivers: &["mx.zohomail.com"],
    },
    Provider {
        name: "Zoho",
        domains: &["zohomail.eu"],
        hosts: &["imap.zoho.eu", "imappro.zoho.eu"],
        smtp: "smtp.zoho.eu:465",
        login: Login::Password("an app password, from Security at https://accounts.zoho.eu"),
        receivers: &["mx.zohomail.eu"],
    },
    Provider {
        name: "Posteo",
        domains: &["posteo."],
        hosts: &["posteo.de"],
        smtp: "posteo.de:465",
        login: Login::Password("the account's password, or an app password from its settings"),
        receivers: &["posteo.de"],
    },
    Provider {
        name: "GMX",
        domains: &["gmx.net", "gmx.de", "gmx.at", "gmx.ch"],
        hosts: &["imap.gmx.net"],
        smtp: "mail.gmx.net:465",
        login: Login::Password("the account's password, once IMAP is allowed in its settings"),
        receivers: &[],
    },
];

const fn netease(
    domains: &'static [&'static str],
    hosts: &'static [&'static str],
    smtp: &'static str,
) -> Provider {
    let login =
        Login::Password("the authorization code that its settings give when IMAP is turned on");
    Provider { name: "NetEase", domains, hosts, smtp, login, receivers: &["163.com"] }
}

impl Provider {
    fn of_address(address: &str) -> Option<&'static Self> {
        let domain = address.trim().rsplit_once('@')?.1.to_lowercase();
        // Not any ending, or `live.example.net` would be Microsoft's.
        let is_ending = |rest: &str| {
            let country = rest.strip_prefix("co.").or(rest.strip_prefix("com.")).unwrap_or(rest);
            matches!(rest, "com" | "net") || country.len() == 2
        };
        let is_own = |own: &&str| match own.ends_with('.') {
            true => domain.strip_prefix(own).is_some_and(is_ending),
            false => domain == *own,
        };
        // Yahoo's Japanese namesake is another company.
        PROVIDERS
            .iter()
            .find(|provider| provider.domains.iter().any(is_own) && domain != "yahoo.co.jp")
    }

    /// The address counts only where the host is a bridge or a tunnel: elsewhere it may be just a login name.
    fn of_account(host: &str, username: &str) -> Option<&'static Self> {
        match is_local(host) {
            true => Self::of_address(username),
            false => PROVIDERS
                .iter()
                .find(|it| it.hosts.iter().any(|own| own.eq_ignore_ascii_case(host))),
        }
    }
}

/// Who writes the verdicts on an account's mail, if its provider is known.
pub(super) fn receivers(host: &str, username: &str) -> impl Iterator<Item = String> {
    Provider::of_account(host, username)
        .into_iter()
        .flat_map(|it| it.receivers)
        .map(|&it| it.into())
}

/// The host and the port that send an account's mail, if its provider is known.
pub(super) fn smtp(host: &str, username: &str) -> Option<(String, u16)> {
    let provider = Provider::of_account(host, username)
        .filter(|it| !is_local(host) || matches!(it.login, Login::Bridge))?;
    let (usual, port) = provider.smtp.split_once(':')?;
    // Microsoft's business accounts have a server of their own.
    let is_business =
        matches!(provider.login, Login::Microsoft) && Provider::of_address(username).is_none();
    Some((if is_business { "smtp.office365.com" } else { usual }.into(), port.parse().ok()?))
}

pub(super) fn files_what_is_sent(smtp_host: &str) -> bool {
    let filing = [
        ".gmail.com",
        ".googlemail.com",
        ".outlook.com",
        ".office365.com",
        ".zoho.com",
        ".zoho.eu",
    ];
    filing.iter().any(|it| smtp_host.to_lowercase().ends_with(it))
}

/// What follows from the settings that `tidings add` has been given.
pub(super) fn suggest(given: &Metadata) -> Suggestion {
    let text = |key: &str| given.get(key).and_then(|value| value.as_str());
    let provider = match text("host") {
        Some(host) => Provider::of_account(host, ""),
        None => text("username").and_then(Provider::of_address),
    };
    let Some(Provider { name, hosts, smtp, login, .. }) = provider else {
        return Suggestion::default();
    };
    let mut settings = vec![("host", hosts[0])];
    let takes = match login {
        Login::Password(what) => what,
        Login::Microsoft => {
            settings.extend(text("password").is_none().then_some(("oauth", "microsoft")));
            "OAuth, with a client that you register at https://entra.microsoft.com; docs/sources/imap.md has the steps"
        }
        Login::Bridge => {
            settings.extend([("port", "1143"), ("tls", "starttls")]);
            "the password that Proton Mail Bridge shows. Export the Bridge's certificate too, and pass it as --pinned-cert-file"
        }
    };
    let advice = format!("{name} is at {} (IMAP) and {smtp} (SMTP). It takes {takes}.", hosts[0]);
    Suggestion { settings, advice: Some(advice) }
}
