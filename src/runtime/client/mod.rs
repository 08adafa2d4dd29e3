//! Connections, credentials and deadlines.

mod api;
mod credentials;
mod error;
mod exchange;
mod resource;
mod server;

pub use api::{Api, FIELD_MANAGER, LIST_PATIENCE};
pub use credentials::Source;
pub use error::{Error, Retry};
pub use resource::{Collection, Resource};
pub use server::Server;
