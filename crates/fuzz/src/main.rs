//! Gives bytes to the parser that `TIDINGS_PARSER` names. `scripts/fuzz` builds it with libFuzzer. Without
//! that, it replays the files that it is given.
#![cfg_attr(feature = "guided", no_main)]

// These are private to their crate.
#[path = "../../../sources/mail/src/imap"]
#[expect(dead_code, reason = "only replies are read here")]
mod imap {
    pub(crate) mod connection;
    mod refusal;
    mod transcript;

    pub(crate) async fn read_replies(bytes: &[u8]) {
        let stream = tokio::io::join(bytes, tokio::io::sink());
        let mut connection =
            connection::Connection::new(stream, "server".into(), std::time::Duration::from_secs(5));
        connection.conceal(["password".to_owned()]);
        while connection.capabilities().await.is_ok() {}
    }
}

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use tidings_content::{
    codes,
    folding::{self, Earlier, Mail},
    html, mail,
};
use tidings_core::text;
use tidings_engine::inbox::parse_query;

fn parse(bytes: &[u8]) {
    static PARSER: LazyLock<String> =
        LazyLock::new(|| std::env::var("TIDINGS_PARSER").unwrap_or_default());
    let text = String::from_utf8_lossy(bytes);
    let (first, rest) = text.split_once('\0').unwrap_or((&text, &text));
    match PARSER.as_str() {
        "imap" => tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .expect("a runtime")
            .block_on(imap::read_replies(bytes)),
        "mime" => {
            let reader = mail::Reader {
                label: "me".into(),
                record_type: "mail_message",
                own_addresses: Vec::new(),
                trusted_receivers: vec!["example.net".into()],
            };
            codes::withhold(&mut reader.read(bytes.into()));
            drop((mail::files(bytes), mail::bodies(bytes)));
        }
        "html" => drop(html::render(&text, None, Instant::now() + Duration::from_secs(5))),
        "quotes" => {
            let earlier = Earlier::new("ada@example.net".into(), rest.into());
            let mail = Mail {
                subject: "Re: Plan",
                from: "bob@example.net",
                is_bulk: bytes.len().is_multiple_of(2),
                body: first,
            };
            drop(folding::fold(&mail, &[&earlier], &[&earlier]));
        }
        "query" => drop(parse_query(first).map(|query| {
            (query.matches(rest), query.passage(rest), query.names(rest), query.keys())
        })),
        other => panic!("there is no parser {other:?}"),
    }
}

/// The IMAP connection takes this from its crate.
fn excerpt(said: &str) -> String {
    text::one_line(said)
}

#[cfg(feature = "guided")]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| parse(bytes));

#[cfg(not(feature = "guided"))]
fn main() -> std::io::Result<()> {
    std::env::args().skip(1).try_for_each(|file| std::fs::read(file).map(|bytes| parse(&bytes)))
}
