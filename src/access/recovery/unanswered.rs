//! Writes of aws-auth that got no answer, and so may have succeeded. The audit trail reports one as soon
//! as aws-auth shows that it did.

use std::rc::Rc;

use crate::access::aws_auth::{AwsAuth, List};
use crate::access::decide::Plan;
use crate::access::ownership::Record;
use crate::access::views::Notice;

/// Each holds the lists that it wrote.
const MOST_KEPT: usize = 8;

pub struct Sent {
    pub lists: Vec<Rc<List>>,
    pub record: Rc<Record>,
    changes_the_record: bool,
    /// What there is to say if it has succeeded.
    pub notices: Vec<Notice>,
}

/// A retry may differ from the write before it, and either may be the one that was stored.
#[derive(Default)]
pub struct UnansweredWrites(Vec<Sent>);

impl UnansweredWrites {
    pub fn note(&mut self, plan: &Plan, notices: Vec<Notice>) {
        self.0.retain(|earlier| earlier.record != plan.record || earlier.lists != plan.lists);
        // Only the first to arrive can have been stored, so the earliest stay.
        self.0.truncate(MOST_KEPT - 1);
        let changes_the_record = plan.record != plan.input.ownership.record;
        self.0.push(Sent { lists: plan.lists.clone(), record: plan.record.clone(), changes_the_record, notices });
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Takes out the write that aws-auth shows. Only we write the record, so a new one shows a write even if
    /// someone has edited the lists since.
    pub fn confirm(&mut self, AwsAuth { map, record, .. }: &AwsAuth) -> Option<Sent> {
        let is_there = |list: &Rc<List>| map.list(list.key).as_ref().is_ok_and(|found| found.text == list.text);
        let has_its_record =
            |sent: &Sent| record.as_ref().map_or(sent.record.0.is_empty(), |found| *found == sent.record);
        let whole = self.0.iter().position(|sent| has_its_record(sent) && sent.lists.iter().all(is_there));
        let edited =
            || self.0.iter().position(|sent| record.is_ok() && has_its_record(sent) && sent.changes_the_record);
        let index = whole.or_else(edited)?;
        Some(std::mem::take(&mut self.0).swap_remove(index))
    }
}
