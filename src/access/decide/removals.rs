//! Decides about access of ours that its mapping has left: whether it goes, when, or why not.

use super::contenders::{Standing, standing};
use super::decider::{Decider, Owned};
use super::guard::LossKind;
use super::{CrdState, EntryGoal, HeldChange, LineChange, Placed, Removal, notes};
use crate::access::aws_auth::{Line, Located};
use crate::access::entries::Backend;
use crate::access::ownership::{Claim, Ending, OnDelete, Principal};
use crate::access::recovery::ChangeId;
use crate::access::views::logins::login;
use crate::model::Note;

impl<'a> Decider<'a> {
    /// Whether the claim's owner was deleted, or asks for something else. An edit that cannot be
    /// read or is not allowed gives up nothing.
    fn is_given_up(&self, claim: &Claim) -> bool {
        match self.input.owner(claim) {
            Some(owner) => !matches!(standing(owner, self.input), Standing::Undecodable | Standing::NotAllowed(_)),
            None if claim.has_returned() => true,
            None if claim.is_from_chart() => self.input.settings.chart.is_some(),
            None => self.input.crd_state == CrdState::Live && self.input.is_under_this_crd(claim),
        }
    }

    /// Decides about a claim that is not being written anew.
    pub fn unwanted(&mut self, principal: &Principal, claim: &Claim) {
        let input = self.input;
        let owner = input.owner(claim);
        let on_delete = owner.map_or_else(|| input.on_delete(claim), |owner| owner.on_delete);
        let is_given_up = self.is_given_up(claim);
        let Some(owned) = self.claimed(principal, claim) else {
            let should_lose_access = (is_given_up && on_delete != OnDelete::Keep) || input.is_expired(claim);
            return self.unwanted_without_line(principal, claim, should_lose_access);
        };
        if is_given_up || self.must_end(owned, claim) {
            self.remove(owned, claim, on_delete);
        } else if owner.is_none() && !claim.is_from_chart() {
            let may_be_deleted = input.crd_state == CrdState::Unknown && input.is_under_this_crd(claim);
            let arn = &owned.says().arn;
            self.block(if may_be_deleted { notes::awaits_the_crd(arn) } else { notes::orphaned(arn) });
        }
    }

    fn unwanted_without_line(&mut self, principal: &Principal, claim: &Claim, should_lose_access: bool) {
        // It may be in a key that we cannot read.
        let Some(broken) = self.lookup.broken_mentioning(principal).or(self.lookup.map.broken().next()) else {
            self.forget(principal);
            if should_lose_access {
                self.decision.ended.insert((*principal, claim.grant), self.ending(claim));
            }
            return;
        };
        if should_lose_access {
            let arn = broken.mention_of(principal).unwrap_or("a deleted mapping");
            self.block(notes::cannot_revoke(arn, &broken.note));
        }
    }

    fn ending(&self, claim: &Claim) -> Ending {
        if self.input.is_expired(claim) { Ending::Expired } else { Ending::Revoked }
    }

    fn block(&mut self, note: Note) {
        self.decision.held.push(HeldChange::Blocked(note));
    }

    /// Revokes or releases the access, unless something holds that back.
    /// An entry has its turn after the line has gone or is stuck, since deleting it would revive that.
    pub fn remove(&mut self, owned: Owned<'a>, claim: &Claim, on_delete: OnDelete) {
        let line = owned.says();
        let principal = line.principal;
        let expires_at = self.input.expiry(claim);
        let removal = Removal {
            line: line.clone(),
            owner: claim.owner,
            from_chart: claim.is_from_chart(),
            has_returned: claim.has_returned(),
            on_delete,
            expires_at,
        };
        let fate = self.fate(owned, claim, &removal);
        if matches!(fate, Fate::Revoked) {
            let earlier = self.input.ownership.ledger.ended.0.get(&(principal, line.digest));
            let earlier = earlier.filter(|_| claim.has_returned()).map(|ended| ended.ending);
            self.note_ending(owned, earlier.filter(|it| *it == Ending::Expired).unwrap_or(self.ending(claim)));
        }
        match (fate, owned) {
            (Fate::Blocked(note), _) => {
                self.block(note);
                if let (Owned::Line(_), Some(entry)) = (owned, self.entry(&principal)) {
                    self.remove(entry, claim, on_delete);
                }
            }
            (Fate::Guarded, _) => {
                self.decision.held.push(HeldChange::Guarded(removal));
                self.name_change_of_cluster(&principal);
            }
            (Fate::Released, Owned::Entry(_)) => drop(self.decision.entries.insert(principal, EntryGoal::Released)),
            (Fate::Revoked, Owned::Entry(_)) => {
                drop(self.decision.entries.insert(principal, EntryGoal::Absent(removal)))
            }
            (Fate::Released, Owned::Line(_)) => {
                self.room.record += claim.bytes();
                self.decision.lines.push(LineChange::Release(removal));
            }
            (Fate::Revoked, Owned::Line(ours)) => {
                self.room.record += claim.bytes();
                self.room.data += ours.size();
                self.decision.lines.push(LineChange::Revoke(removal, ours.into()));
                self.decision.uncovered.extend(self.shadowed_by(ours).map(Placed::from));
            }
        }
    }

    /// Another cluster's values replace the mappings too, so those that are left behind must hold the new name back.
    fn name_change_of_cluster(&mut self, principal: &Principal) {
        let Some(known) = self.input.entries.as_ref().filter(|it| it.settings.backend != Backend::AwsAuth) else {
            return;
        };
        if let Some(entry) = self.working_entry(principal).filter(|entry| known.is_in_another_cluster(entry)) {
            self.may_lose(LossKind::OtherCluster, Owned::Entry(&entry.line), &entry.claim, false);
        }
    }

    fn shadowed_by(&self, ours: Located<'a>) -> Option<Located<'a>> {
        let principal = &ours.line.principal;
        let before = login(self.lookup.lines_of(principal))?;
        login(&self.lookup.foreign(principal, Some(ours))).filter(|after| after.line.grant != before.line.grant)
    }

    fn fate(&mut self, owned: Owned, claim: &Claim, removal: &Removal) -> Fate {
        let Line { arn, principal, .. } = owned.says();
        if outlives_its_mapping(owned, removal.on_delete) && !self.must_end(owned, claim) {
            // Released, it could not be revoked when its time comes.
            return removal.expires_at.map_or(Fate::Released, |time| Fate::Blocked(notes::kept_until(arn, time)));
        }
        if owned.line().is_some_and(|ours| ours.is_aliased()) {
            return Fate::Blocked(notes::aliased(arn));
        }
        let goes_at_once = removal.on_delete == OnDelete::Remove || self.input.is_expired(claim);
        if !self.may_lose(LossKind::Revocation, owned, claim, goes_at_once) {
            return Fate::Guarded;
        }
        match self.held.get(&ChangeId::Revoke(*principal)) {
            Some(note) if !owned.is_entry() => Fate::Blocked(notes::cannot_revoke(arn, note)),
            _ => Fate::Revoked,
        }
    }
}

enum Fate {
    Revoked,
    Released,
    Guarded,
    Blocked(Note),
}

pub fn outlives_its_mapping(owned: Owned, on_delete: OnDelete) -> bool {
    match on_delete {
        OnDelete::Default => owned.says().grant.is_a_node(),
        chosen => chosen == OnDelete::Keep,
    }
}
