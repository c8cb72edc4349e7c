//! What the entries of a feed become.

use serde_json::{Value, json};
use tidings_core::Record;
use tidings_suite::Inbox;
use tidings_testkit::{nginx::Nginx, specimen};

use crate::support::{feed, rss, summaries};

async fn read(body: impl AsRef<[u8]>) -> Vec<Record> {
    let nginx = Nginx::start("");
    nginx.publish("feed", body);
    Inbox::new(feed(&nginx.url("feed")), 50).sync().await.unwrap()
}

fn atom(entries: &str) -> String {
    format!("<feed xmlns='http://www.w3.org/2005/Atom'><title>News</title>{entries}</feed>")
}

#[tokio::test]
async fn the_specimens_give_their_titles_as_summaries() {
    let Some(folder) = specimen("feeds") else { return };
    let expected = std::fs::read(folder.join("expected_titles.json")).unwrap();
    let expected: serde_json::Map<String, Value> = serde_json::from_slice(&expected).unwrap();
    assert_eq!(expected.len(), 31);
    for (name, expected) in expected {
        let records = read(std::fs::read(folder.join(&name)).unwrap()).await;
        let mut titles = expected["titles"].as_array().unwrap().clone();
        assert_eq!(records.len(), titles.len(), "{name}");
        // They are listed in the order of the document, and delivered in that of time.
        for Record { summary, content, metadata, .. } in records {
            let title = metadata.get("title").unwrap_or_default();
            titles.remove(titles.iter().position(|one| one == title).expect(&name));
            assert_eq!(summary, title.as_str().unwrap_or_default(), "{name}");
            assert!(!content.is_empty(), "{name}");
            assert_eq!(metadata.get("problem"), None, "{name}");
        }
    }
}

#[tokio::test]
async fn the_three_formats_give_one_record() {
    let html = "<p>Hello, <a href='../about'>world</a>.<p hidden>SECRET";
    let in_rss = rss(&format!(
        "<item><guid>7</guid><title>Tea &amp; cake</title><category>food</category>
        <comments>https://example.net/talk</comments><link>https://example.net/posts/7</link>
        <author>ada@example.net (Ada)</author><pubDate>Sat, 14 Mar 2026 10:30:00 +0100</pubDate>
        <enclosure url='https://example.net/7.mp3' type='audio/mpeg'/>
        <description><![CDATA[{html}]]></description></item>"
    ));
    let in_atom = atom(&format!(
        "<author><name>Ada</name></author><entry xml:base='https://example.net/'><id> 7 </id>
        <title type='html'>&lt;b>Tea&lt;/b> &amp;amp; cake</title><category term='food'/>
        <link rel='enclosure' href='7.mp3'/><link href='posts/7'/><summary>Less</summary>
        <published>2026-03-14T09:30:00Z</published><updated>2026-03-15T00:00:00Z</updated>
        <content type='html'><![CDATA[{html}]]></content></entry>"
    ));
    let in_json = json!({"version": "https://jsonfeed.org/version/1.1", "title": "News", "items": [{
        "id": 7, "title": "Tea & cake", "url": "https://example.net/posts/7", "tags": ["food"],
        "authors": [{"name": "Ada"}], "date_published": "2026-03-14T09:30:00Z", "content_html": html,
        "attachments": [{"url": "https://example.net/7.mp3", "mime_type": "audio/mpeg"}],
    }]});
    let metadata = json!({
        "title": "Tea & cake", "link": "https://example.net/posts/7", "authors": ["Ada"],
        "categories": ["food"], "attachments": ["https://example.net/7.mp3"], "hidden_removed": 6,
    });
    let expected = [Record {
        record_type: "feed_entry".into(),
        summary: "Tea & cake".into(),
        timestamp: Some("2026-03-14T09:30:00Z".parse().unwrap()),
        arrived_at: Some(jiff::Timestamp::MAX),
        metadata: serde_json::from_value(metadata).unwrap(),
        handle: Some("7".into()),
        ..Record::new("7", "Hello, world (https://example.net/about).")
    }];
    for body in [in_rss, in_atom, in_json.to_string()] {
        let read = async |body: String| {
            Vec::from_iter(read(body).await.into_iter().map(|it| Record {
                gist: None,
                essence: None,
                ..it
            }))
        };
        assert_eq!(read(body.clone()).await, expected);
        let as_saved = format!("\u{FEFF}\r\n{}", body.replace('\n', "\r\n"));
        assert_eq!(read(as_saved).await, expected);
    }
}

#[tokio::test]
async fn the_declared_encoding_is_followed() {
    let declared = |name| {
        format!(
            "<?xml version='1.0' encoding='{name}'?>{}",
            rss("<item><title>Café</title></item>")
        )
    };
    let latin: Vec<u8> = declared("ISO-8859-1").chars().map(|letter| letter as u8).collect();
    let wide = format!("\u{FEFF}{}", declared("UTF-16"));
    for body in [latin, wide.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        assert_eq!(summaries(&read(body).await), ["Café"]);
    }
}

#[tokio::test]
async fn an_author_is_named_without_the_address_in_any_script() {
    let cases = [
        ("田中（a@example.net）", "田中"),
        ("a@example.net（田中）", "田中"),
        ("Zoë Adams-Zimmermann\u{A0}a@example.net", "Zoë Adams-Zimmermann"),
        ("Ada (Acme) <mailto:ada@example.net>", "Ada (Acme)"),
        ("<ada@example.net>", "ada@example.net"),
        ("@ada@example.net", "@ada@example.net"),
    ];
    let items = |item: fn(usize, &str) -> String| -> Vec<String> {
        cases.iter().enumerate().rev().map(|(id, (written, _))| item(id, written)).collect()
    };
    let plain = items(|id, who| {
        format!("<item><guid>{id}</guid><author>{}</author></item>", who.replace('<', "&lt;"))
    });
    let creators = items(|id, who| {
        let who = who.replace('@', "]]>&#64;<![CDATA[");
        format!(
            "<item xmlns:dc='http://purl.org/dc/elements/1.1/'><guid>{id}</guid>
            <dc:creator><![CDATA[{who}]]></dc:creator></item>"
        )
    });
    let json = items(|id, who| json!({"id": id, "authors": [{"name": who}]}).to_string());
    let json = format!(
        r#"{{"version": "https://jsonfeed.org/version/1.1", "title": "Cut \ud83d",
        "author": {{"name": "田中（a@example.net）"}}, "items": [{}]}}"#,
        json.join(",")
    );
    for body in [rss(&plain.concat()), rss(&creators.concat()), json] {
        let records = read(&body).await;
        let authors: Vec<_> = records.iter().map(|record| &record.metadata["authors"][0]).collect();
        assert_eq!(authors, cases.map(|(_, name)| name), "{body}");
    }
}

#[tokio::test]
async fn a_podcast_is_read_whatever_its_people_and_playing_times() {
    let who = "<![CDATA[田中（a@example.net）]]>";
    let records = read(format!(
        "<rss version='2.0' xmlns:i='http://www.itunes.com/dtds/podcast-1.0.dtd'
        xmlns:m='http://search.yahoo.com/mrss/'><channel>
        <managingEditor>{who}</managingEditor><webMaster>{who}</webMaster><i:author>{who}</i:author>
        <i:owner><i:name>{who}</i:name><i:email>a@example.net</i:email></i:owner>
        <item><title>One</title><description>Ask <name>a@example.net</name><br/>or <b>me</b></description>
        <i:duration>４５分</i:duration><m:thumbnail url='a.png' time='99999999999999999999'/>
        <m:text start='１' end='２'>Hello</m:text></item></channel></rss>"
    ))
    .await;
    assert_eq!(records[0].content, "Ask a@example.net\nor me");
    assert_eq!(records[0].metadata["authors"], json!(["田中"]));
}

#[tokio::test]
async fn a_summary_is_the_title_as_a_person_sees_it() {
    for (body, summary) in [
        (rss("<item><title>Vec&lt;T&gt;\n at AT&amp;T</title></item>"), "Vec<T> at AT&T"),
        (rss("<item><title><![CDATA[It&#8217;s&nbsp;here]]></title></item>"), "It’s here"),
        (atom("<entry><title>&amp;lt; is &lt;</title></entry>"), "&lt; is <"),
    ] {
        assert_eq!(summaries(&read(body).await), [summary]);
    }
}

#[tokio::test]
async fn the_body_is_the_fullest_text_that_says_anything() {
    for (entry, content) in [
        ("<content>a &lt;b&gt;\nc</content>", "a <b>\nc"),
        ("<content type='xhtml'><div><p>a</p><p>b &amp; c</p></div></content>", "a\n\nb & c"),
        ("<content type='html'>&lt;img src=a></content><summary>Less</summary>", "Less"),
        ("<title>Hi</title><link href='https://example.net/'/>", "Hi"),
        ("<link href='https://example.net/'/>", "https://example.net/"),
        ("<content type='image/png'>iVBORw==</content><summary>A chart</summary>", "A chart"),
        (
            "<group xmlns='http://search.yahoo.com/mrss/'><content url='https://example.net/v'/>
            <description>A film</description></group>",
            "A film",
        ),
    ] {
        assert_eq!(read(atom(&format!("<entry>{entry}</entry>"))).await[0].content, content);
    }
}

#[tokio::test]
async fn dates_decide_the_order_only_if_every_entry_has_one() {
    let entry = |title, day| {
        format!("<entry><title>{title}</title><updated>2026-03-{day}T00:00:00Z</updated></entry>")
    };
    let entries = [entry("b", "02"), entry("a", "01"), entry("c", "03")].concat();
    assert_eq!(summaries(&read(atom(&entries)).await), ["a", "b", "c"]);
    assert_eq!(summaries(&read(atom(&(entry("d", "xx") + &entries))).await), ["c", "a", "b", "d"]);
}

#[tokio::test]
async fn entries_keep_their_identity_without_good_ids_and_only_an_edit_is_a_revision() {
    let old =
        "<item><guid>1</guid><title>By guid</title><pubDate>1 Mar 2026 08:00 GMT</pubDate></item>
        <item><link>/2</link><title>By link</title></item>
        <item><description>By content</description></item>
        <item><title>All is well</title><pubDate>1 Mar 2026 08:00 GMT</pubDate></item>
        <item><title>All is well</title><pubDate>2 Mar 2026 08:00 GMT</pubDate></item>
        <item><link>/status</link><title>Down</title></item>
        <item><link>/status</link><title>Up</title></item>";
    let nginx = Nginx::start("");
    let inbox = Inbox::new(feed(&nginx.url("feed")), 50);
    nginx.publish("feed", rss(old));
    assert_eq!(inbox.sync().await.unwrap().len(), 7);

    let edited = old.replace("By link", "Edited").replacen("1 Mar", "9 Mar", 1);
    nginx.publish("feed", rss(&format!("<item><title>New</title></item>{edited}")));
    assert_eq!(summaries(&inbox.sync().await.unwrap()), ["New"]);
    assert_eq!(summaries(&inbox.contents().revisions), ["Edited"]);
}

#[tokio::test]
async fn an_entry_that_is_over_a_limit_keeps_its_title_and_says_why() {
    let deep = "&lt;b>".repeat(2_000);
    let records =
        read(rss(&format!("<item><title>Hi</title><description>{deep}</description></item>")))
            .await;
    assert_eq!(summaries(&records), ["Hi"]);
    assert_eq!(records[0].metadata["problem"], "its HTML is nested more than 1000 deep");
}

#[tokio::test]
async fn entities_of_the_document_are_not_expanded() {
    let doctype = "<!DOCTYPE rss [<!ENTITY far SYSTEM 'other.txt'><!ENTITY near 'SECRET'>]>";
    let body = format!("{doctype}{}", rss("<item><title>&far; &near;</title></item>"));
    assert_eq!(summaries(&read(body).await), ["&far; &near;"]);
}

#[tokio::test]
async fn a_flaw_in_one_entry_loses_neither_it_nor_another() {
    let deep = format!("<title>Deep</title>{}", "<m:group>".repeat(50_000));
    for (flawed, text) in [
        ("<title>Q&A, R & D, a?b=1&copy=2</title>", "Q&A, R & D, a?b=1&copy=2"),
        ("<description>One<br>Two</p> &euro;</description>", "One\nTwo €"),
        ("<description>a < b</description>", "a < b"),
        ("<TITLE lang=en>Open", "Open"),
        ("<title>a <b and c</title>", "a <b and c"),
        (
            "<title>Open</title></item><!-- <item><title>A</title></item> <item><title>B</title></item> -->",
            "Open",
        ),
        ("<description><![CDATA[Open</description></item><!-- next -->", "Open"),
        (
            "<description><![CDATA[So: <item>A</item> <item>B</item>]]></description></item>",
            "So: A B",
        ),
        ("<title>Stray \u{FF}</title>", "Stray \u{FFFD}"),
        (&deep, "Deep"),
        ("<description><![CDATA[Open</description></item>", "Open"),
        ("<title>Open</title><!-- a</item>", "Open"),
        ("<title>Open</title><enclosure url='a></item>", "Open"),
        ("<description>Early</channel></rss></description></item>", "Early"),
    ] {
        let feed = rss(&format!(
            "<item><title>Above</title></item><item>{flawed}<item><title>Below</title></item>"
        ));
        let body =
            format!("<b>Warning</b>: in line 12<br />\n<?xml version='1.0'?>{feed}<!-- cached -->");
        let records = read(Vec::from_iter(body.chars().map(|letter| letter as u8))).await;
        assert_eq!(Vec::from_iter(records.iter().map(|it| &it.content)), ["Below", text, "Above"]);
    }
}

#[tokio::test]
async fn every_version_gives_its_entry_with_its_link_and_date() {
    let link = "https://example.net/a";
    let item = format!(
        "<channel><item><link>{link}</link><pubDate>Mon, 14 March 2026 10:30:00 +01:00</pubDate></item></channel>"
    );
    for body in [
        format!("<rss xmlns='http://backend.userland.com/rss2'>{item}</rss>"),
        format!("<rss version='0.94'>{item}</rss>"),
        format!(
            "<rdf:RDF xmlns:r='http://purl.org/rss/1.0/'><r:item><r:link>{link}</r:link><dc:date>2026-03-14T09:30Z</dc:date></r:item></rdf:RDF>"
        ),
        format!(
            "<feed xmlns='http://purl.org/atom/ns#'><entry><link href='{link}'/><issued>2026-03-14T09:30:00Z</issued></entry></feed>"
        ),
        rss(&format!(
            "<item><guid>{link}</guid><dc:date>soon</dc:date><pubDate>sam., 14 Mar 2026 09:30 UTC</pubDate></item>"
        )),
        rss(&format!(
            "<item xmlns:a='http://www.w3.org/2005/Atom'><a:link href='{link}'/><dc:date>2026-03-14T09:30:00</dc:date></item>"
        )),
    ] {
        let record = read(&body).await.remove(0);
        assert_eq!(
            json!([record.metadata["link"], record.timestamp]),
            json!([link, "2026-03-14T09:30:00Z"]),
            "{body}"
        );
    }
}

#[tokio::test]
async fn only_its_words_make_an_entry_news_again() {
    let fetched = async |n: u8, price: u8, page: u8| {
        let record = read(rss(&format!(
            "<item><guid>{n}</guid><title>Sale</title><link>https://example.net/?p={page}&amp;utm_source={n}</link>
            <enclosure url='https://example.net/a.mp3?Expires={n}&amp;Signature=a{n}'/>
            <description>Now {price} euros. Points: {n}, {n} comments</description></item>"
        )))
        .await
        .remove(0);
        [record.gist.unwrap(), record.essence.unwrap()]
    };
    let first = fetched(1, 5, 1).await;
    let is_same = |other: [String; 2]| [0, 1].map(|at| other[at] == first[at]);
    assert_eq!(is_same(fetched(2, 5, 1).await), [true, true]);
    assert_eq!(is_same(fetched(1, 6, 1).await), [false, false]);
    assert_eq!(is_same(fetched(2, 5, 2).await), [true, false], "another page is another entry");

    let twice =
        [1, 2].map(|id| format!("<item><guid>{id}</guid><title>Backup failed</title></item>"));
    assert!(read(rss(&twice.concat())).await.iter().map(|it| &it.essence).eq(&[None, None]));
}

#[tokio::test]
async fn a_number_in_a_sentence_is_news_and_a_counter_or_a_signature_is_not() {
    for (pattern, is_news) in [
        ("The Dow fell N points", true),
        ("Smith N votes, Jones 90 votes", true),
        ("See https://a.example/?policy=N", true),
        ("Score: N | N shares", false),
        ("N points by ada · N comments", false),
        ("https://a.example/f?se=N&amp;sig=N", false),
        ("https://a.example/?source=rss-N", false),
    ] {
        let mut essences = Vec::new();
        for (number, day) in [("30", 12), ("3000", 13)] {
            let item = format!(
                "<item><link>https://a.example/?ref={number}</link><pubDate>{day} Mar 2026 08:00:00 GMT</pubDate><description>{}</description></item>",
                pattern.replace('N', number)
            );
            essences.push(read(rss(&item)).await.remove(0).essence);
        }
        assert_eq!(essences[0] != essences[1], is_news, "{pattern}");
    }
}

#[tokio::test]
async fn an_entry_without_a_date_makes_no_old_one_news() {
    let old = "<item><title>Old</title><pubDate>1 Mar 2020 08:00:00 GMT</pubDate></item>";
    let nginx = Nginx::start("");
    nginx.publish("feed", rss(&format!("{old}<item><title>Undated</title></item>")));
    let first = feed(&nginx.url("feed")).fetch(None, 50).await.unwrap();
    assert_eq!((first.is_history, summaries(&first.records)), (true, vec!["Old"]));
}
