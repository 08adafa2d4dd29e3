//! What a KopsControlPlane tells Cluster API.

pub mod api;
pub mod plan;
