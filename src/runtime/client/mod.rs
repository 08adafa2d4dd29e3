//! Connections, credentials and deadlines.

mod api;
mod connect;
mod credentials;
mod error;
mod exchange;
mod kubeconfig;
mod proxy;
mod resource;
mod server;
mod tls;

pub use api::{Api, FIELD_MANAGER, LIST_PATIENCE};
pub use credentials::Source;
pub use error::{Error, Retry};
pub use resource::{Collection, Resource};
pub use server::Server;
