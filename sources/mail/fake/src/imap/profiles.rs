//! The habits of real providers, as the trackers and sources of other mail clients record them.

tokio::task_local! {
    static CURRENT: &'static Profile;
}

#[derive(Debug)]
pub struct Profile {
    pub name: &'static str,
    pub(super) greeting: &'static str,
    /// The folder of sent mail, and its flag.
    pub(super) sent: (&'static str, &'static str),
    /// How it refuses to send mail for a while, and one connection too many. `TAG` is the command's.
    pub throttle: &'static str,
    pub too_many: &'static str,
    pub(super) habits: &'static [Habit],
}

#[derive(Debug, PartialEq)]
pub(super) enum Habit {
    OmitsEmptySearch,
    /// It opens no mailbox until the client has sent ID.
    DemandsId,
    PutsUidLast,
    EstimatesSizes,
    /// A fetch that names a deleted mail ends in NO.
    RefusesFetchOfDeleted,
    VolunteersFlags,
    LeavesTrailingBlanks,
    /// Its remarks are not ASCII, or UTF-8.
    SpeaksGbk,
}

pub const PROFILES: [&Profile; 8] =
    [&PLAIN, &GMAIL, &MICROSOFT, &ICLOUD, &FASTMAIL, &YAHOO, &PROTON, &NETEASE];

/// It keeps to RFC 3501, and has a wording of its own for a limit.
const PLAIN: Profile = Profile {
    name: "plain",
    greeting: "* OK ready",
    sent: ("Sent", "\\Sent"),
    throttle: "TAG NO [LIMIT] not now",
    too_many: "TAG NO [UNAVAILABLE] Maximum number of connections from user+IP exceeded",
    habits: &[],
};

/// mailcow/mailcow-dockerized#1554 and chatwoot/chatwoot#6082.
const GMAIL: Profile = Profile {
    name: "Gmail",
    greeting: "* OK Gimap ready for requests from 192.0.2.1 a1mb2",
    sent: ("[Gmail]/Gesendet", "\\Sent"),
    throttle: "TAG NO [OVERQUOTA] Account exceeded command or bandwidth limits. (Failure)",
    too_many: "TAG NO [ALERT] Too many simultaneous connections. (Failure)",
    habits: &[Habit::VolunteersFlags],
};

/// ikvk/imap_tools#135, lefcha/imapfilter#146 and coddingtonbear/django-mailbox#232. As mscdex/node-imap#615 has it, a
/// bare `*` is no message set, which here holds for every profile.
const MICROSOFT: Profile = Profile {
    name: "Microsoft",
    greeting: "* OK The Microsoft Exchange IMAP4 service is ready. [TABPADIA]",
    sent: ("Sent Items", ""),
    throttle: "TAG BAD Request is throttled. Suggested Backoff Time: 299910 milliseconds",
    too_many: "TAG NO Server Unavailable. 15",
    habits: &[Habit::PutsUidLast, Habit::EstimatesSizes, Habit::RefusesFetchOfDeleted],
};

/// Wh1isper/mcp-email-server#236, and tecnologicachile/mail-mcp#16 for the folder. It sends no body for `RFC822`
/// (modern-email/defects#36), which no profile lets a client ask for.
const ICLOUD: Profile = Profile {
    name: "iCloud",
    greeting: "* OK [CAPABILITY XAPPLEPUSHSERVICE IMAP4 IMAP4rev1 SASL-IR AUTH=PLAIN] (2426B40) st43p00im",
    sent: ("Sent Messages", ""),
    habits: &[Habit::OmitsEmptySearch],
    ..PLAIN
};

/// It runs Cyrus. Its one known habit is in its verdicts: deltachat/deltachat-core-rust, `dkimchecks-2022-09-28`.
const FASTMAIL: Profile = Profile { name: "Fastmail", greeting: "* OK IMAP4 ready", ..PLAIN };

/// postalsys/imapflow#75. Mail that it can never send, as in imapsync/imapsync#119, is a `Fault`.
const YAHOO: Profile = Profile {
    name: "Yahoo",
    greeting: "* OK [CAPABILITY IMAP4rev1 SASL-IR AUTH=PLAIN ID UIDPLUS] IMAP4rev1 Hello",
    throttle: "* BYE IMAP4rev1 Server logging out\r\nTAG NO [LIMIT] UID FETCH Rate limit hit.",
    too_many: "TAG NO [LIMIT] LOGIN Rate limit hit.",
    habits: &[Habit::LeavesTrailingBlanks],
    ..PLAIN
};

/// ProtonMail/proton-bridge. Its refill after a resync is tried against Dovecot.
const PROTON: Profile = Profile {
    name: "Proton Bridge",
    greeting: "* OK [CAPABILITY IDLE IMAP4rev1 ID] Proton Mail Bridge 03.27.00 - gluon session ID 1",
    ..PLAIN
};

/// pimalaya/himalaya#651 and mscdex/node-imap#908.
const NETEASE: Profile = Profile {
    name: "NetEase",
    greeting: "* OK Coremail System IMap Server Ready(163com[10774b26])",
    sent: ("&XfJT0ZAB-", ""),
    habits: &[Habit::DemandsId, Habit::SpeaksGbk],
    ..PLAIN
};

impl Profile {
    /// Every server that the test starts has this profile.
    pub async fn during<T>(&'static self, test: impl Future<Output = T>) -> T {
        CURRENT.scope(self, test).await
    }

    pub fn current() -> &'static Self {
        CURRENT.try_with(|profile| *profile).unwrap_or(&PLAIN)
    }
}
