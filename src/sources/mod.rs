//! What a RestrictedGitSource turns into: two Argo CD projects and an Application that confine a team.

mod alteration;
pub mod api;
mod application_status;
pub mod argo;
pub mod block;
pub mod boundary;
pub mod claims;
pub mod decode;
mod denied_kinds;
mod escapes;
mod field_paths;
#[cfg(test)]
mod fixtures;
pub mod glob;
mod index;
mod known_fields;
pub mod marks;
pub mod namespace_marks;
pub mod observed;
pub mod outputs;
pub mod plan;
pub mod policy_rules;
mod project_fields;
pub mod projects;
pub mod put;
pub mod removal;
pub mod report;
pub mod repositories;
pub mod restrictions;
pub mod rules;
pub mod settings;
pub mod sharing;
mod source_integrity;
pub mod step;
pub mod suspension;
mod tally;
pub mod warnings;
