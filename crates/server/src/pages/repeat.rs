//! Without the script, a double click posts a form twice. The second post gets the answer of the first.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};

use super::banner::Banner;

const DOUBLE_CLICK: Duration = Duration::from_millis(600);

type Press = (Instant, Shared<BoxFuture<'static, Banner>>);

/// `form` is all that was posted, the session's own field too.
pub(super) async fn once(
    form: String,
    act: impl Future<Output = Banner> + Send + 'static,
) -> Banner {
    static LATELY: Mutex<BTreeMap<String, Press>> = Mutex::new(BTreeMap::new());
    let acting = {
        let mut lately = LATELY.lock().unwrap_or_else(PoisonError::into_inner);
        lately.retain(|_, (at, _)| at.elapsed() < DOUBLE_CLICK);
        lately.entry(form).or_insert_with(|| (Instant::now(), act.boxed().shared())).1.clone()
    };
    acting.await
}
