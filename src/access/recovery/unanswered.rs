//! Writes of aws-auth that got no answer, and so may have succeeded. The audit trail reports one as soon
//! as aws-auth shows that it did.

use std::rc::Rc;

use crate::access::aws_auth::{List, Lookup, Map};
use crate::access::decide::{LineChange, Plan, Request};
use crate::access::ownership::{Digest, Principal};
use crate::access::views::Notice;

/// Each holds the lists that it wrote.
const MOST_KEPT: usize = 8;

pub struct Sent {
    pub lists: Vec<Rc<List>>,
    added: Vec<(Principal, Digest)>,
    removed: Vec<(Principal, Digest)>,
    /// What there is to say if it has succeeded.
    pub notices: Vec<Notice>,
}

impl Sent {
    fn of(plan: &Plan, notices: Vec<Notice>) -> Self {
        let mut sent = Self { lists: plan.lists.clone(), added: Vec::new(), removed: Vec::new(), notices };
        for change in &plan.decision.lines {
            match change {
                LineChange::Add(Request { wanted, .. })
                | LineChange::Restore(Request { wanted, .. })
                | LineChange::Replace(Request { wanted, .. }, _) => sent.added.push((wanted.principal, wanted.digest)),
                LineChange::Revoke(_, ours) | LineChange::Retire(_, ours) => {
                    sent.removed.push((ours.line.principal, ours.line.digest))
                }
                LineChange::Adopt(_) | LineChange::Release(_) | LineChange::Forget(_) => {}
            }
        }
        sent
    }

    /// Someone may have edited other lines since.
    fn shows_in(&self, lookup: &Lookup) -> bool {
        let is_whole = |list: &Rc<List>| lookup.map.list(list.key).as_ref().is_ok_and(|found| found.text == list.text);
        let is_there = |(principal, grant): &(Principal, Digest)| {
            lookup.lines_of(principal).iter().any(|located| located.line.digest == *grant)
        };
        let is_readable = self.lists.iter().all(|list| lookup.map.list(list.key).is_ok());
        let has_its_changes = is_readable && self.added.iter().all(is_there) && !self.removed.iter().any(is_there);
        has_its_changes || self.lists.iter().all(is_whole)
    }
}

/// A retry may differ from the write before it, and either may be the one that was stored.
#[derive(Default)]
pub struct UnansweredWrites(Vec<Sent>);

impl UnansweredWrites {
    pub fn note(&mut self, plan: &Plan, notices: Vec<Notice>) {
        if plan.lists.is_empty() {
            return;
        }
        self.0.retain(|earlier| earlier.lists != plan.lists);
        // Only the first to arrive can have been stored, so the earliest stay.
        self.0.truncate(MOST_KEPT - 1);
        self.0.push(Sent::of(plan, notices));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Takes out the write that aws-auth shows. One that shows also shows each that was a part of it.
    pub fn confirm(&mut self, map: &Map) -> Option<Sent> {
        if self.0.is_empty() {
            return None;
        }
        let lookup = Lookup::new(map);
        let shown = self.0.iter().enumerate().filter(|(_, sent)| sent.shows_in(&lookup));
        let (index, _) = shown.max_by_key(|(_, sent)| sent.added.len() + sent.removed.len())?;
        Some(std::mem::take(&mut self.0).swap_remove(index))
    }
}
