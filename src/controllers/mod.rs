//! The table of controllers. They never import each other.

mod compliance;
mod git_sources;
mod identity;
mod kops;

use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

use crate::admission::Rules;
use crate::runtime::cache::object::Resource;
use crate::runtime::client::api::Api;
use crate::runtime::reconcile::context::Context;
use crate::runtime::wake::Wake;

pub(crate) type OpenRules = fn(&Api, &Wake, &Flags) -> Rc<dyn Rules>;

pub struct Controller {
    /// Its feature gate, which is also its name in logs and metrics.
    pub gate: &'static str,
    pub default: bool,
    /// Whether it moves to Milo when there is one.
    pub milo: bool,
    pub(crate) run: fn(Context, Rc<Flags>) -> LocalBoxFuture<'static, ()>,
    /// The kind that the webhook validates for it.
    pub(crate) rules: Option<(Resource, OpenRules)>,
}

pub static CONTROLLERS: [Controller; 4] = [
    Controller {
        gate: "GitSources",
        default: true,
        milo: false,
        run: |context, flags| git_sources::run(context, flags.git_sources.clone()).boxed_local(),
        rules: Some((git_sources::SOURCE, |api, wake, flags| {
            Rc::new(git_sources::View::open(api, wake, &flags.git_sources))
        })),
    },
    Controller {
        gate: "IdentityMappings",
        default: true,
        milo: false,
        run: |context, flags| identity::run(context, flags.identity.clone()).boxed_local(),
        rules: Some((identity::MAPPING, |api, wake, flags| Rc::new(identity::View::open(api, wake, &flags.identity)))),
    },
    Controller {
        gate: "Compliance",
        default: true,
        milo: true,
        run: |context, _| compliance::run(context).boxed_local(),
        rules: None,
    },
    Controller {
        gate: "KopsBootstrap",
        default: false,
        milo: false,
        run: |context, flags| kops::run(context, flags.kops.clone()).boxed_local(),
        rules: None,
    },
];

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    git_sources: git_sources::Flags,
    #[command(flatten)]
    identity: identity::Flags,
    #[command(flatten)]
    kops: kops::Flags,
}

/// Each gate's CRDs, from which the chart's are generated. They are not in the table so that the
/// linker can leave them out of the binary.
pub fn crds() -> [(&'static str, Vec<CustomResourceDefinition>); 4] {
    [
        ("GitSources", git_sources::crds()),
        ("IdentityMappings", identity::crds()),
        ("Compliance", compliance::crds()),
        ("KopsBootstrap", kops::crds()),
    ]
}
