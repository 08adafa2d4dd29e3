//! ACK's AccessEntry objects, read whole. The operator keeps less of them.

use serde::Deserialize;

use super::{EksCluster, Names, Part, Policies, association, login};
use crate::access::decide::Input;
use crate::access::entries::{Ack, StoredEntry};
use crate::access::inventory::{Login, Store};
use crate::access::views::Usage;
use crate::offline::InMemory;
use crate::plugin::{Kind, Objects};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(rename = "principalARN")]
    principal_arn: String,
    cluster_name: Option<String>,
    r#type: String,
    username: String,
    kubernetes_groups: Vec<String>,
    access_policies: Vec<Policy>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Policy {
    #[serde(rename = "policyARN")]
    policy_arn: String,
    access_scope: Scope,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scope {
    r#type: String,
    namespaces: Vec<String>,
}

fn part(name: String, json: &str) -> serde_json::Result<Part> {
    let Object { spec } = serde_json::from_str(json)?;
    let policy =
        |Policy { policy_arn, access_scope: scope }: &Policy| association(policy_arn, &scope.r#type, &scope.namespaces);
    Ok(Part {
        store: Store::AccessEntry,
        name,
        cluster: spec.cluster_name,
        arn: Some(spec.principal_arn),
        names: Some(Names {
            entry_type: spec.r#type,
            username: spec.username,
            groups: spec.kubernetes_groups,
            unknown: vec![],
        }),
        policies: Some(Policies { known: spec.access_policies.iter().map(policy).collect(), has_unknown: false }),
    })
}

pub fn parts(objects: &Objects) -> Result<Vec<Part>, String> {
    let entries = objects.of(Kind::AccessEntry);
    entries
        .map(|(id, manifest)| manifest.decode(id, |json| part(format!("{}/{}", id.namespace, id.name), json)))
        .collect()
}

/// Ours count whichever cluster they name, since a new name is held until it is confirmed.
pub fn logins(cluster: &InMemory, input: &Input, eks: &EksCluster) -> Vec<Login> {
    let of_object = |json: &str, StoredEntry { meta, .. }: &StoredEntry| {
        let part = part(meta.key().to_string(), json).ok()?;
        let is_it = |name: &str| name == meta.name && meta.namespace == input.settings.entries.namespace;
        let as_ours = login(&[&part], &EksCluster::Only(None))?;
        let ours = input.entries.as_ref().and_then(|known| known.ours.get(&as_ours.principal));
        let Some(ours) = ours.filter(|ours| is_it(&ours.name)) else {
            let foreign = login(&[&part], eks).filter(|_| eks.has(&part))?;
            return Some(match Ack::of_object(json) {
                Ack { has_failed: true, message, .. } if foreign.works() => {
                    Login { usage: Usage::Uncertain(format!("ACK has failed at it: {message}")), ..foreign }
                }
                _ => foreign,
            });
        };
        let usage = if ours.works() { Usage::Active } else { Usage::Pending("ACK has yet to make its entry".into()) };
        Some(Login { usage, claim: Some(ours.claim.clone()), ..as_ours })
    };
    cluster.entries().filter_map(|(json, stored)| of_object(json, stored)).collect()
}
