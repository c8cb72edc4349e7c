//! Asks a language model one question, over Anthropic's Messages API or an OpenAI-compatible one.
//!
//! This crate is internal, and its API may change in any release.

mod anthropic;
mod client;
mod config;
mod openai;

pub use config::ModelConfig;
