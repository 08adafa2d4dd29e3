//! All that a plan depends on, beside aws-auth itself.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::mapping::Mapping;
use super::record::{Digest, OnDelete, Record};
use super::search::Held;

/// What a deleted mapping last said. The record has no names, and may not have caught up.
#[derive(Clone, Debug)]
pub struct Deleted {
    pub name: String,
    /// None if its annotation was not valid.
    pub on_delete: Option<OnDelete>,
}

#[derive(Clone, Debug, Default)]
pub struct Ownership {
    pub record: Rc<Record>,
    /// The annotation was gone, so the record is from memory and status. It then claims only
    /// entries that are exactly as we wrote them.
    pub is_rebuilt: bool,
    /// The record as we last wrote it. Another writer may have put back an older one.
    pub last_written: Rc<Record>,
}

#[derive(Clone, Default)]
pub struct Input<'a> {
    /// In order of precedence: the chart's, then objects from the oldest.
    pub mappings: &'a [Mapping<'a>],
    /// By the digest of their names.
    pub deleted: Rc<HashMap<Digest, Deleted>>,
    pub ownership: Ownership,
    /// The UID of the CRD that the objects were read under.
    pub crd: Rc<str>,
    /// That CRD was just seen alive, so an object that is missing was really deleted.
    pub crd_is_live: bool,
    pub adopt: bool,
    /// While backing off from another writer.
    pub repairs_are_paused: bool,
    pub held: Held,
}

impl Input<'_> {
    /// Whether an object that owns an entry is missing, so that `crd_is_live` matters.
    pub fn misses_an_owner(&self) -> bool {
        let owners: HashSet<_> = self.mappings.iter().map(|mapping| mapping.owner).collect();
        self.ownership.record.0.values().any(|claim| claim.origin == self.crd && !owners.contains(&claim.owner))
    }
}
