//! List, watch and store.

pub mod crd;
mod handle;
mod listing;
mod page;
mod selection;
mod shared;
mod store;
mod watch;

pub use handle::{Cache, Loads, worst};
pub use selection::Watch;
pub use shared::{Change, Phase};
