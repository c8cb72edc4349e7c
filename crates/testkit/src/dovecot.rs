//! A real IMAP server of the test's own.

use std::{
    fs::{self, File, Permissions},
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    ops::Deref,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
    time::{Duration, Instant, SystemTime},
};

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use tempfile::TempDir;

use crate::{MailPorts, fake_oauth::FakeOAuth, ports::on_free_ports};

/// Dovecot 2.3 with one account, on free loopback ports. It stops when dropped.
pub struct Dovecot {
    master: Child,
    folder: TempDir,
    ports: MailPorts,
    delivered: AtomicU32,
}

impl Dovecot {
    pub const HOST: &str = "127.0.0.1";
    pub const USERNAME: &str = "me@example.org";
    /// It needs quoting, to show up a client that forgets to.
    pub const PASSWORD: &str = "open(sesame)";

    pub fn start() -> Self {
        Self::start_with(None)
    }

    /// It takes only XOAUTH2, and asks the provider about each token.
    pub fn with_oauth(provider: &FakeOAuth) -> Self {
        Self::start_with(Some(provider))
    }

    /// Delivers mails in this order. A mailbox is made if need be; give its name as IMAP spells it. Only its
    /// flag tells that `Postausgang` is for sent mail.
    pub fn deliver(&self, mailbox: &str, mails: impl IntoIterator<Item = Vec<u8>>) {
        self.deliver_at(mailbox, SystemTime::now(), mails);
    }

    /// Delivers mails as if they had arrived at another time.
    pub fn deliver_at(
        &self,
        mailbox: &str,
        time: SystemTime,
        mails: impl IntoIterator<Item = Vec<u8>>,
    ) {
        let maildir = self.maildir(mailbox);
        for mail in mails {
            // Dovecot numbers new files in the order of their names.
            let name = format!("1.M{:09}.test", self.delivered.fetch_add(1, Ordering::Relaxed));
            let draft = maildir.join("tmp").join(&name);
            let mut file = File::create(&draft).unwrap();
            file.write_all(&mail).unwrap();
            file.set_modified(time).unwrap();
            self.hand_over(&draft);
            fs::rename(draft, maildir.join("new").join(name)).unwrap();
        }
    }

    /// The flags of each mail, such as `\Seen`, in the order of their UIDs. `\Recent` is left out.
    pub fn flags(&self, mailbox: &str) -> Vec<Vec<String>> {
        let output = self.doveadm(&["fetch"], &["flags", "mailbox", mailbox]);
        let lasting = |flags: &str| {
            flags.split_whitespace().filter(|&flag| flag != "\\Recent").map(Into::into).collect()
        };
        output.lines().filter_map(|line| line.strip_prefix("flags:")).map(lasting).collect()
    }

    /// The text of each mail in a mailbox, if that exists.
    pub fn mails(&self, mailbox: &str) -> Vec<String> {
        if !self.doveadm(&["mailbox", "list"], &[]).lines().any(|name| name == mailbox) {
            return Vec::new();
        }
        let all = self.doveadm(&["fetch"], &["text", "mailbox", mailbox]);
        all.split("text:\n")
            .skip(1)
            .map(|mail| mail.trim_end_matches(['\x0c', '\n']).to_owned())
            .collect()
    }

    pub fn add_flag(&self, mailbox: &str, uid: u32, flag: &str) {
        self.doveadm(&["flags", "add"], &[flag, "mailbox", mailbox, "uid", &uid.to_string()]);
    }

    pub fn move_to(&self, mailbox: &str, from: &str, uid: u32) {
        self.maildir(mailbox);
        self.doveadm(&["move"], &[mailbox, "mailbox", from, "uid", &uid.to_string()]);
    }

    pub fn expunge(&self, mailbox: &str, uid: u32) {
        self.doveadm(&["expunge"], &["mailbox", mailbox, "uid", &uid.to_string()]);
    }

    pub fn uidvalidity(&self, mailbox: &str) -> u32 {
        let status = self.doveadm(&["mailbox", "status"], &["uidvalidity", mailbox]);
        status.trim().rsplit('=').next().unwrap().parse().unwrap()
    }

    /// Changes UIDVALIDITY and numbers the mails afresh from 1, as a restore from backup does.
    pub fn renumber(&self, mailbox: &str) {
        let uidvalidity = (self.uidvalidity(mailbox) + 1_000).to_string();
        for entry in fs::read_dir(self.maildir(mailbox)).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            if name == "dovecot-uidlist" || name.starts_with("dovecot.index") {
                fs::remove_file(entry.path()).unwrap();
            }
        }
        self.doveadm(&["mailbox", "update"], &["--uid-validity", &uidvalidity, mailbox]);
    }

    pub fn connections(&self) -> usize {
        let master = self.master.id().to_string();
        let children = Command::new("pgrep").args(["-P", &master, "-x", "imap"]).output().unwrap();
        children.stdout.lines().count()
    }

    /// What Dovecot has logged, to explain a failed test.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    fn start_with(provider: Option<&FakeOAuth>) -> Self {
        on_free_ports("Dovecot", || {
            let mut dovecot = Self::spawn(provider);
            if dovecot.comes_up() { Ok(dovecot) } else { Err(dovecot.log()) }
        })
    }

    fn spawn(provider: Option<&FakeOAuth>) -> Self {
        // Its sockets live here, and the path of a socket must be short.
        let folder = TempDir::with_prefix_in("dovecot", "/tmp").unwrap();
        let root = folder.path();
        fs::set_permissions(root, Permissions::from_mode(0o755)).unwrap();
        let ports = MailPorts::free();

        // Dovecot keeps no mail as root.
        let user = if geteuid().is_root() { "nobody".into() } else { id(&["-un"]) };
        let [uid, gid] = ["-u", "-g"].map(|which| id(&[which, &user]).parse().unwrap());
        fs::create_dir(root.join("mail")).unwrap();
        chown(root.join("mail"), Some(uid), Some(gid)).unwrap();
        let conf = config(root, &ports, &user) + &logins(root, provider);
        fs::write(root.join("conf"), conf).unwrap();

        let log = File::options().create(true).append(true).open(root.join("log")).unwrap();
        let master = program("dovecot")
            .args(["-F", "-c"])
            .arg(root.join("conf"))
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .expect("these tests need Dovecot: `apt-get install dovecot-imapd`");
        Self { master, folder, ports, delivered: AtomicU32::new(0) }
    }

    /// Waits for a greeting. The pid file shows that it comes from this instance.
    fn comes_up(&mut self) -> bool {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.master.try_wait().unwrap().is_none() && Instant::now() < deadline {
            if self.folder.path().join("run/master.pid").exists()
                && let Ok(socket) = TcpStream::connect((Self::HOST, self.starttls_port()))
            {
                socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
                let mut greeting = String::new();
                let read = BufReader::new(socket).read_line(&mut greeting);
                return read.is_ok() && greeting.starts_with("* OK");
            }
            // Dovecot has no way to say that it is ready.
            std::thread::sleep(Duration::from_millis(5));
        }
        false
    }

    fn maildir(&self, mailbox: &str) -> PathBuf {
        let inbox = self.folder.path().join("mail/Maildir");
        let maildir =
            if mailbox == "INBOX" { inbox.clone() } else { inbox.join(format!(".{mailbox}")) };
        for base in [&inbox, &maildir] {
            for folder in ["", "cur", "new", "tmp"].map(|name| base.join(name)) {
                fs::create_dir_all(&folder).unwrap();
                self.hand_over(&folder);
            }
        }
        maildir
    }

    fn hand_over(&self, path: &Path) {
        let owner = fs::metadata(self.folder.path().join("mail")).unwrap();
        chown(path, Some(owner.uid()), Some(owner.gid())).unwrap();
    }

    fn doveadm(&self, command: &[&str], arguments: &[&str]) -> String {
        let output = program("doveadm")
            .arg("-c")
            .arg(self.folder.path().join("conf"))
            .args(command)
            .args(["-u", Self::USERNAME])
            .args(arguments)
            .output()
            .unwrap();
        assert!(output.status.success(), "doveadm: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Deref for Dovecot {
    type Target = MailPorts;

    fn deref(&self) -> &MailPorts {
        &self.ports
    }
}

impl Drop for Dovecot {
    /// Kills the whole group, since an orderly stop takes a second and has nothing to save.
    fn drop(&mut self) {
        if self.master.try_wait().unwrap().is_none() {
            kill_process_group(Pid::from_child(&self.master), Signal::KILL).unwrap();
            self.master.wait().unwrap();
        }
    }
}

/// An ordinary user's path lacks the folder that Dovecot is installed in.
pub(crate) fn program(name: &str) -> Command {
    let mut command = Command::new(name);
    command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default()));
    command
}

pub(crate) fn id(arguments: &[&str]) -> String {
    let output = Command::new("id").args(arguments).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// The part of the config that says who may log in.
fn logins(root: &Path, provider: Option<&FakeOAuth>) -> String {
    let Some(provider) = provider else {
        let password = Dovecot::PASSWORD;
        return format!("passdb {{\n driver = static\n args = password={password} nodelay=y\n}}\n");
    };
    let (file, url) = (root.join("oauth"), provider.http.url());
    let settings = format!(
        "introspection_mode = post
        introspection_url = {url}/introspect
        username_attribute = email
        active_attribute = active
        active_value = true
        "
    );
    fs::write(&file, settings).unwrap();
    format!(
        "auth_mechanisms = xoauth2
        passdb {{
          driver = oauth2
          args = {}
        }}
        ",
        file.display()
    )
}

fn config(root: &Path, ports: &MailPorts, user: &str) -> String {
    let (root, group) = (root.display(), id(&["-gn", user]));
    let (tls, starttls) = (ports.port(), ports.starttls_port());
    let (cert, key) = (ports.certificates.cert_file(), ports.certificates.key_file());
    let (cert, key, host) = (cert.display(), key.display(), Dovecot::HOST);
    let unprivileged = if geteuid().is_root() {
        String::new()
    } else {
        format!(
            "default_internal_user = {user}\ndefault_internal_group = {group}\ndefault_login_user = {user}"
        )
    };
    format!(
        "{unprivileged}
        base_dir = {root}/run
        state_dir = {root}/state
        log_path = {root}/log
        protocols = imap
        listen = {host}
        ssl = required
        ssl_cert = <{cert}
        ssl_key = <{key}
        auth_failure_delay = 0
        auth_username_chars =
        first_valid_uid = 1
        mail_location = maildir:~/Maildir
        mail_fsync = never
        namespace inbox {{
          inbox = yes
          mailbox Postausgang {{
            special_use = \\Sent
          }}
        }}
        userdb {{
          driver = static
          args = uid={user} gid={group} home={root}/mail allow_all_users=yes
        }}
        service anvil {{
          chroot =
          unix_listener anvil-auth-penalty {{
            mode = 0
          }}
        }}
        service imap-login {{
          chroot =
          inet_listener imap {{
            port = {starttls}
          }}
          inet_listener imaps {{
            port = {tls}
            ssl = yes
          }}
        }}
        "
    )
}
