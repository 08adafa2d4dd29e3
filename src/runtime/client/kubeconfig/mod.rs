//! Reads a kubeconfig as kubectl does. It is full of credentials, so no message quotes a value from it.

use std::io::ErrorKind;
use std::path::PathBuf;

use base64::prelude::*;
use hyper::Uri;
use hyper_util::client::proxy::matcher::Intercept;
use kube::config::{AuthInfo, Cluster, Config, KubeConfigOptions, Kubeconfig, KubeconfigError};
use secrecy::ExposeSecret;

use super::proxy;
use super::tls::{self, Identity};
use crate::model::{is_dns_label, sha256};

pub struct Credentials {
    /// Without the client certificate and the proxy.
    pub config: Config,
    pub identity: Option<Identity>,
    pub proxy: Option<Intercept>,
    /// The namespace that the context names, if it names one.
    pub namespace: Option<String>,
    /// Covers the kubeconfig and every file that it names.
    pub digest: String,
}

impl Credentials {
    /// What to add when the server refuses us.
    pub fn hint(&self) -> &'static str {
        match self.config.cluster_url.scheme_str() {
            Some("http") => " (no credential is sent over plain http: write the server as https://HOST)",
            _ => "",
        }
    }
}

/// Every file is read once, so that the digest and the client see the same bytes. `context` takes the
/// place of the current one.
pub async fn load(paths: &[PathBuf], context: Option<&str>) -> Result<Credentials, String> {
    let mut file = merged(paths)?;
    let setting = if context.is_some() { "the context asked for" } else { "its current-context" };
    file.current_context = context.map(String::from).or(file.current_context);
    let current = file.current_context.clone().ok_or("it has no current-context: set one")?;
    let context = file.contexts.iter().find(|named| named.name == current).and_then(|named| named.context.clone());
    let context = context.ok_or_else(|| format!("{setting}, {current:?}, is not among its contexts"))?;
    let namespace = given(context.namespace);
    if let Some(namespace) = namespace.as_ref().filter(|namespace| !is_dns_label(namespace)) {
        return Err(format!("its context's namespace, {namespace:?}, is not a valid name"));
    }
    let cluster = file.clusters.iter_mut().find(|it| it.name == context.cluster).and_then(|it| it.cluster.as_mut());
    let cluster =
        cluster.ok_or_else(|| format!("its context's cluster, {:?}, is not among its clusters", context.cluster))?;
    let user = file.auth_infos.iter_mut().find(|it| Some(&it.name) == context.user.as_ref());
    let mut anonymous = AuthInfo::default();
    let user = user.and_then(|named| named.auth_info.as_mut()).unwrap_or(&mut anonymous);

    let authority = take_pem(
        "certificate-authority",
        cluster.certificate_authority_data.take(),
        cluster.certificate_authority.take(),
    )?;
    let roots = authority.as_deref().map(tls::authorities).transpose()?;
    // kube passes this on to an exec plugin that asks for it.
    cluster.certificate_authority_data = roots.as_deref().map(|roots| BASE64_STANDARD.encode(as_pem(roots)));
    let identity = take_identity(user)?;
    let proxy_url = given(cluster.proxy_url.take());
    complete_token(user)?;
    complete_address(cluster, authority.is_some() || identity.is_some())?;
    if is_plain_http(cluster) {
        withhold_credentials(user);
    }

    // By way of a Value, which sorts the keys of the kubeconfig's hash maps.
    let rest = serde_json::to_value(&file).map_err(|e| e.to_string())?.to_string();
    let pair = identity.as_ref().map(|pair| [sha256(&pair.certificate), sha256(&pair.key)]);
    let digest = sha256(format!("{:?}", (rest, pair, &proxy_url)).as_bytes());

    let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.map_err(explain)?;
    let proxy = proxy::choose(&config.cluster_url, proxy_url.as_deref(), |name| std::env::var(name).ok())?;
    Ok(Credentials { config, identity, proxy, namespace, digest })
}

/// A list, as in `KUBECONFIG`, may name files that do not exist.
fn merged(paths: &[PathBuf]) -> Result<Kubeconfig, String> {
    let mut file = Kubeconfig::default();
    for path in paths {
        file = match Kubeconfig::read_from(path) {
            Err(KubeconfigError::ReadConfig(error, _)) if error.kind() == ErrorKind::NotFound && paths.len() > 1 => {
                file
            }
            next => next.and_then(|next| file.merge(next)).map_err(explain)?,
        };
        file.current_context = given(file.current_context.take());
    }
    Ok(file)
}

fn as_pem(certificates: &[Vec<u8>]) -> String {
    let block =
        |der| format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(der));
    certificates.iter().map(block).collect()
}

/// An empty value is an unset one.
fn given(value: Option<String>) -> Option<String> {
    value.filter(|text| !text.is_empty())
}

/// kube has turned an empty path into the kubeconfig's folder.
fn read_file(path: Option<String>) -> Result<Option<Vec<u8>>, String> {
    let path = given(path).filter(|path| !path.ends_with('/'));
    path.map(|path| std::fs::read(&path).map_err(|e| format!("cannot read {path}: {e}"))).transpose()
}

/// From `FIELD-data`, or else from the file that `FIELD` names.
fn take_pem(field: &str, data: Option<String>, path: Option<String>) -> Result<Option<Vec<u8>>, String> {
    let Some(data) = given(data) else { return read_file(path) };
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

fn complete_token(user: &mut AuthInfo) -> Result<(), String> {
    let from_file = read_file(user.token_file.take())?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let token = from_file.or_else(|| user.token.take().map(|token| token.expose_secret().into()));
    let token = given(token.map(|token| token.trim().into()));
    if token.as_ref().is_some_and(|token| !token.chars().all(|c| c == ' ' || c.is_ascii_graphic())) {
        return Err("its token has a line break or another character that cannot be sent".into());
    }
    user.token = token.map(Into::into);
    user.username = given(user.username.take());
    user.impersonate = given(user.impersonate.take());
    Ok(())
}

fn complete_address(cluster: &mut Cluster, has_certificates: bool) -> Result<(), String> {
    let mut server = given(cluster.server.take()).ok_or("its cluster has no server")?.trim().to_owned();
    if !server.contains("://") {
        let is_secure = has_certificates || cluster.insecure_skip_tls_verify == Some(true);
        server.insert_str(0, if is_secure { "https://" } else { "http://" });
    }
    if server.split('/').nth(2).is_some_and(|authority| authority.contains('@')) {
        return Err("its server's URL holds a user name or password: move that to the user".into());
    }
    if !server.parse::<Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https"))) {
        return Err("its server is not a URL such as https://HOST:6443".into());
    }
    cluster.server = Some(server);
    cluster.tls_server_name = given(cluster.tls_server_name.take());
    Ok(())
}

fn is_plain_http(cluster: &Cluster) -> bool {
    let url = cluster.server.as_deref().and_then(|server| server.parse::<Uri>().ok());
    url.is_some_and(|url| url.scheme_str() == Some("http"))
}

/// Anyone on the way could read them. Whom to impersonate is no secret, and `kubectl proxy` passes it on.
fn withhold_credentials(user: &mut AuthInfo) {
    user.token = None;
    user.username = None;
    user.password = None;
    user.exec = None;
    user.auth_provider = None;
}

fn explain(error: KubeconfigError) -> String {
    match error {
        // The parser's own message quotes the lines around the mistake, keys and all.
        KubeconfigError::Parse(error) => match error.location() {
            Some(at) => format!(
                "line {} is not valid in a kubeconfig: look for a repeated key, an open quote or a value of the wrong type",
                at.line()
            ),
            None => "it is not a kubeconfig".into(),
        },
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        KubeconfigError::ParseProxyUrl(_) => "the variable HTTPS_PROXY is not a URL".into(),
        other => other.to_string(),
    }
}
