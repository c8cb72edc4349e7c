//! In a build without PostgreSQL there is no address of one, and so nothing to open.

use std::{fmt, path::Path, sync::Arc};

use tidings_core::Clock;

use super::Backend;
use crate::Result;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PostgresUrl {}

impl PostgresUrl {
    pub fn parse(_: &str, _: &Path) -> Result<Self, String> {
        Err("it must be sqlite, since this program was built without the feature `postgres`".into())
    }
}

impl fmt::Display for PostgresUrl {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

pub(crate) async fn open(url: &PostgresUrl, _: Option<Arc<dyn Clock>>) -> Result<Arc<dyn Backend>> {
    match *url {}
}
