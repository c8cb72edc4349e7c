//! An IMAP server that misbehaves as scripted, in the ways that Dovecot will not.
//!
//! Its UIDs count from 1. Its folder of sent mail is empty, and `Receipts` shows what INBOX has. It is strict: a command that it does not know, or
//! that comes out of turn, fails the test. So does any that would change the mailbox.

mod profiles;

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex},
};

use jiff::{SignedDuration, Timestamp};
use tidings_testkit::Certificates;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;

use self::profiles::Habit;
pub use self::profiles::{PROFILES, Profile};

/// What happens when a mail's body is asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The command ends in OK, with nothing said of this mail.
    NoBody,
    /// The command ends in `NO [UNAVAILABLE]`.
    Unavailable,
    HangUp,
    /// The connection stays open and silent.
    Stall,
    /// The mail turns out to have been deleted.
    Vanish,
    /// The mail is said to be of this size, and its body must not be asked for.
    Size(u32),
}

/// The server's state, which a test changes at any time through [`FakeImap::script`].
#[derive(Default)]
pub struct Script {
    /// A deleted mail is `None`.
    pub mails: Vec<Option<Vec<u8>>>,
    /// By UID.
    pub faults: HashMap<usize, Fault>,
    /// What is sent in place of the usual reply to a command that starts so. `TAG` is its tag.
    pub replies: Vec<(&'static str, String)>,
    pub lacks_idle: bool,
    /// How long ago all its mail arrived.
    pub age_days: i64,
    /// When each was first asked about, since its date of arrival must not change.
    dated: Mutex<HashMap<usize, Timestamp>>,
    /// The reply to every command that asks for a body.
    pub in_place_of_bodies: Option<&'static str>,
    /// While set, a connection that would send anything stalls for good.
    pub silent: bool,
    /// Every command so far, without its tag.
    pub commands: Vec<String>,
    /// How many connections have stalled.
    pub stalls: usize,
    violations: Vec<String>,
}

/// Listens on 127.0.0.1 with implicit TLS, and takes any login.
pub struct FakeImap {
    pub port: u16,
    pub certificates: Certificates,
    script: Arc<watch::Sender<Script>>,
    _listener: JoinSet<()>,
}

impl FakeImap {
    pub async fn start() -> Self {
        Self::with(Certificates::issued()).await
    }

    pub async fn with(certificates: Certificates) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let script = Arc::<watch::Sender<Script>>::default();
        let (acceptor, shared, profile) =
            (certificates.acceptor(), script.clone(), Profile::current());
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut sessions = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                sessions.spawn(profile.during(serve(socket, acceptor.clone(), shared.clone())));
            }
        });
        Self { port, certificates, script, _listener: task }
    }

    pub fn script<T>(&self, change: impl FnOnce(&mut Script) -> T) -> T {
        edit(&self.script, change)
    }

    pub fn deliver(&self, mail: Vec<u8>) {
        self.script(|script| script.mails.push(Some(mail)));
    }

    /// Returns once the state meets the condition.
    pub async fn until(&self, condition: impl FnMut(&Script) -> bool) {
        self.script.subscribe().wait_for(condition).await.unwrap();
    }
}

impl Drop for FakeImap {
    fn drop(&mut self) {
        let violations = self.script.borrow().violations.clone();
        assert!(violations.is_empty() || std::thread::panicking(), "unexpected: {violations:?}");
    }
}

impl Script {
    /// How many commands so far have started with this text.
    pub fn count(&self, start: &str) -> usize {
        self.commands.iter().filter(|command| command.starts_with(start)).count()
    }

    fn arrival(&self, uid: usize) -> Timestamp {
        let first = *self.dated.lock().unwrap().entry(uid).or_insert_with(Timestamp::now);
        first - SignedDuration::from_hours(24 * self.age_days)
    }

    fn uids(&self, set: &str) -> Option<Vec<usize>> {
        let mut uids = Vec::new();
        for range in set.split(',') {
            let (first, last) = range.split_once(':').unwrap_or((range, range));
            let last = self.mails.len().min(last.parse().ok()?);
            uids.extend(first.parse::<usize>().ok().filter(|&uid| uid > 0)?..=last);
        }
        uids.retain(|uid| matches!(self.mails.get(uid - 1), Some(Some(_))));
        Some(uids)
    }
}

/// An error is a client that went away, which is its right.
async fn serve(
    socket: TcpStream,
    tls: TlsAcceptor,
    script: Arc<watch::Sender<Script>>,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let (input, mut output) = tokio::io::split(tls.accept(socket).await?);
    let (mut lines, mut changes) = (BufReader::new(input).lines(), script.subscribe());
    let mut session = Session::default();
    session.say(Profile::current().greeting);
    loop {
        if !session.output.is_empty() && script.borrow().silent {
            (session.output, session.end) = (Vec::new(), Some(Fault::Stall));
        }
        output.write_all(&std::mem::take(&mut session.output)).await?;
        output.flush().await?;
        match session.end {
            Some(Fault::Stall) => {
                script.send_modify(|script| script.stalls += 1);
                return std::future::pending().await;
            }
            Some(_) => return output.shutdown().await,
            None => {}
        }
        tokio::select! {
            line = lines.next_line() => match line? {
                Some(line) => edit(&script, |script| session.answer(&line, script)),
                None => return Ok(()),
            },
            _ = changes.changed(), if session.idling.is_some() => session.announce(&script.borrow()),
        }
    }
}

fn edit<T>(script: &watch::Sender<Script>, change: impl FnOnce(&mut Script) -> T) -> T {
    let mut outcome = None;
    script.send_modify(|script| outcome = Some(change(script)));
    outcome.unwrap()
}

#[derive(Default)]
struct Session {
    output: Vec<u8>,
    end: Option<Fault>,
    logged_in: bool,
    identified: bool,
    is_in_sent: bool,
    /// How many mails the client has been told of, once the mailbox is open.
    told: Option<usize>,
    /// The tag of the IDLE in progress.
    idling: Option<String>,
}

impl Session {
    fn answer(&mut self, line: &str, script: &mut Script) {
        let idling = self.idling.take();
        let (tag, command) = match &idling {
            Some(tag) => (tag.as_str(), line),
            None => line.split_once(' ').unwrap_or((line, "")),
        };
        script.commands.push(command.to_owned());
        if let Some((_, reply)) =
            script.replies.iter().find(|(start, _)| command.starts_with(start))
        {
            return self.say(&reply.replace("TAG", tag));
        }
        if let Some(reply) = script.in_place_of_bodies.filter(|_| command.contains("BODY.PEEK[]")) {
            return self.say(&reply.replace("TAG", tag));
        }
        let status = match (command, &idling) {
            ("DONE", Some(_)) => Some("OK"),
            (_, Some(_)) => None,
            ("IDLE", None) if self.told.is_some() && !script.lacks_idle => {
                self.idling = Some(tag.to_owned());
                self.say("+ idling");
                return self.announce(script);
            }
            _ => self.run(command, script),
        };
        if status.is_none() {
            script.violations.push(line.to_owned());
        }
        if self.end.is_none() {
            self.announce(script);
            let remark: &[u8] = if has(Habit::SpeaksGbk) { b"\xCD\xEA\xB3\xC9" } else { b"done" };
            self.output.extend(
                [format!("{tag} {} ", status.unwrap_or("BAD")).as_bytes(), remark, b"\r\n"]
                    .concat(),
            );
        }
    }

    /// The status of the command; `None` if it should not have been sent.
    fn run(&mut self, command: &str, script: &mut Script) -> Option<&'static str> {
        let (is_open, (sent, sent_flag)) =
            (self.told.is_some() && !self.is_in_sent, Profile::current().sent);
        match command.split(' ').collect::<Vec<_>>()[..] {
            ["CAPABILITY"] if script.lacks_idle => self.say("* CAPABILITY IMAP4rev1 ID"),
            ["CAPABILITY"] => self.say("* CAPABILITY IMAP4rev1 ID IDLE"),
            ["LOGIN", _, _, ..] if !self.logged_in => self.logged_in = true,
            ["ID", "(\"name\"", _, "\"version\"", _] if self.logged_in => self.identified = true,
            ["EXAMINE", ..] if has(Habit::DemandsId) && !self.identified => {
                return Some("NO Unsafe Login");
            }
            ["EXAMINE", ..] if self.logged_in && command == format!("EXAMINE \"{sent}\"") => {
                self.is_in_sent = true;
                self.say("* 0 EXISTS\r\n* OK [UIDVALIDITY 8] valid");
            }
            ["EXAMINE", "\"INBOX\"" | "\"Receipts\""] if self.logged_in => {
                (self.told, self.is_in_sent) = (Some(script.mails.len()), false);
                self.say(&format!("* {} EXISTS", script.mails.iter().flatten().count()));
                self.say("* OK [UIDVALIDITY 7] valid\r\n* XNOVELTY unknown to any client");
            }
            ["FETCH", numbers, "(UID)"] if is_open => {
                let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
                let uids = script.uids(&format!("1:{}", script.mails.len()))?;
                for number in first.parse().ok()?..=last.parse().ok()? {
                    self.say(&format!(
                        "* {number} FETCH (UID {})",
                        uids.get(usize::checked_sub(number, 1)?)?
                    ));
                }
            }
            // Results need not be sorted, so are not.
            ["UID", "SEARCH", "UID", set, ref since @ ..] if is_open => {
                let is_met = match since {
                    [] => true,
                    ["SINCE", day] => {
                        jiff::civil::Date::strptime("%d-%b-%Y", day).ok()?.to_string()
                            <= script.arrival(script.mails.len()).to_string()
                    }
                    _ => return None,
                };
                let uids: String = script
                    .uids(set)?
                    .iter()
                    .rev()
                    .filter(|_| is_met)
                    .map(|u| format!(" {u}"))
                    .collect();
                if !(uids.is_empty() && has(Habit::OmitsEmptySearch)) {
                    self.say(&format!("* SEARCH{uids}"));
                }
            }
            ["UID", "FETCH", set, ref items @ ..] if is_open => {
                return self.fetch(script.uids(set)?, items, script);
            }
            ["LIST", "\"\"", "\"*\""] if self.logged_in => {
                self.say(r#"* LIST (\HasNoChildren) "/" INBOX"#);
                self.say(&format!(r#"* LIST ({sent_flag}) "/" "{sent}""#));
            }
            ["NOOP" | "LOGOUT"] => {}
            _ => return None,
        }
        Some("OK")
    }

    fn fetch(
        &mut self,
        uids: Vec<usize>,
        items: &[&str],
        script: &mut Script,
    ) -> Option<&'static str> {
        let mut items: Vec<_> = items.iter().map(|item| item.trim_matches(['(', ')'])).collect();
        items.rotate_left(has(Habit::PutsUidLast).into());
        let mut status = "OK";
        for uid in uids {
            let (mail, fault) = (script.mails[uid - 1].clone()?, script.faults.get(&uid).copied());
            if let Some(fault) = fault.filter(|_| items.contains(&"BODY.PEEK[]")) {
                match fault {
                    Fault::NoBody => {}
                    Fault::Unavailable => status = "NO [UNAVAILABLE]",
                    Fault::Vanish => {
                        script.mails[uid - 1] = None;
                        if has(Habit::RefusesFetchOfDeleted) {
                            status = "NO Some of the requested messages no longer exist.";
                        }
                    }
                    Fault::Size(_) => return None,
                    Fault::HangUp | Fault::Stall => {
                        self.end = Some(fault);
                        break;
                    }
                }
                continue;
            }
            let size = if let Some(Fault::Size(size)) = fault {
                size as usize
            } else {
                mail.len() * if has(Habit::EstimatesSizes) { 3 } else { 1 }
            };
            let header = mail.windows(4).position(|w| w == b"\r\n\r\n").map_or(0, |at| at + 4);
            let section = |name: &str, bytes: &[u8]| {
                [format!("BODY[{name}] {{{}}}\r\n", bytes.len()).as_bytes(), bytes].concat()
            };
            let values = items.iter().map(|&item| match item {
                "UID" => Some(format!("UID {uid}").into()),
                "FLAGS" => Some("FLAGS ()".into()),
                "INTERNALDATE" => Some(
                    script
                        .arrival(uid)
                        .strftime("INTERNALDATE \"%d-%b-%Y %H:%M:%S +0000\"")
                        .to_string()
                        .into(),
                ),
                "RFC822.SIZE" => Some(format!("RFC822.SIZE {size}").into()),
                "BODY.PEEK[]" => Some(section("", &mail)),
                "BODY.PEEK[HEADER]" => Some(section("HEADER", &mail[..header])),
                _ => None,
            });
            let values = values.collect::<Option<Vec<Vec<u8>>>>()?.join(&b' ');
            self.output.extend([format!("* {uid} FETCH (").as_bytes(), &values, b")\r\n"].concat());
            if has(Habit::VolunteersFlags) {
                self.say(&format!("* {uid} FETCH (FLAGS ($NotJunk))"));
            }
        }
        Some(status)
    }

    fn announce(&mut self, script: &Script) {
        if !self.is_in_sent && self.told.is_some_and(|told| told < script.mails.len()) {
            self.told = Some(script.mails.len());
            self.say(&format!("* {} EXISTS", script.mails.iter().flatten().count()));
        }
    }

    fn say(&mut self, line: &str) {
        let blank = if has(Habit::LeavesTrailingBlanks) && !line.ends_with('}') { " " } else { "" };
        self.output.extend(format!("{line}{blank}\r\n").bytes());
    }
}

fn has(habit: Habit) -> bool {
    Profile::current().habits.contains(&habit)
}
