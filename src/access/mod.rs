//! Who may reach the cluster. Nothing here does I/O or reads a clock.
//!
//! Given the mappings, aws-auth, the ownership record and the settings ([`input`]), [`plan`] answers
//! with a list of typed changes ([`change`]). Everything else is a view of that list:
//!
//! | View | Module |
//! |---|---|
//! | The next text of aws-auth, and the next record | [`plan`] |
//! | A mapping's status, dry run, and the webhook's verdict | [`status`] |
//! | Warnings about aws-auth itself | [`warnings`] |
//! | The audit trail | [`audit`] |
//! | The writes of AccessEntry objects | [`entries`] |
//!
//! The guards are [`allow`], [`expiry`] and [`guard`].
//! What the controller carries from one pass to the next is in [`memory`].

pub mod allow;
pub mod annotations;
pub mod arn;
pub mod audit;
pub mod aws_auth;
pub mod change;
mod contenders;
mod contest;
mod decide;
pub mod entries;
pub mod expiry;
pub mod grant;
pub mod guard;
pub mod input;
mod lines;
pub mod logins;
pub mod lookup;
pub mod mapping;
pub mod memory;
pub mod near_misses;
mod notes;
mod placeholders;
pub mod plan;
mod quoted;
pub mod record;
mod refusals;
mod removals;
pub mod search;
pub mod status;
#[cfg(test)]
mod tests;
pub mod warnings;
