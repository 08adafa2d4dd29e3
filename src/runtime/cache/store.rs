//! The objects behind a cache, fed both by a watch and by the replies to our own writes.
//!
//! Taking in replies lets the next pass see what the last one wrote. The two feeds race, so the
//! newer revision wins, and a reply counts only if the watch has not yet got that far.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::object::{Body, Meta, Object};

/// An unchanging view of a cache.
#[derive(Debug)]
pub struct Snapshot<B>(Rc<BTreeMap<Rc<str>, Rc<Object<B>>>>);

fn key(namespace: &str, name: &str) -> String {
    format!("{namespace}/{name}")
}

impl<B> Snapshot<B> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Object<B>> {
        self.0.get(key(namespace, name).as_str()).map(Rc::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Object<B>> + Clone {
        self.0.values().map(Rc::as_ref)
    }
}

impl<B> FromIterator<Object<B>> for Snapshot<B> {
    fn from_iter<I: IntoIterator<Item = Object<B>>>(objects: I) -> Self {
        let entry = |o: Object<B>| (key(&o.meta.namespace, &o.meta.name).into(), Rc::new(o));
        Self(Rc::new(objects.into_iter().map(entry).collect()))
    }
}

pub struct Store<B> {
    objects: Snapshot<B>,
    /// How far each watch has got, by the namespace that it covers.
    cursors: HashMap<String, u128>,
}

impl<B: Body> Store<B> {
    pub fn new() -> Self {
        Self { objects: Snapshot(Rc::default()), cursors: HashMap::new() }
    }

    pub fn snapshot(&self) -> Snapshot<B> {
        Snapshot(self.objects.0.clone())
    }

    /// Replaces everything in `scope`, a namespace or "" for all, with a complete list.
    pub fn listed(&mut self, scope: &str, objects: Vec<Object<B>>, revision: u128) {
        Rc::make_mut(&mut self.objects.0).retain(|_, o| !scope.is_empty() && o.meta.namespace != scope);
        for object in objects {
            self.insert(object);
        }
        self.cursors.insert(scope.into(), revision);
    }

    /// Notes that the watch has reached `meta`, and says whether that is news.
    pub fn advance(&mut self, scope: &str, meta: &Meta) -> bool {
        self.cursors.insert(scope.into(), meta.revision());
        self.get(meta).is_none_or(|held| held.meta.revision() < meta.revision())
    }

    pub fn get(&self, meta: &Meta) -> Option<&Object<B>> {
        self.objects.get(&meta.namespace, &meta.name)
    }

    pub fn insert(&mut self, object: Object<B>) {
        let key = key(&object.meta.namespace, &object.meta.name);
        Rc::make_mut(&mut self.objects.0).insert(key.into(), Rc::new(object));
    }

    pub fn remove(&mut self, meta: &Meta) {
        Rc::make_mut(&mut self.objects.0).remove(key(&meta.namespace, &meta.name).as_str());
    }

    pub fn written(&mut self, object: Object<B>) {
        let cursor = self.cursors.get(&object.meta.namespace).or(self.cursors.get(""));
        if cursor.is_some_and(|cursor| *cursor < object.meta.revision()) {
            self.insert(object);
        }
    }

    pub fn deleted(&mut self, meta: &Meta) {
        if self.get(meta).is_some_and(|held| held.meta.resource_version == meta.resource_version) {
            self.remove(meta);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::cache::object::Nothing;
    use serde_json::json;

    fn at(namespace: &str, revision: u32) -> Object<Nothing> {
        Object::from_json(
            json!({"metadata": {"namespace": namespace, "name": "a", "resourceVersion": revision.to_string()}}),
        )
    }

    #[test]
    fn a_late_watch_event_does_not_undo_our_write() {
        let mut store = Store::new();
        store.listed("", vec![at("x", 1)], 1);
        store.written(at("x", 10));
        assert!(!store.advance("", &at("x", 9).meta));
        assert!(!store.advance("", &at("x", 10).meta));
        assert!(store.advance("", &at("x", 11).meta));
    }

    #[test]
    fn a_late_reply_does_not_bring_back_a_deleted_object() {
        let mut store = Store::new();
        store.listed("x", vec![at("x", 1)], 1);
        store.advance("x", &at("x", 3).meta);
        store.remove(&at("x", 3).meta);
        store.written(at("x", 2));
        assert!(store.snapshot().get("x", "a").is_none());
    }

    #[test]
    fn listing_one_namespace_leaves_the_others() {
        let mut store = Store::new();
        store.listed("x", vec![at("x", 1)], 1);
        store.listed("y", vec![at("y", 2)], 2);
        store.listed("x", vec![], 3);
        let left: Vec<_> = store.snapshot().iter().map(|o| o.meta.namespace.clone()).collect();
        assert_eq!(left, ["y"]);
    }
}
