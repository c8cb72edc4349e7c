//! Loads the config: parse, lay its files over each other, expand variables, translate another
//! program's, check, and build.
//!
//! The files become one tree in which every value knows its line. Only then is it read into
//! types, so an error in any file, or in a source type's own keys, points at the right place.

mod de;
mod error;
mod foreign;
mod gateway;
mod jobs;
mod model;
mod parse;
mod routes;
mod schema;
mod show;
mod sources;
mod tree;

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use tidings_core::{Adapter, OneOrMany, Secret, Setup, select::SYSTEM_SOURCE};
use tidings_engine::{GATEWAY_CONSUMER, Settings, SystemClock};
use tidings_hosted::Link;
use tidings_store::PostgresUrl;

pub(crate) use self::{
    error::ConfigError,
    foreign::{nerve_jobs, workspace_of},
    parse::is_toml,
    schema::schema,
    sources::Common,
    tree::Node,
};
use crate::home::{Home, LOGINS};

const FILE_BYTES: u64 = 4 << 20;
/// The `type` of a source that a program has built itself.
pub(crate) const REGISTERED: &str = "registered";

/// What a program that embeds Tidings adds to the config's files.
#[derive(Default)]
pub(crate) struct Additions {
    /// YAML that the files are laid over, and YAML that is laid over them.
    pub(crate) beneath: Vec<String>,
    pub(crate) above: Vec<String>,
    /// By the name of their source.
    pub(crate) adapters: BTreeMap<String, Adapter>,
}

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) store: StoreChoice,
    pub(crate) listen: String,
    pub(crate) allowed_hosts: Vec<String>,
    /// All its layers as one, in the native form.
    pub(crate) tree: Node,
    pub(crate) settings: Settings,
    pub(crate) gateway: Option<tidings_gateway::Settings>,
    /// The gateways to unsubscribe from, each with its source's name.
    pub(crate) gateways_left: Vec<(String, Link)>,
    pub(crate) warnings: Vec<String>,
}

impl Config {
    /// A list among a source's settings, as it was written.
    pub(crate) fn list(&self, source: &str, key: &str) -> Vec<String> {
        let list = self.tree.toward(&["sources", source]).get(key);
        list.and_then(|list| list.read::<OneOrMany<String>>().ok()).unwrap_or_default().0
    }

    pub(crate) fn has_job(&self, id: &str) -> bool {
        self.tree
            .get("jobs")
            .is_some_and(|jobs| jobs.items().iter().any(|job| job.text_at("id") == Some(id)))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum StoreChoice {
    Sqlite,
    Postgres(PostgresUrl),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Everything,
    /// For an agent's own process, which has no need of the sources' secrets and should not have
    /// them. A source with an unset variable is switched off, and jobs are not built.
    Agent,
}

/// The text of one config file.
#[derive(Clone)]
pub(crate) struct ConfigFile {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Top {
    store: Option<Secret>,
    listen: Option<String>,
    #[serde(default)]
    allowed_hosts: OneOrMany<String>,
    timezone: Option<String>,
    message_ttl_days: Option<f64>,
    consumer_cursor_ttl_days: Option<f64>,
    max_deliveries: Option<std::num::NonZeroU32>,
    #[serde(default, rename = "model")]
    #[schemars(with = "Option<tidings_engine::model::ModelConfig>")]
    _model: Option<IgnoredAny>,
    #[serde(default, rename = "sources")]
    #[schemars(with = "BTreeMap<String, Common>")]
    _sources: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(default)]
    consumers: BTreeMap<String, routes::ConsumerConfig>,
    #[serde(default)]
    groups: BTreeMap<String, routes::GroupConfig>,
    #[serde(default, rename = "jobs")]
    #[schemars(with = "Vec<jobs::JobConfig>")]
    _jobs: Vec<IgnoredAny>,
    #[serde(default, rename = "notify")]
    #[schemars(with = "Option<jobs::ActionConfig>")]
    _notify: Option<IgnoredAny>,
    #[serde(default, rename = "gateway")]
    #[schemars(with = "Option<gateway::GatewaySection>")]
    _gateway: Option<IgnoredAny>,
}

/// What the parts of a config share while they are built.
struct Loading<'a> {
    home: &'a Home,
    purpose: Purpose,
    /// Whether the config names a model, even if this process cannot use it.
    has_model: bool,
    gateways_left: Vec<(String, Link)>,
    warnings: Vec<String>,
}

impl Loading<'_> {
    fn folder(&self) -> &Path {
        self.home.config.parent().unwrap_or(Path::new("."))
    }

    fn setup(&self, name: &str) -> Setup {
        Setup {
            name: name.to_owned(),
            folder: self.folder().to_owned(),
            logins: self.home.folder.join(LOGINS),
            private: self.home.private_paths(),
            clock: Arc::new(SystemClock),
        }
    }

    /// A program named with a slash is a path like any other. A bare name is looked up on `PATH`.
    fn program_path(&self, written: &str) -> PathBuf {
        if written.contains('/') { self.setup("").path(Path::new(written)) } else { written.into() }
    }
}

pub(crate) fn load(home: &Home, purpose: Purpose) -> Result<Config, ConfigError> {
    build(home, purpose, layers(home)?, &|name| std::env::var(name).ok())
}

/// Weakest first.
pub(crate) fn layers(home: &Home) -> Result<Vec<ConfigFile>, ConfigError> {
    let files =
        [read(&home.imported_jobs())?, read(&home.config)?, read(&local_path(&home.config))?];
    if home.config_was_named && files[1].is_none() {
        return Err(ConfigError::of_file(
            &home.config,
            "there is no such file; `tidings init` writes one",
        ));
    }
    let Additions { beneath, above, .. } = &*home.additions;
    let added =
        |text: &String| ConfigFile { path: "the program's settings".into(), text: text.clone() };
    Ok(beneath
        .iter()
        .map(added)
        .chain(files.into_iter().flatten())
        .chain(above.iter().map(added))
        .collect())
}

/// `<stem>.local.<ending>` beside the config.
pub(crate) fn local_path(config: &Path) -> PathBuf {
    config.with_extension(format!(
        "local.{}",
        config.extension().unwrap_or_default().to_string_lossy()
    ))
}

/// `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<ConfigFile>, ConfigError> {
    match read_text(path) {
        Ok(text) => Ok(Some(ConfigFile { path: path.to_owned(), text })),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(ConfigError::of_file(path, error)),
    }
}

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(crate::input::decoded(File::open(path)?).take(FILE_BYTES + 1))?;
    if text.len() as u64 > FILE_BYTES {
        return Err(io::Error::other(format!("it is over {} MiB", FILE_BYTES >> 20)));
    }
    Ok(text)
}

/// Builds a config from its files, weakest first. Nothing dials out.
pub(crate) fn build(
    home: &Home,
    purpose: Purpose,
    files: impl IntoIterator<Item = ConfigFile>,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Config, ConfigError> {
    let mut root = Node::nothing(&home.config);
    for file in files {
        root.lay_over(parse::parse(file)?);
    }
    let warnings = foreign::make_native(&mut root, &home.config, variable)?;
    let top: Top = root.read()?;
    let has_model = root.get("model").is_some();
    let mut loading = Loading { home, purpose, has_model, gateways_left: Vec::new(), warnings };
    let model = model::build(&root, &loading)?;

    let (sources, targets) = sources::build(&root, &mut loading)?;
    let names: Vec<&str> =
        sources.iter().map(|source| source.name.as_str()).chain([SYSTEM_SOURCE]).collect();
    let mut routes = routes::build(&root, &top, &names, &targets)?;
    let jobs = jobs::build(&root, &sources, &names, &mut routes, &mut loading)?;

    let gateway = gateway::build(&root, &mut loading)?;
    if root.get("gateway").is_some() {
        routes.declare(GATEWAY_CONSUMER);
    }

    let mut settings = Settings {
        sources,
        routes,
        jobs,
        model,
        zone: zone(&root, top.timezone)?,
        ..Settings::default()
    };
    let Settings { retention, max_deliveries, .. } = &mut settings;
    retention.messages =
        days(&root, "message_ttl_days", top.message_ttl_days)?.unwrap_or(retention.messages);
    retention.consumers = days(&root, "consumer_cursor_ttl_days", top.consumer_cursor_ttl_days)?
        .unwrap_or(retention.consumers);
    *max_deliveries = top.max_deliveries.map_or(*max_deliveries, u32::from);

    let store = match top
        .store
        .as_ref()
        .map(Secret::expose)
        .filter(|store| !store.eq_ignore_ascii_case("sqlite"))
    {
        Some(url) => StoreChoice::Postgres(
            PostgresUrl::parse(url, loading.folder())
                .map_err(|problem| root.error_at("store", problem))?,
        ),
        None => StoreChoice::Sqlite,
    };
    let listen = top.listen.unwrap_or_else(|| "127.0.0.1:8900".into());
    if !listen
        .rsplit_once(':')
        .is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
    {
        return Err(root.error_at("listen", "write it as HOST:PORT, such as 127.0.0.1:8900"));
    }
    Ok(Config {
        store,
        listen,
        allowed_hosts: top.allowed_hosts.0,
        tree: root,
        settings,
        gateway,
        gateways_left: loading.gateways_left,
        warnings: loading.warnings,
    })
}

fn zone(root: &Node, name: Option<String>) -> Result<TimeZone, ConfigError> {
    let Some(name) = name else { return Ok(TimeZone::system()) };
    TimeZone::get(&name).map_err(|_| {
        root.error_at(
            "timezone",
            format!("{name:?} is not a time zone; write one such as Europe/Paris or UTC"),
        )
    })
}

fn days(root: &Node, key: &str, days: Option<f64>) -> Result<Option<Duration>, ConfigError> {
    let duration = |days: f64| {
        Duration::try_from_secs_f64(days * 86_400.0).ok().filter(|duration| !duration.is_zero())
    };
    days.map(|days| {
        duration(days).ok_or_else(|| root.error_at(key, "it must be a number of days above 0"))
    })
    .transpose()
}

#[cfg(test)]
mod tests;
