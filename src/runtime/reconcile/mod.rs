//! Work on objects: when it runs, its status and its Events.

mod context;
mod custom;
mod events;
mod job;
mod meters;
mod queue;
mod reconciler;
mod schedule;
mod status;

pub use context::Context;
pub use custom::{Custom, Spec};
pub use job::Job;
pub use queue::Queue;
pub use reconciler::{Reconciler, Review, Verdict};
pub use status::{Outcome, Report, Status};
