//! What is remembered of writes that were refused, undone by others, or not answered.

mod contest;
mod ledger;
mod refusals;
mod remembered;
mod search;
mod unanswered;

pub use contest::Contest;
pub use ledger::LedgerMemory;
pub use refusals::Refusals;
pub use remembered::Remembered;
pub use search::{ChangeId, Held, Search};
pub use unanswered::UnansweredWrites;
