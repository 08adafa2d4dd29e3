//! What every controller needs, with no knowledge of any of them.
//!
//! `leader` and `serve` build on `reconcile`, that on `cache`, and that on `client`. The files in this
//! folder are below them all.

pub mod cache;
pub mod client;
pub mod duration;
pub mod leader;
pub mod metrics;
pub mod process;
pub mod reconcile;
pub mod serve;
pub mod wake;
