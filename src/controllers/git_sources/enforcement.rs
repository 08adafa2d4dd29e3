//! Keeps a team's source namespaces under the chart's admission policy, `templates/boundary-policy.yaml`.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::View;
use crate::model::{Meta, Note, Nothing, Object, RawMeta, Reason, Resource, key};
use crate::runtime::cache::{Cache, Loads, Phase, Watch};
use crate::runtime::client::Error;
use crate::runtime::reconcile::{Context, Job};
use crate::sources::SourceNamespace;
use crate::sources::argo::runs_delete_hooks;
use crate::sources::{APPLICATION, Application, Marks, Observed, PolicyRules, marks, namespace_marks, policy_rules};

const NAMESPACE: Resource = Resource::new("", "v1", "Namespace", "namespaces");
const POLICY: Resource =
    Resource::new("admissionregistration.k8s.io", "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies");
const BINDING: Resource =
    Resource { kind: "ValidatingAdmissionPolicyBinding", plural: "validatingadmissionpolicybindings", ..POLICY };
const SELECTOR: &str = "gitops-runtime.io/boundary";
const ON_APPLICATIONS: &str = "gitops-runtime-team-applications";
const ON_PARENTS: &str = "gitops-runtime-parent-applications";
const ON_NAMESPACES: &str = "gitops-runtime-source-namespaces";
/// The policy refuses a dry run of an Application of this name.
const PROBE: &str = "gitops-runtime-probe";
/// The API server sees a new label at once, and a new policy within a second.
const PROBE_PAUSES: [u64; 5] = [0, 50, 200, 750, 1500];
const PROBE_AGAIN: Duration = Duration::from_secs(5);

pub struct Enforcement<'a> {
    context: &'a Context,
    view: &'a View,
    pub namespaces: Cache<Option<Box<Marks>>>,
    policies: Cache<Nothing>,
    bindings: Cache<Nothing>,
}

impl<'a> Enforcement<'a> {
    /// A marked namespace's source is a job even if it is gone.
    pub fn open(context: &'a Context, view: &'a View) -> Self {
        let namespaces = Watch::decoded(NAMESPACE, namespace_marks::decode).grouped_by(namespace_marks::group);
        let namespaces = context.watch(namespaces);
        let queue = context.queue();
        let home = view.settings.argocd_namespace.clone();
        namespaces.on_change(move |change| {
            let marks = change.both().filter_map(|namespace| namespace.body.as_deref());
            marks.filter(|marks| marks.home == home).for_each(|marks| queue.add(&key(&home, &marks.source)));
        });
        let watch = |resource| context.watch(Watch::decoded(resource, Object::decode_bare).labelled(SELECTOR));
        Self { context, view, namespaces, policies: watch(POLICY), bindings: watch(BINDING) }
    }

    /// Sources go on working if these cannot be read, and say so.
    pub fn optional_caches(&self) -> [&dyn Loads; 2] {
        [&self.policies, &self.bindings]
    }

    /// Says which part of the policy is not there.
    pub fn gap(&self, job: &Job) -> Option<Note> {
        let policies = [ON_APPLICATIONS, ON_NAMESPACES].map(|name| (&self.policies, name));
        let bindings = [ON_APPLICATIONS, ON_PARENTS, ON_NAMESPACES].map(|name| (&self.bindings, name));
        let mut parts = policies.into_iter().chain(bindings);
        let (cache, name) = parts.find(|(cache, name)| job.read(cache, "", name).is_none())?;
        let kind = cache.resource().kind;
        Some(not_enforced(&match cache.phase() {
            Phase::Synced => format!("the {kind} {name:?} is missing: upgrade or sync the chart"),
            _ => format!("the {kind} {name:?} cannot be listed: check the operator's rights"),
        }))
    }

    /// Creates the source namespace if it is missing, and puts it under the policy if need be, or says why it is not.
    pub async fn prepare(
        &self,
        job: &Job<'_>,
        observed: &Observed<'_>,
        wanted: &SourceNamespace,
    ) -> Result<Option<Note>, Error> {
        let SourceNamespace { name, rules, needs_policy, .. } = wanted;
        if job.read(&self.namespaces, "", name).is_none() {
            let mut metadata = observed.marking(rules);
            metadata["name"] = name.as_str().into();
            job.writing(&NAMESPACE, name);
            self.namespaces.create("", &json!({"metadata": metadata})).await?;
        }
        if !needs_policy {
            return Ok(None);
        }
        if let Some(gap) = self.gap(job) {
            return Ok(Some(gap));
        }
        let namespace = self.namespaces.get("", name).ok_or(Error::Stale)?;
        if observed.lacks_marks(&namespace, rules) {
            self.mark(job, &namespace.meta, observed.marking(rules)).await?;
        }
        if !self.is_in_force(job, name).await? {
            job.again_at(Instant::now() + PROBE_AGAIN);
            let cause = format!(
                "the {} {ON_APPLICATIONS:?} does not act in {name:?}: undo any edit of it and its binding",
                POLICY.kind
            );
            return Ok(Some(not_enforced(&cause)));
        }
        if !rules.allows_delete_hooks {
            self.remove_hooks(job, observed.users.iter().filter(|app| app.meta.namespace == *name).map(AsRef::as_ref))
                .await?;
        }
        Ok(None)
    }

    /// Makes the marks, and the finalizers of Applications, follow the team's stored project. `asked` is the source
    /// namespace of an accepted source.
    pub async fn follow_project(
        &self,
        job: &Job<'_>,
        observed: &Observed<'_>,
        asked: Option<&str>,
    ) -> Result<(), Error> {
        let rules = observed.policy_rules();
        let own = observed.source_namespaces(asked);
        let marked = job.read_group(&self.namespaces, job.name()).into_iter();
        let given_up = marked.filter(|namespace| !own.contains(namespace.meta.name.as_str()));
        let held = own.iter().filter_map(|name| job.read(&self.namespaces, "", name));
        for namespace in held.chain(given_up).collect::<Vec<_>>() {
            if let Some(metadata) = observed.remarking(&namespace, &own, rules.as_ref()) {
                self.mark(job, &namespace.meta, metadata).await?;
            }
        }
        let team_apps = observed.users.iter().filter(|app| own.contains(app.meta.namespace.as_str()));
        if let Some(rules) = &rules {
            self.end_syncs(job, rules, team_apps.clone().map(AsRef::as_ref)).await?;
        }
        let refuses_hooks = rules.is_some_and(|rules| !rules.allows_delete_hooks);
        let of_team = team_apps.filter(|_| refuses_hooks);
        let parent = observed.application.iter().filter(|app| marks::owner(&app.meta) == Some(observed.name));
        self.remove_hooks(job, of_team.chain(parent).map(AsRef::as_ref)).await
    }

    /// The policy lets a sync go on that began under wider rules, and a team can make one last for ever.
    async fn end_syncs(
        &self,
        job: &Job<'_>,
        rules: &PolicyRules,
        apps: impl Iterator<Item = &Object<Application>>,
    ) -> Result<(), Error> {
        let is_allowed = rules.allows_repository();
        for app in apps {
            let Some(url) = app.body.syncing_from.iter().find(|url| !is_allowed(url)) else { continue };
            job.writing(&APPLICATION, &app.meta.name);
            self.view
                .applications
                .merge(&app.meta, json!({"operation": null, "status": {"operationState": null}}))
                .await?;
            job.warn(&APPLICATION, &app.meta, &policy_rules::sync_ended(job.name(), url));
        }
        Ok(())
    }

    async fn mark(&self, job: &Job<'_>, namespace: &Meta, metadata: Value) -> Result<(), Error> {
        job.writing(&NAMESPACE, &namespace.name);
        self.namespaces.merge(namespace, json!({"metadata": metadata})).await?;
        tracing::info!(kind = NAMESPACE.kind, name = namespace.name, "written");
        Ok(())
    }

    /// If someone else's policy refuses the probe first, ours may be behind it, and is known to exist.
    async fn is_in_force(&self, job: &Job<'_>, namespace: &str) -> Result<bool, Error> {
        job.writing(&APPLICATION, PROBE);
        let spec = json!({"project": job.name(), "destination": {}});
        let probe = json!({"apiVersion": APPLICATION.api_version(), "kind": APPLICATION.kind, "metadata": {"name": PROBE}, "spec": spec});
        for pause in PROBE_PAUSES {
            tokio::time::sleep(Duration::from_millis(pause)).await;
            match self.context.api.dry_run().force_apply(&APPLICATION.collection(namespace), PROBE, probe.clone()).await
            {
                Err(Error::Status { code: 400..500, message, .. }) if message.contains(" denied ") => return Ok(true),
                admitted => drop(admitted?),
            }
        }
        Ok(false)
    }

    /// The policy refuses new finalizers for delete hooks. These were there before it, or before hooks were refused.
    async fn remove_hooks(&self, job: &Job<'_>, apps: impl Iterator<Item = &Object<Application>>) -> Result<(), Error> {
        let applications = &self.view.applications;
        for app in apps.filter(|app| app.body.has_delete_hooks) {
            job.writing(&APPLICATION, &app.meta.name);
            let json = applications.fetch_json(&app.meta).await?;
            let (hooks, kept): (Vec<_>, Vec<_>) =
                RawMeta::of(&json)?.all_finalizers()?.into_iter().partition(|finalizer| runs_delete_hooks(finalizer));
            if !hooks.is_empty() {
                applications.merge(&Meta::bare(&json)?, json!({"metadata": {"finalizers": kept}})).await?;
                job.warn(&APPLICATION, &app.meta, &policy_rules::hooks_refused(job.name()));
            }
        }
        Ok(())
    }
}

fn not_enforced(cause: &str) -> Note {
    let message =
        format!("{cause}. Until then a team can get past its project, so none gets a new project or source namespace");
    Note::new(Reason::BoundaryNotEnforced, message)
}
