//! How long things are kept, and removing what is past its time.
//!
//! A process states its config's policy when it starts. Cleanup goes by what is stored, never by the
//! config of whichever process happens to do it.

pub(crate) mod cleanup;
pub(crate) mod erasure;
pub(crate) mod expiry;
pub(crate) mod policy;
pub(crate) mod removal;
