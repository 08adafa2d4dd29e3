//! Reads a control plane's address and credentials, and notices when they change.

use std::path::{Path, PathBuf};

use base64::prelude::*;
use kube::config::{Config, KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::runtime::names::{is_dns_label, sha256};

pub enum Source {
    /// kube itself reloads the service account's token and CA.
    InCluster,
    Files {
        paths: Vec<PathBuf>,
        setting: &'static str,
    },
}

pub struct Credentials {
    pub config: Config,
    /// The namespace that the context names, if it names one.
    pub namespace: Option<String>,
    /// Covers the kubeconfig and every file that it names.
    pub digest: String,
}

impl Source {
    /// There is no fallback to `~/.kube/config`: an operator should not act on whichever cluster
    /// happens to be current.
    pub fn host(kubeconfig: Option<&str>) -> Result<Self, String> {
        match kubeconfig {
            Some(list) => Ok(Self::Files {
                paths: std::env::split_paths(list).filter(|p| !p.as_os_str().is_empty()).collect(),
                setting: "--kubeconfig (KUBECONFIG)",
            }),
            None if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() => Ok(Self::InCluster),
            None => Err("not running in a pod: set --kubeconfig or KUBECONFIG".into()),
        }
    }

    pub fn milo(path: &Path) -> Self {
        Self::Files {
            paths: vec![path.into()],
            setting: "milo.kubeconfigSecret or milo.kubeconfigPath (--milo-kubeconfig)",
        }
    }

    pub async fn load(&self) -> Result<Credentials, String> {
        let loaded = match self {
            Self::Files { paths, .. } => load_files(paths).await,
            Self::InCluster => Config::incluster().map_err(|e| e.to_string()).map(|config| Credentials {
                namespace: Some(config.default_namespace.clone()),
                config,
                digest: String::new(),
            }),
        };
        loaded.map_err(|cause| self.unusable(&cause))
    }

    pub fn unusable(&self, cause: &str) -> String {
        match self {
            Self::InCluster => format!("cannot use the pod's service account: {cause}"),
            Self::Files { paths, setting } => {
                let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                format!("cannot use the kubeconfig {}: {cause}: check {setting}", paths.join(":"))
            }
        }
    }
}

/// Files are read into the configuration here, so that the digest and the client see the same bytes.
async fn load_files(paths: &[PathBuf]) -> Result<Credentials, String> {
    let mut file = Kubeconfig::default();
    for path in paths {
        file = Kubeconfig::read_from(path).and_then(|next| file.merge(next)).map_err(explain)?;
    }
    let current = file.contexts.iter().find(|c| Some(&c.name) == file.current_context.as_ref());
    let context = current.and_then(|named| named.context.clone()).unwrap_or_default();
    let namespace = context.namespace.filter(|namespace| !namespace.is_empty());
    if let Some(namespace) = namespace.as_ref().filter(|namespace| !is_dns_label(namespace)) {
        return Err(format!("its context's namespace, {namespace:?}, is not a valid name"));
    }
    let encoded = |path: Option<String>| {
        let bytes = path.map(|path| read(&path)).transpose()?;
        Ok::<_, String>(bytes.map(|bytes| BASE64_STANDARD.encode(bytes)))
    };
    let clusters = file.clusters.iter_mut().filter(|named| named.name == context.cluster);
    for cluster in clusters.filter_map(|named| named.cluster.as_mut()) {
        if cluster.certificate_authority_data.is_none() {
            cluster.certificate_authority_data = encoded(cluster.certificate_authority.take())?;
        }
    }
    let users = file.auth_infos.iter_mut().filter(|named| Some(&named.name) == context.user.as_ref());
    for user in users.filter_map(|named| named.auth_info.as_mut()) {
        if user.client_certificate_data.is_none() {
            user.client_certificate_data = encoded(user.client_certificate.take())?;
        }
        if user.client_key_data.is_none() {
            user.client_key_data = encoded(user.client_key.take())?.map(Into::into);
        }
        if let Some(path) = user.token_file.take() {
            user.token = Some(String::from_utf8_lossy(&read(&path)?).trim().into());
        }
    }
    // By way of a Value, which sorts the keys of the kubeconfig's hash maps.
    let digest = sha256(serde_json::to_value(&file).map_err(|e| e.to_string())?.to_string().as_bytes());
    let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
    Ok(Credentials { config: config.map_err(explain)?, namespace, digest })
}

fn read(path: &str) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|e| format!("cannot read {path}: {e}"))
}

fn explain(error: KubeconfigError) -> String {
    match error {
        // The parser's own message quotes the lines around the mistake, keys and all.
        KubeconfigError::Parse(error) => match error.location() {
            Some(at) => format!("line {} is not valid in a kubeconfig", at.line()),
            None => "it is not a kubeconfig".into(),
        },
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_unchanged_kubeconfig_keeps_its_digest() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let config = "current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: 'https://127.0.0.1:1'}}]
users: [{name: a, user: {as-user-extra: {a: [], b: [], c: [], d: [], e: [], f: []}}}]";
        std::fs::write(&file, config).unwrap();
        let digest = async || Source::milo(file.path()).load().await.unwrap().digest;
        assert_eq!([digest().await, digest().await], [digest().await, digest().await]);
    }
}
