//! What is remembered of writes that were refused, undone by others, or not answered.

pub mod contest;
pub mod refusals;
pub mod remembered;
pub mod search;
pub mod unanswered;
