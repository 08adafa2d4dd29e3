//! The caches. The webhook judges from the same view as the controller.

use std::cell::Cell;
use std::rc::Rc;

use jiff::Timestamp;

use super::flags::Flags;
use crate::access::aws_auth::{AwsAuth, NAME, NAMESPACE};
use crate::access::entries::{self, ACCESS_ENTRY, AccessEntry, Freshness};
use crate::access::mapping::stored::decode;
use crate::access::mapping::{LIMITS, MAPPING, MappingBody};
use crate::access::{Reviewer, Settings, Snapshot};
use crate::model::{Meta, Resource};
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
    /// None while no EKS cluster is named.
    pub entries: Option<Entries>,
}

/// The AccessEntries of every namespace. Nothing waits for them to load.
pub struct Entries {
    pub cache: Cache<AccessEntry>,
    /// Where ours are.
    pub namespace: String,
    was_loaded: Cell<bool>,
}

impl Entries {
    fn open(api: &Api, wake: &Wake, settings: entries::settings::Settings) -> Self {
        let namespace = settings.namespace.clone();
        let watch = Watch::decoded(ACCESS_ENTRY, move |json| AccessEntry::decode(&settings, json));
        Self { cache: Cache::start(api, wake, watch), namespace, was_loaded: Cell::default() }
    }

    fn freshness(&self) -> Freshness {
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
        Self {
            settings: flags.settings().into(),
            role: flags.identity_role.clone(),
            mappings: Cache::start(api, wake, Watch::decoded(MAPPING, decode).input().guarded().limited(LIMITS)),
            maps: Cache::start(api, wake, Watch::all(Resource::CONFIG_MAP).within(&[NAMESPACE]).named(NAME)),
            entries: flags.access_entries().map(|settings| Entries::open(api, wake, settings)),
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
            entries: self.entries.as_ref().map(|entries| entries.cache.all()).unwrap_or_default(),
            freshness: self.entries.as_ref().map(Entries::freshness).unwrap_or_default(),
        }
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
