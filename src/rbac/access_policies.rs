//! The rules of EKS's access policies, as AWS documents them. Three are Kubernetes' own roles, less a few rights.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::{Defaults, RoleId, Rule, Rules, without};

pub const CLUSTER_ADMIN: &str = "AmazonEKSClusterAdminPolicy";
const READ: [&str; 3] = ["get", "list", "watch"];

static RULES: LazyLock<BTreeMap<&str, Vec<Rule>>> = LazyLock::new(|| {
    let mut defaults = Defaults::get().objects();
    defaults.aggregate();
    let lacking = [
        Rule::new(&["*"], &[""], &["serviceaccounts/token", "pods/eviction"]),
        Rule::new(&["*"], &["coordination.k8s.io", "resource.k8s.io"], &["*"]),
    ];
    let like = |name| {
        let role = defaults.roles.get(&RoleId::of_cluster(name));
        without(role.map_or(&[], |role| &role.rules), lacking.iter())
    };
    BTreeMap::from([
        (CLUSTER_ADMIN, vec![Rule::every_resource(), Rule::every_url()]),
        ("AmazonEKSAdminPolicy", like("admin")),
        ("AmazonEKSEditPolicy", like("edit")),
        ("AmazonEKSViewPolicy", like("view")),
        ("AmazonEKSAdminViewPolicy", vec![Rule::new(&READ, &["*"], &["*"])]),
        ("AmazonEKSSecretReaderPolicy", vec![Rule::new(&READ, &[""], &["secrets"])]),
    ])
});

/// The last part of a policy's ARN.
pub fn name(arn: &str) -> &str {
    arn.split_once(":cluster-access-policy/").map_or(arn, |(_, name)| name)
}

/// None for every other policy.
pub fn rules(name: &str) -> Rules {
    RULES.get(name).map(|rules| rules[..].into())
}
