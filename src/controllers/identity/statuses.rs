//! The statuses that the last plan left to write. Each is a job of its own, so that the next plan,
//! and with it the next revocation, waits for none of them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::access::mapping::{MappingBody as Body, MappingFields, StoredMapping};
use crate::model::{Key, Report};
use crate::runtime::cache::{Cache, Change};
use crate::runtime::client::Error;
use crate::runtime::reconcile::{Job, Queue};

struct Pending {
    /// The mapping as it was planned.
    object: Rc<StoredMapping>,
    report: Report<MappingFields>,
}

impl Pending {
    fn is_same_as(&self, other: &Self) -> bool {
        self.object.meta.resource_version == other.object.meta.resource_version && self.report == other.report
    }
}

pub struct Statuses {
    queue: Queue,
    pending: RefCell<HashMap<Key, Rc<Pending>>>,
}

impl Statuses {
    pub fn new(queue: Queue) -> Self {
        Self { queue, pending: RefCell::default() }
    }

    /// Takes a new plan's reports in place of the last one's.
    pub fn replace(&self, mappings: &Cache<Body>, reports: Vec<(Rc<StoredMapping>, Report<MappingFields>)>) {
        let earlier = self.pending.take();
        for (planned, report) in reports {
            // A status may have been written since the plan began. An edit leads to another plan.
            let Some(object) = mappings.get("", &planned.meta.name) else { continue };
            let is_as_planned =
                object.meta.uid == planned.meta.uid && object.meta.generation == planned.meta.generation;
            if !is_as_planned || object.body.status.shows(&report, object.meta.generation) {
                continue;
            }
            let key = object.meta.key();
            match earlier.get(&key) {
                Some(earlier) if earlier.report == report => self.queue.add(&key),
                _ => self.queue.add_now(&key),
            }
            self.pending.borrow_mut().insert(key, Rc::new(Pending { object, report }));
        }
    }

    /// Whether the change is the status that we are writing.
    pub fn expects(&self, change: &Change<Body>) -> bool {
        let pending = self.pending.borrow();
        let both = pending.get(change.key).zip(change.new);
        both.is_some_and(|(pending, new)| new.body.status.shows(&pending.report, new.meta.generation))
    }

    pub async fn write(&self, job: &Job<'_>, mappings: &Cache<Body>) -> Result<(), Error> {
        let Some(pending) = self.pending.borrow().get(&job.key).cloned() else { return Ok(()) };
        job.report(mappings, &pending.object, &pending.report).await?;
        let mut all = self.pending.borrow_mut();
        if all.get(&job.key).is_some_and(|latest| latest.is_same_as(&pending)) {
            all.remove(&job.key);
        }
        Ok(())
    }
}
