//! Reads files, folders and standard input, as people keep them.
//!
//! A [`Side`] finds the inputs, `render` turns them into text, and the reader takes the objects out of that. What cannot
//! be evaluated is remembered as [`Unread`], and each command decides what that means.

mod documents;
mod extract;
mod json;
mod reader;
mod recognise;
mod side;
mod unread;
mod walk;

use std::collections::btree_map::Entry;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

pub use documents::{objects_in, parts};
pub use reader::unused_values;
pub use recognise::mentioned;
pub use side::{Excluded, STANDARD_INPUT, Selection, Side};
pub use unread::{Changed, Concern, Unread};
pub use walk::{Found, is_manifest};

use super::entries::Printed;
use super::{Id, Kind, Manifest, Objects, Place};
use crate::model::Document;

const LARGEST_FILE: u64 = 64 << 20;
/// With room for this much, most files take one read.
const USUAL_FILE: usize = 8 << 10;

/// What one of `--filename` and `--base` holds.
#[derive(Default)]
pub struct Tree {
    pub objects: Objects,
    pub unread: Vec<Unread>,
    pub printed: Printed,
}

impl Tree {
    /// Puts the objects of `kinds` that name no namespace into this one.
    pub fn default_namespace(&mut self, kinds: &[Kind], namespace: &str) -> Result<(), String> {
        let is_homeless = |id: &Id, _: &mut Arc<Manifest>| id.namespace.is_empty() && kinds.contains(&id.kind);
        let homeless: Vec<_> = self.objects.0.extract_if(.., is_homeless).collect();
        for (id, manifest) in homeless {
            let json = manifest.decode(&id, |json| {
                let mut object: Document = serde_json::from_str(json)?;
                object.set(&["metadata", "namespace"], &namespace.into())?;
                serde_json::to_string(&object)
            })?;
            self.insert(Id { namespace: namespace.into(), ..id }, Manifest { json, ..Arc::unwrap_or_clone(manifest) })?;
        }
        Ok(())
    }

    /// Argo CD's objects only take part in conflicts, so any one of two will do.
    fn insert(&mut self, id: Id, manifest: Manifest) -> Result<(), String> {
        let may_differ = matches!(id.kind, Kind::Project | Kind::Application);
        match self.objects.0.entry(id) {
            Entry::Vacant(free) => drop(free.insert(manifest.into())),
            Entry::Occupied(mut first) if first.get().is_background && !manifest.is_background => {
                drop(first.insert(manifest.into()))
            }
            Entry::Occupied(first) if manifest.is_background && !first.get().is_background => {}
            Entry::Occupied(first) if may_differ || first.get().json == manifest.json => {}
            Entry::Occupied(first) => {
                let [one, other] = [first.get(), &manifest].map(|it| it.place.as_ref().map(Place::to_string));
                return Err(format!(
                    "{}: the {} differs from the one at {}: keep only one, name the folder of one cluster, or plan each cluster's with --each",
                    other.unwrap_or_default(),
                    first.key(),
                    one.unwrap_or_default()
                ));
            }
        }
        Ok(())
    }
}

pub fn read_file(path: &Path) -> io::Result<String> {
    std::fs::File::open(path).and_then(read_text)
}

/// UTF-8, or UTF-16 with a byte order mark, as in kubectl.
fn read_text(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(USUAL_FILE);
    source.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", LARGEST_FILE >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
