//! The caches. The webhook judges from the same view as the controller.

use std::cell::Cell;
use std::rc::Rc;

use jiff::Timestamp;
use serde::de::DeserializeOwned;

use super::flags::Flags;
use crate::access::aws_auth::{AwsAuth, NAME, NAMESPACE};
use crate::access::entries::{ACCESS_ENTRY, AccessEntry, Freshness};
use crate::access::mapping::stored::decode;
use crate::access::mapping::{LIMITS, MAPPING, MappingBody};
use crate::access::ownership::{StoredLedger, ledger};
use crate::access::{Reviewer, Settings, Snapshot};
use crate::model::{Body, Meta, Object, Resource};
use crate::rbac::{AdminNames, CLUSTER_ROLE_BINDING};
use crate::runtime::cache::{Cache, Loads, Phase, Watch};
use crate::runtime::client::{Api, Error};
use crate::runtime::reconcile::Verdict;
use crate::runtime::wake::Wake;

pub struct View {
    pub settings: Rc<Settings>,
    /// The Role that says when a dry run has begun.
    pub role: Option<String>,
    pub mappings: Cache<MappingBody>,
    pub maps: Cache<AwsAuth>,
    pub ledger: Optional<StoredLedger>,
    /// Those of every namespace.
    pub entries: Optional<AccessEntry>,
    pub bindings: Optional<AdminNames>,
}

/// A cache that may be impossible to load, which must stop no revocation.
pub struct Optional<B> {
    pub cache: Cache<B>,
    was_loaded: Cell<bool>,
}

impl<B: Body> Optional<B> {
    fn start(api: &Api, wake: &Wake, watch: Watch<B>) -> Self {
        Self { cache: Cache::start(api, wake, watch), was_loaded: Cell::default() }
    }

    pub fn freshness(&self) -> Freshness {
        let phase = self.cache.phase();
        self.was_loaded.update(|was_loaded| was_loaded || phase <= Phase::Missing);
        match phase {
            Phase::Synced => Freshness::Current,
            Phase::Missing => Freshness::NoCrd,
            _ if self.was_loaded.get() => Freshness::Stale,
            Phase::Loading => Freshness::Loading,
            Phase::Failing => Freshness::Unreadable,
        }
    }
}

impl View {
    pub fn open(api: &Api, wake: &Wake, flags: &Flags) -> Self {
        let entry_settings = flags.access_entries();
        let entries = Watch::decoded(ACCESS_ENTRY, move |json| AccessEntry::decode(&entry_settings, json));
        Self {
            settings: flags.settings().into(),
            role: flags.identity_role.clone(),
            mappings: Cache::start(api, wake, Watch::decoded(MAPPING, decode).input().guarded().limited(LIMITS)),
            maps: Cache::start(api, wake, config_map(NAME)),
            ledger: Optional::start(api, wake, config_map(ledger::NAME)),
            entries: Optional::start(api, wake, entries),
            bindings: Optional::start(api, wake, Watch::decoded(CLUSTER_ROLE_BINDING, AdminNames::decode)),
        }
    }

    pub fn caches(&self) -> Vec<&dyn Loads> {
        vec![&self.mappings, &self.maps]
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            mappings: self.mappings.all(),
            crd: self.mappings.crd().uid.into(),
            aws_auth: self.maps.get(NAMESPACE, NAME).unwrap_or_default(),
            ledger: self.stored_ledger(),
            ledger_freshness: self.ledger.freshness(),
            entries: self.entries.cache.all(),
            freshness: self.entries.freshness(),
            admins: self.admins().map(Rc::new),
        }
    }

    fn admins(&self) -> Option<AdminNames> {
        let is_current = self.bindings.freshness() == Freshness::Current;
        is_current.then(|| self.bindings.cache.all().iter().map(|binding| &binding.body).collect())
    }

    pub fn stored_ledger(&self) -> Rc<Object<StoredLedger>> {
        self.ledger.cache.get(NAMESPACE, ledger::NAME).unwrap_or_default()
    }

    /// What Events are about, even if it does not exist.
    pub fn aws_auth_meta(&self) -> Meta {
        let uid = self.maps.get(NAMESPACE, NAME).map(|map| map.meta.uid.clone()).unwrap_or_default();
        Meta { namespace: NAMESPACE.into(), name: NAME.into(), uid, ..Meta::default() }
    }

    pub fn admit(&self, object: &str) -> Result<Verdict, Error> {
        let candidate = self.mappings.as_admitted(decode(object)?);
        let snapshot = self.snapshot();
        Ok(Reviewer::new(snapshot.input(&self.settings, Timestamp::now()), snapshot.map()).review(&candidate))
    }
}

fn config_map<B: Body + DeserializeOwned>(name: &str) -> Watch<B> {
    Watch::all(Resource::CONFIG_MAP).within(&[NAMESPACE]).named(name)
}
