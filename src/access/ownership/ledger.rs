//! The ledger: a ConfigMap of our own, which the tools that rewrite aws-auth do not reach.
//!
//! Its key `version` says 1, and its key `ledger` holds a [`Ledger`] as JSON.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Digest, EndedLines, Newer, Principal, Record, Unreadable};
use crate::access::aws_auth::{Lookup, Map};
use crate::access::decide::guard;
use crate::rbac::AdminNames;

pub const NAME: &str = "gitops-runtime-ledger";
pub const TITLE: &str = "the ConfigMap kube-system/gitops-runtime-ledger";
/// What the claims to lines may take of a ConfigMap's 1 MiB. An edit of them all needs as much again for its intents.
pub const ROOM_FOR_LINES: usize = 360 << 10;
const VERSION: u64 = 1;
const DESCRIPTION: &str = "Says which lines of aws-auth belong to gitops-runtime. Do not edit or delete it.";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Ledger {
    /// The lines that we wrote.
    pub lines: Record,
    /// The lines that we are about to write. One becomes a claim only when aws-auth shows it.
    pub intents: Record,
    /// What the marks of our AccessEntries say, in case those are stripped.
    pub entries: Record,
    pub ended: EndedLines,
    /// The principals that have a mapping, but log in through a foreign line.
    pub on_foreign_lines: BTreeSet<Principal>,
    pub guard: guard::State,
    /// Who was bound to `cluster-admin` when that could last be read.
    #[serde(default, skip_serializing_if = "AdminNames::is_empty")]
    pub admins: AdminNames,
}

impl Ledger {
    /// Whether a line with this grant would be known as ours.
    pub fn covers(&self, principal: &Principal, grant: Digest) -> bool {
        [&self.lines, &self.intents].iter().any(|record| record.0.get(principal).is_some_and(|it| it.grant == grant))
    }

    /// Turns those of `intents` into claims whose lines are there.
    pub fn claim_written(&mut self, intents: &Record, map: &Map) {
        let lookup = Lookup::new(map);
        for (principal, claim) in intents.0.iter().filter(|(it, claim)| lookup.as_claimed(it, claim).is_some()) {
            self.intents.0.remove(principal);
            self.lines.0.insert(*principal, claim.clone());
        }
    }

    /// What we set in the ConfigMap.
    pub fn to_fields(&self) -> Value {
        let data = json!({"version": VERSION.to_string(), "ledger": serde_json::to_string(self).unwrap_or_default()});
        json!({"metadata": {"annotations": {"kubernetes.io/description": DESCRIPTION}}, "data": data})
    }
}

/// The ConfigMap as it is read. The default is one that does not exist.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(from = "ConfigMap")]
pub struct StoredLedger(pub Option<Result<Rc<Ledger>, Unreadable>>);

impl StoredLedger {
    pub fn exists(&self) -> bool {
        self.0.is_some()
    }

    pub fn readable(&self) -> Option<&Rc<Ledger>> {
        self.0.as_ref()?.as_ref().ok()
    }

    pub fn says(&self, ledger: &Ledger) -> bool {
        match &self.0 {
            None => *ledger == Ledger::default(),
            Some(stored) => stored.as_deref() == Ok(ledger),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigMap {
    data: Data,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Data {
    version: String,
    ledger: String,
}

impl From<ConfigMap> for StoredLedger {
    fn from(ConfigMap { data }: ConfigMap) -> Self {
        Self(Some(match data.version.parse() {
            Ok(version) if version > VERSION => Err(Unreadable::Newer(Newer { place: TITLE, version })),
            _ => serde_json::from_str(&data.ledger).map(Rc::new).map_err(|_| Unreadable::Damaged),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::ownership::Ending;

    fn stored(version: &str, ledger: &str) -> StoredLedger {
        serde_json::from_value(json!({"data": {"version": version, "ledger": ledger}})).unwrap()
    }

    /// Every later release must read this text so.
    #[test]
    fn format_1_is_fixed() {
        let text = concat!(
            r#"{"lines":{"chart":"xQziJtj9HGBDDDkXeM7EnGH063mDTdt8k1896112800000"},"#,
            r#""intents":{"uid":"AAAAAAAAAAAAAAAAeM7EnGH063mDTdt8-"},"entries":{},"#,
            r#""ended":"xQziJtj9HGBDDDkX63mDTdt8e5","onForeignLines":["AAAAAAAAAAAAAAAA"],"#,
            r#""guard":{"passed":[["1970-01-01T00:00:05Z",2]],"cleared":[["demotion","AAAAAAAAAAAAAAAA"]],"#,
            r#""held":[{"kind":"revocation","principals":["xQziJtj9HGBDDDkX"],"leavesNoAdmin":true,"openUntil":null}],"#,
            r#""confirmations":{"bkffdbacljjo":"1970-01-01T00:00:05Z"},"entriesWorkIn":"prod"},"#,
            r#""admins":{"users":["kim"],"groups":["platform"]}}"#
        );
        let stored = stored("1", text);
        let ledger = stored.readable().unwrap();
        assert_eq!(ledger.to_fields()["data"], json!({"version": "1", "ledger": text}));
        let principal = Principal::of_arn("arn:aws:iam::111122223333:role/Dev");
        assert_eq!(ledger.lines.0[&principal].expires_at, "2030-01-31T18:00:00Z".parse().ok());
        assert_eq!(ledger.ended.of(&principal).map(|(_, ended)| ended.ending).collect::<Vec<_>>(), [Ending::Expired]);
    }

    #[test]
    fn a_newer_ledger_is_told_from_a_damaged_one() {
        assert!(matches!(stored("2", "[]").0, Some(Err(Unreadable::Newer(_)))));
        for text in ["", "{}", "[", r#"{"lines":{"chart":"short"}}"#] {
            assert_eq!(stored("1", text).0, Some(Err(Unreadable::Damaged)), "{text}");
        }
    }
}
