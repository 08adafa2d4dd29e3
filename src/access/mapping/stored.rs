//! An IAMIdentityMapping as it is kept, and what the planner reads from it.

use super::api::MappingFields;
use super::{Checked, Mapping, near_misses};
use crate::access::decide::input::Deleted;
use crate::access::ownership::record::{ON_DELETE, OnDelete, owner_digest};
use crate::access::views::status::Written;
use crate::model::{Custom, DecodeError, Limits, Meta, Note, Object, Spec};

pub type MappingBody = Custom<Checked, MappingFields>;
pub type StoredMapping = Object<MappingBody>;

pub const LIMITS: Limits<MappingBody> = Limits::of(10_000);

impl Spec for Checked {}

/// Also keeps the marks that misspell our domain, to warn of them.
pub fn decode(json: &str) -> Result<StoredMapping, DecodeError> {
    Ok(Object { meta: Meta::keeping_if(json, &near_misses::is_meant_for_us)?, body: serde_json::from_str(json)? })
}

pub fn deleted(object: &StoredMapping) -> Deleted {
    let name = object.meta.name.clone();
    Deleted { name, on_delete: on_delete(&object.meta).ok(), expires_at: as_mapping(object).expires_at() }
}

fn on_delete(meta: &Meta) -> Result<OnDelete, Note> {
    super::on_delete(meta.annotation(ON_DELETE))
}

/// What is permitted in the object, but may not do what was meant.
pub fn warnings(object: &StoredMapping) -> Vec<Note> {
    let wanted = object.spec().ok().and_then(|spec| spec.wanted.as_ref().ok());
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
    Mapping {
        name,
        from_chart: false,
        owner: owner_digest(false, name),
        wanted: spec.map(|spec| &spec.wanted),
        on_delete: on_delete(&object.meta).unwrap_or(OnDelete::Default),
    }
}
