//! The kOps bootstrap data that a KopsConfig gives Cluster API.

pub mod api;
pub mod control_plane;
pub mod objects;
pub mod pause;
pub mod plan;
pub mod script;
