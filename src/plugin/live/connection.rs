//! Sends one request at a time, and waits for its reply.

use std::cell::RefCell;
use std::time::Duration;

use super::{credentials, exec};
use crate::plugin::cli::ClusterFlags;
use crate::runtime::client::connect::{self, Client};
use crate::runtime::client::kubeconfig::Credentials;
use crate::runtime::client::{Error, PLUGIN_FAILED, exchange};

const PROVIDER_FAILED: &str = "its auth-provider gave no token: see that kubectl can log in";

pub struct Connection {
    pub credentials: Credentials,
    login: RefCell<Login>,
    /// Zero is none.
    timeout: Duration,
    runtime: tokio::runtime::Runtime,
}

struct Login {
    client: Client,
    is_from_a_plugin: bool,
    has_worked: bool,
}

impl Connection {
    pub fn open(flags: &ClusterFlags) -> Result<Self, String> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| format!("cannot start: {error}"))?;
        let credentials = credentials::find(flags)?;
        let login = Login::with(&credentials)?.into();
        Ok(Self { credentials, login, timeout: flags.request_timeout, runtime })
    }

    /// An exec plugin may ask for a code, so it runs again only when the server stops accepting what it gave.
    pub fn send(&self, request: exchange::Request) -> Result<String, Error> {
        let mut login = self.login.borrow_mut();
        let mut reply = self.exchange(&login.client, request.clone());
        let has_run_out = login.has_worked && reply.as_ref().is_err_and(|error| error.code() == Some(401));
        if has_run_out && login.is_from_a_plugin {
            // If the plugin fails, no later request is to start it again.
            login.has_worked = false;
            *login = Login::with(&self.credentials).map_err(Error::Unreachable)?;
            reply = self.exchange(&login.client, request);
        }
        login.has_worked |= reply.is_ok();
        reply
    }

    fn exchange(&self, client: &Client, request: exchange::Request) -> Result<String, Error> {
        // A page holds many objects.
        let reply = exchange::text_within(usize::MAX, client, request);
        if self.timeout.is_zero() {
            return self.runtime.block_on(reply);
        }
        let reply = self.runtime.block_on(async { tokio::time::timeout(self.timeout, reply).await });
        reply.map_err(|_| Error::Unreachable(format!("no answer in {:?}: see --request-timeout", self.timeout)))?
    }
}

impl Login {
    fn with(credentials: &Credentials) -> Result<Self, String> {
        let mut credentials = credentials.clone();
        let user = &mut credentials.config.auth_info;
        let needs_none = user.token.is_some() || user.password.is_some() || credentials.identity.is_some();
        let plugin = user.exec.take().filter(|_| !needs_none);
        if let Some(plugin) = &plugin {
            let issued = exec::run(plugin)?;
            user.token = issued.token;
            credentials.identity = issued.identity;
        }
        // The operator's wording is for its image.
        let client = connect::client(&credentials, "kubectl-gitops")
            .map_err(|cause| format!("cannot use the kubeconfig: {}", cause.replace(PLUGIN_FAILED, PROVIDER_FAILED)))?;
        Ok(Self { client, is_from_a_plugin: plugin.is_some(), has_worked: false })
    }
}
