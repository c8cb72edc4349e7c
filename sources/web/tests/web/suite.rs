//! The suite that every pull source passes.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tidings_core::Source;
use tidings_suite::source_suite::Upstream;
use tidings_testkit::{
    fake_http::{Answer, FakeHttp},
    nginx::Nginx,
};

use crate::support::{feed, rss};

/// nginx fails, or passes the request to a server that stalls, once a file says so.
struct Site {
    nginx: Nginx,
    staller: FakeHttp,
    items: Mutex<String>,
}

impl Site {
    fn prepend(&self, description: &str) {
        let mut items = self.items.lock().unwrap();
        items.insert_str(0, &format!("<item><description>{description}</description></item>"));
        self.nginx.publish("feed.xml", rss(&items));
    }
}

#[async_trait]
impl Upstream for Site {
    const FETCHES_AGAIN: bool = true;

    async fn start() -> Self {
        let staller = FakeHttp::start(|_| Answer::Stall).await;
        let nginx = Nginx::start(&format!(
            "location / {{
              if (-f $document_root/recovered) {{ break; }}
              if (-f $document_root/fail) {{ return 502; }}
              if (-f $document_root/stall) {{ proxy_pass {}; }}
            }}",
            staller.url()
        ));
        nginx.publish("feed.xml", rss(""));
        Self { nginx, staller, items: Mutex::default() }
    }

    fn source(&self) -> Arc<dyn Source> {
        feed(&self.nginx.url("feed.xml"))
    }

    async fn add(&self, marker: &str) {
        self.prepend(marker);
    }

    async fn add_bad(&self) {
        self.prepend(&"&lt;b>".repeat(2_000));
    }

    async fn fail_at(&self, _: &str) {
        self.nginx.publish("fail", "");
    }

    async fn stall_at(&self, _: &str) {
        self.nginx.publish("stall", "");
    }

    async fn stalled(&self) {
        self.staller.stalled().await;
    }

    async fn recover(&self) {
        self.nginx.publish("recovered", "");
    }
}

tidings_suite::source_suite!(Site);
