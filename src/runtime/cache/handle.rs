//! A watched resource, and the writes to it.
//!
//! Every write to an existing object names the version that it was decided on. A write that would
//! only repeat the one that made that version is held back: see [`Error::Altered`].

use std::cell::Cell;
use std::hash::Hash;
use std::rc::Rc;
use std::time::{Duration, Instant};

use kube::core::params::{Patch, Preconditions};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::selection::Watch;
use super::shared::{Change, Phase, Shared};
use super::store::Write;
use super::watch::Watcher;
use super::{crd, listing};
use crate::model::{Body, Collection, Crd, Document, Meta, Object, Resource, fingerprint, key};
use crate::runtime::client::{Api, Error};
use crate::runtime::wake::Wake;

/// Whatever altered a write may have been removed since.
const REPEAT_AFTER: Duration = Duration::from_secs(60);

/// Watches for as long as it lives.
pub struct Cache<B> {
    shared: Rc<Shared<B>>,
    _watchers: Vec<AbortOnDropHandle<()>>,
}

/// A cache of any type.
pub trait Loads {
    fn phase(&self) -> Phase;
    fn phase_in(&self, namespace: &str) -> Phase;
    fn phase_changes(&self) -> u64;
    fn object_changes(&self) -> u64;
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

    fn phase_changes(&self) -> u64 {
        self.shared.phase_changes.get()
    }

    fn object_changes(&self) -> u64 {
        self.shared.object_changes.get()
    }

    fn resource(&self) -> &Resource {
        &self.shared.watch.resource
    }
}

impl<B: Body> Cache<B> {
    /// `wake` is set whenever the cache's phase changes.
    pub fn start(api: &Api, wake: &Wake, watch: Watch<B>) -> Self {
        let shared = Rc::new(Shared::new(api, wake, watch));
        let spawn = |index| tokio::task::spawn_local(Watcher { shared: shared.clone(), index }.run());
        let watchers = (0..shared.phases.len()).map(spawn).map(AbortOnDropHandle::new).collect();
        Self { shared, _watchers: watchers }
    }

    /// Calls `listener` for each object that is there, and then for each change, our own writes included.
    pub fn on_change(&self, listener: impl Fn(&Change<B>) + 'static) {
        for object in self.all() {
            listener(&Change { key: &object.meta.key(), old: None, new: Some(&object) });
        }
        self.shared.listeners.borrow_mut().push(Box::new(listener));
    }

    pub fn wake_on_change(&self, wake: &Wake) {
        let wake = wake.clone();
        self.on_change(move |_| wake.set());
    }

    /// Tells this cache from all others that are open.
    pub fn id(&self) -> usize {
        self.shared.id
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Rc<Object<B>>> {
        self.by_key(&key(namespace, name))
    }

    pub fn by_key(&self, key: &str) -> Option<Rc<Object<B>>> {
        self.shared.store.borrow().get(key).cloned()
    }

    pub fn all(&self) -> Vec<Rc<Object<B>>> {
        self.shared.store.borrow().all().cloned().collect()
    }

    /// See [`Watch::grouped_by`].
    pub fn members(&self, group: &str) -> Vec<Rc<Object<B>>> {
        self.shared.store.borrow().members(group).cloned().collect()
    }

    pub fn grouping(&self) -> Option<fn(&Object<B>) -> &str> {
        self.shared.watch.group
    }

    /// The CRD under which a guarded watch loaded its objects.
    pub fn crd(&self) -> Crd {
        self.shared.crd.borrow().clone()
    }

    /// Asks the server about [`Self::crd`].
    pub async fn check_crd(&self) -> crd::Check {
        crd::check(&self.shared.api, self.resource(), &self.crd()).await
    }

    /// Asks the server, for objects that the watch does not select or may not have reached.
    pub async fn fetch(&self, namespace: &str, name: &str) -> Result<Option<Object<B>>, Error> {
        let json = self.shared.api.find(&self.collection(namespace), name).await?;
        json.map(|json| (self.shared.watch.decode)(&json)).transpose()
    }

    /// Asks the server whether any object in `namespace` passes `test`.
    pub async fn fetch_any(&self, namespace: &str, test: impl Fn(&Object<B>) -> bool) -> Result<bool, Error> {
        let Shared { api, watch, .. } = &*self.shared;
        let mut found = false;
        let mut take = |json: &str| (watch.decode)(json).map(|object| found |= test(&object));
        listing::by_pages(api, &self.collection(namespace), watch.list_params(), &mut take).await?;
        Ok(found)
    }

    /// The whole JSON of a selected object, for the parts that the cache does not keep.
    pub async fn fetch_json(&self, meta: &Meta) -> Result<String, Error> {
        self.shared.fetch_json(meta).await
    }

    /// For the webhook: the object, cut if it is past a limit or would take another object past one.
    pub fn as_admitted(&self, object: Object<B>) -> Object<B> {
        self.shared.store.borrow().as_admitted(object)
    }

    pub async fn create(&self, namespace: &str, object: &impl Serialize) -> Result<Rc<Object<B>>, Error> {
        let body = serde_json::to_vec(&self.typed(object))?;
        self.take_in(&self.shared.api.create(&self.collection(namespace), body).await?, None)
    }

    /// Creates by unforced server-side apply, the only create that RBAC can limit to one name.
    pub async fn create_by_name(&self, namespace: &str, name: &str, mut object: Value) -> Result<Rc<Object<B>>, Error> {
        object["metadata"]["name"] = name.into();
        let patch = Patch::Apply(serde_json::to_value(self.typed(&object))?);
        self.take_in(&self.shared.api.patch(&self.collection(namespace), name, patch).await?, None)
    }

    /// Server-side apply that takes its fields from whoever else has written them.
    pub async fn apply(&self, meta: &Meta, mut object: Value) -> Result<Rc<Object<B>>, Error> {
        let write = self.unless_repeated(meta, &object)?;
        object["metadata"]["name"] = meta.name.as_str().into();
        // With a UID, an object that has gone is not made again.
        object["metadata"]["uid"] = meta.uid.as_str().into();
        object["metadata"]["resourceVersion"] = meta.resource_version.as_str().into();
        let object = serde_json::to_value(self.typed(&object))?;
        let reply = self.shared.api.force_apply(&self.collection(&meta.namespace), &meta.name, object).await?;
        self.take_in(&reply, Some(write))
    }

    pub async fn merge(&self, meta: &Meta, mut patch: Value) -> Result<Rc<Object<B>>, Error> {
        if patch["metadata"].get("finalizers").is_some() {
            meta.knows_all_finalizers()?;
        }
        let write = self.unless_repeated(meta, &patch)?;
        patch["metadata"]["resourceVersion"] = meta.resource_version.as_str().into();
        let reply = self.shared.api.patch(&self.collection(&meta.namespace), &meta.name, Patch::Merge(patch)).await?;
        self.take_in(&reply, Some(write))
    }

    /// Makes the stored object say `wanted`, for fields that a merge patch cannot replace.
    pub async fn edit<W: Hash>(
        &self,
        meta: &Meta,
        wanted: &W,
        apply: impl FnOnce(&W, &mut Document) -> serde_json::Result<()>,
    ) -> Result<Rc<Object<B>>, Error> {
        let write = self.unless_repeated(meta, wanted)?;
        let collection = self.collection(&meta.namespace);
        let mut stored: Document = serde_json::from_str(&self.shared.api.get(&collection, &meta.name).await?)?;
        if stored.get::<String>(&["metadata", "resourceVersion"]).as_ref() != Some(&meta.resource_version) {
            return Err(Error::Stale);
        }
        apply(wanted, &mut stored)?;
        let body = serde_json::to_vec(&stored)?;
        drop(stored);
        self.take_in(&self.shared.api.replace(&collection, &meta.name, body).await?, Some(write))
    }

    /// `object` must carry the version that it was made from.
    pub async fn replace(&self, meta: &Meta, object: &impl Serialize) -> Result<Rc<Object<B>>, Error> {
        let body = serde_json::to_vec(&self.typed(object))?;
        self.take_in(&self.shared.api.replace(&self.collection(&meta.namespace), &meta.name, body).await?, None)
    }

    pub async fn replace_status(&self, meta: &Meta, status: &impl Serialize) -> Result<Rc<Object<B>>, Error> {
        let status = to_raw_value(status)?;
        let write = self.unless_repeated(meta, &status.get())?;
        let metadata = json!({"name": meta.name, "uid": meta.uid, "resourceVersion": meta.resource_version});
        let body = serde_json::to_vec(&self.typed(&StatusUpdate { metadata, status }))?;
        let reply = self.shared.api.replace_status(&self.collection(&meta.namespace), &meta.name, body).await?;
        self.take_in(&reply, Some(write))
    }

    pub async fn delete(&self, meta: &Meta) -> Result<(), Error> {
        meta.knows_all_finalizers()?;
        let only_if =
            Preconditions { uid: Some(meta.uid.clone()), resource_version: Some(meta.resource_version.clone()) };
        let reply = self.shared.api.delete(&self.collection(&meta.namespace), &meta.name, only_if).await?;
        // The reply is the object itself, marked as being deleted, when a finalizer holds it.
        if Meta::bare(&reply)?.is_deleting() {
            return self.take_in(&reply, None).map(drop);
        }
        let key = meta.key();
        if self.by_key(&key).is_some_and(|held| held.meta.resource_version == meta.resource_version) {
            self.shared.remove(&key);
        }
        Ok(())
    }

    fn unless_repeated(&self, meta: &Meta, wanted: &impl Hash) -> Result<Write, Error> {
        let write = Write { fingerprint: fingerprint(wanted), sent: Instant::now() };
        let last = self.shared.store.borrow().made_by(&meta.key());
        if last.is_some_and(|last| last.fingerprint == write.fingerprint && last.sent.elapsed() < REPEAT_AFTER) {
            return Err(Error::Altered(format!("{} {:?}", self.resource().kind, meta.name)));
        }
        Ok(write)
    }

    fn take_in(&self, reply: &str, write: Option<Write>) -> Result<Rc<Object<B>>, Error> {
        let object = Rc::new((self.shared.watch.decode)(reply)?);
        let key = object.meta.key();
        let is_ahead = self.shared.store.borrow().is_ahead(&key, &object.meta);
        if is_ahead {
            self.shared.insert(&key, object.clone());
        }
        if let Some(write) = write {
            self.shared.store.borrow_mut().set_made_by(&key, &object.meta, write);
        }
        Ok(object)
    }

    fn collection(&self, namespace: &str) -> Collection {
        self.resource().collection(namespace)
    }

    fn typed<'a, T>(&self, object: &'a T) -> Typed<'a, T> {
        Typed { api_version: self.resource().api_version(), kind: self.resource().kind, object }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Typed<'a, T> {
    api_version: String,
    kind: &'static str,
    #[serde(flatten)]
    object: &'a T,
}

#[derive(Serialize)]
struct StatusUpdate {
    metadata: Value,
    status: Box<RawValue>,
}
