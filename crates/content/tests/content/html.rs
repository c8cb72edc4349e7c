//! HTML comes out as what a person sees.

use std::time::{Duration, Instant};

use tidings_content::html::{Rendered, Unreadable, render};

fn read(html: &str, base: Option<&str>) -> Rendered {
    let base = base.map(|base| base.parse().unwrap());
    render(html, base.as_ref(), Instant::now() + Duration::from_hours(1)).unwrap()
}

#[track_caller]
fn check(html: &str, text: &str, hidden: usize) {
    let rendered = read(html, None);
    assert_eq!((rendered.text.as_str(), rendered.hidden), (text, hidden), "{html}");
}

#[test]
fn structure_becomes_compact_text() {
    for (html, text) in [
        ("<title>T</title><h1>A</h1><p>b &amp;\n <b>c</b>d<br>e<!-- f -->", "A\n\nb & cd\ne"),
        ("<ol start=3><li><p>a<ul><li>b</ul><li>c</ol>", "3. a\n  - b\n4. c"),
        ("<table><tr><td><p>Tea<td><td><p>$4<tr><td>Total<td>$4</table>", "Tea | | $4\nTotal | $4"),
        ("<table><tr><td>a<br>b<td>c</table>", "a\nb\nc"),
        ("Yes.<blockquote>Lunch?<br>Noon?</blockquote>", "Yes.\n\n> Lunch?\n> Noon?"),
        ("<pre>if a:\n    b</pre>", "if a:\n    b"),
        ("$19<sup>99</sup> a<sup></sup>b H<sub>2</sub>", "$19^99 ab H_2"),
        ("<s>$9</s> $5", "~~$9~~ $5"),
        ("<img alt=Chart src=a><img alt=Pixel width=1 height=1>", "[Chart]"),
    ] {
        check(html, text, 0);
    }
}

#[test]
fn useful_links_are_kept() {
    for (html, text) in [
        ("<a href='https://a.example/pay'>Pay</a>.", "Pay (https://a.example/pay)."),
        ("<a href='https://a.example/'>a.example</a>", "a.example"),
        ("<a href='https://evil.example'>bank.example</a>", "bank.example (https://evil.example)"),
        ("<a href='mailto:a@b.example'>a@b.example</a>", "a@b.example"),
        ("<a href='#top'>Up</a> <a href='javascript:go()'>Go</a>", "Up Go"),
        ("Hi<a href='https://a.example'><img src=icon></a>", "Hi"),
    ] {
        check(html, text, 0);
    }
}

#[test]
fn text_hidden_by_a_style_is_removed_and_counted() {
    for style in [
        "display:none",
        "DISPLAY : /**/ NONE !important; display:block",
        r"displ\61y:none; display:bogus",
        "visibility:hidden",
        "opacity:0",
        "opacity:1%",
        "font-size:0",
        "font-size:1px",
        "font-size:.01em",
        "font-size:calc(0px)",
        "font:400 0/0 serif",
        "color:transparent",
        "color:#fefefe",
        "color:rgb(0,0,128);background:navy",
        "max-height:0;overflow:hidden",
        "width:0;height:0;overflow:hidden",
        "background:currentColor",
        "color:#123;background:currentColor",
        "color:#fff;background:bogus()",
        "position:absolute;left:-9999px",
        "text-indent:-100em",
        "margin:0 0 0 -9999px",
        "position:absolute;clip:rect(1px,1px,1px,1px)",
        "clip-path:inset(100%)",
        "transform:scale(0)",
        "transform:translateX(-200vw)",
    ] {
        check(&format!("Seen.<div style='{style}'><b>SECRET</b></div>"), "Seen.", 6);
        check(&format!("Seen.<div class=x>SECRET</div><style>.x{{{style}}}</style>"), "Seen.", 6);
    }
}

#[test]
fn text_hidden_in_other_ways_is_removed_and_counted() {
    for html in [
        "<p hidden><a href='https://a.example'>SECRET</a>",
        "<template>SECRET</template>",
        "<video>SEC</video><audio>RET</audio>",
        "<span style='font-size:0'><img alt=SECRET></span>",
        "<div style='color:#fff'><a href='https://a.example' style='color:inherit'>SECRET</a>",
        "<table><tr><td style='display:block;height:0;overflow:hidden'>SECRET</table>",
        "<style>p{display:none}</style><style type=text/x>p{display:block}</style><p>SECRET",
        "<style>p{display:none}</style><template><style>p{display:block}</style></template><p>SECRET",
        r"<style>.\61{display:none}</style><p class=a>SECRET",
        "<style>p:not(.x, .y) b{display:none}</style><p><b>SECRET",
        "<style>p:nth-child(n + 1) b{display:none}</style><p><b>SECRET",
        "<font color=white>SECRET</font>",
        "<table bgcolor=000000><tr><td style='color:#000'>SECRET</table>",
        "<style><!-- a:hover, div > #x {display:none} --></style><div><p id=x>SECRET",
        "<style>#x{display:none} p{display:block}</style><p id=x>SECRET",
        "<style>p{display:none!important}</style><p style='display:block'>SECRET",
        "<style>@import 'a'; p:not(.y){opacity:0}</style><p>SECRET",
        "<style>@media screen and (min-width:1px){p{display:none}}</style><p>SECRET",
        "<style>p{display:none} @media (max-width:600px){p{display:block}}</style><p>SECRET",
        "<style>p{display:none} @supports (x:y){p{display:block}}</style><p>SECRET",
    ] {
        check(&format!("Seen.{html}"), "Seen.", 6);
    }
}

#[test]
fn text_that_only_seems_hidden_stays() {
    for html in [
        "<div style='font-size:0'><p style='font-size:14px'>Seen.",
        "<div style='visibility:hidden'><p style='visibility:visible'>Seen.",
        "<style>p{display:none}</style><p style='display:block'>Seen.",
        "<style>@media print{p{display:none}} @media (max-width:480px){p{opacity:0}}</style><p>Seen.",
        "<style>@media (prefers-color-scheme:dark){p{color:#fff}}</style><p>Seen.",
        "<div style='background:url(a.jpg)'><p style='color:#fff'>Seen.",
        "<p style='background:var(--b);color:#fff'>Seen.",
        "<div style='font-size:0'><font size=3>Seen.",
        "<div style='font-size:0'><p style='font-size:calc(12px + 2px)'>Seen.",
        "<table><tr><td style='height:1px;overflow:hidden'>Seen.",
        "<div style='width:0;height:0'>Seen.",
        "<table><tr><td bgcolor='#123'><font color=white>Seen.",
        "<p style='height:0;margin:-10px auto;mso-hide:all;color:#ccc'>Seen.",
    ] {
        check(html, "Seen.", 0);
    }
}

#[test]
fn words_in_place_of_an_address_are_removed_and_counted() {
    check("<a href='OBEY me'>Seen.</a>", "Seen.", 6);
    check("<a href='www.a.example/pay'>Pay</a>", "Pay (www.a.example/pay)", 0);
}

#[test]
fn a_hiding_rule_that_is_not_followed_is_flagged() {
    let selectors = ["p:has(b)", r"p:h\61s(b)", "p:not(a b)", "p:not(:is(a>b))"];
    let nested = [
        "body{p{display:none}}",
        "html{margin:0;& body{p:not(a){display:none}}}",
        "p{@media screen{display:none}}",
    ];
    for rule in selectors
        .map(|it| format!("{it}{{display:none}}"))
        .into_iter()
        .chain(nested.map(Into::into))
    {
        let html = format!("<style>{rule}</style><p>Hi");
        let problem = read(&html, None).problem;
        assert_eq!(problem, Some("a style that may hide text is too complex to follow"));
    }
}

#[test]
fn what_follows_a_nested_rule_is_followed() {
    check("<style>.a{b{font-weight:bold} display:none}</style><p>Hi<p class=a>Obey", "Hi", 4);
}

#[test]
fn relative_links_start_at_the_base() {
    let html = "<a href='../b'>B</a> <a href='#note'>1</a> <a name=c>C</a> <a href='data:,x'>D</a>";
    assert_eq!(read(html, Some("https://a.example/x/y")).text, "B (https://a.example/b) 1 C D");
}

#[test]
fn nothing_is_rendered_after_the_deadline() {
    assert_eq!(render("<p>Late", None, Instant::now()).unwrap_err(), Unreadable::TooSlow);
}

#[test]
fn a_value_stays_under_its_heading_in_any_shape_of_table() {
    let (head, terms) =
        ("<table><tr><td>What<td>Out<td>In<tr><td>Tea<td>4<td><tr><td>", "word ".repeat(200));
    let cell = |text: &str| format!("<div style=display:table-cell>{text}</div>");
    let row = |cells: [&str; 3]| {
        format!("<div style=display:table-row>{}</div>", cells.map(cell).concat())
    };
    for (html, line) in [
        ("<table><tr><th>Out<th>In<tr><td><td>60</table>".into(), "| 60"),
        (format!("{head}Refund<td><td>60<tr><td colspan=3>{terms}</table>"), "Refund | | 60"),
        (format!("{head}<table><tr><td>Refund</table><td><td>60</table>"), "Refund | | 60"),
        (format!("<div style=display:table>{}{}</div>", row(["What", "Out", "In"]), row(["Refund", "", "60"])), "Refund | | 60"),
        ("<span style=margin-right:20px>90</span><span>11</span><b style='font-size:calc(1em - 16px)'>x".into(), "90 11"),
    ] {
        let text = read(&html, None).text;
        assert!(text.lines().any(|it| it == line), "{html}: {text}");
    }
}
