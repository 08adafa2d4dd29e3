//! What the inventory needs of one side's objects.

pub mod shown;

use serde::Deserialize;
use serde_json::Value;

use super::live::Crds;
use super::settings::{IDENTITY_MAPPINGS, Settings};
use super::{Kind, Objects};
use crate::access::inventory::Surroundings;
use crate::rbac::{self, Defaults, Missing, RoleId};

/// Unless `objects` are all that a cluster has, Kubernetes' defaults stand in for those of its own that they lack.
pub fn roles_and_bindings(objects: &Objects, missing: Missing) -> Result<rbac::Objects, String> {
    let mut all = if missing == Missing::IsUnknown { Defaults::get().objects() } else { rbac::Objects::default() };
    for (id, manifest) in objects.of(Kind::ClusterRole).chain(objects.of(Kind::Role)) {
        let role = manifest.decode(id, |json| serde_json::from_str(json))?;
        all.roles.insert(RoleId::of_object(&id.namespace, &id.name), role);
    }
    for (id, manifest) in objects.of(Kind::ClusterRoleBinding).chain(objects.of(Kind::RoleBinding)) {
        let binding = manifest.decode(id, |json| serde_json::from_str(json))?;
        all.bindings.insert((id.namespace.clone(), id.name.clone()), binding);
    }
    Ok(all)
}

/// `crds` are a cluster's, once its AccessEntries have been read.
pub fn has_ack(crds: Option<&Crds>, objects: &Objects, settings: &Settings) -> bool {
    let is_in_use = || objects.has(Kind::AccessEntry) || settings.identity().entries.cluster.is_some();
    crds.is_some_and(|crds| !crds.missing.contains(&Kind::AccessEntry)) || is_in_use()
}

pub fn surroundings(settings: &Settings, has_ack: bool) -> Surroundings {
    let identity = settings.identity();
    let may_write = settings.is_on(IDENTITY_MAPPINGS) && !identity.dry_run;
    Surroundings { allow: identity.allow, operator: settings.account.clone().filter(|_| may_write), has_ack }
}

/// Where the roles and bindings of an answer are from.
pub fn source(missing: Missing) -> String {
    match missing {
        Missing::GivesNothing => "the cluster's roles and bindings".into(),
        Missing::IsUnknown => {
            format!(
                "the roles and bindings that were read, and the defaults of Kubernetes {}",
                Defaults::get().kubernetes
            )
        }
    }
}

/// Why the API server would not store a role or a binding whose fields all have the right type.
pub fn flaw(kind: Kind, object: &Value) -> Option<String> {
    match kind {
        Kind::ClusterRole | Kind::Role => rbac::Role::deserialize(object).ok()?.flaw(kind.is_namespaced()),
        Kind::ClusterRoleBinding | Kind::RoleBinding => {
            rbac::Binding::deserialize(object).ok()?.flaw(kind.is_namespaced())
        }
        _ => None,
    }
}
