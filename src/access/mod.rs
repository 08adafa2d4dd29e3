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

pub mod aws_auth;
pub mod decide;
pub mod entries;
pub mod grant;
pub mod mapping;
pub mod ownership;
mod quoted;
pub mod recovery;
pub mod snapshot;
#[cfg(test)]
mod tests;
pub mod views;
