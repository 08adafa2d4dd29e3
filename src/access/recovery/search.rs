//! Finds the steps that make a write fail, by halving, so that all the others can go through.

use std::collections::{HashMap, VecDeque};

use crate::access::ownership::record::{Digest, Principal};
use crate::model::Note;

/// Names one change to aws-auth, from one plan to the next. The more urgent kinds sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Revoke(Principal),
    Update(Principal, Digest),
    Add(Principal, Digest),
    Retire(Principal),
}

impl Step {
    fn urgency(&self) -> u8 {
        match self {
            Self::Revoke(_) => 0,
            Self::Update(..) => 1,
            Self::Add(..) => 2,
            Self::Retire(_) => 3,
        }
    }
}

/// The steps that the next plan must leave out, each with the reason.
pub type Held = HashMap<Step, Note>;

#[derive(Default)]
pub struct Search {
    pub held: Held,
    /// Groups of held steps that have not had their own trial yet, the next one last.
    untried: VecDeque<Vec<Step>>,
    /// Held steps that failed alone.
    failed: Vec<Step>,
}

impl Search {
    pub fn holding(held: Held) -> Self {
        Self { held, ..Self::default() }
    }

    /// `steps` failed together. True if some of them are now to be tried without the others.
    pub fn narrow(&mut self, mut steps: Vec<Step>, note: &Note) -> bool {
        if steps.len() <= 1 {
            self.hold(&steps, note);
            self.failed.extend(steps);
            return false;
        }
        steps.sort_by_key(Step::urgency);
        let most_urgent = steps.partition_point(|step| step.urgency() == steps[0].urgency());
        let later = steps.split_off(if most_urgent < steps.len() { most_urgent } else { steps.len() / 2 });
        self.hold(&later, note);
        self.untried.push_back(later);
        true
    }

    fn hold(&mut self, steps: &[Step], note: &Note) {
        self.held.extend(steps.iter().map(|step| (*step, note.clone())));
    }

    /// Lets the next untried group into the plan. False if there is none.
    pub fn widen(&mut self) -> bool {
        let Some(group) = self.untried.pop_back() else { return false };
        group.iter().for_each(|step| drop(self.held.remove(step)));
        true
    }

    /// Gives the steps that failed another trial, after all that have had none.
    pub fn retry_failed(&mut self) {
        if !self.failed.is_empty() {
            self.untried.push_front(std::mem::take(&mut self.failed));
        }
    }
}
