//! A decision, with the text, the record and the writes of entries that it leads to.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use jiff::Timestamp;

use super::lines::is_repair;
use super::{Cleared, Decision, Input, LineChange, MappingOutcome, Request, decide, next_ledger, notes};
use crate::access::aws_auth::{Edit, Key, List, Map, edit};
use crate::access::entries::plan::plan_entries;
use crate::access::entries::{EntryPlan, Withdrawals};
use crate::access::mapping::Mapping;
use crate::access::ownership::{Principal, Record};
use crate::access::recovery::{ChangeId, Search};
use crate::model::Note;

/// Bounds the time spent on a text where many edits fail. Those that are not reached stay held.
const MOST_FAILED_PROOFS: usize = 32;

pub struct Plan {
    pub input: Input,
    pub decision: Decision,
    /// The lists whose text changes, each proved by reading it back.
    pub lists: Vec<Rc<List>>,
    pub record: Rc<Record>,
    /// None if the input has no entries.
    pub entries: Option<EntryPlan>,
}

/// An edit that fails its proof is held, and the others go ahead.
pub fn plan(input: Input, map: &Map, cleared: Cleared) -> Plan {
    let mut search = Search::holding(input.held.clone());
    let mut proved = HashSet::new();
    let mut failures = 0;
    loop {
        let decision = decide(&input, map, &search.held, cleared);
        let unproved: Vec<_> =
            decision.lines.iter().filter_map(LineChange::id).filter(|id| !proved.contains(id)).collect();
        match next_lists(&decision.lines, map) {
            Ok(_) if failures < MOST_FAILED_PROOFS && search.widen() => proved.extend(unproved),
            Ok(lists) => {
                let entries = input.entries.as_ref().map(|known| plan_entries(&decision, &input, known, map));
                return Plan { record: next_ledger::record(&decision, &input).into(), input, decision, lists, entries };
            }
            // Changes that were proved before fail now, since the room they left has changed the plan.
            Err(_) if unproved.is_empty() => proved.clear(),
            Err(note) => {
                failures += 1;
                search.narrow(unproved, &note);
            }
        }
    }
}

impl Plan {
    /// In the order of precedence.
    pub fn outcomes(&self) -> impl Iterator<Item = (&Mapping, &MappingOutcome)> {
        self.input.mappings.iter().map(|mapping| (&**mapping, self.decision.outcome_of(mapping)))
    }

    pub fn chart_outcomes(&self) -> impl Iterator<Item = (&Mapping, &MappingOutcome)> {
        self.outcomes().filter(|(mapping, _)| mapping.from_chart)
    }

    /// The changes that could be left out of a write.
    pub fn change_ids(&self) -> Vec<ChangeId> {
        self.decision.lines.iter().filter_map(LineChange::id).collect()
    }

    /// Whether aws-auth has to be written.
    pub fn needs_write(&self) -> bool {
        !self.lists.is_empty() || self.withdrawals_to_store().is_some()
    }

    /// The withdrawn admins, if aws-auth says otherwise. They must never be what makes a revocation's write fail.
    pub fn withdrawals_to_store(&self) -> Option<&Withdrawals> {
        let withdrawals = &self.entries.as_ref()?.withdrawals;
        let differ = *withdrawals != self.input.entries.as_ref()?.stored_withdrawals;
        let revokes = || self.decision.lines.iter().any(|change| matches!(change, LineChange::Revoke(..)));
        (differ && !revokes()).then_some(withdrawals)
    }

    /// Whether it undoes another writer's change to our lines.
    pub fn repairs(&self) -> bool {
        let undoes = |change: &LineChange| match change {
            LineChange::Retire(request, _) => self.input.has_retired(&request.wanted.principal),
            _ => change.request().is_some_and(|request| is_repair(&self.input, &request.wanted)),
        };
        self.decision.lines.iter().any(undoes)
    }

    /// Whether a line waits until the ledger has its claim.
    pub fn awaits_ledger(&self) -> bool {
        let waits = |request: &Request| matches!(self.decision.outcome_of(&request.mapping), MappingOutcome::Unread);
        self.decision.intents.iter().any(waits)
    }

    /// The next time at which any access expires, or an entry has taken too long.
    pub fn next_expiry(&self) -> Option<Timestamp> {
        let claims = self.record.0.iter().chain(self.input.claims_to_entries());
        let of_claims = claims.filter_map(|(_, claim)| claim.expires_at);
        let of_entries = self.entries.as_ref().and_then(|entries| entries.due);
        let of_mappings = self.input.mappings.iter().filter_map(|mapping| mapping.expires_at());
        of_claims.chain(of_entries).chain(of_mappings).filter(|time| *time > self.input.now).min()
    }

    /// Whether the mapping has a claim to the line of `arn` once this is written.
    pub fn claims(&self, mapping: &Mapping, arn: &str) -> bool {
        self.record.0.get(&Principal::of_arn(arn)).is_some_and(|claim| claim.owner == mapping.owner)
    }
}

fn next_lists(changes: &[LineChange], map: &Map) -> Result<Vec<Rc<List>>, Note> {
    let mut edits: BTreeMap<Key, Edit> = BTreeMap::new();
    for change in changes {
        match change {
            LineChange::Add(Request { wanted, .. }) | LineChange::Restore(Request { wanted, .. }) => {
                edits.entry(wanted.arn.key).or_default().added.push(wanted.line());
            }
            LineChange::Replace(Request { wanted, .. }, ours) => {
                edits.entry(ours.key).or_default().changed.insert(ours.index, Some(wanted.line()));
            }
            LineChange::Revoke(_, ours) | LineChange::Retire(_, ours) => {
                edits.entry(ours.key).or_default().changed.insert(ours.index, None);
            }
            LineChange::Adopt(_) | LineChange::Release(_) | LineChange::Forget(_) => {}
        }
    }
    let edited = map.readable().filter_map(|list| Some((list, edits.get(&list.key)?)));
    edited
        .map(|(list, edit)| edit::apply(list, edit).map(Rc::new).ok_or_else(|| notes::unsafe_edit(list.key)))
        .collect()
}
