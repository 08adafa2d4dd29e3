//! The Lease and its fence.

mod elector;
pub mod fence;
pub mod lease;
pub mod plane;
#[cfg(test)]
mod simulation;
