//! Keeps one entry in `kube-system/aws-auth` for each IAMIdentityMapping, beside everyone else's.

mod api;
mod flags;
mod map;
mod report;
mod view;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

use crate::access::aws_auth::list::Key;
use crate::access::aws_auth::map::{NAME, NAMESPACE};
use crate::access::contest::Contest;
use crate::access::plan::{self, Fate, Hold, Input, Mapping, Parting, Plan, owner_digest};
use crate::access::record::{ANNOTATION, Digest, OnDelete, Record, Unreadable};
pub use api::MAPPING;
pub use flags::Flags;
use map::ConfigMap;
use view::StoredMapping;
pub use view::View;

use crate::admission::Rules;
use crate::reason::{Note, Reason};
use crate::runtime::cache::crd;
use crate::runtime::cache::object::{Meta, Object, Resource};
use crate::runtime::cache::watch::Phase;
use crate::runtime::client::error::{Error, Retry};
use crate::runtime::reconcile::context::Context;
use crate::runtime::reconcile::status::{Outcome, Report};

const MOST_NOTES: usize = 100;

pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![api::IAMIdentityMapping::crd()]
}

struct Identity<'a> {
    context: &'a Context,
    view: &'a View,
    /// The record as it last stood, in case the annotation is stripped.
    remembered: Rc<Record>,
    /// What deleted mappings last said about their entries. The record may not have caught up.
    last_wishes: HashMap<Digest, OnDelete>,
    contest: Contest,
}

pub async fn run(context: Context, flags: Flags) {
    if flags.identity_dry_run {
        context.without_events();
    }
    let view = View::open(&context.api, &context.wake, &flags);
    let mut identity = Identity {
        context: &context,
        view: &view,
        remembered: Rc::default(),
        last_wishes: HashMap::new(),
        contest: Contest::default(),
    };
    context.drive(async || identity.pass().await).await;
}

impl Drop for Identity<'_> {
    fn drop(&mut self) {
        self.context.metrics().clear_unparsable();
    }
}

impl Identity<'_> {
    async fn pass(&mut self) -> Result<(), Error> {
        let (context, view) = (self.context, self.view);
        // The chart's mappings do not wait for the CRD: they are the way back in.
        let phase = context.phase(&view.caches());
        if phase > Phase::Missing {
            return Ok(());
        }
        let (snapshot, maps, crd) = (view.mappings.snapshot(), view.maps.snapshot(), view.mappings.crd_uid());
        let (objects, found) = (view::living(&snapshot), maps.get(NAMESPACE, NAME));
        let mappings = view.all_mappings(&objects);
        let about = found.map_or_else(
            || Meta { namespace: NAMESPACE.into(), name: NAME.into(), ..Meta::default() },
            |map| map.meta.clone(),
        );

        let departed = view.mappings.take_departed();
        let leaving =
            departed.iter().chain(snapshot.iter().map(|object| &object.meta).filter(|meta| meta.is_deleting()));
        self.last_wishes
            .extend(leaving.filter_map(|meta| Some((owner_digest(false, &meta.name), view::on_delete(meta).ok()?))));
        let stored = match about.annotation(ANNOTATION).map(Record::decode) {
            Some(Err(Unreadable::Newer(version))) => return self.stand_back(&objects, &about, version).await,
            decoded => decoded.and_then(Result::ok),
        };
        let record = self.working_record(stored.as_ref(), &objects, &crd);
        let owners: HashSet<_> = mappings.iter().map(|mapping| mapping.owner).collect();
        let any_deleted = record.0.values().any(|claim| *claim.origin == crd && !owners.contains(&claim.owner));
        let crd_is_live = any_deleted
            && phase == Phase::Synced
            && crd::live_uid(&context.api, &MAPPING).await?.as_ref() == Some(&crd);
        let paused = self.contest.paused_until(Instant::now());
        let remembered = self.remembered.clone();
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
        let mut written = self.carry_out(&plan, &input, stored.as_ref(), found, &about).await;
        // A policy that refuses one new entry must not keep anyone's access alive.
        if let Some(refusal) = written.as_ref().err().and_then(Error::refusal) {
            for hold in [Hold::NewEntries, Hold::AllButRevocations] {
                let input = Input { refused: Some((hold, &refusal)), ..input.clone() };
                plan = plan::plan(&input, &map);
                let partly = self.carry_out(&plan, &input, stored.as_ref(), found, &about).await;
                if partly.as_ref().err().and_then(Error::refusal).is_none() {
                    written = partly.and(written);
                    break;
                }
            }
            context.raise(&Resource::CONFIG_MAP, &about, &refusal).await;
        }
        if written.as_ref().is_err_and(|error| error.retry() != Retry::Later) {
            return written;
        }
        if let Some(until) = paused {
            context.again_at(until);
            let rival = &self.contest.rival;
            let message = format!(
                "our entries were reverted five times in a minute, last by the field manager {rival:?}; repairs are slowed until it stops"
            );
            context.raise(&Resource::CONFIG_MAP, &about, &Note::new(Reason::Contested, message)).await;
        }
        self.announce(&plan, &mappings, &about).await;
        let fates = objects.iter().copied().zip(&plan.fates[mappings.len() - objects.len()..]);
        let dry_run = view.flags.identity_dry_run;
        let status = async |object: &StoredMapping, fate: &Fate| Ok(Some(report::report(object, fate, &plan, dry_run)));
        context.each_input(&view.mappings, fates, status).await;
        written
    }

    fn working_record<'a>(&self, stored: Option<&'a Record>, objects: &[&StoredMapping], crd: &str) -> Cow<'a, Record> {
        let rebuild = || {
            let mut record = view::claims_in_status(objects, crd);
            record.0.extend(self.remembered.0.clone());
            Cow::Owned(record)
        };
        let mut record = stored.map_or_else(rebuild, Cow::Borrowed);
        if !self.last_wishes.is_empty() {
            for claim in record.to_mut().0.values_mut() {
                claim.on_delete = self.last_wishes.get(&claim.owner).copied().unwrap_or(claim.on_delete);
            }
        }
        record
    }

    /// The lists and the record go in one request, so they never disagree.
    async fn write(&self, found: Option<&Object<ConfigMap>>, plan: &Plan) -> Result<(), Error> {
        plan.lists.iter().for_each(|list| self.view.parsed.remember(list));
        let (maps, Plan { lists, record, .. }) = (&self.view.maps, plan);
        match found {
            Some(map) => maps.replace(&map.meta, map.body.with(lists, record)).await?,
            None if lists.is_empty() => return Ok(()),
            None => maps.create_by_name(NAMESPACE, NAME, ConfigMap::default().with(lists, record)).await?,
        };
        tracing::info!(owned = plan.record.0.len(), "wrote aws-auth");
        Ok(())
    }

    /// Writes the plan if it changes anything. `stored` is the record that aws-auth holds.
    async fn carry_out(
        &mut self,
        plan: &Plan,
        input: &Input<'_>,
        stored: Option<&Record>,
        found: Option<&Object<ConfigMap>>,
        about: &Meta,
    ) -> Result<(), Error> {
        if self.view.flags.identity_dry_run {
            self.last_wishes.clear();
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
                self.contest.repaired(Instant::now(), found.and_then(|map| map.body.rival()).unwrap_or("unknown"));
            }
        }
        let held =
            plan.contested.iter().filter_map(|principal| Some((*principal, input.written.0.get(principal)?.clone())));
        self.remembered = Record(plan.record.0.clone().into_iter().chain(held).collect()).into();
        self.last_wishes.clear();
        for parting in &plan.partings {
            match (parting, report::warning(parting)) {
                (Parting::Revoked(arn), _) => tracing::info!(arn, "revoked"),
                (Parting::Released(..), Some(note)) => self.context.warn(&Resource::CONFIG_MAP, about, &note).await,
                (Parting::Released(arn, _), None) => tracing::info!(arn, "released"),
                (Parting::Orphaned(_) | Parting::Aliased(_), _) => {}
            }
        }
        Ok(())
    }

    /// Raises what has no status to show it.
    async fn announce(&self, plan: &Plan, mappings: &[Mapping<'_>], about: &Meta) {
        let dry_run = self.view.flags.identity_dry_run;
        for key in Key::BOTH {
            self.context.metrics().set_unparsable(key.name(), plan.broken.iter().any(|(broken, _)| *broken == key));
        }
        let mut notes: Vec<_> = plan.broken.iter().map(|(_, note)| note.clone()).collect();
        for (mapping, fate) in mappings.iter().zip(&plan.fates).filter(|(mapping, _)| mapping.from_chart) {
            let (problem, remarks) = report::about_declared(mapping, fate, dry_run);
            notes.extend(problem);
            remarks.iter().for_each(|note| self.context.remark(&Resource::CONFIG_MAP, about, note));
        }
        notes.extend(plan.partings.iter().filter_map(|parting| match parting {
            Parting::Orphaned(_) | Parting::Aliased(_) => report::warning(parting),
            Parting::Revoked(arn) if dry_run => Some(Note::new(Reason::DryRun, format!("would revoke {arn}"))),
            _ => None,
        }));
        // A deleted CRD can orphan thousands of entries, and the first few tell the story.
        for note in notes.iter().take(MOST_NOTES) {
            self.context.raise(&Resource::CONFIG_MAP, about, note).await;
        }
    }

    async fn stand_back(&self, objects: &[&StoredMapping], about: &Meta, version: u64) -> Result<(), Error> {
        let message = format!(
            "{ANNOTATION} on aws-auth has format {version}, which only a later release reads: upgrade the operator"
        );
        let note = Note::new(Reason::RecordTooNew, message);
        self.context.raise(&Resource::CONFIG_MAP, about, &note).await;
        let status = async |object: &StoredMapping, ()| {
            Ok(Some(Report::new(Outcome::Problem(note.clone()), object.fields().clone())))
        };
        self.context.each_input(&self.view.mappings, objects.iter().map(|object| (*object, ())), status).await;
        Ok(())
    }
}
