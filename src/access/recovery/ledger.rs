//! The ledger as it should be. The stored one follows in writes of its own, which no revocation waits for.

use std::collections::VecDeque;
use std::rc::Rc;

use serde_json::Value;

use crate::access::decide::{Claiming, guard};
use crate::access::entries::Freshness;
use crate::access::mapping::Mappings;
use crate::access::ownership::recover::{Recovered, recover};
use crate::access::ownership::{Ledger, Record, StoredLedger, ledger};
use crate::access::snapshot::Snapshot;
use crate::access::step::{Mode, WriteResult};
use crate::model::{Note, Reason};

const MOST_UNANSWERED: usize = 4;

#[derive(Default)]
pub struct LedgerMemory {
    /// None until the first snapshot.
    current: Option<Rc<Ledger>>,
    /// What the ConfigMap said in the last snapshot.
    seen: Option<Rc<Ledger>>,
    /// What our last writes of it said. Any that got no answer may be the one that was stored.
    sent: VecDeque<Rc<Ledger>>,
    /// The intents whose lines may have been written: by an earlier leader, or by a write that got no answer.
    uncertain: Record,
    is_readable: bool,
    is_dry_run: bool,
    /// Why the last write failed.
    failure: Option<Note>,
}

impl LedgerMemory {
    /// The ledger to plan from, with a warning if it has just been lost.
    pub fn observe(&mut self, snapshot: &Snapshot, mappings: &Mappings) -> (Rc<Ledger>, Option<Note>) {
        let stored = snapshot.ledger.body.readable().cloned();
        let is_anothers = stored.is_some() && !self.knows(stored.as_ref());
        let (mut ledger, was_lost) = match self.current.take() {
            Some(current) if !is_anothers => (current, stored.is_none() && self.seen.is_some()),
            _ => {
                let Recovered { ledger, was_lost } = recover(snapshot, mappings);
                self.uncertain = ledger.intents.clone();
                (ledger.into(), was_lost)
            }
        };
        if !self.uncertain.0.is_empty() {
            let ledger = Rc::make_mut(&mut ledger);
            ledger.claim_written(&self.uncertain, snapshot.map());
            self.uncertain.0.retain(|principal, _| ledger.intents.0.contains_key(principal));
        }
        self.is_readable = snapshot.ledger_freshness != Freshness::Unreadable;
        self.see(stored);
        self.current = Some(ledger.clone());
        (ledger, (was_lost && self.is_readable).then(lost))
    }

    pub fn claiming(&self) -> Claiming {
        Claiming { stored: self.seen.clone(), problem: self.problem() }
    }

    pub fn problem(&self) -> Option<Note> {
        let cause = match self.is_readable {
            true => format!("written: {}", self.failure.as_ref()?.message),
            false => "read: see the operator's log".into(),
        };
        let message = format!("no line is added or given more rights while {} cannot be {cause}", ledger::TITLE);
        Some(Note::new(Reason::LedgerUnavailable, message))
    }

    /// All but the guard's part.
    pub fn set(&mut self, mut ledger: Ledger) {
        for (principal, claim) in &self.uncertain.0 {
            ledger.intents.0.entry(*principal).or_insert_with(|| claim.clone());
        }
        let guard = self.current.as_ref().map(|current| current.guard.clone()).unwrap_or_default();
        self.current = Some(Ledger { guard, ..ledger }.into());
    }

    /// What the guard lets through counts from then on, however the write of aws-auth ends.
    pub fn set_guard(&mut self, state: guard::State) {
        if let Some(ledger) = self.current.as_mut().filter(|ledger| ledger.guard != state) {
            Rc::make_mut(ledger).guard = state;
        }
    }

    /// A dry run judges as the guard would, but lets nothing through. So when it ends, its judgements do not count.
    pub fn set_mode(&mut self, mode: Mode) {
        let is_dry_run = mode == Mode::DryRun;
        if std::mem::replace(&mut self.is_dry_run, is_dry_run) && !is_dry_run {
            *self = Self::default();
        }
    }

    /// A write of aws-auth got no answer.
    pub fn lines_may_be_written(&mut self) {
        self.uncertain = self.current.as_ref().map(|ledger| ledger.intents.clone()).unwrap_or_default();
    }

    /// A write of aws-auth was stored, so no earlier one can be any more.
    pub fn lines_are_known(&mut self) {
        self.uncertain.0.clear();
    }

    pub fn is_unsaved(&self, stored: &StoredLedger) -> bool {
        self.is_readable && !self.is_dry_run && self.current.as_ref().is_some_and(|current| !stored.says(current))
    }

    /// None if there is nothing to write, or if `stored` has yet to be planned from.
    pub fn begin_write(&mut self, stored: &StoredLedger) -> Option<Value> {
        if !self.is_unsaved(stored) {
            self.failure = None;
            return None;
        }
        let stored = stored.readable();
        if !self.knows(stored) {
            return None;
        }
        let current = self.current.clone()?;
        self.see(stored.cloned());
        self.sent.retain(|sent| *sent != current);
        self.sent.drain(..self.sent.len().saturating_sub(MOST_UNANSWERED));
        self.sent.push_back(current.clone());
        Some(current.to_fields())
    }

    /// A write names the version that it replaces, so once one of ours shows, the earlier ones cannot be stored.
    fn see(&mut self, stored: Option<Rc<Ledger>>) {
        if let Some(shown) = self.sent.iter().position(|sent| Some(sent) == stored.as_ref()) {
            self.sent.drain(..shown);
        }
        self.seen = stored;
    }

    fn knows(&self, stored: Option<&Rc<Ledger>>) -> bool {
        stored == self.seen.as_ref() || stored.is_some_and(|stored| self.sent.contains(stored))
    }

    pub fn answered(&mut self, result: WriteResult) {
        match result {
            WriteResult::Stored => self.failure = None,
            WriteResult::Stale(_) => {}
            WriteResult::Refused(note) | WriteResult::Failed(note) | WriteResult::NoAnswer(note) => {
                self.failure = Some(note)
            }
        }
    }
}

fn lost() -> Note {
    let message = format!(
        "{} was deleted or damaged, and is written again. Nobody is revoked for that. If the operator was down, \
         the lines of mappings that are gone have become foreign: check them with kubectl gitops access",
        ledger::TITLE
    );
    Note::new(Reason::LedgerLost, message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::ownership::Principal;
    use crate::model::Object;

    #[test]
    fn a_write_of_ours_that_is_stored_late_does_not_undo_what_came_after_it() {
        let noting = |arn| Ledger { on_foreign_lines: [Principal::of_arn(arn)].into(), ..Ledger::default() };
        let (mut memory, mappings) = (LedgerMemory::default(), Mappings::default());
        memory.observe(&Snapshot::default(), &mappings);
        let [first, _] = ["first", "second"].map(|arn| {
            memory.set(noting(arn));
            let fields = memory.begin_write(&StoredLedger::default()).unwrap();
            memory.answered(WriteResult::NoAnswer(lost()));
            fields
        });
        let snapshot = Snapshot { ledger: Object::from_json(first).into(), ..Snapshot::default() };
        assert_eq!(*memory.observe(&snapshot, &mappings).0, noting("second"));
    }
}
