//! One of aws-auth's two lists: its entries, and edits that leave the text of the others alone.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_saphyr::granit_parser::{Event, StructureStyle};

use super::yaml::{Mistake, Node, Quoted, Reader, offset};
use crate::access::mapping::{Grant, Wanted};
use crate::access::record::Principal;

/// In the order in which the authenticator searches them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Roles,
    Users,
}

impl Key {
    pub const BOTH: [Self; 2] = [Self::Roles, Self::Users];

    pub fn name(self) -> &'static str {
        ["mapRoles", "mapUsers"][self as usize]
    }

    fn arn_field(self) -> &'static str {
        ["rolearn", "userarn"][self as usize]
    }
}

#[derive(Debug)]
pub struct Entry {
    /// Empty if the authenticator finds no principal by ARN here.
    pub arn: String,
    pub principal: Principal,
    /// For an `sso` entry, the account and the start of the role names that it matches.
    pub sso: Option<String>,
    pub grant: Grant,
    /// It holds an anchor that is used, so changing its text would change other entries.
    pub aliased: bool,
    /// Every field, known or not, in flow style.
    value: String,
    /// Its whole lines, in a block list.
    lines: Range<usize>,
}

#[derive(Debug)]
enum Style {
    /// New entries replace the range `slot`, which is empty unless it holds `[]` or the like.
    Block {
        indent: usize,
        slot: Range<usize>,
    },
    Flow,
}

#[derive(Debug)]
pub struct List {
    pub key: Key,
    pub text: String,
    pub entries: Vec<Entry>,
    style: Style,
}

#[derive(Default)]
pub struct Edit<'a> {
    /// By index. None removes the entry.
    pub changed: BTreeMap<usize, Option<&'a Wanted>>,
    pub added: Vec<&'a Wanted>,
}

impl Entry {
    fn new(key: Key, node: &Node, lines: Range<usize>) -> Self {
        let text = |node: &Node, name| node.field(name, Node::text).unwrap_or_default().to_owned();
        let groups = node.field("groups", |groups| match groups {
            Node::List(groups) => Some(groups.iter().map(|group| group.text().unwrap_or_default().into()).collect()),
            _ => None,
        });
        let sso = node.field("sso", |sso| (key == Key::Roles && *sso != Node::Null).then_some(sso));
        let mut arn = text(node, key.arn_field());
        let pattern =
            |sso| format!(":{}:role/AWSReservedSSO_{}_", text(sso, "accountID"), text(sso, "permissionSetName"));
        let pattern = sso.filter(|_| arn.is_empty()).map(|sso| pattern(sso).to_lowercase());
        if sso.is_some() {
            arn.clear();
        }
        let grant = Grant { username: text(node, "username"), groups: groups.unwrap_or_default() };
        Self {
            principal: Principal::of_arn(&arn),
            arn,
            sso: pattern,
            grant,
            aliased: false,
            value: node.to_string(),
            lines,
        }
    }
}

impl List {
    pub fn parse(key: Key, text: String) -> Result<Self, Mistake> {
        let (entries, style) = match text.trim() {
            "" | "\"\"" | "''" | "``" => (Vec::new(), Style::Block { indent: 0, slot: 0..text.len() }),
            _ => read(key, &text)?,
        };
        Ok(Self { key, text, entries, style })
    }

    /// The bytes that an edit starts from. A flow list is written anew, and may grow.
    pub fn size(&self) -> usize {
        match self.style {
            Style::Block { .. } => self.text.len(),
            Style::Flow => self.text.len().max((0..self.entries.len()).map(|index| self.size_of(index)).sum()),
        }
    }

    pub fn size_of(&self, index: usize) -> usize {
        match self.style {
            Style::Block { .. } => self.entries[index].lines.len(),
            Style::Flow => self.entries[index].value.len() + 1,
        }
    }

    /// Returns a function that spells an entry in this list's style. It keeps CRLF if there is any.
    pub fn speller(&self) -> impl Fn(&Wanted) -> String {
        let end = self.line_end();
        move |wanted| self.spell(&wanted.arn.text, &wanted.grant, end)
    }

    fn spell(&self, arn: &str, grant: &Grant, end: &str) -> String {
        let (field, arn, username) = (self.key.arn_field(), Quoted(arn), Quoted(&grant.username));
        let groups: Vec<_> = grant.groups.iter().map(|group| Quoted(group).to_string()).collect();
        match self.style {
            // In the order of an entry's `value`, so that it reads back as the same text.
            Style::Flow => format!(r#"{{"groups":[{}],"{field}":{arn},"username":{username}}}"#, groups.join(",")),
            Style::Block { indent, .. } => {
                let (pad, groups) = (" ".repeat(indent), groups.join(", "));
                format!("{pad}- {field}: {arn}{end}{pad}  username: {username}{end}{pad}  groups: [{groups}]{end}")
            }
        }
    }

    pub fn is_in_our_spelling(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        let text = match self.style {
            Style::Block { .. } => self.text.get(entry.lines.clone()).unwrap_or_default(),
            Style::Flow => &entry.value,
        };
        text.lines().eq(self.spell(&entry.arn, &entry.grant, "\n").lines())
    }

    fn line_end(&self) -> &'static str {
        if self.text.contains("\r\n") { "\r\n" } else { "\n" }
    }

    /// The list after `edit`, read back from its new text. None unless that reading shows exactly
    /// the entries that were meant, with every other one as it was.
    pub fn edited(&self, edit: &Edit) -> Option<Self> {
        let new = Self::parse(self.key, self.spliced(edit)).ok()?;
        let kept = self.entries.iter().enumerate().filter_map(|(index, entry)| match edit.changed.get(&index) {
            Some(change) => change.map(Err),
            None => Some(Ok(entry)),
        });
        let mut expected: Vec<Result<&Entry, &Wanted>> = kept.collect();
        let at = if self.prepends() { 0 } else { expected.len() };
        expected.splice(at..at, edit.added.iter().copied().map(Err));
        let same = |(found, expected): (&Entry, &Result<&Entry, &Wanted>)| match expected {
            Ok(entry) => found.value == entry.value,
            Err(wanted) => found.arn == wanted.arn.text && found.grant == wanted.grant,
        };
        (new.entries.len() == expected.len() && new.entries.iter().zip(&expected).all(same)).then_some(new)
    }

    fn prepends(&self) -> bool {
        matches!((&self.style, self.entries.first()), (Style::Block { slot, .. }, Some(first)) if slot.start == first.lines.start)
    }

    fn spliced(&self, edit: &Edit) -> String {
        let spell = self.speller();
        let added = edit.added.iter().map(|wanted| spell(wanted));
        let Style::Block { slot, .. } = &self.style else {
            let kept = self.entries.iter().enumerate().filter_map(|(index, entry)| match edit.changed.get(&index) {
                Some(change) => change.map(&spell),
                None => Some(entry.value.clone()),
            });
            return format!("[{}]", kept.chain(added).collect::<Vec<_>>().join(","));
        };
        let change = |(index, change): (&usize, &Option<&Wanted>)| {
            (self.entries[*index].lines.clone(), change.map(&spell).unwrap_or_default())
        };
        let mut pieces: Vec<_> = edit.changed.iter().map(change).collect();
        if !edit.added.is_empty() {
            pieces.push((slot.clone(), added.collect()));
        }
        pieces.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut text, mut copied) = (String::with_capacity(self.text.len() + 256), 0);
        for (range, piece) in pieces {
            text += self.text.get(copied..range.start).unwrap_or_default();
            if !piece.is_empty() && !text.trim_start_matches(BOM).is_empty() && !text.ends_with(['\n', '\r']) {
                text += self.line_end();
            }
            text += &piece;
            copied = range.end;
        }
        text += self.text.get(copied..).unwrap_or_default();
        if text.trim().is_empty() { "[]\n".into() } else { text }
    }
}

const BOM: char = '\u{feff}';

fn read(key: Key, text: &str) -> Result<(Vec<Entry>, Style), Mistake> {
    let empty = |slot| Ok((Vec::new(), Style::Block { indent: 0, slot }));
    let mut reader = Reader::new(text);
    let (event, start) = loop {
        match reader.next()? {
            (Event::StreamStart | Event::DocumentStart(..), _) => {}
            (Event::StreamEnd, _) => return empty(text.len()..text.len()),
            first => break first,
        }
    };
    let Event::SequenceStart(style, ..) = event else {
        return match reader.node(event, start)? {
            Node::Null => empty(offset(&start.start)..offset(&start.end)),
            _ => Err(Mistake::at(&start.start, "expected a list")),
        };
    };
    let first_line = line_start(text, offset(&start.start));
    let indent = text[first_line..].bytes().take_while(|b| *b == b' ').count();
    let mut entries = Vec::new();
    let end = loop {
        let (event, span) = reader.next()?;
        if event == Event::SequenceEnd {
            break span;
        }
        let node = reader.node(event, span)?;
        let lines = match style {
            StructureStyle::Block => dash_line(text, offset(&span.start), indent)..next_line(text, reader.end),
            StructureStyle::Flow => 0..0,
        };
        entries.push(Entry::new(key, &node, lines));
    };
    for entry in &mut entries {
        entry.aliased =
            entry.lines.start < entry.lines.end && reader.aliased.range(entry.lines.clone()).next().is_some();
    }
    // Text after the list, such as an entry that is indented less, is not what its writer meant.
    reader.next()?;
    reader.next()?;
    let slot = match (style, offset(&end.start)) {
        (StructureStyle::Flow, _) if entries.is_empty() => return empty(offset(&start.start)..offset(&end.end)),
        (StructureStyle::Flow, _) => return Ok((entries, Style::Flow)),
        (_, marker) if marker < text.len() => line_start(text, marker),
        _ if reader.in_block_scalar && !text.ends_with(['\n', '\r']) => first_line,
        _ => text.len(),
    };
    Ok((entries, Style::Block { indent, slot: slot..slot }))
}

fn line_start(text: &str, at: usize) -> usize {
    let first = if text.starts_with(BOM) { BOM.len_utf8() } else { 0 };
    text.get(..at).and_then(|before| before.rfind(['\n', '\r'])).map_or(first, |end| end + 1)
}

/// The start of the line after the last one with text before `at`.
fn next_line(text: &str, at: usize) -> usize {
    let at = text.get(..at).map_or(0, |before| before.trim_end().len());
    match text[at..].find(['\n', '\r']).map(|length| at + length) {
        Some(end) if text[end..].starts_with("\r\n") => end + 2,
        Some(end) => end + 1,
        None => text.len(),
    }
}

/// The start of the line that has the dash of the entry whose value starts at `at`.
fn dash_line(text: &str, at: usize, indent: usize) -> usize {
    let mut start = line_start(text, at);
    let has_dash = |line: &str| line.bytes().position(|b| b != b' ') == Some(indent) && line[indent..].starts_with('-');
    while !has_dash(&text[start..]) && start > line_start(text, 0) {
        start = line_start(text, start - 1);
    }
    start
}
