//! Turns each RestrictedGitSource into two Argo CD projects and an Application that confine a team.

mod alteration;
mod api;
mod application_status;
mod argo;
mod boundary;
mod claims;
mod decode;
mod flags;
mod glob;
mod index;
mod marks;
mod outputs;
mod plan;
mod put;
mod removal;
mod rules;
mod seen;
mod view;

use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::json;

pub use api::{RestrictedGitSource, SOURCE};
use api::{SourceFields, SourceSpec, StoredSource};
use argo::{APPLICATION, Application, PROJECT};
pub use flags::Flags;
use put::Put;
use removal::Removal;
use seen::Seen;
pub use view::View;

use crate::reason::{Note, Reason};
use crate::runtime::cache::{Body, Cache, Loads, Meta, Nothing, Object, Phase, Watch, crd, key, worst};
use crate::runtime::client::{Error, Resource};
use crate::runtime::json::Document;
use crate::runtime::reconcile::{Context, Job, Outcome, Reconciler, Report, Verdict};

const NAMESPACE: Resource = Resource::new("", "v1", "Namespace", "namespaces");

impl Reconciler for View {
    fn lead<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, ()> {
        let namespaces = context.watch(Watch::decoded(NAMESPACE, Object::decode_bare));
        GitSources { context, view: self, namespaces }.run().boxed_local()
    }

    fn judge(&self, object: &str) -> Result<Verdict, Error> {
        self.admit(object)
    }

    fn judged_from(&self) -> Vec<&dyn Loads> {
        self.caches()
    }
}

struct GitSources<'a> {
    context: &'a Context,
    view: &'a View,
    namespaces: Cache<Nothing>,
}

impl GitSources<'_> {
    async fn run(self) {
        let Self { context, view, .. } = self;
        view.queue.get_or_init(|| context.queue());
        context.work_on(&view.sources);
        self.work_on_owners(&view.projects);
        self.work_on_owners(&view.applications);
        let caches = [view.caches(), vec![&self.namespaces]].concat();
        let may_start = || {
            let may_start = context.phase(&caches) <= Phase::Missing && view.sources.phase() == Phase::Synced;
            if may_start {
                // This queues the sources whose verdict a neighbour's change has turned.
                drop(view.boundary());
            }
            may_start
        };
        context.drive(may_start, async |job| self.reconcile(job).await).await;
    }

    /// An output's source is a job even if it is gone, also when it went during downtime.
    fn work_on_owners<B: Body>(&self, outputs: &Cache<B>) {
        let queue = self.context.queue();
        outputs.on_change(move |change| {
            for Object { meta, .. } in change.both() {
                marks::owner(meta).inspect(|source| queue.add(&key(&meta.namespace, source)));
            }
        });
    }

    async fn reconcile(&self, job: &Job<'_>) -> Result<(), Error> {
        let view = self.view;
        let has_argo_cd = worst(&[&view.projects, &view.applications]) != Phase::Missing;
        let seen = self.observe(job);
        let Some(source) = job.read_own(&view.sources).filter(|source| !source.meta.is_deleting()) else {
            return if has_argo_cd { self.remove(job, &seen).await } else { Ok(()) };
        };
        let outcome = match self.verdict(&source) {
            Ok(spec) if has_argo_cd => {
                let work = self.provide(job, seen, &source, spec).map(|result| result.map(Some));
                return job.reconcile(&view.sources, &source, work).await;
            }
            Ok(_) => Outcome::Waiting(Note::new(
                Reason::WaitingForArgoCD,
                "Argo CD's Application and AppProject CRDs are not installed",
            )),
            Err(note) => Outcome::Problem(note),
        };
        job.report(&view.sources, &source, &Report::new(outcome, seen.observed(source.fields().clone()))).await
    }

    fn verdict<'s>(&self, source: &'s StoredSource) -> Result<&'s SourceSpec, Note> {
        let is_at_home = source.meta.namespace == self.view.settings.argocd_namespace;
        match self.view.boundary().verdict(&source.meta.name).filter(|_| is_at_home) {
            Some(verdict) => verdict.clone().and_then(|()| source.spec()),
            None => rules::check(&self.view.settings, source),
        }
    }

    fn observe<'s>(&'s self, job: &'s Job) -> Seen<'s> {
        let View { settings, sources, projects, applications, .. } = self.view;
        let names = [job.name(), &marks::restricted(job.name())];
        Seen {
            settings,
            crd: sources.crd_uid(),
            name: job.name(),
            projects: names.map(|name| job.read(projects, job.namespace(), name)),
            application: job.read_own(applications),
            users: names.iter().flat_map(|project| job.read_group(applications, project)).collect(),
        }
    }

    async fn provide(
        &self,
        job: &Job<'_>,
        mut seen: Seen<'_>,
        source: &StoredSource,
        spec: &SourceSpec,
    ) -> Result<Report<SourceFields>, Error> {
        let view = self.view;
        let plan = seen.plan(source, spec);
        let _writing = plan.projects[0].is_some().then(|| view.reserve(job.name()));
        if job.read(&self.namespaces, "", &spec.source_namespace).is_none() {
            job.writing(&NAMESPACE, &spec.source_namespace);
            self.namespaces.create("", &json!({"metadata": {"name": spec.source_namespace}})).await?;
        }
        self.confirm_unused(job.name(), plan.vacated.iter().map(String::as_str)).await?;
        for (project, found) in plan.projects.iter().zip(&mut seen.projects) {
            put(job, &view.projects, project.as_ref(), found).await?;
        }
        put(job, &view.applications, plan.application.as_ref(), &mut seen.application).await?;
        Ok(seen.report(spec, &plan))
    }

    /// An Application that the watch has yet to bring would be stranded, so the server is asked.
    async fn confirm_unused(&self, project: &str, namespaces: impl Iterator<Item = &str>) -> Result<(), Error> {
        let uses_project = |app: &Object<Application>| *app.body.project == *project;
        for namespace in namespaces {
            if self.view.applications.fetch_any(namespace, uses_project).await? {
                return Err(Error::Stale);
            }
        }
        Ok(())
    }

    /// Takes one step towards removing what a deleted source left.
    async fn remove(&self, job: &Job<'_>, seen: &Seen<'_>) -> Result<(), Error> {
        let View { projects, applications, .. } = self.view;
        match seen.removal() {
            Some(Removal::Wait(project, note)) => job.raise(&PROJECT, project, &note),
            Some(Removal::KeepOnlyFinalizers(app, kept)) if self.may_remove(job, &APPLICATION, app).await? => {
                applications.merge(app, json!({"metadata": {"finalizers": kept}})).await?;
            }
            Some(Removal::Application(app)) if self.may_remove(job, &APPLICATION, app).await? => {
                applications.delete(app).await?;
            }
            Some(Removal::Project(project)) if self.may_remove(job, &PROJECT, project).await? => {
                self.confirm_unused(&project.name, marks::namespaces(project)).await?;
                projects.delete(project).await?;
                tracing::info!(name = project.name, "project removed");
            }
            _ => {}
        }
        Ok(())
    }

    /// Only if the source itself was deleted, and did not just go with its CRD.
    async fn may_remove(&self, job: &Job<'_>, resource: &Resource, output: &Meta) -> Result<bool, Error> {
        let crd = self.view.sources.crd_uid();
        if marks::crd_uid(output) == Some(&crd) && crd::live_uid(&self.context.api, &SOURCE).await? == Some(crd) {
            return Ok(true);
        }
        let message = format!(
            "the source {:?} went when its CRD was deleted or recreated, so its objects stay: restore it, or delete them by hand",
            job.name()
        );
        job.raise(resource, output, &Note::new(Reason::Orphaned, message));
        Ok(false)
    }
}

/// Writes `put`, if there is one, and replaces `found` with what the server stored.
async fn put<B: Body>(
    job: &Job<'_>,
    cache: &Cache<B>,
    put: Option<&Put>,
    found: &mut Option<Rc<Object<B>>>,
) -> Result<(), Error> {
    let Some(put) = put else { return Ok(()) };
    job.writing(cache.resource(), &put.name);
    let stored = match found {
        Some(found) => match cache.edit(&found.meta, put, Put::apply_to).await {
            // It is already the server's reply to this very write.
            Err(Error::Altered(_)) => return Ok(()),
            result => result?,
        },
        None => {
            let mut new = Document::default();
            put.apply_to(&mut new)?;
            cache.create(job.namespace(), &new).await?
        }
    };
    tracing::info!(kind = cache.resource().kind, name = put.name, "written");
    *found = Some(stored);
    Ok(())
}
