//! The operator's settings, and where they were found.

use serde_json::Value;

use super::{Id, Kind, Manifest, Objects, deployment};
use crate::access::entries::Backend;
use crate::cli::Cli;
use crate::{access, gates, sources};

pub const IDENTITY_MAPPINGS: &str = "IdentityMappings";
pub const GIT_SOURCES: &str = "GitSources";
pub const COMPLIANCE: &str = "Compliance";

#[derive(Clone)]
pub struct Settings {
    cli: Cli,
    /// The operator's own namespace.
    namespace: String,
    /// The namespace and name of its ServiceAccount.
    pub account: Option<(String, String)>,
    /// Which Deployment they are from. None for the defaults.
    pub origin: Option<String>,
    /// Why the operator may not do as these settings say.
    pub caveats: Vec<String>,
}

impl Settings {
    /// `namespace` stands for both the operator's and Argo CD's.
    pub fn defaults(namespace: &str) -> Result<Self, String> {
        let cli = Cli::from_arguments(&[]).map_err(|error| error.to_string())?;
        Ok(Self { cli, namespace: namespace.into(), account: None, origin: None, caveats: Vec::new() })
    }

    /// From the operator's Deployment, if that is among the objects. With `namespace`, only from one there.
    pub fn find(objects: &Objects, namespace: Option<&str>) -> Result<Option<Self>, String> {
        let is_asked_for = |id: &Id| namespace.is_none_or(|namespace| id.namespace == namespace);
        let deployments: Vec<_> = objects.of(Kind::Deployment).filter(|(id, _)| is_asked_for(id)).collect();
        match deployments[..] {
            [] => Ok(None),
            [(id, manifest)] => Self::of(id, manifest).map(Some),
            [(one, _), (other, _), ..] => Err(format!(
                "both the {one} and the {other} run the operator, and one release serves a cluster: \
                 choose with --operator-namespace, name the files of one cluster, or plan each cluster's with --each"
            )),
        }
    }

    pub fn found_or_default(objects: &Objects, namespace: Option<&str>) -> Result<Self, String> {
        Self::find(objects, namespace)?.map_or_else(|| Self::defaults("default"), Ok)
    }

    fn of(id: &Id, manifest: &Manifest) -> Result<Self, String> {
        let origin = match &manifest.place {
            Some(place) => format!("the {id} at {place}"),
            None => format!("the cluster's {id}"),
        };
        let object: Value = manifest.decode(id, |json| serde_json::from_str(json))?;
        let container = deployment::operator_container(&object).unwrap_or(&Value::Null);
        let cli = deployment::parse(container).map_err(|cause| {
            let version = env!("CARGO_PKG_VERSION");
            format!("version {version} of the operator would not start from {origin}: {cause}")
        })?;
        let caveats = [
            (cli.debug, "operator.debug is on, so nothing happens unless someone runs the operator through mirrord"),
            (object["spec"]["replicas"] == 0, "the operator has no replicas, so nothing happens until it has one"),
            (
                deployment::has_hidden_settings(container),
                "the operator takes variables from elsewhere, and any settings in those are left out",
            ),
        ];
        let caveats = caveats.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.into()).collect();
        let account = object["spec"]["template"]["spec"]["serviceAccountName"].as_str().unwrap_or("default");
        let account = Some((id.namespace.clone(), account.into()));
        Ok(Self { cli, namespace: id.namespace.clone(), account, origin: Some(origin), caveats })
    }

    pub fn is_on(&self, gate: &str) -> bool {
        gates::enabled(&self.cli.feature_gates).iter().any(|controller| controller.gate == gate)
    }

    /// Whether a refused edit is turned away, so that the object stays as it was.
    pub fn has_webhook(&self) -> bool {
        self.cli.webhook_bind_address.is_some()
    }

    pub fn has_milo(&self) -> bool {
        self.cli.milo_kubeconfig.is_some()
    }

    pub fn identity(&self) -> access::Settings {
        self.cli.controllers.identity.settings()
    }

    pub fn backend(&self) -> Backend {
        self.identity().entries.backend
    }

    pub fn git_sources(&self) -> sources::settings::Settings {
        self.cli.controllers.git_sources(&self.namespace)
    }
}
