//! What a message says: its text with the targets of its links, and the name of what is attached.

use grammers_tl_types::{
    enums::{
        Document, DocumentAttribute, MessageEntity, MessageMedia, PageBlock, PageCaption,
        PageListItem, PageListOrderedItem, PageTableCell, PageTableRow, Poll, RichMessage,
        RichText, TextWithEntities, TodoList,
    },
    types,
};
use tidings_chat::{Attachment, pieces::lines};
use tidings_core::text::with_links;

pub(crate) fn of(message: &types::Message) -> (Option<Attachment>, String) {
    let links = message.entities.iter().flatten().filter_map(|entity| match entity {
        MessageEntity::TextUrl(link) => {
            Some((usize::try_from(link.offset.checked_add(link.length)?).ok()?, link.url.as_str()))
        }
        _ => None,
    });
    let rich = message.rich_message.as_ref().map(|RichMessage::Message(it)| {
        lines(
            [blocks(&it.blocks)]
                .into_iter()
                .chain(it.part.then(|| "[The rest is in Telegram]".into())),
        )
    });
    let text = rich.unwrap_or_else(|| with_links(&message.message, links));
    let text = lines(message.media.iter().filter_map(heading).chain([text]));
    let nothing = text.is_empty().then(|| Attachment::Other("Unsupported message".into()));
    (message.media.as_ref().and_then(attachment).or(nothing), text)
}

fn attachment(media: &MessageMedia) -> Option<Attachment> {
    let kind = match media {
        MessageMedia::Empty | MessageMedia::WebPage(_) => return None,
        MessageMedia::Photo(_) => return Some(Attachment::Photo),
        MessageMedia::Document(file) if file.voice => "Voice message",
        MessageMedia::Document(file) if file.video || file.round => "Video",
        MessageMedia::Document(file) => return Some(document(file)),
        MessageMedia::Geo(_) | MessageMedia::GeoLive(_) | MessageMedia::Venue(_) => "Location",
        MessageMedia::Contact(_) => "Contact",
        MessageMedia::Poll(_) => "Poll",
        MessageMedia::ToDo(_) => "Checklist",
        MessageMedia::Dice(_) => "Dice",
        MessageMedia::Story(_) => "Story",
        _ => "Unsupported message",
    };
    Some(Attachment::Other(kind.into()))
}

fn document(file: &types::MessageMediaDocument) -> Attachment {
    let Some(Document::Document(file)) = &file.document else {
        return Attachment::File(String::new());
    };
    let mut name = String::new();
    for attribute in &file.attributes {
        match attribute {
            DocumentAttribute::Sticker(sticker) => return Attachment::Sticker(sticker.alt.clone()),
            DocumentAttribute::Filename(given) => name.clone_from(&given.file_name),
            _ => {}
        }
    }
    Attachment::File(name)
}

/// The words that are part of an attachment.
fn heading(media: &MessageMedia) -> Option<String> {
    let TextWithEntities::Entities(words) = match media {
        MessageMedia::Poll(it) => match &it.poll {
            Poll::Poll(poll) => &poll.question,
        },
        MessageMedia::ToDo(it) => match &it.todo {
            TodoList::List(list) => &list.title,
        },
        MessageMedia::Venue(it) => return Some(lines([it.title.clone(), it.address.clone()])),
        _ => return None,
    };
    Some(words.text.clone())
}

/// Matches any of many variants, each of a type of its own, that only wrap a field `text`.
macro_rules! unwrapping {
    ($value:expr, $kind:ident: $($wrapper:ident)+; $($rest:tt)+) => {
        match $value {
            $($kind::$wrapper(it) => words(&it.text),)+
            $($rest)+
        }
    };
}

fn blocks(blocks: &[PageBlock]) -> String {
    lines(blocks.iter().map(block))
}

fn block(block: &PageBlock) -> String {
    let captioned = |kind: &str, PageCaption::Caption(caption): &PageCaption| {
        lines([format!("[{kind}]"), words(&caption.text)])
    };
    unwrapping! {
        block,
        PageBlock: Title Subtitle Header Subheader Kicker Heading1 Heading2 Heading3 Heading4
            Heading5 Heading6 Paragraph Preformatted Footer Blockquote Pullquote Thinking;
        PageBlock::Math(it) => it.source.clone(),
        PageBlock::BlockquoteBlocks(it) => blocks(&it.blocks),
        PageBlock::Details(it) => lines([words(&it.title), blocks(&it.blocks)]),
        PageBlock::List(it) => lines(it.items.iter().map(|item| match item {
            PageListItem::Text(item) => words(&item.text),
            PageListItem::Blocks(item) => blocks(&item.blocks),
        })),
        PageBlock::OrderedList(it) => lines(it.items.iter().map(|item| match item {
            PageListOrderedItem::Text(item) => words(&item.text),
            PageListOrderedItem::Blocks(item) => blocks(&item.blocks),
        })),
        PageBlock::Table(it) => lines([words(&it.title), lines(it.rows.iter().map(row))]),
        PageBlock::Photo(it) => captioned("Photo", &it.caption),
        PageBlock::Collage(it) => captioned("Photo", &it.caption),
        PageBlock::Slideshow(it) => captioned("Photo", &it.caption),
        PageBlock::Video(it) => captioned("Video", &it.caption),
        PageBlock::Audio(it) => captioned("File", &it.caption),
        PageBlock::Document(it) => captioned("File", &it.caption),
        PageBlock::Map(it) => captioned("Location", &it.caption),
        _ => String::new(),
    }
}

fn row(PageTableRow::Row(row): &PageTableRow) -> String {
    let cell = |PageTableCell::Cell(it): &PageTableCell| it.text.iter().map(words).collect();
    row.cells.iter().map(cell).collect::<Vec<String>>().join(" | ")
}

fn words(text: &RichText) -> String {
    unwrapping! {
        text,
        RichText: TextBold TextItalic TextUnderline TextStrike TextFixed TextEmail TextSubscript
            TextSuperscript TextMarked TextPhone TextAnchor TextSpoiler TextMention TextHashtag
            TextBotCommand TextCashtag TextAutoUrl TextAutoEmail TextAutoPhone TextBankCard
            TextMentionName TextDate TextDiff TextButton TextTonAddress;
        RichText::TextPlain(it) => it.text.clone(),
        RichText::TextConcat(it) => it.texts.iter().map(words).collect(),
        RichText::TextUrl(it) => format!("{} ({})", words(&it.text), it.url),
        RichText::TextMath(it) => it.source.clone(),
        RichText::TextCustomEmoji(it) => it.alt.clone(),
        RichText::TextEmpty | RichText::TextImage(_) => String::new(),
    }
}
