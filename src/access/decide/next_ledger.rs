//! What the ledger says once a plan is in force.

use std::collections::BTreeSet;

use super::{Decision, Input, LineChange, MappingOutcome, Plan, Request};
use crate::access::ownership::{Ended, EndedLines, Ledger, Principal, Record};
use crate::model::Reason;

/// With the guard's state as it was.
pub fn after(plan: &Plan) -> Ledger {
    let Plan { input, decision, .. } = plan;
    let mut lines = Record::clone(&plan.record);
    // These are found again by each plan.
    lines.0.retain(|_, claim| !claim.has_returned());
    Ledger {
        intents: intents(plan, &lines),
        lines,
        entries: entries(input),
        ended: ended(plan),
        on_foreign_lines: on_foreign_lines(decision, input),
        guard: input.ownership.ledger.guard.clone(),
        admins: input.admins.to_store(),
    }
}

/// For a plan that could not be written.
pub fn unwritten(plan: &Plan) -> Ledger {
    let before = &*plan.input.ownership.ledger;
    Ledger { intents: intents(plan, &before.lines), ..before.clone() }
}

fn intents(Plan { decision, input, .. }: &Plan, lines: &Record) -> Record {
    let intent = |Request { mapping, wanted, .. }: &Request| {
        let is_claimed = lines.0.get(&wanted.principal).is_some_and(|claim| claim.grant == wanted.digest);
        (!is_claimed).then(|| (wanted.principal, input.claim_for(mapping, wanted)))
    };
    Record(decision.intents.iter().filter_map(intent).collect())
}

/// Only the entries that are in AWS, which has a quota for them.
fn entries(input: &Input) -> Record {
    let Some(known) = input.entries.as_ref().filter(|known| known.are_all_known()) else {
        return input.ownership.ledger.entries.clone();
    };
    let in_aws = known.ours.iter().filter(|(_, object)| object.works() || object.is_pending_in_aws());
    Record(in_aws.map(|(principal, object)| (*principal, object.claim.clone())).collect())
}

fn ended(Plan { decision, input, .. }: &Plan) -> EndedLines {
    let ledger = &input.ownership.ledger;
    let mut ended = ledger.ended.clone();
    for change in &decision.lines {
        match change {
            LineChange::Add(request) | LineChange::Restore(request) => ended.forget(&request.wanted.principal),
            LineChange::Release(removal) => ended.forget(&removal.line.principal),
            // Its 30 days begin again.
            LineChange::Revoke(_, ours) | LineChange::Retire(_, ours) => {
                let line = (ours.line.principal, ours.line.digest);
                if decision.ended.contains_key(&line) {
                    ended.0.remove(&line);
                }
            }
            _ => {}
        }
    }
    input.ownership.let_stay.iter().for_each(|principal| ended.forget(principal));
    for (line, ending) in &decision.ended {
        if ended.0.get(line).is_none_or(|earlier| earlier.ending != *ending) {
            ended.0.insert(*line, Ended::new(*ending, input.now));
        }
    }
    // The passing of time alone is no reason for a write.
    if ended != ledger.ended {
        ended.prune(input.now, |principal| ledger.guard.holds_revocation_of(principal));
    }
    ended
}

fn on_foreign_lines(decision: &Decision, input: &Input) -> BTreeSet<Principal> {
    let before = &input.ownership.ledger.on_foreign_lines;
    let is_on_one = |principal: &Principal, outcome: &MappingOutcome| match outcome {
        MappingOutcome::AlreadyPresent(_) => true,
        MappingOutcome::Refused(note) if note.reason == Reason::ForeignEntryConflict => true,
        _ => before.contains(principal) && outcome.served().is_none(),
    };
    let principals = input.mappings.iter().filter_map(|mapping| {
        Some(mapping.valid()?.principal).filter(|principal| is_on_one(principal, decision.outcome_of(mapping)))
    });
    principals.collect()
}

/// The claims to lines once the decision is carried out.
pub fn record(decision: &Decision, input: &Input) -> Record {
    let mut record = Record::clone(&input.ownership.record);
    for change in &decision.lines {
        match change {
            LineChange::Revoke(removal, _) | LineChange::Release(removal) => record.0.remove(&removal.line.principal),
            LineChange::Retire(_, ours) => record.0.remove(&ours.line.principal),
            LineChange::Forget(principal) => record.0.remove(principal),
            _ => None,
        };
    }
    // A claim that only waits must not forget, over a restart, what its mapping last said.
    for (_, claim) in record.0.iter_mut().filter(|(principal, _)| !decision.keeps_an_admin(principal)) {
        *claim = input.with_last_terms(claim);
    }
    for outcome in decision.outcomes.values() {
        if let MappingOutcome::Owns(Request { mapping, wanted, .. }) = outcome {
            record.0.insert(wanted.principal, input.claim_for(mapping, wanted));
        }
    }
    record
}
