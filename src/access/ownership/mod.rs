//! The stored formats that say which access is ours, until when, and what has become of it.

pub mod annotations;
mod ended;
pub mod expiry;
pub mod ledger;
pub mod record;
pub mod recover;

pub use ended::{Ended, EndedLines, Ending, KEEP_LINES};
pub use ledger::{Ledger, StoredLedger};
pub use record::{CHART, Claim, Digest, Newer, ON_DELETE, OnDelete, Principal, Record, TYPE_ANNOTATION, Unreadable};
