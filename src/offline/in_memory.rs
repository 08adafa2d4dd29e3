//! A cluster that takes every write, with an ACK that syncs each entry at once.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Value, json};

use super::{Cluster, Pass, pass};
use crate::access::aws_auth::AwsAuth;
use crate::access::entries::{AccessEntry, Action, EntryWrite, FINALIZER, Freshness, Settings, StoredEntry};
use crate::access::mapping::{LIMITS, StoredMapping};
use crate::access::ownership::StoredLedger;
use crate::access::{Engine, Mode, Notice, Now, PassResult, Snapshot, WriteResult};
use crate::model::{DecodeError, Key, Note, Object, key};
use crate::rbac::AdminNames;

/// One write may lead to another, but not for ever.
const MOST_PASSES: usize = 20;

#[derive(Clone, Default)]
pub struct InMemory {
    pub mappings: Vec<Rc<StoredMapping>>,
    pub crd: Rc<str>,
    pub aws_auth: Rc<Object<AwsAuth>>,
    pub ledger: Rc<Object<StoredLedger>>,
    pub freshness: Freshness,
    /// None if the ClusterRoleBindings are not known.
    pub admins: Option<Rc<AdminNames>>,
    /// What entries are read with.
    entry_settings: Settings,
    /// Each with its JSON.
    entries: BTreeMap<Key, (Rc<str>, Rc<StoredEntry>)>,
    writes: usize,
}

/// What the engine said until it had nothing left to do.
#[derive(Default)]
pub struct Settled {
    /// Of each pass.
    pub notices: Vec<Vec<Notice>>,
    pub last: PassResult,
}

impl InMemory {
    /// Waits for as long as the revocation guard wants to, though no access expires meanwhile.
    pub fn settle(&mut self, engine: &mut Engine, mut now: Now) -> Result<Settled, String> {
        self.let_ack_catch_up().map_err(|error| error.to_string())?;
        let mut all = Vec::new();
        for _ in 0..MOST_PASSES {
            let writes = self.writes;
            let Pass { mut notices, result, .. } = pass(engine, self, Mode::Write, now);
            let last = result.unwrap_or_default();
            // Each is synced before the next is written, so they need no plans between them.
            for write in &last.waiting_for_turn {
                notices.extend(engine.entry_answered(write, self.write_entry(write), now));
            }
            all.push(notices);
            match last.guard.due {
                Some(due) => now.instant = due,
                None if self.writes == writes => return Ok(Settled { notices: all, last }),
                None => {}
            }
        }
        Err(format!("the operator would still be writing after {MOST_PASSES} passes"))
    }

    pub fn read_entries_with(&mut self, settings: Settings) -> Result<(), DecodeError> {
        if settings == self.entry_settings {
            return Ok(());
        }
        self.entry_settings = settings;
        std::mem::take(&mut self.entries).values().try_for_each(|(json, _)| self.insert_entry(json))
    }

    pub fn insert_entry(&mut self, json: &str) -> Result<(), DecodeError> {
        let stored = AccessEntry::decode(&self.entry_settings, json)?;
        self.entries.insert(stored.meta.key(), (json.into(), stored.into()));
        Ok(())
    }

    /// Each with its JSON.
    pub fn entries(&self) -> impl Iterator<Item = &(Rc<str>, Rc<StoredEntry>)> {
        self.entries.values()
    }

    pub fn remove_entry(&mut self, key: &str) {
        self.entries.remove(key);
    }

    pub fn has_entry_of_ours(&self, key: &str) -> bool {
        self.entries.get(key).is_some_and(|(_, stored)| matches!(stored.body, AccessEntry::Ours(_)))
    }

    /// Finishes what ACK has under way. What it has failed at stays as it is.
    fn let_ack_catch_up(&mut self) -> Result<(), DecodeError> {
        for (key, (_, stored)) in self.entries.clone() {
            match &stored.body {
                AccessEntry::Ours(object) if object.ack.has_failed => {}
                AccessEntry::Ours(object) if object.deleted_at.is_some() => self.remove_entry(&key),
                AccessEntry::Ours(object) if !object.is_synced() => self.patch_entry(&object.name, &[&synced()])?,
                _ => {}
            }
        }
        Ok(())
    }

    fn patch_entry(&mut self, name: &str, patches: &[&Value]) -> Result<(), DecodeError> {
        let mut object = match self.entries.get(&key(self.our_namespace(), name)) {
            Some((json, _)) => serde_json::from_str(json)?,
            None => json!({"metadata": {"namespace": self.our_namespace(), "name": name}}),
        };
        patches.iter().for_each(|patch| json_patch::merge(&mut object, patch));
        self.insert_entry(&object.to_string())
    }

    fn our_namespace(&self) -> &str {
        &self.entry_settings.namespace
    }

    fn answer(&mut self, written: Result<(), DecodeError>) -> WriteResult {
        self.writes += 1;
        written.map_or_else(|error| WriteResult::Refused(Note::undecodable(&error.0)), |()| WriteResult::Stored)
    }
}

impl Cluster for InMemory {
    fn snapshot(&self) -> Snapshot {
        Snapshot {
            mappings: LIMITS.apply(self.mappings.iter().cloned()),
            crd: self.crd.clone(),
            aws_auth: self.aws_auth.clone(),
            ledger: self.ledger.clone(),
            ledger_freshness: Freshness::Current,
            entries: self.entries.values().map(|(_, stored)| stored.clone()).collect(),
            freshness: self.freshness,
            admins: self.admins.clone(),
        }
    }

    fn write_aws_auth(&mut self, object: &Value) -> WriteResult {
        let written = Object::decode(&object.to_string()).map(|stored| self.aws_auth = stored.into());
        self.answer(written)
    }

    fn write_ledger(&mut self, fields: &Value) -> WriteResult {
        let written = Object::decode(&fields.to_string()).map(|stored| self.ledger = stored.into());
        self.answer(written)
    }

    fn write_entry(&mut self, EntryWrite { name, action, .. }: &EntryWrite) -> WriteResult {
        let written = match action {
            Action::Create(fields) | Action::Apply(fields) => self.patch_entry(name, &[fields, &synced()]),
            Action::Patch(fields) => self.patch_entry(name, &[fields]),
            Action::Delete => {
                self.remove_entry(&key(self.our_namespace(), name));
                Ok(())
            }
        };
        self.answer(written)
    }
}

/// With no time, so that no later edit has to wait for the clock.
fn synced() -> Value {
    let conditions = [json!({"type": "ACK.ResourceSynced", "status": "True"})];
    json!({"metadata": {"finalizers": [FINALIZER]}, "status": {"conditions": conditions}})
}
