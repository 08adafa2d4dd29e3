//! A loss of access, as the planner names it and the guard judges it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::access::ownership::Principal;

/// In the order in which they are judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum LossKind {
    Revocation,
    /// An entry that works is deleted, since it cannot be edited into what its mapping now says.
    Replacement,
    /// An admin is edited into something less.
    Demotion,
    /// An admin's line is removed in a move, before any entry is known to let an admin in.
    Retirement,
    /// An entry is deleted, since the backend is aws-auth again.
    GoingBack,
    /// An entry is deleted, since `clusterName` has changed.
    OtherCluster,
}

impl LossKind {
    /// Whether it counts towards `max`.
    pub fn is_counted(self) -> bool {
        matches!(self, Self::Revocation | Self::Replacement)
    }

    /// Whether the principal keeps its rights, in another place.
    pub fn is_of_a_move(self) -> bool {
        matches!(self, Self::Retirement | Self::GoingBack | Self::OtherCluster)
    }

    /// Whether it could lock everyone out, for a reason that we cannot see.
    pub fn is_always_held(self) -> bool {
        matches!(self, Self::GoingBack | Self::OtherCluster)
    }
}

pub type LossId = (LossKind, Principal);
pub type Losses = BTreeMap<LossId, Loss>;

#[derive(Clone, Debug)]
pub struct Loss {
    pub arn: Rc<str>,
    /// The ARN or the cluster that the entry is to be made for instead. A confirmation is for that one only.
    pub target: Option<String>,
    pub from_chart: bool,
    /// The principal is an admin with no expiry, and would be none afterwards.
    pub ends_an_admin: bool,
    /// It has been let through, or is one that is never held.
    pub passes: bool,
}

/// The losses that the guard lets through.
#[derive(Clone, Copy)]
pub enum Cleared<'a> {
    All,
    Only(&'a BTreeSet<LossId>),
}

impl Cleared<'_> {
    pub fn includes(self, loss: &LossId) -> bool {
        match self {
            Self::All => true,
            Self::Only(losses) => losses.contains(loss),
        }
    }
}
