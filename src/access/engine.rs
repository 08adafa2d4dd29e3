//! The order of steps: observe, guard, decide, write, remember. The controller, the plugin and the
//! simulation only do what each [`Step`] says, and report what happened.
//!
//! A *pass* is one plan, or several if writes are rejected. The ledger is written between passes: one pass notes
//! that it means to write a line, and the next writes that line once the ledger has stored the note.

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::decide::plan::plan;
use super::decide::{CrdState, Guard, Input, Plan, Verdict, next_ledger};
use super::entries::{EntryMemory, EntryWrite};
use super::mapping::{StoredMapping, stored};
use super::ownership::{Newer, StoredLedger};
use super::recovery::{ChangeId, Contest, Held, LedgerMemory, Refusals, Remembered, UnansweredWrites};
use super::settings::Settings;
use super::snapshot::Snapshot;
use super::step::{Attempt, Look, MapWrite, Mode, Next, Now, PassResult, Step, WriteResult};
use super::views::{LastMap, Notice, audit, others, warnings};
use crate::model::{Note, Outcome};

/// After these, entries no longer wait for a write of aws-auth that is throttled or gets no answer.
const MOST_FAILED_PASSES: u32 = 2;
/// Timers do not follow the clock when that is set, so a distant expiry is looked at now and then.
const LONGEST_TIMER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Engine {
    settings: Rc<Settings>,
    ledger: LedgerMemory,
    remembered: Remembered,
    guard: Guard,
    contest: Contest,
    refusals: Refusals,
    unanswered: UnansweredWrites,
    last_map: LastMap,
    entries: EntryMemory,
    /// The changes of writes that failed in this pass, with no refusal.
    failed: Held,
    has_pass_failed: bool,
    /// In a row, before this one.
    failed_passes: u32,
    /// For the next step.
    notices: Vec<Notice>,
    again_at: Option<Instant>,
}

impl Engine {
    pub fn new(settings: Rc<Settings>) -> Self {
        Self { settings, ..Self::default() }
    }

    /// The ledger has no names, and may not have caught up with what the mapping last said.
    pub fn note_deleted(&mut self, mapping: &StoredMapping) {
        self.remembered.note_deleted(stored::deleted(mapping));
    }

    pub fn begin(&mut self, now: Now) -> Step {
        self.failed_passes = if self.has_pass_failed { self.failed_passes.saturating_add(1) } else { 0 };
        self.has_pass_failed = false;
        self.failed.clear();
        self.refusals.retry_if_due(now.instant);
        self.step(Next::Look)
    }

    /// The snapshot must be of this very moment.
    pub fn look(&mut self, snapshot: Snapshot, mode: Mode, now: Now) -> Step {
        if let Some(newer) = snapshot.too_new() {
            return self.stand_back(&snapshot, newer);
        }
        let mappings = snapshot.all_mappings(&self.settings);
        self.ledger.set_mode(mode);
        let (ledger, loss) = self.ledger.observe(&snapshot, &mappings);
        self.notices.extend(loss.map(Notice::Warning));
        let observed = snapshot.input_with(&self.settings, mappings, ledger, now.time);
        self.audit_others(&snapshot, &observed, now);
        let input = Input {
            crd_state: CrdState::NotLive,
            deleted: self.remembered.recall(&observed.mappings),
            claiming: (mode == Mode::Write).then(|| self.ledger.claiming()),
            repairs_are_paused: self.contest.paused_until(now.instant).is_some(),
            held: self.refusals.held().clone().into_iter().chain(self.failed.clone()).collect(),
            entries: observed.entries.map(|known| self.entries.recall(Rc::unwrap_or_clone(known)).into()),
            ..observed
        };
        let needs_the_crd = input.misses_an_owner() || input.crd.is_empty();
        let look = Look { snapshot, mode, input };
        if needs_the_crd { self.step(Next::CheckCrd(look.into())) } else { self.decide(look, now) }
    }

    pub fn crd_checked(&mut self, look: Look, crd_state: CrdState, now: Now) -> Step {
        self.decide(Look { input: Input { crd_state, ..look.input }, ..look }, now)
    }

    pub fn answered(&mut self, MapWrite { attempt, .. }: MapWrite, result: WriteResult, now: Now) -> Step {
        let changes = attempt.plan.change_ids();
        let has_smaller_plan = !changes.is_empty();
        let entries_have_waited = attempt.plan.entries.is_some() && self.failed_passes >= MOST_FAILED_PASSES;
        self.has_pass_failed |= !matches!(result, WriteResult::Stored);
        if let WriteResult::Failed(_) | WriteResult::NoAnswer(_) = result {
            self.ledger.lines_may_be_written();
            self.unanswered.note(&attempt.plan, audit::of_plan(&attempt.plan, &attempt.snapshot.aws_auth.body));
        }
        match result {
            WriteResult::Stored => return self.written(attempt, now),
            WriteResult::Refused(note) => {
                self.refusals.refused(changes, &note, now.instant);
                self.notices.push(Notice::Standing(note));
            }
            // That is seldom the fault of one line, so only the revocations get a try of their own.
            WriteResult::Failed(note) => {
                let (revocations, others): (Vec<_>, Vec<_>) =
                    changes.iter().partition(|id| matches!(id, ChangeId::Revoke(_)));
                self.leave_out(if others.is_empty() { revocations } else { others }, &note);
                self.notices.push(Notice::Standing(note));
            }
            WriteResult::Stale(note) | WriteResult::NoAnswer(note) if entries_have_waited => {
                self.leave_out(changes, &note)
            }
            WriteResult::Stale(_) | WriteResult::NoAnswer(_) => return self.step(Next::Retry),
        }
        if has_smaller_plan { self.step(Next::Look) } else { self.not_written(attempt, now) }
    }

    /// The fields to write into the ledger, which is `stored` now. None if there are none. A pass must follow either way.
    pub fn begin_ledger_write(&mut self, stored: &StoredLedger) -> Option<Value> {
        self.ledger.begin_write(stored)
    }

    pub fn ledger_answered(&mut self, result: WriteResult) {
        self.ledger.answered(result);
    }

    /// None if the write has to wait for another plan. It may hide what an earlier one did, so that is looked for first.
    pub fn begin_entry_write(
        &mut self,
        write: &EntryWrite,
        snapshot: impl FnOnce() -> Snapshot,
        now: Now,
    ) -> Option<Vec<Notice>> {
        self.entries.begin(write, || snapshot().known_entries(&self.settings), now.instant)
    }

    pub fn entry_answered(&mut self, write: &EntryWrite, result: WriteResult, now: Now) -> Vec<Notice> {
        self.entries.answered(write, result, now.instant)
    }

    /// What our unanswered writes did comes first, so that it is not taken for a stranger's doing.
    fn audit_others(&mut self, snapshot: &Snapshot, input: &Input, now: Now) {
        if let Some(sent) = self.unanswered.confirm(snapshot.map()) {
            self.last_map.include(&sent.lists);
            self.notices.extend(sent.notices);
        }
        let changes = self.last_map.compare(snapshot.map(), &input.ownership.ledger.lines, &input.admins);
        self.notices.extend(others::notices(changes, &snapshot.aws_auth.body, snapshot.map(), input));
        self.notices.extend(self.entries.audit(snapshot, input, now.instant));
    }

    fn stand_back(&mut self, snapshot: &Snapshot, newer: Newer) -> Step {
        let note = warnings::record_too_new(newer);
        let refusal = |object: &Rc<StoredMapping>| (object.clone(), object.unchanged(Outcome::Problem(note.clone())));
        let statuses = Some(snapshot.living().into_iter().map(refusal).collect());
        self.notices.push(Notice::Standing(note));
        self.step(Next::Done(PassResult { statuses, ..PassResult::default() }.into()))
    }

    fn decide(&mut self, Look { snapshot, mode, input }: Look, now: Now) -> Step {
        let (plan, verdict) = self.guarded_plan(input, &snapshot, now);
        self.wake_at(verdict.due);
        let until_expiry = plan.next_expiry().map(|time| time.duration_since(plan.input.now).unsigned_abs());
        self.wake_at(until_expiry.map(|wait| now.instant + wait.min(LONGEST_TIMER)));

        let aws_auth = &snapshot.aws_auth.body;
        let needs_write = plan.needs_write() || aws_auth.record_is_outdated_by(&plan);
        let is_written = mode == Mode::Write && needs_write && (aws_auth.exists || !plan.lists.is_empty());
        let object = is_written.then(|| aws_auth.after(&plan));
        let attempt = Attempt { snapshot, plan, mode, verdict, is_in_force: false };
        match object {
            Some(object) => self.step(Next::Write(MapWrite { object, attempt }.into())),
            None if mode == Mode::DryRun => self.finish(attempt, now),
            None => self.carried_out(attempt, now),
        }
    }

    /// Plans again for as long as the guard lets more through.
    fn guarded_plan(&mut self, input: Input, snapshot: &Snapshot, now: Now) -> (Plan, Verdict) {
        let mut state = input.ownership.ledger.guard.clone();
        loop {
            let plan = plan(input.clone(), snapshot.map(), state.cleared(&self.settings.guard));
            let verdict = self.guard.review(&plan, snapshot.map(), &mut state, now.instant);
            self.notices.extend(verdict.has_begun_to_wait.then_some(Notice::GuardBeginsToWait));
            self.notices.extend(verdict.confirmed.iter().cloned().map(Notice::Done));
            if !state.clears_more_than(&plan) {
                self.ledger.set_guard(state);
                return (plan, verdict);
            }
        }
    }

    fn written(&mut self, attempt: Attempt, now: Now) -> Step {
        self.unanswered.clear();
        self.ledger.lines_are_known();
        self.last_map.include(&attempt.plan.lists);
        if attempt.plan.repairs() {
            self.contest.repaired(now.instant, attempt.snapshot.aws_auth.body.rival());
        }
        self.carried_out(attempt, now)
    }

    /// The plan is in force: it was written, or needed no write.
    fn carried_out(&mut self, attempt: Attempt, now: Now) -> Step {
        let Attempt { snapshot, plan, .. } = &attempt;
        let ledger = next_ledger::after(plan);
        self.notices.extend(audit::of_plan(plan, &snapshot.aws_auth.body));
        let left = warnings::of_left_lines(&plan.input.ownership.ledger, &ledger, &plan.input, snapshot.map());
        self.notices.extend(left.into_iter().map(Notice::Warning));
        self.ledger.set(ledger);
        let has_more_to_try = self.refusals.accepted(now.instant);
        if has_more_to_try {
            return self.step(Next::Look);
        }
        self.finish(Attempt { is_in_force: true, ..attempt }, now)
    }

    fn not_written(&mut self, attempt: Attempt, now: Now) -> Step {
        self.ledger.set(next_ledger::unwritten(&attempt.plan));
        self.finish(attempt, now)
    }

    fn finish(&mut self, mut attempt: Attempt, now: Now) -> Step {
        let map = attempt.map();
        let Attempt { snapshot, plan, mode, verdict, .. } = &mut attempt;
        let is_dry_run = *mode == Mode::DryRun;
        let steady = verdict.holds.iter().filter(|hold| hold.is_steady);
        self.notices.extend(steady.map(|hold| Notice::RevocationsHeld(hold.announcement(&self.settings.guard))));
        let standing = verdict.stale_confirm.clone().into_iter().chain(warnings::standing(plan, &map, is_dry_run));
        let of_writes = [self.refusals.note.clone(), self.contest.warning(now.instant), self.ledger.problem()];
        self.notices.extend(standing.chain(of_writes.into_iter().flatten()).map(Notice::Standing));
        self.notices.extend(warnings::remarks(plan, is_dry_run).into_iter().map(Notice::Remark));
        if let (Some(entries), Some(known), false) = (&mut plan.entries, &plan.input.entries, is_dry_run) {
            self.entries.planned(entries, known);
        }
        self.remembered.keep_owners(&plan.input);
        self.wake_at(self.contest.paused_until(now.instant));
        self.wake_at(self.refusals.retry_at());
        let writes_ledger = self.ledger.is_unsaved(&snapshot.ledger.body);
        self.step(Next::Done(PassResult { writes_ledger, ..attempt.into_result() }.into()))
    }

    fn leave_out(&mut self, changes: Vec<ChangeId>, note: &Note) {
        self.failed.extend(changes.into_iter().map(|id| (id, note.clone())));
    }

    fn wake_at(&mut self, time: Option<Instant>) {
        self.again_at = self.again_at.into_iter().chain(time).min();
    }

    fn step(&mut self, next: Next) -> Step {
        Step { notices: std::mem::take(&mut self.notices), again_at: self.again_at.take(), next }
    }
}
