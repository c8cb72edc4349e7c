//! What the reader makes of rendered HTML. The rendering is tested in its own crate.

use tidings_testkit::TestMail;

use crate::support::{body, read};

#[test]
fn hidden_text_is_counted_and_links_lose_their_tracking() {
    let html = "<a href='https://a.example/pay?utm_medium=m'>Pay</a>.<p hidden>SECRET";
    let record = read(&TestMail::new("Hi").html(html));
    assert_eq!(body(&record), "Pay (https://a.example/pay).");
    assert_eq!(record.metadata["hidden_removed"], 6);
}

#[test]
fn a_hiding_rule_that_is_not_followed_is_flagged() {
    let record = read(&TestMail::new("Hi").html("<style>p:has(b){display:none}</style><p>Hi"));
    assert_eq!(record.metadata["problem"], "a style that may hide text is too complex to follow");
}
