//! A copy of the AccessEntry objects. It takes the controller's writes, with an ACK that syncs each at once.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::access::entries::decode::{StoredEntry, decode};
use crate::access::entries::object::{AccessEntry, FINALIZER};
use crate::access::entries::settings::Settings;
use crate::access::entries::write::{Action, Write};
use crate::plugin::kind::Kind;
use crate::plugin::objects::{Id, Manifest};

#[derive(Clone, Default)]
pub struct Entries {
    /// What they are read with. None while no EKS cluster is named.
    settings: Option<Settings>,
    objects: BTreeMap<Id, (Arc<Manifest>, Rc<StoredEntry>)>,
}

impl Entries {
    pub fn read<'a>(
        settings: Option<Settings>,
        manifests: impl IntoIterator<Item = (&'a Id, &'a Arc<Manifest>)>,
    ) -> Result<Self, String> {
        let mut entries = Self { settings, objects: BTreeMap::new() };
        manifests.into_iter().try_for_each(|(id, manifest)| entries.insert(id, manifest.clone()))?;
        Ok(entries)
    }

    pub fn read_again(self, settings: Option<Settings>) -> Result<Self, String> {
        if settings == self.settings {
            return Ok(self);
        }
        Self::read(settings, self.objects.iter().map(|(id, (manifest, _))| (id, manifest)))
    }

    pub fn stored(&self) -> Vec<Rc<StoredEntry>> {
        self.objects.values().map(|(_, stored)| stored.clone()).collect()
    }

    pub fn is_ours(&self, id: &Id) -> bool {
        self.objects.get(id).is_some_and(|(_, stored)| matches!(*stored.body, AccessEntry::Ours(_)))
    }

    pub fn insert(&mut self, id: &Id, manifest: Arc<Manifest>) -> Result<(), String> {
        let Some(settings) = &self.settings else { return Ok(()) };
        let stored = manifest.decode(id, |json| decode(settings, json))?;
        self.objects.insert(id.clone(), (manifest, stored.into()));
        Ok(())
    }

    pub fn remove(&mut self, id: &Id) {
        self.objects.remove(id);
    }

    /// Finishes what ACK has under way. What it has failed at stays as it is.
    pub fn catch_up(&mut self) -> Result<(), String> {
        for (id, (_, stored)) in self.objects.clone() {
            match &*stored.body {
                AccessEntry::Ours(object) if object.ack.has_failed => {}
                AccessEntry::Ours(object) if object.deleted_at.is_some() => self.remove(&id),
                AccessEntry::Ours(object) if !object.is_synced() => self.patch(&id, &[&synced()])?,
                _ => {}
            }
        }
        Ok(())
    }

    pub fn write(&mut self, write: &Write) -> Result<(), String> {
        let namespace = self.settings.as_ref().map_or("", |settings| &settings.namespace);
        let id = Id::new(Kind::AccessEntry, namespace, &write.name);
        match &write.action {
            Action::Create(fields) | Action::Apply(fields) => self.patch(&id, &[fields, &synced()])?,
            Action::Patch(fields) => self.patch(&id, &[fields])?,
            Action::Delete => self.remove(&id),
        }
        Ok(())
    }

    fn patch(&mut self, id: &Id, patches: &[&Value]) -> Result<(), String> {
        let mut object = match self.objects.get(id) {
            Some((manifest, _)) => manifest.decode(id, |json| serde_json::from_str(json))?,
            None => json!({"metadata": {"namespace": id.namespace, "name": id.name}}),
        };
        patches.iter().for_each(|patch| json_patch::merge(&mut object, patch));
        self.insert(id, Manifest::stored(object.to_string()).into())
    }
}

/// With no time, so that no later edit has to wait for the clock.
fn synced() -> Value {
    let conditions = [json!({"type": "ACK.ResourceSynced", "status": "True"})];
    json!({"metadata": {"finalizers": [FINALIZER]}, "status": {"conditions": conditions}})
}
