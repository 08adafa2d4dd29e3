//! The writes of AccessEntries that the last plan left to make. Each is a job of its own, so that a
//! slow or refused one delays no other, and no plan.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use crate::access::entries::decode::{EntryBody, StoredEntry};
use crate::access::entries::write::{Action, Effect, Write};
use crate::model::{Key, key};
use crate::runtime::cache::Cache;
use crate::runtime::client::Error;
use crate::runtime::reconcile::Queue;

pub struct Pending {
    pub write: Write,
    /// The object as it was planned.
    object: Option<Rc<StoredEntry>>,
    /// What [`EntryWrites::turn`] was when the plan began.
    turn: u64,
}

pub struct EntryWrites<'a> {
    cache: &'a Cache<EntryBody>,
    namespace: &'a str,
    queue: Queue,
    pending: RefCell<HashMap<Key, Rc<Pending>>>,
    /// What the last write of an object was to do, unless it has succeeded.
    tried: RefCell<HashMap<Key, Option<Effect>>>,
    turn: Cell<u64>,
}

impl<'a> EntryWrites<'a> {
    pub fn new(cache: &'a Cache<EntryBody>, namespace: &'a str, queue: Queue) -> Self {
        Self { cache, namespace, queue, pending: RefCell::default(), tried: RefCell::default(), turn: Cell::default() }
    }

    /// Rises when a write that takes the admins' turn starts, and again when it ends. So it is odd
    /// during one, and a plan knows of all such writes only if it is even and has not risen since.
    pub fn turn(&self) -> u64 {
        self.turn.get()
    }

    /// Takes a new plan's writes in place of the last one's. `objects` are what it was made from.
    pub fn replace(&self, writes: &[Write], objects: &[Rc<StoredEntry>], turn: u64) {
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
            self.pending.borrow_mut().insert(key, Rc::new(Pending { write: write.clone(), object, turn }));
        }
    }

    pub fn is_pending(&self, key: &Key) -> bool {
        self.pending.borrow().contains_key(key)
    }

    /// None if there is nothing to write, or the plan has been overtaken.
    pub fn due(&self, key: &Key) -> Option<Rc<Pending>> {
        self.tried.borrow_mut().remove(key);
        let pending = self.pending.borrow().get(key).cloned()?;
        let version = |object: &Rc<StoredEntry>| object.meta.resource_version.clone();
        let is_as_planned = self.cache.by_key(key).as_ref().map(version) == pending.object.as_ref().map(version);
        let has_the_turn = pending.turn == self.turn() && pending.turn.is_multiple_of(2);
        (is_as_planned && (has_the_turn || !pending.write.takes_the_turn)).then_some(pending)
    }

    pub async fn send(&self, pending: &Pending) -> Result<(), Error> {
        let key = key(self.namespace, &pending.write.name);
        self.tried.borrow_mut().insert(key.clone(), pending.write.effect.clone());
        let step = u64::from(pending.write.takes_the_turn);
        self.turn.update(|turn| turn + step);
        let result = self.request(pending).await;
        self.turn.update(|turn| turn + step);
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
