//! Turns text into tokens, with indentation made explicit as starts and ends of blocks.
//!
//! A key has no mark of its own: only the colon after it shows that it was one. So tokens wait in
//! a queue while the first of them may still turn out to be a key. How far that looks ahead
//! matters, because Go never sees a mistake that lies beyond it.

use std::borrow::Cow;
use std::collections::VecDeque;

use super::cursor::{BYTE_ORDER_MARK, Cursor};
use super::mistake::Mistake;
use super::scalars::{self, Scalar, TAB_IN_INDENT};
use super::tags::{self, Directive, WrittenTag};

/// A key and its colon are on one line, and at most this many characters apart.
const LONGEST_KEY: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    End,
    Directive,
    DocumentStart,
    DocumentEnd,
    BlockList,
    BlockMap,
    BlockEnd,
    OpenList,
    CloseList,
    OpenMap,
    CloseMap,
    Dash,
    Comma,
    Key,
    Colon,
    Alias,
    Anchor,
    Tag,
    Plain,
    /// A quoted or block scalar, which is text whatever it looks like.
    Text,
}

#[derive(Debug)]
pub enum Content<'a> {
    None,
    Column(usize),
    Name(&'a str),
    Text(Cow<'a, str>),
    Tag(WrittenTag<'a>),
    Directive(Directive<'a>),
}

#[derive(Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
    pub content: Content<'a>,
}

impl Token<'_> {
    /// One that has no text of its own.
    fn implied(kind: Kind, offset: usize) -> Self {
        Self { kind, start: offset, end: offset, content: Content::None }
    }
}

/// A token that is a key if a colon follows.
#[derive(Clone, Copy)]
struct PossibleKey {
    token_number: usize,
    offset: usize,
    line: usize,
    column: usize,
    /// It starts a line of a block, where nothing but a key can stand.
    is_required: bool,
    holds_the_queue: bool,
}

/// What was set aside at an opening bracket.
struct Bracket {
    token_number: usize,
    outer_key: Option<PossibleKey>,
    had_possible_key: bool,
}

pub struct Scanner<'a> {
    cursor: Cursor<'a>,
    queue: VecDeque<Token<'a>>,
    first_is_settled: bool,
    tokens_taken: usize,
    /// The columns of the open blocks.
    indents: Vec<usize>,
    brackets: Vec<Bracket>,
    key: Option<PossibleKey>,
    key_may_start: bool,
    /// Where the text of the tokens taken so far ends.
    pub taken_end: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Cursor::new(text);
        if text.starts_with(BYTE_ORDER_MARK) {
            cursor.offset = BYTE_ORDER_MARK.len_utf8();
        }
        Self {
            cursor,
            queue: VecDeque::new(),
            first_is_settled: false,
            tokens_taken: 0,
            indents: Vec::new(),
            brackets: Vec::new(),
            key: None,
            key_may_start: true,
            taken_end: 0,
        }
    }

    /// How far the text has been looked at.
    pub fn scanned(&self) -> usize {
        self.cursor.offset
    }

    /// The kind of the next token.
    pub fn peek(&mut self) -> Result<Kind, Mistake> {
        while !self.first_is_settled {
            if self.queue.is_empty() || self.first_may_be_a_key()? {
                self.scan_token()?;
            } else {
                self.first_is_settled = true;
            }
        }
        Ok(self.queue.front().map_or(Kind::End, |token| token.kind))
    }

    /// Where the token starts that was last peeked at.
    pub fn next_start(&self) -> usize {
        self.queue.front().map_or(self.cursor.offset, |token| token.start)
    }

    pub fn take(&mut self) -> Result<Token<'a>, Mistake> {
        self.peek()?;
        let token = self.queue.pop_front().unwrap_or(Token::implied(Kind::End, self.cursor.offset));
        self.tokens_taken += 1;
        self.first_is_settled = false;
        if token.end > token.start {
            self.taken_end = token.end;
        }
        Ok(token)
    }

    pub fn take_if(&mut self, kind: Kind) -> Result<Option<Token<'a>>, Mistake> {
        if self.peek()? == kind { self.take().map(Some) } else { Ok(None) }
    }

    fn first_may_be_a_key(&mut self) -> Result<bool, Mistake> {
        let first = self.tokens_taken;
        let outer_keys = self.brackets.iter_mut().map(|bracket| &mut bracket.outer_key);
        let mut keys = outer_keys.chain([&mut self.key]);
        let Some(key) = keys.find(|key| key.is_some_and(|key| key.token_number == first && key.holds_the_queue)) else {
            return Ok(false);
        };
        forget_if_too_far(key, &self.cursor)?;
        Ok(key.is_some())
    }

    fn in_brackets(&self) -> bool {
        !self.brackets.is_empty()
    }

    /// The column that a line must reach to be inside the innermost block.
    fn inner_column(&self) -> usize {
        self.indents.last().map_or(0, |indent| indent + 1)
    }

    fn scan_token(&mut self) -> Result<(), Mistake> {
        self.skip_to_token();
        self.close_blocks_from(self.cursor.column + 1);
        let start = self.cursor.offset;
        let stands_alone = self.cursor.ends_word(1);
        let in_brackets = self.in_brackets();
        match self.cursor.byte(0) {
            0 => self.end_of_text(),
            b'%' if self.cursor.column == 0 => self.directive(),
            b'-' if self.cursor.at_document_marker() => self.document_marker(Kind::DocumentStart),
            b'.' if self.cursor.at_document_marker() => self.document_marker(Kind::DocumentEnd),
            b'[' => self.open_bracket(Kind::OpenList),
            b'{' => self.open_bracket(Kind::OpenMap),
            b']' => self.close_bracket(Kind::CloseList),
            b'}' => self.close_bracket(Kind::CloseMap),
            b',' => self.separator(Kind::Comma, true),
            b'-' if stands_alone => {
                self.open_block_here(Kind::BlockList, "a dash cannot start a list here")?;
                self.separator(Kind::Dash, true)
            }
            b'?' if stands_alone || in_brackets => {
                self.open_block_here(Kind::BlockMap, "a question mark needs quotes here")?;
                self.separator(Kind::Key, !in_brackets)
            }
            b':' if stands_alone || in_brackets => self.colon(),
            b'|' | b'>' if !in_brackets => {
                self.drop_key()?;
                self.key_may_start = true;
                let least_indent = self.inner_column();
                let scalar = scalars::block(&mut self.cursor, least_indent)?;
                self.push_scalar(Kind::Text, start, scalar);
                Ok(())
            }
            b'\t' => Err(self.cursor.mistake(TAB_IN_INDENT)),
            byte @ (b'|' | b'>' | b'%' | b'@' | b'`') => {
                Err(self.cursor.mistake(&format!("a value that starts with {} needs quotes", char::from(byte))))
            }
            _ => self.word(),
        }
    }

    fn skip_to_token(&mut self) {
        loop {
            if self.in_brackets() || !self.key_may_start {
                self.cursor.take_blanks();
            } else {
                self.cursor.take_while(|byte| byte == b' ');
            }
            self.cursor.skip_comment();
            if self.cursor.take_line_end().is_none() {
                return;
            }
            self.key_may_start |= !self.in_brackets();
        }
    }

    /// A token that can start a value or a key, other than a bracket.
    fn word(&mut self) -> Result<(), Mistake> {
        self.note_possible_key()?;
        self.key_may_start = false;
        let start = self.cursor.offset;
        let (kind, content) = match self.cursor.byte(0) {
            b'*' => (Kind::Alias, Content::Name(tags::anchor_name(&mut self.cursor)?)),
            b'&' => (Kind::Anchor, Content::Name(tags::anchor_name(&mut self.cursor)?)),
            b'!' => (Kind::Tag, Content::Tag(tags::tag(&mut self.cursor)?)),
            b'"' | b'\'' => (Kind::Text, Content::Text(scalars::quoted(&mut self.cursor)?.text)),
            _ => return self.plain_scalar(),
        };
        self.queue.push_back(Token { kind, start, end: self.cursor.offset, content });
        Ok(())
    }

    fn plain_scalar(&mut self) -> Result<(), Mistake> {
        let start = self.cursor.offset;
        let indent = self.inner_column();
        let in_brackets = self.in_brackets();
        let scalar = scalars::plain(&mut self.cursor, indent, in_brackets)?;
        let skipped = self.cursor.slice(scalar.end, self.cursor.offset);
        let reached_another_line = skipped.bytes().any(|byte| !matches!(byte, b' ' | b'\t'));
        self.key_may_start = reached_another_line;
        self.push_scalar(Kind::Plain, start, scalar);
        Ok(())
    }

    fn push_scalar(&mut self, kind: Kind, start: usize, scalar: Scalar<'a>) {
        self.queue.push_back(Token { kind, start, end: scalar.end, content: Content::Text(scalar.text) });
    }

    fn push_punctuation(&mut self, kind: Kind, length: usize) {
        let start = self.cursor.offset;
        self.cursor.advance(length);
        self.queue.push_back(Token { kind, start, end: self.cursor.offset, content: Content::None });
    }

    fn separator(&mut self, kind: Kind, key_may_follow: bool) -> Result<(), Mistake> {
        self.drop_key()?;
        self.key_may_start = key_may_follow;
        self.push_punctuation(kind, 1);
        Ok(())
    }

    fn end_of_text(&mut self) -> Result<(), Mistake> {
        // No key that still waits can get its colon now.
        self.cursor.line += 1;
        self.document_marker(Kind::End)
    }

    fn document_marker(&mut self, kind: Kind) -> Result<(), Mistake> {
        self.leave_document()?;
        self.push_punctuation(kind, if kind == Kind::End { 0 } else { 3 });
        Ok(())
    }

    fn directive(&mut self) -> Result<(), Mistake> {
        self.leave_document()?;
        let start = self.cursor.offset;
        let content = Content::Directive(tags::directive(&mut self.cursor)?);
        self.queue.push_back(Token { kind: Kind::Directive, start, end: self.cursor.offset, content });
        Ok(())
    }

    fn leave_document(&mut self) -> Result<(), Mistake> {
        self.close_blocks_from(0);
        self.key_may_start = false;
        self.drop_key()
    }

    fn open_bracket(&mut self, kind: Kind) -> Result<(), Mistake> {
        self.note_possible_key()?;
        let token_number = self.next_token_number();
        self.brackets.push(Bracket { token_number, outer_key: self.key.take(), had_possible_key: false });
        self.key_may_start = true;
        self.push_punctuation(kind, 1);
        Ok(())
    }

    fn close_bracket(&mut self, kind: Kind) -> Result<(), Mistake> {
        self.separator(kind, false)?;
        let Some(bracket) = self.brackets.pop() else { return Ok(()) };
        self.key = bracket.outer_key;
        // Go does not wait to see whether a colon follows empty brackets.
        if let Some(key) = &mut self.key
            && key.token_number == bracket.token_number
            && !bracket.had_possible_key
        {
            key.holds_the_queue = false;
        }
        Ok(())
    }

    fn colon(&mut self) -> Result<(), Mistake> {
        forget_if_too_far(&mut self.key, &self.cursor)?;
        if let Some(key) = self.key.take() {
            self.insert(key.token_number, Token::implied(Kind::Key, key.offset));
            self.open_block(Kind::BlockMap, key.token_number, key.offset, key.column);
            self.key_may_start = false;
        } else {
            self.open_block_here(Kind::BlockMap, "a colon cannot stand here: check the indentation, or add quotes")?;
            self.key_may_start = !self.in_brackets();
        }
        self.push_punctuation(Kind::Colon, 1);
        Ok(())
    }

    fn next_token_number(&self) -> usize {
        self.tokens_taken + self.queue.len()
    }

    /// If that token has been taken already, this one goes last.
    fn insert(&mut self, token_number: usize, token: Token<'a>) {
        let index = token_number.checked_sub(self.tokens_taken).unwrap_or(usize::MAX);
        self.queue.insert(index.min(self.queue.len()), token);
    }

    fn open_block_here(&mut self, kind: Kind, if_not_allowed: &str) -> Result<(), Mistake> {
        if !self.in_brackets() && !self.key_may_start {
            return Err(self.cursor.mistake(if_not_allowed));
        }
        self.open_block(kind, self.next_token_number(), self.cursor.offset, self.cursor.column);
        Ok(())
    }

    /// Does nothing if a block is open at that column already.
    fn open_block(&mut self, kind: Kind, token_number: usize, offset: usize, column: usize) {
        if !self.in_brackets() && column >= self.inner_column() {
            self.indents.push(column);
            self.insert(token_number, Token { content: Content::Column(column), ..Token::implied(kind, offset) });
        }
    }

    fn close_blocks_from(&mut self, column: usize) {
        while !self.in_brackets() && self.indents.pop_if(|indent| *indent >= column).is_some() {
            self.queue.push_back(Token::implied(Kind::BlockEnd, self.cursor.offset));
        }
    }

    fn note_possible_key(&mut self) -> Result<(), Mistake> {
        if !self.key_may_start {
            return Ok(());
        }
        self.drop_key()?;
        let Cursor { offset, line, column, .. } = self.cursor;
        let is_required = !self.in_brackets() && self.indents.last() == Some(&column);
        let token_number = self.next_token_number();
        self.key = Some(PossibleKey { token_number, offset, line, column, is_required, holds_the_queue: true });
        if let Some(bracket) = self.brackets.last_mut() {
            bracket.had_possible_key = true;
        }
        Ok(())
    }

    fn drop_key(&mut self) -> Result<(), Mistake> {
        forget(&mut self.key)
    }
}

fn forget_if_too_far(key: &mut Option<PossibleKey>, cursor: &Cursor) -> Result<(), Mistake> {
    if key.is_some_and(|key| key.line < cursor.line || key.column + LONGEST_KEY < cursor.column) {
        return forget(key);
    }
    Ok(())
}

fn forget(key: &mut Option<PossibleKey>) -> Result<(), Mistake> {
    match key.take() {
        Some(key) if key.is_required => Err(Mistake::fatal(key.offset, "expected a key with a colon, or a dash")),
        _ => Ok(()),
    }
}
