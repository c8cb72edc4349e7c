//! A source's `drop_hook`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{OneOrMany, Secret};
use tidings_engine::Program;

use crate::{
    error::ConfigError,
    loading::Loading,
    tree::{Node, Value},
};

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it is only for the schema")]
pub(crate) enum Written {
    Command(OneOrMany<String>),
    Whole(HookConfig),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct HookConfig {
    run: OneOrMany<String>,
    #[serde(default)]
    env: BTreeMap<String, Secret>,
}

pub(crate) fn build(
    node: &Node,
    has_rules: bool,
    loading: &mut Loading,
) -> Result<Option<Program>, ConfigError> {
    let hook = match read(node, loading) {
        // There a hook never stops a source from collecting.
        Err(error) if loading.is_foreign && node.unset_variable().is_none() => {
            loading.warnings.push(format!("{}; the hook is off", error.brief()));
            None
        }
        read => read?,
    };
    if hook.is_some() && !has_rules {
        loading.warnings.push(
            node.error("the hook will never run: the source has no allow or deny rule").brief(),
        );
    }
    Ok(hook)
}

fn read(node: &Node, loading: &mut Loading) -> Result<Option<Program>, ConfigError> {
    let HookConfig { run: OneOrMany(argv), env } = match node.value {
        Value::Map(_) => node.read()?,
        _ => HookConfig { run: node.read()?, env: BTreeMap::new() },
    };
    match argv.split_first() {
        None => Ok(None),
        Some((name, _)) if name.trim().is_empty() => {
            Err(node.error("it must be a list of a program and its arguments"))
        }
        Some((name, args)) => {
            let program = Program { args: args.to_vec(), ..loading.program(node, name, env) };
            if name.contains(' ') && !program.is_executable() && !loading.is_foreign {
                return Err(node.error("no shell splits it into words; write it as a list, such as [program, argument]"));
            }
            Ok(Some(program))
        }
    }
}
