//! A kind of object, and where the API server keeps it.

pub const FIELD_MANAGER: &str = "gitops-runtime";

/// Builds the requests for the objects under one path.
pub type Collection = kube::core::Request;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Resource {
    pub const CONFIG_MAP: Self = Self::new("", "v1", "ConfigMap", "configmaps");
    pub const SECRET: Self = Self::new("", "v1", "Secret", "secrets");

    pub const fn new(group: &'static str, version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { group, version, kind, plural }
    }

    pub fn api_version(&self) -> String {
        match self.group {
            "" => self.version.into(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// As kubectl spells it, which is also the name of its CRD.
    pub fn name(&self) -> String {
        format!("{}.{}", self.plural, self.group).trim_end_matches('.').into()
    }

    /// An empty namespace is all of them, or the cluster scope.
    pub fn collection(&self, namespace: &str) -> Collection {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        Collection::new(match namespace {
            "" => format!("/{root}/{}/{}", self.api_version(), self.plural),
            _ => format!("/{root}/{}/namespaces/{namespace}/{}", self.api_version(), self.plural),
        })
    }
}
