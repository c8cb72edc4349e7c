//! The home folder and its config, from the files to a running engine, and the source types that a
//! config can name. This crate is internal, and its API may change in any release.

mod config;
mod de;
mod error;
pub mod file;
mod flow;
mod foreign;
mod gateway;
mod home;
mod hook;
mod jobs;
mod load;
mod loading;
mod model;
mod parse;
mod place;
pub mod registry;
mod retention;
mod routes;
mod rules;
mod schema;
mod secrets;
mod show;
mod sources;
#[cfg(test)]
mod tests;
mod top;
mod tree;

pub use self::{
    config::{Config, StoreChoice},
    error::ConfigError,
    flow::{Brace, brace_for_a_source},
    foreign::{nerve_jobs, workspace_of},
    home::{Additions, Home},
    load::{build, layers, load},
    loading::Purpose,
    parse::is_toml,
    place::ConfigFile,
    schema::schema,
    sources::Common,
};
