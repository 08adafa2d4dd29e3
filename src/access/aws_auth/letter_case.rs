//! Letter case as the authenticator has it. It files a role's line under Go's `ToLower` of the ARN, so that a later
//! line replaces an earlier one, and matches a caller by `EqualFold`. Callers' ARNs are ASCII, and only three
//! other letters touch those.

/// Matches `s`, but is not filed under it.
const LONG_S: char = '\u{17f}';
/// Matches `k`, and is filed under it.
const KELVIN: char = '\u{212a}';
/// Is filed under `i`, but does not match it.
const DOTTED_I: char = '\u{130}';

/// The ARN of the principal whose login a line with this one can affect.
pub fn in_ascii(arn: &str) -> String {
    arn.replace(LONG_S, "s").replace(KELVIN, "k").replace(DOTTED_I, "i")
}

pub fn filed_under(arn: &str) -> String {
    arn.replace(DOTTED_I, "i").to_lowercase()
}

/// Whether it matches the caller that [`in_ascii`] names.
pub fn can_match(arn: &str) -> bool {
    !arn.contains(DOTTED_I)
}
