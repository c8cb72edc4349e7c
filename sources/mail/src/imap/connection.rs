//! Commands and replies, each with a deadline and a size limit.
//!
//! `imap-proto` parses the replies. The client built on it, `async-imap`, is not used: it traces
//! passwords, quotes mail in its errors, and has neither deadlines nor a size limit to set.

use std::{fmt::Display, io, time::Duration};

use imap_proto::{Capability, MailboxDatum, Outcome, Response, Status};
use tidings_core::{SourceError, limits::INPUT_BYTES, text};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::{Instant, timeout_at},
};
use tokio_rustls::client::TlsStream;

use crate::excerpt;

/// For the whole reply to a command. The sizes that servers state for mail can be estimates.
const REPLY_BYTES: usize = 2 * INPUT_BYTES;

/// How many timeouts a reply may take in all, however steadily it trickles in.
const TIMEOUTS_PER_REPLY: u32 = 15;

const BUFFER_BYTES: usize = 64 << 10;

/// A refusal is an answer, after which the connection is still good.
pub(super) type Answer = Result<(), Refusal>;

/// The server's own words, fit to show.
pub(super) struct Refusal(pub String);

/// After a `SourceError` the connection is in an unknown state, and must be dropped.
pub(super) struct Connection<S = TlsStream<TcpStream>> {
    stream: BufReader<S>,
    /// `host:port`, for errors.
    peer: String,
    timeout: Duration,
    /// The number in the tag of the last command.
    commands: u64,
    /// What is left for the reply to the last command.
    bytes_left: usize,
    deadline: Instant,
    /// Why the server said it would hang up.
    farewell: Option<String>,
    /// What must not be quoted from the server.
    secrets: Vec<String>,
    /// Whether word of a mail has come, in any reply, since this was last cleared.
    pub announced: bool,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Connection<S> {
    pub(super) fn new(stream: S, peer: String, timeout: Duration) -> Self {
        Self {
            stream: BufReader::with_capacity(BUFFER_BYTES, stream),
            peer,
            timeout,
            commands: 0,
            bytes_left: REPLY_BYTES,
            deadline: Instant::now() + timeout * TIMEOUTS_PER_REPLY,
            farewell: None,
            secrets: Vec::new(),
            announced: false,
        }
    }

    /// Drops what was read ahead: bytes sent before a TLS handshake must not count after it.
    pub(super) fn into_stream(self) -> S {
        self.stream.into_inner()
    }

    /// Keeps these texts out of errors until the next call. Some servers repeat what they refuse.
    pub(super) fn conceal(&mut self, secrets: impl Into<Vec<String>>) {
        self.secrets = secrets.into();
    }

    /// Runs a command, and hands each untagged response to `each`.
    pub(super) async fn command(
        &mut self,
        command: &str,
        each: impl FnMut(Response<'_>) + Send,
    ) -> Result<Answer, SourceError> {
        self.begin(command).await?;
        self.finish(each).await
    }

    /// Runs a command that has no good reason to be refused.
    pub(super) async fn require(
        &mut self,
        command: &str,
        each: impl FnMut(Response<'_>) + Send,
    ) -> Result<(), SourceError> {
        let answer = self.command(command, each).await?;
        let verb = text::shorten(command, 40);
        answer.map_err(|Refusal(why)| self.failed(format!("refused {verb}: {why}")))
    }

    /// The names of the server's extensions, in upper case.
    pub(super) async fn capabilities(&mut self) -> Result<Vec<String>, SourceError> {
        let mut names = Vec::new();
        self.require("CAPABILITY", |response| {
            if let Response::Capabilities(capabilities) = response {
                names.extend(capabilities.iter().filter_map(|capability| match capability {
                    Capability::Atom(name) => Some(name.to_ascii_uppercase()),
                    _ => None,
                }));
            }
        })
        .await?;
        Ok(names)
    }

    /// Sends the first line of a command.
    pub(super) async fn begin(&mut self, command: &str) -> Result<(), SourceError> {
        self.commands += 1;
        self.bytes_left = REPLY_BYTES;
        self.deadline = Instant::now() + self.timeout * TIMEOUTS_PER_REPLY;
        self.send(&format!("t{} {command}", self.commands)).await
    }

    pub(super) async fn send(&mut self, line: &str) -> Result<(), SourceError> {
        let (line, limit) = (format!("{line}\r\n"), self.next_limit());
        let write = async {
            self.stream.write_all(line.as_bytes()).await?;
            self.stream.flush().await
        };
        let outcome = timeout_at(limit, write).await;
        outcome.map_err(|_| self.silent())?.map_err(|error| self.lost(error))
    }

    /// Waits for the server to ask for the rest of a command.
    pub(super) async fn invitation(&mut self) -> Result<Answer, SourceError> {
        loop {
            match self.receive(|_| {}).await? {
                Received::Untagged => {}
                Received::Invitation => return Ok(Ok(())),
                Received::End(answer) => return Ok(answer.and(Err(Refusal("OK".into())))),
            }
        }
    }

    /// Reads to the end of the last command's reply.
    pub(super) async fn finish(
        &mut self,
        mut each: impl FnMut(Response<'_>) + Send,
    ) -> Result<Answer, SourceError> {
        loop {
            if let Received::End(answer) = self.receive(&mut each).await? {
                return Ok(answer);
            }
        }
    }

    /// Reads one response, or returns `None` if none has begun by `time`.
    pub(super) async fn listen(&mut self, time: Instant) -> Result<Option<Received>, SourceError> {
        if Instant::now() >= time {
            return Ok(None);
        }
        match timeout_at(time, self.stream.fill_buf()).await {
            Err(_) => Ok(None),
            Ok(Err(error)) => Err(self.lost(error)),
            Ok(Ok(_)) => self.receive(|_| {}).await.map(Some),
        }
    }

    /// Reads one response, and hands it to `each` if it is untagged.
    pub(super) async fn receive(
        &mut self,
        each: impl FnOnce(Response<'_>) + Send,
    ) -> Result<Received, SourceError> {
        let frame = self.frame().await?;
        match Response::parse(&frame).map(|(_, response)| response) {
            Ok(Response::Continue(_)) => return Ok(Received::Invitation),
            Ok(Response::Done { tag, status, outcome }) => {
                if tag.0 != format!("t{}", self.commands) {
                    return Err(self.failed("answered a command that was not sent"));
                }
                let refusal = || Refusal(self.words(&outcome));
                return Ok(Received::End((status == Status::Ok).then_some(()).ok_or_else(refusal)));
            }
            Ok(response) => {
                match &response {
                    Response::MailboxData(MailboxDatum::Exists(_))
                    | Response::Expunge(_)
                    | Response::Fetch(..) => self.announced = true,
                    Response::Data { status: Status::Bye, outcome } => {
                        self.farewell = Some(self.words(outcome));
                    }
                    _ => {}
                }
                each(response);
            }
            // Servers volunteer responses of their own invention. Every caller checks that what
            // it asked for did come.
            Err(_) if frame.starts_with(b"* ") => {
                tracing::debug!(peer = self.peer, "skipped an IMAP response of an unknown kind");
            }
            Err(_) => return Err(self.failed("sent something that is not IMAP")),
        }
        Ok(Received::Untagged)
    }

    /// An error that opens with the server's name.
    pub(super) fn failed(&self, what: impl Display) -> SourceError {
        SourceError::Retry(format!("{} {what}", self.peer))
    }

    /// The bytes of one response: a line, and after each that ends in `{n}`, n bytes and a line.
    async fn frame(&mut self) -> Result<Vec<u8>, SourceError> {
        let mut frame = Vec::new();
        loop {
            let line = frame.len();
            while !frame[line..].ends_with(b"\n") {
                let to_line_end = |bytes: &[u8]| memchr::memchr(b'\n', bytes).map(|at| at + 1);
                self.read(&mut frame, |bytes| to_line_end(bytes).unwrap_or(bytes.len())).await?;
            }
            let Some(mut due) = literal_length(&frame[line..]) else { return Ok(frame) };
            if due > self.bytes_left {
                return Err(self.too_much());
            }
            while due > 0 {
                due -= self.read(&mut frame, |bytes| bytes.len().min(due)).await?;
            }
        }
    }

    /// Waits for bytes, and moves as many of them as `wanted` says to `frame`.
    async fn read(
        &mut self,
        frame: &mut Vec<u8>,
        wanted: impl FnOnce(&[u8]) -> usize,
    ) -> Result<usize, SourceError> {
        if self.stream.buffer().is_empty() {
            match timeout_at(self.next_limit(), self.stream.fill_buf()).await {
                Ok(Ok([])) => return Err(self.lost(io::ErrorKind::UnexpectedEof.into())),
                Ok(Ok(_)) => {}
                Ok(Err(error)) => return Err(self.lost(error)),
                Err(_) => return Err(self.silent()),
            }
        }
        let length = wanted(self.stream.buffer());
        self.bytes_left = self.bytes_left.checked_sub(length).ok_or_else(|| self.too_much())?;
        frame.extend_from_slice(&self.stream.buffer()[..length]);
        self.stream.consume(length);
        Ok(length)
    }

    fn words(&self, outcome: &Outcome<'_>) -> String {
        let said = outcome.information.as_deref().unwrap_or("no reason given").to_owned();
        excerpt(&self.secrets.iter().fold(said, |said, secret| said.replace(secret, "[hidden]")))
    }

    fn next_limit(&self) -> Instant {
        self.deadline.min(Instant::now() + self.timeout)
    }

    fn silent(&self) -> SourceError {
        let slow = Instant::now() >= self.deadline;
        let seconds = (self.timeout * if slow { TIMEOUTS_PER_REPLY } else { 1 }).as_secs();
        self.failed(format!("did not answer within {seconds} s"))
    }

    fn too_much(&self) -> SourceError {
        self.failed(format!("sent a reply of more than {} MiB", REPLY_BYTES >> 20))
    }

    fn lost(&self, error: io::Error) -> SourceError {
        match &self.farewell {
            Some(why) => self.failed(format!("closed the connection: {why}")),
            None if error.kind() == io::ErrorKind::UnexpectedEof => {
                self.failed("closed the connection")
            }
            None => self.failed(format!("was cut off: {error}")),
        }
    }
}

pub(super) enum Received {
    Untagged,
    Invitation,
    End(Answer),
}

/// ASCII text as an argument of a command.
pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

fn literal_length(line: &[u8]) -> Option<usize> {
    let rest = line.strip_suffix(b"}\r\n")?;
    str::from_utf8(&rest[memchr::memrchr(b'{', rest)? + 1..]).ok()?.parse().ok()
}
