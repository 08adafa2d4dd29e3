//! What is known about entries beyond the cluster's present state.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use super::foreign::{Changes, LastSeen};
use super::known::Rejection;
use super::unanswered::Unanswered;
use super::{EntryPlan, EntryWrite, KnownEntries, Withdrawals};
use crate::access::decide::Input;
use crate::access::ownership::Principal;
use crate::access::snapshot::Snapshot;
use crate::access::step::WriteResult;
use crate::access::views::others::{self, ForeignChange};
use crate::access::views::{Notice, audit};
use crate::rbac::AdminNames;

/// Only one admin's write may come between two plans.
#[derive(Clone, Copy, Default, PartialEq)]
enum AdminTurn {
    #[default]
    Free,
    Taken,
    /// The write has ended, and no snapshot has been taken since.
    Ended,
    /// A snapshot shows the write, and its plan has yet to replace the old one.
    Replanning,
}

#[derive(Default)]
pub struct EntryMemory {
    last_seen: LastSeen,
    unanswered: Unanswered,
    unsaved_withdrawals: Withdrawals,
    rejections: HashMap<Principal, Rejection>,
    rejections_so_far: u64,
    turn: AdminTurn,
    /// As of the last snapshot.
    admins: Rc<AdminNames>,
}

impl EntryMemory {
    /// `known` is from a snapshot of this very moment.
    pub fn recall(&mut self, known: KnownEntries) -> KnownEntries {
        if self.turn == AdminTurn::Ended {
            self.turn = AdminTurn::Replanning;
        }
        KnownEntries {
            unsaved_withdrawals: self.unsaved_withdrawals.clone(),
            rejections: self.rejections.clone(),
            ..known
        }
    }

    /// Our unanswered writes that have succeeded, the entries that have ended, and what others have changed.
    pub fn audit(&mut self, snapshot: &Snapshot, input: &Input, now: Instant) -> Vec<Notice> {
        self.admins = input.admins.clone();
        let mut notices = input.entries.as_ref().map(|known| self.confirm(known, now)).unwrap_or_default();
        let Changes { by_others, gone } = self.last_seen.compare(&snapshot.entries, snapshot.freshness);
        notices.extend(audit::of_gone_entries(&gone, input, snapshot.map()));
        let changes = by_others.iter().filter_map(|it| ForeignChange::of_entry(it, &input.admins)).collect();
        notices.extend(others::notices(changes, &snapshot.aws_auth.body, snapshot.map(), input));
        notices
    }

    fn confirm(&mut self, known: &KnownEntries, now: Instant) -> Vec<Notice> {
        self.unanswered
            .confirm(known, now)
            .iter()
            .flat_map(|write| audit::of_entry_write(write, &self.admins))
            .collect()
    }

    /// The plan's writes are about to be made. It gives no turn if it may have missed an admin's write.
    pub fn planned(&mut self, plan: &mut EntryPlan, known: &KnownEntries) {
        self.unsaved_withdrawals = plan.withdrawals.without(&known.stored_withdrawals);
        let written: HashSet<_> = plan.writes.iter().map(|write| write.principal).collect();
        let is_waited_for = |principal: &Principal| plan.states.get(principal).is_some_and(|it| it.next.is_some());
        self.rejections.retain(|principal, _| is_waited_for(principal) || written.contains(principal));
        match self.turn {
            AdminTurn::Free | AdminTurn::Replanning => self.turn = AdminTurn::Free,
            AdminTurn::Taken | AdminTurn::Ended => plan.writes.retain(|write| !write.takes_the_turn),
        }
    }

    /// None if it is not the write's turn.
    pub fn begin(
        &mut self,
        write: &EntryWrite,
        known: impl FnOnce() -> KnownEntries,
        now: Instant,
    ) -> Option<Vec<Notice>> {
        match (write.takes_the_turn, self.turn) {
            (true, AdminTurn::Free) => self.turn = AdminTurn::Taken,
            (true, _) => return None,
            (false, _) => {}
        }
        let known = self.unanswered.has_any_for(&write.principal).then(known);
        let notices = known.map(|known| self.confirm(&known, now)).unwrap_or_default();
        self.unanswered.write_begins(write.principal);
        Some(notices)
    }

    pub fn answered(&mut self, write: &EntryWrite, result: WriteResult, now: Instant) -> Vec<Notice> {
        if write.takes_the_turn {
            self.turn = AdminTurn::Ended;
        }
        self.unanswered.write_ends(&write.principal);
        if let WriteResult::Failed(_) | WriteResult::NoAnswer(_) = result {
            self.unanswered.note(write, now);
        }
        match result {
            WriteResult::Stored => {
                self.rejections.remove(&write.principal);
                self.unanswered.forget(&write.principal);
                return audit::of_entry_write(write, &self.admins);
            }
            WriteResult::Refused(note) | WriteResult::Failed(note) => {
                self.rejections_so_far += 1;
                self.rejections.insert(write.principal, Rejection { number: self.rejections_so_far, note });
            }
            WriteResult::Stale(_) | WriteResult::NoAnswer(_) => {}
        }
        Vec::new()
    }
}
