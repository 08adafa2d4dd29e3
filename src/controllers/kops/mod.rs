//! A Cluster API bootstrap provider: checks the worker script that kOps made, and serves it.
//! `control_plane` is the optional control plane provider beside it.

mod control_plane;
mod scripts;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde::de::DeserializeOwned;

use crate::bootstrap::api::{CONFIG, ConfigFields, ConfigSpec, StoredConfig};
use crate::bootstrap::objects::{
    CLUSTER, CLUSTER_API_PREFIX, Cluster, MACHINE, Member, OLDER_VERSION, Output, POOL, Source,
};
use crate::bootstrap::plan::{self, OUTPUT_LABEL, Observed, SOURCE_LABEL};
use crate::model::{Body, Custom, Limits, Note, Object, Outcome, Reason, Report, Resource, namespace};
use crate::runtime::cache::{Cache, Loads, Phase, Watch};
use crate::runtime::client::{Api, Error};
use crate::runtime::reconcile::{Context, Job, Reconciler};
use crate::runtime::wake::Wake;
use control_plane::ControlPlanes;
use scripts::{Fetched, Scripts};

/// Secrets that are not ours are not watched, so one that is in the way is read again this often.
const RECHECK: Duration = Duration::from_secs(10);
/// Of each of our kinds.
const MOST_OBJECTS: usize = 5000;
const ALL_NAMESPACES: &str = "*";

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Flags {
    /// The namespaces that KopsBootstrap works in; * or none means all
    #[arg(long, value_delimiter = ',', value_parser = namespace_or_all, action = clap::ArgAction::Set)]
    kops_namespaces: Vec<String>,
    /// Serve KopsControlPlane too
    #[arg(long, default_value = "true")]
    kops_control_plane: bool,
}

fn namespace_or_all(text: &str) -> Result<String, String> {
    if text.trim() == ALL_NAMESPACES { Ok(ALL_NAMESPACES.into()) } else { namespace(text) }
}

impl Flags {
    /// Empty means all.
    fn namespaces(&self) -> Vec<String> {
        let listed: BTreeSet<_> = self.kops_namespaces.iter().cloned().collect();
        if listed.contains(ALL_NAMESPACES) { Vec::new() } else { Vec::from_iter(listed) }
    }
}

pub struct Kops {
    api: Api,
    wake: Wake,
    namespaces: Vec<String>,
    configs: Cache<Custom<ConfigSpec, ConfigFields>>,
    clusters: Cache<Cluster>,
    machines: Cache<Member>,
    /// Started by the first config that a pool owns, since many clusters lack the CRD.
    pools: OnceCell<Cache<Member>>,
    secrets: Cache<Source>,
    maps: Cache<Source>,
    outputs: Cache<Output>,
    scripts: Scripts,
    control_planes: Option<ControlPlanes>,
}

impl Reconciler for Kops {
    fn lead<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, ()> {
        context.work_on(&self.configs);
        self.control_planes.iter().for_each(|control_planes| control_planes.queue_jobs(context));
        let may_start = || {
            let mut caches = self.caches().to_vec();
            caches.extend(self.control_planes.iter().flat_map(ControlPlanes::caches));
            let pools = self.pools.get().map(|pools| pools as &dyn Loads);
            context.phase_beside(&caches, pools.as_slice()) != Phase::Loading
        };
        let work = async |job: &Job| match &self.control_planes {
            Some(control_planes) if ControlPlanes::has_job(job) => control_planes.reconcile(job, &self.clusters).await,
            _ => self.reconcile(job).await,
        };
        context.drive(may_start, work).boxed_local()
    }
}

/// For other people's kinds, of which no metadata is read.
fn bare<B: DeserializeOwned + Body>(resource: Resource, namespaces: &[String]) -> Watch<B> {
    Watch::decoded(resource, Object::decode_bare).within(namespaces)
}

impl Kops {
    pub fn open(api: &Api, wake: &Wake, flags: &Flags) -> Self {
        let namespaces = flags.namespaces();
        let configs = Watch::decoded(CONFIG, |json| Object::decode_keeping(json, CLUSTER_API_PREFIX));
        let sources = |resource| bare(resource, &namespaces).labelled(&format!("{SOURCE_LABEL}=true"));
        Self {
            api: api.clone(),
            wake: wake.clone(),
            configs: Cache::start(api, wake, configs.within(&namespaces).input().limited(Limits::of(MOST_OBJECTS))),
            clusters: Cache::start(api, wake, bare(CLUSTER, &namespaces).or_version(OLDER_VERSION)),
            machines: Cache::start(api, wake, bare(MACHINE, &namespaces).or_version(OLDER_VERSION)),
            pools: OnceCell::new(),
            secrets: Cache::start(api, wake, sources(Resource::SECRET)),
            maps: Cache::start(api, wake, sources(Resource::CONFIG_MAP)),
            outputs: Cache::start(api, wake, Watch::all(Resource::SECRET).within(&namespaces).labelled(OUTPUT_LABEL)),
            scripts: Scripts::default(),
            control_planes: flags.kops_control_plane.then(|| ControlPlanes::open(api, wake, &namespaces)),
            namespaces,
        }
    }

    fn caches(&self) -> [&dyn Loads; 6] {
        [&self.configs, &self.clusters, &self.machines, &self.secrets, &self.maps, &self.outputs]
    }

    fn pools(&self) -> &Cache<Member> {
        let watch = || bare(POOL, &self.namespaces).or_version(OLDER_VERSION);
        self.pools.get_or_init(|| Cache::start(&self.api, &self.wake, watch()))
    }

    /// A namespace that cannot be read, because it and our Role are gone, stops no other.
    fn phase_for(&self, config: &StoredConfig) -> Phase {
        let namespace = &config.meta.namespace;
        let pools = config.meta.owner(&POOL).map(|_| self.pools().phase_in(namespace));
        let phases = self.caches().map(|cache| cache.phase_in(namespace));
        phases.into_iter().chain(pools.filter(|phase| *phase != Phase::Missing)).max().unwrap_or(Phase::Loading)
    }

    async fn reconcile(&self, job: &Job<'_>) -> Result<(), Error> {
        let Some(config) = job.read_own(&self.configs).filter(|config| !config.meta.is_deleting()) else {
            self.scripts.keep_for(&job.key, Vec::new());
            return Ok(());
        };
        match self.phase_for(&config) {
            Phase::Synced => job.reconcile(&self.configs, &config, self.provide(job, &config)).await,
            Phase::Missing => {
                let message = "Cluster API's Cluster and Machine CRDs are not installed";
                let waiting = Outcome::Waiting(Note::new(Reason::WaitingForClusterAPI, message));
                job.report(&self.configs, &config, &config.unchanged(waiting)).await
            }
            Phase::Loading | Phase::Failing => Ok(()),
        }
    }

    async fn provide(&self, job: &Job<'_>, config: &StoredConfig) -> Result<Option<Report<ConfigFields>>, Error> {
        let meta = &config.meta;
        job.writing(&Resource::SECRET, &meta.name);
        let machine = meta.owner(&MACHINE).and_then(|owner| job.read(&self.machines, &meta.namespace, &owner.name));
        let pool = meta.owner(&POOL).and_then(|owner| job.read(self.pools(), &meta.namespace, &owner.name));
        let cluster_name = plan::cluster_name(meta, machine.as_deref().or(pool.as_deref()));
        let cluster = cluster_name.and_then(|name| job.read(&self.clusters, &meta.namespace, name));
        let script = match &cluster {
            Some(cluster) => self.script(job, config, &cluster.meta.name).await?,
            None => None,
        };
        let secret = self.secret(job).await?;
        let served = match secret.as_deref().filter(|secret| plan::is_ours(&secret.meta, meta)) {
            Some(ours) => Some(self.scripts.served(&self.api, ours, script.as_ref()).await?),
            None => None,
        };
        self.scripts.keep_for(&job.key, script.iter().chain(&served).cloned().collect());
        let observed = Observed {
            machine,
            pool,
            cluster,
            script: script.as_deref().map(Option::as_ref),
            secret: secret.as_ref().map(|secret| &secret.meta),
            served: served.as_deref().and_then(Option::as_ref).map(|script| &script.summary),
        };
        let plan = observed.plan(config);
        if let Some(write) = plan.write {
            match observed.secret {
                Some(secret) => self.outputs.merge(secret, write).await?,
                None => self.outputs.create(&meta.namespace, &write).await?,
            };
            tracing::info!(namespace = meta.namespace, name = meta.name, "bootstrap Secret written");
        }
        Ok(Some(plan.report))
    }

    /// None if the config names no source that exists.
    async fn script(&self, job: &Job<'_>, config: &StoredConfig, cluster: &str) -> Result<Option<Fetched>, Error> {
        let Ok((resource, at)) = plan::source(config, cluster) else { return Ok(None) };
        let cache = if resource == Resource::SECRET { &self.secrets } else { &self.maps };
        let Some(source) = job.read(cache, job.namespace(), &at.name) else { return Ok(None) };
        self.scripts.in_source(cache, &source, &at.key).await.map(Some)
    }

    /// The Secret that has the config's name.
    async fn secret(&self, job: &Job<'_>) -> Result<Option<Rc<Object<Output>>>, Error> {
        if let Some(watched) = job.read_own(&self.outputs) {
            return Ok(Some(watched));
        }
        let unwatched = self.outputs.fetch(job.namespace(), job.name()).await?;
        if unwatched.is_some() {
            job.again_at(Instant::now() + RECHECK);
        }
        Ok(unwatched.map(Rc::new))
    }
}
