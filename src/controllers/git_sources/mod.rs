//! Turns each RestrictedGitSource into two Argo CD projects and an Application that confine a team.

mod api;
mod argo;
mod boundary;
mod flags;
mod glob;
mod marks;
mod plan;
mod view;

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde_json::json;

pub use api::SOURCE;
use api::{SourceFields, SourceSpec, StoredSource};
use argo::{APPLICATION, PROJECT};
use boundary::Boundary;
pub use flags::Flags;
use plan::{Put, Removal, Seen};
pub use view::View;

use crate::admission::Rules;
use crate::reason::{Note, Reason};
use crate::runtime::cache::crd;
use crate::runtime::cache::handle::{Cache, Loads};
use crate::runtime::cache::object::{Body, Meta, Nothing, Resource};
use crate::runtime::cache::watch::{Phase, Watch};
use crate::runtime::client::error::Error;
use crate::runtime::reconcile::context::Context;
use crate::runtime::reconcile::status::{Outcome, Report};

const NAMESPACE: Resource = Resource::new("", "v1", "Namespace", "namespaces");

pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![api::RestrictedGitSource::crd()]
}

struct GitSources<'a> {
    context: &'a Context,
    view: View,
    namespaces: Cache<Nothing>,
}

pub async fn run(context: Context, flags: Flags) {
    let view = View::open(&context.api, &context.wake, &flags);
    let controller = GitSources { context: &context, view, namespaces: context.watch(Watch::all(NAMESPACE)) };
    context.drive(async || controller.pass().await).await;
}

impl GitSources<'_> {
    async fn pass(&self) -> Result<(), Error> {
        let (context, view) = (self.context, &self.view);
        let phase = context.phase(&[view.caches().as_slice(), &[&self.namespaces]].concat());
        if phase > Phase::Missing || view.sources.phase() == Phase::Missing {
            return Ok(());
        }
        let (sources, projects, applications) =
            (view.sources.snapshot(), view.projects.snapshot(), view.applications.snapshot());
        let crd = view.sources.crd_uid();
        let seen = Seen::new(&view.settings, &crd, &projects, &applications);
        if phase == Phase::Synced {
            let outputs =
                projects.iter().map(|p| (&p.meta, PROJECT)).chain(applications.iter().map(|a| (&a.meta, APPLICATION)));
            let namespace = &view.settings.argocd_namespace;
            let gone = |source: &&str| sources.get(namespace, source).is_none_or(|source| source.meta.is_deleting());
            let outputs = outputs.filter(|(meta, _)| meta.namespace == *namespace);
            let left: BTreeMap<_, _> =
                outputs.filter_map(|output| Some((marks::owner(output.0).filter(gone)?, output))).collect();
            let left = left.into_iter().map(|(source, (meta, resource))| (meta, (source, meta, resource)));
            context
                .each(left, async |(source, meta, resource)| self.remove(&seen, source, meta, &resource).await)
                .await;
        }
        let mut boundary = Boundary::new(&view.settings, &sources, &projects, &applications);
        let verdicts: Vec<_> =
            boundary.in_order(sources.iter()).into_iter().map(|source| (source, boundary.admit(source))).collect();
        let reconcile = async |source: &StoredSource, verdict| {
            let unchanged = |outcome| Report::new(outcome, seen.observed(&source.meta, source.fields().clone()));
            Ok(Some(match verdict {
                Err(note) => unchanged(Outcome::Problem(note)),
                Ok(_) if phase == Phase::Missing => unchanged(Outcome::Waiting(Note::new(
                    Reason::WaitingForArgoCD,
                    "Argo CD's Application and AppProject CRDs are not installed",
                ))),
                Ok(spec) => self.provide(&seen, source, spec).await?,
            }))
        };
        context.each_input(&view.sources, verdicts, reconcile).await;
        Ok(())
    }

    async fn provide(
        &self,
        seen: &Seen<'_>,
        source: &StoredSource,
        spec: &SourceSpec,
    ) -> Result<Report<SourceFields>, Error> {
        let (name, namespace) = (&source.meta.name, &spec.source_namespace);
        let plan = seen.plan(source, spec);
        if self.namespaces.snapshot().get("", namespace).is_none() {
            self.namespaces.create("", json!({"metadata": {"name": namespace}})).await?;
        }
        self.confirm_unused(name, plan.vacated).await?;
        for project in &plan.projects {
            self.put(&self.view.projects, project).await?;
        }
        let written = match &plan.application {
            Some(application) => Some(self.put(&self.view.applications, application).await?),
            None => None,
        };
        let latest = self.view.applications.snapshot();
        let stored = if written.is_some() { latest.get(&source.meta.namespace, name) } else { seen.application(name) };
        let pruned_digest = stored.and_then(|stored| plan::shortfall(name, spec, &stored.body.spec));
        // Only the server's own reply shows what it pruned. Anything later may be someone's edit.
        if pruned_digest.is_some()
            && written.zip(stored).is_some_and(|(ours, stored)| ours.revision() != stored.meta.revision())
        {
            return Err(Error::Stale);
        }
        let pruned = pruned_digest.as_ref().map(|_| {
            Note::new(Reason::FieldsDropped, "Argo CD's Application CRD dropped fields of source or syncPolicy: check their spelling, and Argo CD's version")
        });
        let fields =
            SourceFields { source_namespace: Some(namespace.clone()), pruned_digest, ..SourceFields::default() };
        let ready = Outcome::Ready(Note::new(Reason::Reconciled, "both projects and the Application are written"));
        let warnings = boundary::warnings(spec).into_iter().chain(plan.warnings).chain(pruned).collect();
        Ok(Report { warnings, ..Report::new(ready, seen.observed(&source.meta, fields)) })
    }

    async fn put<B: Body>(&self, cache: &Cache<B>, put: &Put<'_>) -> Result<Meta, Error> {
        let meta = match put.over {
            Some(meta) => cache.edit(meta, |stored| put.apply_to(stored)).await?,
            None => {
                let mut new = json!({"metadata": {"name": put.object["metadata"]["name"]}});
                put.apply_to(&mut new);
                cache.create(&self.view.settings.argocd_namespace, new).await?
            }
        };
        tracing::info!(kind = cache.resource().kind, name = meta.name, "written");
        Ok(meta)
    }

    /// An Application that the watch has yet to bring would be stranded, so the server is asked.
    async fn confirm_unused(&self, project: &str, namespaces: impl IntoIterator<Item = &str>) -> Result<(), Error> {
        for namespace in namespaces {
            if self.view.applications.fetch_all(namespace).await?.iter().any(|app| app.body.spec.project == project) {
                return Err(Error::Stale);
            }
        }
        Ok(())
    }

    /// Takes one step towards removing what a deleted source left. `output` is one such object.
    async fn remove(&self, seen: &Seen<'_>, source: &str, output: &Meta, resource: &Resource) -> Result<(), Error> {
        let Some(removal) = seen.removal(source) else { return Ok(()) };
        let target = match &removal {
            Removal::Wait(project, note) => {
                self.context.raise(&PROJECT, project, note).await;
                return Ok(());
            }
            Removal::KeepOnlyFinalizers(meta, _) | Removal::Application(meta) | Removal::Project(meta) => *meta,
        };
        if marks::crd_uid(target) != Some(seen.crd)
            || crd::live_uid(&self.context.api, &SOURCE).await?.as_deref() != Some(seen.crd)
        {
            let message = format!(
                "the source {source:?} went when its CRD was deleted or recreated, so its objects stay: restore it, or delete them by hand"
            );
            self.context.raise(resource, output, &Note::new(Reason::Orphaned, message)).await;
            return Ok(());
        }
        match removal {
            Removal::KeepOnlyFinalizers(_, kept) => {
                drop(self.view.applications.merge(target, json!({"metadata": {"finalizers": kept}})).await?)
            }
            Removal::Application(_) => self.view.applications.delete(target).await?,
            _ => {
                self.confirm_unused(&target.name, marks::namespaces(target)).await?;
                self.view.projects.delete(target).await?;
                tracing::info!(name = target.name, "project removed");
            }
        }
        Ok(())
    }
}
