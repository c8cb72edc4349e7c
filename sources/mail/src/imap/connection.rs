//! Commands and replies, each with a deadline and a size limit.
//!
//! `imap-proto` parses the replies. The client built on it, `async-imap`, is not used: it traces
//! passwords, quotes mail in its errors, and has neither deadlines nor a size limit to set.

use std::{fmt::Display, io, time::Duration};

use imap_proto::{Capability, MailboxDatum, Response};
use tidings_core::{SourceError, limits::INPUT_BYTES, text};
use tidings_io::{dial::Transport, transcript::note};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    time::{Instant, timeout_at},
};
use tokio_rustls::client::TlsStream;

use super::{refusal::Refusal, transcript};
use crate::excerpt;

/// For the whole reply to a command. The sizes that servers state for mail can be estimates.
const REPLY_BYTES: usize = 2 * INPUT_BYTES;

/// How many timeouts a reply may take in all, however steadily it trickles in.
const TIMEOUTS_PER_REPLY: u32 = 15;

const BUFFER_BYTES: usize = 64 << 10;

/// A refusal is an answer, after which the connection is still good.
pub(super) type Answer = Result<(), Refusal>;

pub(super) struct Connection<S = TlsStream<Box<dyn Transport>>> {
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
    /// Whether a reply has not been read to its end. If an error left it so, the connection must be dropped.
    pub is_mid_reply: bool,
    /// Whether the last reply had a response that could not be read.
    pub has_skipped: bool,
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
            is_mid_reply: false,
            has_skipped: false,
        }
    }

    /// Drops what was read ahead: bytes sent before a TLS handshake must not count after it.
    pub(super) fn into_stream(self) -> S {
        self.stream.into_inner()
    }

    /// Keeps these texts out of errors until the next call. Some servers repeat what they refuse.
    pub(super) fn conceal(&mut self, secrets: impl Into<Vec<String>>) {
        self.secrets = secrets.into();
        note(|transcript| self.secrets.iter().for_each(|secret| transcript.withhold(secret)));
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
        answer.map_err(|refusal| self.refused(&format!("refused {verb}"), refusal))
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
        (self.bytes_left, self.is_mid_reply, self.has_skipped) = (REPLY_BYTES, true, false);
        self.deadline = Instant::now() + self.timeout * TIMEOUTS_PER_REPLY;
        self.send(&format!("t{} {command}", self.commands)).await
    }

    pub(super) async fn send(&mut self, line: &str) -> Result<(), SourceError> {
        note(|open| transcript::sent(open, line, !self.secrets.is_empty()));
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
        let mut frame = self.frame().await?;
        note(|open| transcript::received(open, &frame));
        if !frame.starts_with(b"* ") {
            return self.conclusion(&String::from_utf8_lossy(&frame));
        }
        let is_one_line = memchr::memchr(b'\n', &frame) == Some(frame.len() - 1);
        if is_one_line {
            // Servers word their remarks in any charset, and leave blanks at the end.
            if !(frame.is_ascii() && frame.ends_with(b")\r\n")) && Response::parse(&frame).is_err()
            {
                let plain = frame
                    .trim_ascii_end()
                    .iter()
                    .map(|&byte| if byte.is_ascii() { byte } else { b'?' });
                frame = plain.chain(*b"\r\n").collect();
            }
            if let Some(why) = frame.strip_prefix(b"* BYE") {
                self.farewell = Some(self.words(&String::from_utf8_lossy(why)));
            }
        }
        match Response::parse(&frame) {
            Ok((_, response)) => {
                self.announced |= matches!(
                    response,
                    Response::MailboxData(MailboxDatum::Exists(_))
                        | Response::Expunge(_)
                        | Response::Fetch(..)
                );
                each(response);
            }
            // Servers volunteer responses of their own invention. Every caller checks that what
            // it asked for did come.
            Err(_) => {
                self.has_skipped = true;
                tracing::debug!(peer = self.peer, "skipped an IMAP response of an unknown kind");
            }
        }
        Ok(Received::Untagged)
    }

    /// Reads a line that is not untagged by its first two words alone, whatever follows them.
    fn conclusion(&mut self, line: &str) -> Result<Received, SourceError> {
        let mut words = line.trim_end().splitn(3, ' ');
        let [tag, status, said] = [(); 3].map(|()| words.next().unwrap_or_default());
        let answer = match (tag, &*status.to_ascii_uppercase()) {
            ("", "") => return Ok(Received::Untagged),
            _ if tag.starts_with('+') => return Ok(Received::Invitation),
            (_, "OK") => Ok(()),
            (_, "NO" | "BAD") => Err(Refusal(self.words(said))),
            _ => return Err(self.failed("sent something that is not IMAP")),
        };
        if tag != format!("t{}", self.commands) {
            return Err(self.failed("answered a command that was not sent"));
        }
        self.is_mid_reply = false;
        Ok(Received::End(answer))
    }

    /// Frees its place among the account's connections.
    pub(super) async fn hang_up(&mut self) {
        if let Ok(Err(error)) =
            timeout_at(Instant::now() + Duration::from_secs(1), self.stream.shutdown()).await
        {
            tracing::debug!(%error, "could not close an IMAP connection");
        }
    }

    pub(super) fn refused(&self, what: &str, refusal: Refusal) -> SourceError {
        refusal.into_retry(&format!("{} {what}", self.peer))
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

    fn words(&self, said: &str) -> String {
        let said =
            Some(said.trim()).filter(|it| !it.is_empty()).unwrap_or("no reason given").to_owned();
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
            Some(why) => self.refused("closed the connection", Refusal(why.clone())),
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
