//! The lines that we took away, so that an old copy of aws-auth cannot bring one back for good.
//!
//! As JSON they are one text of tokens. A token is the digests of the principal (16) and of the grant (8), then
//! `r`, `e` or `m` for revoked, expired or moved, and the time in seconds since 1970.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Digest, Principal, Unreadable};

/// The annotation on aws-auth that lists the ARNs whose lines may stay although we took them away before.
pub const KEEP_LINES: &str = "gitops-runtime.io/keep-lines";
const REMEMBERED_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);
/// They take 36 bytes each, of the ledger's 1 MiB.
const MOST_LINES: usize = 8000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Revoked,
    Expired,
    /// An entry took its place.
    Moved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ended {
    pub ending: Ending,
    second: i64,
}

impl Ended {
    pub fn new(ending: Ending, now: Timestamp) -> Self {
        Self { ending, second: now.as_second() }
    }

    pub fn is_recent(&self, now: Timestamp) -> bool {
        now.as_second().saturating_sub(self.second) < REMEMBERED_FOR.as_secs()
    }
}

/// By principal, and then by grant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct EndedLines(pub BTreeMap<(Principal, Digest), Ended>);

impl EndedLines {
    pub fn of(&self, principal: &Principal) -> impl Iterator<Item = (&Digest, &Ended)> {
        let from_there = self.0.range((*principal, Digest::FIRST)..);
        from_there.take_while(move |((other, _), _)| other == principal).map(|((_, grant), ended)| (grant, ended))
    }

    pub fn forget(&mut self, principal: &Principal) {
        let grants: Vec<_> = self.of(principal).map(|(grant, _)| *grant).collect();
        for grant in grants {
            self.0.remove(&(*principal, grant));
        }
    }

    /// Keeps the recent ones, as far as they fit, and those that are `needed`.
    pub fn prune(&mut self, now: Timestamp, needed: impl Fn(&Principal) -> bool) {
        self.0.retain(|(principal, _), ended| ended.is_recent(now) || needed(principal));
        let mut oldest_first: Vec<_> = self.0.iter().map(|(line, ended)| (ended.second, *line)).collect();
        oldest_first.sort();
        for (_, line) in oldest_first.iter().take(self.0.len().saturating_sub(MOST_LINES)) {
            self.0.remove(line);
        }
    }
}

impl From<EndedLines> for String {
    fn from(lines: EndedLines) -> Self {
        let token = |((principal, grant), Ended { ending, second }): ((Principal, Digest), Ended)| {
            let letter = match ending {
                Ending::Revoked => 'r',
                Ending::Expired => 'e',
                Ending::Moved => 'm',
            };
            format!("{}{}{letter}{second}", principal.as_str(), grant.as_str())
        };
        lines.0.into_iter().map(token).collect::<Vec<_>>().join(" ")
    }
}

impl TryFrom<String> for EndedLines {
    type Error = Unreadable;

    fn try_from(text: String) -> Result<Self, Unreadable> {
        text.split_whitespace().map(decode_token).collect::<Option<_>>().map(Self).ok_or(Unreadable::Damaged)
    }
}

fn decode_token(token: &str) -> Option<((Principal, Digest), Ended)> {
    let line = (Principal::parse(token.get(..16)?)?, Digest::parse(token.get(16..24)?)?);
    let ending = match token.get(24..25)? {
        "r" => Ending::Revoked,
        "e" => Ending::Expired,
        "m" => Ending::Moved,
        _ => return None,
    };
    Some((line, Ended { ending, second: token.get(25..)?.parse().ok()? }))
}
