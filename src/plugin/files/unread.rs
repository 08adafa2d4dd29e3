//! Inputs that were not evaluated. An object that one of them may hold does not count as deleted.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use strum::VariantArray;

use super::recognise::mentioned;
use crate::go_yaml::is_forbidden;
use crate::model::sha256;
use crate::plugin::{Id, Kind, Manifest, Place};

/// What it means for a plan if the input has changed. The worst comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    /// It is not applied.
    Unused,
    /// It was evaluated, and only a change of where it is fetched from cannot be judged.
    Origin,
    /// It holds no object, and that is no surprise.
    Data,
    /// Nothing in it seems to bear on access.
    Unrelated,
    /// We cannot see what it makes, as with someone else's chart.
    Unjudged,
    /// It may well bear on access.
    Access,
    /// It is an error.
    Mistake,
}

pub struct Unread {
    pub place: Place,
    /// With what to do about it.
    pub cause: String,
    pub concern: Concern,
    /// The kinds that it seems to hold.
    kinds: Vec<Kind>,
    /// Of its name, and of all that it may read.
    digest: String,
}

impl Unread {
    /// `content` stands for all that it may read.
    pub fn of_input(place: Place, concern: Concern, cause: &str, content: &str) -> Self {
        let digest = sha256(format!("{:?}{}{content}", place.file.within, place.file.context).as_bytes());
        Self { place, cause: cause.into(), concern, kinds: Vec::new(), digest }
    }

    /// It concerns access if its text seems to, whatever `concern` says.
    pub fn of_text(place: Place, concern: Concern, cause: &str, text: &str) -> Self {
        if is_encrypted(text) && mentioned(text).is_empty() {
            let cause = "it is encrypted: pipe in its plain text, or leave it out with --exclude";
            return Self::of_input(place, concern.max(Concern::Access), cause, text).that_may_hold_anything();
        }
        let kinds = mentioned(text);
        let concern = if kinds.is_empty() { concern } else { concern.max(Concern::Access) };
        let unread = Self::of_input(place, concern, cause, text).that_may_hold(kinds);
        if text.contains(is_forbidden) { unread.that_may_hold_anything() } else { unread }
    }

    pub fn that_may_hold(mut self, kinds: Vec<Kind>) -> Self {
        let of_rbac = kinds.iter().any(|kind| kind.is_rbac()).then_some(Kind::RBAC);
        self.kinds.extend(kinds.into_iter().chain(of_rbac.into_iter().flatten()));
        self
    }

    pub fn that_may_hold_anything(self) -> Self {
        self.that_may_hold(Kind::VARIANTS.into())
    }

    pub fn words(&self) -> String {
        format!("{}: {}", self.place, self.cause)
    }
}

/// As a whole, by Ansible Vault, sops or git-crypt.
fn is_encrypted(text: &str) -> bool {
    ["$ANSIBLE_VAULT", "data: ENC[", "\0GITCRYPT"].iter().any(|sign| text.starts_with(sign))
        || [r#""data":"ENC["#, r#""data": "ENC["#].iter().any(|sign| text.contains(sign))
}

/// The inputs of one side that the other does not have unchanged.
pub struct Changed<'a> {
    pub all: Vec<&'a Unread>,
    by_path: HashMap<&'a Path, &'a Unread>,
    /// The first for each kind that it seems to hold.
    by_kind: HashMap<Kind, &'a Unread>,
}

impl<'a> Changed<'a> {
    pub fn among(own: &'a [Unread], others: &[Unread]) -> Self {
        let known: HashSet<_> = others.iter().map(|input| &input.digest).collect();
        let all: Vec<_> = own.iter().filter(|input| !known.contains(&input.digest)).collect();
        let may_hide = all
            .iter()
            .copied()
            .rev()
            .filter(|input| ![Concern::Unused, Concern::Origin, Concern::Unjudged].contains(&input.concern));
        // What is rendered in part hides only the kinds that it names.
        let whole = may_hide.clone().filter(|input| !input.place.file.is_rendered);
        Self {
            by_path: whole.map(|input| (&*input.place.file.within, input)).collect(),
            by_kind: may_hide.flat_map(|input| input.kinds.iter().map(move |kind| (*kind, input))).collect(),
            all,
        }
    }

    /// One that may hold an object that is missing from its tree.
    pub fn may_hold(&self, id: &Id, missing: &Manifest) -> Option<&'a Unread> {
        let held_it = missing.place.as_ref().and_then(|place| self.by_path.get(&*place.file.within));
        held_it.or(self.by_kind.get(&id.kind)).copied()
    }
}
