//! A real pgbouncer of the test's own.

use std::{
    fs::{self, Permissions},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Child, Stdio},
};

use tempfile::TempDir;

use crate::{eventually, postgres::as_owner};

/// It stops when dropped.
pub struct Pgbouncer {
    /// Of the database, by way of it.
    pub url: String,
    process: Child,
    _folder: TempDir,
}

impl Pgbouncer {
    /// `settings` are lines of its `[pgbouncer]` section.
    pub async fn before(database_url: &str, settings: &str) -> Self {
        let (upstream, database) =
            database_url.rsplit_once(':').unwrap().1.split_once('/').unwrap();
        let port = crate::free_port();
        let folder = TempDir::with_prefix_in("pgbouncer", "/tmp").unwrap();
        fs::set_permissions(folder.path(), Permissions::from_mode(0o755)).unwrap();
        let config = format!(
            "[databases]\n{database} = host=127.0.0.1 port={upstream} user=tidings\n[pgbouncer]\n\
            listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n{settings}\n"
        );
        let file = folder.path().join("pgbouncer.ini");
        fs::write(&file, config).unwrap();
        let program = Some(Path::new("/usr/sbin/pgbouncer"))
            .filter(|it| it.exists())
            .unwrap_or(Path::new("pgbouncer"));
        let process = as_owner(program)
            .arg(file)
            .stderr(Stdio::null())
            .spawn()
            .expect("these tests need pgbouncer");
        let pooler = Self {
            url: format!("postgres://tidings@127.0.0.1:{port}/{database}"),
            process,
            _folder: folder,
        };
        eventually(async || TcpStream::connect(("127.0.0.1", port)).is_ok()).await;
        pooler
    }
}

impl Drop for Pgbouncer {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
