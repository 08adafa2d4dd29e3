//! What deleted mappings last said. It is lost on a restart, at no cost to anyone's access.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::access::decide::{Deleted, Input};
use crate::access::entries::Freshness;
use crate::access::mapping::{MappingId, Mappings};
use crate::access::ownership::record::owner_digest;

#[derive(Default)]
pub struct Remembered(Rc<HashMap<MappingId, Deleted>>);

impl Remembered {
    pub fn note_deleted(&mut self, deleted: Deleted) {
        Rc::make_mut(&mut self.0).insert(owner_digest(false, &deleted.name), deleted);
    }

    /// Those that are not among `mappings` again.
    pub fn recall(&mut self, mappings: &Mappings) -> Rc<HashMap<MappingId, Deleted>> {
        Rc::make_mut(&mut self.0).retain(|owner, _| mappings.get(owner).is_none());
        self.0.clone()
    }

    /// Forgets those that own nothing. One that has been deleted since `input` was made may yet.
    pub fn keep_owners(&mut self, input: &Input) {
        let may_miss_entries = input.entries.as_ref().is_some_and(|known| known.freshness == Freshness::Loading);
        if !self.0.is_empty() && !may_miss_entries {
            let owners: HashSet<_> = input.claims().map(|(_, claim)| claim.owner).collect();
            Rc::make_mut(&mut self.0).retain(|owner, _| owners.contains(owner) || input.mappings.get(owner).is_some());
        }
    }
}
