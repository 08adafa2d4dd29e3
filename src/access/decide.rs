//! Decides the whole of aws-auth at once, from all mappings, the lists and the ownership record.
//!
//! An entry is ours only if the record claims it. Every other entry is foreign, and is never
//! removed, changed or shadowed.

use std::cell::LazyCell;
use std::collections::HashMap;

use super::aws_auth::edit::spell;
use super::aws_auth::map::Map;
use super::change::{Change, Removal, Request};
use super::input::Input;
use super::lookup::{Located, Lookup};
use super::mapping::{Mapping, Wanted};
use super::record::{CHART, CLAIM_BYTES, Claim, Digest, OnDelete, Principal};
use super::search::{Held, Step};
use crate::reason::{Note, Reason};

type Owners<'a> = HashMap<Digest, &'a Mapping<'a>>;

/// `held` stands in for the input's own.
pub fn decide<'a>(input: &Input<'a>, map: &'a Map, held: &Held) -> Vec<Change<'a>> {
    let owners = || input.mappings.iter().map(|mapping| (mapping.owner, mapping)).collect();
    let mut decider = Decider {
        input,
        map,
        held,
        lookup: Lookup::new(map),
        owners: LazyCell::new(&owners),
        data_room: map.data_room,
        claim_count: input.ownership.record.0.len(),
        changes: Vec::with_capacity(input.mappings.len() + 1),
    };
    let winners = winners(input);
    // Revocations come first, and so have all the room they need.
    for (principal, claim) in &input.ownership.record.0 {
        if !winners.contains_key(principal) {
            decider.unwanted(principal, claim);
        }
    }
    for mapping in input.mappings {
        let change = match mapping.wanted {
            None => Change::Skip(mapping),
            Some(Err(note)) => Change::Refuse(mapping, note.clone()),
            Some(Ok(wanted)) => match winners.get(&wanted.principal) {
                Some(winner) if !std::ptr::eq(*winner, mapping) => Change::Refuse(mapping, duplicate(winner, wanted)),
                _ => decider.wanted(mapping, wanted),
            },
        };
        decider.changes.push(change);
    }
    decider.changes
}

/// For each principal: the chart's mapping, else the present owner, else the oldest.
fn winners<'a>(input: &Input<'a>) -> HashMap<Principal, &'a Mapping<'a>> {
    let mut winners = HashMap::with_capacity(input.mappings.len());
    for mapping in input.mappings {
        let Some(wanted) = mapping.valid() else { continue };
        let winner = winners.entry(wanted.principal).or_insert(mapping);
        let owns = || input.ownership.record.0.get(&wanted.principal).is_some_and(|claim| claim.owner == mapping.owner);
        if !winner.from_chart && !std::ptr::eq(*winner, mapping) && owns() {
            *winner = mapping;
        }
    }
    winners
}

/// Whether writing `wanted` undoes another writer's change, since we wrote the same before.
pub fn is_repair(input: &Input, wanted: &Wanted) -> bool {
    let records = [&input.ownership.record, &input.ownership.last_written];
    records.iter().any(|record| record.0.get(&wanted.principal).is_some_and(|claim| claim.grant == wanted.digest))
}

struct Decider<'a, 'i> {
    input: &'i Input<'a>,
    map: &'a Map,
    held: &'i Held,
    lookup: Lookup<'a>,
    /// Needed only when an entry changes hands.
    owners: LazyCell<Owners<'a>, &'i dyn Fn() -> Owners<'a>>,
    data_room: usize,
    claim_count: usize,
    changes: Vec<Change<'a>>,
}

impl<'a> Decider<'a, '_> {
    /// The entry that a claim is about: one that says what we wrote, or else the principal's only
    /// one, which has drifted. Among several that all differ we cannot tell, so none is ours.
    fn claimed(&self, principal: &Principal, claim: &Claim) -> Option<Located<'a>> {
        let drifted = || self.lookup.only_entry(principal).filter(|_| !self.input.ownership.is_rebuilt);
        self.lookup.as_claimed(principal, claim).or_else(drifted)
    }

    /// What the claim's owner last said about its deletion.
    fn on_delete(&self, claim: &Claim) -> OnDelete {
        self.input.deleted.get(&claim.owner).and_then(|deleted| deleted.on_delete).unwrap_or(claim.on_delete)
    }

    /// Decides about a claim to a principal that its owner does not ask for any more.
    fn unwanted(&mut self, principal: &Principal, claim: &Claim) {
        let was_deleted = &*claim.origin == CHART || (self.input.crd_is_live && claim.origin == self.input.crd);
        let owner = self.owners.get(&claim.owner).copied();
        let on_delete = match owner {
            Some(owner) => owner.wanted.map(|_| owner.on_delete),
            None => was_deleted.then(|| self.on_delete(claim)),
        };
        match (self.claimed(principal, claim), on_delete) {
            (Some(ours), Some(on_delete)) => {
                if self.remove(ours, claim, on_delete) {
                    self.note_other_entry(principal, Some(ours));
                }
            }
            (Some(ours), None) if owner.is_none() => self.changes.push(Change::HoldRevocation(orphaned(ours))),
            (Some(_), None) => {}
            (None, _) => self.unwanted_without_entry(principal, on_delete.is_some_and(|is| is != OnDelete::Keep)),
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
            self.changes.push(Change::HoldRevocation(cannot_revoke(arn, &broken.note)));
        }
    }

    fn note_other_entry(&mut self, principal: &Principal, ours: Option<Located>) {
        self.changes.extend(self.lookup.foreign(principal, ours).pop().map(Change::StillMapped));
    }

    fn forget(&mut self, principal: &Principal) {
        if self.input.ownership.record.0.contains_key(principal) {
            self.claim_count = self.claim_count.saturating_sub(1);
            self.changes.push(Change::Forget(*principal));
        }
    }

    /// Revokes or releases our entry. True if it is revoked.
    fn remove(&mut self, ours: Located<'a>, claim: &Claim, on_delete: OnDelete) -> bool {
        let removal = Removal { ours, owner: claim.owner, from_chart: &*claim.origin == CHART, on_delete };
        let arn = &ours.entry.arn;
        let change = match self.held.get(&Step::Revoke(ours.entry.principal)) {
            _ if outlives_its_mapping(ours, on_delete) => Change::Release(removal),
            _ if ours.is_aliased() => Change::HoldRevocation(aliased(arn)),
            Some(note) => Change::HoldRevocation(cannot_revoke(arn, note)),
            None => Change::Revoke(removal),
        };
        let is_revoked = matches!(change, Change::Revoke(_));
        if is_revoked {
            self.data_room += ours.size();
        }
        if !matches!(change, Change::HoldRevocation(_)) {
            self.claim_count = self.claim_count.saturating_sub(1);
        }
        self.changes.push(change);
        is_revoked
    }

    /// Decides about the mapping that won its principal.
    fn wanted(&mut self, mapping: &'a Mapping<'a>, wanted: &'a Wanted) -> Change<'a> {
        let input = self.input;
        let principal = &wanted.principal;
        let claim = input.ownership.record.0.get(principal);
        let mut ours = claim.and_then(|claim| self.claimed(principal, claim));
        if let Some(note) = self.must_wait(mapping, wanted, claim, ours) {
            return Change::Hold(mapping, note);
        }
        // An entry that outlives its mapping is not another object's to rewrite.
        if let Some((claim, entry)) = claim.zip(ours)
            && claim.owner != mapping.owner
            && !mapping.from_chart
            && entry.entry.grant != wanted.grant
            && outlives_its_mapping(entry, self.on_delete(claim))
        {
            self.remove(entry, claim, self.on_delete(claim));
            ours = None;
        }
        let foreign = self.lookup.foreign(principal, ours);
        if let Some(note) = self.lookup.conflict(&foreign, wanted) {
            self.withdraw(mapping, principal, claim.zip(ours));
            return Change::Refuse(mapping, note);
        }
        let request = Request { mapping, wanted, has_twin: ours.is_some() && !foreign.is_empty() };
        let change = match (ours, &foreign[..]) {
            (Some(ours), _) if ours.entry.grant == wanted.grant => return Change::Keep(request),
            (Some(ours), _) => Change::Update(request, ours),
            (None, []) => Change::Grant(request),
            // With two copies, removing one would revoke nothing, and eksctl counts them.
            (None, [only]) if input.adopt && !only.entry.has_other_fields => Change::Adopt(request),
            (None, _) => {
                self.forget(principal);
                return Change::AlreadyPresent(request);
            }
        };
        let Err(note) = self.make_room(&change, wanted, ours) else { return change };
        // The access of an owner that is gone does not wait for its successor.
        if let Some(claim) = claim.filter(|claim| ours.is_some() && !self.owner_wants(claim, principal)) {
            self.unwanted(principal, claim);
        }
        Change::Hold(mapping, note)
    }

    /// Why nothing at all can be decided about the mapping yet.
    fn must_wait(
        &self,
        mapping: &Mapping,
        wanted: &Wanted,
        claim: Option<&Claim>,
        ours: Option<Located>,
    ) -> Option<Note> {
        if ours.is_none() {
            let own_key = self.map.list(wanted.arn.key).as_ref().err().map(AsRef::as_ref);
            if let Some(broken) = own_key.or_else(|| self.lookup.broken_mentioning(&wanted.principal)) {
                return Some(broken.note.clone());
            }
        }
        let claim = claim.filter(|claim| !mapping.from_chart && claim.owner != mapping.owner)?;
        if &*claim.origin == CHART || self.owners.contains_key(&claim.owner) {
            return None;
        }
        if claim.origin == self.input.crd {
            // While the CRD is being deleted its objects go one by one, which must not hand entries on.
            let message = "the CRD is being deleted, so entries stay as they are";
            return (!self.input.crd_is_live).then(|| Note::new(Reason::Orphaned, message));
        }
        // Its owner may be restored next, and the order of a restore must not change who has access.
        ours.filter(|ours| ours.entry.grant != wanted.grant).map(awaits_its_owner)
    }

    /// Gives way to a foreign entry.
    fn withdraw(&mut self, mapping: &Mapping, principal: &Principal, ours: Option<(&Claim, Located<'a>)>) {
        let Some((claim, ours)) = ours else { return self.forget(principal) };
        // Kept, ours could shadow the foreign entry for good. Only nodes are worth that.
        let on_delete = if mapping.on_delete == OnDelete::Keep { OnDelete::Default } else { mapping.on_delete };
        self.remove(ours, claim, on_delete);
    }

    fn owner_wants(&self, claim: &Claim, principal: &Principal) -> bool {
        let wanted = self.owners.get(&claim.owner).and_then(|owner| owner.valid());
        wanted.is_some_and(|wanted| wanted.principal == *principal)
    }

    /// Sets aside the room that the change needs, or says why it has to wait.
    fn make_room(&mut self, change: &Change, wanted: &Wanted, ours: Option<Located>) -> Result<(), Note> {
        if let Some(note) = change.step().and_then(|step| self.held.get(&step)) {
            return Err(note.clone());
        }
        let is_new = !self.input.ownership.record.0.contains_key(&wanted.principal);
        if is_new && (self.claim_count + 1) * CLAIM_BYTES > self.map.record_room {
            return Err(full());
        }
        if ours.is_some_and(|ours| ours.is_aliased()) {
            return Err(aliased(&wanted.arn.text));
        }
        if self.input.repairs_are_paused && is_repair(self.input, wanted) {
            return Err(contested());
        }
        let (freed, needed) = match (change, self.map.list(wanted.arn.key)) {
            (Change::Update(_, ours), _) => (ours.size(), spell(ours.list, wanted.entry()).len()),
            (Change::Grant(_), Ok(list)) => (0, spell(list, wanted.entry()).len() + ",".len()),
            _ => (0, 0),
        };
        self.data_room = (self.data_room + freed).checked_sub(needed).ok_or_else(full)?;
        self.claim_count += usize::from(is_new);
        Ok(())
    }
}

fn outlives_its_mapping(ours: Located, on_delete: OnDelete) -> bool {
    match on_delete {
        OnDelete::Default => ours.entry.grant.is_for_nodes(),
        chosen => chosen == OnDelete::Keep,
    }
}

fn duplicate(winner: &Mapping, wanted: &Wanted) -> Note {
    let winner = if winner.from_chart {
        "identity.mappings in the chart".into()
    } else {
        format!("the mapping {:?}", winner.name)
    };
    Note::new(Reason::DuplicateMapping, format!("{winner} already maps {}: keep only one of the two", wanted.arn.text))
}

fn full() -> Note {
    let message = "it does not fit: aws-auth holds 1 MiB of data and 256 KiB of annotations. \
                   Remove mappings, or use EKS access entries";
    Note::new(Reason::AwsAuthFull, message)
}

fn contested() -> Note {
    let message =
        "another writer keeps reverting this entry, so repairs are paused: see the Event on kube-system/aws-auth";
    Note::new(Reason::Contested, message)
}

fn aliased(arn: &str) -> Note {
    let message = format!(
        "the entry for {arn} cannot be changed or removed while other entries are YAML aliases of it: spell those out"
    );
    Note::new(Reason::UnsafeEdit, message)
}

fn cannot_revoke(arn: &str, cause: &Note) -> Note {
    Note::new(cause.reason, format!("the entry for {arn} cannot be revoked yet: {}", cause.message))
}

fn orphaned(ours: Located) -> Note {
    let message = format!(
        "the entry for {} stays, since its mapping went when the CRD was deleted or recreated: \
         restore the mapping, and delete it again if the access should end",
        ours.entry.arn
    );
    Note::new(Reason::Orphaned, message)
}

fn awaits_its_owner(ours: Located) -> Note {
    let message = format!(
        "the entry for {} belongs to another mapping, which went when the CRD was deleted or recreated: restore that \
         mapping. To take the entry over instead, first make this mapping equal to it: {}",
        ours.entry.arn, ours.entry.grant
    );
    Note::new(Reason::Orphaned, message)
}
