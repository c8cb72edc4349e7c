//! What a subject's prefixes say.

const REPLIES: [&str; 16] = [
    "re",
    "aw",
    "sv",
    "antw",
    "odp",
    "r",
    "rif",
    "res",
    "ynt",
    "vá",
    "atb",
    "ответ",
    "отв",
    "回复",
    "答复",
    "回覆",
];
const FORWARDS: [&str; 19] = [
    "fwd",
    "fw",
    "wg",
    "tr",
    "rv",
    "enc",
    "i",
    "vs",
    "vb",
    "vl",
    "doorst",
    "pd",
    "ilt",
    "fs",
    "пересл",
    "转发",
    "轉寄",
    "転送",
    "전달",
];

pub struct Subject<'a> {
    /// Without its prefixes.
    pub topic: &'a str,
    /// Each by the first of them.
    pub is_reply: bool,
    pub is_forward: bool,
}

impl<'a> Subject<'a> {
    pub fn of(subject: &'a str) -> Self {
        let mut read = Self { topic: subject.trim(), is_reply: false, is_forward: false };
        while let Some((before, topic)) = read.topic.split_once([':', '：']) {
            // A list or a gateway may put its tag first, and a program may count the replies.
            let prefix = before
                .strip_prefix('[')
                .and_then(|it| it.split_once(']'))
                .map_or(before, |it| it.1);
            let prefix = prefix.trim_matches(|it: char| !it.is_alphabetic()).to_lowercase();
            let kinds = (REPLIES.contains(&&*prefix), FORWARDS.contains(&&*prefix));
            match (kinds, read.is_reply || read.is_forward) {
                ((false, false), _) => break,
                (_, false) => (read.is_reply, read.is_forward) = kinds,
                _ => {}
            }
            read.topic = topic.trim_start();
        }
        read
    }
}
