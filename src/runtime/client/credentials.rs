//! Reads a control plane's address and credentials, and notices when they change.

use std::path::{Path, PathBuf};

use kube::Config;

use super::kubeconfig::Credentials;

pub enum Source {
    /// kube itself reloads the service account's token and CA.
    InCluster,
    Files {
        paths: Vec<PathBuf>,
        setting: &'static str,
    },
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

    pub fn load(&self) -> Result<Credentials, String> {
        let loaded = match self {
            Self::Files { paths, .. } => Credentials::load(paths),
            Self::InCluster => Config::incluster().map_err(|e| e.to_string()).map(|config| Credentials {
                namespace: Some(config.default_namespace.clone()),
                config,
                identity: None,
                proxy: None,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_files_is_merged_past_a_missing_one_and_an_empty_context() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["missing", "first", "second"].map(|name| folder.path().join(name));
        let first = "current-context: ''\nclusters: [{name: a, cluster: {server: 'http://127.0.0.1:1/a@b'}}]";
        std::fs::write(&paths[1], first).unwrap();
        std::fs::write(&paths[2], "current-context: a\ncontexts: [{name: a, context: {cluster: a}}]").unwrap();
        let loaded = Source::Files { paths: paths.into(), setting: "" }.load().unwrap();
        assert_eq!(loaded.config.cluster_url, "http://127.0.0.1:1/a@b");
    }

    #[test]
    fn an_unchanged_kubeconfig_keeps_its_digest() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let config = "current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: 'https://127.0.0.1:1'}}]
users: [{name: a, user: {as-user-extra: {a: [], b: [], c: [], d: [], e: [], f: []}}}]";
        std::fs::write(&file, config).unwrap();
        let digest = || Source::milo(file.path()).load().unwrap().digest;
        assert_eq!([digest(), digest()], [digest(), digest()]);
    }
}
