//! The `gitSources.*` values.

#[derive(Clone, Debug)]
pub struct Settings {
    pub argocd_namespace: String,
    /// From any of these a team could make itself cluster admin.
    pub protected: Vec<String>,
    /// Names and URLs of the local cluster.
    pub local: Vec<String>,
    pub application_sets: bool,
}
