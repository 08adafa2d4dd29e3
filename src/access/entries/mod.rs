//! EKS access entries, which we ask for through ACK's AccessEntry objects.
//!
//! Here a *line* is an entry of aws-auth, and an *object* is an AccessEntry. An object's entry in AWS
//! overrides the principal's line.
//!
//! Who gets access is decided once, for both: an object of ours carries a claim in its [`marks`], as a
//! line has one in the ownership record, and stands in for the line when there is none. [`plan`] only
//! turns the resulting changes into [`write`]s, in an order that is safe.

mod admins;
pub mod decode;
mod endings;
pub mod foreign;
pub mod known;
pub mod marks;
pub mod memory;
mod notes;
pub mod object;
pub mod plan;
pub mod planner;
pub mod progress;
mod serving;
pub mod settings;
pub mod target;
pub mod translate;
mod unanswered;
pub mod withdrawals;
pub mod write;
