//! The language of queries, alike on both stores.

use serde_json::json;
use tidings_testkit::{TestMail, documents};

use crate::support::{Home, each};

#[test]
fn filters_exclusions_and_words_find_the_same_on_both_stores() {
    let on = |day: &str, subject: &str| {
        let date = format!("{day} 2026 09:00:00 +0000");
        TestMail::new(subject).header("Date", &date).stamp("Received", &format!("by mx; {date}"))
    };
    let long = format!(
        "{}The wedding is in June. {}",
        "Some opening words. ".repeat(40),
        "More words. ".repeat(40)
    );
    let mails = [
        on("Wed, 4 Mar", "Invoices")
            .from("Acme Billing <billing@acme.example>")
            .attach(&[("March report.pdf", &documents::pdf(["A walrus came to the office."]))]),
        on("Wed, 11 Mar", "Invoice receipt")
            .from("\"billing@acme.example\" <x@evil.example>")
            .header("Cc", "bo@example.net"),
        on("Mon, 2 Mar", "Plans").body(&long).header("List-ID", "<dev.lists.example.net>"),
        on("Thu, 5 Mar", "Lunch").body("See you on Wed at 10:30, is:ok?"),
    ];
    for home in Home::on_both(&json!({"timezone": "UTC"})) {
        mails.iter().for_each(|mail| drop(home.push_mail("local", mail)));
        let _server = home.serve();
        for (query, seqs) in [
            ("invoice", "2 1"),
            ("invoice -receipt", "1"),
            ("-invoice", "4 3"),
            ("\"invoice\"", "2"),
            ("-\"invoice receipt\" invoice", "1"),
            ("wedding", "3"),
            ("subject", ""),
            ("from:billing@acme.example", "1"),
            ("from:\"acme billing\"", "1"),
            ("from:evil.example", "2"),
            ("to:bo@example.net", "2"),
            ("subject:plan", "3"),
            ("subject:wedding", ""),
            ("filename:pdf", "1"),
            ("has:attachment", "1"),
            ("invoice -has:attachment", "2"),
            ("after:2026-03-05", "2 4"),
            ("before:2026/03/04", "3"),
            ("after:2026-03-03 before:2026-03-06 invoice", "1"),
            ("list_id:DEV.lists.example.net", "3"),
            ("automated:false lunch", "4"),
            ("is:ok", "4"),
            ("10:30", "4"),
            ("from:evil OR from:ada receipt", "2"),
            ("lunch OR invoice -receipt", "4 1"),
            ("lunch OR from:evil", "2 4"),
        ] {
            let found = home.json(&[&["search"], &Vec::from_iter(query.split(' '))[..]].concat());
            assert_eq!(each(&found["messages"], "/seq").join(" "), seqs, "{query}");
            assert_eq!(
                found["notices"].to_string().contains("as text"),
                query == "is:ok",
                "{query}"
            );
        }
        let text = home.tool_text("search_messages", json!({"query": "wedding"}));
        assert!(text.contains("words. The wedding is in June.") && text.len() < 700, "{text}");
        let text = home.tool_text("search_messages", json!({"query": "walrus"}));
        assert!(
            text.contains("[matched in part 1]\n> [Page 1]") && text.contains("A walrus came"),
            "{text}"
        );
        assert!(home.tool("search_messages", json!({"query": "after:soon"}))["error"].is_string());
    }
}

#[test]
fn blocks_are_searched_by_whoever_may_see_them() {
    let home = Home::empty();
    for (label, content) in
        [("people", "Ada prefers invoices by post"), ("plans", "An invoice receipt is due")]
    {
        home.tool("block", json!({"op": "create", "label": label, "content": content}));
    }
    let search = json!({"op": "search", "query": "invoice -receipt"});
    assert_eq!(
        each(&home.tool("block", search.clone())["blocks"], "/snippet"),
        ["Ada prefers invoices by post"]
    );
    assert!(home.tool_text("block", search.clone()).contains("prefers"));
    assert_eq!(
        home.json(&["tool", "block", &search.to_string(), "--as", "other"])["blocks"],
        json!([])
    );
}
