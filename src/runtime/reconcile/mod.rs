//! Work on objects: when it runs, its status and its Events.

mod context;
mod events;
mod job;
mod meters;
mod queue;
mod reconciler;
mod schedule;

pub use context::Context;
pub use job::Job;
pub use queue::Queue;
pub use reconciler::{Reconciler, Review, Verdict};
