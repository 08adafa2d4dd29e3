//! The Lease, its fence, and the threads that lead or follow by it.

mod elector;
mod entrance;
mod fence;
mod lease;
mod plane;
#[cfg(test)]
mod simulation;
mod worker;

pub use elector::Timings;
pub use lease::Election;
pub use plane::Plane;
pub use worker::Worker;
