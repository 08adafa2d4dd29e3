//! Objects as JSON text, from files or from a cluster. The operator's own code decodes them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::Kind;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Id {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind.name(), self.namespace, self.name)
    }
}

/// A file, or what a tool has made of an input.
#[derive(Clone, Debug)]
pub struct File {
    /// As the user would name it.
    pub name: String,
    /// The same on both sides, such as its path below the folder that was given.
    pub within: Box<Path>,
    /// The file or folder to look in for its objects.
    pub found_in: String,
    /// Its lines mean nothing to the user.
    pub is_rendered: bool,
    /// It was named outright, and so may be no part of the repository.
    pub is_named: bool,
    /// Where its tool puts the objects that name no namespace.
    pub namespace: Option<String>,
    /// Stands for what its variables are taken from.
    pub context: String,
    /// Why its tool deletes none of its objects.
    pub kept_by: Option<&'static str>,
}

impl File {
    pub fn new(name: String, within: &Path) -> Self {
        let (is_rendered, is_named, namespace, context, kept_by) = Default::default();
        Self { found_in: name.clone(), name, within: within.into(), is_rendered, is_named, namespace, context, kept_by }
    }

    pub fn rendered(name: String, within: &Path) -> Self {
        Self { is_rendered: true, ..Self::new(name, within) }
    }
}

#[derive(Clone, Debug)]
pub struct Place {
    pub file: Arc<File>,
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.file.is_rendered { f.write_str(&self.file.name) } else { write!(f, "{}:{}", self.file.name, self.line) }
    }
}

/// Why the API server would not store an object that can be read.
#[derive(Clone, Debug)]
pub struct Invalid {
    pub place: Place,
    pub message: String,
    /// A client that does not ask for strict validation gets it stored, without those fields.
    pub has_only_unknown_fields: bool,
}

#[derive(Clone, Debug)]
pub struct Manifest {
    pub json: String,
    /// None for an object of the cluster.
    pub place: Option<Place>,
    pub invalid: Option<Box<Invalid>>,
    /// It is a role, a binding or aws-auth that was saved from a cluster, and so gives way to one that a file declares.
    pub is_background: bool,
}

impl Manifest {
    pub fn stored(json: String) -> Self {
        Self { json, place: None, invalid: None, is_background: false }
    }

    pub fn decode<T, E: fmt::Display>(&self, id: &Id, decode: impl FnOnce(&str) -> Result<T, E>) -> Result<T, String> {
        decode(&self.json).map_err(|cause| match &self.place {
            Some(place) => format!("{place}: the {id} cannot be read: {cause}"),
            None => format!("the cluster's {id} cannot be read: {cause}"),
        })
    }
}

#[derive(Clone, Default)]
pub struct Objects(pub BTreeMap<Id, Arc<Manifest>>);

impl Objects {
    pub fn of(&self, kind: Kind) -> impl Iterator<Item = (&Id, &Arc<Manifest>)> {
        self.0.range(Id::new(kind, "", "")..).take_while(move |(id, _)| id.kind == kind)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.of(kind).next().is_some()
    }
}
