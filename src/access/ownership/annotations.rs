//! The ownership record as f1a5fcb and 8bc58e0 stored it, in two annotations on aws-auth. It is only read, to
//! start the ledger from.
//!
//! Format 1 of the first is `{"v":1,"claims":RECORD}`, with no times. Format 1 of the second is
//! `{"v":1,"entries":"TOKEN TOKEN"}`. A token is the digests of the principal and of the owner, and then the
//! time of expiry in milliseconds since 1970. It counts only for the owner that it names.

use jiff::Timestamp;
use serde::Deserialize;

use super::record::{self, check_version};
use super::{Digest, Principal, Record, Unreadable};

const EXPIRES: &str = "gitops-runtime.io/expires";
pub const NAMES: [&str; 2] = [record::ANNOTATION, EXPIRES];
const VERSION: u64 = 1;

#[derive(Deserialize)]
struct Owned {
    #[serde(default)]
    claims: Record,
}

#[derive(Default, Deserialize)]
struct Expires {
    entries: String,
}

/// The texts are in the order of [`NAMES`], and empty if absent. A time that is damaged is passed over.
pub fn decode([owned, expires]: [&str; 2]) -> Result<Record, Unreadable> {
    if let Err(newer @ Unreadable::Newer(_)) = check_version(EXPIRES, expires, VERSION) {
        return Err(newer);
    }
    check_version(record::ANNOTATION, owned, VERSION)?;
    let Owned { mut claims } = serde_json::from_str(owned).map_err(|_| Unreadable::Damaged)?;
    let Expires { entries } = serde_json::from_str(expires).unwrap_or_default();
    for (principal, owner, time) in entries.split_whitespace().filter_map(decode_time) {
        if let Some(claim) = claims.0.get_mut(&principal).filter(|claim| claim.owner == owner) {
            claim.expires_at = Some(time);
        }
    }
    Ok(claims)
}

fn decode_time(token: &str) -> Option<(Principal, Digest, Timestamp)> {
    let principal = Principal::parse(token.get(..16)?)?;
    let owner = Digest::parse(token.get(16..24)?)?;
    let time = Timestamp::from_millisecond(token.get(24..)?.parse().ok()?).ok()?;
    Some((principal, owner, time))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::ownership::record::owner_digest;
    use crate::access::ownership::{CHART, Claim, OnDelete};

    const OWNED: &str = r#"{"v":1,"claims":{"chart":"xQziJtj9HGBDDDkXeM7EnGH063mDTdt8k"}}"#;

    fn time_in(expires: &str) -> Result<Option<Timestamp>, Unreadable> {
        Ok(decode([OWNED, expires])?.0.values().next().unwrap().expires_at)
    }

    /// Every later release must read these texts as this record.
    #[test]
    fn format_1_is_fixed() {
        let claim = Claim {
            origin: CHART.into(),
            owner: owner_digest(false, "dev"),
            grant: Digest::of(["dev", "a", "b"]),
            on_delete: OnDelete::Keep,
            expires_at: "2030-01-31T18:00:00Z".parse().ok(),
        };
        let record = Record([(Principal::of_arn("arn:aws:iam::111122223333:role/Dev"), claim)].into());
        assert_eq!(decode([OWNED, r#"{"v":1,"entries":"xQziJtj9HGBDDDkXeM7EnGH01896112800000"}"#]), Ok(record));
    }

    #[test]
    fn a_time_for_another_owner_or_a_damaged_one_is_passed_over_and_a_newer_format_is_not() {
        assert_eq!(time_in(r#"{"v":1,"entries":"xQziJtj9HGBDDDkXanother01896112800000"}"#), Ok(None));
        assert_eq!(time_in(r#"{"v":1,"entries":"short aéééééééééééééééé"}"#), Ok(None));
        assert_eq!(time_in("{"), Ok(None));
        assert!(matches!(time_in(r#"{"v":2}"#), Err(Unreadable::Newer(_))));
    }

    #[test]
    fn a_newer_record_is_told_from_a_damaged_one() {
        assert!(matches!(decode([r#"{"v":2,"claims":[1]}"#, ""]), Err(Unreadable::Newer(_))));
        for text in
            ["", "{}", r#"{"v":1,"claims":{"chart":"short"}}"#, r#"{"v":1,"claims":{"chart":"aéééééééééééééééé"}}"#]
        {
            assert_eq!(decode([text, ""]), Err(Unreadable::Damaged), "{text}");
        }
    }
}
