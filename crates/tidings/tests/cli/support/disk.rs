//! A disk that can really be filled.

use std::{
    env,
    fs::{self, File},
    io,
    path::PathBuf,
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use super::Home;

const MOUNTED_AT: &str = "TIDINGS_SMALL_DISK";

pub(crate) struct SmallDisk(PathBuf);

impl SmallDisk {
    /// Mounting takes a namespace. So this runs the calling test again in one, and gives that run the disk.
    pub(crate) fn of(megabytes: u32) -> Option<Self> {
        if let Some(folder) = env::var_os(MOUNTED_AT) {
            return Some(Self(folder.into()));
        }
        let (folder, test) = (TempDir::new().unwrap(), std::thread::current());
        let mount =
            format!(r#"mount -t tmpfs -o size={megabytes}m small "${MOUNTED_AT}" && exec "$@""#);
        let mut again = Command::new("unshare");
        again
            .args(["--map-root-user", "--mount", "sh", "-c", &mount, "sh"])
            .arg(env::current_exe().unwrap());
        again.args(["--exact", test.name().unwrap(), "--include-ignored", "--nocapture"]);
        assert!(again.env(MOUNTED_AT, folder.path()).status().unwrap().success());
        None
    }

    pub(crate) fn home(&self, config: &Value) -> Home {
        let home = Home(TempDir::new_in(&self.0).unwrap());
        home.write("tidings.yaml", config.to_string());
        home
    }

    /// As another program would.
    pub(crate) fn fill(&self) {
        let full = io::copy(&mut io::repeat(0), &mut File::create(self.0.join("filler")).unwrap());
        assert_eq!(full.unwrap_err().kind(), io::ErrorKind::StorageFull);
    }

    pub(crate) fn clear(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}
