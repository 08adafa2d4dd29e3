//! Characters whose effect depends on how Go buffers its input.
//!
//! Go checks the text in blocks of 512 bytes, as it needs them. So a control character after the
//! end of the list loses the key only if it shares a block with text that was read.

use super::cursor::BYTE_ORDER_MARK;
use super::mistake::Mistake;

const BLOCK_BYTES: usize = 512;
/// Go looks at most this many characters ahead: the digits of a `\U` escape.
const LOOKAHEAD: usize = 8;

pub fn is_forbidden(character: char) -> bool {
    let allowed_control = matches!(character, '\t' | '\n' | '\r' | '\u{85}');
    (character.is_control() && !allowed_control) || matches!(character, '\u{fffe}' | '\u{ffff}')
}

/// `read` is the offset at which the scanner stopped.
pub fn check(text: &str, read: usize) -> Result<(), Mistake> {
    let mut start = 0;
    while start < text.len() && is_within_lookahead(text, read, start) {
        let end = text.floor_char_boundary(start + BLOCK_BYTES);
        let block = text.get(start..end).unwrap_or_default();
        if let Some((at, character)) = block.char_indices().find(|(_, character)| is_forbidden(*character)) {
            let cause = format!("the character U+{:04X} is not allowed", u32::from(character));
            return Err(Mistake { offset: start + at, cause, loses_the_key: start <= read });
        }
        start = end;
    }
    check_byte_order_marks(text, read)
}

fn is_within_lookahead(text: &str, from: usize, to: usize) -> bool {
    text.get(from..to).is_none_or(|between| between.chars().nth(LOOKAHEAD).is_none())
}

/// While a byte order mark happens to be first in Go's buffer, Go drops the first character of
/// every line. That can be so only for one that is close to the edge of a block.
fn check_byte_order_marks(text: &str, read: usize) -> Result<(), Mistake> {
    let mut edge = 0;
    for (at, _) in text.match_indices(BYTE_ORDER_MARK).filter(|(at, _)| (1..=read).contains(at)) {
        while edge < at {
            edge = text.floor_char_boundary(edge + BLOCK_BYTES);
        }
        let is_second_mark = at == BYTE_ORDER_MARK.len_utf8() && text.starts_with(BYTE_ORDER_MARK);
        if is_second_mark || is_within_lookahead(text, at, edge) {
            let cause = "a byte order mark (U+FEFF) stands where the authenticator may misread the lines after it";
            return Err(Mistake::our_limit(at, cause));
        }
    }
    Ok(())
}
