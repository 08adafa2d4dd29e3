//! The job that makes one write of an AccessEntry, and reports it.

use super::announce::announce;
use super::entry_writes::{EntryWrites, Pending};
use super::map_job::{now, result_of};
use super::{Identity, MAP_JOB, PAUSE_JOB};
use crate::access::WriteResult;
use crate::access::entries::Action;
use crate::runtime::client::Error;
use crate::runtime::reconcile::Job;

impl Identity<'_> {
    /// However it ends, the next plan says what follows.
    pub(super) async fn write_entry(&self, job: &Job<'_>) -> Result<(), Error> {
        let writes = &self.entry_writes;
        let Some(pending) = writes.take_up(&job.key) else { return Ok(()) };
        let is_as_planned = writes.is_as_planned(&pending);
        let result = if is_as_planned { self.send(job, writes, &pending).await } else { Ok(()) };
        let is_overdue = pending.write.revokes() && (!is_as_planned || result.is_err());
        self.context.queue().add_now(&if is_overdue { MAP_JOB } else { PAUSE_JOB }.into());
        result
    }

    async fn send(&self, job: &Job<'_>, writes: &EntryWrites<'_>, pending: &Pending) -> Result<(), Error> {
        let write = &pending.write;
        let begun = self.engine.borrow_mut().begin_entry_write(write, || self.view.snapshot(), now());
        let Some(notices) = begun else { return Ok(()) };
        announce(job, &self.view.aws_auth_meta(), &notices);
        let (result, ending) = match writes.send(pending).await {
            Err(error) if self.dry_run.explains(job, &error).await => (WriteResult::Stale(error.as_failure()), Ok(())),
            // What is not there yet cannot have changed since it was read: its namespace is missing, or its name is taken.
            Err(error) if matches!((&write.action, error.code()), (Action::Create(_), Some(404 | 409))) => {
                (WriteResult::Refused(error.as_refusal()), Err(error))
            }
            written => (result_of(&written), written),
        };
        let notices = self.engine.borrow_mut().entry_answered(write, result, now());
        announce(job, &self.view.aws_auth_meta(), &notices);
        ending
    }
}
