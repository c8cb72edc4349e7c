//! The `model:` section.

use std::time::Duration;

use tidings_core::InvalidSetting;
use tidings_engine::model::{ModelConfig, ModelSettings};

use crate::{
    error::ConfigError,
    loading::{Loading, Purpose},
    tree::Node,
};

const TIMEOUT_SECONDS: u32 = 30;

pub(crate) fn build(root: &Node, loading: &Loading) -> Result<Option<ModelSettings>, ConfigError> {
    let is_usable =
        |node: &&Node| loading.purpose == Purpose::Everything || node.unset_variable().is_none();
    let Some(node) = root.get("model").filter(is_usable) else { return Ok(None) };
    let config: ModelConfig = node.read()?;
    Ok(Some(ModelSettings {
        client: config
            .build(&loading.setup(""))
            .map_err(|InvalidSetting { key, problem }| node.error_at(key, problem))?,
        timeout: Duration::from_secs(
            config.timeout_seconds.map_or(TIMEOUT_SECONDS, u32::from).into(),
        ),
        daily_tokens: config.daily_token_budget.map(u64::from),
    }))
}
