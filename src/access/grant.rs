//! What a principal becomes in Kubernetes.

use std::collections::BTreeSet;
use std::fmt;

use super::mapping::{ACCOUNT_ID, NODE_NAME};
use super::ownership::Digest;
use super::quoted::Quoted;
use crate::rbac::{AdminNames, MASTERS};

/// How the username of a node starts.
pub const NODE_PREFIX: &str = "system:node:";
/// The groups that EKS gives to one kind of node or another.
pub const NODE_GROUPS: [&str; 4] =
    ["system:nodes", "system:bootstrappers", "system:node-proxier", "eks:kube-proxy-windows"];

/// A username and groups. The order of groups means nothing.
#[derive(Clone)]
pub struct Grant {
    username: String,
    groups: Vec<String>,
}

impl Grant {
    pub fn new<'a>(username: &str, groups: impl IntoIterator<Item = &'a str>) -> Self {
        Self { username: username.into(), groups: groups.into_iter().map(String::from).collect() }
    }

    /// The username, then the groups.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.username()).chain(self.groups())
    }

    pub fn username(&self) -> &str {
        &self.username
    }

    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.groups.iter().map(String::as_str)
    }

    fn group_set(&self) -> BTreeSet<&str> {
        self.groups().collect()
    }

    pub fn digest(&self) -> Digest {
        Digest::of(std::iter::once(self.username()).chain(self.group_set()))
    }

    pub fn is_for_nodes(&self) -> bool {
        self.groups().any(|group| group == "system:nodes")
    }

    /// Whether it makes a node, and nothing more.
    pub fn is_a_node(&self) -> bool {
        let has_only_node_groups = self.groups().all(|group| NODE_GROUPS.contains(&group));
        self.username.starts_with(NODE_PREFIX) && self.is_for_nodes() && has_only_node_groups
    }

    pub fn is_admin(&self) -> bool {
        self.groups().any(|group| group == MASTERS)
    }

    /// Like [`Self::is_admin`], and also through a binding. `arn` is the principal's.
    pub fn is_admin_among(&self, admins: &AdminNames, arn: &str) -> bool {
        if admins.is_empty() {
            return self.is_admin();
        }
        let filled = |name: &str| name.replace(ACCOUNT_ID, arn.split(':').nth(4).unwrap_or_default());
        admins.has_user(&filled(&self.username)) || self.groups().any(|group| admins.has_group(&filled(group)))
    }

    /// Only an EC2 instance can log in with the name of a node.
    pub fn is_for_people(&self) -> bool {
        !self.names().any(|name| name.contains(NODE_NAME))
    }

    /// Whether changing `old` into this can only take rights away.
    pub fn reduces(&self, old: &Self) -> bool {
        let drops_only_groups = self.username == old.username && self.group_set().is_subset(&old.group_set());
        drops_only_groups || (old.is_admin() && !self.is_admin())
    }
}

impl PartialEq for Grant {
    fn eq(&self, other: &Self) -> bool {
        self.username == other.username && self.group_set() == other.group_set()
    }
}

/// As JSON, which is how the audit trail shows it.
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, r#"{{"username":{},"groups":["#, Quoted(self.username()))?;
        for (index, group) in self.groups().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "," }, Quoted(group))?;
        }
        f.write_str("]}")
    }
}

impl fmt::Debug for Grant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ownership record holds this digest, so every later release must compute the same.
    #[test]
    fn the_digest_is_fixed_and_ignores_the_order_of_groups() {
        assert_eq!(Grant::new("dev", ["b", "a", "b"]).digest().as_str(), "63mDTdt8");
    }

    #[test]
    fn names_do_not_run_into_each_other() {
        assert_ne!(Grant::new("ab", ["c"]), Grant::new("a", ["bc"]));
        assert_eq!(Grant::new("", ["", "\"é\n"]).to_string(), r#"{"username":"","groups":["","\"é\u000a"]}"#);
    }
}
