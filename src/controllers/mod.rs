//! The table of controllers. They never import each other.

pub(crate) mod compliance;
pub mod crd_templates;
mod field_limits;
pub(crate) mod git_sources;
pub(crate) mod identity;
mod kops;

use std::rc::Rc;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

use crate::runtime::client::{Api, Resource};
use crate::runtime::reconcile::Reconciler;
use crate::runtime::wake::Wake;

pub struct Controller {
    /// Its feature gate, which is also its name in logs and metrics.
    pub gate: &'static str,
    pub default: bool,
    /// Whether it moves to Milo when there is one.
    pub milo: bool,
    /// Whether the others wait a moment for its first job, when a term begins.
    pub(crate) goes_first: bool,
    /// The kind that the webhook validates for it.
    pub validates: Option<Resource>,
    pub(crate) open: fn(&Api, &Wake, &Flags) -> Rc<dyn Reconciler>,
}

pub static CONTROLLERS: [Controller; 4] = [
    Controller {
        gate: "GitSources",
        default: true,
        milo: false,
        goes_first: false,
        validates: Some(git_sources::SOURCE),
        open: |api, wake, flags| Rc::new(git_sources::View::open(api, wake, flags.git_sources(api.server.namespace()))),
    },
    Controller {
        gate: "IdentityMappings",
        default: true,
        milo: false,
        goes_first: true,
        validates: Some(identity::MAPPING),
        open: |api, wake, flags| Rc::new(identity::View::open(api, wake, &flags.identity)),
    },
    Controller {
        gate: "Compliance",
        default: true,
        milo: true,
        goes_first: false,
        validates: None,
        open: |api, wake, _| Rc::new(compliance::Compliance::open(api, wake)),
    },
    Controller {
        gate: "KopsBootstrap",
        default: false,
        milo: false,
        goes_first: false,
        validates: None,
        open: |api, wake, flags| Rc::new(kops::Kops::open(api, wake, &flags.kops)),
    },
];

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    git_sources: git_sources::Flags,
    #[command(flatten)]
    pub(crate) identity: identity::Flags,
    #[command(flatten)]
    kops: kops::Flags,
}

impl Flags {
    pub(crate) fn git_sources(&self, own_namespace: &str) -> git_sources::flags::Settings {
        self.git_sources.settings(own_namespace, &self.identity.identity_access_entries_namespace)
    }
}

/// Each gate's CRDs, from which the chart's are generated. They are not in the table so that the
/// linker can leave them out of the binary.
pub fn crds() -> [(&'static str, Vec<CustomResourceDefinition>); CONTROLLERS.len()] {
    [
        ("GitSources", vec![git_sources::RestrictedGitSource::crd()]),
        ("IdentityMappings", vec![identity::IAMIdentityMapping::crd()]),
        ("Compliance", vec![compliance::Vendor::crd(), compliance::Subprocessor::crd()]),
        (
            "KopsBootstrap",
            vec![kops::KopsConfig::crd(), kops::KopsConfigTemplate::crd(), kops::KopsControlPlane::crd()],
        ),
    ]
    .map(|(gate, crds)| (gate, crds.into_iter().map(field_limits::limited).collect()))
}
