//! What a decision means to people: status, the audit trail, warnings, and who can log in.

pub mod audit;
pub mod logins;
pub mod notice;
pub mod preview;
pub mod review;
pub mod status;
pub mod warnings;
