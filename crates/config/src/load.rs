//! Loads the config: parse, lay its files over each other, expand variables, translate another
//! program's, check, and build.
//!
//! The files become one tree in which every value knows its line. Only then is it read into
//! types, so an error in any file, or in a source type's own keys, points at the right place.

use jiff::tz::TimeZone;
use tidings_core::Secret;
use tidings_engine::{GATEWAY_CONSUMER, Settings, select::SYSTEM_SOURCE, storage::PostgresUrl};

use crate::{
    config::{Config, StoreChoice},
    error::ConfigError,
    file::{local_path, read},
    foreign, gateway,
    home::{Additions, Home},
    jobs,
    loading::{Loading, Purpose},
    model, parse,
    place::ConfigFile,
    retention, routes, secrets, sources,
    top::Top,
    tree::Node,
};

impl Home {
    /// Loads the config, and logs its warnings.
    pub fn load(&self, purpose: Purpose) -> Result<Config, ConfigError> {
        let config = load(self, purpose)?;
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(config)
    }
}

pub fn load(home: &Home, purpose: Purpose) -> Result<Config, ConfigError> {
    build(home, purpose, layers(home)?, &|name| std::env::var(name).ok())
}

/// Weakest first.
pub fn layers(home: &Home) -> Result<Vec<ConfigFile>, ConfigError> {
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

fn as_one(
    home: &Home,
    files: impl IntoIterator<Item = ConfigFile>,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<(Node, Option<Vec<String>>), ConfigError> {
    let mut root = Node::nothing(&home.config);
    for file in files {
        root.lay_over(parse::parse(file)?);
    }
    let warnings = foreign::make_native(&mut root, &home.config, variable)?;
    Ok((root, warnings))
}

impl Config {
    /// Whether the files still say just this.
    pub fn is_current(&self, home: &Home) -> bool {
        let now =
            layers(home).and_then(|files| as_one(home, files, &|name| std::env::var(name).ok()));
        now.is_ok_and(|(root, _)| root == self.tree)
    }
}

/// Builds a config from its files, weakest first. Nothing dials out.
pub fn build(
    home: &Home,
    purpose: Purpose,
    files: impl IntoIterator<Item = ConfigFile>,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Config, ConfigError> {
    let files = Vec::from_iter(files);
    let odd_space = files.iter().find_map(parse::odd_space);
    build_from(home, purpose, files, variable).map_err(|error| error.perhaps_because(odd_space))
}

fn build_from(
    home: &Home,
    purpose: Purpose,
    files: Vec<ConfigFile>,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Config, ConfigError> {
    let (root, warnings) = as_one(home, files, variable)?;
    let top: Top = root.read()?;
    let has_model = root.get("model").is_some();
    let keep = retention::told(&root, retention::MESSAGES)?;
    let mut loading = Loading {
        home,
        purpose,
        is_foreign: warnings.is_some(),
        has_model,
        keep,
        gateways_left: Vec::new(),
        warnings: warnings.unwrap_or_default(),
    };
    let model = model::build(&root, &loading)?;

    let (sources, targets) = sources::build(&root, &mut loading)?;
    let names: Vec<&str> =
        sources.iter().map(|source| source.name.as_str()).chain([SYSTEM_SOURCE]).collect();
    let mut routes = routes::build(&root, &top.consumers, &top.groups, &names, &targets)?;
    let jobs = jobs::build(&root, &sources, &names, &top.consumers, &mut routes, &mut loading)?;

    let gateway = gateway::build(&root, &mut loading)?;
    if root.get("gateway").is_some() {
        routes.declare(GATEWAY_CONSUMER);
    }

    let defaults = Settings::default();
    let settings = Settings {
        origin: home.origin(),
        binary: crate::home::binary(),
        secrets: secrets::in_tree(&root),
        is_in_a_job: variable("TIDINGS_JOB").is_some(),
        logins: home.folder.join(crate::home::LOGINS),
        idle_targets: routes::idle_targets(
            &root,
            &top.consumers,
            &top.groups,
            &routes,
            &targets,
            &home.additions,
        ),
        sends_output: root
            .get("jobs")
            .map_or(&[][..], Node::items)
            .iter()
            .chain([&root])
            .any(|node| node.get("notify").is_some()),
        keep: keep.unwrap_or(defaults.keep),
        idle_consumers: retention::told(&root, retention::CONSUMERS)?
            .unwrap_or(defaults.idle_consumers),
        max_deliveries: top.max_deliveries.map_or(defaults.max_deliveries, u32::from),
        zone: zone(&root, top.timezone)?,
        sources,
        routes,
        jobs,
        model,
        ..defaults
    };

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
    for (key, address) in [("listen", Some(&listen)), ("hooks_listen", top.hooks_listen.as_ref())] {
        let is_sound = |(host, port): (&str, &str)| !host.is_empty() && port.parse::<u16>().is_ok();
        if address.is_some_and(|address| !address.rsplit_once(':').is_some_and(is_sound)) {
            return Err(root.error_at(key, "write it as HOST:PORT, such as 127.0.0.1:8900"));
        }
    }
    Ok(Config {
        store,
        listen,
        hooks_listen: top.hooks_listen,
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
