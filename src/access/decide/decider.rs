//! What the steps of one decision share: the decision so far, the room that it leaves, and which access is ours.

use super::{Cleared, Decision, Input, LineChange};
use crate::access::aws_auth::{Line, Located, Lookup, Map};
use crate::access::ownership::{Claim, Principal, Record};
use crate::access::recovery::Held;

/// Where we give a principal its access.
#[derive(Clone, Copy)]
pub enum Owned<'a> {
    Line(Located<'a>),
    /// With what it says. It counts only where we have no line.
    Entry(&'a Line),
}

impl<'a> Owned<'a> {
    pub fn says(self) -> &'a Line {
        match self {
            Self::Line(located) => located.line,
            Self::Entry(line) => line,
        }
    }

    pub fn line(self) -> Option<Located<'a>> {
        match self {
            Self::Line(located) => Some(located),
            Self::Entry(_) => None,
        }
    }

    pub fn is_entry(self) -> bool {
        self.line().is_none()
    }
}

/// The bytes that aws-auth may still grow by.
#[derive(Clone, Copy)]
pub struct Room {
    pub data: usize,
    pub record: usize,
}

impl Room {
    pub fn of(map: &Map, record: &Record) -> Self {
        Self { data: map.data_room, record: map.record_room.saturating_sub(record.bytes()) }
    }
}

pub struct Decider<'a> {
    pub input: &'a Input,
    pub lookup: &'a Lookup<'a>,
    pub held: &'a Held,
    pub cleared: &'a Cleared,
    pub room: Room,
    pub decision: Decision,
}

impl<'a> Decider<'a> {
    /// What a claim is about: a line that says what we wrote, or else the principal's only one, which has
    /// drifted. Among several that all differ we cannot tell, so none is ours.
    pub fn claimed(&self, principal: &Principal, claim: &Claim) -> Option<Owned<'a>> {
        let ownership = &self.input.ownership;
        let drifted = || self.lookup.only_line(principal).filter(|_| !ownership.is_rebuilt);
        let line = self.lookup.as_claimed(principal, claim).or_else(drifted).map(Owned::Line);
        match self.entry(principal) {
            Some(entry) if line.is_none() || !ownership.record.0.contains_key(principal) => Some(entry),
            _ => line,
        }
    }

    /// Ours for the principal.
    pub fn entry(&self, principal: &Principal) -> Option<Owned<'a>> {
        Some(Owned::Entry(&self.input.entries.as_ref()?.living(principal)?.line))
    }

    /// Whether the access has expired or is outside the allow-lists. Nothing keeps such access.
    pub fn must_end(&self, owned: Owned, claim: &Claim) -> bool {
        let Line { arn, grant, principal, .. } = owned.says();
        let is_forbidden = !claim.is_from_chart() && !self.input.settings.allow.lets_stay(arn, grant);
        is_forbidden || self.input.is_expired(principal, claim)
    }

    /// Drops the claim to a line that is not there.
    pub fn forget(&mut self, principal: &Principal) {
        if let Some(claim) = self.input.ownership.record.0.get(principal) {
            self.room.record += claim.bytes();
            self.decision.lines.push(LineChange::Forget(*principal));
        }
    }
}
