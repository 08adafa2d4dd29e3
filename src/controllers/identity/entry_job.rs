//! The job that makes one write of an AccessEntry, and reports it.

use std::time::Instant;

use super::announce::Announcer;
use super::{ENTRIES_JOB, Identity};
use crate::access::aws_auth::map::{NAME, NAMESPACE};
use crate::access::entries::write::{Action, Write};
use crate::access::snapshot::Observed;
use crate::runtime::client::Error;
use crate::runtime::reconcile::Job;

impl Identity<'_> {
    /// However it ends, the next plan says what follows.
    pub(super) async fn write_entry(&self, job: &Job<'_>) -> Result<(), Error> {
        let Some(writes) = &self.entry_writes else { return Ok(()) };
        let result = match writes.due(&job.key) {
            Some(pending) => {
                self.before_entry_write(job, &pending.write);
                self.after_entry_write(job, &pending.write, writes.send(&pending).await).await
            }
            None if writes.is_pending(&job.key) => Ok(()),
            None => return Ok(()),
        };
        self.context.queue().add_now(&ENTRIES_JOB.into());
        result
    }

    /// The write may hide what an earlier one did, which no plan has looked for yet.
    fn before_entry_write(&self, job: &Job<'_>, write: &Write) {
        if self.memory.borrow().entries.unanswered.has_any_for(&write.principal) {
            let observed = self.view.observe();
            self.audit_unanswered_entry_writes(&Announcer::new(job, observed.found.as_deref()), &observed);
        }
        self.memory.borrow_mut().entries.unanswered.write_begins(write.principal);
    }

    async fn after_entry_write(&self, job: &Job<'_>, write: &Write, result: Result<(), Error>) -> Result<(), Error> {
        self.memory.borrow_mut().entries.unanswered.write_ends(&write.principal);
        let Err(error) = result else {
            self.memory.borrow_mut().entries.accepted(&write.principal);
            Announcer::new(job, self.view.maps.get(NAMESPACE, NAME).as_deref()).entry_write(write);
            return Ok(());
        };
        if self.dry_run.explains(job, &error).await {
            return Ok(());
        }
        if error.may_hide_success() {
            self.memory.borrow_mut().entries.unanswered.note(write, Instant::now());
        }
        // What is not there yet cannot have changed since it was read: its namespace is missing, or its name is taken.
        let is_in_the_way = matches!(write.action, Action::Create(_)) && matches!(error.code(), Some(404 | 409));
        if let Some(note) = error.refusal().or_else(|| is_in_the_way.then(|| error.as_refusal())) {
            self.memory.borrow_mut().entries.rejected(write.principal, note);
        }
        Err(error)
    }

    pub(super) fn audit_unanswered_entry_writes(&self, announcer: &Announcer, observed: &Observed) {
        let Some(objects) = &observed.entries else { return };
        let confirmed = self.memory.borrow_mut().entries.unanswered.confirm(objects, Instant::now());
        confirmed.iter().for_each(|write| announcer.entry_write(write));
    }
}
