//! Turns each RestrictedGitSource into two Argo CD projects and an Application that confine a team.

mod dry_run;
mod enforcement;
pub mod flags;
mod pace;
mod view;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Instant;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::json;

use crate::model::{Body, Custom, Document, Key, Meta, Note, Object, Outcome, Report, Resource, key};
use crate::runtime::cache::crd::Check;
use crate::runtime::cache::{Cache, Loads, Phase, worst};
use crate::runtime::client::Error;
use crate::runtime::reconcile::{Context, Job, Reconciler, Verdict};
use crate::sources::{
    APPLICATION, Application, Observed, PROJECT, Projects, Put, Removal, SourceFields, Step, StoredSource, Task, Trial,
    decode, marks, removal, report,
};
use dry_run::DryRuns;
use enforcement::Enforcement;
use pace::Pace;

pub use flags::Flags;
pub use view::View;

impl Reconciler for View {
    fn lead<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, ()> {
        let enforcement = Enforcement::open(context, self);
        let sources =
            GitSources { context, view: self, enforcement, dry_runs: DryRuns::default(), paces: RefCell::default() };
        sources.run().boxed_local()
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
    enforcement: Enforcement<'a>,
    dry_runs: DryRuns,
    paces: RefCell<HashMap<Key, Pace>>,
}

impl GitSources<'_> {
    async fn run(self) {
        let Self { context, view, .. } = self;
        view.queue.get_or_init(|| context.queue());
        context.work_on(&view.sources);
        self.work_on_owners(&view.projects);
        self.work_on_owners(&view.applications);
        let caches = [view.caches(), vec![&self.enforcement.namespaces]].concat();
        let optional = self.enforcement.optional_caches();
        let may_start = || {
            let may_start = context.phase_beside(&caches, &optional) <= Phase::Missing
                && view.sources.phase() == Phase::Synced
                && optional.iter().all(|cache| cache.phase() != Phase::Loading);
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

    /// A project confines its team whatever has become of its source, and however the work on that ends.
    async fn reconcile(&self, job: &Job<'_>) -> Result<(), Error> {
        let result = self.reconcile_source(job).await;
        result.and(self.follow_project(job).await)
    }

    async fn follow_project(&self, job: &Job<'_>) -> Result<(), Error> {
        if !self.is_at_home(job) || !self.has_argo_cd() {
            return Ok(());
        }
        let source = job.read_own(&self.view.sources).filter(|source| !source.meta.is_deleting());
        let accepted = source.as_deref().and_then(|source| self.view.accepted(source).ok());
        let asked = accepted.map(|spec| spec.source_namespace.as_str());
        self.enforcement.follow_project(job, &self.observe(job, source.as_deref()), asked).await
    }

    async fn reconcile_source(&self, job: &Job<'_>) -> Result<(), Error> {
        let sources = &self.view.sources;
        let source = job.read_own(sources).filter(|source| !source.meta.is_deleting());
        let observed = self.observe(job, source.as_deref());
        let Some(source) = source else { return self.remove(job, &observed).await };
        let suspends = self.suspends(&observed, &source).await?;
        let fallback = with_suspension(&source, observed.is_suspended());
        let task = Task::new(&source, self.view.accepted(&source), suspends, self.has_argo_cd());
        job.reconcile(sources, fallback.as_ref().unwrap_or(&source), self.work(job, task, observed)).await
    }

    /// Reports nothing after a change of windows, since the changed projects run the job again.
    async fn work(
        &self,
        job: &Job<'_>,
        mut task: Task<'_>,
        mut observed: Observed<'_>,
    ) -> Result<Option<Report<SourceFields>>, Error> {
        let view = self.view;
        // The verdict holds only until the first wait, so the reservation must come before that.
        let mut reservation = None;
        let mut report = loop {
            match task.next_step(&observed) {
                Step::SetWindows(windows) => {
                    return self.set_windows(job, &task, observed, windows).await.map(|()| None);
                }
                Step::TryProject(put) => {
                    reservation.get_or_insert_with(|| view.reserve(job.name()));
                    task.trial = Trial::Kept(self.dry_runs.ask(&self.context.api, job, &put, &view.projects).await?);
                }
                Step::PrepareNamespace(namespace) => {
                    if namespace.widens {
                        reservation.get_or_insert_with(|| view.reserve(job.name()));
                    }
                    let gap = self.enforcement.prepare(job, &observed, &namespace).await?;
                    task.namespace = Some(gap.map_or(Ok(()), Err));
                }
                Step::Write { plan, vacated } => {
                    self.confirm_unused(job.name(), vacated.iter().map(String::as_str)).await?;
                    for (project, found) in plan.projects.iter().zip(observed.projects.iter_mut()) {
                        put(job, &view.projects, project.as_ref(), found).await?;
                    }
                    put(job, &view.applications, plan.application.as_ref(), &mut observed.application).await?;
                    task.is_written = true;
                }
                Step::Report(report) => break *report,
            }
        };
        match (&task.trial, &report.outcome) {
            (Trial::Kept(_), Outcome::Problem(_)) => self.dry_runs.repeat(job),
            _ => self.dry_runs.forget(job),
        }
        if let (true, Ok(spec)) = (task.is_written, task.source.spec()) {
            self.enforcement.follow_project(job, &observed, Some(&spec.source_namespace)).await?;
            report.outcome = self.enforcement.gap(job).map_or(report.outcome, Outcome::Problem);
            report.warnings.extend(view.shared_destination(job.name(), spec));
        }
        Ok(Some(self.paced(job, report, task.source.fields())))
    }

    fn has_argo_cd(&self) -> bool {
        worst(&[&self.view.projects, &self.view.applications]) != Phase::Missing
    }

    fn is_at_home(&self, job: &Job) -> bool {
        job.namespace() == self.view.settings.argocd_namespace
    }

    fn observe<'s>(&'s self, job: &'s Job, source: Option<&StoredSource>) -> Observed<'s> {
        let View { settings, sources, projects, applications, .. } = self.view;
        let names = Projects { team: job.name(), restricted: &marks::restricted(job.name()) };
        let mut observed = Observed {
            settings,
            crd: sources.crd(),
            name: job.name(),
            projects: names.map(|name| job.read(projects, job.namespace(), name)),
            application: job.read_own(applications),
            users: Vec::new(),
        };
        if self.is_at_home(job) {
            observed.users =
                observed.groups(source).iter().flat_map(|group| job.read_group(applications, group)).collect();
        }
        observed
    }

    /// The cache keeps nothing of a spec that cannot be read, so then the server is asked.
    async fn suspends(&self, observed: &Observed<'_>, source: &StoredSource) -> Result<bool, Error> {
        match source.spec() {
            Ok(spec) => Ok(spec.suspends()),
            Err(_) if observed.projects.iter().all(Option::is_none) => Ok(false),
            Err(_) => Ok(decode::suspends(&self.view.sources.fetch_json(&source.meta).await?)),
        }
    }

    async fn set_windows(
        &self,
        job: &Job<'_>,
        task: &Task<'_>,
        mut observed: Observed<'_>,
        windows: Projects<Option<Put>>,
    ) -> Result<(), Error> {
        let mut result = Ok(());
        for (window, found) in windows.iter().zip(observed.projects.iter_mut()) {
            result = result.and(put(job, &self.view.projects, window.as_ref(), found).await);
        }
        result?;
        let Step::SetWindows(Projects { team, restricted }) = task.next_step(&observed) else { return Ok(()) };
        let undone = team.or(restricted).unwrap_or_default().name;
        Err(Error::Altered(format!("sync window of the AppProject {undone:?}")))
    }

    /// Keeps what status says of the team's Applications, if that was written too recently.
    fn paced(&self, job: &Job, mut report: Report<SourceFields>, status: &SourceFields) -> Report<SourceFields> {
        let held_back = report::with_stored_team(&report.fields, status);
        if held_back != report.fields {
            let now = Instant::now();
            let mut paces = self.paces.borrow_mut();
            let pace = paces.entry(job.key.clone()).or_insert(Pace::new(now));
            if !pace.take_turn(now) {
                report.fields = held_back;
                job.again_at(pace.next);
            }
        }
        report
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
    async fn remove(&self, job: &Job<'_>, observed: &Observed<'_>) -> Result<(), Error> {
        let View { projects, applications, .. } = self.view;
        self.dry_runs.forget(job);
        self.paces.borrow_mut().remove(&job.key);
        let Some(removal) = observed.removal().filter(|_| self.has_argo_cd()) else { return Ok(()) };
        if let Some((resource, output)) = removal.written()
            && !self.may_remove(job, resource, output).await
        {
            return Ok(());
        }
        match removal {
            Removal::LeftBehind(app, note) => job.raise(&APPLICATION, app, &note),
            Removal::Wait(project, note) => job.raise(&PROJECT, project, &note),
            Removal::Close(project, put) => {
                projects.edit(project, &put, Put::apply_to).await?;
                tracing::info!(name = project.name, "project closed");
            }
            Removal::KeepOnlyFinalizers(app, kept) => {
                drop(applications.merge(app, json!({"metadata": {"finalizers": kept}})).await?)
            }
            Removal::Application(app) => applications.delete(app).await?,
            Removal::Project(project) => {
                self.confirm_unused(&project.name, marks::namespaces(project)).await?;
                projects.delete(project).await?;
                tracing::info!(name = project.name, "project removed");
            }
        }
        Ok(())
    }

    async fn may_remove(&self, job: &Job<'_>, resource: &Resource, output: &Meta) -> bool {
        let sources = &self.view.sources;
        match job.check_crd(sources, resource, output).await {
            Check::Live if sources.crd().covers(output) => return true,
            Check::Live | Check::NotLive => job.raise(resource, output, &removal::orphaned(job.name())),
            Check::Unknown { .. } => {}
        }
        false
    }
}

/// A failed job leaves the status fields of the source that it is given, but must still show whether the
/// team is stopped. None if `source` shows that already.
fn with_suspension(source: &StoredSource, is_suspended: bool) -> Option<StoredSource> {
    let suspended = is_suspended.then_some(true);
    (source.fields().suspended != suspended).then(|| {
        let mut status = source.body.status.clone();
        status.fields.suspended = suspended;
        Object { meta: source.meta.clone(), body: Custom::refused(Note::undecodable("it is not read"), status) }
    })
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
