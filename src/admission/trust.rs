//! The `caBundle` of our one webhook configuration. The chart leaves that field to us.

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::runtime::cache::handle::Cache;
use crate::runtime::cache::object::{Meta, Resource};
use crate::runtime::cache::watch::Watch;
use crate::runtime::client::api::Api;
use crate::runtime::client::error::Error;
use crate::runtime::wake::Wake;

const CONFIGURATION: Resource = Resource::new(
    "admissionregistration.k8s.io",
    "v1",
    "ValidatingWebhookConfiguration",
    "validatingwebhookconfigurations",
);

#[derive(Deserialize, PartialEq)]
pub struct Configuration {
    #[serde(default)]
    webhooks: Vec<Webhook>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct Webhook {
    client_config: ClientConfig,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct ClientConfig {
    #[serde(default)]
    ca_bundle: ByteString,
}

/// Replicas may each want their own CAs in the bundle, so none insists on more than this.
pub fn covers(bundle: &[u8], authorities: &[u8]) -> bool {
    String::from_utf8_lossy(bundle).contains(String::from_utf8_lossy(authorities).trim())
}

pub struct Trust {
    pub cache: Cache<Configuration>,
}

impl Trust {
    pub fn watch(api: &Api, wake: &Wake, name: &str) -> Self {
        Self { cache: Cache::start(api, wake, Watch::all(CONFIGURATION).named(name)) }
    }

    /// The configuration and its bundle, if there is one.
    pub fn current(&self) -> Option<(Meta, Vec<u8>)> {
        let snapshot = self.cache.snapshot();
        let found = snapshot.iter().next()?;
        Some((found.meta.clone(), found.body.webhooks.first()?.client_config.ca_bundle.0.clone()))
    }

    pub async fn publish(&self, configuration: &Meta, bundle: &[u8]) -> Result<(), Error> {
        let set =
            |stored: &mut Value| stored["webhooks"][0]["clientConfig"]["caBundle"] = json!(ByteString(bundle.into()));
        self.cache.edit(configuration, set).await.map(drop)
    }
}
