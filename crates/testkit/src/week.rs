//! A made-up week of a small company's mail, from a seed, with the answers to some questions about it.

use std::time::{Duration, SystemTime};

use fastrand::Rng;
use jiff::Timestamp;
use tidings_core::time;

use crate::{
    Dovecot, TestMail,
    correspondence::{Client, Letter, Person},
    documents,
};

pub const LONG_THREAD: &str = "Lease of the harbour workshop";
const LEGAL: &str = "This e-mail and any attachments are confidential and may be legally privileged. It is intended solely for the \
    addressee. If you have received it in error, please notify the sender immediately and delete it from your system. Any \
    unauthorised use, copying or distribution is prohibited. We accept no liability for damage caused by any virus.";

const OPENINGS: [&str; 8] = [
    "I have looked at",
    "Could you please confirm",
    "We still need a decision on",
    "Thanks for sending over",
    "There is a small problem with",
    "The client has asked about",
    "I will have an update on",
    "Let me know what you think of",
];
const MATTERS: [&str; 12] = [
    "the revised quote",
    "the delivery schedule",
    "the insurance certificate",
    "the floor plan",
    "the spring catalogue",
    "the timber order",
    "the second payment",
    "the site visit",
    "the paint samples",
    "the van hire",
    "the tax return",
    "the new website",
];
const ENDINGS: [&str; 8] = [
    "before the end of the week.",
    "when you have a moment.",
    "so that we can go ahead.",
    "as we discussed on the phone.",
    "by Thursday at the latest.",
    "because the price has changed.",
    "and it looks fine to me.",
    "ahead of our meeting.",
];

pub struct Sent {
    pub mailbox: &'static str,
    pub date: Timestamp,
    pub subject: String,
    /// Its subject, sender, date and text, with nothing else.
    pub bare: String,
    /// What its writer has newly written.
    pub words: String,
    pub kind: Kind,
    bytes: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Plain,
    Opening,
    Reply,
    Forward,
    Automated,
}

pub struct Week {
    /// In order of time.
    pub mails: Vec<Sent>,
    /// The subjects of the threads in which the last word is someone else's.
    pub waiting: Vec<String>,
    /// The amounts on the invoices, which are in PDFs.
    pub amounts: Vec<String>,
}

struct Writer {
    random: Rng,
    week: Week,
    clock: Timestamp,
    me: Person,
    others: Vec<Person>,
}

impl Week {
    /// It ends before `now`.
    pub fn new(seed: u64, now: Timestamp) -> Self {
        let person =
            |(name, address, client, title): (&'static str, &'static str, Client, &str)| {
                let signature = format!(
                    "Kind regards,\n{name}\n{title}\nTel. +44 20 7946 0{}\nwww.{}",
                    100 + name.len(),
                    &address[address.find('@').unwrap() + 1..]
                );
                let legal = (client == Client::Outlook).then(|| LEGAL.to_owned());
                Person {
                    name,
                    address,
                    client,
                    footer: [signature].into_iter().chain(legal).collect(),
                }
            };
        let others = [
            (
                "Priya Raman",
                "priya@harbourlets.example",
                Client::Outlook,
                "Lettings Manager, Harbour Lets",
            ),
            ("Tom Okafor", "tom@okafor.example", Client::Apple, "Okafor & Sons Timber"),
            (
                "Lena Vogt",
                "lena.vogt@holzwerk.example",
                Client::PlainOutlook,
                "Einkauf, Holzwerk GmbH",
            ),
            ("Marc Dubois", "marc@atelier.example", Client::Thunderbird, "Atelier Dubois"),
            ("Sara Lindqvist", "sara@northlaw.example", Client::Outlook, "Partner, North Law LLP"),
            ("Diego Ruiz", "diego@ruiz.example", Client::Gmail, "Ruiz Design Studio"),
        ];
        let mut writer = Writer {
            random: Rng::with_seed(seed),
            week: Self { mails: Vec::new(), waiting: Vec::new(), amounts: Vec::new() },
            clock: time::before(now, Duration::from_hours(7 * 24)),
            me: person(("Maya Chen", Dovecot::USERNAME, Client::Gmail, "Director, Chen Joinery")),
            others: others.map(person).into(),
        };
        (0..20).for_each(|number| writer.plain(number));
        writer.thread(LONG_THREAD, 12);
        for (number, matter) in
            MATTERS.iter().chain(&["the summer party", "the fire drill"]).enumerate()
        {
            writer.thread(&format!("About {matter}"), 2 + number % 4);
            (0..5).for_each(|more| writer.automated(number * 5 + more));
        }
        writer.week
    }

    pub fn deliver(&self, dovecot: &Dovecot) {
        for Sent { mailbox, date, bytes, .. } in &self.mails {
            dovecot.deliver_at(mailbox, SystemTime::try_from(*date).unwrap(), [bytes.clone()]);
        }
    }
}

impl Writer {
    fn sentences(&mut self, count: usize) -> String {
        let mut pick = |all: &[&'static str]| all[self.random.usize(..all.len())];
        Vec::from_iter(
            (0..count).map(|_| [pick(&OPENINGS), pick(&MATTERS), pick(&ENDINGS)].join(" ")),
        )
        .join(" ")
    }

    fn later(&mut self) -> Timestamp {
        self.clock = time::after(self.clock, Duration::from_mins(self.random.u64(20..90)));
        self.clock
    }

    fn add(&mut self, letter: &Letter, mail: TestMail, words: &str, kind: Kind) {
        let Letter { from, subject, date, .. } = letter;
        let bare = format!(
            "{subject}\n{}\n{}\n{}\n\n",
            from.header(),
            date.strftime("%a, %-d %b %Y %H:%M:%S +0000"),
            letter.plain()
        );
        let mailbox = if from.address == self.me.address { "Postausgang" } else { "INBOX" };
        self.week.mails.push(Sent {
            mailbox,
            date: *date,
            subject: subject.clone(),
            bare,
            words: words.into(),
            kind,
            bytes: mail.bytes(),
        });
    }

    /// Notes that have been dealt with, so that they wait for nobody.
    fn plain(&mut self, number: usize) {
        let from = Person {
            client: Client::Thunderbird,
            footer: Vec::new(),
            ..self.others[number % 6].clone()
        };
        let words = format!(
            "Hi Maya,\n\n{}\n\n{}\n\nThanks,\n{}",
            self.sentences(2 + number % 3),
            self.sentences(2),
            &from.name[..from.name.find(' ').unwrap()]
        );
        let date = self.later();
        let letter = Letter::new(
            &from,
            &self.me,
            &format!("Note {number} on {}", MATTERS[number % 12]),
            date,
            &words,
        );
        self.add(&letter, letter.mail(), &words, Kind::Plain);
    }

    fn thread(&mut self, subject: &str, length: usize) {
        let other = if subject == LONG_THREAD { 0 } else { self.random.usize(..6) };
        let (other, words, date) = (self.others[other].clone(), self.sentences(3), self.later());
        let mut letter = Letter::new(&other, &self.me, subject, date, &words);
        let terms = documents::docx([
            "Terms",
            "Either side may end the lease with a notice of ninety days.",
        ]);
        let mail = if subject == LONG_THREAD {
            letter.mail().attach(&[("Lease terms.docx", &terms)])
        } else {
            letter.mail()
        };
        self.add(&letter, mail, &words, Kind::Opening);
        for turn in 1..length {
            let from = if turn % 2 == 1 { self.me.clone() } else { other.clone() };
            let (words, date) = (self.sentences(1 + turn % 2), self.later());
            letter = letter.reply(&from, date, &words);
            // Some programs leave it out.
            let mail =
                if turn == 2 { letter.mail().header("References", "") } else { letter.mail() };
            self.add(&letter, mail, &words, Kind::Reply);
        }
        if length == 4 {
            let (me, date) = (self.me.clone(), self.later());
            let forward = letter.forward(&me, &self.others[4], date, "For your information.");
            self.add(&forward, forward.mail(), &words, Kind::Forward);
        }
        self.week.waiting.extend((length % 2 == 1).then(|| subject.to_owned()));
    }

    fn automated(&mut self, number: usize) {
        let from = Person {
            name: "Trade Weekly",
            address: "no-reply@trade.example",
            client: Client::Gmail,
            footer: Vec::new(),
        };
        let (words, date) = (self.sentences(1), self.later());
        if number.is_multiple_of(9) {
            let amount = format!("{}.{:02}", self.random.u32(100..999), self.random.u32(..100));
            let invoice = documents::pdf([format!(
                "Invoice {number} for the goods that were delivered. Total due: {amount} EUR"
            )]);
            let letter = Letter::new(&from, &self.me, &format!("Invoice {number}"), date, &words);
            self.week.amounts.push(amount);
            return self.add(
                &letter,
                letter.mail().attach(&[("invoice.pdf", &invoice)]),
                &words,
                Kind::Automated,
            );
        }
        let mut random = self.random.fork();
        let mut link = |text: &str| {
            let token = String::from_iter((0..140).map(|_| random.alphanumeric()));
            format!("<a href='https://click.trade.example/ls/click?upn={token}'>{text}</a>")
        };
        let mut html = format!("<p>{words}</p>");
        for _ in 0..number % 4 {
            html += &format!("<p>{} {}</p>", self.sentences(2), link("Read more"));
        }
        html += &format!(
            "<p>You are receiving this email because you have an account with us. {} or {}.</p><p>1 Quay Street, Bristol</p>",
            link("Unsubscribe"),
            link("change your settings")
        );
        let letter =
            Letter::new(&from, &self.me, &format!("Trade news, issue {number}"), date, &words);
        let mail =
            letter.mail().header("List-Unsubscribe", "<https://trade.example/leave>").html(&html);
        self.add(&letter, mail, &words, Kind::Automated);
    }
}
