//! The table of controllers. They never import each other.

pub(crate) mod compliance;
pub(crate) mod git_sources;
pub(crate) mod identity;
mod kops;

use std::rc::Rc;

use crate::access::mapping::MAPPING;
use crate::model::Resource;
use crate::runtime::client::Api;
use crate::runtime::reconcile::Reconciler;
use crate::runtime::wake::Wake;
use crate::sources::{SOURCE, Settings};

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
        validates: Some(SOURCE),
        open: |api, wake, flags| Rc::new(git_sources::View::open(api, wake, flags.git_sources(api.server.namespace()))),
    },
    Controller {
        gate: "IdentityMappings",
        default: true,
        milo: false,
        goes_first: true,
        validates: Some(MAPPING),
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
    pub(crate) fn git_sources(&self, own_namespace: &str) -> Settings {
        self.git_sources.settings(own_namespace, &self.identity.identity_access_entries_namespace)
    }
}
