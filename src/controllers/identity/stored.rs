//! An IAMIdentityMapping as it is kept, and what the planner reads from it.

use std::cell::{Cell, OnceCell};

use serde::Deserialize;

use super::api::MappingFields;
use crate::access::input::Deleted;
use crate::access::mapping::{self, Checked, Mapping};
use crate::access::near_misses;
use crate::access::record::{Digest, ON_DELETE, OnDelete, owner_digest};
use crate::access::status::Written;
use crate::reason::Note;
use crate::runtime::cache::{Limits, Meta, Object};
use crate::runtime::client::Error;
use crate::runtime::reconcile::{Custom, Spec};

pub type MappingBody = Custom<StoredSpec, MappingFields>;
pub type StoredMapping = Object<MappingBody>;

pub const LIMITS: Limits<MappingBody> = Limits::of(10_000);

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

impl Spec for StoredSpec {}

impl PartialEq for StoredSpec {
    fn eq(&self, other: &Self) -> bool {
        self.checked == other.checked
    }
}

/// Also keeps the marks that misspell our domain, to warn of them.
pub fn decode(json: &str) -> Result<StoredMapping, Error> {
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

pub fn as_mapping(object: &StoredMapping) -> Mapping<'_> {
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
