//! The users and groups that are bound to `cluster-admin` in the whole cluster. It is all of RBAC that the operator knows.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{AUTHENTICATED, Binding, MASTERS, Name, RoleId};
use crate::model::{DecodeError, Object};

/// The ledger stores them, and needs its room for lines.
const MOST_STORED_BYTES: usize = 32 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AdminNames {
    users: BTreeSet<String>,
    /// Without `system:masters`, which needs no binding.
    groups: BTreeSet<String>,
}

impl AdminNames {
    /// From a ClusterRoleBinding. Nothing is kept of one to another role.
    pub fn decode(json: &str) -> Result<Object<Self>, DecodeError> {
        let Object { meta, body } = Object::<Binding>::decode_bare(json)?;
        Ok(Object { meta, body: Self::of(&body) })
    }

    pub(super) fn of(binding: &Binding) -> Self {
        let mut admins = Self::default();
        if binding.role("") != RoleId::cluster_admin() {
            return admins;
        }
        for name in binding.names("") {
            match name {
                Name::Group(group) if &*group == MASTERS => false,
                Name::Group(group) => admins.groups.insert(group.to_string()),
                Name::User(user) => admins.users.insert(user.to_string()),
            };
        }
        admins
    }

    pub fn is_empty(&self) -> bool {
        self.users.is_empty() && self.groups.is_empty()
    }

    pub fn has_user(&self, user: &str) -> bool {
        self.users.contains(user) || self.groups.contains(AUTHENTICATED)
    }

    pub fn has_group(&self, group: &str) -> bool {
        group == MASTERS || self.groups.contains(group)
    }

    /// As many as the ledger has room for, groups first.
    pub fn to_store(&self) -> Self {
        let mut bytes = 0;
        let mut fitting = |names: &BTreeSet<String>| {
            let fits = |name: &&String| {
                bytes += name.len() + r#""","#.len();
                bytes <= MOST_STORED_BYTES
            };
            names.iter().take_while(fits).cloned().collect()
        };
        Self { groups: fitting(&self.groups), users: fitting(&self.users) }
    }
}

impl<'a> FromIterator<&'a Self> for AdminNames {
    fn from_iter<I: IntoIterator<Item = &'a Self>>(parts: I) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.users.extend(part.users.iter().cloned());
            all.groups.extend(part.groups.iter().cloned());
        }
        all
    }
}
