//! Reads a kubeconfig as kubectl does. It is full of credentials, so no message quotes a value from it.

mod files;

use std::path::PathBuf;

use base64::prelude::*;
use hyper::Uri;
use hyper_util::client::proxy::matcher::Intercept;
use kube::config::{AuthInfo, Cluster, Config, ExecAuthCluster};
use secrecy::{ExposeSecret, SecretString};

use super::proxy;
use super::tls::{self, Identity};
use crate::model::{is_dns_label, sha256};
pub use files::{Choice, Chosen, Files};

#[derive(Clone)]
pub struct Credentials {
    /// Without the client certificate and the proxy.
    pub config: Config,
    pub identity: Option<Identity>,
    pub proxy: Option<Intercept>,
    /// The namespace that the context names, if it names one.
    pub namespace: Option<String>,
    /// Covers the context, its cluster and user, and every file that they name.
    pub digest: String,
}

impl Credentials {
    /// Those of the current context, whose namespace the operator writes to.
    pub fn load(paths: &[PathBuf]) -> Result<Self, String> {
        let chosen = Files::read(paths)?.choose(&Choice::default())?;
        if let Some(namespace) = chosen.namespace.as_ref().filter(|namespace| !is_dns_label(namespace)) {
            return Err(format!("its context's namespace, {namespace:?}, is not a valid name"));
        }
        Self::of(chosen)
    }

    /// Every file is read once, so that the digest and the client see the same bytes.
    pub fn of(Chosen { mut cluster, mut user, namespace }: Chosen) -> Result<Self, String> {
        let roots = take_authorities(&mut cluster)?;
        let identity = take_identity(&mut user)?;
        complete_token(&mut user)?;
        let url = complete_address(&mut cluster, roots.is_some() || identity.is_some())?;
        if url.scheme_str() == Some("http") {
            withhold_credentials(&mut user);
        }
        if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
            exec.cluster = Some(ExecAuthCluster::try_from(&cluster).map_err(|e| e.to_string())?);
        }

        // By way of a Value, which sorts the keys of the kubeconfig's hash maps.
        let rest = serde_json::to_value((&cluster, &user, &namespace)).map_err(|e| e.to_string())?.to_string();
        let pair = identity.as_ref().map(|pair| [sha256(&pair.certificate), sha256(&pair.key)]);
        let digest = sha256(format!("{:?}", (rest, pair)).as_bytes());

        let proxy = proxy::choose(&url, cluster.proxy_url.as_deref(), |name| std::env::var(name).ok())?;
        let mut config = Config::new(url);
        config.root_cert = roots;
        config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
        config.tls_server_name = cluster.tls_server_name;
        config.auth_info = user;
        Ok(Self { config, identity, proxy, namespace, digest })
    }

    /// What to add when the server refuses us.
    pub fn hint(&self) -> &'static str {
        match self.config.cluster_url.scheme_str() {
            Some("http") => " (no credential is sent over plain http: write the server as https://HOST)",
            _ => "",
        }
    }
}

/// The cluster keeps them as data, for an exec plugin that asks.
fn take_authorities(cluster: &mut Cluster) -> Result<Option<Vec<Vec<u8>>>, String> {
    let data = cluster.certificate_authority_data.take();
    let pem = take_pem("certificate-authority", data, cluster.certificate_authority.take())?;
    let roots = pem.as_deref().map(tls::authorities).transpose()?;
    cluster.certificate_authority_data = roots.as_deref().map(|roots| BASE64_STANDARD.encode(as_pem(roots)));
    Ok(roots)
}

fn as_pem(certificates: &[Vec<u8>]) -> String {
    let block =
        |der| format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(der));
    certificates.iter().map(block).collect()
}

fn read_file(path: Option<String>) -> Result<Option<Vec<u8>>, String> {
    path.map(|path| std::fs::read(&path).map_err(|e| format!("cannot read {path}: {e}"))).transpose()
}

/// From `FIELD-data`, or else from the file that `FIELD` names.
fn take_pem(field: &str, data: Option<String>, path: Option<String>) -> Result<Option<Vec<u8>>, String> {
    let Some(data) = data else { return read_file(path) };
    let unwrapped: String = data.split_whitespace().collect();
    BASE64_STANDARD.decode(unwrapped).map(Some).map_err(|_| format!("its {field}-data is not base64"))
}

fn take_identity(user: &mut AuthInfo) -> Result<Option<Identity>, String> {
    let certificate =
        take_pem("client-certificate", user.client_certificate_data.take(), user.client_certificate.take())?;
    let key_data = user.client_key_data.take().map(|key| key.expose_secret().to_owned());
    let key = take_pem("client-key", key_data, user.client_key.take())?;
    // One file may hold both.
    Ok(certificate.map(|certificate| Identity { key: key.unwrap_or_else(|| certificate.clone()), certificate }))
}

/// The file wins, if it can be read.
fn complete_token(user: &mut AuthInfo) -> Result<(), String> {
    let inline = user.token.take().map(|token| token.expose_secret().to_owned());
    let token = match read_file(user.token_file.take()) {
        Ok(Some(bytes)) => Some(String::from_utf8_lossy(&bytes).into_owned()),
        Err(cause) if inline.is_none() => return Err(cause),
        _ => inline,
    };
    user.token = sendable_token(&token.unwrap_or_default())?;
    Ok(())
}

/// kube panics at a token that a header cannot hold.
pub fn sendable_token(token: &str) -> Result<Option<SecretString>, String> {
    let token = token.trim();
    if !token.chars().all(|c| c == ' ' || c.is_ascii_graphic()) {
        return Err("its token has a line break or another character that cannot be sent".into());
    }
    Ok((!token.is_empty()).then(|| token.into()))
}

fn complete_address(cluster: &mut Cluster, has_certificates: bool) -> Result<Uri, String> {
    let mut server = cluster.server.take().ok_or("its cluster has no server")?.trim().to_owned();
    // kubectl sends no query, and messages quote the URL.
    server.truncate(server.find('?').unwrap_or(server.len()));
    if !server.contains("://") {
        let is_secure = has_certificates || cluster.insecure_skip_tls_verify == Some(true);
        server.insert_str(0, if is_secure { "https://" } else { "http://" });
    }
    if server.split('/').nth(2).is_some_and(|authority| authority.contains('@')) {
        return Err("its server's URL holds a user name or password: move that to the user".into());
    }
    let url = server.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    cluster.server = Some(server);
    url.ok_or_else(|| "its server is not a URL such as https://HOST:6443".into())
}

/// Anyone on the way could read them. Whom to impersonate is no secret, and `kubectl proxy` passes it on.
fn withhold_credentials(user: &mut AuthInfo) {
    user.token = None;
    user.username = None;
    user.password = None;
    user.exec = None;
    user.auth_provider = None;
}
