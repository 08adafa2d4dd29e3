//! A watched resource, and the writes to it. Every write to an existing object names the version
//! that it was decided on.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::object::{Body, Meta, Object, Resource};
use super::store::{Snapshot, Store};
use super::watch::{self, Phase, Shared, Watch, Watcher};
use crate::runtime::client::api::{Api, Verb};
use crate::runtime::client::error::Error;
use crate::runtime::wake::Wake;

/// Watches for as long as it lives.
pub struct Cache<B> {
    shared: Rc<Shared<B>>,
    _watchers: Vec<AbortOnDropHandle<()>>,
}

/// A cache of any type.
pub trait Loads {
    fn phase(&self) -> Phase;
    fn phase_in(&self, namespace: &str) -> Phase;
    fn resource(&self) -> &Resource;
}

pub fn worst(caches: &[&dyn Loads]) -> Phase {
    caches.iter().map(|cache| cache.phase()).max().unwrap_or(Phase::Synced)
}

impl<B> Loads for Cache<B> {
    fn phase(&self) -> Phase {
        self.shared.phases.iter().map(Cell::get).max().unwrap_or(Phase::Loading)
    }

    fn phase_in(&self, namespace: &str) -> Phase {
        let index = self.shared.watch.scopes.iter().position(|scope| scope == namespace);
        index.map_or_else(|| self.phase(), |index| self.shared.phases[index].get())
    }

    fn resource(&self) -> &Resource {
        &self.shared.watch.resource
    }
}

impl<B: Body> Cache<B> {
    pub fn start(api: &Api, wake: &Wake, watch: Watch) -> Self {
        let count = watch.scopes.len();
        let shared = Rc::new(Shared {
            api: api.clone(),
            wake: wake.clone(),
            watch,
            store: RefCell::new(Store::new()),
            phases: vec![Cell::new(Phase::Loading); count],
            crd_uid: RefCell::default(),
            departed: RefCell::default(),
        });
        let watcher = |index| Watcher { shared: shared.clone(), index }.run();
        let watchers = (0..count).map(|index| AbortOnDropHandle::new(tokio::task::spawn_local(watcher(index))));
        Self { _watchers: watchers.collect(), shared }
    }

    pub fn snapshot(&self) -> Snapshot<B> {
        self.shared.store.borrow().snapshot()
    }

    /// The UID of the CRD under which a guarded watch loaded its objects.
    pub fn crd_uid(&self) -> String {
        self.shared.crd_uid.borrow().clone()
    }

    /// The last metadata of what a guarded watch has seen deleted since the previous call.
    pub fn take_departed(&self) -> Vec<Meta> {
        self.shared.departed.take()
    }

    /// Asks the server, for objects that the watch does not select or may not have reached.
    pub async fn fetch(&self, namespace: &str, name: &str) -> Result<Option<Object<B>>, Error> {
        let json = self.shared.api.find(&self.resource().path(namespace, name)).await?;
        json.map(|json| Object::decode(&json)).transpose()
    }

    pub async fn fetch_all(&self, namespace: &str) -> Result<Vec<Object<B>>, Error> {
        Ok(watch::list(&self.shared.api, &self.resource().collection(namespace), "").await?.0)
    }

    pub async fn create(&self, namespace: &str, object: Value) -> Result<Meta, Error> {
        self.write(Verb::Create, &self.resource().collection(namespace), self.typed(object)).await
    }

    /// Creates by unforced server-side apply, the only create that RBAC can limit to one name.
    pub async fn create_by_name(&self, namespace: &str, name: &str, mut object: Value) -> Result<Meta, Error> {
        object["metadata"]["name"] = name.into();
        self.write(Verb::Apply, &self.resource().path(namespace, name), self.typed(object)).await
    }

    pub async fn merge(&self, meta: &Meta, mut patch: Value) -> Result<Meta, Error> {
        patch["metadata"]["resourceVersion"] = meta.resource_version.as_str().into();
        self.write(Verb::Merge, &self.path(meta), patch).await
    }

    /// Changes the whole stored object, for fields that a merge patch cannot replace.
    pub async fn edit(&self, meta: &Meta, change: impl FnOnce(&mut Value)) -> Result<Meta, Error> {
        let mut object: Value = serde_json::from_str(&self.shared.api.read(&self.path(meta)).await?)?;
        if object["metadata"]["resourceVersion"] != meta.resource_version.as_str() {
            return Err(Error::Stale);
        }
        change(&mut object);
        self.replace(meta, object).await
    }

    /// `object` must carry the version that it was made from.
    pub async fn replace(&self, meta: &Meta, object: Value) -> Result<Meta, Error> {
        self.write(Verb::Replace, &self.path(meta), self.typed(object)).await
    }

    pub async fn delete(&self, meta: &Meta) -> Result<(), Error> {
        let options = json!({"preconditions": {"uid": meta.uid, "resourceVersion": meta.resource_version}});
        self.shared.api.write(Verb::Delete, &self.path(meta), &options).await?;
        self.shared.store.borrow_mut().deleted(meta);
        self.shared.wake.set();
        Ok(())
    }

    /// Unlike the other writes, this causes no further pass.
    pub async fn replace_status(&self, meta: &Meta, status: Value) -> Result<(), Error> {
        let metadata = json!({"name": meta.name, "uid": meta.uid, "resourceVersion": meta.resource_version});
        let object = self.typed(json!({"metadata": metadata, "status": status}));
        let reply = self.shared.api.write(Verb::Replace, &format!("{}/status", self.path(meta)), &object).await?;
        self.shared.store.borrow_mut().written(Object::decode(&reply)?);
        let pruned = || format!("the CRD {} is not the chart's, and drops conditions", self.resource().name());
        reply.contains("\"observedGeneration\"").then_some(()).ok_or_else(|| Error::Decode(pruned()))
    }

    async fn write(&self, verb: Verb, path: &str, body: Value) -> Result<Meta, Error> {
        let object = Object::decode(&self.shared.api.write(verb, path, &body).await?)?;
        let meta = object.meta.clone();
        self.shared.store.borrow_mut().written(object);
        self.shared.wake.set();
        Ok(meta)
    }

    fn path(&self, meta: &Meta) -> String {
        self.resource().path(&meta.namespace, &meta.name)
    }

    fn typed(&self, mut object: Value) -> Value {
        object["apiVersion"] = self.resource().api_version().into();
        object["kind"] = self.resource().kind.into();
        object
    }
}
