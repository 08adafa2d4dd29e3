//! Names, digests and lengths that Kubernetes constrains.

use std::fmt::Write;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

use ring::digest::{SHA256, digest};

pub fn is_dns_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
        && !text.starts_with('-')
        && !text.ends_with('-')
}

/// SHA-256, in hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(64);
    for byte in digest(&SHA256, bytes).as_ref() {
        let _ = write!(text, "{byte:02x}");
    }
    text
}

/// The start of `text`, in at most `bytes` bytes.
pub fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Parses a flag that names a namespace.
pub fn namespace(text: &str) -> Result<String, String> {
    let text = text.trim();
    is_dns_label(text)
        .then(|| text.into())
        .ok_or_else(|| "expected a namespace: at most 63 lower-case letters, digits and dashes".into())
}

/// A short stand-in for a value, good only within this process.
pub fn fingerprint(value: impl Hash) -> u64 {
    static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEYS.hash_one(value)
}

pub const LONGEST_NAME: usize = 253;

/// What most kinds of object need as a name.
pub fn is_dns_subdomain(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    let is_part = |part: &str| !part.is_empty() && part.trim_matches('-') == part && part.bytes().all(is_allowed);
    text.len() <= LONGEST_NAME && text.split('.').all(is_part)
}
