//! What a decision means to people: status, the audit trail, warnings, and who can log in.

pub mod audit;
pub mod logins;
mod notice;
mod preview;
mod review;
pub mod status;
pub mod warnings;

pub use audit::{AuditLine, LastMap};
pub use logins::caller::Caller;
pub use logins::usage::Usage;
pub use logins::{Census, Owner};
pub use notice::Notice;
pub use preview::Preview;
pub use review::Reviewer;
