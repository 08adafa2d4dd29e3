//! The job that drives the engine through one pass, and leaves the other writes to jobs of their own.

use std::time::Instant;

use jiff::Timestamp;

use super::announce::announce;
use super::{Identity, LEDGER_JOB};
use crate::access::aws_auth::{NAME, NAMESPACE};
use crate::access::decide::CrdState;
use crate::access::{MapWrite, Mode, Next, Now, PassResult, Step, WriteResult};
use crate::model::{Object, Reason, Resource};
use crate::runtime::cache::crd::Check;
use crate::runtime::cache::{Phase, worst};
use crate::runtime::client::Error;
use crate::runtime::reconcile::Job;

impl Identity<'_> {
    /// Fails if any write of the pass was not stored.
    pub(super) async fn reconcile_map(&self, job: &Job<'_>) -> Result<(), Error> {
        self.dry_run.leave_if_over(job).await;
        let mut ending = Ok(());
        let mut step = self.engine.borrow_mut().begin(now());
        loop {
            announce(job, &self.view.aws_auth_meta(), &step.notices);
            step.again_at.inspect(|time| job.again_at(*time));
            step = match step.next {
                Next::Look => self.look(),
                Next::CheckCrd(look) => {
                    let state = self.crd_state(job, &look.snapshot.crd).await;
                    self.engine.borrow_mut().crd_checked(*look, state, now())
                }
                Next::Write(write) => match self.write_map(&write).await {
                    Err(error) if self.dry_run.explains(job, &error).await => self.look(),
                    written => {
                        let result = result_of(&written);
                        ending = written.and(ending);
                        self.engine.borrow_mut().answered(*write, result, now())
                    }
                },
                Next::Done(result) => {
                    self.hand_on(*result);
                    return ending;
                }
                Next::Retry => return ending,
            };
        }
    }

    fn look(&self) -> Step {
        let mode = if self.dry_run.is_on() { Mode::DryRun } else { Mode::Write };
        self.engine.borrow_mut().look(self.view.snapshot(), mode, now())
    }

    async fn crd_state(&self, job: &Job<'_>, uid: &str) -> CrdState {
        if worst(&self.view.caches()) != Phase::Synced {
            return CrdState::NotLive;
        }
        match job.check_crd(&self.view.mappings, &Resource::CONFIG_MAP, &self.view.aws_auth_meta()).await {
            Check::Live if self.view.mappings.crd().uid == uid => CrdState::Live,
            Check::Live | Check::NotLive => CrdState::NotLive,
            Check::Unknown { .. } => CrdState::Unknown,
        }
    }

    async fn write_map(&self, MapWrite { object, attempt }: &MapWrite) -> Result<(), Error> {
        // The pass may end with no result.
        self.gauges.held.set(attempt.verdict.held() as i64);
        let Object { meta, body } = &*attempt.snapshot.aws_auth;
        match body.exists {
            true => self.view.maps.replace(meta, object).await?,
            false => self.view.maps.create_by_name(NAMESPACE, NAME, object.clone()).await?,
        };
        tracing::info!(owned = attempt.plan.record.0.len(), "wrote aws-auth");
        Ok(())
    }

    fn hand_on(&self, result: PassResult) {
        self.gauges.set(&result);
        let reasons = result.statuses.iter().flatten().map(|(_, report)| report.outcome.note().reason);
        self.moving.set(reasons.filter(|reason| *reason == Reason::NotSynced).count().max(result.entry_writes.len()));
        self.awaits_ledger.set(result.awaits_ledger);
        if result.writes_ledger {
            self.context.queue().add(&LEDGER_JOB.into());
        }
        self.entry_writes.replace(result.entry_writes, &result.entries);
        if let Some(reports) = result.statuses {
            self.statuses.replace(&self.view.mappings, reports);
        }
    }
}

pub fn now() -> Now {
    Now { time: Timestamp::now(), instant: Instant::now() }
}

pub fn result_of(written: &Result<(), Error>) -> WriteResult {
    let Err(error) = written else { return WriteResult::Stored };
    match (error.refusal(), error.may_hide_success()) {
        (Some(note), false) => WriteResult::Refused(note),
        (Some(note), true) => WriteResult::Failed(note),
        (None, true) => WriteResult::NoAnswer(error.as_failure()),
        (None, false) => WriteResult::Stale(error.as_failure()),
    }
}
