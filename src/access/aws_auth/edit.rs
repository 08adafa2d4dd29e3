//! Edits a list, and proves the edit by reading the new text back.
//!
//! Reading a thousand entries again costs more than all the rest of a change. So where items stand
//! alone, only an excerpt is read: the new text, less the untouched items on either side of the
//! edit. That is sound because the reader is in the same state at the start of every such item,
//! and the excerpt must show that the untouched neighbours still start where they should.

use std::ops::Range;

use super::list::{self, Item, Layout, List};
use super::splice::{self, Method};
pub use super::splice::{Edit, NewEntry, spell};
use super::yaml::{MOST_ITEMS, Shape};

/// The list after `edit`. None unless its new text reads as exactly the items that were meant,
/// with every other one as it was.
pub fn apply(list: &List, edit: &Edit) -> Option<List> {
    let methods = [(false, false), (true, false), (false, true), (true, true)];
    let methods = methods.into_iter().map(|(adds_first, leaves_comment)| Method { adds_first, leaves_comment });
    let mut methods = methods.filter(|method| {
        (!method.adds_first || !edit.added.is_empty()) && (!method.leaves_comment || !edit.changed.is_empty())
    });
    methods.find_map(|method| {
        let text = splice::new_text(list, edit, method);
        let (items, layout) = read_excerpt(list, edit, method, &text).or_else(|| list::read(list.key, &text).ok())?;
        is_as_meant(list, edit, method, &items).then_some(List { key: list.key, text, items, layout })
    })
}

fn is_as_meant(old: &List, edit: &Edit, method: Method, items: &[Item]) -> bool {
    let Some(others) = items.len().checked_sub(edit.added.len()) else { return false };
    let (added, rest) = if method.adds_first {
        items.split_at(edit.added.len())
    } else {
        let (rest, added) = items.split_at(others);
        (added, rest)
    };
    let mut rest = rest.iter();
    let others_are_right = old.items.iter().enumerate().all(|(index, before)| match edit.changed.get(&index) {
        None => rest.next().is_some_and(|item| item.fingerprint == before.fingerprint && item.entry == before.entry),
        Some(Some(entry)) => rest.next().is_some_and(|item| says(item, entry)),
        Some(None) => true,
    });
    others_are_right && rest.next().is_none() && added.iter().zip(&edit.added).all(|(item, entry)| says(item, entry))
}

fn says(item: &Item, meant: &NewEntry) -> bool {
    let entry = item.entry.as_ref();
    entry.is_some_and(|entry| *entry.arn == *meant.arn && entry.grant == *meant.grant && !entry.has_other_fields)
}

/// A run of untouched items that is left out of the excerpt.
struct Cut<'a> {
    items: &'a [Item],
    /// Where they stood in the old text.
    old_start: usize,
    /// Where they stand in the new text, up to the start of the item after them.
    range: Range<usize>,
}

impl<'a> Cut<'a> {
    /// `growth` is by how many bytes the text before them has grown.
    fn new(list: &'a List, indexes: Range<usize>, growth: isize) -> Option<Self> {
        let old_start = list.items.get(indexes.start)?.span.start;
        let old_end = list.items.get(indexes.end)?.span.start;
        let range = old_start.checked_add_signed(growth)?..old_end.checked_add_signed(growth)?;
        Some(Self { items: list.items.get(indexes).filter(|items| !items.is_empty())?, old_start, range })
    }

    /// Puts the items back into a reading of the excerpt. None if no item starts where they were cut.
    fn restore(&self, items: &mut Vec<Item>, layout: &mut Layout) -> Option<()> {
        let index = items.iter().position(|item| item.span.start == self.range.start)?;
        let length = self.range.len();
        items[index..].iter_mut().for_each(|item| shift(item, 0, length));
        items.reserve_exact(self.items.len());
        items.splice(index..index, self.items.iter().cloned());
        items[index..][..self.items.len()].iter_mut().for_each(|item| shift(item, self.old_start, self.range.start));
        layout.next += length;
        if let Shape::Flow(brackets) = &mut layout.shape {
            brackets.end += length;
        }
        Some(())
    }
}

/// Moves an item as far as from the offset `from` to the offset `to`.
fn shift(item: &mut Item, from: usize, to: usize) {
    let moved = |offset: usize| offset + to - from;
    item.span = moved(item.span.start)..moved(item.span.end);
    item.comma = item.comma.map(moved);
}

/// What reading all of `text` would give. None if an excerpt cannot show that.
fn read_excerpt(old: &List, edit: &Edit, method: Method, text: &str) -> Option<(Vec<Item>, Layout)> {
    if !old.layout.items_stand_alone || method.adds_first {
        return None;
    }
    let cuts = cuts(old, edit, text.len() as isize - old.text.len() as isize)?;
    let mut excerpt = String::new();
    let mut copied = 0;
    for cut in &cuts {
        excerpt += text.get(copied..cut.range.start)?;
        copied = cut.range.end;
    }
    excerpt += text.get(copied..)?;

    let (mut items, mut layout) = list::read(old.key, &excerpt).ok().filter(|(_, layout)| layout.items_stand_alone)?;
    for cut in &cuts {
        cut.restore(&mut items, &mut layout)?;
    }
    layout.line_end = list::line_end_of(text);
    (items.len() <= MOST_ITEMS).then_some((items, layout))
}

/// The runs before and after the edit. The items next to it stay in the excerpt, and so do the
/// first and the last, which touch the text around the list.
fn cuts<'a>(old: &'a List, edit: &Edit, growth: isize) -> Option<Vec<Cut<'a>>> {
    let last = old.items.len().checked_sub(1)?;
    let first_touched = edit.changed.keys().next().copied().unwrap_or(last);
    let last_touched = edit.changed.keys().next_back().copied().filter(|_| edit.added.is_empty()).unwrap_or(last);
    let before = Cut::new(old, 1..first_touched.saturating_sub(1), 0);
    let after = Cut::new(old, last_touched + 2..last, growth);
    Some(before.into_iter().chain(after).collect()).filter(|cuts: &Vec<_>| !cuts.is_empty())
}
