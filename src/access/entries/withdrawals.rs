//! The admins whose new entry was withdrawn. Making it again would take their rights away again, so
//! this must outlast a restart, and is an annotation on aws-auth.
//!
//! Format 1 is `{"v":1,"entries":{ARN:WITHDRAWAL}}`, where ARN is in lower case with no path.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::marks::Identity;
use super::object::Ours;
use crate::access::ownership::Digest;

pub const ANNOTATION: &str = "gitops-runtime.io/withdrawn";
const VERSION: u64 = 1;
const LONGEST_CAUSE: usize = 400;
const RETRY_AFTER: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Withdrawal {
    /// A digest of what was asked for. Asking for something else is a new try.
    terms: String,
    pub cause: String,
    /// In seconds since 1970. Only for an entry that was never made, so that trying cost nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_at: Option<i64>,
}

impl Withdrawal {
    pub fn of(object: &Ours, cause: &str, now: Timestamp) -> Self {
        Self {
            terms: terms(&object.marks.identity, object.claim.grant),
            cause: cause[..cause.floor_char_boundary(LONGEST_CAUSE)].into(),
            retry_at: (!object.has_finalizer).then(|| now.as_second() + RETRY_AFTER.as_secs()),
        }
    }

    pub fn retry_at(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.retry_at?).ok()
    }

    pub fn bars(&self, identity: &Identity, grant: Digest, now: Timestamp) -> bool {
        self.terms == terms(identity, grant) && self.retry_at().is_none_or(|time| now < time)
    }
}

fn terms(identity: &Identity, grant: Digest) -> String {
    Digest::of([identity.arn.as_str(), &identity.cluster, grant.as_str()]).as_str().into()
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Withdrawals(BTreeMap<String, Withdrawal>);

#[derive(Serialize, Deserialize)]
struct Stored<E> {
    v: u64,
    entries: E,
}

impl Withdrawals {
    /// What cannot be read is forgotten, which costs one more try.
    pub fn decode(text: Option<&str>) -> Self {
        let stored = text.and_then(|text| serde_json::from_str::<Stored<_>>(text).ok());
        Self(stored.filter(|stored| stored.v == VERSION).map(|stored| stored.entries).unwrap_or_default())
    }

    /// None when there is none, and the annotation should go.
    pub fn encode(&self) -> Option<String> {
        serde_json::to_string(&Stored { v: VERSION, entries: &self.0 }).ok().filter(|_| !self.0.is_empty())
    }

    pub fn get(&self, arn: &str) -> Option<&Withdrawal> {
        self.0.get(&arn.to_lowercase())
    }

    pub fn insert(&mut self, arn: &str, withdrawal: Withdrawal) {
        self.0.insert(arn.to_lowercase(), withdrawal);
    }

    pub fn with(&self, others: &Self) -> Self {
        Self(self.0.clone().into_iter().chain(others.0.clone()).collect())
    }

    pub fn without(&self, others: &Self) -> Self {
        Self(self.0.clone().into_iter().filter(|(arn, it)| others.0.get(arn) != Some(it)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::entries::target::EntryType;

    /// Every later release must read this text so.
    #[test]
    fn format_1_is_fixed() {
        let text = r#"{"v":1,"entries":{"arn:a":{"terms":"guw5nFds","cause":"denied","retryAt":9}}}"#;
        let withdrawals = Withdrawals::decode(Some(text));
        assert_eq!(withdrawals.encode().unwrap(), text);
        let identity = Identity { arn: "arn:A".into(), cluster: "prod".into(), entry_type: EntryType::Standard };
        let bars = |grant, second| {
            let grant = Digest::parse(grant).unwrap();
            withdrawals.get("arn:A").unwrap().bars(&identity, grant, Timestamp::from_second(second).unwrap())
        };
        assert_eq!([bars("63mDTdt8", 8), bars("63mDTdt8", 9), bars("otherone", 8)], [true, false, false]);
    }
}
