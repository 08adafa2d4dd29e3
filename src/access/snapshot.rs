//! The objects of a cluster at one moment, and the planner's input from them.

use std::rc::Rc;

use jiff::Timestamp;

use super::aws_auth::{AwsAuth, Map};
use super::decide::{CrdState, Input, Ownership};
use super::entries::{Freshness, KnownEntries, StoredEntry};
use super::mapping::{StoredMapping, stored};
use super::ownership::Record;
use super::settings::Settings;
use crate::model::Object;

#[derive(Clone, Default)]
pub struct Snapshot {
    pub mappings: Vec<Rc<StoredMapping>>,
    /// The UID of the CRD that `mappings` were read under. Empty if we may not read it.
    pub crd: Rc<str>,
    pub aws_auth: Rc<Object<AwsAuth>>,
    pub entries: Vec<Rc<StoredEntry>>,
    /// How well `entries` are known.
    pub freshness: Freshness,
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

    /// For one who remembers nothing, and takes the CRD to be there.
    pub fn input(&self, settings: &Rc<Settings>, now: Timestamp) -> Input {
        let of_chart = settings.chart.iter().flatten().cloned();
        let of_objects = self.living().into_iter().map(|object| stored::as_mapping(object).into());
        Input {
            settings: settings.clone(),
            mappings: Rc::new(of_chart.chain(of_objects).collect()),
            ownership: self.ownership(),
            crd: self.crd.clone(),
            crd_state: CrdState::Live,
            now,
            entries: self.known_entries(settings).map(Rc::new),
            ..Input::default()
        }
    }

    /// None while no EKS cluster is named.
    pub fn known_entries(&self, settings: &Settings) -> Option<KnownEntries> {
        let settings = settings.entries.clone()?;
        let stored_withdrawals = self.aws_auth.body.withdrawals.clone();
        let mut known = KnownEntries { settings, freshness: self.freshness, stored_withdrawals, ..Default::default() };
        self.entries.iter().for_each(|object| known.insert(&object.body));
        Some(known)
    }

    /// A record that is missing or damaged is rebuilt from the mappings' statuses.
    fn ownership(&self) -> Ownership {
        let stored = self.aws_auth.body.record.as_ref().ok();
        let rebuilt = || Record(self.living().into_iter().filter_map(|it| stored::claim(it, &self.crd)).collect());
        Ownership {
            record: stored.cloned().unwrap_or_else(|| rebuilt().into()),
            is_rebuilt: stored.is_none(),
            ..Ownership::default()
        }
    }
}
