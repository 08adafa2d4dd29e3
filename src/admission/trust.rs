//! The `caBundle` of our one webhook configuration. The chart leaves that field to us.

use k8s_openapi::ByteString;
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::{Document, Meta, Resource};
use crate::runtime::cache::{Cache, Watch};
use crate::runtime::client::{Api, Error};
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

/// Those in a PEM text that can be read.
pub fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

pub fn to_pem<'a>(certificates: impl Iterator<Item = CertificateDer<'a>>) -> Vec<u8> {
    let blocks: Vec<_> = certificates.map(|der| Pem::new("CERTIFICATE", der.to_vec())).collect();
    pem::encode_many_config(&blocks, EncodeConfig::new().set_line_ending(LineEnding::LF)).into_bytes()
}

/// Replicas may each want their own CAs in the bundle, so none insists on more than this.
pub fn covers(bundle: &[u8], authorities: &[u8]) -> bool {
    let trusted = certificates(bundle);
    certificates(authorities).iter().all(|authority| trusted.contains(authority))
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
