//! Reads a cluster, which it finds as kubectl does. Every request is a GET.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use kube::core::params::{GetParams, ListParams};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::cli::ClusterFlags;
use super::{Id, Kind, Manifest, Objects, deployment};
use crate::access::aws_auth::{NAME, NAMESPACE};
use crate::access::ownership::ledger;
use crate::model::{CRD, Crd, Meta, Resource};
use crate::rbac::{ApiResource, Missing};
use crate::runtime::client::connect::{self, Client};
use crate::runtime::client::kubeconfig::{self, Credentials};
use crate::runtime::client::{Error, PLUGIN_FAILED, Source, exchange};

const PAGE: u32 = 500;
const DEADLINE: Duration = Duration::from_secs(30);
const NO_CREDENTIALS: &str = "the kubeconfig's exec plugin or auth-provider gave no token: see that kubectl can log in";

/// What is known of the CRDs of the kinds that were listed.
#[derive(Default)]
pub struct Crds {
    pub missing: Vec<Kind>,
    /// Those that we may read.
    pub read: BTreeMap<Kind, Crd>,
}

pub struct Cluster {
    client: Client,
    runtime: tokio::runtime::Runtime,
    pub url: String,
    /// The context's.
    pub namespace: String,
    /// The kinds that an answer has to do without.
    pub forbidden: Vec<Kind>,
    /// See [`Credentials::hint`].
    hint: &'static str,
    pub objects: Objects,
    pub crds: Crds,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct PageMeta {
    #[serde(rename = "continue")]
    next: Option<String>,
}

impl Cluster {
    /// Fails unless the server answers, and accepts the credentials.
    pub fn open(flags: &ClusterFlags) -> Result<Self, String> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| format!("cannot start: {error}"))?;
        let credentials = runtime.block_on(credentials(flags))?;
        let client = runtime.block_on(async { connect::client(&credentials, "kubectl-gitops") });
        let client = client.map_err(|cause| format!("cannot use the kubeconfig: {}", for_a_laptop(&cause)))?;
        let url = credentials.config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let hint = credentials.hint();
        let namespace = credentials.config.default_namespace.clone();
        let (forbidden, objects, crds) = Default::default();
        let cluster = Self { client, runtime, url, namespace, forbidden, hint, objects, crds };
        cluster.send(exchange::ping()).map_err(|error| cluster.failure("anything", &error))?;
        Ok(cluster)
    }

    /// Adds the objects of a kind, from all namespaces unless one is given. Without its CRD there are none.
    pub fn read(&mut self, kind: Kind, namespace: &str) -> Result<(), String> {
        self.try_read(kind, namespace).map_err(|error| self.failure(&kind.resource().name(), &error))
    }

    /// Like [`Self::read`], for a kind that the user need not have the right to list.
    pub fn read_if_allowed(&mut self, kind: Kind, namespace: &str) -> Result<bool, String> {
        match self.try_read(kind, namespace) {
            Err(error) if error.code() == Some(403) => Ok(false),
            result => result.map(|()| true).map_err(|error| self.failure(&kind.resource().name(), &error)),
        }
    }

    /// Those that we may not read make the answer [incomplete](Self::incomplete).
    pub fn read_all_allowed(&mut self, kinds: &[Kind]) -> Result<(), String> {
        for kind in kinds {
            if !self.read_if_allowed(*kind, "")? {
                self.forbidden.push(*kind);
            }
        }
        Ok(())
    }

    pub fn incomplete(&self) -> Vec<String> {
        let what = |kind: &Kind| match kind {
            Kind::AwsAuth => format!("read the ConfigMap {NAMESPACE}/{NAME}"),
            _ => format!("list {}", kind.resource().name()),
        };
        let all: Vec<_> = self.forbidden.iter().map(what).collect();
        Vec::from_iter(
            (!all.is_empty()).then(|| format!("you may not {}, so the answer is incomplete", all.join(", or "))),
        )
    }

    /// Once roles and bindings have been read.
    pub fn missing_roles(&self) -> Missing {
        if self.forbidden.iter().any(|kind| kind.is_rbac()) { Missing::IsUnknown } else { Missing::GivesNothing }
    }

    /// Those beyond the core group, from discovery. A group that does not answer is left out, as in kubectl.
    pub fn resources(&self) -> impl Iterator<Item = ApiResource> {
        let get = |path: &str| {
            let request = hyper::Request::get(path).body(Vec::new()).ok()?;
            serde_json::from_str::<Value>(&self.send(request).ok()?).ok()
        };
        let groups = get("/apis").and_then(|mut list| list["groups"].as_array_mut().map(std::mem::take));
        let of_group = move |group: Value| {
            let list = get(&format!("/apis/{}", group["preferredVersion"]["groupVersion"].as_str()?))?;
            let name = group["name"].as_str()?.to_owned();
            let resources = Vec::<ApiResource>::deserialize(&list["resources"]).ok()?;
            Some(resources.into_iter().map(move |resource| ApiResource { group: name.clone(), ..resource }))
        };
        groups.into_iter().flatten().filter_map(of_group).flatten()
    }

    pub fn read_ledger(&mut self, warnings: &mut Vec<String>) -> Result<(), String> {
        if !self.read_if_allowed(Kind::Ledger, "")? {
            warnings.push(format!(
                "you may not read {}, so some of the operator's lines may be shown as foreign, \
                 and what the revocation guard has counted is left out",
                ledger::TITLE
            ));
        }
        Ok(())
    }

    pub fn read_deployment(&mut self, namespace: Option<&str>, warnings: &mut Vec<String>) -> Result<(), String> {
        if !self.read_if_allowed(Kind::Deployment, namespace.unwrap_or_default())? {
            let place = namespace.map_or("all namespaces".into(), |namespace| format!("the namespace {namespace}"));
            warnings.push(format!(
                "you may not list the Deployments of {place}, so the operator's settings were not read from the \
                 cluster: name its namespace with --operator-namespace, or put its Deployment among the files"
            ));
        }
        Ok(())
    }

    fn try_read(&mut self, kind: Kind, namespace: &str) -> Result<(), Error> {
        let result = match kind {
            Kind::AwsAuth => self.get(&kind.resource(), NAMESPACE, NAME).and_then(|json| self.keep(kind, &json)),
            Kind::Ledger => self.get(&kind.resource(), NAMESPACE, ledger::NAME).and_then(|json| self.keep(kind, &json)),
            _ => self.list(kind, namespace),
        };
        match result {
            Err(error) if error.code() == Some(404) => self.crds.missing.push(kind),
            Ok(()) if kind.is_input() => self.read_crd(kind)?,
            other => other?,
        }
        Ok(())
    }

    fn read_crd(&mut self, kind: Kind) -> Result<(), Error> {
        match self.get(&CRD, "", &kind.resource().name()) {
            Err(error) if error.code() == Some(403) => {}
            json => drop(self.crds.read.insert(kind, Crd::of(&Meta::of(&json?)?))),
        }
        Ok(())
    }

    fn get(&self, resource: &Resource, namespace: &str, name: &str) -> Result<String, Error> {
        self.send(resource.collection(namespace).get(name, &GetParams::default())?)
    }

    fn list(&mut self, kind: Kind, namespace: &str) -> Result<(), Error> {
        let mut params = ListParams::default().limit(PAGE);
        loop {
            let text = self.send(kind.resource().collection(namespace).list(&params)?)?;
            let page: Page = serde_json::from_str(&text)?;
            page.items.into_iter().flatten().try_for_each(|item| self.keep(kind, item.get()))?;
            params.continue_token = page.metadata.next.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    fn keep(&mut self, kind: Kind, json: &str) -> Result<(), Error> {
        if kind != Kind::Deployment || deployment::operator_container(&serde_json::from_str(json)?).is_some() {
            let Meta { namespace, name, .. } = Meta::bare(json)?;
            self.objects.0.insert(Id { kind, namespace, name }, Manifest::stored(json.into()).into());
        }
        Ok(())
    }

    fn send(&self, request: exchange::Request) -> Result<String, Error> {
        // A page holds many objects.
        let reply = exchange::text_within(usize::MAX, &self.client, request);
        let reply = async { tokio::time::timeout(DEADLINE, reply).await };
        self.runtime.block_on(reply).map_err(|_| Error::Unreachable(format!("no answer in {DEADLINE:?}")))?
    }

    fn failure(&self, what: &str, error: &Error) -> String {
        let hint = if matches!(error.code(), Some(401 | 403)) { self.hint } else { "" };
        format!("cannot read {what} from {}: {}{hint}", self.url, for_a_laptop(&error.to_string()))
    }
}

/// The operator's wording is for its image.
fn for_a_laptop(cause: &str) -> String {
    cause.replace(PLUGIN_FAILED, NO_CREDENTIALS)
}

async fn credentials(flags: &ClusterFlags) -> Result<Credentials, String> {
    let paths = kubeconfigs(flags);
    if flags.kubeconfig.is_none() && !paths.iter().any(|path| path.exists()) {
        if flags.context.is_none() && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
            return Source::InCluster.load().await;
        }
        return Err("found no kubeconfig: set --kubeconfig or KUBECONFIG. To work with no cluster, \
                    give plan a --base, and the other commands a --filename"
            .into());
    }
    kubeconfig::load(&paths, flags.context.as_deref()).await.map_err(|cause| {
        let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        format!("cannot use the kubeconfig {}: {cause}", names.join(":"))
    })
}

fn kubeconfigs(flags: &ClusterFlags) -> Vec<PathBuf> {
    match (&flags.kubeconfig, std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(list)) => std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect(),
        (None, None) => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
    }
}
