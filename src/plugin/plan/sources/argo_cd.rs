//! A copy of Argo CD's objects, which takes the controller's writes in place of an API server.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use serde_json::json;

use crate::model::{Document, Meta, Object};
use crate::plugin::{Id, Kind, Manifest};
use crate::sources::{Application, Project, Put, decode, marks};

#[derive(Clone, Default)]
pub struct ArgoCd {
    /// Argo CD's namespace.
    pub home: String,
    pub texts: BTreeMap<Id, Arc<Manifest>>,
    /// Only those at home, by name.
    pub projects: BTreeMap<String, Rc<Object<Project>>>,
    pub applications: BTreeMap<Id, Rc<Object<Application>>>,
    /// See [`decode::group`].
    groups: BTreeMap<String, BTreeSet<Id>>,
}

impl ArgoCd {
    pub fn new(home: &str) -> Self {
        Self { home: home.into(), ..Self::default() }
    }

    /// The same objects, as a controller reads them that takes another namespace for Argo CD's.
    pub fn seen_from(&self, home: &str) -> Result<Self, String> {
        if home == self.home {
            return Ok(self.clone());
        }
        let mut moved = Self::new(home);
        self.texts.iter().try_for_each(|(id, manifest)| moved.insert(id, manifest.clone()))?;
        Ok(moved)
    }

    pub fn id(&self, kind: Kind, name: &str) -> Id {
        Id::new(kind, &self.home, name)
    }

    pub fn insert(&mut self, id: &Id, manifest: Arc<Manifest>) -> Result<(), String> {
        self.remove(id);
        if id.kind == Kind::Application {
            let application = manifest.decode(id, |json| decode::application(&self.home, json))?;
            self.groups.entry(decode::group(&application).into()).or_default().insert(id.clone());
            self.applications.insert(id.clone(), application.into());
        } else if id.namespace == self.home {
            self.projects.insert(id.name.clone(), manifest.decode(id, decode::project)?.into());
        }
        self.texts.insert(id.clone(), manifest);
        Ok(())
    }

    pub fn remove(&mut self, id: &Id) {
        self.texts.remove(id);
        if id.kind == Kind::Project && id.namespace == self.home {
            self.projects.remove(&id.name);
        }
        if let Some(group) = self.applications.remove(id).and_then(|it| self.groups.get_mut(decode::group(&it))) {
            group.remove(id);
        }
    }

    pub fn put(&mut self, kind: Kind, put: &Put) -> Result<(), String> {
        let id = self.id(kind, &put.name);
        let stored = self.texts.get(&id).cloned().unwrap_or_else(|| Manifest::stored("{}".into()).into());
        let json = stored.decode(&id, |json| {
            let mut object: Document = serde_json::from_str(json)?;
            put.apply_to(&mut object)?;
            object.set(&["metadata", "namespace"], &json!(self.home))?;
            serde_json::to_string(&object)
        })?;
        self.insert(&id, Manifest::stored(json).into())
    }

    pub fn group(&self, group: &str) -> impl Iterator<Item = Rc<Object<Application>>> + use<'_> {
        self.groups.get(group).into_iter().flatten().filter_map(|id| self.applications.get(id).cloned())
    }

    pub fn is_ours(&self, id: &Id) -> bool {
        let meta = self.texts.get(id).and_then(|manifest| Meta::of(&manifest.json).ok());
        meta.is_some_and(|meta| marks::owner(&meta).is_some())
    }

    /// The metadata of the objects that are ours.
    pub fn outputs(&self) -> impl Iterator<Item = &Meta> {
        let projects = self.projects.values().map(|project| &project.meta);
        let applications = self.applications.values().map(|application| &application.meta);
        projects.chain(applications).filter(|meta| marks::owner(meta).is_some())
    }
}
