//! Installing on clusters and nodes that are not like the default, and over an earlier release.

mod address_families;
mod objects;
mod restricted_clusters;
mod upgrade;
