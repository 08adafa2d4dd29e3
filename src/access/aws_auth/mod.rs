//! The text of the aws-auth ConfigMap: read as the authenticator does, edit, and prove the edit.

pub mod config_map;
pub mod edit;
pub mod key;
pub mod letter_case;
pub mod line;
pub mod list;
pub mod lookup;
pub mod map;
pub mod splice;
#[cfg(test)]
mod tests;
