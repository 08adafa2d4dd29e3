//! The caches, and the planner's input as read from them. The webhook judges from the same view.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::time::Instant;

use jiff::Timestamp;
use serde::Deserialize;

use super::api::{MAPPING, MappingFields};
use super::flags::Flags;
use super::map::{self, ConfigMap};
use crate::access::allow::AllowLists;
use crate::access::annotations::{self, Decoded};
use crate::access::aws_auth::map::{Map, NAME, NAMESPACE, Parsed};
use crate::access::input::{Deleted, Input};
use crate::access::mapping::{self, Checked, Mapping};
use crate::access::memory::Memory;
use crate::access::near_misses;
use crate::access::record::{Digest, Newer, ON_DELETE, OnDelete, Record, Unreadable, owner_digest};
use crate::access::status::{self, Written};
use crate::reason::Note;
use crate::runtime::cache::{Cache, Loads, Meta, Object, Watch};
use crate::runtime::client::{Api, Error, Resource};
use crate::runtime::reconcile::{Custom, Verdict};
use crate::runtime::wake::Wake;

pub type MappingBody = Custom<StoredSpec, MappingFields>;
pub type StoredMapping = Object<MappingBody>;

#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct StoredSpec {
    pub checked: Checked,
    /// The digest of the object's name, which every plan needs.
    #[serde(skip)]
    owner: OnceCell<Digest>,
    /// This version of the object was found to have the status of an entry that is simply kept.
    #[serde(skip)]
    pub shows_kept: Cell<bool>,
}

impl PartialEq for StoredSpec {
    fn eq(&self, other: &Self) -> bool {
        self.checked == other.checked
    }
}

pub struct View {
    pub flags: Flags,
    pub mappings: Cache<MappingBody>,
    pub maps: Cache<ConfigMap>,
    pub parsed: Parsed,
    pub decoded: Decoded,
    allow: Rc<AllowLists>,
}

/// The caches at one moment.
pub struct Observed {
    objects: Vec<Rc<StoredMapping>>,
    crd: Rc<str>,
    pub found: Option<Rc<Object<ConfigMap>>>,
    pub map: Map,
    /// None if it is missing, or cannot be read.
    pub record: Option<Rc<Record>>,
    /// A record that only a later release reads.
    pub newer_record: Option<Newer>,
}

impl Observed {
    /// The objects that count, from the oldest.
    pub fn living(&self) -> Vec<&StoredMapping> {
        let mut objects: Vec<_> = self.objects.iter().map(Rc::as_ref).collect();
        objects.retain(|object| !object.meta.is_deleting());
        objects.sort_by_key(|object| object.meta.seniority());
        objects
    }
}

/// Also keeps the marks that misspell our domain, to warn of them.
fn decode(json: &str) -> Result<StoredMapping, Error> {
    Ok(Object { meta: Meta::keeping_if(json, &near_misses::is_meant_for_us)?, body: serde_json::from_str(json)? })
}

pub fn deleted(object: &StoredMapping) -> Deleted {
    let name = object.meta.name.clone();
    Deleted { name, on_delete: on_delete(&object.meta).ok(), expires_at: as_mapping(object).expires_at() }
}

fn on_delete(meta: &Meta) -> Result<OnDelete, Note> {
    mapping::on_delete(meta.annotation(ON_DELETE))
}

/// What is permitted in the object, but may not do what was meant.
pub fn warnings(object: &StoredMapping) -> Vec<Note> {
    let wanted = object.spec().ok().and_then(|spec| spec.checked.wanted.as_ref().ok());
    let mut warnings = wanted.map(|wanted| wanted.warnings.to_vec()).unwrap_or_default();
    warnings.extend(on_delete(&object.meta).err());
    warnings.extend(object.meta.annotations.iter().find_map(|(key, _)| near_misses::annotation(key)));
    warnings.extend(object.meta.labels.iter().find_map(|(key, _)| near_misses::label(key)));
    warnings
}

pub fn written(object: &StoredMapping) -> Written<'_> {
    let fields = object.fields();
    Written { arn: fields.written_arn.as_deref(), owned: fields.owned_entry.as_deref() }
}

fn as_mapping(object: &StoredMapping) -> Mapping<'_> {
    let name = &object.meta.name;
    let spec = object.spec().ok();
    let digest = || owner_digest(false, name);
    Mapping {
        name,
        from_chart: false,
        owner: spec.map_or_else(digest, |spec| *spec.owner.get_or_init(digest)),
        wanted: spec.map(|spec| &spec.checked.wanted),
        on_delete: on_delete(&object.meta).unwrap_or(OnDelete::Default),
    }
}

impl View {
    pub fn open(api: &Api, wake: &Wake, flags: &Flags) -> Self {
        Self {
            flags: flags.clone(),
            mappings: Cache::start(api, wake, Watch::decoded(MAPPING, decode).input().guarded()),
            maps: Cache::start(api, wake, Watch::all(Resource::CONFIG_MAP).within(&[NAMESPACE]).named(NAME)),
            parsed: Parsed::default(),
            decoded: Decoded::default(),
            allow: flags.allow_lists().into(),
        }
    }

    pub fn caches(&self) -> Vec<&dyn Loads> {
        vec![&self.mappings, &self.maps]
    }

    pub fn observe(&self) -> Observed {
        let found = self.maps.get(NAMESPACE, NAME);
        let texts = annotations::NAMES.map(|name| found.as_ref()?.meta.annotation(name));
        let (record, newer_record) = match self.decoded.read(texts) {
            Ok(record) => (Some(record), None),
            Err(Unreadable::Newer(newer)) => (None, Some(newer)),
            Err(Unreadable::Damaged) => (None, None),
        };
        Observed {
            objects: self.mappings.all(),
            crd: self.mappings.crd_uid().into(),
            map: map::read(&self.parsed, found.as_deref()),
            found,
            record,
            newer_record,
        }
    }

    /// The chart's mappings, then one for each of `objects`.
    pub fn all_mappings<'a>(&'a self, objects: &[&'a StoredMapping]) -> Vec<Mapping<'a>> {
        let declared = self.flags.identity_mappings.iter().flat_map(|all| &all.0).map(|item| Mapping {
            name: &item.name,
            from_chart: true,
            owner: owner_digest(true, &item.name),
            wanted: Some(&item.checked.wanted),
            on_delete: item.on_delete,
        });
        declared.chain(objects.iter().copied().map(as_mapping)).collect()
    }

    pub fn input<'a>(
        &self,
        observed: &Observed,
        objects: &[&StoredMapping],
        mappings: &'a [Mapping<'a>],
        memory: &mut Memory,
    ) -> Input<'a> {
        let statuses = objects.iter().map(|object| (as_mapping(object), written(object)));
        Input {
            ownership: memory.ownership(observed.record.clone(), || status::claims(statuses, &observed.crd)),
            crd: observed.crd.clone(),
            chart_is_unknown: self.flags.identity_mappings.is_none(),
            adopt: self.flags.identity_adopt_existing,
            allow: self.allow.clone(),
            now: Timestamp::now(),
            ..memory.input(mappings, Instant::now())
        }
    }

    /// Plans as the controller would, with the object as the newest mapping.
    pub fn admit(&self, object: &str) -> Result<Verdict, Error> {
        let candidate = decode(object)?;
        if let Err(note) = candidate.spec() {
            return Ok(Err(note));
        }
        let observed = self.observe();
        let mut objects = observed.living();
        objects.retain(|other| other.meta.name != candidate.meta.name);
        objects.push(&candidate);
        let mappings = self.all_mappings(&objects);
        let input = Input { crd_is_live: true, ..self.input(&observed, &objects, &mappings, &mut Memory::default()) };
        Ok(status::verdict(&input, &observed.map).map(|note| note.into_iter().chain(warnings(&candidate)).collect()))
    }
}
