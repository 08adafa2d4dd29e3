//! The objects of a cluster at one moment, and the planner's input from them.

use std::rc::Rc;

use jiff::Timestamp;

use super::aws_auth::{AwsAuth, Map};
use super::decide::{CrdState, Input, Ownership};
use super::entries::{Freshness, KnownEntries, StoredEntry};
use super::mapping::{Mappings, StoredMapping, stored};
use super::ownership::recover::recover;
use super::ownership::{Ledger, Newer, StoredLedger, Unreadable};
use super::settings::Settings;
use crate::model::Object;
use crate::rbac::AdminNames;

#[derive(Clone, Default)]
pub struct Snapshot {
    pub mappings: Vec<Rc<StoredMapping>>,
    /// The UID of the CRD that `mappings` were read under. Empty if we may not read it.
    pub crd: Rc<str>,
    pub aws_auth: Rc<Object<AwsAuth>>,
    pub ledger: Rc<Object<StoredLedger>>,
    pub ledger_freshness: Freshness,
    pub entries: Vec<Rc<StoredEntry>>,
    /// How well `entries` are known.
    pub freshness: Freshness,
    /// None while the ClusterRoleBindings cannot be read.
    pub admins: Option<Rc<AdminNames>>,
}

impl Snapshot {
    pub fn map(&self) -> &Map {
        &self.aws_auth.body.map
    }

    /// The mappings that count, from the oldest.
    pub fn living(&self) -> Vec<&Rc<StoredMapping>> {
        let mut objects: Vec<_> = self.mappings.iter().filter(|object| !object.meta.is_deleting()).collect();
        objects.sort_by_key(|object| object.meta.seniority());
        objects
    }

    /// What a later release has stored in a format that we cannot read.
    pub fn too_new(&self) -> Option<Newer> {
        match (&self.ledger.body.0, &self.aws_auth.body.record) {
            (Some(Err(Unreadable::Newer(newer))), _) | (_, Err(Unreadable::Newer(newer))) => Some(*newer),
            _ => None,
        }
    }

    /// The chart's, and then the objects.
    pub fn all_mappings(&self, settings: &Settings) -> Mappings {
        let of_objects = self.living().into_iter().map(|object| stored::as_mapping(object).into());
        settings.chart.iter().flatten().cloned().chain(of_objects).collect()
    }

    /// For one who remembers nothing, and takes the CRD to be there.
    pub fn input(&self, settings: &Rc<Settings>, now: Timestamp) -> Input {
        let mappings = self.all_mappings(settings);
        let mut ledger = recover(self, &mappings).ledger;
        ledger.claim_written(&ledger.intents.clone(), self.map());
        self.input_with(settings, mappings, ledger.into(), now)
    }

    pub fn input_with(&self, settings: &Rc<Settings>, mappings: Mappings, ledger: Rc<Ledger>, now: Timestamp) -> Input {
        let mut known = self.known_entries(settings);
        known.restore_marks(&ledger, &mappings, &self.crd);
        let has_entries = !known.ours.is_empty() || !known.foreign.is_empty() || !ledger.entries.0.is_empty();
        let input = Input {
            settings: settings.clone(),
            mappings: mappings.into(),
            crd: self.crd.clone(),
            crd_state: CrdState::Live,
            now,
            admins: self.admins.clone().unwrap_or_else(|| ledger.admins.clone().into()),
            entries: (has_entries || settings.entries.cluster.is_some()).then(|| known.into()),
            ..Input::default()
        };
        Input { ownership: Ownership::of(ledger, &self.aws_auth.body, &input), ..input }
    }

    pub fn known_entries(&self, settings: &Settings) -> KnownEntries {
        let mut known = KnownEntries {
            settings: settings.entries.clone(),
            freshness: self.freshness,
            stored_withdrawals: self.aws_auth.body.withdrawals.clone(),
            ..KnownEntries::default()
        };
        self.entries.iter().for_each(|object| known.insert(&object.body));
        known
    }
}
