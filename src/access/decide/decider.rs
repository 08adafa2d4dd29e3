//! What the steps of one decision share: the decision so far, the room that it leaves, and which access is ours.

use super::guard::{Loss, LossKind, admins_line};
use super::{Cleared, Decision, Input, LineChange};
use crate::access::aws_auth::{Line, Located, Lookup, Map};
use crate::access::entries::Ours;
use crate::access::mapping::Mapping;
use crate::access::ownership::ledger::ROOM_FOR_LINES;
use crate::access::ownership::{Claim, Ending, Principal, Record};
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

/// The bytes that aws-auth and the ledger may still grow by.
#[derive(Clone, Copy)]
pub struct Room {
    pub data: usize,
    pub record: usize,
}

impl Room {
    pub fn of(map: &Map, record: &Record) -> Self {
        Self { data: map.data_room, record: ROOM_FOR_LINES.saturating_sub(record.bytes()) }
    }
}

pub struct Decider<'a> {
    pub input: &'a Input,
    pub lookup: &'a Lookup<'a>,
    pub held: &'a Held,
    pub cleared: Cleared<'a>,
    pub room: Room,
    pub decision: Decision,
}

impl<'a> Decider<'a> {
    /// What a claim is about: a line that says what we wrote, or else the principal's only one, which has
    /// drifted. Among several that all differ we cannot tell, so none is ours. Nor is one that differs from a
    /// claim whose mapping is gone, since someone else may have taken the principal over.
    pub fn claimed(&self, principal: &Principal, claim: &Claim) -> Option<Owned<'a>> {
        let ownership = &self.input.ownership;
        let drifted = || self.lookup.only_line(principal).filter(|_| self.input.owner(claim).is_some());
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

    pub fn working_entry(&self, principal: &Principal) -> Option<&'a Ours> {
        self.input.entries.as_ref()?.living(principal).filter(|object| object.works())
    }

    /// Whether the access has expired or is outside the allow-lists. Nothing keeps such access.
    pub fn must_end(&self, owned: Owned, claim: &Claim) -> bool {
        let Line { arn, grant, .. } = owned.says();
        let is_forbidden = !claim.is_from_chart() && !self.input.settings.allow.lets_stay(arn, grant);
        is_forbidden || self.input.is_expired(claim)
    }

    /// Names a loss of `owned` to the guard, and says whether it passes.
    pub fn may_lose(&mut self, kind: LossKind, owned: Owned, claim: &Claim, is_never_held: bool) -> bool {
        let Line { arn, principal, .. } = owned.says();
        let passes = is_never_held || self.cleared.includes(&(kind, *principal));
        let ends_an_admin = self.is_an_admin(owned, claim) && !self.is_an_admin_without(owned);
        let target = match kind {
            LossKind::Replacement => self.input.owner(claim).and_then(Mapping::valid).map(|it| it.arn.text.to_string()),
            LossKind::OtherCluster => self.input.settings.entries.cluster.clone(),
            _ => None,
        };
        let loss = Loss { arn: arn.clone(), target, from_chart: claim.is_from_chart(), ends_an_admin, passes };
        self.decision.losses.insert((kind, *principal), loss);
        passes
    }

    /// Whether we made the principal an admin, for good.
    pub fn is_an_admin(&self, owned: Owned, claim: &Claim) -> bool {
        let line = owned.says();
        let ended = self.input.ownership.ledger.ended.0.get(&(line.principal, line.digest));
        let has_expired_before = claim.has_returned() && ended.is_some_and(|ended| ended.ending == Ending::Expired);
        let is_as_written = line.digest == claim.grant;
        self.input.is_a_persons_admin(&line.arn, &line.grant)
            && is_as_written
            && self.input.was_for_good(claim)
            && !has_expired_before
    }

    /// A line does not count beside an entry of ours, which overrides it or has let the cluster stop reading it.
    fn is_an_admin_without(&self, owned: Owned) -> bool {
        let principal = &owned.says().principal;
        match self.input.entries.as_ref().and_then(|known| known.foreign.get(principal)) {
            Some(entry) => entry.is_synced && self.input.is_admin(&entry.line.arn, &entry.line.grant),
            None if self.entry(principal).is_some() => false,
            None => admins_line(&self.lookup.foreign(principal, owned.line()), self.input).is_some(),
        }
    }

    /// Has the ledger remember that we took the access away, unless someone else has a line that says the same.
    pub fn note_ending(&mut self, owned: Owned, ending: Ending) {
        let Line { principal, digest, .. } = *owned.says();
        if !self.lookup.foreign(&principal, owned.line()).iter().any(|other| other.line.digest == digest) {
            self.decision.ended.insert((principal, digest), ending);
        }
    }

    /// Drops the claim to a line that is not there.
    pub fn forget(&mut self, principal: &Principal) {
        if let Some(claim) = self.input.ownership.record.0.get(principal) {
            self.room.record += claim.bytes();
            self.decision.lines.push(LineChange::Forget(*principal));
        }
    }
}
