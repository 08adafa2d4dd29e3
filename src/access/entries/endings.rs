//! The objects that no mapping is to have: revoked, released, on their way out, or waiting.

use std::cell::LazyCell;

use jiff::SignedDuration;

use super::marks::{Holder, Marks};
use super::object::Ours;
use super::planner::{Planner, deletion, write_to};
use super::write::marking_again;
use super::{Action, notes};
use crate::access::aws_auth::{Line, Map};
use crate::access::decide::EntryGoal;
use crate::access::views::Remaining;
use crate::access::views::audit::Kind;

const LONGEST_DELETION: SignedDuration = SignedDuration::from_secs(30);

impl Planner<'_> {
    pub fn revoke_and_release(&mut self, map: &Map) {
        let remaining = LazyCell::new(|| Remaining::new(self.input, map));
        for (principal, goal) in &self.decision.entries {
            match (goal, self.known.living(principal)) {
                (EntryGoal::Absent(_), Some(object)) => self.revoke(object, &remaining),
                (EntryGoal::Released, Some(object)) => self.release(object),
                _ => {}
            }
        }
    }

    fn revoke(&mut self, object: &Ours, remaining: &Remaining) {
        let Line { arn, principal, .. } = &object.line;
        let mut write = deletion(object, object.effect(Kind::Revoke));
        if write.action == Action::Delete {
            let by_line = remaining.has_line(principal).then(|| notes::line_remains(arn));
            write.warnings.extend(by_line.or_else(|| remaining.beside_our_entry(arn)));
            write.warnings.extend(object.may_leave_its_entry().then(|| notes::not_managed(arn)));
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
    pub fn keep_last_terms(&mut self, object: &Ours) {
        let claim = &object.claim;
        let is_kept = self.decision.keeps_an_admin(&object.line.principal);
        let next = if is_kept { claim.clone() } else { self.input.with_last_terms(claim) };
        if next != *claim || !object.is_well_marked {
            let holder = Holder::new(object.marks.holder.mapping.clone(), &next);
            let marks = Marks { holder, ..object.marks.clone() };
            self.plan.writes.push(write_to(object, Action::Patch(marking_again(object, marks)), None));
        }
    }
}
