//! Mappings and aws-auth as the identity controller would hold them, and its planner's input from those.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Serialize;

use super::entries::{self, EksCluster, NOT_KNOWN, Part};
use super::live::Crds;
use super::{Id, Kind, Manifest, Objects};
use crate::access::aws_auth::{AwsAuth, NAME, NAMESPACE};
use crate::access::decide::{Input, guard};
use crate::access::entries::Settings;
use crate::access::inventory::{self, Login, Unknown};
use crate::access::mapping::{Mappings, stored};
use crate::access::ownership::recover::recover;
use crate::access::views::{Owner, warnings};
use crate::access::{self, Grant};
use crate::model::Object;
use crate::offline::{Cluster as _, InMemory};

/// As long as a real UID, since the ledger's size counts.
pub const UNKNOWN_CRD: &str = "00000000-0000-0000-0000-000000000000";

pub fn aws_auth_id() -> Id {
    Id::new(Kind::AwsAuth, NAMESPACE, NAME)
}

pub fn decode_aws_auth(manifest: &Manifest) -> Result<Rc<Object<AwsAuth>>, String> {
    manifest.decode(&aws_auth_id(), Object::decode).map(Rc::new)
}

/// With no entries.
pub fn cluster(objects: &Objects, crds: &Crds) -> Result<InMemory, String> {
    let mut cluster = InMemory::default();
    if let Some(manifest) = objects.0.get(&aws_auth_id()) {
        cluster.aws_auth = decode_aws_auth(manifest)?;
    }
    if let Some((id, manifest)) = objects.of(Kind::Ledger).next() {
        cluster.ledger = manifest.decode(id, Object::decode)?.into();
    }
    if let Some(newer) = cluster.snapshot().too_new() {
        return Err(format!("{}, and this plugin", warnings::record_too_new(newer).message));
    }
    cluster.crd = crds.read.get(&Kind::Mapping).map_or_else(|| likely_crd(&cluster), |crd| crd.uid.as_str().into());
    let mappings = objects.of(Kind::Mapping).map(|(id, manifest)| manifest.decode(id, stored::decode).map(Rc::new));
    cluster.mappings = mappings.collect::<Result<_, _>>()?;
    Ok(cluster)
}

pub fn add_entries(cluster: &mut InMemory, objects: &Objects, settings: Settings) -> Result<(), String> {
    cluster.read_entries_with(settings).map_err(|error| error.to_string())?;
    objects.of(Kind::AccessEntry).try_for_each(|(id, manifest)| manifest.decode(id, |json| cluster.insert_entry(json)))
}

/// Whether something says whose the lines are, as it does in files that were saved from a cluster.
pub fn has_record(cluster: &InMemory) -> bool {
    cluster.aws_auth.body.record.is_ok() || cluster.ledger.body.exists()
}

/// Files with no record stand for a cluster in which the lines that equal their mappings are ours, and all that they
/// ask for has been let through.
pub fn for_declared_state(settings: access::Settings) -> access::Settings {
    access::Settings { adopt: true, guard: guard::Settings { enabled: false, ..settings.guard }, ..settings }
}

/// `printed` are the entries that other tools have.
pub fn logins(cluster: &InMemory, input: &Input, printed: &[Part], eks: &EksCluster) -> Vec<Login> {
    let mut entries = entries::ack::logins(cluster, input, eks);
    entries.extend(entries::joined(printed, eks));
    inventory::logins(&cluster.aws_auth.body.map, &input.ownership.record, entries, input.now)
}

/// The CRD that most claims were made under.
fn likely_crd(cluster: &InMemory) -> Rc<str> {
    let ledger = recover(&cluster.snapshot(), &Mappings::default()).ledger;
    let origins = ledger
        .lines
        .0
        .values()
        .chain(ledger.entries.0.values())
        .filter(|claim| !claim.is_from_chart())
        .map(|claim| claim.origin.clone());
    most_common(origins).unwrap_or_else(|| UNKNOWN_CRD.into())
}

pub fn most_common<T: Ord>(items: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_insert(0_usize) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(item, _)| item)
}

/// What a line or an entry gives, and whose it is.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Access {
    pub username: String,
    pub groups: Vec<String>,
    pub expires_at: Option<String>,
    /// `mapping`, `chart` or `foreign`.
    pub owner: &'static str,
    /// The owner's name. The ledger has only its digest, so the mapping must be at hand.
    pub mapping: Option<String>,
    /// The parts of an access entry that its source does not say.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<String>,
}

impl Access {
    pub fn of(Login { grant, claim, unknown, .. }: &Login, input: &Input) -> Self {
        let claim = claim.as_ref();
        Self {
            username: grant.username().into(),
            groups: grant.groups().map(String::from).collect(),
            expires_at: claim.and_then(|claim| claim.expires_at).map(|time| time.to_string()),
            owner: Owner::of_claim(claim).as_str(),
            mapping: claim.and_then(|claim| input.owner(claim)).map(|owner| owner.name.clone()),
            unknown: unknown.iter().map(Unknown::to_string).collect(),
        }
    }

    /// With a mark for those that are not known.
    pub fn shown_groups(&self) -> Vec<String> {
        let has_more = self.unknown.contains(&Unknown::Groups.to_string());
        self.groups.iter().cloned().chain(has_more.then(|| NOT_KNOWN.into())).collect()
    }

    pub fn is_foreign(&self) -> bool {
        self.owner == Owner::Foreign.as_str()
    }

    pub fn grant(&self) -> Grant {
        Grant::new(&self.username, self.groups.iter().map(String::as_str))
    }
}
