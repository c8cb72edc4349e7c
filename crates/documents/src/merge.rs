//! Joins two sets of changes to one text, line by line.
//!
//! The differ has a time limit, past which it takes all that is left for one change. So a merge that
//! would take long is a conflict.

use std::ops::Range;

use similar::DiffOp;

use crate::text::{differ, lines};

/// What to make of lines that both sides have changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Clash {
    Fails,
    OursStand,
}

/// Lines of the base, and what one side has in their place.
pub(crate) struct Change<'a> {
    pub(crate) old: Range<usize>,
    pub(crate) new: &'a [&'a str],
    is_ours: bool,
}

/// `None` if the changes clash. An absent text is a document that does not exist.
pub(crate) fn merge(
    base: Option<&str>,
    ours: Option<&str>,
    theirs: Option<&str>,
    clash: Clash,
) -> Option<Option<String>> {
    match (base, ours, theirs) {
        _ if base == theirs || ours == theirs => Some(ours.map(str::to_owned)),
        _ if base == ours => Some(theirs.map(str::to_owned)),
        (Some(base), Some(ours), Some(theirs)) => {
            merge_lines(&lines(base), &lines(ours), &lines(theirs), clash).map(Some)
        }
        _ => (clash == Clash::OursStand).then(|| ours.map(str::to_owned)),
    }
}

fn merge_lines(base: &[&str], ours: &[&str], theirs: &[&str], clash: Clash) -> Option<String> {
    let mut all = changes(base, ours, true);
    all.extend(changes(base, theirs, false));
    all.sort_by_key(|change| change.old.start);

    let (mut merged, mut copied, mut rest) = (String::new(), 0, all.as_slice());
    while let Some(first) = rest.first() {
        // Changes that overlap or touch are decided together.
        let (mut span, mut count) = (first.old.clone(), 1);
        while let Some(next) = rest.get(count).filter(|next| next.old.start <= span.end) {
            (span.end, count) = (span.end.max(next.old.end), count + 1);
        }
        let (together, later) = rest.split_at(count);
        let side = |is_ours| apply(base, &span, together.iter().filter(|it| it.is_ours == is_ours));
        let (was, ours, theirs) = (base[span.clone()].concat(), side(true), side(false));
        if clash == Clash::Fails && ours != was && theirs != was && ours != theirs {
            return None;
        }
        merged.extend(base[copied..span.start].iter().copied());
        merged += if ours == was { &theirs } else { &ours };
        (copied, rest) = (span.end, later);
    }
    Some(merged + &base[copied..].concat())
}

pub(crate) fn changes<'a>(base: &[&str], side: &'a [&'a str], is_ours: bool) -> Vec<Change<'a>> {
    let (mut changes, mut old, mut new) = (Vec::new(), 0, 0);
    let diff = differ().diff_slices(base, side);
    let kept = diff.ops().iter().filter(|op| matches!(op, DiffOp::Equal { .. }));
    let the_end = (base.len()..base.len(), side.len()..side.len());
    for (in_base, in_side) in kept.map(|op| (op.old_range(), op.new_range())).chain([the_end]) {
        if old < in_base.start || new < in_side.start {
            changes.push(Change {
                old: old..in_base.start,
                new: &side[new..in_side.start],
                is_ours,
            });
        }
        (old, new) = (in_base.end, in_side.end);
    }
    changes
}

/// A span of the base, with one side's changes made.
fn apply<'a>(
    base: &[&str],
    span: &Range<usize>,
    changes: impl Iterator<Item = &'a Change<'a>>,
) -> String {
    let (mut text, mut copied) = (String::new(), span.start);
    for Change { old, new, .. } in changes {
        text.extend(base[copied..old.start].iter().chain(*new).copied());
        copied = old.end;
    }
    text + &base[copied..span.end].concat()
}
