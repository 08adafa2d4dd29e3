//! The job that writes the ledger. It is not the job for aws-auth, so that a write which hangs delays no revocation.

use super::map_job::result_of;
use super::{Identity, MAP_JOB, PAUSE_JOB};
use crate::access::aws_auth::NAMESPACE;
use crate::access::ownership::ledger;
use crate::runtime::client::Error;
use crate::runtime::reconcile::Job;

impl Identity<'_> {
    pub(super) async fn write_ledger(&self, job: &Job<'_>) -> Result<(), Error> {
        let result = self.send_ledger(job).await;
        let next = if self.awaits_ledger.get() { MAP_JOB } else { PAUSE_JOB };
        self.context.queue().add_now(&next.into());
        result
    }

    async fn send_ledger(&self, job: &Job<'_>) -> Result<(), Error> {
        let stored = self.view.stored_ledger();
        let Some(fields) = self.engine.borrow_mut().begin_ledger_write(&stored.body) else { return Ok(()) };
        let cache = &self.view.ledger.cache;
        let written = match stored.body.exists() {
            true => cache.merge(&stored.meta, fields).await.map(drop),
            false => cache.create_by_name(NAMESPACE, ledger::NAME, fields).await.map(drop),
        };
        if let Err(error) = &written
            && self.dry_run.explains(job, error).await
        {
            return Ok(());
        }
        self.engine.borrow_mut().ledger_answered(result_of(&written));
        written
    }
}
