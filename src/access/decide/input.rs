//! All that a plan depends on, beside aws-auth itself.

use std::collections::HashMap;
use std::rc::Rc;

use jiff::Timestamp;

use super::{Claiming, Ownership};
use crate::access::entries::KnownEntries;
use crate::access::mapping::{Mapping, MappingId, Mappings, Wanted};
use crate::access::ownership::{CHART, Claim, Ending, OnDelete, Principal};
use crate::access::recovery::Held;
use crate::access::{Grant, Settings};
use crate::rbac::AdminNames;

/// What a deleted mapping last said. The record has no names, and may not have caught up.
#[derive(Clone, Debug)]
pub struct Deleted {
    pub name: String,
    /// None if its annotation was not valid.
    pub on_delete: Option<OnDelete>,
    pub expires_at: Option<Timestamp>,
}

/// What was just seen of the mappings' CRD.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum CrdState {
    /// An object that is missing was really deleted.
    Live,
    /// It is being deleted, is gone, or has been replaced.
    #[default]
    NotLive,
    Unknown,
}

#[derive(Clone, Default)]
pub struct Input {
    pub settings: Rc<Settings>,
    pub mappings: Rc<Mappings>,
    pub deleted: Rc<HashMap<MappingId, Deleted>>,
    pub ownership: Ownership,
    /// None for a plan that is only shown.
    pub claiming: Option<Claiming>,
    /// The UID of the CRD that the objects were read under. Empty if we may not read it.
    pub crd: Rc<str>,
    pub crd_state: CrdState,
    pub now: Timestamp,
    /// While backing off from another writer.
    pub repairs_are_paused: bool,
    pub held: Held,
    /// None while no EKS cluster is named, and no entry is left of one that was.
    pub entries: Option<Rc<KnownEntries>>,
    /// As the ClusterRoleBindings say, or as the ledger remembers while those cannot be read.
    pub admins: Rc<AdminNames>,
}

impl Input {
    pub fn is_admin(&self, arn: &str, grant: &Grant) -> bool {
        grant.is_admin_among(&self.admins, arn)
    }

    pub fn is_a_persons_admin(&self, arn: &str, grant: &Grant) -> bool {
        self.is_admin(arn, grant) && grant.is_for_people()
    }

    pub fn owner(&self, claim: &Claim) -> Option<&Mapping> {
        self.mappings.get(&claim.owner).map(Rc::as_ref)
    }

    /// The claim to the principal's line, or else to its AccessEntry.
    pub fn claim(&self, principal: &Principal) -> Option<&Claim> {
        self.ownership.record.0.get(principal).or_else(|| Some(&self.entries.as_ref()?.living(principal)?.claim))
    }

    /// Each principal's [`Self::claim`].
    pub fn claims(&self) -> impl Iterator<Item = (&Principal, &Claim)> {
        let lines = &self.ownership.record.0;
        lines.iter().chain(self.claims_to_entries().filter(|(principal, _)| !lines.contains_key(principal)))
    }

    pub fn claims_to_entries(&self) -> impl Iterator<Item = (&Principal, &Claim)> {
        let objects = self.entries.iter().flat_map(|known| &known.ours);
        objects.filter(|(_, object)| object.deleted_at.is_none()).map(|(principal, object)| (principal, &object.claim))
    }

    /// Whether we have removed the principal's line before, so that any line now is another writer's doing.
    pub fn has_retired(&self, principal: &Principal) -> bool {
        self.ownership.ledger.ended.of(principal).any(|(_, ended)| ended.ending == Ending::Moved)
    }

    /// The claim that a mapping has once it gets what it wants.
    pub fn claim_for(&self, mapping: &Mapping, wanted: &Wanted) -> Claim {
        mapping.claim(wanted, self.origin_for(mapping, &wanted.principal))
    }

    /// Not knowing the CRD is no reason to forget which one a claim was made under.
    fn origin_for(&self, mapping: &Mapping, principal: &Principal) -> Rc<str> {
        match self.claim(principal) {
            _ if mapping.from_chart => CHART.into(),
            Some(claim) if self.crd.is_empty() && claim.owner == mapping.owner => claim.origin.clone(),
            _ => self.crd.clone(),
        }
    }

    /// Whether the claim's owner is an object of the present CRD, as far as either is known.
    pub fn is_under_this_crd(&self, claim: &Claim) -> bool {
        let is_of_an_object = !claim.is_from_chart() && !claim.has_returned();
        is_of_an_object && (claim.origin == self.crd || claim.origin.is_empty() || self.crd.is_empty())
    }

    /// What the claim's owner last said about its deletion.
    pub fn on_delete(&self, claim: &Claim) -> OnDelete {
        self.deleted.get(&claim.owner).and_then(|deleted| deleted.on_delete).unwrap_or(claim.on_delete)
    }

    /// A claim that is not being written anew, with what its mapping last said.
    pub fn with_last_terms(&self, claim: &Claim) -> Claim {
        let owner = self.owner(claim).filter(|owner| owner.valid().is_some());
        let on_delete = owner.map_or_else(|| self.on_delete(claim), |owner| owner.on_delete);
        Claim { on_delete, expires_at: self.expiry(claim), ..claim.clone() }
    }

    /// Whether the access had no expiry before the edit that is being decided, which may bring one.
    pub fn was_for_good(&self, claim: &Claim) -> bool {
        match self.owner(claim) {
            Some(_) => claim.expires_at.is_none() && !self.is_expired(claim),
            None => self.expiry(claim).is_none(),
        }
    }

    pub fn is_expired(&self, claim: &Claim) -> bool {
        self.expiry(claim).is_some_and(|time| time <= self.now)
    }

    /// When the access of a claim ends, if the claim is not being written anew. A later time counts
    /// only once it has been written, and an earlier one at once.
    pub fn expiry(&self, claim: &Claim) -> Option<Timestamp> {
        let asked = self.owner(claim).and_then(Mapping::expires_at);
        let last_asked = self.deleted.get(&claim.owner).and_then(|deleted| deleted.expires_at);
        [claim.expires_at, asked, last_asked].into_iter().flatten().min()
    }

    /// Whether the claim's owner is there, and may go on having access for the principal.
    pub fn is_still_wanted(&self, principal: &Principal, claim: &Claim) -> bool {
        let Some(wanted) = self.owner(claim).and_then(Mapping::valid) else { return false };
        let is_allowed = claim.is_from_chart() || self.settings.allow.lets_stay(&wanted.arn.text, &wanted.grant);
        wanted.principal == *principal && is_allowed && !wanted.has_expired(self.now)
    }

    /// Whether an object that owns a line or an entry is missing, so that `crd_state` matters.
    pub fn misses_an_owner(&self) -> bool {
        self.claims().any(|(_, claim)| self.is_under_this_crd(claim) && self.owner(claim).is_none())
    }
}
