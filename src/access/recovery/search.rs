//! Finds the changes that make a write fail, by halving, so that all the others can go through.

use std::collections::{HashMap, VecDeque};

use crate::access::ownership::{Digest, Principal};
use crate::model::Note;

/// Names one change to aws-auth, from one plan to the next. The more urgent kinds sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChangeId {
    Revoke(Principal),
    Update(Principal, Digest),
    Add(Principal, Digest),
    Retire(Principal),
}

impl ChangeId {
    fn urgency(&self) -> u8 {
        match self {
            Self::Revoke(_) => 0,
            Self::Update(..) => 1,
            Self::Add(..) => 2,
            Self::Retire(_) => 3,
        }
    }
}

/// The changes that the next plan must leave out, each with the reason.
pub type Held = HashMap<ChangeId, Note>;

#[derive(Default)]
pub struct Search {
    pub held: Held,
    /// Groups of held changes that have not had their own trial yet, the next one last.
    untried: VecDeque<Vec<ChangeId>>,
    /// Held changes that failed alone.
    failed: Vec<ChangeId>,
}

impl Search {
    pub fn holding(held: Held) -> Self {
        Self { held, ..Self::default() }
    }

    /// `changes` failed together. True if some of them are now to be tried without the others.
    pub fn narrow(&mut self, mut changes: Vec<ChangeId>, note: &Note) -> bool {
        if changes.len() <= 1 {
            self.hold(&changes, note);
            self.failed.extend(changes);
            return false;
        }
        changes.sort_by_key(ChangeId::urgency);
        let most_urgent = changes.partition_point(|change| change.urgency() == changes[0].urgency());
        let later = changes.split_off(if most_urgent < changes.len() { most_urgent } else { changes.len() / 2 });
        self.hold(&later, note);
        self.untried.push_back(later);
        true
    }

    fn hold(&mut self, changes: &[ChangeId], note: &Note) {
        self.held.extend(changes.iter().map(|change| (*change, note.clone())));
    }

    /// Lets the next untried group into the plan. False if there is none.
    pub fn widen(&mut self) -> bool {
        let Some(group) = self.untried.pop_back() else { return false };
        group.iter().for_each(|change| drop(self.held.remove(change)));
        true
    }

    /// Gives the changes that failed another trial, after all that have had none.
    pub fn retry_failed(&mut self) {
        if !self.failed.is_empty() {
            self.untried.push_front(std::mem::take(&mut self.failed));
        }
    }
}
