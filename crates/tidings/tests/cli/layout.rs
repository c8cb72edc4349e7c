//! The rules of `ARCHITECTURE.md` that the compiler does not hold by itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use regex::Regex;

/// A module's path within its crate.
type Module = Vec<String>;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn is_rust(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "rs")
}

fn manifests() -> impl Iterator<Item = PathBuf> {
    let files =
        ["crates", "sources"].into_iter().flat_map(|folder| files_under(&root().join(folder)));
    files.filter(|path| path.ends_with("Cargo.toml"))
}

#[test]
fn only_the_engine_depends_on_the_store() {
    let depends = |manifest: &PathBuf| {
        let text = fs::read_to_string(manifest).unwrap();
        let (_, rest) = text.split_once("\n[dependencies]").unwrap_or_default();
        rest.split("\n[").next().unwrap().contains("tidings-store")
    };
    let dependents: Vec<_> = manifests().filter(depends).collect();
    assert_eq!(dependents, [root().join("crates/engine/Cargo.toml")]);
}

/// The paths of a `use`, with its braces multiplied out.
fn paths_in(tree: &str) -> Vec<Module> {
    let (mut paths, mut open, mut path) = (Vec::new(), Vec::new(), Module::new());
    for token in Regex::new(r"\w+|[{},]").unwrap().find_iter(tree).map(|token| token.as_str()) {
        match token {
            "{" => open.push(path.clone()),
            "," | "}" => {
                let outer = if token == "}" { open.pop() } else { open.last().cloned() };
                let ended = std::mem::replace(&mut path, outer.unwrap());
                paths.extend((ended != path).then_some(ended));
                if token == "}" {
                    path = open.last().cloned().unwrap_or_default();
                }
            }
            name => path.push(name.into()),
        }
    }
    paths.into_iter().chain([path]).collect()
}

/// For each module of a crate, the others that it imports from.
fn imports(source: &Path) -> BTreeMap<Module, BTreeSet<Module>> {
    let module = |path: &Path| -> Module {
        let names = path.strip_prefix(source).unwrap().with_extension("");
        names
            .iter()
            .map(|name| name.to_str().unwrap().to_owned())
            .filter(|name| name != "lib")
            .collect()
    };
    let files = files_under(source).into_iter().filter(|path| is_rust(path));
    let texts: BTreeMap<Module, String> =
        files.map(|path| (module(&path), fs::read_to_string(path).unwrap())).collect();
    let uses = Regex::new(r"(?m)^(?:pub\S* )?use ((?:crate|super|self)::[^;]+);").unwrap();
    let imported_by = |(from, text): (&Module, &String)| {
        let resolve = |path: Module| {
            let mut at = from.clone();
            for name in path {
                match name.as_str() {
                    "crate" => at.clear(),
                    "super" => drop(at.pop()),
                    "self" => {}
                    _ => at.push(name),
                }
            }
            (0..=at.len())
                .rev()
                .map(|length| at[..length].to_vec())
                .find(|it| texts.contains_key(it))
        };
        let paths = uses.captures_iter(text).flat_map(|found| paths_in(&found[1]));
        (from.clone(), paths.filter_map(resolve).filter(|to| to != from).collect())
    };
    texts.iter().map(imported_by).collect()
}

#[test]
fn the_front_ends_have_no_circle_of_imports() {
    for name in ["cli", "config", "ops", "server", "tidings"] {
        let mut left = imports(&root().join("crates").join(name).join("src"));
        assert!(left.values().flatten().count() > 10, "{name}");
        while let Some((leaf, _)) =
            left.iter().find(|(_, to)| to.iter().all(|to| !left.contains_key(to)))
        {
            left.remove(&leaf.clone());
        }
        assert!(left.is_empty(), "in {name}, these are in a circle or lead to one: {left:?}");
    }
}

/// A pass with nothing in it is switched off, to save its build. It must not hide a test that is added.
#[test]
fn no_test_is_in_a_pass_that_is_switched_off() {
    for manifest in manifests() {
        let text = fs::read_to_string(&manifest).unwrap();
        let (_, library) = text.split_once("\n[lib]").unwrap_or_default();
        let library = library.split("\n[").next().unwrap();
        for file in
            files_under(&manifest.with_file_name("src")).into_iter().filter(|path| is_rust(path))
        {
            let source = fs::read_to_string(&file).unwrap();
            let examples = source.matches("```\n").count() - source.matches("```text\n").count();
            assert!(
                !(library.contains("\ntest = false") && source.contains("#[cfg(test)]")),
                "{file:?}"
            );
            assert!(!(library.contains("\ndoctest = false") && examples > 0), "{file:?}");
        }
    }
}
