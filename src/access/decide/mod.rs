//! Decides the whole of aws-auth at once, from all mappings, the lists and the ownership record.
//!
//! An entry is ours only if the record claims it. Every other entry is foreign, and is never
//! removed, changed or shadowed. This file decides which mapping gets what, `lines` what aws-auth needs
//! for that, and `removals` about the entries that mappings leave behind.

pub mod change;
mod contenders;
pub mod guard;
pub mod input;
mod lines;
mod notes;
pub mod plan;
mod removals;

use super::aws_auth::lookup::Located;
use super::aws_auth::map::Map;
use super::mapping::{Mapping, Wanted};
use super::ownership::record::{Claim, OnDelete, Principal};
use super::recovery::search::Held;
use change::{Change, Request};
use contenders::{Standing, change_of_twin, standing, winners};
use input::{CrdState, Input};
use lines::line_state;
use removals::{Decider, Ours, outlives_its_mapping};

/// `held` stands in for the input's own.
pub fn decide<'a>(input: &Input<'a>, map: &'a Map, held: &Held) -> Vec<Change<'a>> {
    let mut decider = Decider::new(input, map, held);
    let standings: Vec<_> = input.mappings.iter().map(|mapping| standing(mapping, input)).collect();
    let winners = winners(input, &standings);
    // Revocations come first, and so have all the room they need.
    for (principal, claim) in input.claims() {
        if !winners.contains_key(principal) {
            decider.unwanted(principal, claim);
        }
    }
    let mut places = Vec::with_capacity(input.mappings.len());
    let mut twins = Vec::new();
    for (index, (mapping, standing)) in input.mappings.iter().zip(standings).enumerate() {
        let change = match standing {
            Standing::Undecodable => Change::Skip(mapping),
            Standing::Invalid(note) => Change::Refuse(mapping, note.clone()),
            Standing::NotAllowed(note) => Change::Refuse(mapping, note),
            Standing::Expired(wanted, time) => {
                let successor = winners.get(&wanted.principal).map(|winner| &input.mappings[*winner]);
                Change::Expire(mapping, notes::expired(time, successor, decider.foreign(wanted)))
            }
            Standing::Eligible(wanted) => match winners.get(&wanted.principal).filter(|winner| **winner != index) {
                None => decider.wanted(mapping, wanted),
                Some(&winner) => {
                    twins.extend(mapping.is_twin_of(&input.mappings[winner]).then_some((index, winner)));
                    Change::Refuse(mapping, notes::duplicate(Some(&input.mappings[winner]), wanted))
                }
            },
        };
        places.push(decider.changes.len());
        decider.changes.push(change);
    }
    let mut changes = decider.changes;
    for (twin, winner) in twins {
        changes[places[twin]] = change_of_twin(&input.mappings[twin], &changes[places[winner]]);
    }
    changes
}

impl<'a> Decider<'a, '_> {
    fn foreign(&self, wanted: &Wanted) -> Option<Located<'a>> {
        let principal = &wanted.principal;
        let ours = self.input.claim(principal).and_then(|claim| self.claimed(principal, claim));
        self.lookup.foreign(principal, ours).pop()
    }

    /// Decides about the mapping that won its principal.
    fn wanted(&mut self, mapping: &'a Mapping<'a>, wanted: &'a Wanted) -> Change<'a> {
        let input = self.input;
        let principal = &wanted.principal;
        let claim = input.claim(principal);
        let mut ours = claim.and_then(|claim| Some((claim, self.claimed(principal, claim)?)));
        if let Some(change) = self.obstacle(mapping, wanted, claim, ours) {
            if let Some((claim, _)) = ours.filter(|(claim, entry)| self.must_end(*entry, claim)) {
                self.unwanted(principal, claim);
            }
            return change;
        }
        if let Some((claim, entry)) = ours.filter(|ours| self.is_left_behind(mapping, wanted, *ours)) {
            if let Some(time) = self.expiry(principal, claim) {
                return Change::Hold(mapping, notes::kept_until(entry, time));
            }
            self.remove(entry, claim, self.on_delete(claim));
            if self.is_object(entry) {
                return Change::Hold(mapping, notes::outlived_by(entry));
            }
            ours = None;
        }
        let foreign = self.lookup.foreign(principal, ours.map(|(_, entry)| entry));
        if let Some(note) = self.lookup.conflict(&foreign, wanted) {
            self.give_way(mapping, principal, ours, &foreign);
            return Change::Refuse(mapping, note);
        }
        let request = Request { mapping, wanted, has_foreign_copy: ours.is_some() && !foreign.is_empty() };
        if let Some(ours) = ours.filter(|ours| self.cuts_off_nodes(mapping, wanted, *ours)) {
            self.end_if_due(ours);
            return Change::Refuse(mapping, notes::drops_nodes(mapping, wanted));
        }
        self.serve(request, ours, &foreign)
    }

    /// Nothing speaks against the request. If aws-auth cannot follow it now, an AccessEntry still may.
    fn serve(&mut self, request: Request<'a>, ours: Option<Ours<'a, '_>>, foreign: &[Located]) -> Change<'a> {
        let entries = self.input.entries.as_ref();
        let line = ours.filter(|(_, entry)| !self.is_object(*entry));
        let change = self.write_or_hold(request, line, foreign);
        let can_follow = || line.is_none() && entries.is_some_and(|known| known.fits(request.mapping, request.wanted));
        let left_as_it_was = ours.filter(|_| matches!(change, Change::Hold(..)) && !can_follow());
        let is_ending = left_as_it_was.is_some_and(|ours| self.end_if_due(ours));
        if entries.is_some() && !is_ending {
            self.changes.extend(line_state(&change).map(|line| Change::Serve(request, line)));
        }
        change
    }

    /// The entry is not rewritten after all. Access that should end does not wait for that.
    fn end_if_due(&mut self, (claim, entry): Ours<'a, '_>) -> bool {
        let principal = &entry.line.principal;
        let is_due = !self.owner_wants(claim, principal) || self.must_end(entry, claim);
        if is_due {
            self.unwanted(principal, claim);
        }
        is_due
    }

    /// The change of a mapping whose principal cannot be touched now, or is still another owner's.
    fn obstacle(
        &self,
        mapping: &'a Mapping<'a>,
        wanted: &Wanted,
        claim: Option<&Claim>,
        ours: Option<Ours>,
    ) -> Option<Change<'a>> {
        if let Some(broken) = ours.is_none().then(|| self.broken_key(wanted)).flatten() {
            return Some(Change::Hold(mapping, broken.note.clone()));
        }
        let claim = claim.filter(|claim| !mapping.from_chart && claim.owner != mapping.owner)?;
        if claim.is_from_chart() {
            return self.input.chart_is_unknown.then(|| Change::Refuse(mapping, notes::duplicate(None, wanted)));
        }
        let expires_at = self.expiry(&wanted.principal, claim);
        let has_same_terms = wanted.expires_at == expires_at && mapping.on_delete == self.on_delete(claim);
        let differing = ours.map(|(_, entry)| entry).filter(|it| it.line.grant != wanted.grant || !has_same_terms);
        match self.owner(claim) {
            // An edit that the allow-lists refuse must not hand the entry to a duplicate.
            Some(owner) => {
                let is_refused = matches!(standing(owner, self.input), Standing::NotAllowed(_));
                let stays = is_refused && differing.is_some_and(|entry| !self.must_end(entry, claim));
                stays.then(|| Change::Refuse(mapping, notes::duplicate(Some(owner), wanted)))
            }
            // While the CRD is being deleted its objects go one by one, which must not hand entries on.
            None if self.input.is_under_this_crd(claim) => match self.input.crd_state {
                CrdState::Live => None,
                CrdState::NotLive => Some(Change::Hold(mapping, notes::crd_is_going())),
                CrdState::Unknown => Some(Change::Hold(mapping, notes::awaits_the_crd(&wanted.arn.text))),
            },
            // Its owner may be restored next, and the order of a restore must not change who has access.
            None => differing
                .map(|entry| Change::Hold(mapping, notes::awaits_its_owner(entry, expires_at, self.on_delete(claim)))),
        }
    }

    /// An entry that outlives its mapping is not another object's to rewrite.
    fn is_left_behind(&self, mapping: &Mapping, wanted: &Wanted, (claim, entry): Ours) -> bool {
        claim.owner != mapping.owner
            && !mapping.from_chart
            && entry.line.grant != wanted.grant
            && outlives_its_mapping(entry, self.on_delete(claim))
            && !self.must_end(entry, claim)
    }

    /// Undoing another writer's change cuts off no node that we let in.
    fn cuts_off_nodes(&self, mapping: &Mapping, wanted: &Wanted, (claim, entry): Ours) -> bool {
        entry.line.grant.is_for_nodes()
            && !wanted.grant.is_for_nodes()
            && mapping.on_delete != OnDelete::Remove
            && claim.grant != wanted.digest
            && !self.must_end(entry, claim)
    }

    /// The mapping conflicts with an entry that is not ours.
    fn give_way(&mut self, mapping: &Mapping, principal: &Principal, ours: Option<Ours<'a, '_>>, foreign: &[Located]) {
        let Some((claim, entry)) = ours else { return self.forget(principal) };
        let overrides_nothing = !foreign.is_empty() && foreign.iter().all(|it| it.line.grant == entry.line.grant);
        // It is the mapping that has changed, and deleting the AccessEntry could only lock its principal out.
        if self.is_object(entry) && overrides_nothing {
            self.end_if_due((claim, entry));
            return;
        }
        // Kept, ours could shadow the foreign entry for good. Only nodes are worth that.
        let on_delete = if mapping.on_delete == OnDelete::Keep { OnDelete::Default } else { mapping.on_delete };
        self.remove(entry, claim, on_delete);
    }

    fn owner_wants(&self, claim: &Claim, principal: &Principal) -> bool {
        let standing = self.owner(claim).map(|owner| standing(owner, self.input));
        matches!(standing, Some(Standing::Eligible(wanted)) if wanted.principal == *principal)
    }
}
