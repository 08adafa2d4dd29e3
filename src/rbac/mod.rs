//! What a username and groups may do, as the API server's RBAC and EKS's access policies decide it.
//!
//! A binding gives a [`Name`] a [`Permit`]: one role's rules, in one [`Scope`]. [`Rbac`] has the permits of every name.

pub mod access_policies;
mod admin_names;
mod aggregation;
mod authorizer;
mod defaults;
mod name;
mod objects;
mod permit;
mod rule;

pub use admin_names::AdminNames;
pub use authorizer::{Missing, Rbac};
pub use defaults::{ApiResource, Defaults};
pub use name::{AUTHENTICATED, MASTERS, Name, SERVICE_ACCOUNTS};
pub use objects::{Binding, CLUSTER_ROLE, CLUSTER_ROLE_BINDING, GROUP, Objects, ROLE, ROLE_BINDING, Role};
pub use permit::{Basis, Permit, Permits, RoleId, RoleKind, Rules, Scope};
pub use rule::{Request, Rule, without};
