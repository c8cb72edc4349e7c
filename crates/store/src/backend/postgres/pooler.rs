//! Finds out whether a pooler stands before the server, which then keeps nothing between transactions.

use tokio_postgres::{Client, Config, Error, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

/// A pooler refuses the options of a new connection, or drops them. This one shows which.
const MARK: &str = "tidings.is_direct";

/// A frozen node's open transaction, and the locks in it, are ended by the server after five seconds. Plans
/// are made once for each statement, and tables that were small then must still use indexes.
const SETTINGS: [(&str, &str); 5] = [
    ("idle_in_transaction_session_timeout", "5s"),
    ("statement_timeout", "12s"),
    ("enable_seqscan", "off"),
    ("jit", "off"),
    ("client_min_messages", "warning"),
];

/// The config of a direct connection, which has the mark and our settings for as long as it lasts.
pub(super) fn marked(config: &Config) -> Config {
    let settings = SETTINGS.map(|(name, value)| format!("-c {name}={value}")).join(" ");
    let mut marked = config.clone();
    marked
        .options(format!("{} -c {MARK}=yes {settings}", config.get_options().unwrap_or_default()));
    marked
}

/// What each transaction through a pooler must say again.
pub(super) fn settings_of_a_transaction() -> String {
    SETTINGS.map(|(name, value)| format!("SET LOCAL {name} = '{value}';")).concat()
}

/// Whether a connection that was refused might be taken without its mark.
pub(super) fn refuses_mark(error: &Error) -> bool {
    error.as_db_error().is_some_and(|error| error.message().contains("options"))
}

pub(super) async fn has_dropped_mark(client: &Client) -> Result<bool, Error> {
    let replies = client.simple_query(&format!("SELECT current_setting('{MARK}', true)")).await?;
    Ok(!replies
        .iter()
        .any(|reply| matches!(reply, SimpleQueryMessage::Row(row) if row.get(0) == Some("yes"))))
}

/// Runs a statement on a connection of its own.
pub(super) async fn run_apart(
    config: &Config,
    tls: MakeRustlsConnect,
    sql: &str,
) -> Result<(), Error> {
    let (client, connection) = config.connect(tls).await?;
    tokio::try_join!(async move { client.batch_execute(sql).await }, connection).map(drop)
}
