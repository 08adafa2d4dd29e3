//! What the controller knows about AccessEntries beyond the cluster's present state.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::foreign::LastSeen;
use super::known::{KnownEntries, Rejection};
use super::planner::EntryPlan;
use super::unanswered::Unanswered;
use super::withdrawals::Withdrawals;
use crate::access::decide::change::Change;
use crate::access::ownership::record::Principal;
use crate::model::Note;

#[derive(Default)]
pub struct EntryMemory {
    pub last_seen: LastSeen,
    pub unanswered: Unanswered,
    unsaved_withdrawals: Withdrawals,
    rejections: HashMap<Principal, Rejection>,
    rejections_so_far: u64,
    retired: Rc<HashSet<Principal>>,
}

impl EntryMemory {
    pub fn recall<'a>(&self, mut known: KnownEntries<'a>) -> KnownEntries<'a> {
        known.unsaved_withdrawals = self.unsaved_withdrawals.clone();
        known.rejections = self.rejections.clone();
        known.retired = self.retired.clone();
        known
    }

    /// The changes have been written to aws-auth.
    pub fn carried_out(&mut self, changes: &[Change]) {
        for change in changes {
            match change {
                Change::Retire(request, _) => Rc::make_mut(&mut self.retired).insert(request.wanted.principal),
                Change::Restore(request) | Change::Grant(request) if !self.retired.is_empty() => {
                    Rc::make_mut(&mut self.retired).remove(&request.wanted.principal)
                }
                _ => continue,
            };
        }
    }

    /// The plan's writes are about to be made.
    pub fn planned(&mut self, plan: &EntryPlan, known: &KnownEntries) {
        self.unsaved_withdrawals = plan.withdrawals.without(&known.stored_withdrawals);
        let is_written = |principal: &Principal| plan.writes.iter().any(|write| write.principal == *principal);
        let is_waited_for = |principal: &Principal| plan.states.get(principal).is_some_and(|it| it.next.is_some());
        self.rejections.retain(|principal, _| is_waited_for(principal) || is_written(principal));
    }

    pub fn accepted(&mut self, principal: &Principal) {
        self.rejections.remove(principal);
        self.unanswered.forget(principal);
    }

    pub fn rejected(&mut self, principal: Principal, note: Note) {
        self.rejections_so_far += 1;
        self.rejections.insert(principal, Rejection { number: self.rejections_so_far, note });
    }
}
