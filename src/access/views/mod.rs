//! What a decision means to people: status, the audit trail, warnings, and who can log in.

pub mod audit;
mod census;
pub mod logins;
mod notice;
pub mod others;
mod preview;
mod remaining;
mod review;
pub mod status;
pub mod warnings;

pub use audit::AuditLine;
pub use census::Census;
pub use logins::Owner;
pub use logins::caller::Caller;
pub use logins::usage::Usage;
pub use notice::Notice;
pub use others::LastMap;
pub use preview::Preview;
pub use remaining::Remaining;
pub use review::Reviewer;
