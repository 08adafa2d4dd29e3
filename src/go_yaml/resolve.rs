//! The type of a scalar, by Go's reading of YAML 1.1: `no` is a boolean, and `0_7` a number.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use super::cursor::Cursor;
use super::mistake::Mistake;
use super::tags::Tag;
use super::value::Value;

/// For a scalar with no quotes and no tag.
pub fn plain(text: Cow<str>, offset: usize) -> Value {
    typed(&text, offset).unwrap_or_else(|| Value::Text(text.into()))
}

pub fn tagged(tag: Tag, text: Cow<str>, offset: usize) -> Result<Value, Mistake> {
    let value = match (tag, typed(&text, offset)) {
        (Tag::Bare | Tag::Merge | Tag::Text, _) => Some(Value::Text(text.into())),
        (Tag::Timestamp, _) => is_timestamp(&text).then(|| Value::Text(text.into())),
        (Tag::Binary, _) => from_base64(&text).map(|text| Value::Text(Cow::from(text).into())),
        (Tag::Float, Some(Value::Integer(number))) => {
            i64::try_from(number).ok().map(|n| Value::Float(n as f64, offset))
        }
        (Tag::Bool, value @ Some(Value::Bool(_)))
        | (Tag::Float, value @ Some(Value::Float(..)))
        | (Tag::Int, value @ Some(Value::Integer(_)))
        | (Tag::Null, value @ Some(Value::Null)) => value,
        _ => None,
    };
    value.ok_or_else(|| Mistake::fatal(offset, "a value does not fit its tag"))
}

/// None for text.
fn typed(text: &str, offset: usize) -> Option<Value<'static>> {
    let float = |number| Value::Float(number, offset);
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(Value::Bool(true)),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(Value::Bool(false))
        }
        ".nan" | ".NaN" | ".NAN" => Some(float(f64::NAN)),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Some(float(f64::INFINITY)),
        "-.inf" | "-.Inf" | "-.INF" => Some(float(f64::NEG_INFINITY)),
        _ => match text.as_bytes().first()? {
            b'.' if underscores_separate_digits(text) => finite(&text.replace('_', "")).map(float),
            b'0'..=b'9' | b'+' | b'-' => {
                let digits = text.replace('_', "");
                integer(&digits).map(Value::Integer).or_else(|| finite(&digits).map(float))
            }
            _ => None,
        },
    }
}

fn underscores_separate_digits(text: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    text.match_indices('_').all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}

fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// One that fits 64 bits: signed, or if it has no sign, unsigned.
fn integer(text: &str) -> Option<i128> {
    if let Some(number) = text.strip_prefix("0b").and_then(|digits| i64::from_str_radix(digits, 2).ok()) {
        return Some(number.into());
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    let number = if text.starts_with('-') { -size } else { size };
    (text == unsigned || i64::try_from(number).is_ok()).then_some(number)
}

/// Each byte that is not UTF-8 becomes U+FFFD, as in Go's JSON.
fn from_base64(text: &str) -> Option<String> {
    let lenient = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let bytes =
        GeneralPurpose::new(&base64::alphabet::STANDARD, lenient).decode(text.replace(['\r', '\n'], "")).ok()?;
    let mut decoded = String::new();
    for chunk in bytes.utf8_chunks() {
        decoded += chunk.valid();
        decoded.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    Some(decoded)
}

/// A date, alone or with a time: after `T` with a zone, or after spaces with none.
fn is_timestamp(text: &str) -> bool {
    let mut cursor = Cursor::new(text);
    let cursor = &mut cursor;
    let well_formed = take_date(cursor).is_some()
        && match cursor.take_character() {
            "" => true,
            "T" | "t" => take_time(cursor).is_some() && take_zone(cursor).is_some(),
            " " => {
                cursor.take_while(|byte| byte == b' ');
                take_time(cursor).is_some()
            }
            _ => false,
        };
    well_formed && cursor.offset == text.len()
}

fn take_number(cursor: &mut Cursor, lengths: &[usize], most: u32) -> Option<u32> {
    let digits = cursor.take_while(|byte| byte.is_ascii_digit());
    digits.parse().ok().filter(|number| lengths.contains(&digits.len()) && *number <= most)
}

fn take_number_after(cursor: &mut Cursor, separator: u8, lengths: &[usize], most: u32) -> Option<u32> {
    cursor.take_byte(separator).then(|| take_number(cursor, lengths, most))?
}

fn take_date(cursor: &mut Cursor) -> Option<()> {
    let year = take_number(cursor, &[4], 9999)?;
    let days = match take_number_after(cursor, b'-', &[1, 2], 12)? {
        0 => return None,
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    };
    (take_number_after(cursor, b'-', &[1, 2], days)? > 0).then_some(())
}

fn take_time(cursor: &mut Cursor) -> Option<()> {
    take_number(cursor, &[1, 2], 23)?;
    take_number_after(cursor, b':', &[1, 2], 59)?;
    take_number_after(cursor, b':', &[1, 2], 59)?;
    if matches!(cursor.byte(0), b'.' | b',') && cursor.byte(1).is_ascii_digit() {
        cursor.advance(1);
        cursor.take_while(|byte| byte.is_ascii_digit());
    }
    Some(())
}

fn take_zone(cursor: &mut Cursor) -> Option<()> {
    match cursor.take_character() {
        "Z" => Some(()),
        "+" | "-" => take_number(cursor, &[2], 24).and_then(|_| take_number_after(cursor, b':', &[2], 60)).map(drop),
        _ => None,
    }
}
