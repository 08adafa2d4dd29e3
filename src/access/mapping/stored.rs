//! An IAMIdentityMapping as it is kept, and what the planner reads from it.

use std::rc::Rc;

use super::{Checked, Mapping, MappingFields, near_misses};
use crate::access::decide::Deleted;
use crate::access::ownership::{Claim, Digest, ON_DELETE, OnDelete, Principal, TYPE_ANNOTATION};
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

/// What a mapping's status says about its line. A lost ledger is rebuilt from this.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Written<'a> {
    pub arn: Option<&'a str>,
    /// The digest of the line, if the mapping owns it.
    pub owned: Option<&'a str>,
}

pub fn written(object: &StoredMapping) -> Written<'_> {
    let fields = object.fields();
    Written { arn: fields.written_arn.as_deref(), owned: fields.owned_entry.as_deref() }
}

/// As its status tells it.
pub fn claim(object: &StoredMapping, crd: &Rc<str>) -> Option<(Principal, Claim)> {
    let Written { arn, owned } = written(object);
    let grant = Digest::parse(owned?)?;
    let mapping = as_mapping(object);
    let Mapping { owner, on_delete, .. } = mapping;
    Some((
        Principal::of_arn(arn?),
        Claim { origin: crd.clone(), owner, grant, on_delete, expires_at: mapping.expires_at() },
    ))
}

pub fn as_mapping(object: &StoredMapping) -> Mapping {
    let meta = &object.meta;
    let mapping = Mapping::new(false, &meta.name, object.spec().ok(), on_delete(meta).unwrap_or(OnDelete::Default));
    Mapping { entry_type: meta.annotation(TYPE_ANNOTATION).map(String::from), ..mapping }
}
