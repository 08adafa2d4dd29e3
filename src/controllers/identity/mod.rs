//! Keeps one entry in `kube-system/aws-auth` for each IAMIdentityMapping, beside everyone else's.

mod api;
mod flags;
mod map;
mod report;
mod statuses;
mod view;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

pub use api::{IAMIdentityMapping, MAPPING};
pub use flags::Flags;
use map::ConfigMap;
use statuses::Statuses;
use view::StoredMapping;
pub use view::View;

use crate::access::aws_auth::list::Key;
use crate::access::aws_auth::map::{NAME, NAMESPACE};
use crate::access::contest::Contest;
use crate::access::plan::{self, Hold, Input, Mapping, Parting, Plan, owner_digest};
use crate::access::record::{ANNOTATION, Digest, OnDelete, Record, Unreadable};
use crate::reason::{Note, Reason};
use crate::runtime::cache::{self, Loads, Meta, Object, Phase, crd, worst};
use crate::runtime::client::{Error, Resource};
use crate::runtime::metrics::{Family, Gauge};
use crate::runtime::reconcile::{Context, Job, Outcome, Reconciler, Verdict};

/// The job that plans and writes the map. Every other job writes one mapping's status.
const MAP_JOB: &str = "aws-auth";
const MOST_NOTES: usize = 100;

impl Reconciler for View {
    fn lead<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, ()> {
        Identity::new(context, self).run().boxed_local()
    }

    fn judge(&self, object: &str) -> Result<Verdict, Error> {
        self.admit(object)
    }

    fn judged_from(&self) -> Vec<&dyn Loads> {
        self.caches()
    }
}

struct Identity<'a> {
    context: &'a Context,
    view: &'a View,
    statuses: Rc<Statuses>,
    /// The record as it last stood, in case the annotation is stripped.
    remembered: RefCell<Rc<Record>>,
    /// What deleted mappings last said about their entries. The record may not have caught up.
    pending_on_delete: Rc<RefCell<HashMap<Digest, OnDelete>>>,
    contest: RefCell<Contest>,
    unparsable: Family<1, Gauge>,
}

/// A follower's last view would contradict the leader's.
impl Drop for Identity<'_> {
    fn drop(&mut self) {
        self.unparsable.clear();
    }
}

impl<'a> Identity<'a> {
    fn new(context: &'a Context, view: &'a View) -> Self {
        Self {
            context,
            view,
            statuses: Rc::new(Statuses::new(context.queue())),
            remembered: RefCell::default(),
            pending_on_delete: Rc::default(),
            contest: RefCell::default(),
            unparsable: context.metrics().get("aws_auth_unparsable", "1 while a key of aws-auth cannot be parsed"),
        }
    }

    async fn run(self) {
        let Self { context, view, .. } = self;
        if view.flags.identity_dry_run {
            context.without_events();
        }
        context.count_not_ready(&view.mappings);
        self.plan_on_changes();
        // The chart's mappings do not wait for the CRD: they are the way back in.
        let caches = view.caches();
        let may_start = || context.phase(&caches) <= Phase::Missing;
        let work = async |job: &Job| match &*job.key {
            MAP_JOB => self.reconcile_map(job).await,
            _ => self.statuses.write(job, &view.mappings).await,
        };
        context.drive(may_start, work).await;
    }

    fn plan_on_changes(&self) {
        let queue = self.context.queue();
        let job = cache::Key::from(MAP_JOB);
        queue.make_urgent(&job);
        let plan_again = move || queue.add_now(&job);
        plan_again();
        let on_map_change = plan_again.clone();
        self.view.maps.on_change(move |_| on_map_change());
        let statuses = self.statuses.clone();
        let pending_on_delete = self.pending_on_delete.clone();
        self.view.mappings.on_change(move |change| {
            let leaving = change.both().last().filter(|last| change.new.is_none() || last.meta.is_deleting());
            if let Some(Object { meta, .. }) = leaving
                && let Ok(on_delete) = view::on_delete(meta)
            {
                pending_on_delete.borrow_mut().insert(owner_digest(false, &meta.name), on_delete);
            }
            if change.is_edit() || !statuses.expects(change) {
                plan_again();
            }
        });
    }

    async fn reconcile_map(&self, job: &Job<'_>) -> Result<(), Error> {
        let Self { context, view, .. } = self;
        let phase = worst(&view.caches());
        let stored_mappings = view.mappings.all();
        let objects = view::living(&stored_mappings);
        let crd = view.mappings.crd_uid();
        let found = view.maps.get(NAMESPACE, NAME);
        let found = found.as_deref();
        let mappings = view.all_mappings(&objects);
        let about = found.map_or_else(
            || Meta { namespace: NAMESPACE.into(), name: NAME.into(), ..Meta::default() },
            |map| map.meta.clone(),
        );

        let on_deletes = self.pending_on_delete.borrow().clone();
        let stored = match about.annotation(ANNOTATION).map(Record::decode) {
            Some(Err(Unreadable::Newer(version))) => {
                self.stand_back(job, &objects, &about, version);
                return Ok(());
            }
            decoded => decoded.and_then(Result::ok),
        };
        let record = self.working_record(stored.as_ref(), &objects, &crd, &on_deletes);
        let owners: HashSet<_> = mappings.iter().map(|mapping| mapping.owner).collect();
        let any_deleted = record.0.values().any(|claim| *claim.origin == crd && !owners.contains(&claim.owner));
        let crd_is_live = any_deleted
            && phase == Phase::Synced
            && crd::live_uid(&context.api, &MAPPING).await?.as_ref() == Some(&crd);
        let paused = self.contest.borrow().paused_until(Instant::now());
        let remembered = self.remembered.borrow().clone();
        let input = Input {
            mappings: &mappings,
            record: &record,
            rebuilt: stored.is_none(),
            crd: crd.into(),
            crd_is_live,
            adopt: view.flags.identity_adopt_existing,
            repair: paused.is_none(),
            written: &remembered,
            refused: None,
        };
        let map = map::read(&view.parsed, found);
        let mut plan = plan::plan(&input, &map);
        let mut written = self.carry_out(job, &plan, &input, stored.as_ref(), found, &about).await;
        let mut is_recorded = written.is_ok();
        // A policy that refuses one new entry must not keep anyone's access alive.
        if let Some(refusal) = written.as_ref().err().and_then(Error::refusal) {
            for hold in [Hold::NewEntries, Hold::AllButRevocations] {
                let input = Input { refused: Some((hold, &refusal)), ..input.clone() };
                plan = plan::plan(&input, &map);
                let partly = self.carry_out(job, &plan, &input, stored.as_ref(), found, &about).await;
                if partly.as_ref().err().and_then(Error::refusal).is_none() {
                    is_recorded = partly.is_ok();
                    written = partly.and(written);
                    break;
                }
            }
            job.raise(&Resource::CONFIG_MAP, &about, &refusal);
        }
        if is_recorded {
            // Deletions that arrived during the write are for the next plan.
            self.pending_on_delete.borrow_mut().retain(|owner, latest| on_deletes.get(owner) != Some(latest));
        }
        if written.as_ref().is_err_and(|error| error.refusal().is_none()) {
            return written;
        }
        if let Some(until) = paused {
            job.again_at(until);
            let rival = &self.contest.borrow().rival;
            let message = format!(
                "our entries were reverted five times in a minute, last by the field manager {rival:?}; repairs are slowed until it stops"
            );
            job.raise(&Resource::CONFIG_MAP, &about, &Note::new(Reason::Contested, message));
        }
        self.announce(job, &plan, &mappings, &about);
        let fates = objects.iter().copied().zip(&plan.fates[mappings.len() - objects.len()..]);
        let dry_run = view.flags.identity_dry_run;
        let reports = fates.map(|(object, fate)| (object, report::report(object, fate, &plan, dry_run)));
        self.statuses.replace(&view.mappings, reports);
        written
    }

    fn working_record<'r>(
        &self,
        stored: Option<&'r Record>,
        objects: &[&StoredMapping],
        crd: &str,
        on_deletes: &HashMap<Digest, OnDelete>,
    ) -> Cow<'r, Record> {
        let rebuild = || {
            let mut record = view::claims_in_status(objects, crd);
            record.0.extend(self.remembered.borrow().0.clone());
            Cow::Owned(record)
        };
        let mut record = stored.map_or_else(rebuild, Cow::Borrowed);
        if !on_deletes.is_empty() {
            for claim in record.to_mut().0.values_mut() {
                claim.on_delete = on_deletes.get(&claim.owner).copied().unwrap_or(claim.on_delete);
            }
        }
        record
    }

    /// The lists and the record go in one request, so they never disagree.
    async fn write(&self, found: Option<&Object<ConfigMap>>, plan: &Plan) -> Result<(), Error> {
        plan.lists.iter().for_each(|list| self.view.parsed.remember(list));
        let (maps, Plan { lists, record, .. }) = (&self.view.maps, plan);
        match found {
            Some(map) => maps.replace(&map.meta, &map.body.with(lists, record)).await?,
            None if lists.is_empty() => return Ok(()),
            None => maps.create_by_name(NAMESPACE, NAME, ConfigMap::default().with(lists, record)).await?,
        };
        tracing::info!(owned = plan.record.0.len(), "wrote aws-auth");
        Ok(())
    }

    /// Writes the plan if it changes anything. `stored` is the record that aws-auth holds.
    async fn carry_out(
        &self,
        job: &Job<'_>,
        plan: &Plan,
        input: &Input<'_>,
        stored: Option<&Record>,
        found: Option<&Object<ConfigMap>>,
        about: &Meta,
    ) -> Result<(), Error> {
        if self.view.flags.identity_dry_run {
            return Ok(());
        }
        let restores_record = stored.is_none() && !input.record.0.is_empty() && !plan.record.0.is_empty();
        let writes_record = match stored {
            Some(stored) => plan.record != *stored,
            None => !plan.record.0.is_empty() && (input.repair || plan.record != *input.record),
        };
        if !plan.lists.is_empty() || writes_record {
            self.write(found, plan).await?;
            if plan.repairs || restores_record {
                self.contest
                    .borrow_mut()
                    .repaired(Instant::now(), found.and_then(|map| map.body.rival()).unwrap_or("unknown"));
            }
        }
        let held =
            plan.contested.iter().filter_map(|principal| Some((*principal, input.written.0.get(principal)?.clone())));
        self.remembered.replace(Record(plan.record.0.clone().into_iter().chain(held).collect()).into());
        for parting in &plan.partings {
            match (parting, report::warning(parting)) {
                (Parting::Revoked(arn), _) => tracing::info!(arn, "revoked"),
                (Parting::Released(..), Some(note)) => job.warn(&Resource::CONFIG_MAP, about, &note),
                (Parting::Released(arn, _), None) => tracing::info!(arn, "released"),
                (Parting::Orphaned(_) | Parting::Aliased(_), _) => {}
            }
        }
        Ok(())
    }

    /// Raises what has no status to show it.
    fn announce(&self, job: &Job, plan: &Plan, mappings: &[Mapping<'_>], about: &Meta) {
        let dry_run = self.view.flags.identity_dry_run;
        for key in Key::BOTH {
            let is_broken = plan.broken.iter().any(|(broken, _)| *broken == key);
            self.unparsable.get_or_create(&[("key", key.name())]).set(is_broken.into());
        }
        let mut notes: Vec<_> = plan.broken.iter().map(|(_, note)| note.clone()).collect();
        for (mapping, fate) in mappings.iter().zip(&plan.fates).filter(|(mapping, _)| mapping.from_chart) {
            let (problem, remarks) = report::about_declared(mapping, fate, dry_run);
            notes.extend(problem);
            remarks.iter().for_each(|note| job.remark(&Resource::CONFIG_MAP, about, note));
        }
        notes.extend(plan.partings.iter().filter_map(|parting| match parting {
            Parting::Orphaned(_) | Parting::Aliased(_) => report::warning(parting),
            Parting::Revoked(arn) if dry_run => Some(Note::new(Reason::DryRun, format!("would revoke {arn}"))),
            _ => None,
        }));
        // A deleted CRD can orphan thousands of entries, and the first few tell the story.
        for note in notes.iter().take(MOST_NOTES) {
            job.raise(&Resource::CONFIG_MAP, about, note);
        }
    }

    fn stand_back(&self, job: &Job, objects: &[&StoredMapping], about: &Meta, version: u64) {
        let message = format!(
            "{ANNOTATION} on aws-auth has format {version}, which only a later release reads: upgrade the operator"
        );
        let note = Note::new(Reason::RecordTooNew, message);
        job.raise(&Resource::CONFIG_MAP, about, &note);
        let reports = objects.iter().map(|object| (*object, object.unchanged(Outcome::Problem(note.clone()))));
        self.statuses.replace(&self.view.mappings, reports);
    }
}
