//! The `caBundle` of our one webhook configuration. The chart leaves that field to us.

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::runtime::cache::{Cache, Meta, Watch};
use crate::runtime::client::{Api, Error, Resource};
use crate::runtime::json::Document;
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
        let cache = Cache::start(api, wake, Watch::all(CONFIGURATION).named(name));
        cache.wake_on_change(wake);
        Self { cache }
    }

    /// The configuration and its bundle, if there is one.
    pub fn current(&self) -> Option<(Meta, Vec<u8>)> {
        let found = self.cache.all().pop()?;
        Some((found.meta.clone(), found.body.webhooks.first()?.client_config.ca_bundle.0.clone()))
    }

    pub async fn publish(&self, configuration: &Meta, bundle: &[u8]) -> Result<(), Error> {
        let set = |bundle: &&[u8], stored: &mut Document| {
            let mut webhooks: Vec<Value> = stored.get(&["webhooks"]).unwrap_or_default();
            if let Some(webhook) = webhooks.first_mut() {
                webhook["clientConfig"]["caBundle"] = json!(ByteString(bundle.to_vec()));
            }
            stored.set(&["webhooks"], &webhooks.into())
        };
        self.cache.edit(configuration, &bundle, set).await.map(drop)
    }
}
