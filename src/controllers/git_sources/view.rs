//! The caches that both the controller and the webhook judge from.

use super::api::{SOURCE, SourceFields, SourceSpec, StoredSource};
use super::argo::{APPLICATION, Application, PROJECT, Project};
use super::boundary::{Boundary, warnings};
use super::flags::{Flags, Settings};
use crate::admission::{Rules, Verdict};
use crate::runtime::cache::handle::{Cache, Loads};
use crate::runtime::cache::watch::Watch;
use crate::runtime::client::api::Api;
use crate::runtime::client::error::Error;
use crate::runtime::reconcile::status::Custom;
use crate::runtime::wake::Wake;

pub struct View {
    pub settings: Settings,
    pub sources: Cache<Custom<SourceSpec, SourceFields>>,
    pub projects: Cache<Project>,
    pub applications: Cache<Application>,
}

impl View {
    pub fn open(api: &Api, wake: &Wake, flags: &Flags) -> Self {
        let settings = flags.settings(api.namespace());
        Self {
            sources: Cache::start(api, wake, Watch::all(SOURCE).guarded()),
            projects: Cache::start(api, wake, Watch::all(PROJECT).within(&[&settings.argocd_namespace]).noisy()),
            applications: Cache::start(api, wake, Watch::all(APPLICATION).noisy()),
            settings,
        }
    }
}

impl Rules for View {
    fn caches(&self) -> Vec<&dyn Loads> {
        vec![&self.sources, &self.projects, &self.applications]
    }

    /// Decides as the controller would, with the object coming last.
    fn judge(&self, object: &str) -> Result<Verdict, Error> {
        let candidate = StoredSource::decode(object)?;
        let (sources, projects, applications) =
            (self.sources.snapshot(), self.projects.snapshot(), self.applications.snapshot());
        let mut boundary = Boundary::new(&self.settings, &sources, &projects, &applications);
        let holds = |source: &StoredSource| source.fields().source_namespace.is_some();
        // An established source is not held back by one that is itself waiting to get in.
        let others = sources
            .iter()
            .filter(|other| other.meta.name != candidate.meta.name && (holds(other) || !holds(&candidate)));
        for other in boundary.in_order(others) {
            let _ = boundary.admit(other);
        }
        Ok(boundary.admit(&candidate).map(warnings))
    }
}
