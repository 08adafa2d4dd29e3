//! What the steps of a plan share: the plan so far, and the writes that any of them may need.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::object::Ours;
use super::write::{marking_again, releasing};
use super::{Action, Backend, Effect, EntryState, EntryWrite, KnownEntries, Withdrawals, notes};
use crate::access::decide::{Decision, Input};
use crate::access::ownership::Principal;
use crate::access::views::audit::Kind;
use crate::model::Note;

#[derive(Default)]
pub struct EntryPlan {
    pub backend: Backend,
    /// Nothing can be said about any mapping's entry yet.
    pub is_loading: bool,
    pub writes: Vec<EntryWrite>,
    /// The admins' writes that follow the one in `writes`.
    pub waiting_for_turn: Vec<EntryWrite>,
    /// For each principal that a mapping is to have.
    pub states: HashMap<Principal, EntryState>,
    pub withdrawals: Withdrawals,
    /// Problems that last, and that no mapping's status shows.
    pub standing: Vec<Note>,
    /// How many objects should have gone, and have not.
    pub stuck: usize,
    /// When to plan again, even if nothing changes.
    pub due: Option<Timestamp>,
}

pub(super) struct Planner<'p> {
    pub input: &'p Input,
    pub known: &'p KnownEntries,
    pub decision: &'p Decision,
    /// The guard has not let a new `clusterName` through.
    pub keeps_to_the_old_cluster: bool,
    /// All that are known. Only those that still bar a mapping go into the plan.
    pub withdrawn: Withdrawals,
    /// The principals whose object has had its decision.
    pub handled: HashSet<Principal>,
    /// The writes that wait for the admins' turn, in the order of the mappings.
    pub queue: Vec<Queued>,
    pub plan: EntryPlan,
}

pub(super) struct Queued {
    pub from_chart: bool,
    pub write: EntryWrite,
}

impl Planner<'_> {
    /// Plans a write that is to end the object, or our part in it.
    pub fn remove(&mut self, object: &Ours, write: EntryWrite) {
        if let Some(rejection) = self.known.rejections.get(&write.principal) {
            self.note_stuck(notes::not_deleted(object, &rejection.note));
        }
        self.handled.insert(write.principal);
        self.plan.writes.push(write);
    }

    pub fn release(&mut self, object: &Ours) {
        // Released before its policy is attached, it could override the line for good.
        if object.is_an_unfinished_admin() {
            return self.remove(object, deletion(object, object.effect(Kind::Retire)));
        }
        let mut write = write_to(object, Action::Patch(releasing()), Some(object.effect(Kind::Release)));
        write.warnings.push(notes::released(object));
        self.remove(object, write);
    }

    pub fn note_stuck(&mut self, note: Note) {
        self.plan.stuck += 1;
        self.plan.standing.push(note);
    }

    /// Plans again when `duration` has passed. False if it has already.
    pub fn wait_for(&mut self, since: Timestamp, duration: SignedDuration) -> bool {
        let end = since.saturating_add(duration).unwrap_or(since);
        if self.input.now < end {
            self.plan_again_at(end);
        }
        self.input.now < end
    }

    pub fn plan_again_at(&mut self, time: Timestamp) {
        self.plan.due = Some(self.plan.due.map_or(time, |earlier| earlier.min(time)));
    }
}

/// Sets the deletion policy first if need be, since with any other the entry would stay in AWS.
pub(super) fn deletion(object: &Ours, effect: Effect) -> EntryWrite {
    match object.is_well_marked {
        true => write_to(object, Action::Delete, Some(effect)),
        false => write_to(object, Action::Patch(marking_again(object, object.marks.clone())), None),
    }
}

pub(super) fn write_to(object: &Ours, action: Action, effect: Option<Effect>) -> EntryWrite {
    EntryWrite::new(object.line.principal, &object.name, action, effect)
}
