//! How a list counts its items.

use scraper::ElementRef;

pub(super) struct Counter {
    next: i64,
    step: i64,
    numbering: char,
}

fn number(element: ElementRef<'_>, attribute: &str) -> Option<i64> {
    element.attr(attribute)?.trim().parse().ok()
}

impl Counter {
    pub(super) fn of(list: ElementRef<'_>, numbering: Option<char>) -> Self {
        let items =
            || list.child_elements().filter(|child| child.value().name() == "li").count() as i64;
        let (first, step) = if list.attr("reversed").is_some() { (items(), -1) } else { (1, 1) };
        Self {
            next: number(list, "start").unwrap_or(first),
            step,
            numbering: numbering.unwrap_or('1'),
        }
    }

    pub(super) fn label(&mut self, item: ElementRef<'_>, numbering: Option<char>) -> String {
        let (own, numbering) =
            (number(item, "value").unwrap_or(self.next), numbering.unwrap_or(self.numbering));
        self.next = own.saturating_add(self.step);
        let label = match (numbering, own) {
            ('a' | 'A', 1..) => letters(own),
            ('i' | 'I', 1..4000) => roman(own),
            _ => own.to_string(),
        };
        if numbering.is_ascii_uppercase() { label.to_uppercase() } else { label }
    }
}

fn letters(number: i64) -> String {
    let (before, last) = ((number - 1) / 26, char::from(b'a' + ((number - 1) % 26) as u8));
    format!("{}{last}", if before > 0 { letters(before) } else { String::new() })
}

fn roman(mut number: i64) -> String {
    let signs = "m cm d cd c xc l xl x ix v iv i"
        .split(' ')
        .zip([1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1]);
    signs
        .map(|(sign, value)| {
            let times = number / value;
            number %= value;
            sign.repeat(times as usize)
        })
        .collect()
}
