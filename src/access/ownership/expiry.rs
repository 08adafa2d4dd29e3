//! When access ends, and the annotation on aws-auth that keeps that time beside each line.
//!
//! Format 1 is `{"v":1,"entries":"TOKEN TOKEN"}`. A token is the first 24 characters of the line's
//! token in the ownership record, which stand for the principal and the owner, and then the time
//! in milliseconds since 1970. A release that knows no expiry keeps this annotation while it hands
//! lines to other owners, so a time counts only for the owner that it names.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::check_version;
use super::{Digest, Principal, Record, Unreadable};
use crate::model::{Note, Reason};

pub const ANNOTATION: &str = "gitops-runtime.io/expires";
const VERSION: u64 = 1;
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

#[derive(Serialize, Deserialize)]
struct Stored {
    v: u64,
    entries: String,
}

/// None when nothing expires, and the annotation should go.
pub fn encode(record: &Record) -> Option<String> {
    let tokens = record.0.iter().filter_map(|(principal, claim)| {
        Some(format!("{}{}{}", principal.as_str(), claim.owner.as_str(), claim.expires_at?.as_millisecond()))
    });
    let entries = Some(tokens.collect::<Vec<_>>().join(" ")).filter(|entries| !entries.is_empty())?;
    serde_json::to_string(&Stored { v: VERSION, entries }).ok()
}

/// Gives the record's claims their times. A damaged part is passed over, and written again by the next plan.
pub fn decode_into(record: &mut Record, text: &str) -> Result<(), Unreadable> {
    if let Err(newer @ Unreadable::Newer(_)) = check_version(ANNOTATION, text, VERSION) {
        return Err(newer);
    }
    let entries = serde_json::from_str::<Stored>(text).map(|stored| stored.entries).unwrap_or_default();
    for (principal, owner, time) in entries.split_whitespace().filter_map(decode_token) {
        if let Some(claim) = record.0.get_mut(&principal).filter(|claim| claim.owner == owner) {
            claim.expires_at = Some(time);
        }
    }
    Ok(())
}

fn decode_token(token: &str) -> Option<(Principal, Digest, Timestamp)> {
    let principal = Principal::parse(token.get(..16)?)?;
    let owner = Digest::parse(token.get(16..24)?)?;
    let time = Timestamp::from_millisecond(token.get(24..)?.parse().ok()?).ok()?;
    Some((principal, owner, time))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    const RECORD: &str = r#"{"v":1,"claims":{"chart":"xQziJtj9HGBDDDkXeM7EnGH063mDTdt8k"}}"#;

    fn time_in(text: &str) -> Result<Option<Timestamp>, Unreadable> {
        let mut record = Record::decode(RECORD).unwrap();
        decode_into(&mut record, text)?;
        Ok(record.0.values().next().unwrap().expires_at)
    }

    /// Every later release must read this text as this time.
    #[test]
    fn format_1_is_fixed_and_leaves_the_ownership_record_as_it_was() {
        let text = r#"{"v":1,"entries":"xQziJtj9HGBDDDkXeM7EnGH01896112800000"}"#;
        let mut record = Record::decode(RECORD).unwrap();
        decode_into(&mut record, text).unwrap();
        assert_eq!(record.0.values().next().unwrap().expires_at, "2030-01-31T18:00:00Z".parse().ok());
        assert_eq!((encode(&record).unwrap(), record.encode().unwrap()), (text.into(), RECORD.into()));
    }

    #[test]
    fn a_time_for_another_owner_or_a_damaged_one_is_passed_over_and_a_newer_format_is_not() {
        assert_eq!(time_in(r#"{"v":1,"entries":"xQziJtj9HGBDDDkXanother01896112800000"}"#), Ok(None));
        assert_eq!(time_in(r#"{"v":1,"entries":"short aéééééééééééééééé"}"#), Ok(None));
        assert_eq!(time_in("{"), Ok(None));
        assert!(matches!(time_in(r#"{"v":2}"#), Err(Unreadable::Newer(_))));
    }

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
