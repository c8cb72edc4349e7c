//! The one table of operations.

use std::sync::{Arc, LazyLock};

use tidings_core::text;
use tidings_engine::{Error, Result, inbox::Inbox};

use crate::{entries, op::Op};

/// In the order in which they are listed.
pub static OPS: LazyLock<Vec<Arc<Op>>> = LazyLock::new(|| {
    let subjects = [
        entries::reading::ops(),
        entries::sources::ops(),
        entries::intake::ops(),
        entries::drops::ops(),
        entries::runs::ops(),
        entries::messages::ops(),
        entries::forget::ops(),
        entries::consumers::ops(),
        #[cfg(feature = "documents")]
        entries::documents::ops(),
        entries::shell::ops(),
        entries::acting::ops(),
        entries::approvals::ops(),
        entries::jobs::ops(),
        entries::tokens::ops(),
        entries::metrics::ops(),
        entries::upkeep::ops(),
        entries::home::ops(),
    ];
    subjects.into_iter().flatten().map(Arc::new).collect()
});

/// Those that are for agents, without the sources' own.
pub fn built_in_tools() -> impl Iterator<Item = &'static Arc<Op>> {
    OPS.iter().filter(|op| op.effect().is_some())
}

/// The tools that the caller may use, and that the config gives something to do.
pub fn offered(inbox: &Inbox) -> impl Iterator<Item = Arc<Op>> {
    tools(inbox).filter(|tool| tool.admit(inbox.scope()).is_ok() && tool.has_work(inbox))
}

pub fn tool(inbox: &Inbox, name: &str) -> Result<Arc<Op>> {
    tools(inbox).find(|tool| tool.name == name).ok_or_else(|| {
        let names: Vec<&str> = tools(inbox).map(|tool| tool.name).collect();
        Error::NotFound(format!(
            "there is no tool {:?}; the tools are: {}",
            text::shorten(name, 80),
            names.join(", ")
        ))
    })
}

/// The built-in ones, and those of the sources that the caller sees.
fn tools(inbox: &Inbox) -> impl Iterator<Item = Arc<Op>> {
    let own = inbox.visible().flat_map(|source| &source.adapter.tools);
    let all = built_in_tools().cloned().chain(own.map(|tool| Arc::new(entries::own::op(tool))));
    all.filter(|tool| inbox.scope().has_tool(tool.name))
}
