//! One start of a client, while it is being prepared.

use std::{
    fmt::Display,
    fs,
    io::ErrorKind,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value};
use tidings_core::Secret;
use tidings_io::program::Program;

use crate::Agent;

/// Why the client cannot be started safely.
pub(crate) type Result<T> = std::result::Result<T, String>;
pub(crate) type Settings = Map<String, Value>;

pub(crate) struct Launch<'a> {
    pub(crate) agent: &'a Agent,
    pub(crate) program: Program,
    /// Above the empty folder in which it starts.
    pub(crate) scratch: &'a Path,
    /// The job's variables, which its server needs too.
    pub(crate) variables: Vec<String>,
    home: PathBuf,
}

impl<'a> Launch<'a> {
    pub(crate) fn new(agent: &'a Agent, scratch: &'a Path, env: &[(&str, String)]) -> Result<Self> {
        let cwd = scratch.join("work");
        fs::create_dir(&cwd).map_err(|error| about(&cwd, error))?;
        let mut program = Program { cwd: Some(cwd), ..agent.program.clone() };
        program
            .env
            .extend(env.iter().map(|(name, value)| ((*name).to_owned(), Secret::new(value))));
        let variables = program.env.iter().map(|(name, _)| name.clone()).collect();
        let home = variable(agent, "HOME").or_else(std::env::home_dir).ok_or("HOME is not set")?;
        Ok(Self { agent, program, scratch, variables, home })
    }

    /// Where the user's own settings are: in the folder that a variable names, or else at a path in HOME.
    pub(crate) fn users_folder(&self, name: &str, in_home: &str) -> PathBuf {
        variable(self.agent, name).unwrap_or_else(|| self.home.join(in_home))
    }

    /// The program and the arguments of its MCP server, which has the user's HOME whatever the client has.
    pub(crate) fn server(&self) -> Option<(&'static str, Vec<String>)> {
        let home = format!("HOME={}", self.home.display());
        Some(("env", [&[home], self.agent.server.as_deref()?].concat()))
    }

    pub(crate) fn args<const N: usize>(&mut self, args: [&str; N]) {
        self.program.args.extend(args.map(String::from));
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Display) {
        self.program.env.push((name.to_owned(), Secret::new(value.to_string())));
    }

    /// Points a variable at a path in the scratch folder.
    pub(crate) fn redirect(&mut self, name: &str, path: &str) {
        self.set(name, self.scratch.join(path).display());
    }

    /// Makes a file in the scratch folder, and returns its whole path.
    pub(crate) fn write(&self, path: &str, text: impl Display) -> Result<String> {
        self.make(path, |path| fs::write(path, text.to_string()))
    }

    /// A login is linked rather than copied, since a client that renews one voids the old.
    pub(crate) fn link(&self, path: &str, to: &Path) -> Result<()> {
        if to.exists() {
            self.make(path, |path| symlink(to, path))?;
        }
        Ok(())
    }

    fn make(&self, path: &str, make: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<String> {
        let path = self.scratch.join(path);
        let made =
            fs::create_dir_all(path.parent().unwrap_or(self.scratch)).and_then(|()| make(&path));
        made.map(|()| path.display().to_string()).map_err(|error| about(&path, error))
    }
}

fn variable(agent: &Agent, name: &str) -> Option<PathBuf> {
    let own = agent.program.env.iter().rfind(|(known, _)| known == name);
    let value = own.map(|(_, value)| value.expose().into()).or_else(|| std::env::var_os(name));
    value.filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Those of the keys that a file of the user's has, if there is such a file.
pub(crate) fn carried_over(file: &Path, keys: &[&str]) -> Result<Settings> {
    let text = match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Settings::new()),
        read => read.map_err(|error| about(file, error))?,
    };
    // A parser's own words would quote the line, which may hold a key.
    let settings: Option<Settings> = match text.trim_start_matches('\u{feff}').trim() {
        "" => Some(Settings::new()),
        text if file.extension().is_some_and(|ending| ending == "toml") => {
            toml::from_str(text).ok()
        }
        text => json5::from_str(text).ok(),
    };
    let mut settings = settings.ok_or_else(|| about(file, "it cannot be parsed; correct it"))?;
    settings.retain(|key, _| keys.contains(&key.as_str()));
    Ok(settings)
}

/// Lays an object's keys over the settings, at every depth.
pub(crate) fn lay_over(settings: &mut Settings, over: Value) {
    let Value::Object(over) = over else { return };
    for (key, value) in over {
        match settings.get_mut(&key) {
            Some(Value::Object(inner)) if value.is_object() => lay_over(inner, value),
            _ if value.is_null() => {}
            _ => drop(settings.insert(key, value)),
        }
    }
}

fn about(path: &Path, problem: impl Display) -> String {
    format!("{}: {problem}", path.display())
}
