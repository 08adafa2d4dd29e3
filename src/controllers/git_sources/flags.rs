//! The `gitSources.*` values.

use clap::ArgAction;

use super::argo::LOCAL_SERVER;
use crate::names::namespace;

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Argo CD's namespace, if it is not our own
    #[arg(long, value_parser = namespace)]
    argocd_namespace: Option<String>,
    /// Further names and URLs under which Argo CD knows the cluster that it runs in
    #[arg(long, value_delimiter = ',', action = ArgAction::Set)]
    argocd_local_clusters: Vec<String>,
    /// Let a source's repository hold ApplicationSets as well as Applications
    #[arg(long)]
    git_sources_allow_application_sets: bool,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub argocd_namespace: String,
    /// From any of these a team could make itself cluster admin.
    pub protected: [String; 3],
    /// Names and URLs of the local cluster.
    pub local: Vec<String>,
    pub application_sets: bool,
}

impl Flags {
    pub fn settings(&self, own_namespace: &str) -> Settings {
        let argocd_namespace = self.argocd_namespace.clone().unwrap_or_else(|| own_namespace.into());
        let urls = ["", "/", ":443", ".cluster.local", ".cluster.local:443"].map(|end| format!("{LOCAL_SERVER}{end}"));
        let given =
            self.argocd_local_clusters.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
        Settings {
            protected: [argocd_namespace.clone(), own_namespace.into(), "kube-system".into()],
            argocd_namespace,
            local: urls.into_iter().chain(["in-cluster".into()]).chain(given).collect(),
            application_sets: self.git_sources_allow_application_sets,
        }
    }
}
