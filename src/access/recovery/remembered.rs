//! What is known of ownership beyond the cluster's present state. It is lost on a restart, at no cost to
//! anyone's access.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::access::decide::{Deleted, Input, Ownership, Plan};
use crate::access::entries::Freshness;
use crate::access::mapping::MappingId;
use crate::access::ownership::Record;
use crate::access::ownership::record::owner_digest;

#[derive(Default)]
pub struct Remembered {
    /// The record as it last stood, in case the annotation is stripped.
    pub last_written: Rc<Record>,
    deleted: Rc<HashMap<MappingId, Deleted>>,
}

impl Remembered {
    pub fn note_deleted(&mut self, deleted: Deleted) {
        Rc::make_mut(&mut self.deleted).insert(owner_digest(false, &deleted.name), deleted);
    }

    /// `input`, with what is remembered.
    pub fn recall(&mut self, input: Input) -> Input {
        Rc::make_mut(&mut self.deleted).retain(|owner, _| input.mappings.get(owner).is_none());
        let mut ownership = Ownership { last_written: self.last_written.clone(), ..input.ownership };
        if ownership.is_rebuilt {
            Rc::make_mut(&mut ownership.record).0.extend(self.last_written.0.clone());
        }
        Input { ownership, deleted: self.deleted.clone(), ..input }
    }

    /// The plan is in force: it was written, or needed no write.
    pub fn carried_out(&mut self, plan: &Plan) {
        self.stands(&plan.record, &plan.input);
        // A rival may have put back an older record, and a paused repair must stay a repair.
        for principal in plan.contested() {
            if let Some(claim) = plan.input.ownership.last_written.0.get(&principal) {
                Rc::make_mut(&mut self.last_written).0.insert(principal, claim.clone());
            }
        }
    }

    /// Keeps only the deleted mappings that still own something.
    pub fn stands(&mut self, record: &Rc<Record>, input: &Input) {
        self.last_written = record.clone();
        let may_miss_entries = input.entries.as_ref().is_some_and(|known| known.freshness == Freshness::Loading);
        if !self.deleted.is_empty() && !may_miss_entries {
            let claims = record.0.iter().chain(input.claims_to_entries());
            let owners: HashSet<_> = claims.map(|(_, claim)| claim.owner).collect();
            Rc::make_mut(&mut self.deleted).retain(|owner, _| owners.contains(owner));
        }
    }
}
