//! Decides about an entry of ours that its mapping has left: whether it goes, when, or why not.

use std::cell::OnceCell;
use std::collections::HashMap;

use jiff::Timestamp;

use super::change::{Change, Removal};
use super::contenders::{Standing, standing};
use super::input::{CrdState, Input};
use super::notes;
use crate::access::aws_auth::lookup::{Located, Lookup};
use crate::access::aws_auth::map::Map;
use crate::access::mapping::Mapping;
use crate::access::ownership::record::{Claim, Digest, OnDelete, Principal};
use crate::access::recovery::search::{Held, Step};
use crate::access::views::logins::login;

/// A claim, with its entry.
pub type Ours<'a, 'i> = (&'i Claim, Located<'a>);

/// The changes so far, and the room that they leave.
pub struct Decider<'a, 'i> {
    pub input: &'i Input<'a>,
    pub map: &'a Map,
    pub held: &'i Held,
    pub lookup: Lookup<'a>,
    /// Needed only when an entry changes hands.
    owners: OnceCell<HashMap<Digest, &'a Mapping<'a>>>,
    pub data_room: usize,
    pub record_room: usize,
    pub changes: Vec<Change<'a>>,
}

impl<'a, 'i> Decider<'a, 'i> {
    pub fn new(input: &'i Input<'a>, map: &'a Map, held: &'i Held) -> Self {
        Self {
            input,
            map,
            held,
            lookup: Lookup::new(map),
            owners: OnceCell::new(),
            data_room: map.data_room,
            record_room: map.record_room.saturating_sub(input.ownership.record.bytes()),
            changes: Vec::with_capacity(input.mappings.len() + 1),
        }
    }

    pub fn owner(&self, claim: &Claim) -> Option<&'a Mapping<'a>> {
        self.owners.get_or_init(|| self.input.owners()).get(&claim.owner).copied()
    }

    /// The entry that a claim is about: one that says what we wrote, or else the principal's only
    /// one, which has drifted. Among several that all differ we cannot tell, so none is ours.
    /// Where there is none, our AccessEntry stands in for it.
    pub fn claimed(&self, principal: &Principal, claim: &Claim) -> Option<Located<'a>> {
        let ownership = &self.input.ownership;
        let drifted = || self.lookup.only_line(principal).filter(|_| !ownership.is_rebuilt);
        let line = self.lookup.as_claimed(principal, claim).or_else(drifted);
        match self.object(principal) {
            None => line,
            object => line.filter(|_| ownership.record.0.contains_key(principal)).or(object),
        }
    }

    /// Our AccessEntry for the principal.
    pub fn object(&self, principal: &Principal) -> Option<Located<'a>> {
        self.input.entries.as_ref()?.as_line(principal)
    }

    pub fn is_object(&self, ours: Located) -> bool {
        self.input.entries.as_ref().is_some_and(|known| known.is_object(ours))
    }

    /// What the claim's owner last said about its deletion.
    pub fn on_delete(&self, claim: &Claim) -> OnDelete {
        self.input.deleted.get(&claim.owner).and_then(|deleted| deleted.on_delete).unwrap_or(claim.on_delete)
    }

    pub fn expiry(&self, principal: &Principal, claim: &Claim) -> Option<Timestamp> {
        self.input.expiry(principal, claim, self.owner(claim))
    }

    fn is_expired(&self, principal: &Principal, claim: &Claim) -> bool {
        self.expiry(principal, claim).is_some_and(|time| time <= self.input.now)
    }

    /// Whether the entry has expired or is outside the allow-lists. Nothing keeps such an entry.
    pub fn must_end(&self, ours: Located, claim: &Claim) -> bool {
        let entry = ours.line;
        let is_forbidden = !claim.is_from_chart() && self.input.allow.check(&entry.arn, &entry.grant).is_err();
        is_forbidden || self.is_expired(&entry.principal, claim)
    }

    /// Whether the claim's owner was deleted, or asks for something else. An edit that cannot be
    /// read or is not allowed gives up nothing.
    fn is_given_up(&self, claim: &Claim) -> bool {
        match self.owner(claim) {
            Some(owner) => !matches!(standing(owner, self.input), Standing::Undecodable | Standing::NotAllowed(_)),
            None if claim.is_from_chart() => !self.input.chart_is_unknown,
            None => self.input.crd_state == CrdState::Live && self.input.is_under_this_crd(claim),
        }
    }

    /// Decides about a claim that is not being written anew.
    pub fn unwanted(&mut self, principal: &Principal, claim: &Claim) {
        let owner = self.owner(claim);
        let on_delete = owner.map_or_else(|| self.on_delete(claim), |owner| owner.on_delete);
        let is_given_up = self.is_given_up(claim);
        let Some(ours) = self.claimed(principal, claim) else {
            let should_lose_access = (is_given_up && on_delete != OnDelete::Keep) || self.is_expired(principal, claim);
            return self.unwanted_without_entry(principal, should_lose_access);
        };
        if is_given_up || self.must_end(ours, claim) {
            if self.remove(ours, claim, on_delete) {
                self.note_other_entry(principal, Some(ours));
            }
        } else if owner.is_none() && !claim.is_from_chart() {
            let may_be_deleted = self.input.crd_state == CrdState::Unknown && self.input.is_under_this_crd(claim);
            let note = if may_be_deleted { notes::awaits_the_crd(&ours.line.arn) } else { notes::orphaned(ours) };
            self.changes.push(Change::HoldRevocation(note));
        }
    }

    fn unwanted_without_entry(&mut self, principal: &Principal, should_lose_access: bool) {
        // It may be in a key that we cannot read.
        let Some(broken) = self.lookup.broken_mentioning(principal).or(self.map.broken().next()) else {
            self.forget(principal);
            if should_lose_access {
                self.note_other_entry(principal, None);
            }
            return;
        };
        if should_lose_access {
            let arn = broken.mention_of(principal).unwrap_or("a deleted mapping");
            self.changes.push(Change::HoldRevocation(notes::cannot_revoke(arn, &broken.note)));
        }
    }

    fn note_other_entry(&mut self, principal: &Principal, ours: Option<Located>) {
        self.changes.extend(self.lookup.foreign(principal, ours).pop().map(Change::StillMapped));
    }

    pub fn forget(&mut self, principal: &Principal) {
        if let Some(claim) = self.input.ownership.record.0.get(principal) {
            self.record_room += claim.bytes();
            self.changes.push(Change::Forget(*principal));
        }
    }

    /// Revokes or releases our entry, unless something holds that back. True if it is revoked.
    /// An AccessEntry has its turn after the entry has gone, since deleting it would revive that.
    pub fn remove(&mut self, ours: Located<'a>, claim: &Claim, on_delete: OnDelete) -> bool {
        let change = self.removal(ours, claim, on_delete);
        let is_revoked = matches!(change, Change::Revoke(_));
        if is_revoked {
            self.data_room += ours.size();
        }
        if is_revoked || matches!(change, Change::Release(_)) {
            self.record_room += claim.bytes();
        }
        let is_stuck = matches!(change, Change::HoldRevocation(_)) && !self.is_object(ours);
        self.changes.push(change);
        if let Some(object) = self.object(&ours.line.principal).filter(|_| is_stuck) {
            self.remove(object, claim, on_delete);
        }
        if is_revoked {
            self.changes.extend(self.shadowed_by(ours).map(Change::Uncover));
        }
        is_revoked
    }

    fn shadowed_by(&self, ours: Located<'a>) -> Option<Located<'a>> {
        let principal = &ours.line.principal;
        let before = login(self.lookup.lines_of(principal))?;
        login(&self.lookup.foreign(principal, Some(ours))).filter(|after| after.line.grant != before.line.grant)
    }

    fn removal(&self, ours: Located<'a>, claim: &Claim, on_delete: OnDelete) -> Change<'a> {
        let principal = &ours.line.principal;
        let arn = &ours.line.arn;
        let expires_at = self.expiry(principal, claim);
        let removal = Removal { ours, owner: claim.owner, from_chart: claim.is_from_chart(), on_delete, expires_at };
        if outlives_its_mapping(ours, on_delete) && !self.must_end(ours, claim) {
            return match expires_at {
                // A released entry could not be revoked when its time comes.
                Some(time) => Change::HoldRevocation(notes::kept_until(ours, time)),
                None if self.is_object(ours) => Change::ReleaseEntry(removal),
                None => Change::Release(removal),
            };
        }
        if ours.is_aliased() {
            return Change::HoldRevocation(notes::aliased(arn));
        }
        let goes_at_once = on_delete == OnDelete::Remove || self.is_expired(principal, claim);
        if !goes_at_once && self.input.cleared.as_ref().is_some_and(|cleared| !cleared.contains(principal)) {
            return Change::Withhold(removal);
        }
        match self.held.get(&Step::Revoke(*principal)) {
            _ if self.is_object(ours) => Change::RevokeEntry(removal),
            Some(note) => Change::HoldRevocation(notes::cannot_revoke(arn, note)),
            None => Change::Revoke(removal),
        }
    }
}

pub fn outlives_its_mapping(ours: Located, on_delete: OnDelete) -> bool {
    match on_delete {
        OnDelete::Default => ours.line.grant.is_for_nodes(),
        chosen => chosen == OnDelete::Keep,
    }
}
