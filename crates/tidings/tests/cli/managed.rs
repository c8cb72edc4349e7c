//! PostgreSQL as hosts provide it: with a private authority, client certificates or a pooler.

use serde_json::json;
use tidings_testkit::{Certificates, Pgbouncer, Postgres};

use crate::support::Home;

#[test]
fn a_url_that_psql_takes_works_or_says_what_to_add() {
    let (server, stranger) = (Postgres::start_for_certificates(), Certificates::issued());
    let url = server.database().replace("127.0.0.1:", "db.invalid:")
        + "?hostaddr=127.0.0.1&gssencmode=disable";
    let [certificate, key] = server.client_files().map(|path| path.display().to_string());
    let (root, client) = (
        format!("sslrootcert={}", server.ca_file().display()),
        format!("sslcert={certificate}&sslkey={key}"),
    );
    for (parameters, problem) in [
        (format!("sslmode=verify-ca&{root}&{client}"), ""),
        (format!("sslmode=require&{root}&{client}"), ""),
        (format!("sslmode=verify-full&{root}&{client}"), "sslmode=verify-ca"),
        (format!("sslmode=verify-ca&{root}"), "sslcert=FILE"),
        (format!("sslmode=require&{client}"), "sslrootcert=FILE"),
        (
            format!("sslmode=verify-ca&sslrootcert={}&{client}", stranger.ca_file().display()),
            "certificate",
        ),
        ("sslcrl=list.pem".into(), "parameter sslcrl"),
    ] {
        let ran = Home::with(&json!({"store": format!("{url}&{parameters}")})).run(&["sources"]);
        assert!(
            (ran.code == Some(0)) == problem.is_empty() && ran.stderr.contains(problem),
            "{parameters}: {}",
            ran.stderr
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn pgbouncer_works_in_either_mode_with_the_guards() {
    for (settings, loses_hints) in [
        ("pool_mode = session", false),
        (
            "pool_mode = transaction\ndefault_pool_size = 2\nignore_startup_parameters = options",
            true,
        ),
    ] {
        let url = Postgres::shared().database();
        let pooler = Pgbouncer::before(&url, settings).await;
        let home = Home::with(&json!({"store": pooler.url}));
        home.push("local", (0..100).map(|number| format!("word {number}")));
        Postgres::sql(&url, "CREATE TABLE guards AS SELECT '' AS seen LIMIT 0;
            CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                INSERT INTO guards VALUES (current_setting('idle_in_transaction_session_timeout') || current_setting('statement_timeout'));
                RETURN NULL; END $$;
            CREATE TRIGGER noting AFTER INSERT ON messages EXECUTE FUNCTION note()");
        home.push("local", ["last"]);
        assert_eq!(Postgres::sql(&url, "SELECT seen FROM guards"), "5s12s");
        assert_eq!(home.json(&["search", "last"])["messages"][0]["seq"], 101);
        assert_eq!(home.json(&["poll"])["remaining"], 51);
        let ran = home.run(&["doctor"]);
        assert_eq!(
            (ran.code, ran.stdout.contains("loses the hints")),
            (Some(0), loses_hints),
            "{}",
            ran.stdout
        );
    }
}
