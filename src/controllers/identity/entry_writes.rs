//! The writes of AccessEntries that the last plan left to make. Each is a job of its own, so that a
//! slow or refused one delays no other, and no plan.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::access::entries::{AccessEntry, Action, Effect, EntryWrite, StoredEntry};
use crate::model::{Key, key};
use crate::runtime::cache::Cache;
use crate::runtime::client::Error;
use crate::runtime::reconcile::Queue;

pub struct Pending {
    pub write: EntryWrite,
    /// The object as it was planned.
    object: Option<Rc<StoredEntry>>,
}

pub struct EntryWrites<'a> {
    cache: &'a Cache<AccessEntry>,
    namespace: &'a str,
    queue: Queue,
    pending: RefCell<HashMap<Key, Rc<Pending>>>,
    /// What the last write of an object was to do, unless it has succeeded.
    tried: RefCell<HashMap<Key, Option<Effect>>>,
}

impl<'a> EntryWrites<'a> {
    pub fn new(cache: &'a Cache<AccessEntry>, namespace: &'a str, queue: Queue) -> Self {
        Self { cache, namespace, queue, pending: RefCell::default(), tried: RefCell::default() }
    }

    /// Takes a new plan's writes in place of the last one's. `objects` are what it was made from.
    pub fn replace(&self, writes: Vec<EntryWrite>, objects: &[Rc<StoredEntry>]) {
        self.pending.take();
        let ours = objects.iter().filter(|object| object.meta.namespace == self.namespace);
        let by_name: HashMap<_, _> = ours.map(|object| (&object.meta.name, object)).collect();
        for write in writes {
            let key = key(self.namespace, &write.name);
            // The same write again waits out its pause. A manifest holds the time, so that is not compared.
            let is_a_retry = self.tried.borrow().get(&key) == Some(&write.effect);
            if is_a_retry {
                self.queue.add(&key)
            } else {
                self.queue.add_now(&key)
            }
            let object = by_name.get(&write.name).map(|object| Rc::clone(object));
            self.pending.borrow_mut().insert(key, Rc::new(Pending { write, object }));
        }
    }

    /// None if there is nothing to write.
    pub fn take_up(&self, key: &Key) -> Option<Rc<Pending>> {
        self.tried.borrow_mut().remove(key);
        self.pending.borrow().get(key).cloned()
    }

    /// False if the plan has been overtaken.
    pub fn is_as_planned(&self, Pending { write, object }: &Pending) -> bool {
        let version = |object: &Rc<StoredEntry>| object.meta.resource_version.clone();
        self.cache.get(self.namespace, &write.name).as_ref().map(version) == object.as_ref().map(version)
    }

    pub async fn send(&self, pending: &Pending) -> Result<(), Error> {
        let key = key(self.namespace, &pending.write.name);
        self.tried.borrow_mut().insert(key.clone(), pending.write.effect.clone());
        let result = self.request(pending).await;
        if result.is_ok() {
            self.tried.borrow_mut().remove(&key);
        }
        result
    }

    async fn request(&self, Pending { write, object, .. }: &Pending) -> Result<(), Error> {
        let meta = object.as_ref().map(|object| &object.meta).ok_or(Error::Stale);
        match &write.action {
            Action::Create(manifest) => {
                self.cache.create_by_name(self.namespace, &write.name, manifest.clone()).await?
            }
            Action::Apply(manifest) => self.cache.apply(meta?, manifest.clone()).await?,
            Action::Patch(patch) => self.cache.merge(meta?, patch.clone()).await?,
            Action::Delete => return self.cache.delete(meta?).await,
        };
        Ok(())
    }
}
