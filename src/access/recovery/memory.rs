//! What the controller knows beyond the cluster's present state. It is lost on a restart, at no
//! cost to anyone's access.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::Instant;

use super::contest::Contest;
use super::refusals::Refusals;
use super::search::{Held, Step};
use crate::access::aws_auth::list::List;
use crate::access::aws_auth::map::Map;
use crate::access::decide::guard::Guard;
use crate::access::decide::input::{Deleted, Input, Ownership};
use crate::access::decide::plan::Plan;
use crate::access::entries::known::Freshness;
use crate::access::entries::memory::EntryMemory;
use crate::access::mapping::Mapping;
use crate::access::ownership::record::{Digest, Record, owner_digest};
use crate::access::views::audit::{self, AuditLine, ForeignChange, LastMap};
use crate::access::views::warnings;
use crate::model::{Note, Reason};

/// What there is to say about a write that has succeeded.
#[derive(Default)]
pub struct Report {
    pub lines: Vec<AuditLine>,
    pub uncovered: Vec<ForeignChange>,
    pub warnings: Vec<Note>,
}

/// A write that got no answer, and so may have succeeded.
struct Unanswered {
    lists: Vec<Rc<List>>,
    record: Rc<Record>,
    report: Report,
}

#[derive(Default)]
pub struct Memory {
    /// The record as it last stood, in case the annotation is stripped.
    last_written: Rc<Record>,
    deleted: Rc<HashMap<Digest, Deleted>>,
    contest: Contest,
    refusals: Refusals,
    /// The steps of writes that failed in this pass, with no refusal.
    failed: Held,
    seen: LastMap,
    unanswered: Option<Unanswered>,
    pub guard: Guard,
    pub entries: EntryMemory,
}

impl Memory {
    /// A pass is one plan, or several if writes are rejected.
    pub fn begin_pass(&mut self, now: Instant) {
        self.failed.clear();
        self.refusals.retry_if_due(now);
    }

    pub fn note_deleted(&mut self, deleted: Deleted) {
        Rc::make_mut(&mut self.deleted).insert(owner_digest(false, &deleted.name), deleted);
    }

    /// `stored` is the record on aws-auth, and `from_status` rebuilds it from the mappings.
    pub fn ownership(&self, stored: Option<Rc<Record>>, from_status: impl FnOnce() -> Record) -> Ownership {
        let is_rebuilt = stored.is_none();
        let record = stored.unwrap_or_else(|| {
            let mut record = from_status();
            record.0.extend(self.last_written.0.clone());
            record.into()
        });
        Ownership { record, is_rebuilt, last_written: self.last_written.clone() }
    }

    /// The parts of the planner's input that come from memory, with the others at their defaults.
    pub fn input<'a>(&mut self, mappings: &'a [Mapping<'a>], now: Instant) -> Input<'a> {
        if !self.deleted.is_empty() {
            let deleted = Rc::make_mut(&mut self.deleted);
            mappings.iter().for_each(|mapping| drop(deleted.remove(&mapping.owner)));
        }
        let held = self.refusals.held().iter().chain(&self.failed);
        Input {
            mappings,
            deleted: self.deleted.clone(),
            repairs_are_paused: self.contest.paused_until(now).is_some(),
            held: held.map(|(step, note)| (*step, note.clone())).collect(),
            ..Input::default()
        }
    }

    /// The report of a write that got no answer, if aws-auth shows that it did succeed.
    pub fn confirm(&mut self, map: &Map, record: &Record) -> Option<Report> {
        let is_there = |list: &Rc<List>| map.list(list.key).as_ref().is_ok_and(|found| found.text == list.text);
        let write = self.unanswered.take_if(|write| *write.record == *record && write.lists.iter().all(is_there))?;
        self.seen.include(&write.lists);
        self.last_written = write.record;
        Some(write.report)
    }

    /// What others have changed since the last call. They may have changed the record too, so what
    /// is ours is judged by the one that we wrote.
    pub fn foreign_changes(&mut self, map: &Map) -> Vec<ForeignChange> {
        self.seen.compare(map, &self.last_written)
    }

    /// In a dry run, stands in for [`Self::carried_out`].
    pub fn previewed(&mut self, input: &Input) {
        self.guard.forget_cleared();
        self.last_written = input.ownership.record.clone();
        self.forget_deleted(&input.ownership.record, input);
    }

    /// The plan is in force: it was written, or needed no write. `rival` is the other field manager
    /// that wrote last.
    pub fn carried_out(&mut self, plan: &Plan, input: &Input, rival: &str, now: Instant) -> Report {
        if plan.needs_write(input) {
            self.unanswered = None;
            self.seen.include(&plan.lists);
            self.entries.carried_out(&plan.changes);
            if plan.repairs(input) {
                self.contest.repaired(now, rival);
            }
        }
        self.last_written = plan.record.clone();
        // A rival may have put back an older record, and a paused repair must stay a repair.
        for principal in plan.contested() {
            if let Some(claim) = input.ownership.last_written.0.get(&principal) {
                Rc::make_mut(&mut self.last_written).0.insert(principal, claim.clone());
            }
        }
        self.forget_deleted(&plan.record, input);
        report(plan, input)
    }

    /// Keeps only the deleted mappings that still own an entry.
    fn forget_deleted(&mut self, record: &Record, input: &Input) {
        let may_miss_entries = input.entries.as_ref().is_some_and(|seen| seen.freshness == Freshness::Loading);
        if !self.deleted.is_empty() && !may_miss_entries {
            let claims = record.0.iter().chain(input.claims_to_entries());
            let owners: HashSet<_> = claims.map(|(_, claim)| claim.owner).collect();
            Rc::make_mut(&mut self.deleted).retain(|owner, _| owners.contains(owner));
        }
    }

    pub fn unanswered(&mut self, plan: &Plan, input: &Input) {
        let report = report(plan, input);
        self.unanswered = Some(Unanswered { lists: plan.lists.clone(), record: plan.record.clone(), report });
    }

    /// Continues if changes that were put off should be tried at once.
    pub fn after_success(&mut self, now: Instant) -> ControlFlow<()> {
        continue_if(self.refusals.accepted(now))
    }

    /// The server refused the plan. Continues with a smaller one, unless there was no step to leave out.
    pub fn after_refusal(&mut self, plan: &Plan, note: &Note, now: Instant) -> ControlFlow<()> {
        let steps = plan.steps();
        let has_steps = !steps.is_empty();
        self.refusals.refused(steps, note, now);
        continue_if(has_steps)
    }

    /// The server, or a webhook that it calls, is in trouble. That is seldom the fault of one
    /// entry, so only the revocations get a try of their own.
    pub fn after_failure(&mut self, plan: &Plan, note: &Note) -> ControlFlow<()> {
        let steps = plan.steps();
        let (revocations, others): (Vec<_>, Vec<_>) = steps.iter().partition(|step| matches!(step, Step::Revoke(_)));
        let left_out = if others.is_empty() { revocations } else { others };
        self.failed.extend(left_out.into_iter().map(|step: Step| (step, note.clone())));
        continue_if(!steps.is_empty())
    }

    /// aws-auth cannot be written at all. Continues with a plan that leaves it alone.
    pub fn hold_all(&mut self, plan: &Plan, note: &Note) -> ControlFlow<()> {
        let steps = plan.steps();
        self.failed.extend(steps.iter().map(|step| (*step, note.clone())));
        continue_if(!steps.is_empty())
    }

    /// When a pause ends, or refused changes are due for another try.
    pub fn next_due(&self, now: Instant) -> Option<Instant> {
        self.contest.paused_until(now).into_iter().chain(self.refusals.retry_at()).min()
    }

    /// The problems that last: refused changes, and a fight over our entries.
    pub fn warnings(&self, now: Instant) -> Vec<Note> {
        self.refusals.note.clone().into_iter().chain(self.contest_warning(now)).collect()
    }

    fn contest_warning(&self, now: Instant) -> Option<Note> {
        self.contest.paused_until(now)?;
        let rival = &self.contest.rival;
        let message = format!(
            "our entries were reverted five times in a minute, last by the field manager {rival:?}; \
             repairs are slowed until it stops"
        );
        Some(Note::new(Reason::Contested, message))
    }
}

fn continue_if(condition: bool) -> ControlFlow<()> {
    if condition { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}

fn report(plan: &Plan, input: &Input) -> Report {
    Report {
        lines: audit::our_changes(plan, input),
        uncovered: audit::uncovered(plan),
        warnings: warnings::after_writing(plan),
    }
}
