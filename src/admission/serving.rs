//! The certificate being served. A pair that does not load never replaces one that did.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::runtime::metrics::{Gauge, Metrics};

/// How often a certificate is looked at while something is about to change.
pub const POLL: Duration = Duration::from_secs(1);

/// A certificate and its key, in PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct Pair {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub struct Loaded {
    config: ServerConfig,
    /// Seconds since the epoch.
    pub valid: std::ops::Range<i64>,
    pub names: Vec<String>,
}

impl Pair {
    pub fn load(&self) -> Result<Loaded, String> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&self.certificate).collect();
        let chain = chain.map_err(|_| "tls.crt is not PEM")?;
        let key = PrivateKeyDer::from_pem_slice(&self.key).map_err(|_| "tls.key holds no private key")?;
        let leaf = chain.first().and_then(|der| x509_parser::parse_x509_certificate(der).ok());
        let (_, leaf) = leaf.ok_or("tls.crt holds no certificate")?;
        let valid = leaf.validity().not_before.timestamp()..leaf.validity().not_after.timestamp();
        let names = leaf.subject_alternative_name().ok().flatten();
        let names = names.iter().flat_map(|names| &names.value.general_names);
        let names = names.filter_map(|name| match name {
            x509_parser::extensions::GeneralName::DNSName(name) => Some(name.to_string()),
            _ => None,
        });
        let names = names.collect();
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but kube and rcgen already link it")]
        let config = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        Ok(Loaded { config: config.map_err(|e| e.to_string())?, valid, names })
    }
}

pub fn expiry_gauge(metrics: &Metrics) -> Gauge {
    metrics.get("webhook_certificate_expiry_timestamp_seconds", "When the served certificate expires; 0 with none")
}

pub struct Serving {
    expiry: Gauge,
    current: RefCell<Option<(Pair, TlsAcceptor)>>,
}

impl Serving {
    pub fn new(metrics: &Metrics) -> Self {
        Self { expiry: expiry_gauge(metrics), current: RefCell::default() }
    }

    pub fn acceptor(&self) -> Option<TlsAcceptor> {
        self.current.borrow().as_ref().map(|(_, acceptor)| acceptor.clone())
    }

    pub fn offer(&self, pair: Pair) -> Result<(), String> {
        if self.current.borrow().as_ref().is_none_or(|(current, _)| *current != pair) {
            let Loaded { config, valid, .. } = pair.load()?;
            self.expiry.set(valid.end);
            self.current.replace(Some((pair, Arc::new(config).into())));
            tracing::info!("webhook certificate loaded");
        }
        Ok(())
    }
}
