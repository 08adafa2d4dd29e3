//! Splits a file into documents, and parses each one as kubectl does.

use super::json;
use crate::go_yaml::{BYTE_ORDER_MARK, Document, Mistake, Value, first_content, read_document};

pub const MOST_VALUES: usize = 1_000_000;

/// The text between two separators.
pub struct Part<'a> {
    pub text: &'a str,
    /// Where it starts in the file.
    pub offset: usize,
}

/// Those with any content.
pub fn parts(file: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut end = 0;
    for line in file.split_inclusive(['\n', '\r']) {
        let rest = line.trim_start_matches(BYTE_ORDER_MARK).strip_prefix("---");
        if let Some(rest) = rest.filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\n', '\r', '#'])) {
            parts.push(Part::of(file, start, end));
            start = end + line.len() - rest.trim_start_matches([' ', '\t']).len();
            parts.pop_if(|part| part.is_empty());
        }
        end += line.len();
    }
    parts.push(Part::of(file, start, end));
    parts.pop_if(|part| part.is_empty());
    parts
}

/// The documents that can be parsed, of those whose text `is_wanted`.
pub fn objects_in(file: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<serde_json::Value> {
    let wanted = if is_wanted(file) { parts(file) } else { Vec::new() };
    let values = wanted.iter().filter(|part| is_wanted(part.text)).flat_map(|part| part.values().unwrap_or_default());
    values.filter_map(|value| json::from_yaml(&value).ok()).filter(|value| !value.is_null()).collect()
}

impl<'a> Part<'a> {
    /// Where files were joined, a byte order mark follows the separator. YAML allows one only at the very start.
    fn of(file: &'a str, start: usize, end: usize) -> Self {
        let text = file[start..end].trim_start_matches(['\n', '\r']);
        Self { text, offset: end - text.len() }
    }

    /// Directives, such as `%YAML 1.2`, stand before the separator.
    fn is_empty(&self) -> bool {
        let mut lines = self.text.trim_start_matches(BYTE_ORDER_MARK).split(['\n', '\r']);
        lines.all(|line| line.starts_with('%') || first_content(line, 0).is_none())
    }

    /// Several, if it is a stream of JSON objects. Offsets count from the start of the part.
    pub fn values(&self) -> Result<Vec<Value<'a>>, Mistake> {
        let content = self.text.trim_start_matches(|it: char| it == BYTE_ORDER_MARK || it.is_ascii_whitespace());
        if !content.starts_with(['{', '[']) {
            return self.yaml();
        }
        // YAML in brackets starts as JSON does.
        match json::values(self.text, self.text.len() - content.len(), MOST_VALUES) {
            Err(mistake) if mistake.loses_the_key => self.yaml().map_err(|other| further(mistake, other)),
            result => result,
        }
    }

    fn yaml(&self) -> Result<Vec<Value<'a>>, Mistake> {
        let Document { value, next } = read_document(self.text, MOST_VALUES)?;
        let cause = "the document has ended before this line, and kubectl ignores the rest: \
                     check the indentation, or start another document with ---";
        first_content(self.text, next).map_or(Ok(vec![value]), |offset| Err(Mistake::fatal(offset, cause)))
    }
}

/// The parser that got further has the better idea of what was meant.
fn further(json: Mistake, yaml: Mistake) -> Mistake {
    if yaml.offset > json.offset { yaml } else { json }
}

/// Turns offsets into lines, counted from 1.
pub struct Lines(Vec<u32>);

impl Lines {
    pub fn of(file: &str) -> Self {
        let ends = file.match_indices(['\n', '\r']).filter(|(at, _)| !file[*at..].starts_with("\r\n"));
        Self(ends.map(|(at, _)| at as u32).collect())
    }

    pub fn at(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|end| (*end as usize) < offset)
    }
}
