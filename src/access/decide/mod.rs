//! Decides the whole of aws-auth at once, from all mappings, the lists and the ledger.
//!
//! A line is ours only if the ledger claims it, or remembers that we took it away. Every other line is foreign,
//! and is never removed, changed or shadowed. This file decides which mapping gets what, `lines` what aws-auth needs
//! for that, and `removals` about the access that mappings leave behind.

mod contenders;
mod decider;
mod decision;
pub mod guard;
mod input;
mod lines;
pub mod next_ledger;
mod notes;
mod ownership;
pub mod plan;
mod removals;

pub use decider::Room;
pub use decision::{Decision, EntryGoal, HeldChange, LineChange, LineState, MappingOutcome, Placed, Removal, Request};
pub use guard::{Cleared, Guard, Verdict};
pub use input::{CrdState, Deleted, Input};
pub use ownership::{Claiming, Ownership};
pub use plan::Plan;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::aws_auth::{Located, Lookup, Map};
use super::mapping::{Mapping, Wanted};
use super::ownership::{Claim, OnDelete, Principal};
use super::recovery::Held;
use crate::model::Note;
use contenders::{Standing, outcome_of_twin, standing, winners};
use decider::{Decider, Owned};
use guard::LossKind;
use removals::outlives_its_mapping;

/// `held` stands in for the input's own.
pub fn decide(input: &Input, map: &Map, held: &Held, cleared: Cleared) -> Decision {
    let room = Room::of(map, &input.ownership.record);
    let mut decider = Decider { input, lookup: &Lookup::new(map), held, cleared, room, decision: Decision::default() };
    let winners = winners(input);
    // Revocations come first, and so have all the room they need.
    for (principal, claim) in input.claims().filter(|(principal, _)| !winners.contains_key(principal)) {
        decider.unwanted(principal, claim);
    }
    decider.with_outcomes(&winners)
}

/// What becomes of the input's mappings, and of nobody else's access.
pub fn decide_outcomes(input: &Input, lookup: &Lookup, room: Room) -> Decision {
    let decider =
        Decider { input, lookup, held: &input.held, cleared: Cleared::All, room, decision: Decision::default() };
    decider.with_outcomes(&winners(input))
}

/// A claim, with what it is about.
type Claimed<'a> = (&'a Claim, Owned<'a>);

impl<'a> Decider<'a> {
    fn with_outcomes(mut self, winners: &HashMap<Principal, &Mapping>) -> Decision {
        let mut twins = Vec::new();
        for mapping in self.input.mappings.iter() {
            let outcome = match standing(mapping, self.input) {
                Standing::Undecodable => MappingOutcome::Unread,
                Standing::Invalid(note) | Standing::NotAllowed(note) => MappingOutcome::Refused(note),
                Standing::Expired(wanted, time) => {
                    let successor = winners.get(&wanted.principal).copied();
                    MappingOutcome::Expired(notes::expired(time, successor, self.foreign(wanted)))
                }
                Standing::Eligible(wanted) => match winners.get(&wanted.principal) {
                    Some(winner) if winner.owner != mapping.owner => {
                        twins.extend(mapping.is_twin_of(winner).then_some((mapping, *winner)));
                        MappingOutcome::Refused(notes::duplicate(Some(winner), wanted))
                    }
                    _ => self.wanted(mapping, wanted),
                },
            };
            self.decision.outcomes.insert(mapping.owner, outcome);
        }
        for (twin, winner) in twins {
            let outcome = outcome_of_twin(twin, self.decision.outcome_of(winner));
            self.decision.outcomes.insert(twin.owner, outcome);
        }
        self.decision
    }

    fn foreign(&self, Wanted { principal, .. }: &Wanted) -> Option<Located<'a>> {
        let ours = self.input.claim(principal).and_then(|claim| self.claimed(principal, claim)?.line());
        self.lookup.foreign(principal, ours).pop()
    }

    /// Decides about the mapping that won its principal.
    fn wanted(&mut self, mapping: &Rc<Mapping>, wanted: &Arc<Wanted>) -> MappingOutcome {
        let input = self.input;
        let principal = &wanted.principal;
        let claim = input.claim(principal);
        let mut ours = claim.and_then(|claim| Some((claim, self.claimed(principal, claim)?)));
        if let Some(outcome) = self.obstacle(mapping, wanted, claim, ours.map(|(_, owned)| owned)) {
            if let Some((claim, _)) = ours.filter(|(claim, owned)| self.must_end(*owned, claim)) {
                self.unwanted(principal, claim);
            }
            return outcome;
        }
        if let Some((claim, owned)) = ours.filter(|ours| self.is_left_behind(mapping, wanted, *ours)) {
            if let Some(time) = input.expiry(claim) {
                return MappingOutcome::Held(notes::kept_until(&owned.says().arn, time));
            }
            self.remove(owned, claim, input.on_delete(claim));
            if owned.is_entry() {
                return MappingOutcome::Held(notes::outlived_by(&owned.says().arn));
            }
            ours = None;
        }
        let foreign = self.lookup.foreign(principal, ours.and_then(|(_, owned)| owned.line()));
        let conflict = self.lookup.conflict(&foreign, wanted);
        if let Some(note) = conflict.clone().filter(|_| !self.entry_prevails(wanted, &foreign)) {
            self.give_way(mapping, principal, ours);
            return MappingOutcome::Refused(note);
        }
        if let Some(ours) = ours.filter(|ours| self.cuts_off_nodes(mapping, wanted, *ours)) {
            self.end_if_due(ours);
            return MappingOutcome::Refused(notes::drops_nodes(mapping, wanted));
        }
        if ours.is_some_and(|ours| self.demotion_waits(mapping, wanted, ours)) {
            return MappingOutcome::Guarded(notes::demotion_waits());
        }
        let has_foreign_copy = ours.is_some() && !foreign.is_empty();
        let request = Request { mapping: mapping.clone(), wanted: wanted.clone(), has_foreign_copy };
        self.name_loss_of_entry(mapping, wanted);
        match conflict {
            Some(note) => self.serve_by_entry_alone(request, ours, &note),
            None => self.serve(request, ours, &foreign),
        }
    }

    /// An entry that works overrides the lines, so one that differs is no reason to let it fall behind. But an
    /// edit that grants more than lines which it agreed with is refused, as it would be with no entry.
    fn entry_prevails(&self, wanted: &Wanted, foreign: &[Located]) -> bool {
        let Some(entry) = self.working_entry(&wanted.principal) else { return false };
        let agreed = !foreign.is_empty() && foreign.iter().all(|it| it.line.grant == entry.line.grant);
        !agreed || wanted.grant.reduces(&entry.line.grant)
    }

    fn serve_by_entry_alone(&mut self, request: Request, ours: Option<Claimed<'a>>, conflict: &Note) -> MappingOutcome {
        let can_follow = self.input.entries.as_ref().is_some_and(|known| known.fits(&request.mapping, &request.wanted));
        if can_follow || !ours.is_some_and(|ours| self.end_if_due(ours)) {
            self.decision.entries.insert(request.wanted.principal, EntryGoal::Present(request, LineState::Absent));
        }
        MappingOutcome::Held(notes::overridden_by_our_entry(conflict))
    }

    fn demotion_waits(&mut self, mapping: &Mapping, wanted: &Wanted, (claim, owned): Claimed) -> bool {
        let is_a_demotion =
            self.is_an_admin(owned, claim) && !self.input.is_a_persons_admin(&wanted.arn.text, &wanted.grant);
        if !is_a_demotion || claim.has_returned() {
            return false;
        }
        let on_delete = if claim.owner == mapping.owner { mapping.on_delete } else { self.input.on_delete(claim) };
        !self.may_lose(LossKind::Demotion, owned, claim, on_delete == OnDelete::Remove)
    }

    /// The planner of entries deletes one that works only if its loss passes.
    fn name_loss_of_entry(&mut self, mapping: &Mapping, wanted: &Wanted) {
        let kind = self.input.entries.as_ref().and_then(|known| known.loss(mapping, wanted));
        if let Some((kind, entry)) = kind.zip(self.working_entry(&wanted.principal)) {
            let is_never_held = kind == LossKind::Replacement && mapping.on_delete == OnDelete::Remove;
            self.may_lose(kind, Owned::Entry(&entry.line), &entry.claim, is_never_held);
        }
    }

    /// Nothing speaks against the request. If aws-auth cannot follow it now, an entry still may.
    fn serve(&mut self, request: Request, ours: Option<Claimed<'a>>, foreign: &[Located]) -> MappingOutcome {
        let entries = self.input.entries.as_ref();
        let line = ours.and_then(|(_, owned)| owned.line());
        let (outcome, state) = self.write_or_hold(request.clone(), line, foreign);
        let can_follow =
            || line.is_none() && entries.is_some_and(|known| known.fits(&request.mapping, &request.wanted));
        let is_left_as_it_was = matches!(outcome, MappingOutcome::Held(_)) && !can_follow();
        let is_ending = is_left_as_it_was && ours.is_some_and(|ours| self.end_if_due(ours));
        if let (Some(_), Some(state), false) = (entries, state, is_ending) {
            self.decision.entries.insert(request.wanted.principal, EntryGoal::Present(request, state));
        }
        outcome
    }

    /// The access is not rewritten after all. If it should end, it does not wait for that.
    fn end_if_due(&mut self, (claim, owned): Claimed) -> bool {
        let principal = &owned.says().principal;
        let is_due = !self.owner_wants(claim, principal) || self.must_end(owned, claim);
        if is_due {
            self.unwanted(principal, claim);
        }
        is_due
    }

    /// The outcome of a mapping whose principal cannot be touched now, or is still another owner's.
    fn obstacle(
        &self,
        mapping: &Mapping,
        wanted: &Wanted,
        claim: Option<&Claim>,
        owned: Option<Owned>,
    ) -> Option<MappingOutcome> {
        let input = self.input;
        if let (None, Some(broken)) = (owned, self.broken_key(wanted)) {
            return Some(MappingOutcome::Held(broken.note.clone()));
        }
        let claim =
            claim.filter(|claim| !mapping.from_chart && claim.owner != mapping.owner && !claim.has_returned())?;
        if claim.is_from_chart() {
            return input.settings.chart.is_none().then(|| MappingOutcome::Refused(notes::duplicate(None, wanted)));
        }
        let expires_at = input.expiry(claim);
        let on_delete = input.on_delete(claim);
        let has_same_terms = wanted.expires_at == expires_at && mapping.on_delete == on_delete;
        let differing = owned.filter(|owned| owned.says().grant != wanted.grant || !has_same_terms);
        match input.owner(claim) {
            // An edit that the allow-lists refuse must not hand the access to a duplicate.
            Some(owner) => {
                let is_refused = matches!(standing(owner, input), Standing::NotAllowed(_));
                let stays = is_refused && differing.is_some_and(|owned| !self.must_end(owned, claim));
                stays.then(|| MappingOutcome::Refused(notes::duplicate(Some(owner), wanted)))
            }
            // While the CRD is being deleted its objects go one by one, which must not hand access on.
            None if input.is_under_this_crd(claim) => match input.crd_state {
                CrdState::Live => None,
                CrdState::NotLive => Some(MappingOutcome::Held(notes::crd_is_going())),
                CrdState::Unknown => Some(MappingOutcome::Held(notes::awaits_the_crd(&wanted.arn.text))),
            },
            // Its owner may be restored next, and the order of a restore must not change who has access.
            None => differing
                .map(|owned| MappingOutcome::Held(notes::awaits_its_owner(owned.says(), expires_at, on_delete))),
        }
    }

    /// Access that outlives its mapping is not another object's to rewrite.
    fn is_left_behind(&self, mapping: &Mapping, wanted: &Wanted, (claim, owned): Claimed) -> bool {
        claim.owner != mapping.owner
            && !mapping.from_chart
            && owned.says().grant != wanted.grant
            && outlives_its_mapping(owned, self.input.on_delete(claim))
            && !self.must_end(owned, claim)
    }

    /// Undoing another writer's change cuts off no node that we let in.
    fn cuts_off_nodes(&self, mapping: &Mapping, wanted: &Wanted, (claim, owned): Claimed) -> bool {
        owned.says().grant.is_for_nodes()
            && !owned.says().grant.is_admin()
            && !wanted.grant.is_for_nodes()
            && mapping.on_delete != OnDelete::Remove
            && claim.grant != wanted.digest
            && !self.must_end(owned, claim)
    }

    /// The mapping conflicts with a line that is not ours.
    fn give_way(&mut self, mapping: &Mapping, principal: &Principal, ours: Option<Claimed<'a>>) {
        let Some((claim, owned)) = ours else { return self.forget(principal) };
        // It is the mapping that has changed, and deleting the entry could only lock its principal out.
        if self.working_entry(principal).is_some() {
            self.end_if_due((claim, owned));
            return;
        }
        // Kept, ours could shadow the foreign line for good. Only nodes are worth that.
        let on_delete = if mapping.on_delete == OnDelete::Keep { OnDelete::Default } else { mapping.on_delete };
        self.remove(owned, claim, on_delete);
    }

    fn owner_wants(&self, claim: &Claim, principal: &Principal) -> bool {
        let standing = self.input.owner(claim).map(|owner| standing(owner, self.input));
        matches!(standing, Some(Standing::Eligible(wanted)) if wanted.principal == *principal)
    }
}
