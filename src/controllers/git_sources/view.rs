//! The caches that both the controller and the webhook judge from, and the boundary that follows them.

use std::cell::{OnceCell, RefCell, RefMut};
use std::rc::Rc;

use crate::model::{Body, Custom, Document, Note, Object, key};
use crate::runtime::cache::{Cache, Loads, Watch};
use crate::runtime::client::{Api, Error};
use crate::runtime::reconcile::{Queue, Verdict};
use crate::runtime::wake::Wake;
use crate::sources::{
    APPLICATION, Application, Boundary, Holding, LIMITS, Ownership, PROJECT, Place, Project, Request, SOURCE, Settings,
    Sharing, SourceFields, SourceSpec, StoredSource, decode, suspension, warnings,
};

pub struct View {
    pub settings: Rc<Settings>,
    pub sources: Cache<Custom<SourceSpec, SourceFields>>,
    pub projects: Cache<Project>,
    /// Grouped by [`decode::group`].
    pub applications: Cache<Application>,
    boundary: Rc<RefCell<Boundary>>,
    sharing: Rc<RefCell<Sharing>>,
    /// The leader's, for sources whose verdict or warnings change.
    pub queue: Rc<OnceCell<Queue>>,
}

impl View {
    pub fn open(api: &Api, wake: &Wake, settings: Settings) -> Self {
        let settings = Rc::new(settings);
        let home = settings.argocd_namespace.clone();
        let sources = Watch::decoded(SOURCE, move |json| decode::source(&home, json));
        let projects = Watch::decoded(PROJECT, decode::project).within(&[&settings.argocd_namespace]);
        let home = settings.argocd_namespace.clone();
        let applications = Watch::decoded(APPLICATION, move |json| decode::application(&home, json));
        let view = Self {
            sources: Cache::start(api, wake, sources.input().guarded().limited(LIMITS)),
            projects: Cache::start(api, wake, projects.noisy()),
            applications: Cache::start(api, wake, applications.noisy().grouped_by(decode::group)),
            boundary: Rc::default(),
            sharing: Rc::default(),
            queue: Rc::default(),
            settings,
        };
        view.feed(&view.sources, wake, Request::of, Boundary::set_source);
        view.feed(&view.projects, wake, Holding::of, Boundary::set_project);
        view.feed(&view.applications, wake, |_, app| Ownership::of(&app.meta), Boundary::set_application);
        view.follow_destinations();
        view
    }

    fn follow_destinations(&self) {
        let settings = self.settings.clone();
        let sharing = self.sharing.clone();
        let queue = self.queue.clone();
        self.projects.on_change(move |change| {
            let Some(project) = change.both().next() else { return };
            let places = change.new.map(|new| Place::all_of(&settings, new)).unwrap_or_default();
            let concerned = sharing.borrow_mut().set(&project.meta.name, places);
            if let Some(queue) = queue.get() {
                concerned.iter().for_each(|name| queue.add(&key(&settings.argocd_namespace, name)));
            }
        });
    }

    pub fn shared_destination(&self, name: &str, spec: &SourceSpec) -> Option<Note> {
        self.sharing.borrow().warning(&self.settings, name, &spec.destinations)
    }

    /// Tells the boundary what `read` makes of each object in Argo CD's namespace.
    fn feed<B: Body, T: 'static>(
        &self,
        cache: &Cache<B>,
        wake: &Wake,
        read: fn(&Settings, &Object<B>) -> T,
        set: fn(&mut Boundary, &str, Option<T>),
    ) {
        let settings = self.settings.clone();
        let boundary = self.boundary.clone();
        let wake = wake.clone();
        cache.on_change(move |change| {
            let Some(object) = change.both().find(|object| object.meta.namespace == settings.argocd_namespace) else {
                return;
            };
            let mut boundary = boundary.borrow_mut();
            set(&mut boundary, &object.meta.name, change.new.map(|new| read(&settings, new)));
            if !boundary.is_settled() {
                wake.set();
            }
        });
    }

    pub fn caches(&self) -> Vec<&dyn Loads> {
        vec![&self.sources, &self.projects, &self.applications]
    }

    /// The boundary, with every verdict current.
    pub fn boundary(&self) -> RefMut<'_, Boundary> {
        let mut boundary = self.boundary.borrow_mut();
        let changed = boundary.settle();
        if let Some(queue) = self.queue.get() {
            changed.iter().for_each(|name| queue.add_now(&key(&self.settings.argocd_namespace, name)));
        }
        boundary
    }

    pub fn accepted<'s>(&self, source: &'s StoredSource) -> Result<&'s SourceSpec, Note> {
        self.boundary().accepted(&self.settings, source)
    }

    /// Keeps what the source asks for from all others, until the result is dropped.
    pub fn reserve<'a>(&'a self, source: &'a str) -> Reservation<'a> {
        self.boundary().set_writing(source, true);
        Reservation { view: self, source }
    }

    /// Decides as the controller would, with the object coming last.
    pub fn admit(&self, object: &str) -> Result<Verdict, Error> {
        let source = self.sources.as_admitted(StoredSource::decode(object)?);
        let verdict = self.boundary().admit(&source.meta.name, &Request::of(&self.settings, &source));
        let is_at_home = source.meta.namespace == self.settings.argocd_namespace;
        let stored = self.sources.get(&source.meta.namespace, &source.meta.name);
        Ok(match verdict.and_then(|()| source.spec()) {
            Ok(spec) => {
                let as_written = serde_json::from_str::<Document>(object)?.get(&["spec"]).unwrap_or_default();
                let shared = Vec::from_iter(self.shared_destination(&source.meta.name, spec));
                Ok([warnings::of(&self.settings, spec), shared, warnings::unknown_fields(as_written)].concat())
            }
            Err(refusal)
                if is_at_home && suspension::is_switch(&source, decode::suspends(object), stored.as_deref()) =>
            {
                Ok(vec![suspension::admitted_despite(&refusal)])
            }
            Err(refusal) => Err(refusal),
        })
    }
}

pub struct Reservation<'a> {
    view: &'a View,
    source: &'a str,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.view.boundary().set_writing(self.source, false);
    }
}
