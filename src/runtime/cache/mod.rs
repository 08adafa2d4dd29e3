//! List, watch and store.

pub mod crd;
pub mod handle;
pub mod object;
pub mod store;
pub mod watch;
