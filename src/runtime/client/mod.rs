//! Connections, credentials and deadlines.

mod api;
pub mod connect;
mod credentials;
mod error;
pub mod exchange;
pub mod kubeconfig;
mod proxy;
mod resource;
mod server;
mod tls;

pub use api::{Api, FIELD_MANAGER, LIST_PATIENCE};
pub use credentials::Source;
pub use error::{Error, PLUGIN_FAILED, Retry};
pub use resource::{Collection, Resource};
pub use server::Server;
