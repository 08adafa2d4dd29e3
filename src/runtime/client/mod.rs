//! Connections, credentials and deadlines.

pub mod api;
pub mod credentials;
pub mod error;
