//! TLS settings that take the certificates which kubectl takes, and words for those that fail.

use std::sync::Arc;

use kube::Config;
use kube::client::ConfigExt;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::ring::{self, kx_group};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

const KEY_KINDS: &str = "RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519";

/// A client certificate and its key, as PEM.
#[derive(Clone)]
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

impl Identity {
    pub fn has_expired(&self) -> bool {
        let leaf = CertificateDer::from_pem_slice(&self.certificate);
        leaf.is_ok_and(|leaf| check_dates(&leaf, UnixTime::now()) == Err(CertificateError::Expired))
    }
}

/// The certificates in a CA bundle. Like Go, this passes over whatever else is there.
pub fn authorities(pem: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    let is_usable = |certificate: &CertificateDer| RootCertStore::empty().add(certificate.clone()).is_ok();
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().filter(is_usable).map(|it| it.to_vec()).collect();
    if found.is_empty() { Err("its certificate-authority holds no PEM certificate".into()) } else { Ok(found) }
}

/// rustls would offer P-384 first, which takes most of a handshake's CPU. kubectl does not.
fn prefer_x25519() {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but kube and rcgen already link it")]
    let mut provider = ring::default_provider();
    provider.kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    // kube builds its settings from the process's default, which only the first call sets.
    let _ = provider.install_default();
}

pub fn client_config(config: &Config, identity: Option<&Identity>) -> Result<ClientConfig, String> {
    prefer_x25519();
    let mut tls = config.rustls_client_config().map_err(|error| match config.root_cert {
        None => format!("it names no certificate-authority, and the system has none ({error}): add the server's CA"),
        Some(_) => error.to_string(),
    })?;
    if let Some(identity) = identity {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certified_key(identity, &tls)?));
    }
    // In a pod, kube's own verifier follows the CA's file.
    let is_ours_to_verify = !config.accept_invalid_certs && config.root_cert_file.is_none();
    if let Some(roots) = config.root_cert.as_ref().filter(|_| is_ours_to_verify) {
        let verifier = Verifier::new(roots, &tls)?;
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    Ok(tls)
}

/// rustls would compare the two with a parser that refuses X.509 version 1.
fn certified_key(identity: &Identity, tls: &ClientConfig) -> Result<CertifiedKey, String> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&identity.certificate).flatten().collect();
    let leaf = chain.first().and_then(|leaf| x509_parser::parse_x509_certificate(leaf).ok());
    let (_, leaf) = leaf.ok_or("its client-certificate holds no PEM certificate")?;
    let key =
        PrivateKeyDer::from_pem_slice(&identity.key).map_err(|_| "its client-key holds no unencrypted PEM key")?;
    let key = tls.crypto_provider().key_provider.load_private_key(key);
    let key = key.map_err(|_| format!("its client-key is of a kind that is not supported: use {KEY_KINDS}"))?;
    if key.public_key().is_some_and(|public| public.as_ref() != leaf.public_key().raw) {
        return Err("its client-key is not the key of its client-certificate".into());
    }
    Ok(CertifiedKey::new(chain, key))
}

/// Also trusts a server whose own certificate is one of the authorities.
#[derive(Debug)]
struct Verifier {
    roots: Vec<Vec<u8>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl Verifier {
    fn new(roots: &[Vec<u8>], tls: &ClientConfig) -> Result<Self, String> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().map(|root| root.as_slice().into()));
        let chains = WebPkiServerVerifier::builder_with_provider(store.into(), tls.crypto_provider().clone()).build();
        Ok(Self { roots: roots.into(), chains: chains.map_err(|e| e.to_string())? })
    }
}

fn check_dates(certificate: &CertificateDer, now: UnixTime) -> Result<(), CertificateError> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate).map_err(|_| CertificateError::BadEncoding)?;
    match now.as_secs() as i64 {
        now if now < parsed.validity().not_before.timestamp() => Err(CertificateError::NotValidYet),
        now if now > parsed.validity().not_after.timestamp() => Err(CertificateError::Expired),
        _ => Ok(()),
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !self.roots.iter().any(|root| root == leaf.as_ref()) {
            return self.chains.verify_server_cert(leaf, intermediates, name, ocsp, now);
        }
        check_dates(leaf, now)?;
        verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

/// The cause and the fix, if no retry can help.
pub fn distrust(error: &Error) -> Option<String> {
    use CertificateError as Fault;
    let fix = match error {
        Error::InvalidCertificate(Fault::NotValidYet | Fault::NotValidYetContext { .. }) => return None,
        Error::InvalidCertificate(Fault::UnknownIssuer | Fault::BadSignature) => {
            "set certificate-authority to the CA that signed the server's certificate".into()
        }
        Error::InvalidCertificate(Fault::NotValidForName | Fault::NotValidForNameContext { .. }) => {
            "use a name that the certificate has, in server or tls-server-name".into()
        }
        Error::InvalidCertificate(Fault::Expired | Fault::ExpiredContext { .. }) => {
            "renew the server's certificate".into()
        }
        Error::InvalidCertificate(_)
        | Error::PeerIncompatible(_)
        | Error::AlertReceived(AlertDescription::HandshakeFailure) => {
            format!("give the server a certificate for servers that is no CA, with a key of {KEY_KINDS}")
        }
        Error::AlertReceived(
            AlertDescription::BadCertificate
            | AlertDescription::CertificateExpired
            | AlertDescription::CertificateRequired
            | AlertDescription::UnknownCA,
        ) => "use a client certificate that the server accepts".into(),
        _ => return None,
    };
    Some(format!("TLS failed ({error}): {fix}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rustls::NamedGroup;

    #[test]
    fn the_cheapest_key_exchange_is_offered_first_and_none_is_left_out() {
        let mut config = Config::new(hyper::Uri::from_static("https://127.0.0.1:1"));
        config.root_cert = Some(vec![rcgen::generate_simple_self_signed([]).unwrap().cert.der().to_vec()]);
        let tls = client_config(&config, None).unwrap();
        let offered: Vec<_> = tls.crypto_provider().kx_groups.iter().map(|group| group.name()).collect();
        assert_eq!(offered, [NamedGroup::X25519, NamedGroup::secp256r1, NamedGroup::secp384r1]);
    }
}
