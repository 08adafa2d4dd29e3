//! Decides the whole of aws-auth at once, from all mappings, the lists and the ownership record.
//!
//! An entry is ours only if the record claims it. Every other entry is foreign, and is never
//! removed, changed or shadowed. This file decides about mappings, and `removals` about the entries
//! that they leave behind.

use super::aws_auth::edit::spell;
use super::aws_auth::map::{Broken, Map};
use super::change::{Change, LineState, Request};
use super::contenders::{Standing, change_of_twin, standing, winners};
use super::entries::seen::Need;
use super::input::Input;
use super::lookup::Located;
use super::mapping::{Mapping, Wanted};
use super::notes;
use super::record::{Claim, OnDelete, Principal, claim_bytes};
use super::removals::{Decider, outlives_its_mapping};
use super::search::{Held, Step};
use crate::reason::{Note, Reason};

/// A claim, with its entry.
type Ours<'a, 'i> = (&'i Claim, Located<'a>);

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

/// Whether writing `wanted` undoes another writer's change, since we wrote the same before.
pub fn is_repair(input: &Input, wanted: &Wanted) -> bool {
    let records = [&input.ownership.record, &input.ownership.last_written];
    records.iter().any(|record| record.0.get(&wanted.principal).is_some_and(|claim| claim.grant == wanted.digest))
}

/// None if the mapping does not get its access after all.
fn line_state(change: &Change) -> Option<LineState> {
    match change {
        Change::Keep(_) | Change::Adopt(_) | Change::AlreadyPresent(_) => Some(LineState::Present),
        Change::Moved(request) if request.has_foreign_copy => Some(LineState::Present),
        Change::Grant(_) | Change::Update(..) | Change::Restore(_) => Some(LineState::Coming),
        Change::Moved(_) | Change::Retire(..) | Change::Hold(..) => Some(LineState::Absent),
        _ => None,
    }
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
            // It is the mapping that has changed. Deleting the object would change nothing, or lock its principal out.
            let stands_in = |(_, entry): &Ours| {
                self.is_object(*entry) && foreign.iter().all(|it| it.entry.grant == entry.entry.grant)
            };
            match ours.filter(stands_in) {
                Some(ours) => drop(self.end_if_due(ours)),
                None => self.withdraw(mapping, principal, ours),
            }
            return Change::Refuse(mapping, note);
        }
        let request = Request { mapping, wanted, has_foreign_copy: ours.is_some() && !foreign.is_empty() };
        if let Some(ours) = ours.filter(|ours| self.cuts_off_nodes(mapping, wanted, *ours)) {
            self.end_if_due(ours);
            return Change::Refuse(mapping, notes::drops_nodes(mapping, wanted));
        }
        let line = ours.filter(|(_, entry)| !self.is_object(*entry));
        let change = self.write_or_hold(request, line, &foreign);
        let can_follow = || line.is_none() && input.entries.as_ref().is_some_and(|seen| seen.fits(mapping, wanted));
        let left_as_it_was = ours.filter(|_| matches!(change, Change::Hold(..)) && !can_follow());
        let is_ending = left_as_it_was.is_some_and(|ours| self.end_if_due(ours));
        if input.entries.is_some() && !is_ending {
            self.changes.extend(line_state(&change).map(|line| Change::Serve(request, line)));
        }
        change
    }

    /// What aws-auth needs so that the mapping has its access. `line` is our entry there.
    fn write_or_hold(&mut self, request: Request<'a>, line: Option<Ours<'a, '_>>, foreign: &[Located]) -> Change<'a> {
        let Request { mapping, wanted, .. } = request;
        let input = self.input;
        let has_object = self.object(&wanted.principal).is_some();
        let need = input.entries.as_ref().map_or(Need::Line, |seen| seen.need(mapping, wanted));
        // With two copies, removing one would revoke nothing, and eksctl counts them.
        let is_contested = input.repairs_are_paused && input.has_retired(&wanted.principal);
        let can_adopt = input.adopt && !is_contested && matches!(foreign, [only] if !only.entry.has_other_fields);
        let request =
            Request { has_foreign_copy: request.has_foreign_copy && (line.is_some() || !can_adopt), ..request };
        let change = match (line, need) {
            (Some((_, entry)), Need::NoLine) if self.can_retire(entry) && !is_contested => {
                return Change::Retire(request, entry);
            }
            (Some((_, entry)), _) if entry.entry.grant == wanted.grant => Change::Keep(request),
            (Some((_, entry)), _) => Change::Update(request, entry),
            (None, Need::Unknown(None)) => return Change::Skip(mapping),
            (None, Need::Unknown(Some(note))) => return Change::Hold(mapping, note),
            _ if can_adopt => Change::Adopt(request),
            _ if !foreign.is_empty() && (!has_object || wanted.expires_at.is_some()) => {
                return self.already_present(request);
            }
            (None, Need::Line) if !has_object => Change::Grant(request),
            (None, Need::Line) if foreign.is_empty() => Change::Restore(request),
            (None, _) => return self.moved(request),
        };
        let room = self.make_room(&change, wanted, input.ownership.record.0.get(&wanted.principal));
        room.map_or_else(|note| Change::Hold(mapping, note), |()| change)
    }

    fn can_retire(&self, line: Located) -> bool {
        !line.is_aliased() && !self.held.contains_key(&Step::Retire(line.entry.principal))
    }

    fn moved(&mut self, request: Request<'a>) -> Change<'a> {
        // An entry of ours may be in a key that we cannot read.
        if self.map.broken().next().is_none() {
            self.forget(&request.wanted.principal);
        }
        Change::Moved(request)
    }

    /// The key that the mapping's entry belongs in or may be in, if that cannot be read.
    fn broken_key(&self, wanted: &Wanted) -> Option<&'a Broken> {
        let own_key = self.map.list(wanted.arn.key).as_ref().err().map(AsRef::as_ref);
        own_key.or_else(|| self.lookup.broken_mentioning(&wanted.principal))
    }

    /// The entry is not rewritten after all. Access that should end does not wait for that.
    fn end_if_due(&mut self, (claim, entry): Ours<'a, '_>) -> bool {
        let principal = &entry.entry.principal;
        let is_due = !self.owner_wants(claim, principal) || self.must_end(entry, claim);
        if is_due {
            self.unwanted(principal, claim);
        }
        is_due
    }

    fn already_present(&mut self, request: Request<'a>) -> Change<'a> {
        self.forget(&request.wanted.principal);
        match request.wanted.expires_at {
            Some(_) => Change::Refuse(request.mapping, notes::cannot_expire(request.wanted)),
            None => Change::AlreadyPresent(request),
        }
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
        let differing = ours.map(|(_, entry)| entry).filter(|it| it.entry.grant != wanted.grant || !has_same_terms);
        match self.owner(claim) {
            // An edit that the allow-lists refuse must not hand the entry to a duplicate.
            Some(owner) => {
                let is_refused = matches!(standing(owner, self.input), Standing::NotAllowed(_));
                let stays = is_refused && differing.is_some_and(|entry| !self.must_end(entry, claim));
                stays.then(|| Change::Refuse(mapping, notes::duplicate(Some(owner), wanted)))
            }
            // While the CRD is being deleted its objects go one by one, which must not hand entries on.
            None if claim.origin == self.input.crd => {
                let note = || Note::new(Reason::Orphaned, "the CRD is being deleted, so entries stay as they are");
                (!self.input.crd_is_live).then(|| Change::Hold(mapping, note()))
            }
            // Its owner may be restored next, and the order of a restore must not change who has access.
            None => differing
                .map(|entry| Change::Hold(mapping, notes::awaits_its_owner(entry, expires_at, self.on_delete(claim)))),
        }
    }

    /// An entry that outlives its mapping is not another object's to rewrite.
    fn is_left_behind(&self, mapping: &Mapping, wanted: &Wanted, (claim, entry): Ours) -> bool {
        claim.owner != mapping.owner
            && !mapping.from_chart
            && entry.entry.grant != wanted.grant
            && outlives_its_mapping(entry, self.on_delete(claim))
            && !self.must_end(entry, claim)
    }

    /// Undoing another writer's change cuts off no node that we let in.
    fn cuts_off_nodes(&self, mapping: &Mapping, wanted: &Wanted, (claim, entry): Ours) -> bool {
        entry.entry.grant.is_for_nodes()
            && !wanted.grant.is_for_nodes()
            && mapping.on_delete != OnDelete::Remove
            && claim.grant != wanted.digest
            && !self.must_end(entry, claim)
    }

    /// Gives way to a foreign entry.
    fn withdraw(&mut self, mapping: &Mapping, principal: &Principal, ours: Option<Ours<'a, '_>>) {
        let Some((claim, entry)) = ours else { return self.forget(principal) };
        // Kept, ours could shadow the foreign entry for good. Only nodes are worth that.
        let on_delete = if mapping.on_delete == OnDelete::Keep { OnDelete::Default } else { mapping.on_delete };
        self.remove(entry, claim, on_delete);
    }

    fn owner_wants(&self, claim: &Claim, principal: &Principal) -> bool {
        let standing = self.owner(claim).map(|owner| standing(owner, self.input));
        matches!(standing, Some(Standing::Eligible(wanted)) if wanted.principal == *principal)
    }

    /// Sets aside the room that the change needs, or says why it has to wait.
    fn make_room(&mut self, change: &Change, wanted: &Wanted, claim: Option<&Claim>) -> Result<(), Note> {
        if let Change::Restore(_) | Change::Adopt(_) = change {
            self.broken_key(wanted).map_or(Ok(()), |broken| Err(broken.note.clone()))?;
        }
        if let Some(step) = change.step() {
            self.held.get(&step).map_or(Ok(()), |note| Err(note.clone()))?;
            if matches!(change, Change::Update(_, ours) if ours.is_aliased()) {
                return Err(notes::aliased(&wanted.arn.text));
            }
            // Paused, an entry that must end would be revoked, and be foreign when the rival writes it again.
            let cannot_wait =
                matches!((change, claim), (Change::Update(_, ours), Some(claim)) if self.must_end(*ours, claim));
            if self.input.repairs_are_paused && is_repair(self.input, wanted) && !cannot_wait {
                return Err(notes::contested());
            }
        }
        let (freed, needed) = match (change, self.map.list(wanted.arn.key)) {
            (Change::Update(_, ours), _) => (ours.size(), spell(ours.list, wanted.entry()).len()),
            (Change::Grant(_) | Change::Restore(_), Ok(list)) => (0, spell(list, wanted.entry()).len() + ",".len()),
            _ => (0, 0),
        };
        let data_room = (self.data_room + freed).checked_sub(needed).ok_or_else(notes::full)?;
        let record_room = self.record_room + claim.map_or(0, Claim::bytes);
        self.record_room = record_room.checked_sub(claim_bytes(wanted.expires_at)).ok_or_else(notes::full)?;
        self.data_room = data_room;
        Ok(())
    }
}
