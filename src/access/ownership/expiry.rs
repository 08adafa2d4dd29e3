//! When access ends.

use jiff::Timestamp;

use crate::model::{Note, Reason};

/// A common way to write "never", which lies a day past the last time that can be represented.
const LAST_DAYS: &str = "9999-12-3";

/// Reads `expiresAt`, to the millisecond.
pub fn parse(text: &str) -> Result<Timestamp, Note> {
    let milliseconds = match text.trim() {
        never if never.starts_with(LAST_DAYS) => Ok(Timestamp::MAX.as_second() * 1000),
        time => time.parse().map(Timestamp::as_millisecond),
    };
    milliseconds.and_then(Timestamp::from_millisecond).map_err(|_| {
        let message = format!("expiresAt is {text:?}: write a time with its zone, such as 2030-01-31T18:00:00Z");
        Note::new(Reason::InvalidSpec, message)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("2030-01-31T19:00:00+01:00", Some("2030-01-31T18:00:00Z"))]
    #[case("2030-01-31t18:00:00.123456z", Some("2030-01-31T18:00:00.123Z"))]
    #[case("9999-12-31T23:59:59Z", Some("9999-12-30T22:00:00Z"))]
    #[case("2030-01-31", None)]
    #[case("2030-01-31T18:00:00", None)]
    #[case("2030-02-30T18:00:00Z", None)]
    fn a_time_needs_its_zone(#[case] text: &str, #[case] expected: Option<&str>) {
        assert_eq!(parse(text).ok().map(|time| time.to_string()).as_deref(), expected);
    }
}
