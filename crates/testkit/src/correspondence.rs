//! Mail and its replies, as the usual programs write them.

use jiff::Timestamp;

use crate::TestMail;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Client {
    Gmail,
    Outlook,
    Apple,
    /// In plain text, wrapped at 72.
    Thunderbird,
    /// The same, with no marks before a quote, and in German.
    PlainOutlook,
}

impl Client {
    pub const ALL: [Self; 5] =
        [Self::Gmail, Self::Outlook, Self::Apple, Self::Thunderbird, Self::PlainOutlook];
}

#[derive(Debug, Clone)]
pub struct Person {
    pub name: &'static str,
    pub address: &'static str,
    pub client: Client,
    /// Paragraphs that end each of their mails.
    pub footer: Vec<String>,
}

impl Person {
    pub fn header(&self) -> String {
        format!("{} <{}>", self.name, self.address)
    }
}

#[derive(Debug, Clone)]
pub struct Letter {
    pub from: Person,
    pub to: Person,
    pub subject: String,
    pub date: Timestamp,
    /// The ids of those before it in its thread, and then its own.
    ids: Vec<String>,
    plain: String,
    html: String,
}

impl Letter {
    /// `words` are paragraphs with a blank line between them.
    pub fn new(from: &Person, to: &Person, subject: &str, date: Timestamp, words: &str) -> Self {
        let paragraphs = || words.split("\n\n").chain(from.footer.iter().map(String::as_str));
        let html = |paragraph: &str| match (from.client, escape(paragraph).replace('\n', "<br>")) {
            (Client::Outlook, text) => format!(
                "<p class=MsoNormal>{text}<o:p></o:p></p><p class=MsoNormal><o:p>&nbsp;</o:p></p>"
            ),
            (_, text) => format!("<div>{text}</div><div><br></div>"),
        };
        Self {
            ids: vec![format!("<{}.{}>", date.as_second(), from.address)],
            plain: Vec::from_iter(paragraphs().map(|paragraph| wrap(paragraph, 72))).join("\n\n"),
            html: paragraphs().map(html).collect(),
            from: from.clone(),
            to: to.clone(),
            subject: subject.into(),
            date,
        }
    }

    /// With all of this letter quoted below the words.
    pub fn reply(&self, from: &Person, date: Timestamp, words: &str) -> Self {
        let subject = format!("Re: {}", self.subject.trim_start_matches("Re: "));
        let Self { plain, html, ids, .. } = Self::new(from, &self.from, &subject, date, words);
        let (sender, time) = (self.from.header(), |format| self.date.strftime(format).to_string());
        let fields = |names: [&str; 4], sent| {
            let values = [sender.clone(), time(sent), self.to.header(), self.subject.clone()];
            Vec::from_iter(names.iter().zip(values).map(|(name, value)| format!("{name}: {value}")))
                .join("\n")
        };
        let marked = |intro: String| (wrap(&intro, 72), quote(&self.plain), escape(&intro));
        let (intro, quoted, html_intro) = match from.client {
            Client::Gmail => {
                marked(format!("On {} {sender} wrote:", time("%a, %b %-d, %Y at %-I:%M\u{202f}%p")))
            }
            Client::Apple => marked(format!("On {}, {sender} wrote:", time("%-d %b %Y, at %H:%M"))),
            Client::Thunderbird => marked(format!(
                "Le {}, {} a écrit\u{a0}:",
                time("%d/%m/%Y à %H:%M"),
                self.from.name
            )),
            Client::Outlook => {
                let fields = fields(["From", "Sent", "To", "Subject"], "%A, %B %-d, %Y %-I:%M %p");
                (
                    format!("{}\n{fields}\n", "_".repeat(32)),
                    self.plain.clone(),
                    escape(&fields).replace('\n', "<br>"),
                )
            }
            Client::PlainOutlook => {
                let fields = fields(["Von", "Gesendet", "An", "Betreff"], "%d.%m.%Y %H:%M");
                (
                    format!("-----Ursprüngliche Nachricht-----\n{fields}\n"),
                    self.plain.clone(),
                    escape(&fields).replace('\n', "<br>"),
                )
            }
        };
        let earlier = &self.html;
        let html = match from.client {
            Client::Apple => format!(
                "{html}<blockquote type=cite><div>{html_intro}</div><br><div>{earlier}</div></blockquote>"
            ),
            Client::Outlook | Client::PlainOutlook => format!(
                "{html}<div style='border-top:solid #E1E1E1 1.0pt'><p>{html_intro}</p></div>{earlier}"
            ),
            _ => format!(
                "{html}<div class=gmail_quote><div class=gmail_attr>{html_intro}<br></div><blockquote>{earlier}</blockquote></div>"
            ),
        };
        let (plain, ids) =
            (format!("{plain}\n\n{intro}\n{quoted}"), [self.ids.clone(), ids].concat());
        Self { from: from.clone(), to: self.from.clone(), subject, date, ids, plain, html }
    }

    /// The same as a forward, which Gmail keeps in the thread.
    pub fn forward(&self, from: &Person, to: &Person, date: Timestamp, words: &str) -> Self {
        Self {
            subject: format!("Fwd: {}", self.subject),
            to: to.clone(),
            ..self.reply(from, date, words)
        }
    }

    pub fn plain(&self) -> &str {
        &self.plain
    }

    pub fn mail(&self) -> TestMail {
        let (own, earlier) = self.ids.split_last().unwrap();
        let mut mail = TestMail::new(&self.subject)
            .from(&self.from.header())
            .header("To", &self.to.header())
            .header("Date", &self.date.strftime("%a, %-d %b %Y %H:%M:%S +0000").to_string())
            .header("Message-ID", own);
        if let Some(parent) = earlier.last() {
            mail = mail.header("In-Reply-To", parent).header("References", &earlier.join("\n "));
        }
        match self.from.client {
            Client::Thunderbird | Client::PlainOutlook => mail.body(&self.plain),
            _ => mail.multipart(
                "alternative",
                &[
                    ("text/plain; charset=utf-8", &self.plain),
                    ("text/html; charset=utf-8", &self.html),
                ],
            ),
        }
    }
}

pub fn quote(text: &str) -> String {
    let line = |line: &str| {
        if line.is_empty() || line.starts_with('>') {
            format!(">{line}")
        } else {
            format!("> {line}")
        }
    };
    Vec::from_iter(text.lines().map(line)).join("\n")
}

/// Breaks each line between words.
pub fn wrap(text: &str, width: usize) -> String {
    let mut lines = Vec::new();
    for line in text.split('\n') {
        let mut current = String::new();
        for word in line.split(' ') {
            if !current.is_empty() && current.len() + word.len() >= width {
                lines.push(std::mem::take(&mut current));
            }
            current.extend([if current.is_empty() { "" } else { " " }, word]);
        }
        lines.push(current);
    }
    lines.join("\n")
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
