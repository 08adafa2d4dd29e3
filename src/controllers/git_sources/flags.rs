//! The `gitSources.*` values.

use clap::ArgAction;

use crate::model::namespace;
use crate::sources::{LOCAL_SERVER, Settings};

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Argo CD's namespace, if it is not our own
    #[arg(long, value_parser = namespace)]
    argocd_namespace: Option<String>,
    /// Further names and URLs under which Argo CD knows the cluster that it runs in
    #[arg(long, value_delimiter = ',', action = ArgAction::Set)]
    argocd_local_clusters: Vec<String>,
    /// Let teams deploy ApplicationSets
    #[arg(long)]
    git_sources_allow_application_sets: bool,
    /// Further namespaces that no team may use
    #[arg(long, value_delimiter = ',', value_parser = namespace, action = ArgAction::Set)]
    git_sources_protected_namespaces: Vec<String>,
}

impl Flags {
    /// `access_entries` is the namespace of our AccessEntry objects.
    pub fn settings(&self, own_namespace: &str, access_entries: &str) -> Settings {
        let argocd_namespace = self.argocd_namespace.clone().unwrap_or_else(|| own_namespace.into());
        let urls = ["", "/", ":443", ".cluster.local", ".cluster.local:443"].map(|end| format!("{LOCAL_SERVER}{end}"));
        let given =
            self.argocd_local_clusters.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
        let always_protected = [&argocd_namespace, own_namespace, "kube-system", access_entries].map(String::from);
        Settings {
            protected: [&always_protected[..], &self.git_sources_protected_namespaces].concat(),
            argocd_namespace,
            local: urls.into_iter().chain(["in-cluster".into()]).chain(given).collect(),
            application_sets: self.git_sources_allow_application_sets,
        }
    }
}
