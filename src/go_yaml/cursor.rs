//! A position in the text, and YAML 1.1's idea of blanks and line ends.

use super::mistake::Mistake;

pub const BYTE_ORDER_MARK: char = '\u{feff}';
pub const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// The line that holds `offset`, counted from 1 as an editor shows it.
pub fn line_number(text: &str, offset: usize) -> usize {
    let before = text.get(..offset).unwrap_or(text);
    1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count()
}

#[derive(Clone)]
pub struct Cursor<'a> {
    text: &'a str,
    pub offset: usize,
    pub line: usize,
    /// In characters.
    pub column: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, line: 0, column: 0 }
    }

    /// Zero at the end. A real zero byte is refused by `characters`.
    #[inline]
    pub fn byte(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.offset + ahead).copied().unwrap_or(0)
    }

    fn rest(&self, ahead: usize) -> &'a [u8] {
        self.text.as_bytes().get(self.offset + ahead..).unwrap_or_default()
    }

    pub fn slice(&self, start: usize, end: usize) -> &'a str {
        self.text.get(start..end).unwrap_or_default()
    }

    pub fn mistake(&self, cause: &str) -> Mistake {
        Mistake::fatal(self.offset, cause)
    }

    pub fn at_end(&self) -> bool {
        self.byte(0) == 0
    }

    pub fn is_blank(&self, ahead: usize) -> bool {
        matches!(self.byte(ahead), b' ' | b'\t')
    }

    /// The length in bytes of the line end there, or zero.
    pub fn line_end_length(&self, ahead: usize) -> usize {
        match self.rest(ahead) {
            [b'\r', b'\n', ..] | [0xc2, 0x85, ..] => 2,
            [b'\r' | b'\n', ..] => 1,
            [0xe2, 0x80, 0xa8 | 0xa9, ..] => 3,
            _ => 0,
        }
    }

    /// Whether a blank, a line end or the end of the text is there.
    pub fn ends_word(&self, ahead: usize) -> bool {
        matches!(self.byte(ahead), 0 | b' ' | b'\t') || self.line_end_length(ahead) > 0
    }

    pub fn at_document_marker(&self) -> bool {
        self.column == 0 && matches!(self.rest(0), [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..]) && self.ends_word(3)
    }

    /// Moves over bytes that are on this line.
    pub fn advance(&mut self, bytes: usize) {
        for _ in 0..bytes {
            let continues_a_character = self.byte(0) & 0xc0 == 0x80;
            self.column += usize::from(!continues_a_character);
            self.offset += 1;
        }
    }

    pub fn take_byte(&mut self, byte: u8) -> bool {
        let found = self.byte(0) == byte;
        self.advance(usize::from(found));
        found
    }

    pub fn take_character(&mut self) -> &'a str {
        let character = self.slice(self.offset, self.text.ceil_char_boundary(self.offset + 1));
        self.advance(character.len());
        character
    }

    pub fn hexadecimal(&self, ahead: usize, digits: usize) -> Option<u32> {
        (ahead..ahead + digits).try_fold(0, |number, at| Some(number << 4 | char::from(self.byte(at)).to_digit(16)?))
    }

    /// `accepts` must take only ASCII, and no line end.
    pub fn take_while(&mut self, accepts: impl Fn(u8) -> bool) -> &'a str {
        let start = self.offset;
        let length = self.rest(0).iter().take_while(|byte| accepts(**byte)).count();
        self.offset += length;
        self.column += length;
        self.slice(start, self.offset)
    }

    pub fn take_blanks(&mut self) -> &'a str {
        self.take_while(|byte| matches!(byte, b' ' | b'\t'))
    }

    pub fn take_rest_of_line(&mut self) -> &'a str {
        let start = self.offset;
        while !self.at_end() && self.line_end_length(0) == 0 {
            self.advance(1);
        }
        self.slice(start, self.offset)
    }

    pub fn skip_comment(&mut self) {
        if self.byte(0) == b'#' {
            self.take_rest_of_line();
        }
    }

    /// Returns the line end as it appears in a value.
    pub fn take_line_end(&mut self) -> Option<&'a str> {
        let length = self.line_end_length(0);
        if length == 0 {
            return None;
        }
        self.offset += length;
        self.line += 1;
        self.column = 0;
        Some(if length == 3 { self.slice(self.offset - length, self.offset) } else { "\n" })
    }

    /// Moves to the next line, past nothing but blanks and a comment.
    pub fn finish_line(&mut self) -> Result<(), Mistake> {
        self.take_blanks();
        self.skip_comment();
        if self.take_line_end().is_none() && !self.at_end() {
            return Err(self.mistake("expected the end of the line"));
        }
        Ok(())
    }
}

/// The first line at or after `from` with more than a comment or a document marker.
pub fn first_content(text: &str, from: usize) -> Option<usize> {
    let mut offset = from;
    for line in text.get(from..)?.split_inclusive(LINE_ENDS) {
        let content = line.split('#').next().unwrap_or_default().trim();
        if !matches!(content, "" | "---" | "...") {
            return Some(offset);
        }
        offset += line.len();
    }
    None
}
