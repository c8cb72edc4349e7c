//! What is folded, and above all what never is.

use std::fs;

use fastrand::Rng;
use jiff::Timestamp;
use tidings_content::{
    folding::{Earlier, Mail, fold},
    mail::Reader,
};
use tidings_testkit::{
    TestMail,
    correspondence::{Client, Letter, Person, quote, wrap},
    fuzz_text, specimen,
};

const BOB: &str = "Bob Stone <bob@example.net>";
const ASKED: &str = "Hello Ada,\n\nWe will not pay 1,000.50 before the third of May. Can you wait until then?\n\nThe van comes at -5 degrees or not at all, says the driver.";

/// A body as it is stored.
fn stored(mail: &[u8]) -> String {
    let reader = Reader {
        label: String::new(),
        record_type: "",
        own_addresses: Vec::new(),
        trusted_receivers: Vec::new(),
    };
    reader.parse(mail.to_vec()).body
}

/// Each earlier mail is its sender and its body.
fn folded(subject: &str, from: &str, body: &str, earlier: &[(&str, &str)]) -> String {
    let all = Vec::from_iter(
        earlier.iter().map(|(from, body)| Earlier::new((*from).into(), (*body).into())),
    );
    let own = Vec::from_iter(
        all.iter().zip(earlier).filter(|(_, it)| it.0 == from).map(|(mail, _)| mail),
    );
    let mail = Mail { subject, from, is_bulk: from.contains("no-reply"), body };
    fold(&mail, &Vec::from_iter(&all), &own).unwrap_or(body.into())
}

fn answer(body: &str) -> String {
    folded("Re: Pay", "Ada King <ada@example.org>", body, &[(BOB, ASKED)])
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

fn person(name: &'static str, address: &'static str, client: Client) -> Person {
    Person { name, address, client, footer: Vec::new() }
}

#[test]
fn a_chain_of_replies_is_its_new_words_between_any_two_programs() {
    for (one, other) in
        Client::ALL.into_iter().flat_map(|one| Client::ALL.map(|other| (one, other)))
    {
        let people = [
            person("Bob Stone", "bob@example.net", one),
            person("Adélaïde King", "ada@example.org", other),
        ];
        let mut letter = Letter::new(&people[0], &people[1], "Pay", Timestamp::UNIX_EPOCH, ASKED);
        let mut earlier = Vec::new();
        for turn in 1..5 {
            earlier.push((letter.from.header(), stored(&letter.mail().bytes())));
            let words = format!("Answer {turn}, see https://example.net/{turn}.\n\nThanks");
            letter = letter.reply(
                &people[turn % 2],
                Timestamp::from_second(1_800_000_000 + turn as i64).unwrap(),
                &words,
            );
            let (body, earlier) = (
                stored(&letter.mail().bytes()),
                Vec::from_iter(earlier.iter().map(|(a, b)| (&**a, &**b))),
            );
            let text = folded(&letter.subject, &letter.from.header(), &body, &earlier);
            assert_eq!(text, format!("{words}\n[quote]"), "{one:?} and {other:?}:\n{body}");
            assert_eq!(folded("Fwd: Pay", "x@example.net", &body, &earlier), body);
            assert_eq!(folded("Re: Pay", "x@example.net", &body, &[]), body);
        }
    }
}

#[test]
fn the_line_that_opens_a_quote_goes_with_it_in_any_language_and_the_line_above_stays() {
    for intro in [
        "Am 03.05.2026 um 10:30 schrieb Bob Stone:",
        "El dom, 3 may 2026 a las 10:30, Bob Stone (<bob@example.net>) escribió:",
        "2026年5月3日(日) 10:30 Bob Stone <bob@example.net>:",
        "вс, 3 мая 2026 г. в 10:30, Bob Stone <bob@example.net>:",
        "Pada Min, 3 Mei 2026 pukul 10.30 Bob Stone <bob@example.net> menulis:",
        "On Sun, May 3, 2026 at 10:30 AM Bob Stone <\nbob@example.net> wrote:",
        "On Sun, May 3, 2026 at 10:30 AM Bob Stone <bob@example.net>\nwrote:",
        "Bob Stone <bob@example.net> writes:",
        "差出人: Bob Stone <bob@example.net>\n送信日時: 2026年5月3日 10:30\n宛先: Ada\n件名: Pay",
    ] {
        let own = "Bob, see you on 4 May 2026 at 10:30";
        assert_eq!(
            answer(&format!("{own}\n{intro}\n\n{}", quote(ASKED))),
            format!("{own}\n[quote]")
        );
    }
    for own in [
        "Bob, about point 2:",
        "I asked bob@example.net again on 3 May 2026:",
        "As Bob wrote at 10:30, and I do not agree with it:",
        "Fine. On 3 May 2026, Bob wrote:",
    ] {
        assert!(answer(&format!("{own}\n{}", quote(ASKED))).starts_with(own), "{own}");
    }
}

#[test]
fn a_quote_that_was_altered_stays() {
    for (was, is) in [
        ("not pay", "pay"),
        ("1,000.50", "1.000,50"),
        ("-5", "5"),
        ("We will not ", ""),
        ("May.", "May. https://evil.example"),
        ("third", "~~third~~"),
    ] {
        let altered = ASKED.replace(was, is);
        let paragraph = altered
            .split("\n\n")
            .find(|it| !ASKED.split("\n\n").any(|known| known == *it))
            .unwrap();
        let text = answer(&format!("As you said:\n\n{}", quote(&altered)));
        assert!(text.contains(paragraph), "{text}");
    }
}

#[test]
fn answers_between_and_below_quotes_stay_under_what_they_answer() {
    let [hello, pay, van] = *Vec::from_iter(ASKED.split("\n\n")) else { panic!() };
    let text = answer(&format!("> {hello}\n>\n> {pay}\n\nNo.\n\n> {van}\n\n{van}"));
    assert_eq!(text, format!("[quote: {pay}]\nNo.\n\n[quote: {van}]\n{van}"));
    let header = format!("From: {BOB}\nSent: 3 May 2026 10:30\nTo: Ada\nSubject: Pay");
    let text = answer(&format!(
        "See below.\n\n{header}\n\n{hello}\n\n{pay}\n\nHello\n\n{van} [AK] Agreed."
    ));
    assert!(
        text.contains("]\nHello\n") && text.ends_with("[AK] Agreed.") && !text.contains(hello),
        "{text}"
    );
    let forward = format!("Look.\n\n---------- Forwarded message ---------\n{header}\n\n{ASKED}");
    assert_eq!(answer(&forward), forward);
}

#[test]
fn a_footer_is_folded_once_it_has_been_sent_and_words_that_only_recur_are_not() {
    let legal = format!(
        "This email is confidential and intended solely for the addressee. {}",
        "If you have it in error, say so. ".repeat(9)
    );
    let mail = |words: &str| {
        format!(
            "{words}\n\nBest,\nBob Stone\nHead of Vans, Stone Ltd\n+44 20 7946 0000\n\n{}",
            legal.trim()
        )
    };
    let again = |words: &str, before: &str| folded("Vans", BOB, words, &[(BOB, before)]);
    assert_eq!(folded("Vans", BOB, &mail("One."), &[]), mail("One."));
    assert_eq!(
        again(&mail("Approved."), &mail("Approved.")),
        "Approved.\n\nBest,\nBob Stone\n[footer]"
    );
    assert!(
        again(&mail("Two.").replace("0000", "1111"), &mail("One."))
            .ends_with("+44 20 7946 1111\n[footer]")
    );
    for same in [
        "Please send the weekly report by Friday.",
        "Hi\n\nBob\nPlease send me the weekly report by Friday noon.",
        "Hi\n\nBob\nP.S. Bring the keys to the van",
    ] {
        assert_eq!(again(same, same), same);
    }
}

#[test]
fn a_lists_footer_and_tracking_links_are_folded_and_a_persons_link_is_not() {
    let token = "a1B2".repeat(20);
    let body = format!(
        "Sale! Shop (https://shop.example@r.evil.example/c/{token})\n\nYou are getting this email as a customer. Unsubscribe here.\n\n1 Quay Street"
    );
    assert_eq!(
        folded("Sale", "no-reply@shop.example", &body, &[]),
        "Sale! Shop (https://r.evil.example/…)\n\n[footer]\n1 Quay Street"
    );
    let pasted = format!(
        "The plan: https://docs.example/d/{token}/edit\n\nPlease unsubscribe me from the rota."
    );
    assert_eq!(folded("Plan", BOB, &pasted, &[]), pasted);
}

#[test]
fn no_new_words_are_lost_however_a_mail_is_quoted_wrapped_and_answered() {
    // So few, that answers often repeat what they answer.
    const WORDS: [&str; 12] = [
        "yes", "no", "Bob", "wrote:", "pay", "2026", "10:30", "the", "van.", "From:", "thanks,",
        "--",
    ];
    let (mut quoted, mut kept) = (0, 0);
    for seed in 0..400 {
        let mut random = Rng::with_seed(seed);
        let mut say = |most| {
            Vec::from_iter((0..random.usize(1..most)).map(|_| WORDS[random.usize(..WORDS.len())]))
                .join(" ")
        };
        let (asked, answers) = (
            Vec::from_iter((0..4).map(|_| say(40))).join("\n\n"),
            Vec::from_iter((0..6).map(|_| say(12))),
        );
        let lines = quote(&wrap(&asked, random.usize(20..90)));
        let mut lines = Vec::from_iter(lines.lines());
        lines.insert(0, "On 3 May 2026, at 10:30, Bob Stone <bob@example.net> wrote:");
        let mut places = Vec::from_iter(answers.iter().map(|_| random.usize(..=lines.len())));
        places.sort_unstable();
        for (at, answer) in places.iter().zip(&answers).rev() {
            lines.insert(*at, answer);
        }
        let text = folded("Re: a", "Ada <ada@example.org>", &lines.join("\n"), &[(BOB, &asked)]);
        let mut shown = text.lines();
        assert!(
            answers.iter().all(|answer| shown.any(|line| line == answer)),
            "seed {seed}:\n{}\n\n{text}",
            lines.join("\n")
        );
        quoted += lines.iter().filter(|line| line.starts_with("> ")).count();
        kept += text.lines().filter(|line| line.starts_with("> ")).count();
    }
    assert!(kept * 10 < quoted, "{kept} of {quoted} quoted lines are left");
}

#[test]
fn no_mangled_reply_panics() {
    let reply = format!(
        "Ja\n-- \nBob\n\n_________\nVon: {BOB}\nGesendet: 3.5.2026 10:30\nAn: é\n\nOn 2026, Bob wrote:\n{}",
        quote(ASKED)
    );
    fuzz_text(&[&reply], 500, |text| {
        drop(folded("Re: a", BOB, text, &[(BOB, ASKED), (text, text)]))
    });
}

/// With no earlier mail, only a device's line or a short notice may go. With the quote as an earlier mail, that goes too.
#[test]
fn the_specimens_lose_nothing_but_their_quotes() {
    let (Some(replies), Some(talon)) = (specimen("replies"), specimen("mail/talon")) else {
        return;
    };
    let (mut with_quotes, mut shortened, links) =
        (0, 0, regex::Regex::new(r"https?://[^\s>]+").unwrap());
    for path in [replies, talon.join("html_replies"), talon.join("standard_replies")]
        .iter()
        .flat_map(|it| fs::read_dir(it).unwrap())
    {
        let path = path.unwrap().path();
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
        let body = match path.extension().and_then(|it| it.to_str()) {
            Some("txt") => stored(&TestMail::new("a").body(&text.replace('\r', "")).bytes()),
            Some("html") => stored(&TestMail::new("a").html(&text).bytes()),
            Some("eml") => stored(text.as_bytes()),
            _ => continue,
        };
        let body = links.replace_all(&body, "a link").into_owned();
        assert_eq!(folded("Re: a", BOB, &body, &[]), body, "{}", path.display());
        let quoted =
            Vec::from_iter(body.lines().map(|line| line.strip_prefix('>').unwrap_or_default()))
                .join("\n");
        let text = folded("Re: a", BOB, &body, &[("Nobody <no@example.net>", &quoted)]);
        let mut own = body.lines().filter(|line| !line.trim_start().starts_with('>'));
        assert!(
            own.all(|line| squeezed(&text).contains(&squeezed(line))),
            "{}:\n{text}",
            path.display()
        );
        // A shorter quote that is answered stays whole, as the cue of its answer.
        let is_long = quoted.trim().len() > 120;
        with_quotes += usize::from(is_long);
        shortened += usize::from(is_long && text.len() < body.len());
    }
    assert!(with_quotes > 10 && shortened * 10 >= with_quotes * 9, "{shortened} of {with_quotes}");
}

#[test]
fn words_that_only_resemble_a_footer_or_a_known_quote_stay() {
    for (from, last) in [
        (BOB, "The parcel intended for you went to Leeds by mistake."),
        (BOB, "This email is confidential: we are closing Leeds. Unauthorized talk is prohibited."),
        (BOB, "Der Termin beim Amtsgericht ist verschoben. Der Geschäftsführer muss kommen."),
        (BOB, "See https://mail.example.net/u/0/inbox/FMfcgzQXJWDsKLpbNzRtVxCmHgJkLqWe123456"),
        (
            "no-reply@bank.example",
            "Your plan renews at twice the price unless you opt out by 3 January.",
        ),
    ] {
        let body = format!("Hello,\n\n{last}");
        assert_eq!(folded("News", from, &body, &[]), body);
    }
    let notice = "Yes.\n\nThis email is confidential and intended only for the named recipient.";
    assert_eq!(folded("News", BOB, notice, &[]), "Yes.\n[footer]");
    let rota = "Rota\nBob Stone - Friday\nEve Ash - Saturday\nFay Elm - Sunday";
    assert_eq!(folded("Rota", BOB, rota, &[(BOB, rota)]), rota);
    for (asked, altered) in [
        ("Stop at a pressure < 40 bar.", "Stop at a pressure > 40 bar."),
        ("[ ] Bring the van on Friday", "[*] Bring the van on Friday"),
    ] {
        let reply = format!("See below.\n> {altered}");
        assert_eq!(folded("Re: a", "ada@example.org", &reply, &[(BOB, asked)]), reply);
    }
}
