//! EKS access entries, which we ask for through ACK's AccessEntry objects.
//!
//! An *object* is an AccessEntry. Its entry in AWS overrides the principal's line.
//!
//! Who gets access is decided once, for both: an object of ours carries a claim in its [`marks`], as a
//! line has one in the ledger, and counts when there is no line. [`plan`] only turns the
//! resulting goals into writes, in an order that is safe.

mod admins;
mod endings;
mod foreign;
mod known;
pub mod marks;
mod memory;
mod notes;
mod object;
pub mod plan;
mod planner;
mod progress;
mod serving;
pub mod settings;
mod target;
pub mod translate;
mod unanswered;
pub mod withdrawals;
mod write;

pub use foreign::Difference;
pub use known::{Freshness, KnownEntries, Need};
pub use memory::EntryMemory;
pub use object::{ACCESS_ENTRY, AccessEntry, Ack, FINALIZER, Ours, StoredEntry};
pub use planner::EntryPlan;
pub use progress::{EntryState, Progress};
pub use settings::{Backend, Settings};
pub use target::{EntryType, Target};
pub use withdrawals::Withdrawals;
pub use write::{Action, Effect, EntryWrite};
