//! The text of the aws-auth ConfigMap: read as the authenticator does, edit, and prove the edit.

mod config_map;
pub mod edit;
pub mod key;
pub mod letter_case;
mod line;
pub mod list;
pub mod lookup;
pub mod map;
pub mod splice;
#[cfg(test)]
mod tests;

pub use config_map::AwsAuth;
pub use key::Key;
pub use line::{Line, PARTITIONS, sso_pattern_matches};
pub use list::List;
pub use lookup::{Located, Lookup};
pub use map::{ACCOUNTS, Broken, Map, NAME, NAMESPACE, Reading};
pub use splice::{Edit, NewLine};
