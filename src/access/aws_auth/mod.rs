//! The text of the aws-auth ConfigMap: read as the authenticator does, edit, and prove the edit.

pub mod edit;
pub mod entry;
pub mod key;
pub mod list;
pub mod map;
pub mod splice;
#[cfg(test)]
mod tests;
pub mod yaml;
