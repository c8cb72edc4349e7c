//! The manual, for the tests that keep it true.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// Each page's path and text.
pub fn manual() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    let read = |page: PathBuf| (page.clone(), fs::read_to_string(page).unwrap());
    pages.chain([root.join("README.md")]).map(read).collect()
}
