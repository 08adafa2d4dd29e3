//! Roles and bindings. An empty namespace makes the cluster-wide kind.

use super::*;

pub const RBAC: &str = "rbac.authorization.k8s.io";

/// Each list is separated by commas.
pub fn rule(verbs: &str, groups: &str, resources: &str) -> Value {
    let [verbs, groups, resources] = [verbs, groups, resources].map(|list| Vec::from_iter(list.split(',')));
    json!({"verbs": verbs, "apiGroups": groups, "resources": resources})
}

pub fn named(rule: Value, name: &str) -> Value {
    merged(rule, json!({"resourceNames": [name]}))
}

pub fn rbac_role(namespace: &str, name: &str, rules: &[Value]) -> Value {
    let kind = if namespace.is_empty() { "ClusterRole" } else { "Role" };
    object(&format!("{RBAC}/v1"), kind, namespace, name, json!({"rules": rules}))
}

/// `role` and `subjects` are written `KIND/NAME`, or `ServiceAccount/NAMESPACE/NAME`. A bare role is a ClusterRole.
pub fn binding(namespace: &str, name: &str, role: &str, subjects: &[&str]) -> Value {
    let subject = |text: &&str| match text.splitn(3, '/').collect::<Vec<_>>()[..] {
        [kind, namespace, name] => json!({"kind": kind, "namespace": namespace, "name": name}),
        [kind, name] => json!({"kind": kind, "name": name}),
        _ => panic!("{text} has no kind"),
    };
    let (role_kind, role) = role.split_once('/').unwrap_or(("ClusterRole", role));
    let role = json!({"apiGroup": RBAC, "kind": role_kind, "name": role});
    let fields = json!({"roleRef": role, "subjects": subjects.iter().map(subject).collect::<Value>()});
    let kind = if namespace.is_empty() { "ClusterRoleBinding" } else { "RoleBinding" };
    object(&format!("{RBAC}/v1"), kind, namespace, name, fields)
}

/// Somebody else's AccessEntry for a role. A policy is its short name, with its namespace or with none.
pub fn access_entry(name: &str, groups: &[&str], policies: &[(&str, &str)]) -> Value {
    let policy = |(name, namespace): &(&str, &str)| {
        let scope = match namespace.is_empty() {
            true => json!({"type": "cluster"}),
            false => json!({"type": "namespace", "namespaces": [namespace]}),
        };
        json!({"policyARN": format!("arn:aws:eks::aws:cluster-access-policy/AmazonEKS{name}Policy"), "accessScope": scope})
    };
    let policies: Value = policies.iter().map(policy).collect();
    let spec = json!({"clusterName": "prod", "principalARN": role(name), "kubernetesGroups": groups, "accessPolicies": policies});
    object("eks.services.k8s.aws/v1alpha1", "AccessEntry", "default", name, json!({"spec": spec}))
}
