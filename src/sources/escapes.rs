//! The ways past its namespaces that a source leaves open to its team. Each is permitted, and warned of.

use super::argo::ProjectSpec;
use super::glob::can_match;
use super::project_fields::policy_parts;
use super::{GroupKind, Settings, SourceSpec, denied_kinds, rules};
use crate::model::{Note, Reason};

/// With any of these a team can raise its own rights or reach past its namespaces.
const CLUSTER_KINDS: [(&str, &str); 13] = [
    ("rbac.authorization.k8s.io", "ClusterRoleBinding"),
    ("rbac.authorization.k8s.io", "ClusterRole"),
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"),
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"),
    ("admissionregistration.k8s.io", "MutatingAdmissionPolicy"),
    ("admissionregistration.k8s.io", "MutatingAdmissionPolicyBinding"),
    ("admissionregistration.k8s.io", "ValidatingAdmissionPolicy"),
    ("admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "APIService"),
    ("iamauthenticator.k8s.aws", "IAMIdentityMapping"),
    ("", "Namespace"),
    ("", "PersistentVolume"),
];

/// With any of these a team gets the token of every ServiceAccount in a namespace.
const TOKEN_KINDS: [(&str, &str); 10] = [
    ("", "Pod"),
    ("", "ReplicationController"),
    ("", "Secret"),
    ("apps", "DaemonSet"),
    ("apps", "Deployment"),
    ("apps", "ReplicaSet"),
    ("apps", "StatefulSet"),
    ("batch", "CronJob"),
    ("batch", "Job"),
    ("rbac.authorization.k8s.io", "RoleBinding"),
];

/// The patterns for the namespaces of the local cluster in which a project's team can run Pods, or give itself that right.
pub fn namespaces_with_pods(settings: &Settings, project: &ProjectSpec) -> Vec<String> {
    let is_allowed = |(group, kind): &(&str, &str)| {
        let has = |list: &[GroupKind]| list.iter().any(|it| can_match(&it.group, group) && can_match(&it.kind, kind));
        project.namespace_resource_whitelist.as_deref().is_none_or(has) && !has(&project.namespace_resource_blacklist)
    };
    if !TOKEN_KINDS.iter().any(is_allowed) {
        return Vec::new();
    }
    rules::local_patterns(settings, &project.destinations).map(String::from).collect()
}

pub fn of(settings: &Settings, spec: &SourceSpec) -> Vec<Note> {
    let messages = [
        cluster_kinds(settings, spec),
        namespaced_kinds(spec),
        delete_hooks(spec),
        remote_namespace(settings, spec),
        role(spec),
    ];
    messages.into_iter().flatten().map(|message| Note::new(Reason::EscapeAllowed, message)).collect()
}

fn cluster_kinds(settings: &Settings, spec: &SourceSpec) -> Option<String> {
    let allowed = CLUSTER_KINDS.into_iter().filter(|(group, kind)| allows(settings, spec, group, kind));
    let kinds = allowed.map(|(_, kind)| kind).collect::<Vec<_>>().join(", ");
    (!kinds.is_empty())
        .then(|| format!("clusterResourceWhitelist allows {kinds}, with which the team can escape its namespaces"))
}

fn allows(settings: &Settings, spec: &SourceSpec, group: &str, kind: &str) -> bool {
    // A name confines a Namespace. A ClusterRoleBinding of any name can grant anything.
    let is_confined = |entry: &GroupKind| {
        let mut sensitive = settings.protected.iter().chain([&spec.source_namespace]);
        let is_plain = !entry.name.is_empty() && !entry.name.contains("[^");
        kind == "Namespace" && is_plain && !sensitive.any(|namespace| can_match(&entry.name, namespace))
    };
    let allows =
        |entry: &GroupKind| can_match(&entry.group, group) && can_match(&entry.kind, kind) && !is_confined(entry);
    let denies = |entry: &GroupKind| {
        let covers = |pattern: &str, text: &str| pattern == "*" || pattern == text;
        covers(&entry.group, group) && covers(&entry.kind, kind) && covers(&entry.name, "")
    };
    spec.cluster_resource_whitelist.iter().flatten().any(allows)
        && !spec.cluster_resource_blacklist.iter().flatten().any(denies)
}

fn namespaced_kinds(spec: &SourceSpec) -> Option<String> {
    let kinds = denied_kinds::allowed(spec).join(", ");
    (!kinds.is_empty()).then(|| {
        format!("namespaceResourceWhitelist names {kinds}, with which the team can make itself admin of an EKS cluster")
    })
}

fn delete_hooks(spec: &SourceSpec) -> Option<String> {
    let message =
        "allowDeleteHooks lets the team create any object with Argo CD's own rights, and so become cluster admin";
    spec.allows_delete_hooks().then(|| message.into())
}

/// On the local cluster, such a destination is refused.
fn remote_namespace(settings: &Settings, spec: &SourceSpec) -> Option<String> {
    spec.destinations.iter().find_map(|destination| {
        let protected = rules::protected_match(settings, &destination.namespace)?;
        let namespace = if can_match(&destination.namespace, "kube-system") { "kube-system" } else { protected };
        Some(format!(
            "the destination {:?} on {:?} can match {namespace:?}, from where the team could become admin of that cluster",
            destination.namespace,
            destination.cluster()
        ))
    })
}

/// An object with no namespace in it also covers Argo CD's own, where our admission policy does not reach.
fn role(spec: &SourceSpec) -> Option<String> {
    let creates_in_argo_cds_namespace = |policy: &&String| {
        matches!(
            policy_parts(policy)[..],
            [_, _, "applications" | "applicationsets", "create" | "*", object, "allow"] if object.split('/').count() == 2
        )
    };
    let mut policies = spec.project.as_ref()?.roles.iter().flatten().flat_map(|role| &role.policies);
    let policy = policies.find(creates_in_argo_cds_namespace)?;
    Some(format!(
        "the policy {policy:?} lets its role create Applications in Argo CD's own namespace, where their delete hooks \
         run with Argo CD's rights: write its object as PROJECT/{}/*",
        spec.source_namespace
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::fixtures::{settings, source};
    use rstest::rstest;
    use serde_json::{Value, json};

    fn entry(kind: &str, name: &str) -> Value {
        json!([{"group": "*", "kind": kind, "name": name}])
    }

    fn said(fields: Value) -> String {
        of(&settings(), source(fields).spec().unwrap()).into_iter().map(|note| note.message).collect()
    }

    #[rstest]
    #[case(entry("Namespace", ""), json!([]), true)]
    #[case(entry("Namespace", "preview-*"), json!([]), false)]
    #[case(entry("Namespace", "kube-*"), json!([]), true)]
    #[case(entry("Namespace", "cf-*"), json!([]), true)]
    #[case(entry("Namespace", "[^a]*"), json!([]), true)]
    #[case(entry("ClusterRoleBinding", "team-*"), json!([]), true)]
    #[case(entry("ValidatingAdmissionPolicyBinding", ""), json!([]), true)]
    #[case(entry("Namespace", ""), entry("*", ""), false)]
    #[case(entry("Namespace", ""), entry("Namespace", "kube-system"), true)]
    fn an_allowed_cluster_scoped_kind_is_warned_of(#[case] allowed: Value, #[case] denied: Value, #[case] warns: bool) {
        let said = said(json!({"clusterResourceWhitelist": allowed, "clusterResourceBlacklist": denied}));
        assert_eq!(!said.is_empty(), warns);
    }

    fn remote(namespace: &str) -> Value {
        json!({"destinations": [{"name": "prod", "namespace": namespace}]})
    }

    fn with_policy(rest: &str) -> Value {
        json!({"project": {"roles": [{"name": "dev", "policies": [format!("p, proj:team:dev, {rest}")]}]}})
    }

    #[rstest]
    #[case(remote("*"), r#""*" on "prod" can match "kube-system""#)]
    #[case(remote("kube-*"), "kube-system")]
    #[case(remote("team-*"), "")]
    #[case(json!({"allowDeleteHooks": true}), "allowDeleteHooks")]
    #[case(json!({"namespaceResourceWhitelist": entry("AccessEntry", "")}), "names AccessEntry")]
    #[case(json!({"namespaceResourceWhitelist": entry("*", "")}), "")]
    #[case(with_policy("applications, *, team/*, allow"), "PROJECT/cf-team/*")]
    #[case(with_policy("applications, create, team/cf-team/*, allow"), "")]
    #[case(with_policy("applications, create, team/*, deny"), "")]
    fn any_other_way_out_is_warned_of(#[case] fields: Value, #[case] expected: &str) {
        let said = said(fields);
        assert!(said.contains(expected) && said.is_empty() == expected.is_empty(), "{said}");
    }
}
