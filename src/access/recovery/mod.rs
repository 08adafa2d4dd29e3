//! What is remembered of writes that were refused, undone by others, or not answered.

mod contest;
pub mod memory;
mod refusals;
pub mod search;
