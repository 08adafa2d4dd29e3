//! Edits a list, and proves the edit by reading the new text back.

use super::list::Item;
use super::splice::{self, Method};
use super::{Edit, List, NewLine};

/// The list after `edit`. None unless its new text reads as exactly the items that were meant,
/// with every other one as it was.
pub fn apply(list: &List, edit: &Edit) -> Option<List> {
    let methods = [(false, false), (true, false), (false, true), (true, true)];
    let methods = methods.into_iter().map(|(adds_first, leaves_comment)| Method { adds_first, leaves_comment });
    let mut methods = methods.filter(|method| {
        (!method.adds_first || !edit.added.is_empty()) && (!method.leaves_comment || !edit.changed.is_empty())
    });
    methods.find_map(|method| {
        let edited = List::parse(list.key, &splice::new_text(list, edit, method)).ok()?;
        is_as_meant(list, edit, method, &edited.items).then_some(edited)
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
        None => rest.next().is_some_and(|item| item.fingerprint == before.fingerprint && item.line == before.line),
        Some(Some(line)) => rest.next().is_some_and(|item| says(item, line)),
        Some(None) => true,
    });
    others_are_right && rest.next().is_none() && added.iter().zip(&edit.added).all(|(item, line)| says(item, line))
}

fn says(item: &Item, meant: &NewLine) -> bool {
    let line = item.line.as_ref();
    line.is_some_and(|line| *line.arn == *meant.arn && line.grant == *meant.grant && !line.has_other_fields)
}
