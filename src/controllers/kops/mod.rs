//! A Cluster API bootstrap provider: checks the worker script that kOps made, and serves it.

mod api;
mod objects;
mod plan;
mod script;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

use api::{CONFIG, ConfigFields, ConfigSpec, StoredConfig};
use objects::{CLUSTER, Cluster, MACHINE, Member, OLDER_VERSION, Output, POOL, SourceMap, SourceSecret};
use plan::{OUTPUT_LABEL, SOURCE_LABEL, Seen};

use crate::reason::{Note, Reason};
use crate::runtime::cache::handle::{Cache, Loads, worst};
use crate::runtime::cache::object::{Object, Resource};
use crate::runtime::cache::watch::{Phase, Watch};
use crate::runtime::client::error::Error;
use crate::runtime::reconcile::context::Context;
use crate::runtime::reconcile::status::{Custom, Outcome, Report};

/// Secrets that are not ours are not watched, so one that is in the way is read again this often.
const RECHECK: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Flags {
    /// The namespaces that KopsBootstrap works in; none means all
    #[arg(long, value_delimiter = ',', value_parser = crate::cli::namespace, action = clap::ArgAction::Set)]
    kops_namespaces: Vec<String>,
}

pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![api::KopsConfig::crd(), api::KopsConfigTemplate::crd()]
}

/// A Secret that lacks our label, or the lack of one, as the server gave it.
type Unwatched = Option<Rc<Object<Output>>>;

struct Kops<'a> {
    context: &'a Context,
    namespaces: Vec<String>,
    configs: Cache<Custom<ConfigSpec, ConfigFields>>,
    clusters: Cache<Cluster>,
    machines: Cache<Member>,
    /// Started by the first config that a pool owns, since many clusters lack the CRD.
    pools: OnceCell<Cache<Member>>,
    secrets: Cache<SourceSecret>,
    maps: Cache<SourceMap>,
    outputs: Cache<Output>,
    /// By the config's UID, with the time at which to ask again.
    unwatched: RefCell<HashMap<String, (Unwatched, Instant)>>,
}

pub async fn run(context: Context, flags: Flags) {
    let mut namespaces = flags.kops_namespaces;
    namespaces.sort();
    namespaces.dedup();
    let watch = |resource| Watch::all(resource).within(&namespaces);
    let sources = |resource| watch(resource).labelled(&format!("{SOURCE_LABEL}=true"));
    let kops = Kops {
        context: &context,
        configs: context.watch(watch(CONFIG)),
        clusters: context.watch(watch(CLUSTER).or_version(OLDER_VERSION)),
        machines: context.watch(watch(MACHINE).or_version(OLDER_VERSION)),
        pools: OnceCell::new(),
        secrets: context.watch(sources(Resource::SECRET)),
        maps: context.watch(sources(Resource::CONFIG_MAP)),
        outputs: context.watch(watch(Resource::SECRET).labelled(OUTPUT_LABEL)),
        unwatched: RefCell::default(),
        namespaces,
    };
    context.drive(async || kops.pass().await).await;
}

impl Kops<'_> {
    async fn pass(&self) -> Result<(), Error> {
        let configs = self.configs.snapshot();
        let in_pool = |config: &StoredConfig| config.meta.owner_references.iter().any(|owner| owner.is(&POOL));
        if configs.iter().any(in_pool) {
            self.pools.get_or_init(|| {
                self.context.watch(Watch::all(POOL).within(&self.namespaces).or_version(OLDER_VERSION))
            });
        }
        let caches: [&dyn Loads; 6] =
            [&self.configs, &self.clusters, &self.machines, &self.secrets, &self.maps, &self.outputs];
        self.context.phase(&caches);
        // A namespace that cannot be read, because it and our Role are gone, stops no other.
        let phase = |config: &StoredConfig| {
            let pools =
                self.pools.get().filter(|_| in_pool(config)).map(|pools| pools.phase_in(&config.meta.namespace));
            let phases = caches.iter().map(|cache| cache.phase_in(&config.meta.namespace));
            phases.chain(pools.filter(|phase| *phase != Phase::Missing)).max().unwrap_or(Phase::Loading)
        };
        if worst(&caches) == Phase::Loading {
            return Ok(());
        }
        let seen = Seen {
            machines: self.machines.snapshot(),
            pools: self.pools.get().map_or_else(|| [].into_iter().collect(), Cache::snapshot),
            clusters: self.clusters.snapshot(),
            secrets: self.secrets.snapshot(),
            maps: self.maps.snapshot(),
        };
        let (outputs, now) = (self.outputs.snapshot(), Instant::now());
        self.unwatched.borrow_mut().retain(|_, (_, due)| now < *due);
        let configs = configs.iter().filter(|config| !config.meta.is_deleting() && phase(config) <= Phase::Missing);
        let configs = configs.map(|config| (config, outputs.get(&config.meta.namespace, &config.meta.name)));
        let reconcile = async |config: &StoredConfig, secret| {
            if phase(config) == Phase::Missing {
                let note =
                    Note::new(Reason::WaitingForClusterAPI, "Cluster API's Cluster and Machine CRDs are not installed");
                return Ok(Some(Report::new(Outcome::Waiting(note), config.fields().clone())));
            }
            self.reconcile(&seen, config, secret).await.map(Some)
        };
        self.context.each_input(&self.configs, configs, reconcile).await;
        Ok(())
    }

    async fn reconcile(
        &self,
        seen: &Seen,
        config: &StoredConfig,
        watched: Option<&Object<Output>>,
    ) -> Result<Report<ConfigFields>, Error> {
        let unwatched = if watched.is_none() { self.unwatched(config).await? } else { None };
        let secret = watched.or(unwatched.as_deref());
        let plan = seen.plan(config, secret);
        if let Some(write) = plan.write {
            self.unwatched.borrow_mut().remove(&config.meta.uid);
            match secret {
                Some(secret) => self.outputs.merge(&secret.meta, write).await?,
                None => self.outputs.create(&config.meta.namespace, write).await?,
            };
            tracing::info!(namespace = config.meta.namespace, name = config.meta.name, "bootstrap Secret written");
        }
        Ok(plan.report)
    }

    async fn unwatched(&self, config: &StoredConfig) -> Result<Unwatched, Error> {
        let known = self.unwatched.borrow().get(&config.meta.uid).cloned();
        let (secret, due) = match known {
            Some(known) => known,
            None => (
                self.outputs.fetch(&config.meta.namespace, &config.meta.name).await?.map(Rc::new),
                Instant::now() + RECHECK,
            ),
        };
        if secret.is_some() {
            self.context.again_at(due);
        }
        self.unwatched.borrow_mut().insert(config.meta.uid.clone(), (secret.clone(), due));
        Ok(secret)
    }
}
