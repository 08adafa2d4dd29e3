//! Files that were passed over. An object that one of them may hold does not count as deleted.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::recognise::mentioned;
use crate::go_yaml::is_forbidden;
use crate::model::fingerprint;
use crate::plugin::{Id, Kind, Manifest, Place};

pub struct Unread {
    pub place: Place,
    pub cause: String,
    /// The kinds that it seems to hold. All of them if it is encrypted, or has a character that no YAML has.
    kinds: Vec<Kind>,
    content: u64,
}

impl Unread {
    pub fn new(place: Place, cause: String, text: &str) -> Self {
        let is_encrypted = ["$ANSIBLE_VAULT", "data: ENC["].iter().any(|sign| text.starts_with(sign))
            || [r#""data":"ENC["#, r#""data": "ENC["#].iter().any(|sign| text.contains(sign));
        let kinds = if is_encrypted || text.contains(is_forbidden) { Kind::OURS.into() } else { mentioned(text) };
        Self { content: fingerprint((text, &place.file.within)), place, cause, kinds }
    }

    pub fn that_may_hold_anything(mut self) -> Self {
        self.kinds.extend(Kind::OURS);
        self
    }

    pub fn may_hold_any(&self, kinds: &[Kind]) -> bool {
        kinds.iter().any(|kind| self.kinds.contains(kind))
    }
}

/// The files that the base does not have unchanged.
pub struct NewlyUnread<'a> {
    by_path: HashMap<&'a Path, &'a Unread>,
    /// The first for each kind that it seems to hold.
    by_kind: HashMap<Kind, &'a Unread>,
}

impl<'a> NewlyUnread<'a> {
    pub fn among(files: &'a [Unread], base: &[Unread]) -> Self {
        let known: HashSet<_> = base.iter().map(|file| file.content).collect();
        let new = files.iter().rev().filter(|file| !known.contains(&file.content));
        Self {
            by_path: new.clone().map(|file| (&*file.place.file.within, file)).collect(),
            by_kind: new.flat_map(|file| file.kinds.iter().map(move |kind| (*kind, file))).collect(),
        }
    }

    pub fn seeming_to_hold(&self, kind: Kind) -> Option<&'a Unread> {
        self.by_kind.get(&kind).copied()
    }

    /// One that may hold an object that is missing from its tree.
    pub fn may_hold(&self, id: &Id, missing: &Manifest) -> Option<&'a Unread> {
        let held_it = missing.place.as_ref().and_then(|place| self.by_path.get(&*place.file.within));
        held_it.or(self.by_kind.get(&id.kind)).copied()
    }
}
