//! The caches, and the planner's input as read from them. The webhook judges from the same view.

use std::rc::Rc;

use super::api::{MAPPING, MappingFields};
use super::flags::Flags;
use super::map::{self, ConfigMap};
use super::report::report;
use crate::access::aws_auth::map::{NAME, NAMESPACE, Parsed};
use crate::access::mapping::Checked;
use crate::access::plan::{self, Fate, Input, Mapping, Plan, owner_digest};
use crate::access::record::{ANNOTATION, Claim, Digest, OnDelete, Principal, Record};
use crate::reason::{Note, Reason};
use crate::runtime::cache::{Cache, Loads, Meta, Object, Watch};
use crate::runtime::client::{Api, Error, Resource};
use crate::runtime::reconcile::{Custom, Verdict};
use crate::runtime::wake::Wake;

pub const ON_DELETE: &str = "gitops-runtime.io/on-delete";

pub type StoredMapping = Object<Custom<Checked, MappingFields>>;

pub struct View {
    pub flags: Flags,
    pub mappings: Cache<Custom<Checked, MappingFields>>,
    pub maps: Cache<ConfigMap>,
    pub parsed: Parsed,
}

pub fn on_delete(meta: &Meta) -> Result<OnDelete, Note> {
    let given = meta.annotation(ON_DELETE);
    OnDelete::parse(given).ok_or_else(|| {
        Note::new(
            Reason::InvalidOnDelete,
            format!("{ON_DELETE} is {:?}, which is ignored: use keep or remove", given.unwrap_or_default()),
        )
    })
}

/// The objects that count, from the oldest.
pub fn living(stored: &[Rc<StoredMapping>]) -> Vec<&StoredMapping> {
    let mut objects: Vec<_> = stored.iter().map(Rc::as_ref).filter(|object| !object.meta.is_deleting()).collect();
    objects.sort_by_key(|object| object.meta.seniority());
    objects
}

/// What the objects' status says that they own.
pub fn claims_in_status(objects: &[&StoredMapping], crd: &str) -> Record {
    let claim = |object: &&StoredMapping| {
        let claim = Claim {
            origin: crd.into(),
            owner: owner_digest(false, &object.meta.name),
            grant: Digest::parse(object.fields().owned_entry.as_ref()?)?,
            on_delete: on_delete(&object.meta).unwrap_or(OnDelete::Default),
        };
        Some((Principal::of_arn(object.fields().written_arn.as_ref()?), claim))
    };
    Record(objects.iter().filter_map(claim).collect())
}

impl View {
    pub fn open(api: &Api, wake: &Wake, flags: &Flags) -> Self {
        Self {
            flags: flags.clone(),
            mappings: Cache::start(api, wake, Watch::all(MAPPING).input().guarded()),
            maps: Cache::start(api, wake, Watch::all(Resource::CONFIG_MAP).within(&[NAMESPACE]).named(NAME)),
            parsed: Parsed::default(),
        }
    }

    /// The chart's mappings, then one for each of `objects`.
    pub fn all_mappings<'a>(&'a self, objects: &[&'a StoredMapping]) -> Vec<Mapping<'a>> {
        let mapping = |name: &'a str, from_chart, checked: Option<&'a Checked>, on_delete| Mapping {
            name,
            from_chart,
            owner: owner_digest(from_chart, name),
            wanted: checked.map(|checked| &checked.wanted),
            on_delete,
        };
        let declared = self.flags.identity_mappings.0.iter();
        let declared = declared.map(|(name, checked, on_delete)| mapping(name, true, Some(checked), *on_delete));
        let objects = objects
            .iter()
            .map(|o| mapping(&o.meta.name, false, o.spec().ok(), on_delete(&o.meta).unwrap_or(OnDelete::Default)));
        declared.chain(objects).collect()
    }

    pub fn caches(&self) -> Vec<&dyn Loads> {
        vec![&self.mappings, &self.maps]
    }

    /// Plans as the controller would, with the object as the newest mapping.
    pub fn admit(&self, object: &str) -> Result<Verdict, Error> {
        let candidate = StoredMapping::decode(object)?;
        if let Err(note) = candidate.spec() {
            return Ok(Err(note));
        }
        let stored_mappings = self.mappings.all();
        let mut objects = living(&stored_mappings);
        objects.retain(|other| other.meta.name != candidate.meta.name);
        objects.push(&candidate);
        let found = self.maps.get(NAMESPACE, NAME);
        let found = found.as_deref();
        let crd = self.mappings.crd_uid();
        let stored = found.and_then(|map| Record::decode(map.meta.annotation(ANNOTATION)?).ok());
        let input = Input {
            mappings: &self.all_mappings(&objects),
            rebuilt: stored.is_none(),
            record: &stored.unwrap_or_else(|| claims_in_status(&objects, &crd)),
            crd: crd.into(),
            crd_is_live: true,
            adopt: false,
            repair: true,
            written: &Record::default(),
            refused: None,
        };
        Ok(match plan::fates(&input, &map::read(&self.parsed, found)).pop() {
            Some(Fate::Refused(note)) => Err(note),
            _ => Ok(report(&candidate, &Fate::Present, &Plan::default(), false).warnings),
        })
    }
}
