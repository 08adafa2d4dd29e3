//! Probes, metrics and logs.

pub mod http;
pub mod logging;
pub mod probes;
