//! Makes the new text of a list by replacing ranges of the old, so that the rest stays byte for byte.

use std::collections::BTreeMap;
use std::ops::Range;

use super::List;
use super::list::Item;
use crate::access::Grant;
use crate::access::quoted::Quoted;
use crate::go_yaml::{BYTE_ORDER_MARK, LINE_ENDS, Shape};

/// A line as we write it.
#[derive(Clone, Copy)]
pub struct NewLine<'a> {
    pub arn: &'a str,
    pub grant: &'a Grant,
}

#[derive(Default)]
pub struct Edit<'a> {
    /// By the index of the item. None removes it.
    pub changed: BTreeMap<usize, Option<NewLine<'a>>>,
    pub added: Vec<NewLine<'a>>,
}

impl Edit<'_> {
    fn removes(&self, index: usize) -> bool {
        matches!(self.changed.get(&index), Some(None))
    }
}

/// The ways around a foreign block scalar, which would take in the lines that come to follow it.
#[derive(Clone, Copy)]
pub struct Method {
    pub adds_first: bool,
    /// A removed entry leaves a line with only `#`.
    pub leaves_comment: bool,
}

type Replacement = (Range<usize>, String);

/// The indent of new entries, or None if they are written with brackets.
fn block_indent(list: &List) -> Option<usize> {
    // A block would run on into text that is ignored now, and bring it to life.
    let may_become_a_block = list.layout.ignored.is_none();
    match &list.layout.shape {
        Shape::Block { indent } => Some(*indent),
        Shape::Null(place) if place.is_empty() || may_become_a_block => Some(0),
        Shape::Flow(brackets) if list.items.is_empty() && may_become_a_block => {
            let has_comment = list.text.get(brackets.clone()).is_some_and(|text| text.contains('#'));
            (!has_comment).then_some(0)
        }
        _ => None,
    }
}

/// The text of `entry` in this list's style.
pub fn spell(list: &List, entry: NewLine) -> String {
    let field = list.key.arn_field();
    let arn = Quoted(entry.arn);
    let username = Quoted(entry.grant.username());
    let groups: Vec<_> = entry.grant.groups().map(|group| Quoted(group).to_string()).collect();
    let Some(indent) = block_indent(list) else {
        return format!(r#"{{"groups":[{}],"{field}":{arn},"username":{username}}}"#, groups.join(","));
    };
    let pad = " ".repeat(indent);
    let end = list.layout.line_end;
    let groups = groups.join(", ");
    format!("{pad}- {field}: {arn}{end}{pad}  username: {username}{end}{pad}  groups: [{groups}]{end}")
}

pub fn new_text(list: &List, edit: &Edit, method: Method) -> String {
    let in_block = block_indent(list).is_some();
    let mut replacements = if in_block { block_edits(list, edit, method) } else { flow_edits(list, edit, method) };
    replacements.sort_by_key(|(range, _)| (range.start, range.end));
    let growth: usize = replacements.iter().map(|(_, piece)| piece.len()).sum();
    let mut text = String::with_capacity(list.text.len() + growth + list.layout.line_end.len());
    let mut copied = 0;
    for (range, piece) in replacements {
        text += list.text.get(copied..range.start).unwrap_or_default();
        let starts_a_line = text.ends_with(LINE_ENDS) || text.trim_start_matches(BYTE_ORDER_MARK).is_empty();
        if in_block && !piece.is_empty() && !starts_a_line {
            text += list.layout.line_end;
        }
        text += &piece;
        copied = range.end;
    }
    text += list.text.get(copied..).unwrap_or_default();
    if text.trim().is_empty() { "[]\n".into() } else { text }
}

fn block_edits(list: &List, edit: &Edit, method: Method) -> Vec<Replacement> {
    let mut replacements = Vec::new();
    for (index, item) in list.items.iter().enumerate() {
        match edit.changed.get(&index) {
            Some(Some(entry)) => replacements.push((item.span.clone(), spell(list, *entry))),
            Some(None) if method.leaves_comment => replacements.push((item.span.clone(), line(list, "#"))),
            Some(None) => replacements.push((item.span.clone(), String::new())),
            None => {}
        }
    }
    // With no list left, what follows would be read in its place.
    let needs_a_list = list.layout.next < list.text.len() || list.layout.is_tagged;
    let is_emptied = edit.added.is_empty() && (0..list.items.len()).all(|index| edit.removes(index));
    if let Some((_, last)) = replacements.last_mut().filter(|_| needs_a_list && is_emptied) {
        *last = line(list, "[]");
    }
    if !edit.added.is_empty() {
        let entries = edit.added.iter().map(|entry| spell(list, *entry)).collect();
        replacements.push((place_in_block(list, method), entries));
    }
    replacements
}

fn line(list: &List, content: &str) -> String {
    format!("{}{content}{}", " ".repeat(block_indent(list).unwrap_or(0)), list.layout.line_end)
}

/// The range that new entries replace.
fn place_in_block(list: &List, method: Method) -> Range<usize> {
    let offset = match (&list.layout.shape, list.items.first(), list.items.last()) {
        (Shape::Null(place) | Shape::Flow(place), ..) => return with_its_line_end(list, place),
        (_, Some(first), _) if method.adds_first => first.span.start,
        (_, _, Some(last)) if list.layout.next < list.text.len() => last.span.end,
        _ => list.text.len(),
    };
    offset..offset
}

/// Our entries bring their own line end.
fn with_its_line_end(list: &List, place: &Range<usize>) -> Range<usize> {
    let line_end = list.layout.line_end;
    let ends_its_line = !place.is_empty() && list.text.get(place.end..).is_some_and(|rest| rest.starts_with(line_end));
    place.start..place.end + if ends_its_line { line_end.len() } else { 0 }
}

fn flow_edits(list: &List, edit: &Edit, method: Method) -> Vec<Replacement> {
    let mut replacements = Vec::new();
    let mut last_kept: Option<&Item> = None;
    let mut previous: Option<&Item> = None;
    for (index, item) in list.items.iter().enumerate() {
        if let Some(entry) = edit.changed.get(&index) {
            replacements.push((item.span.clone(), entry.map(|entry| spell(list, entry)).unwrap_or_default()));
        }
        if edit.removes(index) {
            // Each item takes one comma with it: the one before it, unless it has come to be first.
            let comma = if last_kept.is_some() { previous.and_then(|previous| previous.comma) } else { item.comma };
            replacements.extend(comma.map(|comma| (comma..comma + 1, String::new())));
        } else {
            last_kept = Some(item);
        }
        previous = Some(item);
    }
    if !edit.added.is_empty() {
        let entries = edit.added.iter().map(|entry| spell(list, *entry)).collect::<Vec<_>>().join(",");
        replacements.push(added_in_flow(list, last_kept, entries, method));
    }
    replacements
}

fn added_in_flow(list: &List, last_kept: Option<&Item>, entries: String, method: Method) -> Replacement {
    let at = |offset| offset..offset;
    let first_place = match &list.layout.shape {
        Shape::Null(place) => return (place.clone(), format!("[{entries}]")),
        Shape::Flow(brackets) => list.items.first().map_or(brackets.start + 1, |first| first.span.start),
        Shape::Block { .. } => 0,
    };
    match last_kept {
        None => (at(first_place), entries),
        Some(_) if method.adds_first => (at(first_place), entries + ","),
        Some(last) => (at(last.span.end), format!(",{entries}")),
    }
}
