//! Our reading of HTML against what Chromium draws.

use std::{
    collections::BTreeSet,
    fs,
    time::{Duration, Instant},
};

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};
use tidings_content::html;
use tidings_testkit::specimen;

use crate::support::Browser;

/// Gives each word that can be seen, with where its cell starts if it is in one.
const SEEN: &str = r"
    document.open(); document.write(arguments[0]); document.close();
    const seen = [], texts = document.createTreeWalker(document, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
        const text = texts.currentNode, element = text.parentElement, style = getComputedStyle(element);
        const range = document.createRange();
        range.selectNodeContents(text);
        let behind = 'rgb(255, 255, 255)', isDrawn = [...range.getClientRects()].some((box) => box.right > 0 && box.bottom > 0 && box.width > 0);
        const outwards = [];
        for (let at = element; at; at = at.parentElement) outwards.push(at);
        for (const at of outwards.reverse()) {
            const own = getComputedStyle(at);
            if (own.backgroundColor !== 'rgba(0, 0, 0, 0)') behind = own.backgroundColor;
            if (own.overflowY === 'hidden' && own.display !== 'inline' && at.clientHeight === 0) isDrawn = false;
        }
        const cell = element.closest('td')?.getBoundingClientRect();
        if (isDrawn && element.checkVisibility({opacityProperty: true, visibilityProperty: true}) && parseFloat(style.fontSize) >= 3 && style.color !== behind)
            seen.push([text.data, cell?.left, cell?.top]);
    }
    return seen;
";

const STYLES: [&str; 24] = [
    "display:none",
    "display:block",
    "display:flex",
    "display:inline-block",
    "visibility:hidden",
    "visibility:visible",
    "opacity:0",
    "opacity:.9",
    "font-size:0",
    "font-size:1px",
    "font-size:16px",
    "font-size:calc(4px - 4px)",
    "font-size:calc(10px + 4px)",
    "color:#fff",
    "color:black",
    "background:#000",
    "background:white",
    "--d:none",
    "--d:block",
    "display:var(--d, inline)",
    "--c:white",
    "color:var(--c, black)",
    "display:block;height:0;overflow:hidden",
    "position:absolute;left:-9999px",
];

fn styled(random: &mut Rng, depth: usize, words: &mut usize) -> String {
    let mut html = String::new();
    for _ in 0..random.usize(1..4) {
        *words += 1;
        let (word, tag) = (*words, ["div", "span"][random.usize(..2)]);
        let attribute = match random.usize(..4) {
            0 => format!("class=c{}", random.usize(..3)),
            1 => String::new(),
            _ => format!("style='{}'", STYLES[random.usize(..STYLES.len())]),
        };
        let inner = if depth > 0 { styled(random, depth - 1, words) } else { String::new() };
        html += &format!("<{tag} {attribute}> w{word} {inner}</{tag}>");
    }
    html
}

/// Its first two rows are full, so that it is one of data.
fn table(random: &mut Rng) -> String {
    let mut html = "<table border=1 cellspacing=4>".to_owned();
    for row in 0..random.usize(3..7) {
        html += "<tr>";
        for column in 0..if row < 2 { 4 } else { random.usize(1..5) } {
            let [across, down] =
                [(); 2].map(|()| if row >= 2 && random.u8(..5) == 0 { 2 } else { 1 });
            let text = if row >= 2 && random.u8(..4) == 0 {
                ["", "&nbsp;"][random.usize(..2)].into()
            } else {
                format!("w{row}x{column}")
            };
            html += &format!("<td colspan={across} rowspan={down}>{text}</td>");
        }
    }
    html
}

fn ours(source: &str) -> String {
    html::render(source, None, Instant::now() + Duration::from_mins(2)).unwrap().text
}

#[tokio::test]
async fn we_read_the_words_that_chromium_shows_and_put_each_cell_in_its_column() {
    let browser = Browser::start().await;
    let seen = async |source: &str| -> Vec<(String, Value, Value)> {
        serde_json::from_value(
            browser.post("/execute/sync", json!({"script": SEEN, "args": [source]})).await,
        )
        .unwrap()
    };
    for seed in 0..60 {
        let mut random = Rng::with_seed(seed);
        let rules = String::from_iter(
            (0..3).map(|class| format!(".c{class}{{{}}}", STYLES[random.usize(..STYLES.len())])),
        );
        let source =
            format!("<!doctype html><style>{rules}</style>{}", styled(&mut random, 2, &mut 0));
        let (text, shown) = (ours(&source), seen(&source).await);
        let shown = Vec::from_iter(shown.iter().flat_map(|(text, ..)| text.split_whitespace()));
        assert_eq!(Vec::from_iter(text.split_whitespace()), shown, "seed {seed}: {source}");

        let source = format!("<!doctype html>{}", table(&mut random));
        let mut cells = Vec::from_iter(seen(&source).await.into_iter().map(|(word, left, top)| {
            (word, left.as_f64().unwrap() as i64, top.as_f64().unwrap() as i64)
        }));
        cells.retain(|(word, ..)| word.starts_with('w'));
        let (lefts, tops) = (
            BTreeSet::from_iter(cells.iter().map(|it| it.1)),
            BTreeSet::from_iter(cells.iter().map(|it| it.2)),
        );
        let text = ours(&source);
        for (word, left, top) in &cells {
            let cell = text
                .lines()
                .nth(tops.range(..top).count())
                .and_then(|row| row.split('|').nth(lefts.range(..left).count()));
            assert_eq!(cell.map(str::trim), Some(&**word), "seed {seed}: {source}\n{text}");
        }
    }

    let Some(mail) = specimen("mail") else { return };
    let (word, added) = (
        Regex::new(r"[\p{L}\p{N}]+").unwrap(),
        Regex::new(r"\[[^\]]*\]| \(\S+\)|(?m)^[ >]*\d+\. ").unwrap(),
    );
    let words =
        |text: &str| BTreeSet::from_iter(word.find_iter(text).map(|it| it.as_str().to_owned()));
    let mut compared = 0;
    for file in ["mailgun-templates", "postmark-templates", "talon/html_replies"]
        .iter()
        .flat_map(|it| fs::read_dir(mail.join(it)).unwrap())
    {
        let path = file.unwrap().path();
        if path.extension().is_some_and(|it| it == "html") {
            // Chromium would wait for a font's style sheet.
            let source = String::from_utf8_lossy(&fs::read(&path).unwrap())
                .replace("@import url", "@remote url");
            let (text, shown) =
                (ours(&source), Vec::from_iter(seen(&source).await.into_iter().map(|it| it.0)));
            let (ours_whole, shown_whole) =
                (text.split_whitespace().collect::<String>(), shown.concat());
            let lost = Vec::from_iter(
                words(&shown.join(" ")).into_iter().filter(|it| !ours_whole.contains(it)),
            );
            let unseen = Vec::from_iter(
                words(&added.replace_all(&text, " "))
                    .into_iter()
                    .filter(|it| !shown_whole.contains(it)),
            );
            assert!(
                lost.is_empty() && unseen.is_empty(),
                "{}: lost {lost:?}, and has {unseen:?}",
                path.display()
            );
            compared += 1;
        }
    }
    assert!(compared > 10);
}
