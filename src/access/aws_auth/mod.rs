//! The text of the aws-auth ConfigMap: read as the authenticator does, edit, and prove the edit.

pub mod list;
pub mod map;
mod yaml;
