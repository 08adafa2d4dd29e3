//! What a cache shares with its watches. Every change to its objects passes here, and reaches the
//! listeners only if something that we keep of the object differs.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::listing;
use super::selection::Watch;
use super::store::{Store, Stored};
use crate::model::{Body, Crd, Key, Meta, Object};
use crate::runtime::client::{Api, Error};
use crate::runtime::wake::Wake;

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Synced,
    /// The resource is not served.
    Missing,
    Loading,
    Failing,
}

pub struct Change<'a, B> {
    pub key: &'a Key,
    pub old: Option<&'a Object<B>>,
    pub new: Option<&'a Object<B>>,
}

impl<'a, B> Change<'a, B> {
    /// The object before and after, as far as it exists.
    pub fn both(&self) -> impl Iterator<Item = &'a Object<B>> + use<'a, B> {
        self.old.into_iter().chain(self.new)
    }

    /// Whether the object came, went, or had its spec or metadata changed, and not only its status.
    pub fn is_edit(&self) -> bool {
        let edited = |(old, new): (&Object<B>, &Object<B>)| {
            old.meta.generation != new.meta.generation || old.meta.differs_from(&new.meta)
        };
        self.old.zip(self.new).is_none_or(edited)
    }
}

type Listener<B> = Box<dyn Fn(&Change<B>)>;

static CACHES_OPENED: AtomicUsize = AtomicUsize::new(0);

pub struct Shared<B> {
    pub id: usize,
    pub api: Api,
    pub watch: Watch<B>,
    pub store: RefCell<Store<B>>,
    /// One for each scope.
    pub phases: Vec<Cell<Phase>>,
    pub phase_changes: Cell<u64>,
    pub object_changes: Cell<u64>,
    pub crd: RefCell<Crd>,
    pub listeners: RefCell<Vec<Listener<B>>>,
    /// Set when there is room for an object that was cut.
    pub has_room: Wake,
    /// Set when a phase changes.
    wake: Wake,
}

impl<B: Body> Shared<B> {
    pub fn new(api: &Api, wake: &Wake, watch: Watch<B>) -> Self {
        Self {
            id: CACHES_OPENED.fetch_add(1, Ordering::Relaxed),
            api: api.clone(),
            store: RefCell::new(Store::new(watch.group, watch.limits)),
            phases: vec![Cell::new(Phase::Loading); watch.scopes.len()],
            phase_changes: Cell::default(),
            object_changes: Cell::default(),
            crd: RefCell::default(),
            listeners: RefCell::default(),
            has_room: Wake::default(),
            wake: wake.clone(),
            watch,
        }
    }

    pub fn enter(&self, index: usize, phase: Phase) {
        if self.phases[index].replace(phase) != phase {
            self.phase_changes.update(|count| count + 1);
            self.wake.set();
        }
    }

    pub fn insert(&self, key: &Key, new: Rc<Object<B>>) {
        let stored = self.store.borrow_mut().insert(key, new);
        for Stored { key, old, new } in stored {
            if old.as_ref().is_none_or(|old| self.differ(old, &new)) {
                self.notify(&Change { key: &key, old: old.as_deref(), new: Some(&new) });
            }
        }
        self.note_room();
    }

    pub fn remove(&self, key: &Key) {
        let old = self.store.borrow_mut().remove(key);
        if old.is_some() {
            self.notify(&Change { key, old: old.as_deref(), new: None });
        }
        self.note_room();
    }

    fn note_room(&self) {
        if self.store.borrow().next_to_restore().is_some() {
            self.has_room.set();
        }
    }

    /// The whole JSON of a selected object. This is a list of one name, so it needs no right that the watch does not.
    pub async fn fetch_json(&self, meta: &Meta) -> Result<String, Error> {
        let params = self.watch.list_params().fields(&format!("metadata.name={}", meta.name));
        let mut found = None;
        let mut take = |json: &str| {
            found = Some(json.to_owned());
            Ok(())
        };
        listing::by_pages(&self.api, &self.watch.resource.collection(&meta.namespace), params, &mut take).await?;
        found.ok_or(Error::Stale)
    }

    /// Replaces everything in `scope` with a complete list, whose versions may be lower than those held.
    pub fn replace(&self, scope: &str, listed: &Store<B>, revision: u128) {
        let missing = self.store.borrow().missing_from(scope, listed);
        for key in missing {
            self.remove(&key);
        }
        for object in listed.all() {
            self.insert(&object.meta.key(), object.clone());
        }
        self.store.borrow_mut().set_cursor(scope, revision);
    }

    fn differ(&self, old: &Object<B>, new: &Object<B>) -> bool {
        let new_generation = old.meta.generation != new.meta.generation;
        (new_generation && !self.watch.noisy) || old.meta.differs_from(&new.meta) || old.body != new.body
    }

    fn notify(&self, change: &Change<B>) {
        self.object_changes.update(|count| count + 1);
        for listener in self.listeners.borrow().iter() {
            listener(change);
        }
    }
}
