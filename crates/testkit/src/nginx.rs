//! A real web server of the test's own.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, SystemTime},
};

use tempfile::TempDir;

use crate::{Certificates, eventually, ports::on_free_ports};

/// nginx on a free loopback port, serving what is published, with gzip. It stops when dropped.
pub struct Nginx {
    process: Child,
    folder: TempDir,
    url: String,
    published: AtomicU64,
}

impl Nginx {
    /// The directives go into its `server` block.
    pub fn start(directives: &str) -> Self {
        Self::start_with("http", directives)
    }

    pub fn with_tls(certificates: &Certificates, directives: &str) -> Self {
        let (cert, key) = (certificates.cert_file(), certificates.key_file());
        let directives =
            format!("ssl_certificate {cert:?}; ssl_certificate_key {key:?}; {directives}");
        Self::start_with("https", &directives)
    }

    pub fn url(&self, name: &str) -> String {
        format!("{}/{name}", self.url)
    }

    /// Each file is a second newer than the last, since nginx's validators count whole seconds.
    pub fn publish(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let seconds = 1_700_000_000 + self.published.fetch_add(1, Ordering::Relaxed);
        fs::write(self.path(name), bytes).unwrap();
        let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        File::open(self.path(name)).unwrap().set_modified(modified).unwrap();
    }

    /// Waits until `count` requests are logged, and returns them all, such as `304 /feed.xml`.
    pub async fn requests(&self, count: usize) -> Vec<String> {
        eventually(async || self.read("access.log").lines().count() >= count).await;
        self.read("access.log").lines().map(Into::into).collect()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("site").join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    fn start_with(scheme: &str, directives: &str) -> Self {
        on_free_ports("nginx", || {
            let mut nginx = Self::spawn(scheme, directives);
            if nginx.comes_up() { Ok(nginx) } else { Err(nginx.read("error.log")) }
        })
    }

    /// It writes its pid once it listens, and exits if it cannot.
    fn comes_up(&mut self) -> bool {
        while self.read("pid").is_empty() {
            if self.process.try_wait().unwrap().is_some() {
                return false;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        true
    }

    fn spawn(scheme: &str, directives: &str) -> Self {
        let folder = TempDir::with_prefix("nginx").unwrap();
        let root = folder.path();
        let address = format!("127.0.0.1:{}", crate::free_port());
        let tls = if scheme == "https" { "ssl http2" } else { "" };
        fs::create_dir(root.join("site")).unwrap();
        fs::write(
            root.join("conf"),
            config(root, &format!("listen {address} {tls}; {directives}")),
        )
        .unwrap();
        let process = Command::new("nginx")
            .env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default()))
            .args(["-c", "conf", "-p"])
            .arg(root)
            .stdin(Stdio::null())
            .stderr(File::create(root.join("error.log")).unwrap())
            .spawn()
            .expect("these tests need nginx: `apt-get install nginx-light`");
        Self { process, folder, url: format!("{scheme}://{address}"), published: AtomicU64::new(0) }
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// One process, which keeps its user and writes nothing outside its folder.
fn config(root: &Path, server: &str) -> String {
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|module| format!("{module}_temp_path {module};"))
        .join(" ");
    format!(
        "daemon off; master_process off; pid pid; error_log stderr;
        events {{}}
        http {{
          {temporary}
          log_format brief '$status $request_uri';
          access_log access.log brief;
          types {{ text/html html; text/xml xml; application/feed+json json; }}
          gzip on; gzip_types *;
          server {{ root {:?}; {server} }}
        }}",
        root.join("site")
    )
}
