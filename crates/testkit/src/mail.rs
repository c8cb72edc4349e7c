//! Composes mail for tests.

use base64::prelude::{BASE64_STANDARD, Engine};

/// A plain mail from `ada@example.net` to `me@example.org`, until told otherwise.
#[derive(Debug, Clone)]
pub struct TestMail {
    headers: Vec<(String, String)>,
    body: String,
}

impl TestMail {
    /// Mails with different subjects differ in their id and body too.
    pub fn new(subject: &str) -> Self {
        let id = subject.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
        Self { headers: Vec::new(), body: format!("This is about {subject}.") }
            .header("From", "Ada <ada@example.net>")
            .header("To", "me@example.org")
            .header("Subject", subject)
            .header("Date", "Sat, 14 Mar 2026 09:00:00 +0000")
            .header("Message-ID", &format!("<{id}@example.net>"))
            .header("Content-Type", "text/plain; charset=utf-8")
    }

    /// Replaces the header of this name, or adds it.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(existing, _)| !existing.eq_ignore_ascii_case(name));
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Adds a header above all others, as a receiving server does.
    pub fn stamp(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(0, (name.to_owned(), value.to_owned()));
        self
    }

    pub fn from(self, sender: &str) -> Self {
        self.header("From", sender)
    }

    pub fn body(self, body: &str) -> Self {
        Self { body: body.to_owned(), ..self }
    }

    pub fn html(self, html: &str) -> Self {
        self.header("Content-Type", "text/html; charset=utf-8").body(html)
    }

    /// Makes it `multipart/<kind>`, of parts that are each a content type and a body.
    pub fn multipart(self, kind: &str, parts: &[(&str, &str)]) -> Self {
        let part =
            |(media, body): &(&str, &str)| format!("--{kind}\nContent-Type: {media}\n\n{body}\n");
        let body = format!("{}--{kind}--", parts.iter().map(part).collect::<String>());
        self.header("Content-Type", &format!("multipart/{kind}; boundary={kind}")).body(&body)
    }

    /// Puts files after its body, with no type to know them by.
    pub fn attach(mut self, files: &[(&str, &[u8])]) -> Self {
        let own = self
            .headers
            .iter()
            .position(|(name, _)| name == "Content-Type")
            .map(|at| self.headers.remove(at).1);
        let file = |(name, bytes): &(&str, &[u8])| {
            let lines = Vec::from_iter(bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line)));
            (
                format!(
                    "application/octet-stream; name=\"{name}\"\nContent-Transfer-Encoding: base64"
                ),
                lines.join("\n"),
            )
        };
        let parts = Vec::from_iter(
            own.map(|own| (own, self.body.clone())).into_iter().chain(files.iter().map(file)),
        );
        self.multipart(
            "mixed",
            &Vec::from_iter(parts.iter().map(|(kind, body)| (&**kind, &**body))),
        )
    }

    /// The mail as it travels, with CRLF line ends.
    pub fn bytes(&self) -> Vec<u8> {
        let headers: String =
            self.headers.iter().map(|(n, value)| format!("{n}: {value}\n")).collect();
        format!("{headers}\n{}\n", self.body).replace('\n', "\r\n").into_bytes()
    }
}
