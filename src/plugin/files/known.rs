//! The documents that have been read before. Most are the same on both sides of a plan.

use std::collections::HashMap;

use crate::plugin::objects::{Id, Manifest, Place};

/// A document's text may be far larger than the objects that count towards the limit on a tree.
const LONGEST_TEXT: usize = 4 << 10;

/// By a document's text, the objects in it. Only for documents that gave no cause for complaint.
#[derive(Default)]
pub struct Known(HashMap<Box<str>, Vec<Object>>);

struct Object {
    id: Id,
    json: String,
    /// From the start of the document.
    lines_before: usize,
}

impl Known {
    /// `start` is where the document stands.
    pub fn remember(&mut self, text: &str, start: &Place, found: &[(Id, Manifest)]) {
        let object = |(id, manifest): &(Id, Manifest)| {
            let lines_before = manifest.place.as_ref()?.line.checked_sub(start.line)?;
            manifest.invalid.is_none().then(|| Object { id: id.clone(), json: manifest.json.clone(), lines_before })
        };
        if text.len() <= LONGEST_TEXT && !found.is_empty() {
            self.0.extend(found.iter().map(object).collect::<Option<_>>().map(|objects| (text.into(), objects)));
        }
    }

    /// What reading the document at `start` would find. Each is given out once.
    pub fn take(&mut self, text: &str, start: &Place) -> Option<Vec<(Id, Manifest)>> {
        let placed = |Object { id, json, lines_before }| {
            let place = Place { file: start.file.clone(), line: start.line + lines_before };
            (id, Manifest { json, place: Some(place), invalid: None })
        };
        Some(self.0.remove(text)?.into_iter().map(placed).collect())
    }
}
