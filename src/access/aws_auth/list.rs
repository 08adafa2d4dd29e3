//! One of aws-auth's two lists: its text, its lines, and where each of them stands.

use std::ops::Range;

use super::{Key, Line};
use crate::go_yaml::{self, LINE_ENDS, Mistake, Outline, Shape};

/// One item of the list, which may or may not be a line.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub line: Option<Line>,
    /// It holds an anchor that another item uses, so changing its text would change that one.
    pub is_aliased: bool,
    /// Of every field, known or not.
    pub(super) fingerprint: u64,
    /// In a block list, its whole lines.
    pub(super) span: Range<usize>,
    /// The comma after it, in a list with brackets.
    pub(super) comma: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct List {
    pub key: Key,
    pub text: String,
    pub items: Vec<Item>,
    pub(super) layout: Layout,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Layout {
    pub shape: Shape,
    /// Where the token after the list starts, or the text ends.
    pub next: usize,
    /// Where text starts that the authenticator never reads, comments and markers aside.
    pub ignored: Option<usize>,
    pub is_tagged: bool,
    pub line_end: &'static str,
}

/// Why a text was not read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unparsable {
    pub line: usize,
    pub cause: String,
    /// The authenticator fails on it too. Otherwise only we stopped, and its lines may work.
    pub loses_the_key: bool,
}

impl List {
    pub fn parse(key: Key, text: &str) -> Result<Self, Unparsable> {
        let (items, layout) = read(key, text).map_err(|mistake| Unparsable {
            line: go_yaml::line_number(text, mistake.offset),
            cause: mistake.cause,
            loses_the_key: mistake.loses_the_key,
        })?;
        Ok(Self { key, text: text.into(), items, layout })
    }

    /// The lines that the authenticator finds, each with the index of its item.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &Line)> {
        self.items.iter().enumerate().filter_map(|(index, item)| Some((index, item.line.as_ref()?)))
    }

    /// The first line of text after the end of the list, which the authenticator never reads.
    pub fn ignored_line(&self) -> Option<usize> {
        self.layout.ignored.map(|offset| go_yaml::line_number(&self.text, offset))
    }

    pub fn text_of(&self, index: usize) -> &str {
        self.items.get(index).and_then(|item| self.text.get(item.span.clone())).unwrap_or_default()
    }
}

fn read(key: Key, text: &str) -> Result<(Vec<Item>, Layout), Mistake> {
    // We keep CRLF if there is any.
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    if matches!(text.trim(), "" | "\"\"" | "''" | "``") {
        let shape = Shape::Null(0..text.len());
        let layout = Layout { shape, next: text.len(), ignored: None, is_tagged: false, line_end };
        return Ok((Vec::new(), layout));
    }
    let mut items = Vec::new();
    let outline = go_yaml::read_list(text, &mut |item| {
        items.push(Item {
            fingerprint: item.value.fingerprint()?,
            line: Line::read(key, &item.value),
            is_aliased: false,
            span: item.span.start..end_of_line(text, item.span.end..item.next),
            comma: item.comma,
        });
        Ok(())
    })?;
    items.shrink_to_fit();
    let Outline { shape, next, is_tagged, aliased } = outline;
    for (index, item) in items.iter_mut().enumerate() {
        item.is_aliased = aliased.contains(&index);
        if let Shape::Block { indent } = shape {
            item.span.start = item.span.start.saturating_sub(indent);
        }
    }
    Ok((items, Layout { shape, next, ignored: go_yaml::first_content(text, next), is_tagged, line_end }))
}

/// The offset after the first line end `within`, or else the end of that range.
fn end_of_line(text: &str, within: Range<usize>) -> usize {
    let gap = text.get(within.clone()).unwrap_or_default();
    let line = gap.split_inclusive(LINE_ENDS).next().unwrap_or_default();
    let is_half_of_crlf = line.ends_with('\r') && gap[line.len()..].starts_with('\n');
    within.start + line.len() + usize::from(is_half_of_crlf)
}
