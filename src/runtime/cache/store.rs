//! The objects behind a cache, fed both by a watch and by the replies to our own writes.
//!
//! Taking in replies lets the next plan see what the last one wrote. The two feeds race, so the
//! newer revision wins, and a reply counts only if the watch has not yet got that far.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Instant;

use crate::model::{Key, Limits, Meta, Object, Quota};

struct Entry<B> {
    object: Rc<Object<B>>,
    /// The write of ours that made this revision.
    made_by: Option<Write>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Write {
    pub fingerprint: u64,
    pub sent: Instant,
}

/// An object that an insertion has put in place.
pub struct Stored<B> {
    pub key: Key,
    pub old: Option<Rc<Object<B>>>,
    pub new: Rc<Object<B>>,
}

pub struct Store<B> {
    entries: BTreeMap<Key, Entry<B>>,
    group: Option<fn(&Object<B>) -> &str>,
    groups: BTreeSet<(Box<str>, Key)>,
    limited: Option<(Limits<B>, Quota)>,
    /// How far each watch has got, by the namespace that it covers.
    cursors: HashMap<String, u128>,
}

impl<B> Store<B> {
    pub fn new(group: Option<fn(&Object<B>) -> &str>, limits: Option<Limits<B>>) -> Self {
        Self {
            entries: BTreeMap::new(),
            group,
            groups: BTreeSet::new(),
            limited: limits.map(|limits| (limits, Quota::new(limits.total))),
            cursors: HashMap::new(),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Rc<Object<B>>> {
        self.entries.get(key).map(|entry| &entry.object)
    }

    /// In order of namespace and name.
    pub fn all(&self) -> impl Iterator<Item = &Rc<Object<B>>> {
        self.entries.values().map(|entry| &entry.object)
    }

    pub fn members<'a>(&'a self, group: &'a str) -> impl Iterator<Item = &'a Rc<Object<B>>> {
        let from_group = self.groups.range((Box::from(group), Key::from(""))..);
        from_group.take_while(move |(name, _)| **name == *group).filter_map(|(_, key)| self.get(key))
    }

    /// Returns what has changed: the object, and the newer ones that it has left no room for.
    pub fn insert(&mut self, key: &Key, object: Rc<Object<B>>) -> Vec<Stored<B>> {
        let Some((limits, quota)) = &mut self.limited else { return vec![self.put(key, object)] };
        let limits = *limits;
        let size = limits.size(&object);
        let old = self.entries.get(key).map(|entry| &entry.object.meta);
        let refused = quota.replace(old, size.map(|size| (&object.meta, size)));
        let is_admitted = size.is_some() && !refused.contains(key);
        if is_admitted && limits.lacks_spec(&object) {
            quota.promoted.insert(key.clone());
        }
        let mut stored = vec![self.put(key, if is_admitted { object } else { limits.cut(&object).into() })];
        for other in refused.iter().filter(|other| *other != key) {
            let cut = self.get(other).map(|object| limits.cut(object));
            stored.extend(cut.map(|cut| self.put(other, cut.into())));
        }
        stored
    }

    pub fn remove(&mut self, key: &Key) -> Option<Rc<Object<B>>> {
        let old = self.take(key)?;
        if let Some((_, quota)) = &mut self.limited {
            quota.replace(Some(&old.meta), None);
        }
        Some(old)
    }

    /// The object as it would be kept, but cut even if it is only others that it would leave no room for.
    pub fn as_admitted(&self, object: Object<B>) -> Object<B> {
        let Some((limits, quota)) = &self.limited else { return object };
        let old = self.get(&object.meta.key()).map(|old| &old.meta);
        if limits.size(&object).is_some_and(|size| quota.has_room(old, size)) { object } else { limits.cut(&object) }
    }

    /// An object that was cut, and that there is room for now.
    pub fn next_to_restore(&self) -> Option<&Rc<Object<B>>> {
        self.get(self.limited.as_ref()?.1.promoted.first()?)
    }

    fn put(&mut self, key: &Key, new: Rc<Object<B>>) -> Stored<B> {
        let old = self.take(key);
        if let Some(group) = self.group {
            self.groups.insert((group(&new).into(), key.clone()));
        }
        self.entries.insert(key.clone(), Entry { object: new.clone(), made_by: None });
        Stored { key: key.clone(), old, new }
    }

    fn take(&mut self, key: &Key) -> Option<Rc<Object<B>>> {
        let old = self.entries.remove(key)?.object;
        if let Some(group) = self.group {
            self.groups.remove(&(group(&old).into(), key.clone()));
        }
        Some(old)
    }

    /// What is held in `scope`, a namespace or "" for all, but is not in a complete list of it.
    pub fn missing_from(&self, scope: &str, listed: &Self) -> Vec<Key> {
        let in_scope =
            self.entries.iter().filter(|(_, entry)| scope.is_empty() || entry.object.meta.namespace == scope);
        in_scope.map(|(key, _)| key).filter(|key| listed.get(key).is_none()).cloned().collect()
    }

    pub fn cursor(&self, scope: &str) -> Option<u128> {
        self.cursors.get(scope).copied()
    }

    pub fn set_cursor(&mut self, scope: &str, revision: u128) {
        self.cursors.insert(scope.into(), revision);
    }

    /// Whether `meta` is of a later revision than the one held.
    pub fn is_news(&self, key: &str, meta: &Meta) -> bool {
        self.get(key).is_none_or(|held| held.meta.revision() < meta.revision())
    }

    /// Whether the reply to a write is ahead of both the watch and what is held.
    pub fn is_ahead(&self, key: &str, reply: &Meta) -> bool {
        let cursor = self.cursor(&reply.namespace).or(self.cursor(""));
        cursor.is_some_and(|cursor| cursor < reply.revision()) && self.is_news(key, reply)
    }

    /// Notes which write made the revision `reply`, if that is the one held.
    pub fn set_made_by(&mut self, key: &str, reply: &Meta, write: Write) {
        if let Some(entry) = self.entries.get_mut(key)
            && entry.object.meta.resource_version == reply.resource_version
        {
            entry.made_by = Some(write);
        }
    }

    pub fn made_by(&self, key: &str) -> Option<Write> {
        self.entries.get(key)?.made_by
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Nothing;
    use serde_json::json;

    fn at(namespace: &str, revision: u32) -> Object<Nothing> {
        Object::from_json(
            json!({"metadata": {"namespace": namespace, "name": "a", "resourceVersion": revision.to_string()}}),
        )
    }

    fn store_of<const N: usize>(objects: [Object<Nothing>; N]) -> Store<Nothing> {
        let mut store = Store::new(Some(|object| &object.meta.resource_version), None);
        for object in objects {
            store.insert(&object.meta.key(), object.into());
        }
        store
    }

    #[test]
    fn a_late_watch_event_does_not_undo_our_write() {
        let store = store_of([at("x", 10)]);
        assert_eq!([9, 10, 11].map(|revision| store.is_news("x/a", &at("x", revision).meta)), [false, false, true]);
    }

    #[test]
    fn a_late_reply_does_not_bring_back_a_deleted_object() {
        let mut store = store_of([]);
        store.set_cursor("x", 3);
        assert_eq!([2, 4].map(|revision| store.is_ahead("x/a", &at("x", revision).meta)), [false, true]);
    }

    #[test]
    fn listing_one_namespace_leaves_the_others() {
        let store = store_of([at("x", 1), at("y", 2)]);
        assert_eq!(store.missing_from("x", &store_of([])), [Key::from("x/a")]);
        assert_eq!(store.missing_from("", &store_of([at("x", 3)])), [Key::from("y/a")]);
    }

    #[test]
    fn a_changed_object_leaves_its_group_and_is_no_longer_our_write() {
        let mut store = store_of([at("x", 1), at("y", 1), at("z", 10)]);
        let write = Write { fingerprint: 7, sent: Instant::now() };
        store.set_made_by("x/a", &at("x", 1).meta, write);
        assert_eq!(store.made_by("x/a"), Some(write));
        store.insert(&"x/a".into(), at("x", 2).into());
        assert_eq!(["1", "2", "3"].map(|group| store.members(group).count()), [1, 1, 0]);
        assert_eq!(store.made_by("x/a"), None);
    }
}
