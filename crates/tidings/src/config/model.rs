//! The `model:` section.

use std::time::Duration;

use tidings_core::InvalidSetting;
use tidings_engine::model::{ModelConfig, ModelSettings};

use super::{ConfigError, Loading, Node, Purpose};

const TIMEOUT_SECONDS: u32 = 30;

pub(super) fn build(root: &Node, loading: &Loading) -> Result<Option<ModelSettings>, ConfigError> {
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

impl Loading<'_> {
    /// Fails at a key that cannot work without a model, if there is none.
    pub(super) fn need_model(&self, node: &Node, key: &str) -> Result<(), ConfigError> {
        let problem = r#"it needs a model; add one at the top, such as model: {api: anthropic, name: claude-haiku-4-5, api_key: "${ANTHROPIC_API_KEY}"}"#;
        self.has_model.then_some(()).ok_or_else(|| node.error_at(key, problem))
    }
}
