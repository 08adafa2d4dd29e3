//! The caches. The webhook judges from the same view as the controller.

use std::cell::Cell;

use jiff::Timestamp;

use super::flags::Flags;
use crate::access::aws_auth::config_map::ConfigMap;
use crate::access::aws_auth::map::{NAME, NAMESPACE};
use crate::access::decide::input::{CrdState, Input};
use crate::access::entries::decode as access_entry;
use crate::access::entries::decode::{ACCESS_ENTRY, EntryBody};
use crate::access::entries::known::Freshness;
use crate::access::entries::settings::Settings;
use crate::access::mapping::api::MAPPING;
use crate::access::mapping::stored::{LIMITS, MappingBody, decode, warnings};
use crate::access::recovery::memory::Memory;
use crate::access::snapshot::{Observed, Observer, Snapshot};
use crate::access::views::status;
use crate::model::Resource;
use crate::runtime::cache::{Cache, Loads, Phase, Watch};
use crate::runtime::client::{Api, Error};
use crate::runtime::reconcile::Verdict;
use crate::runtime::wake::Wake;

pub struct View {
    pub observer: Observer,
    pub mappings: Cache<MappingBody>,
    pub maps: Cache<ConfigMap>,
    /// None while no EKS cluster is named.
    pub entries: Option<Entries>,
}

/// The AccessEntries of every namespace. Nothing waits for them to load.
pub struct Entries {
    pub cache: Cache<EntryBody>,
    /// Where ours are.
    pub namespace: String,
    was_loaded: Cell<bool>,
}

impl Entries {
    fn open(api: &Api, wake: &Wake, settings: Settings) -> Self {
        let namespace = settings.namespace.clone();
        let watch = Watch::decoded(ACCESS_ENTRY, move |json| access_entry::decode(&settings, json));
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
            observer: Observer::new(flags),
            mappings: Cache::start(api, wake, Watch::decoded(MAPPING, decode).input().guarded().limited(LIMITS)),
            maps: Cache::start(api, wake, Watch::all(Resource::CONFIG_MAP).within(&[NAMESPACE]).named(NAME)),
            entries: flags.access_entries().map(|settings| Entries::open(api, wake, settings)),
        }
    }

    pub fn caches(&self) -> Vec<&dyn Loads> {
        vec![&self.mappings, &self.maps]
    }

    pub fn observe(&self) -> Observed {
        self.observer.observe(Snapshot {
            objects: self.mappings.all(),
            crd: self.mappings.crd().uid.into(),
            aws_auth: self.maps.get(NAMESPACE, NAME),
            entries: self.entries.as_ref().map(|entries| entries.cache.all()).unwrap_or_default(),
            freshness: self.entries.as_ref().map(Entries::freshness).unwrap_or_default(),
        })
    }

    /// Plans as the controller would, with the object as the newest mapping.
    pub fn admit(&self, object: &str) -> Result<Verdict, Error> {
        let candidate = self.mappings.as_admitted(decode(object)?);
        if let Err(note) = candidate.spec() {
            return Ok(Err(note));
        }
        let observed = self.observe();
        let mut objects = observed.living();
        objects.retain(|other| other.meta.name != candidate.meta.name);
        objects.push(&candidate);
        let mappings = self.observer.all_mappings(&objects);
        let input = self.observer.input(&observed, &objects, &mappings, &mut Memory::default(), Timestamp::now());
        let input = Input { crd_state: CrdState::Live, ..input };
        Ok(status::verdict(&input, &observed.map).map(|note| note.into_iter().chain(warnings(&candidate)).collect()))
    }
}
