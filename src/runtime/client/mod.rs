//! Connections, credentials and deadlines.

mod api;
pub mod connect;
mod credentials;
mod error;
pub mod exchange;
pub mod kubeconfig;
mod proxy;
mod server;
mod tls;

pub use api::{Api, LIST_PATIENCE};
pub use credentials::Source;
pub use error::{Error, PLUGIN_FAILED, Retry};
pub use server::Server;
pub use tls::Identity;
