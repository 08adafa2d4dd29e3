//! Anchors, tags and directives: the words that say something about a value or the document.

use std::collections::HashMap;

use super::cursor::Cursor;
use super::mistake::Mistake;

const STANDARD_PREFIX: &str = "tag:yaml.org,2002:";
/// No tag that means something is longer, even with every byte escaped.
const LONGEST_KNOWN_TAG: usize = 128;

/// A tag as it is written. `handle` is empty if `suffix` is all of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WrittenTag<'a> {
    handle: &'a str,
    suffix: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Directive<'a> {
    Version { is_supported: bool },
    Tag { handle: &'a str, prefix: &'a str },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tag {
    /// A lone `!`.
    Bare,
    Binary,
    Bool,
    Float,
    Int,
    Merge,
    Null,
    Timestamp,
    /// `!!str`, and every tag that Go does not know.
    Text,
}

/// The handles that `%TAG` directives define.
#[derive(Default)]
pub struct Handles<'a>(HashMap<&'a str, &'a str>);

impl<'a> Handles<'a> {
    /// False if it was defined before.
    pub fn define(&mut self, handle: &'a str, prefix: &'a str) -> bool {
        self.0.insert(handle, prefix).is_none()
    }

    /// None if its handle is not defined.
    pub fn resolve(&self, tag: WrittenTag) -> Option<Tag> {
        let prefix = match (self.0.get(tag.handle), tag.handle) {
            (Some(prefix), _) => prefix,
            (None, "" | "!") => tag.handle,
            (None, "!!") => STANDARD_PREFIX,
            (None, _) => return None,
        };
        if prefix.len() + tag.suffix.len() > LONGEST_KNOWN_TAG {
            return Some(Tag::Text);
        }
        let name = unescaped(&format!("{prefix}{}", tag.suffix));
        Some(match name.strip_prefix(STANDARD_PREFIX) {
            Some("binary") => Tag::Binary,
            Some("bool") => Tag::Bool,
            Some("float") => Tag::Float,
            Some("int") => Tag::Int,
            Some("merge") => Tag::Merge,
            Some("null") => Tag::Null,
            Some("timestamp") => Tag::Timestamp,
            None if name == "!" => Tag::Bare,
            _ => Tag::Text,
        })
    }
}

/// Right for ASCII, which is all that a known tag has.
fn unescaped(uri: &str) -> String {
    let mut cursor = Cursor::new(uri);
    let mut name = String::new();
    while !cursor.at_end() {
        match take_escaped_byte(&mut cursor) {
            Some(byte) => name.push(char::from(byte)),
            None => name += cursor.take_character(),
        }
    }
    name
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

/// The name after `&` or `*`.
pub fn anchor_name<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str, Mistake> {
    cursor.advance(1);
    let name = cursor.take_while(is_in_name);
    if name.is_empty() || !(cursor.ends_word(0) || b"?:,]}%@`".contains(&cursor.byte(0))) {
        return Err(cursor.mistake("a value that starts with & or * needs quotes, or a name of letters and digits"));
    }
    Ok(name)
}

pub fn tag<'a>(cursor: &mut Cursor<'a>) -> Result<WrittenTag<'a>, Mistake> {
    match take_tag(cursor) {
        Some(tag) if cursor.ends_word(0) => Ok(tag),
        _ => Err(cursor.mistake("a value that starts with ! needs quotes, or a well-formed tag")),
    }
}

fn take_tag<'a>(cursor: &mut Cursor<'a>) -> Option<WrittenTag<'a>> {
    if cursor.byte(1) == b'<' {
        cursor.advance(2);
        let suffix = take_uri(cursor)?;
        return (!suffix.is_empty() && cursor.take_byte(b'>')).then_some(WrittenTag { handle: "", suffix });
    }
    let handle = take_handle(cursor)?;
    match (handle, take_uri(cursor)?) {
        ("!", "") => Some(WrittenTag { handle: "", suffix: "!" }),
        (_, "") => None,
        (_, suffix) => Some(WrittenTag { handle, suffix }),
    }
}

/// `!`, `!!` or `!name!`.
fn take_handle<'a>(cursor: &mut Cursor<'a>) -> Option<&'a str> {
    let start = cursor.offset;
    cursor.take_byte(b'!').then_some(())?;
    let mut ahead = cursor.clone();
    ahead.take_while(is_in_name);
    if ahead.take_byte(b'!') {
        *cursor = ahead;
    }
    Some(cursor.slice(start, cursor.offset))
}

/// None if its escapes are not shaped like UTF-8.
fn take_uri<'a>(cursor: &mut Cursor<'a>) -> Option<&'a str> {
    let start = cursor.offset;
    loop {
        cursor.take_while(|byte| is_in_name(byte) || b";/?:@&=+$,.!~*'()[]".contains(&byte));
        if cursor.byte(0) != b'%' {
            return Some(cursor.slice(start, cursor.offset));
        }
        let further_bytes = match take_escaped_byte(cursor)?.leading_ones() {
            0 => 0,
            length @ 2..=4 => length - 1,
            _ => return None,
        };
        for _ in 0..further_bytes {
            take_escaped_byte(cursor).filter(|byte| byte.leading_ones() == 1)?;
        }
    }
}

fn take_escaped_byte(cursor: &mut Cursor) -> Option<u8> {
    let byte = cursor.hexadecimal(1, 2).filter(|_| cursor.byte(0) == b'%')?;
    cursor.advance(3);
    u8::try_from(byte).ok()
}

pub fn directive<'a>(cursor: &mut Cursor<'a>) -> Result<Directive<'a>, Mistake> {
    let directive = take_directive(cursor);
    let directive = directive.ok_or_else(|| cursor.mistake("a line that starts with % is not a known directive"))?;
    cursor.finish_line()?;
    Ok(directive)
}

fn take_directive<'a>(cursor: &mut Cursor<'a>) -> Option<Directive<'a>> {
    cursor.advance(1);
    let name = cursor.take_while(is_in_name);
    take_separator(cursor)?;
    match name {
        "YAML" => {
            let major = take_version_number(cursor)?;
            cursor.take_byte(b'.').then_some(())?;
            let minor = take_version_number(cursor)?;
            Some(Directive::Version { is_supported: (major, minor) == (1, 1) })
        }
        "TAG" => {
            let handle = take_handle(cursor)?;
            take_separator(cursor)?;
            let prefix = take_uri(cursor)?;
            (!prefix.is_empty() && cursor.ends_word(0)).then_some(Directive::Tag { handle, prefix })
        }
        _ => None,
    }
}

fn take_separator(cursor: &mut Cursor) -> Option<()> {
    (!cursor.take_blanks().is_empty()).then_some(())
}

fn take_version_number(cursor: &mut Cursor) -> Option<u8> {
    let digits = cursor.take_while(|byte| byte.is_ascii_digit());
    digits.parse().ok().filter(|_| digits.len() <= 2)
}
