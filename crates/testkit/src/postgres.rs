//! A real PostgreSQL server of the test's own.

use std::{
    fs::{self, Permissions},
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use rustix::process::geteuid;
use tempfile::TempDir;

use crate::{Certificates, free_port, ports::on_free_ports};

/// PostgreSQL will not run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65_534;

/// A server on a free loopback port, with TLS. It stops when dropped, or when this process ends.
pub struct Postgres {
    folder: PathBuf,
    port: u16,
    certificates: Certificates,
    databases: AtomicU32,
    /// Stops the server and removes its folder when its input closes.
    keeper: Child,
}

impl Postgres {
    /// One server for all the tests of a binary that only need a database.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(|| {
            let server = Postgres::start();
            // It is never made to crash, and many tests use it at once.
            for setting in ["fsync = off", "max_connections = 200"] {
                Postgres::sql(&server.url("postgres"), &format!("ALTER SYSTEM SET {setting}"));
            }
            run(server.pg_ctl().arg("stop"));
            server.resume();
            server
        });
        &SHARED
    }

    pub fn start() -> Self {
        let folder = TempDir::with_prefix_in("postgres", "/tmp").unwrap().keep();
        hand_over(&folder);
        let keeper = as_owner(Path::new("/bin/sh"))
            .args(["-c", r#"read -r _; "$0" -D "$1" -m immediate stop; rm -rf "$1""#])
            .args([&program("pg_ctl"), &folder])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        run(as_owner(&program("initdb"))
            .args(["-A", "trust", "-U", "tidings", "-E", "UTF8", "--no-locale", "--no-sync"])
            .arg(&folder));

        let certificates = Certificates::issued();
        for (from, name) in
            [(certificates.cert_file(), "server.crt"), (certificates.key_file(), "server.key")]
        {
            fs::copy(from, folder.join(name)).unwrap();
            fs::set_permissions(folder.join(name), Permissions::from_mode(0o600)).unwrap();
            hand_over(&folder.join(name));
        }
        let mut server =
            Self { folder, port: 0, certificates, databases: AtomicU32::new(0), keeper };
        on_free_ports("PostgreSQL", || {
            server.port = free_port();
            server
                .try_resume()
                .then_some(())
                .ok_or_else(|| fs::read_to_string(server.folder.join("log")).unwrap())
        });
        server
    }

    /// Its first database takes only clients that have a certificate by its authority.
    pub fn start_for_certificates() -> Self {
        let server = Self::start();
        fs::copy(server.ca_file(), server.folder.join("root.crt")).unwrap();
        let rules =
            "hostssl test0 all all trust clientcert=verify-ca\nhost postgres all all trust\n";
        fs::write(server.folder.join("pg_hba.conf"), rules).unwrap();
        Self::sql(&server.url("postgres"), "ALTER SYSTEM SET ssl_ca_file = 'root.crt'");
        run(server.pg_ctl().arg("stop"));
        server.resume();
        server
    }

    /// Such a certificate, and its key.
    pub fn client_files(&self) -> [PathBuf; 2] {
        [self.certificates.cert_file(), self.certificates.key_file()]
    }

    /// Makes an empty database, and returns its URL.
    pub fn database(&self) -> String {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        Self::sql(&self.url("postgres"), &format!("CREATE DATABASE {name}"));
        self.url(&name)
    }

    /// Runs SQL in `psql`, and returns the bare rows.
    pub fn sql(url: &str, sql: &str) -> String {
        Self::try_sql(url, sql).unwrap()
    }

    pub fn try_sql(url: &str, sql: &str) -> Result<String, String> {
        try_run(Command::new(program("psql")).args(["-XAtq", "-c", sql, url]))
    }

    pub fn ca_file(&self) -> PathBuf {
        self.certificates.ca_file()
    }

    /// Stops it as a crash would.
    pub fn crash(&self) {
        run(self.pg_ctl().args(["-m", "immediate", "stop"]));
    }

    /// Starts it again on the same port.
    pub fn resume(&self) {
        assert!(self.try_resume(), "PostgreSQL did not start again");
    }

    fn try_resume(&self) -> bool {
        let options = format!("-p {} -h 127.0.0.1 -k '' -c ssl=on", self.port);
        self.pg_ctl()
            .args(["-o", &options, "-l"])
            .arg(self.folder.join("log"))
            .arg("start")
            .output()
            .unwrap()
            .status
            .success()
    }

    fn pg_ctl(&self) -> Command {
        let mut command = as_owner(&program("pg_ctl"));
        command.arg("-w").arg("-D").arg(&self.folder);
        command
    }

    fn url(&self, database: &str) -> String {
        format!("postgres://tidings@127.0.0.1:{}/{database}", self.port)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.keeper.wait().unwrap();
    }
}

/// Debian keeps the server's programs off the `PATH`.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let installed = versions.map(|version| version.unwrap().path().join("bin").join(name));
    installed.filter(|path| path.exists()).max().unwrap_or_else(|| name.into())
}

pub(crate) fn as_owner(program: &Path) -> Command {
    let mut command = Command::new(program);
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir("/");
    command
}

fn hand_over(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

fn run(command: &mut Command) -> String {
    try_run(command).unwrap()
}

fn try_run(command: &mut Command) -> Result<String, String> {
    let output =
        command.output().expect("these tests need PostgreSQL: `apt-get install postgresql`");
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout).unwrap().trim().to_owned()),
        false => Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr))),
    }
}
