//! The browser of the person at this terminal.

use std::{
    env,
    io::{self, IsTerminal},
};

/// Opens an address if a person sits at a desktop.
pub(crate) fn show(url: &str) {
    let has_desktop = cfg!(target_os = "macos")
        || ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| env::var_os(name).is_some());
    if has_desktop
        && io::stdin().is_terminal()
        && let Err(error) = open::that_detached(url)
    {
        tracing::warn!("cannot open a browser: {error}");
    }
}
