//! Who may reach the cluster. Nothing here does I/O or reads a clock.
//!
//! A *line* is in aws-auth, and an *entry* is EKS's. The [`Engine`] takes a [`Snapshot`] of the mappings, aws-auth
//! and the entries, and says what to write.
//!
//! | Folder | Holds |
//! |---|---|
//! | [`mapping`] | A mapping, its ARN, and the allow-lists |
//! | [`ownership`] | The ledger, which says what is ours |
//! | [`aws_auth`] | Lists and lines: look up, edit, prove the edit |
//! | [`decide`] | What changes, and the revocation guard |
//! | [`entries`] | What an entry says, and the order of its writes |
//! | `recovery` | Refused, contested and unanswered writes, and what the ledger has yet to store |
//! | [`inventory`] | Who can log in, and what each may do |
//! | [`views`] | Status, the audit trail, warnings and the webhook's verdict |

pub mod aws_auth;
pub mod decide;
mod engine;
pub mod entries;
mod grant;
pub mod inventory;
pub mod mapping;
pub mod ownership;
mod quoted;
mod recovery;
mod settings;
mod snapshot;
mod step;
#[cfg(test)]
mod tests;
pub mod views;

pub use engine::Engine;
pub use grant::Grant;
pub use settings::Settings;
pub use snapshot::Snapshot;
pub use step::{MapWrite, Mode, Next, Now, PassResult, Step, WriteResult};
pub use views::{Notice, Reviewer};
