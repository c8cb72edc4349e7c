//! The manual, for the tests that keep it true.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// Each page's path and text.
pub fn manual() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let within = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let pages = within(root.join("docs")).filter(|path| path.is_dir()).flat_map(within);
    let read = |page: PathBuf| (page.clone(), fs::read_to_string(page).unwrap());
    pages.chain(["README.md", "CONTRIBUTING.md"].map(|page| root.join(page))).map(read).collect()
}

/// The rows of a chat's table of what is collected: each kind of traffic, and whether it is.
pub fn collected(page: &str) -> Vec<(String, bool)> {
    let (_, text) = manual().into_iter().find(|(path, _)| path.ends_with(page)).unwrap();
    let rows = text.lines().skip_while(|line| *line != "| Traffic | Collected |").skip(2);
    let cells = rows.map_while(|row| row.strip_prefix("| ")?.split_once(" | "));
    let rows =
        Vec::from_iter(cells.map(|(kind, answer)| (kind.to_owned(), answer.starts_with("Yes"))));
    assert!(!rows.is_empty(), "{page} has no such table");
    rows
}
