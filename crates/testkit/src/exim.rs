//! A real SMTP server of the test's own. It only queues, so nothing ever leaves it.

use std::{
    fs::{self, File, Permissions},
    io::{BufRead, BufReader},
    net::TcpStream,
    ops::Deref,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::{Child, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use tempfile::TempDir;

use crate::{
    Dovecot, MailPorts,
    dovecot::{id, program},
    ports::on_free_ports,
};

/// Exim on free loopback ports, with Dovecot's account. It stops when dropped.
pub struct Exim {
    daemon: Child,
    folder: TempDir,
    ports: MailPorts,
}

/// A mail that it has taken.
#[derive(Debug, Clone)]
pub struct Taken {
    pub recipients: Vec<String>,
    pub text: String,
}

impl Exim {
    /// It is refused for good.
    pub const NOBODY: &str = "nobody@example.net";

    pub fn start() -> Self {
        on_free_ports("Exim", || {
            let mut exim = Self::spawn();
            match exim.comes_up() {
                true => Ok(exim),
                false => Err(fs::read_to_string(exim.folder.path().join("log")).unwrap()),
            }
        })
    }

    /// Reads its queue, oldest first.
    pub fn taken(&self) -> Vec<Taken> {
        let files = fs::read_dir(self.folder.path().join("spool/input")).into_iter().flatten();
        let mut heads = Vec::from_iter(
            files
                .map(|file| file.unwrap().path())
                .filter(|it| it.to_str().unwrap().ends_with("-H")),
        );
        heads.sort_by_key(|head| head.metadata().unwrap().modified().unwrap());
        let read = |head: &PathBuf| {
            let (envelope, body) = (
                fs::read_to_string(head).unwrap(),
                fs::read_to_string(head.to_str().unwrap().trim_end_matches('H').to_owned() + "D")
                    .unwrap(),
            );
            let (recipients, headers) =
                envelope.split_once("\nXX\n").unwrap().1.split_once("\n\n").unwrap();
            // Each header follows its length and a flag.
            let headers = headers
                .lines()
                .map(|line| if line.starts_with([' ', '\t']) { line } else { &line[5..] });
            let text = format!(
                "{}\n\n{}",
                Vec::from_iter(headers).join("\n"),
                body.split_once('\n').unwrap().1
            );
            Taken {
                recipients: recipients
                    .lines()
                    .skip(1)
                    .map(|it| it.split(' ').next().unwrap().into())
                    .collect(),
                text,
            }
        };
        heads.iter().map(read).collect()
    }

    fn spawn() -> Self {
        let (folder, ports) = (TempDir::new().unwrap(), MailPorts::free());
        let root = folder.path();
        fs::set_permissions(root, Permissions::from_mode(0o755)).unwrap();
        let (tls, starttls, certificates) =
            (ports.port(), ports.starttls_port(), &ports.certificates);
        let user = if geteuid().is_root() { "nobody".into() } else { id(&["-un"]) };
        let [uid, gid] = ["-u", "-g"].map(|which| id(&[which, &user]).parse::<u32>().unwrap());
        fs::create_dir(root.join("spool")).unwrap();
        chown(root.join("spool"), Some(uid), Some(gid)).unwrap();
        fs::write(root.join("key"), fs::read(certificates.key_file()).unwrap()).unwrap();
        fs::write(root.join("cert"), fs::read(certificates.cert_file()).unwrap()).unwrap();
        let (place, host, username, password, nobody) =
            (root.display(), Dovecot::HOST, Dovecot::USERNAME, Dovecot::PASSWORD, Self::NOBODY);
        let conf = format!(
            "exim_user = {uid}
            exim_group = {gid}
            keep_environment =
            primary_hostname = mail.example.org
            spool_directory = {place}/spool
            log_file_path = {place}/spool/%slog
            pid_file_path = {place}/spool/pid
            notifier_socket =
            local_interfaces = {host}
            daemon_smtp_ports = {tls} : {starttls}
            tls_on_connect_ports = {tls}
            tls_certificate = {place}/cert
            tls_privatekey = {place}/key
            tls_verify_certificates =
            auth_advertise_hosts = ${{if def:tls_in_cipher {{*}}}}
            queue_only = true
            acl_smtp_rcpt = recipient
            begin acl
            recipient:
              deny recipients = {nobody}
              accept authenticated = *
            begin authenticators
            plain:
              driver = plaintext
              public_name = PLAIN
              server_condition = ${{if and {{{{eq {{$auth2}}{{{username}}}}}{{eq {{$auth3}}{{{password}}}}}}}}}
            "
        );
        fs::write(root.join("conf"), conf).unwrap();
        let log = File::create(root.join("log")).unwrap();
        let daemon = program("exim4")
            .arg("-C")
            .arg(root.join("conf"))
            .arg("-bdf")
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .expect("these tests need Exim: `apt-get install exim4-daemon-light`");
        Self { daemon, folder, ports }
    }

    fn comes_up(&mut self) -> bool {
        while self.daemon.try_wait().unwrap().is_none() {
            if let Ok(socket) = TcpStream::connect((Dovecot::HOST, self.starttls_port())) {
                socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
                let mut greeting = String::new();
                return BufReader::new(socket).read_line(&mut greeting).is_ok()
                    && greeting.starts_with("220 mail.example.org");
            }
            // Exim has no way to say that it is ready.
            std::thread::sleep(Duration::from_millis(5));
        }
        false
    }
}

impl Deref for Exim {
    type Target = MailPorts;

    fn deref(&self) -> &MailPorts {
        &self.ports
    }
}

impl Drop for Exim {
    fn drop(&mut self) {
        if self.daemon.try_wait().unwrap().is_none() {
            kill_process_group(Pid::from_child(&self.daemon), Signal::KILL).unwrap();
            self.daemon.wait().unwrap();
        }
    }
}
