//! Files that were passed over. An object that one of them may hold does not count as deleted.

use super::recognise::mentioned;
use crate::go_yaml::is_forbidden;
use crate::model::names::fingerprint;
use crate::plugin::kind::Kind;
use crate::plugin::objects::{Id, Manifest, Place};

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

    pub fn that_may_hold_anything(self) -> Self {
        Self { kinds: Kind::OURS.into(), ..self }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.content == other.content
    }

    /// Whether it may hold an object that is missing from its tree.
    pub fn may_hold(&self, id: &Id, missing: &Manifest) -> bool {
        let held_it = missing.place.as_ref().is_some_and(|place| place.file.within == self.place.file.within);
        held_it || self.kinds.contains(&id.kind)
    }
}
