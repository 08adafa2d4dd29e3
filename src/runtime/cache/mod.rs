//! List, watch and store.

pub mod crd;
mod handle;
mod limits;
mod listing;
mod object;
mod page;
mod quota;
mod selection;
mod shared;
mod store;
mod watch;

pub use handle::{Cache, Loads, worst};
pub use limits::{Limited, Limits, Size};
pub use object::{Body, Key, Meta, Nothing, Object, RawMeta, key};
pub use selection::Watch;
pub use shared::{Change, Phase};
