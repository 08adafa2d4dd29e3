//! The changes, with the text and the record that they lead to.

use std::collections::HashSet;
use std::rc::Rc;

use jiff::Timestamp;

use super::change::{Change, Removal, Request};
use super::decide;
use super::input::Input;
use super::lines::is_repair;
use crate::access::aws_auth::edit;
use crate::access::aws_auth::list::List;
use crate::access::aws_auth::map::Map;
use crate::access::aws_auth::splice::Edit;
use crate::access::entries::plan::plan_entries;
use crate::access::entries::planner::EntryPlan;
use crate::access::entries::withdrawals::Withdrawals;
use crate::access::mapping::Mapping;
use crate::access::ownership::record::{Claim, EXPIRY_BYTES, Principal, Record, owner_digest};
use crate::access::recovery::search::{Search, Step};
use crate::model::{Note, Reason};

/// Bounds the time spent on a text where many edits fail. Those that are not reached stay held.
const MOST_FAILED_PROOFS: usize = 32;

pub struct Plan<'a> {
    pub changes: Vec<Change<'a>>,
    /// The lists whose text changes, each proved by reading it back.
    pub lists: Vec<Rc<List>>,
    pub record: Rc<Record>,
    /// None while no EKS cluster is named.
    pub entries: Option<EntryPlan>,
}

/// An edit that fails its proof is held, and the others go ahead.
pub fn plan<'a>(input: &Input<'a>, map: &'a Map) -> Plan<'a> {
    let mut search = Search::holding(input.held.clone());
    let mut proved = HashSet::new();
    let mut failures = 0;
    loop {
        let changes = decide(input, map, &search.held);
        let unproved: Vec<_> = changes.iter().filter_map(Change::step).filter(|step| !proved.contains(step)).collect();
        match next_lists(&changes, map) {
            Ok(_) if failures < MOST_FAILED_PROOFS && search.widen() => proved.extend(unproved),
            Ok(lists) => {
                let entries = input.entries.as_ref().map(|known| plan_entries(&changes, input, known, map));
                return Plan { record: next_record(&changes, input, map), changes, lists, entries };
            }
            // Steps that were proved before fail now, since the room they left has changed the plan.
            Err(_) if unproved.is_empty() => proved.clear(),
            Err(note) => {
                failures += 1;
                search.narrow(unproved, &note);
            }
        }
    }
}

impl<'a> Plan<'a> {
    /// The change of each mapping, in the order of the input.
    pub fn outcomes(&self) -> impl Iterator<Item = (&'a Mapping<'a>, &Change<'a>)> {
        self.changes.iter().filter_map(|change| Some((change.mapping()?, change)))
    }

    pub fn steps(&self) -> Vec<Step> {
        self.changes.iter().filter_map(Change::step).collect()
    }

    /// Whether aws-auth has to be written.
    pub fn needs_write(&self, input: &Input) -> bool {
        let record_changes = self.record != input.ownership.record;
        let writes_record = if input.ownership.is_rebuilt {
            !self.record.0.is_empty() && (record_changes || !input.repairs_are_paused)
        } else {
            record_changes
        };
        writes_record || !self.lists.is_empty() || self.withdrawals_to_store(input).is_some()
    }

    /// The withdrawn admins, if aws-auth says otherwise. They must never be what makes a revocation's write fail.
    pub fn withdrawals_to_store(&self, input: &Input) -> Option<&Withdrawals> {
        let withdrawals = &self.entries.as_ref()?.withdrawals;
        let differ = *withdrawals != input.entries.as_ref()?.stored_withdrawals;
        let revokes = || self.changes.iter().any(|change| matches!(change, Change::Revoke(_)));
        (differ && !revokes()).then_some(withdrawals)
    }

    /// Whether it undoes another writer's change to our entries, or to the record.
    pub fn repairs(&self, input: &Input) -> bool {
        let ownership = &input.ownership;
        let restores_record = ownership.is_rebuilt && !ownership.record.0.is_empty() && !self.record.0.is_empty();
        let mut written = self.changes.iter().filter(|change| change.step().is_some()).filter_map(Change::owning);
        let retires_again = |change: &Change| matches!(change, Change::Retire(request, _) if input.has_retired(&request.wanted.principal));
        restores_record
            || self.changes.iter().any(retires_again)
            || written.any(|request| is_repair(input, request.wanted))
    }

    /// The principals whose repair is paused.
    pub fn contested(&self) -> impl Iterator<Item = Principal> {
        self.changes.iter().filter_map(|change| match change {
            Change::Hold(mapping, note) if note.reason == Reason::Contested => Some(mapping.valid()?.principal),
            _ => None,
        })
    }

    /// The next time at which a mapping or an entry expires, or an AccessEntry has taken too long.
    pub fn next_expiry(&self, input: &Input) -> Option<Timestamp> {
        let claims = self.record.0.iter().chain(input.claims_to_entries());
        let of_entries = claims.filter_map(|(_, claim)| claim.expires_at);
        let of_entries = of_entries.chain(self.entries.as_ref().and_then(|entries| entries.due));
        let of_mappings = input.mappings.iter().filter_map(Mapping::expires_at);
        of_entries.chain(of_mappings).filter(|time| *time > input.now).min()
    }

    /// Whether the object `name` has a claim to `arn` once this is written.
    pub fn claims(&self, name: &str, arn: &str) -> bool {
        let claim = self.record.0.get(&Principal::of_arn(arn));
        claim.is_some_and(|claim| claim.owner == owner_digest(false, name))
    }
}

fn next_lists(changes: &[Change], map: &Map) -> Result<Vec<Rc<List>>, Note> {
    let mut edits: [Edit; 2] = Default::default();
    for change in changes {
        match change {
            Change::Grant(Request { wanted, .. }) | Change::Restore(Request { wanted, .. }) => {
                edits[wanted.arn.key as usize].added.push(wanted.line());
            }
            Change::Update(Request { wanted, .. }, ours) => {
                edits[ours.list.key as usize].changed.insert(ours.index, Some(wanted.line()));
            }
            Change::Revoke(Removal { ours, .. }) | Change::Retire(_, ours) => {
                edits[ours.list.key as usize].changed.insert(ours.index, None);
            }
            _ => {}
        }
    }
    let edited = map.readable().map(|list| (list, &edits[list.key as usize])).filter(|(_, edit)| !edit.is_empty());
    edited.map(|(list, edit)| edit::apply(list, edit).map(Rc::new).ok_or_else(|| unsafe_edit(list))).collect()
}

fn unsafe_edit(list: &List) -> Note {
    let message = format!(
        "{} would not read back as meant after this edit, which could change entries that are not ours: \
         rewrite it as a plain list",
        list.key.name()
    );
    Note::new(Reason::UnsafeEdit, message)
}

fn next_record(changes: &[Change], input: &Input, map: &Map) -> Rc<Record> {
    let mut record = input.ownership.record.clone();
    let mut owning = 0;
    for change in changes {
        if let Some(Request { mapping, wanted, .. }) = change.owning() {
            set_claim(&mut record, wanted.principal, input.claim_for(mapping, wanted));
            owning += 1;
        }
        let given_up = match change {
            Change::Revoke(removal) | Change::Release(removal) => &removal.ours.line.principal,
            Change::Retire(_, ours) => &ours.line.principal,
            Change::Forget(principal) => principal,
            _ => continue,
        };
        Rc::make_mut(&mut record).0.remove(given_up);
    }
    if owning < record.0.len() {
        keep_last_terms(&mut record, changes, input, map.record_room);
    }
    record
}

/// A claim that only waits must not forget, over a restart, what its mapping last said.
fn keep_last_terms(record: &mut Rc<Record>, changes: &[Change], input: &Input, room: usize) {
    let rewritten: HashSet<_> = changes.iter().filter_map(|change| Some(change.owning()?.wanted.principal)).collect();
    let owners = input.owners();
    let mut room = room.saturating_sub(record.bytes());
    for (principal, claim) in &input.ownership.record.0 {
        if rewritten.contains(principal) || !record.0.contains_key(principal) {
            continue;
        }
        let mut next = input.with_last_terms(principal, claim, owners.get(&claim.owner).copied());
        if claim.expires_at.is_none() && room < EXPIRY_BYTES {
            next.expires_at = None;
        }
        room -= next.bytes() - claim.bytes();
        set_claim(record, *principal, next);
    }
}

/// Copies the record only if the claim is news.
fn set_claim(record: &mut Rc<Record>, principal: Principal, claim: Claim) {
    if record.0.get(&principal) != Some(&claim) {
        Rc::make_mut(record).0.insert(principal, claim);
    }
}
