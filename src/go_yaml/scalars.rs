//! The text of plain, quoted and block scalars.

use std::borrow::Cow;

use super::cursor::Cursor;
use super::mistake::Mistake;

pub const TAB_IN_INDENT: &str = "a tab is used as indentation, or stands alone on its line: use spaces";

pub struct Scalar<'a> {
    pub text: Cow<'a, str>,
    /// The offset after its last character. The cursor may be further on.
    pub end: usize,
}

/// `indent` is the column that a further line must reach to continue it.
pub fn plain<'a>(cursor: &mut Cursor<'a>, indent: usize, in_brackets: bool) -> Result<Scalar<'a>, Mistake> {
    let first = cursor.clone();
    let mut last = cursor.clone();
    while !cursor.at_document_marker() && cursor.byte(0) != b'#' && take_plain_word(cursor, in_brackets) {
        last = cursor.clone();
        cursor.take_blanks();
        while cursor.take_line_end().is_some() {
            cursor.take_while(|byte| byte == b' ');
            if cursor.byte(0) == b'\t' && cursor.column < indent {
                return Err(cursor.mistake(TAB_IN_INDENT));
            }
            cursor.take_blanks();
        }
        if !in_brackets && cursor.column < indent {
            break;
        }
    }
    let written = cursor.slice(first.offset, last.offset);
    let text = if last.line == first.line { written.into() } else { fold_lines(written).into() };
    Ok(Scalar { text, end: last.offset })
}

/// False if there was nothing to take.
fn take_plain_word(cursor: &mut Cursor, in_brackets: bool) -> bool {
    let start = cursor.offset;
    loop {
        cursor.take_while(|byte| matches!(byte, b'a'..=b'z' | b'-'..=b'9' | b'A'..=b'Z'));
        let ends = match cursor.byte(0) {
            b':' => cursor.ends_word(1),
            b',' | b'?' | b'[' | b']' | b'{' | b'}' => in_brackets,
            _ => cursor.ends_word(0),
        };
        if ends {
            return cursor.offset > start;
        }
        cursor.advance(1);
    }
}

fn fold_lines(written: &str) -> String {
    let mut cursor = Cursor::new(written);
    let mut text = String::new();
    while !cursor.at_end() {
        if cursor.ends_word(0) {
            fold_gap(&mut cursor, &mut text);
        } else {
            text += cursor.take_character();
        }
    }
    text
}

/// Blanks within a line stay. One line end becomes a space, and of several the first is dropped.
fn fold_gap(cursor: &mut Cursor, text: &mut String) {
    let blanks = cursor.take_blanks();
    let Some(first) = cursor.take_line_end() else { return text.push_str(blanks) };
    if first != "\n" {
        text.push_str(first);
    }
    if !take_empty_lines(cursor, text) && first == "\n" {
        text.push(' ');
    }
}

/// Adds their line ends to `text`, and says whether there were any.
fn take_empty_lines(cursor: &mut Cursor, text: &mut String) -> bool {
    let length = text.len();
    cursor.take_blanks();
    while let Some(line_end) = cursor.take_line_end() {
        text.push_str(line_end);
        cursor.take_blanks();
    }
    text.len() > length
}

pub fn quoted<'a>(cursor: &mut Cursor<'a>) -> Result<Scalar<'a>, Mistake> {
    let opening = cursor.offset;
    let quote = cursor.byte(0);
    cursor.advance(1);
    let mut text = Cow::Borrowed(cursor.take_while(|byte| byte.is_ascii_graphic() && byte != quote && byte != b'\\'));
    loop {
        match (cursor.byte(0), quote) {
            _ if cursor.at_end() || cursor.at_document_marker() => {
                return Err(Mistake::fatal(opening, "a quote is not closed"));
            }
            (b'\'', b'\'') if cursor.byte(1) == b'\'' => {
                text.to_mut().push('\'');
                cursor.advance(2);
            }
            (b'\'', b'\'') | (b'"', b'"') => break,
            (b'\\', b'"') => unescape(cursor, text.to_mut())?,
            _ if cursor.ends_word(0) => fold_gap(cursor, text.to_mut()),
            _ => text.to_mut().push_str(cursor.take_character()),
        }
    }
    cursor.advance(1);
    Ok(Scalar { text, end: cursor.offset })
}

fn unescape(cursor: &mut Cursor, text: &mut String) -> Result<(), Mistake> {
    cursor.advance(1);
    if cursor.take_line_end().is_some() {
        take_empty_lines(cursor, text);
        return Ok(());
    }
    let character = match cursor.take_character() {
        "x" => code_point(cursor, 2)?,
        "u" => code_point(cursor, 4)?,
        "U" => code_point(cursor, 8)?,
        "0" => '\0',
        "a" => '\x07',
        "b" => '\x08',
        "t" | "\t" => '\t',
        "n" => '\n',
        "v" => '\x0b',
        "f" => '\x0c',
        "r" => '\r',
        "e" => '\x1b',
        " " => ' ',
        "\"" => '"',
        "'" => '\'',
        "\\" => '\\',
        "N" => '\u{85}',
        "_" => '\u{a0}',
        "L" => '\u{2028}',
        "P" => '\u{2029}',
        other => return Err(cursor.mistake(&format!("\\{} is not a known escape", other.escape_debug()))),
    };
    text.push(character);
    Ok(())
}

fn code_point(cursor: &mut Cursor, digits: usize) -> Result<char, Mistake> {
    let character = cursor.hexadecimal(0, digits).and_then(char::from_u32);
    let character = character.ok_or_else(|| {
        cursor.mistake("an escape is malformed, or half of a surrogate pair: write the character itself")
    })?;
    cursor.advance(digits);
    Ok(character)
}

/// What a block scalar does with the line ends after its last line.
#[derive(Clone, Copy, PartialEq)]
enum Chomping {
    Strip,
    Clip,
    Keep,
}

/// A scalar that starts with `|` or `>`. `least_indent` is one more than its parent's.
pub fn block<'a>(cursor: &mut Cursor<'a>, least_indent: usize) -> Result<Scalar<'a>, Mistake> {
    let folds = cursor.byte(0) == b'>';
    cursor.advance(1);
    let (chomping, stated_indent) = block_header(cursor);
    let mut end = cursor.offset;
    cursor.finish_line()?;

    let stated_indent = stated_indent.map(|more| least_indent.saturating_sub(1) + more);
    let mut empty_lines = String::new();
    let deepest = take_indentation(cursor, stated_indent, &mut empty_lines)?;
    let indent = stated_indent.unwrap_or(deepest.max(least_indent).max(1));

    let mut text = String::new();
    let mut line_end = "";
    let mut was_indented = false;
    while cursor.column == indent && !cursor.at_end() {
        let is_indented = cursor.is_blank(0);
        if !folds || was_indented || is_indented || line_end != "\n" {
            text += line_end;
        } else if empty_lines.is_empty() {
            text.push(' ');
        }
        text.extend(empty_lines.drain(..));
        text += cursor.take_rest_of_line();
        end = cursor.offset;
        was_indented = is_indented;
        line_end = cursor.take_line_end().unwrap_or_default();
        take_indentation(cursor, Some(indent), &mut empty_lines)?;
    }
    if chomping != Chomping::Strip {
        text += line_end;
    }
    if chomping == Chomping::Keep {
        text += &empty_lines;
    }
    Ok(Scalar { text: text.into(), end })
}

/// A sign and a digit, both optional, in either order.
fn block_header(cursor: &mut Cursor) -> (Chomping, Option<usize>) {
    let mut chomping = Chomping::Clip;
    let mut indent = None;
    loop {
        match cursor.byte(0) {
            b'+' if chomping == Chomping::Clip => chomping = Chomping::Keep,
            b'-' if chomping == Chomping::Clip => chomping = Chomping::Strip,
            digit @ b'1'..=b'9' if indent.is_none() => indent = Some(usize::from(digit - b'0')),
            _ => return (chomping, indent),
        }
        cursor.advance(1);
    }
}

/// Moves over empty lines and the next line's indentation. Returns the deepest column that it saw.
fn take_indentation(cursor: &mut Cursor, indent: Option<usize>, empty_lines: &mut String) -> Result<usize, Mistake> {
    let indent = indent.unwrap_or(usize::MAX);
    let mut deepest = 0;
    loop {
        while cursor.column < indent && cursor.take_byte(b' ') {}
        deepest = deepest.max(cursor.column);
        if cursor.column < indent && cursor.byte(0) == b'\t' {
            return Err(cursor.mistake(TAB_IN_INDENT));
        }
        match cursor.take_line_end() {
            Some(line_end) => empty_lines.push_str(line_end),
            None => return Ok(deepest),
        }
    }
}
