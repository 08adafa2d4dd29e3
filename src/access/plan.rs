//! Decides the whole of aws-auth at once, from all mappings, the lists and the ownership record.
//!
//! An entry is ours only if the record claims it. Every other entry is foreign, and is never
//! removed, changed or shadowed.

use std::collections::HashMap;
use std::rc::Rc;

use super::aws_auth::list::{Edit, Entry, Key, List};
use super::aws_auth::map::{Broken, Map};
use super::lookup::{Lookup, Place};
use super::mapping::Wanted;
use super::record::{CHART, CLAIM_BYTES, Claim, Digest, OnDelete, Principal, Record};
use crate::reason::{Note, Reason};

pub fn owner_digest(from_chart: bool, name: &str) -> Digest {
    Digest::of([if from_chart { CHART } else { "object" }, name])
}

#[derive(Clone, Debug)]
pub struct Mapping<'a> {
    pub name: &'a str,
    pub from_chart: bool,
    pub owner: Digest,
    /// None if its spec cannot be decoded, which is no reason to revoke anything.
    pub wanted: Option<&'a Result<Wanted, Note>>,
    pub on_delete: OnDelete,
}

#[derive(Clone)]
pub struct Input<'a> {
    /// In order of precedence: the chart's, then objects from the oldest.
    pub mappings: &'a [Mapping<'a>],
    pub record: &'a Record,
    /// The annotation was gone, so the record is from memory and status. It then claims only
    /// entries that are exactly as we wrote them.
    pub rebuilt: bool,
    /// The UID of the CRD that the objects were read under.
    pub crd: Rc<str>,
    /// That CRD was just seen alive, so an object that is missing was really deleted.
    pub crd_is_live: bool,
    pub adopt: bool,
    /// False while backing off from another writer.
    pub repair: bool,
    /// The record as we last wrote it. Another writer may have put back an older one.
    pub written: &'a Record,
    /// The server refused the full plan for this reason, so a part of it is held back.
    pub refused: Option<(Hold, &'a Note)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    NewEntries,
    AllButRevocations,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    None,
    Add,
    Update,
    Adopt,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    /// `twin` says that an equal foreign entry would outlive ours.
    Owns {
        change: Change,
        twin: bool,
    },
    /// An equal foreign entry is there, and stays foreign.
    Present,
    Refused(Note),
    /// Nothing can be done for it now, and what it owned stays its own.
    Held(Note),
    Undecodable,
}

/// What happened to an entry that no mapping wants any more. Each holds the ARN.
#[derive(Clone, Debug, PartialEq)]
pub enum Parting {
    Revoked(String),
    Released(String, OnDelete),
    /// Its mapping vanished with the CRD.
    Orphaned(String),
    /// It cannot be removed, because other entries are YAML aliases of it.
    Aliased(String),
}

#[derive(Debug, Default)]
pub struct Plan {
    /// The lists that change.
    pub lists: Vec<Rc<List>>,
    pub record: Record,
    /// One for each mapping.
    pub fates: Vec<Fate>,
    pub partings: Vec<Parting>,
    /// Whether it undoes another writer's change to our entries.
    pub repairs: bool,
    /// The repairs that it holds back.
    pub contested: Vec<Principal>,
    pub broken: Vec<(Key, Note)>,
}

impl Plan {
    /// Whether the object `name` still has a claim to `arn` once this is written.
    pub fn leaves_with(&self, name: &str, arn: &str) -> bool {
        let principal = Principal::of_arn(arn);
        let owns = |claim: &Claim| claim.owner == owner_digest(false, name);
        self.record.0.get(&principal).is_some_and(owns) || self.contested.contains(&principal)
    }
}

pub fn plan(input: &Input, map: &Map) -> Plan {
    let mut map = map.clone();
    loop {
        match Planner::new(input, &map).decide().edit() {
            Ok(plan) => return plan,
            Err((key, text)) => {
                let message = format!(
                    "editing {} would change entries that are not ours: rewrite it as a plain list",
                    key.name()
                );
                map.lists[key as usize] = Err(Broken::new(Note::new(Reason::UnsafeEdit, message), &text));
            }
        }
    }
}

/// What [`plan`] would decide for each mapping, without the cost of editing the text.
pub fn fates(input: &Input, map: &Map) -> Vec<Fate> {
    Planner::new(input, map).decide().plan.fates
}

type Speller<'a> = Box<dyn Fn(&Wanted) -> String + 'a>;

struct Planner<'a> {
    input: &'a Input<'a>,
    map: &'a Map,
    lookup: Lookup<'a>,
    owners: HashMap<Digest, &'a Mapping<'a>>,
    spellers: [Option<Speller<'a>>; 2],
    edits: [Edit<'a>; 2],
    data_room: usize,
    plan: Plan,
}

impl<'a> Planner<'a> {
    fn new(input: &'a Input<'a>, map: &'a Map) -> Self {
        let broken = Key::BOTH.into_iter().zip(&map.lists);
        let broken = broken.filter_map(|(key, list)| Some((key, list.as_ref().err()?.note.clone()))).collect();
        let spellers =
            map.lists.each_ref().map(|list| list.as_ref().ok().map(|list| Box::new(list.speller()) as Speller));
        let owners = input.mappings.iter().map(|mapping| (mapping.owner, mapping)).collect();
        let record = input.record.clone();
        let plan = Plan { record, broken, ..Plan::default() };
        let lookup = Lookup::new(map, input.rebuilt);
        Self { input, map, lookup, owners, spellers, edits: Default::default(), data_room: map.data_room, plan }
    }

    fn decide(mut self) -> Self {
        let Input { mappings, record, .. } = self.input;
        let winners = self.winners();
        // Revocations come first, and so have all the room they need.
        for (principal, claim) in record.0.iter().filter(|(principal, _)| !winners.contains_key(principal)) {
            self.part_with(principal, claim);
        }
        for mapping in *mappings {
            let fate = match mapping.wanted {
                None => Fate::Undecodable,
                Some(Err(note)) => Fate::Refused(note.clone()),
                Some(Ok(wanted)) => match winners.get(&wanted.principal) {
                    Some(winner) if !std::ptr::eq(*winner, mapping) => Fate::Refused(duplicate(winner, wanted)),
                    _ => self.settle(mapping, wanted),
                },
            };
            self.plan.fates.push(fate);
        }
        self
    }

    /// Fails with a list whose edit did not read back as it should.
    fn edit(mut self) -> Result<Plan, (Key, String)> {
        for list in self.map.lists.iter().flatten() {
            let edit = &self.edits[list.key as usize];
            if !edit.changed.is_empty() || !edit.added.is_empty() {
                self.plan.lists.push(list.edited(edit).ok_or_else(|| (list.key, list.text.clone()))?.into());
            }
        }
        Ok(self.plan)
    }

    /// For each principal: the chart's mapping, else the present owner, else the oldest.
    fn winners(&self) -> HashMap<Principal, &'a Mapping<'a>> {
        let mut winners = HashMap::with_capacity(self.input.mappings.len());
        for mapping in self.input.mappings {
            let Some(Ok(wanted)) = mapping.wanted else { continue };
            let winner = winners.entry(wanted.principal).or_insert(mapping);
            let owns = || self.input.record.0.get(&wanted.principal).is_some_and(|claim| claim.owner == mapping.owner);
            if !winner.from_chart && !std::ptr::eq(*winner, mapping) && owns() {
                *winner = mapping;
            }
        }
        winners
    }

    fn part_with(&mut self, principal: &Principal, claim: &Claim) {
        let Some(place) = self.lookup.claimed(principal, claim, None) else {
            // It may be in the list that we cannot read.
            if self.plan.broken.is_empty() {
                self.plan.record.0.remove(principal);
            }
            return;
        };
        let deleted = &*claim.origin == CHART || (self.input.crd_is_live && claim.origin == self.input.crd);
        match self.owners.get(&claim.owner).copied() {
            Some(owner) if owner.wanted.is_none() => {}
            Some(owner) => self.retire(place, owner.on_delete),
            None if deleted => self.retire(place, claim.on_delete),
            None => self.plan.partings.push(Parting::Orphaned(place.entry().arn.clone())),
        }
    }

    fn retire(&mut self, place: Place<'a>, on_delete: OnDelete) {
        let entry = place.entry();
        if entry.aliased && !is_kept(entry, on_delete) {
            return self.plan.partings.push(Parting::Aliased(entry.arn.clone()));
        }
        self.plan.record.0.remove(&entry.principal);
        if is_kept(entry, on_delete) {
            return self.plan.partings.push(Parting::Released(entry.arn.clone(), on_delete));
        }
        self.plan.partings.push(Parting::Revoked(entry.arn.clone()));
        self.edits[place.list.key as usize].changed.insert(place.index, None);
        self.data_room += place.list.size_of(place.index);
    }

    fn settle(&mut self, mapping: &Mapping, wanted: &'a Wanted) -> Fate {
        let claim = self.input.record.0.get(&wanted.principal);
        let mut ours = claim.and_then(|claim| self.lookup.claimed(&wanted.principal, claim, Some(wanted)));
        let home = self.map.lists[wanted.arn.key as usize].as_ref().err();
        if ours.is_none()
            && let Some(broken) = home.or_else(|| self.lookup.broken_mentioning(&wanted.arn.text))
        {
            return Fate::Held(broken.note.clone());
        }
        // While the CRD is being deleted its objects go one by one, which must not hand entries on.
        let vanished = |claim: &Claim| claim.origin == self.input.crd && !self.owners.contains_key(&claim.owner);
        if !mapping.from_chart && !self.input.crd_is_live && claim.is_some_and(vanished) {
            return Fate::Held(Note::new(Reason::Orphaned, "the CRD is being deleted, so entries stay as they are"));
        }
        // An entry that outlives its mapping is not another object's to rewrite.
        if let (Some(claim), Some(place)) = (claim, ours)
            && claim.owner != mapping.owner
            && !mapping.from_chart
            && place.entry().grant != wanted.grant
            && is_kept(place.entry(), claim.on_delete)
        {
            self.retire(place, claim.on_delete);
            ours = None;
        }
        let foreign = self.lookup.foreign(&wanted.principal, ours);
        if let Some(note) = self.lookup.conflict(&foreign, wanted) {
            match ours {
                // Kept, ours could shadow the foreign entry for good. Only nodes are worth that.
                Some(place) if mapping.on_delete == OnDelete::Keep => self.retire(place, OnDelete::Default),
                Some(place) => self.retire(place, mapping.on_delete),
                None => drop(self.plan.record.0.remove(&wanted.principal)),
            }
            return Fate::Refused(note);
        }
        let change = match (ours, foreign.len()) {
            (Some(place), _) if place.entry().grant == wanted.grant => Change::None,
            (Some(_), _) => Change::Update,
            (None, 0) => Change::Add,
            // With two copies, removing one would revoke nothing, and eksctl counts them.
            (None, 1) if self.input.adopt => Change::Adopt,
            (None, _) => {
                self.plan.record.0.remove(&wanted.principal);
                return Fate::Present;
            }
        };
        if let Err(note) = self.write(wanted, ours, &change) {
            // The access of an owner that is gone does not wait for its successor.
            if let Some(claim) = claim.filter(|claim| ours.is_some() && !self.wants(&claim.owner, &wanted.principal)) {
                self.part_with(&wanted.principal, claim);
            }
            return Fate::Held(note);
        }
        let origin = if mapping.from_chart { CHART.into() } else { self.input.crd.clone() };
        let claim = Claim { origin, owner: mapping.owner, grant: wanted.digest, on_delete: mapping.on_delete };
        self.plan.record.0.insert(wanted.principal, claim);
        Fate::Owns { change, twin: ours.is_some() && !foreign.is_empty() }
    }

    fn wants(&self, owner: &Digest, principal: &Principal) -> bool {
        matches!(self.owners.get(owner).and_then(|owner| owner.wanted), Some(Ok(wanted)) if wanted.principal == *principal)
    }

    /// Adds the change to the edits, or says why it has to wait.
    fn write(&mut self, wanted: &'a Wanted, ours: Option<Place>, change: &Change) -> Result<(), Note> {
        let Input { record, written, refused, repair, .. } = self.input;
        let full = || {
            let message = "it does not fit: aws-auth holds 1 MiB of data and 256 KiB of annotations. Remove mappings, or use EKS access entries";
            Note::new(Reason::AwsAuthFull, message)
        };
        let is_new = || !record.0.contains_key(&wanted.principal);
        match (change, refused) {
            (Change::None, _) => return Ok(()),
            (_, Some((hold, note))) if *hold == Hold::AllButRevocations || is_new() => return Err((*note).clone()),
            _ if is_new() && (self.plan.record.0.len() + 1) * CLAIM_BYTES > self.map.record_room => return Err(full()),
            _ if ours.is_some_and(|place| place.entry().aliased) => return Err(aliased(&wanted.arn.text)),
            _ => {}
        }
        let repairs = [record, written]
            .iter()
            .any(|record| record.0.get(&wanted.principal).is_some_and(|claim| claim.grant == wanted.digest));
        if repairs && !repair {
            self.plan.contested.push(wanted.principal);
            let message = "another writer keeps reverting this entry, so repairs are paused: see the Event on kube-system/aws-auth";
            return Err(Note::new(Reason::Contested, message));
        }
        let key = ours.map_or(wanted.arn.key, |place| place.list.key) as usize;
        if let (Change::Add | Change::Update, Some(spell)) = (change, &self.spellers[key]) {
            let room = self.data_room + ours.map_or(0, |place| place.list.size_of(place.index));
            self.data_room = room.checked_sub(spell(wanted).len() + usize::from(ours.is_none())).ok_or_else(full)?;
            match ours {
                Some(place) => drop(self.edits[key].changed.insert(place.index, Some(wanted))),
                None => self.edits[key].added.push(wanted),
            }
        }
        self.plan.repairs |= repairs;
        Ok(())
    }
}

pub fn aliased(arn: &str) -> Note {
    Note::new(
        Reason::UnsafeEdit,
        format!(
            "the entry for {arn} cannot be changed or removed while other entries are YAML aliases of it: spell those out"
        ),
    )
}

fn is_kept(entry: &Entry, on_delete: OnDelete) -> bool {
    match on_delete {
        OnDelete::Default => entry.grant.is_for_nodes(),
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
