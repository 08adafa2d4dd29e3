//! The objects that no mapping is to have: revoked, released, on their way out, or waiting.

use std::collections::HashSet;

use jiff::SignedDuration;

use super::marks::{Holder, Marks};
use super::object::Ours;
use super::planner::{Planner, deletion, effect_on, write_to};
use super::write::marking;
use super::{Action, notes};
use crate::access::aws_auth::Map;
use crate::access::decide::{Decision, EntryGoal, LineChange};
use crate::access::views::audit::Kind;

const LONGEST_DELETION: SignedDuration = SignedDuration::from_secs(30);

impl Planner<'_> {
    pub fn revoke_and_release(&mut self, decision: &Decision, map: &Map) {
        let known = self.known;
        let with_lines: HashSet<_> =
            map.readable().flat_map(|list| list.lines()).map(|(_, line)| line.principal).collect();
        for (principal, goal) in &decision.entries {
            match (goal, known.living(principal)) {
                (EntryGoal::Absent(_), Some(object)) => self.revoke(object, with_lines.contains(principal)),
                (EntryGoal::Released, Some(object)) => self.release(object),
                _ => {}
            }
        }
        for change in &decision.lines {
            if let LineChange::Revoke(removal, _) = change {
                let foreign = known.foreign.get(&removal.line.principal);
                self.plan.after_writing.extend(foreign.map(|object| notes::entry_remains(object)));
            }
        }
    }

    fn revoke(&mut self, object: &Ours, has_line: bool) {
        let mut write = deletion(object, effect_on(object, Kind::Revoke));
        if write.action == Action::Delete {
            let is_unmanaged = !object.has_finalizer && (object.marks.established || object.ack.is_terminal);
            write.warnings.extend(has_line.then(|| notes::line_remains(&object.line.arn)));
            write.warnings.extend(is_unmanaged.then(|| notes::not_managed(&object.line.arn)));
        }
        self.remove(object, write);
    }

    pub fn look_after_the_rest(&mut self) {
        for (principal, object) in &self.known.ours {
            if let Some(deleted_at) = object.deleted_at {
                // The error of one that was never synced may be from before its deletion.
                let has_failed = object.ack.has_failed && object.marks.established;
                if has_failed || !self.wait_for(deleted_at, LONGEST_DELETION) {
                    self.note_stuck(notes::stuck(object));
                }
            } else if !self.handled.contains(principal) {
                self.keep_last_terms(object);
            }
        }
    }

    /// An object that only waits must not forget, over a restart, what its mapping last said.
    fn keep_last_terms(&mut self, object: &Ours) {
        let claim = &object.claim;
        let next = self.input.with_last_terms(&object.line.principal, claim);
        if next != *claim || !object.is_well_marked {
            let holder = Holder::new(object.marks.holder.mapping.clone(), &next);
            let marks = Marks { holder, ..object.marks.clone() };
            self.plan.writes.push(write_to(object, Action::Patch(marking(&marks)), None));
        }
    }
}
