//! The job that plans all mappings together, writes aws-auth, and leaves the other writes to jobs of their own.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Identity;
use super::announce::Announcer;
use super::entry_writes::EntryWrites;
use crate::access::aws_auth::config_map as map;
use crate::access::aws_auth::config_map::ConfigMap;
use crate::access::aws_auth::map::{Map, NAME, NAMESPACE};
use crate::access::decide::guard;
use crate::access::decide::input::{CrdState, Input};
use crate::access::decide::plan::{Plan, plan};
use crate::access::entries::withdrawals;
use crate::access::mapping::stored::StoredMapping;
use crate::access::ownership::record::Newer;
use crate::access::snapshot::Observed;
use crate::access::views::status::Preview;
use crate::access::views::{report, warnings};
use crate::model::{Object, Outcome, Resource};
use crate::runtime::cache::crd::Check;
use crate::runtime::cache::{Phase, worst};
use crate::runtime::client::{Error, Retry};
use crate::runtime::reconcile::Job;

/// After these, the AccessEntries no longer wait for a write of aws-auth that is throttled or gets no answer.
const MOST_FAILED_PASSES: u32 = 2;
/// Timers do not follow the clock when that is set, so a distant expiry is looked at now and then.
const LONGEST_TIMER: Duration = Duration::from_secs(60);

/// How one plan ended.
struct Attempt {
    /// The server answered its write with an error.
    rejection: Option<Error>,
    next: ControlFlow<()>,
}

impl Identity<'_> {
    /// Plans and writes, and after a rejected write does so again with a part of the changes.
    pub(super) async fn reconcile_map(&self, job: &Job<'_>) -> Result<(), Error> {
        self.dry_run.leave_if_over(job).await;
        self.memory.borrow_mut().begin_pass(Instant::now());
        let mut rejection = None;
        loop {
            let attempt = self.attempt(job).await?;
            rejection = attempt.rejection.or(rejection);
            if attempt.next.is_break() {
                break;
            }
        }
        if let Some(due) = self.memory.borrow().next_due(Instant::now()) {
            job.again_at(due);
        }
        rejection.map_or(Ok(()), Err)
    }

    async fn attempt(&self, job: &Job<'_>) -> Result<Attempt, Error> {
        let observed = self.view.observe();
        let turn = self.entry_writes.as_ref().map_or(0, EntryWrites::turn);
        let objects = observed.living();
        let announcer = Announcer::new(job, observed.found.as_deref());
        self.audit_unanswered_entry_writes(&announcer, &observed);
        self.audit_others(&announcer, &observed);
        if let Some(newer) = observed.newer_record {
            self.stand_back(&announcer, &objects, newer);
            return Ok(Attempt { rejection: None, next: ControlFlow::Break(()) });
        }
        let mappings = self.view.observer.all_mappings(&objects);
        let now = Timestamp::now();
        let mut input = self.view.observer.input(&observed, &objects, &mappings, &mut self.memory.borrow_mut(), now);
        if input.misses_an_owner() || input.crd.is_empty() {
            input.crd_state = self.crd_state(job, &announcer, &input.crd).await;
        }
        let verdict = self.ask_guard(job, &mut input, &observed.map);
        let plan = plan(&input, &observed.map);
        if let Some(time) = plan.next_expiry(&input) {
            job.again_at(Instant::now() + time.duration_since(input.now).unsigned_abs().min(LONGEST_TIMER));
        }

        let attempt = self.carry_out(job, &announcer, &plan, &input, &observed).await?;
        if attempt.next.is_break() {
            let is_in_force = attempt.rejection.is_none() && !self.dry_run.is_on();
            let map = observed.map.with(if is_in_force { &plan.lists } else { &[] });
            self.gauges.set(&map, if is_in_force { &plan.record } else { &input.ownership.record });
            announcer.guard(&verdict);
            self.announce(&announcer, &plan, &map);
            self.queue_entry_writes(&plan, &input, &observed, turn);
            self.queue_statuses(&plan, &objects);
        }
        Ok(attempt)
    }

    fn ask_guard(&self, job: &Job<'_>, input: &mut Input, map: &Map) -> guard::Verdict {
        let settings = self.view.observer.flags.guard();
        let verdict = self.memory.borrow_mut().guard.review(&settings, input, map, Instant::now());
        self.gauges.held.set(verdict.held as i64);
        if verdict.has_begun_to_wait {
            tracing::info!("revocations wait for identity.revocationGuard.settle");
        }
        if let Some(due) = verdict.due {
            job.again_at(due);
        }
        verdict
    }

    async fn crd_state(&self, job: &Job<'_>, announcer: &Announcer<'_>, uid: &str) -> CrdState {
        if worst(&self.view.caches()) != Phase::Synced {
            return CrdState::NotLive;
        }
        match job.check_crd(&self.view.mappings, &Resource::CONFIG_MAP, &announcer.about).await {
            Check::Live if self.view.mappings.crd().uid == uid => CrdState::Live,
            Check::Live | Check::NotLive => CrdState::NotLive,
            Check::Unknown { .. } => CrdState::Unknown,
        }
    }

    fn audit_others(&self, announcer: &Announcer, observed: &Observed) {
        let mut memory = self.memory.borrow_mut();
        if let Some(report) = memory.confirm(&observed.map, &observed.record.clone().unwrap_or_default()) {
            announcer.our_write(&report);
        }
        memory.foreign_changes(&observed.map).iter().for_each(|change| announcer.foreign_change(change));
        let Some(objects) = &observed.entries else { return };
        for difference in memory.entries.last_seen.compare(objects) {
            announcer.foreign_entry_change(&difference);
        }
    }

    /// Fails if the write got no answer, or was made from an old version.
    async fn carry_out(
        &self,
        job: &Job<'_>,
        announcer: &Announcer<'_>,
        plan: &Plan<'_>,
        input: &Input<'_>,
        observed: &Observed,
    ) -> Result<Attempt, Error> {
        if self.dry_run.is_on() {
            self.memory.borrow_mut().previewed(input);
            return Ok(Attempt { rejection: None, next: ControlFlow::Break(()) });
        }
        let found = observed.found.as_deref();
        let written = if plan.needs_write(input) { self.write(found, plan, input).await } else { Ok(()) };
        if let Err(error) = &written
            && self.dry_run.explains(job, error).await
        {
            return Ok(Attempt { rejection: None, next: ControlFlow::Continue(()) });
        }
        let now = Instant::now();
        let mut memory = self.memory.borrow_mut();
        let Err(error) = written else {
            announcer.our_write(&memory.carried_out(plan, input, map::rival(found), now));
            return Ok(Attempt { rejection: None, next: memory.after_success(now) });
        };
        if error.may_hide_success() {
            memory.unanswered(plan, input);
        }
        let Some(note) = error.refusal() else {
            if input.entries.is_none() || self.failed_passes.get() < MOST_FAILED_PASSES {
                return Err(error);
            }
            let next = memory.hold_all(plan, &error.as_failure());
            return Ok(Attempt { rejection: Some(error), next });
        };
        announcer.raise(&note);
        let next = match error.retry() {
            Retry::Later => memory.after_refusal(plan, &note, now),
            _ => memory.after_failure(plan, &note),
        };
        Ok(Attempt { rejection: Some(error), next })
    }

    /// The lists and the record go in one request, so they never disagree.
    async fn write(&self, found: Option<&Object<ConfigMap>>, plan: &Plan<'_>, input: &Input<'_>) -> Result<(), Error> {
        let Plan { lists, record, .. } = plan;
        let maps = &self.view.maps;
        lists.iter().for_each(|list| self.view.observer.parsed.remember(list));
        let annotations = self.view.observer.decoded.encode(record);
        let mut object = found.map_or(&ConfigMap::default(), |map| &map.body).with(lists, annotations);
        if let Some(withdrawals) = plan.withdrawals_to_store(input) {
            map::annotate(&mut object, withdrawals::ANNOTATION, withdrawals.encode());
        }
        match found {
            Some(map) => maps.replace(&map.meta, &object).await?,
            None if lists.is_empty() => return Ok(()),
            None => maps.create_by_name(NAMESPACE, NAME, object).await?,
        };
        tracing::info!(owned = record.0.len(), "wrote aws-auth");
        Ok(())
    }

    fn announce(&self, announcer: &Announcer, plan: &Plan, map: &Map) {
        let dry_run = self.dry_run.is_on();
        warnings::standing(plan, map, dry_run).iter().for_each(|note| announcer.raise(note));
        self.memory.borrow().warnings(Instant::now()).iter().for_each(|note| announcer.raise(note));
        warnings::remarks(plan, dry_run).iter().for_each(|note| announcer.remark(note));
    }

    fn queue_entry_writes(&self, plan: &Plan, input: &Input, observed: &Observed, turn: u64) {
        let (Some(writes), Some(entries), Some(seen)) = (&self.entry_writes, &plan.entries, &input.entries) else {
            return;
        };
        self.gauges.stuck.set(entries.stuck as i64);
        if self.dry_run.is_on() {
            return writes.replace(&[], &[], turn);
        }
        self.memory.borrow_mut().entries.planned(entries, seen);
        writes.replace(&entries.writes, &observed.stored_entries, turn);
    }

    fn queue_statuses(&self, plan: &Plan, objects: &[&StoredMapping]) {
        if plan.entries.as_ref().is_some_and(|entries| entries.is_loading) {
            return;
        }
        let preview = self.dry_run.is_on().then(|| Preview::of(plan));
        let changes = plan.outcomes().filter(|(mapping, _)| !mapping.from_chart).map(|(_, change)| change);
        let reports = objects
            .iter()
            .zip(changes)
            .filter_map(|(object, change)| Some((*object, report::report(object, change, plan, preview.as_ref())?)));
        self.statuses.replace(&self.view.mappings, reports);
    }

    fn stand_back(&self, announcer: &Announcer, objects: &[&StoredMapping], newer: Newer) {
        let note = warnings::record_too_new(newer);
        announcer.raise(&note);
        self.entry_writes.iter().for_each(|writes| writes.replace(&[], &[], 0));
        let reports = objects.iter().map(|object| (*object, object.unchanged(Outcome::Problem(note.clone()))));
        self.statuses.replace(&self.view.mappings, reports);
    }
}
