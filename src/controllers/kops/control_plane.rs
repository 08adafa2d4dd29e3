//! Tells Cluster API that a control plane which kOps manages is up. Only status is written.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::bootstrap::control_plane::api::{CONTROL_PLANE, ControlPlaneBody, ControlPlaneFields, StoredControlPlane};
use crate::bootstrap::control_plane::plan;
use crate::bootstrap::objects::{CLUSTER_API_PREFIX, CLUSTER_LABEL, Cluster, Kubeconfig};
use crate::model::{Key, Limits, Note, Object, Outcome, Reason, Report, Resource};
use crate::runtime::cache::{Cache, Loads, Phase, Watch};
use crate::runtime::client::{Api, Error};
use crate::runtime::reconcile::{Context, Job};
use crate::runtime::wake::Wake;

/// Ends the key of a job, since a KopsConfig may have the same name.
const JOB_SUFFIX: &str = " (control plane)";
/// Replacing a CRD changes none of its objects, so nothing says when a status could be stored whole.
const TRY_AGAIN: Duration = Duration::from_secs(300);

/// A status of which the installed CRD kept only a part.
struct Pruned {
    report: Report<ControlPlaneFields>,
    /// Of the object as it was left.
    version: String,
    until: Instant,
}

pub struct ControlPlanes {
    objects: Cache<ControlPlaneBody>,
    secrets: Cache<Kubeconfig>,
    pruned: RefCell<HashMap<Key, Pruned>>,
}

impl ControlPlanes {
    pub fn open(api: &Api, wake: &Wake, namespaces: &[String]) -> Self {
        let objects = Watch::decoded(CONTROL_PLANE, |json| Object::decode_keeping(json, CLUSTER_API_PREFIX));
        let secrets = Watch::decoded(Resource::SECRET, Object::decode_bare).labelled(CLUSTER_LABEL);
        Self {
            objects: Cache::start(api, wake, objects.within(namespaces).limited(Limits::of(super::MOST_OBJECTS))),
            secrets: Cache::start(api, wake, secrets.within(namespaces)),
            pruned: RefCell::default(),
        }
    }

    pub fn caches(&self) -> [&dyn Loads; 2] {
        [&self.objects, &self.secrets]
    }

    pub fn queue_jobs(&self, context: &Context) {
        context.count_not_ready(&self.objects);
        let queue = context.queue();
        self.objects.on_change(move |change| queue.add(&format!("{}{JOB_SUFFIX}", change.key).into()));
    }

    pub fn has_job(job: &Job) -> bool {
        job.key.ends_with(JOB_SUFFIX)
    }

    pub async fn reconcile(&self, job: &Job<'_>, clusters: &Cache<Cluster>) -> Result<(), Error> {
        let namespace = job.namespace();
        let found = job.read(&self.objects, namespace, job.name().trim_end_matches(JOB_SUFFIX));
        let Some(object) = found.filter(|object| !object.meta.is_deleting()) else {
            self.pruned.borrow_mut().remove(&job.key);
            return Ok(());
        };
        let report = match clusters.phase_in(namespace).max(self.secrets.phase_in(namespace)) {
            Phase::Loading | Phase::Failing => return Ok(()),
            Phase::Missing => {
                let message = "Cluster API's Cluster CRD is not installed";
                object.unchanged(Outcome::Waiting(Note::new(Reason::WaitingForClusterAPI, message)))
            }
            Phase::Synced => {
                let name = plan::cluster_name(&object.meta);
                let cluster = name.and_then(|name| job.read(clusters, namespace, name));
                let secret = name.and_then(|name| job.read(&self.secrets, namespace, &plan::secret_name(name)));
                plan::plan(&object, cluster.as_deref(), secret.as_ref().map(|secret| &secret.body))
            }
        };
        self.write(job, &object, report).await
    }

    /// A status that was pruned is not sent again while nothing has changed.
    async fn write(
        &self,
        job: &Job<'_>,
        object: &StoredControlPlane,
        report: Report<ControlPlaneFields>,
    ) -> Result<(), Error> {
        let meta = &object.meta;
        let earlier = self.pruned.borrow_mut().remove(&job.key);
        let is_current =
            |it: &Pruned| it.report == report && it.version == meta.resource_version && Instant::now() < it.until;
        let pruned = match earlier.filter(is_current) {
            Some(pruned) => pruned,
            None => match job.report(&self.objects, object, &report).await {
                Err(Error::Pruned(_)) => {
                    let stored = self.objects.get(&meta.namespace, &meta.name);
                    let version = stored.map(|stored| stored.meta.resource_version.clone()).unwrap_or_default();
                    Pruned { report, version, until: Instant::now() + TRY_AGAIN }
                }
                result => return result,
            },
        };
        job.raise(&CONTROL_PLANE, meta, &plan::pruned(&CONTROL_PLANE.name()));
        job.again_at(pruned.until);
        self.pruned.borrow_mut().insert(job.key.clone(), pruned);
        Ok(())
    }
}
