//! Reads a cluster, which it finds as kubectl does. Every request is a GET.

mod connection;
mod credentials;
mod exec;

use std::collections::BTreeMap;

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
use crate::runtime::client::{Error, exchange};
use connection::Connection;

const PAGE: u32 = 500;

/// What is known of the CRDs of the kinds that were listed.
#[derive(Default)]
pub struct Crds {
    pub missing: Vec<Kind>,
    /// Those that we may read.
    pub read: BTreeMap<Kind, Crd>,
}

pub struct Cluster {
    connection: Connection,
    pub url: String,
    /// The context's.
    pub namespace: String,
    /// The kinds that an answer has to do without.
    pub forbidden: Vec<Kind>,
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
        let connection = Connection::open(flags)?;
        let url = connection.credentials.config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let namespace = connection.credentials.namespace.clone().unwrap_or_else(|| "default".into());
        let (forbidden, objects, crds) = Default::default();
        let cluster = Self { connection, url, namespace, forbidden, objects, crds };
        cluster.connection.send(exchange::ping()).map_err(|error| cluster.failure("anything", &error))?;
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
            serde_json::from_str::<Value>(&self.connection.send(request).ok()?).ok()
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
        self.connection.send(resource.collection(namespace).get(name, &GetParams::default())?)
    }

    fn list(&mut self, kind: Kind, namespace: &str) -> Result<(), Error> {
        let mut params = ListParams::default().limit(PAGE);
        loop {
            let text = self.connection.send(kind.resource().collection(namespace).list(&params)?)?;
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

    fn failure(&self, what: &str, error: &Error) -> String {
        let hint = if matches!(error.code(), Some(401 | 403)) { self.connection.credentials.hint() } else { "" };
        format!("cannot read {what} from {}: {error}{hint}", self.url)
    }
}
