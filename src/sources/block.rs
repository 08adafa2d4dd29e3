//! The deny windows with which we stop every sync in a project.
//!
//! Each is known by a marker among its `applications`, which no Application can have as its name. An older
//! AppProject CRD would drop a `description`.

use serde::Serialize;
use serde_json::{Value, json};

use super::field_paths::is_zero;

pub const MARKER_PREFIX: &str = "gitops-runtime.io/";
const SCHEDULE: &str = "* * * * *";
const DURATION: &str = "24h";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Block {
    /// For `spec.suspend`.
    Suspended,
    /// In place of a restriction that Argo CD cannot store, and that has no wider form.
    RestrictionDropped,
    /// The source is gone, and Applications still use its project.
    SourceDeleted,
    /// The source is refused, and the project that it left reaches a namespace that is protected now.
    ProtectedNamespace,
}

/// What a project has of one block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub enum Presence {
    #[default]
    Absent,
    InForce,
    /// Someone has edited it so that it may let a sync through.
    Weakened,
}

impl Block {
    pub const ALL: [Self; 4] =
        [Self::Suspended, Self::RestrictionDropped, Self::SourceDeleted, Self::ProtectedNamespace];

    /// With the version of this format.
    fn marker(self) -> &'static str {
        match self {
            Self::Suspended => "gitops-runtime.io/v1/suspended",
            Self::RestrictionDropped => "gitops-runtime.io/v1/restriction-dropped",
            Self::SourceDeleted => "gitops-runtime.io/v1/source-deleted",
            Self::ProtectedNamespace => "gitops-runtime.io/v1/protected-namespace",
        }
    }

    /// Without `manualSync`, it stops manual syncs too.
    pub fn window(self) -> Value {
        json!({"kind": "deny", "schedule": SCHEDULE, "duration": DURATION, "applications": ["*", self.marker()]})
    }

    pub fn marks(self, window: &Value) -> bool {
        applications(window).any(|name| name == self.marker())
    }

    pub fn presence(self, windows: &[Value]) -> Presence {
        match windows.iter().find(|window| self.marks(window)) {
            None => Presence::Absent,
            Some(window) if stops_everything(window) => Presence::InForce,
            Some(_) => Presence::Weakened,
        }
    }
}

impl Presence {
    pub fn wanted(is_on: bool) -> Self {
        if is_on { Self::InForce } else { Self::Absent }
    }
}

/// Whether the window is ours, in this release's format or another's.
pub fn is_marked(window: &Value) -> bool {
    applications(window).any(|name| name.starts_with(MARKER_PREFIX))
}

fn applications(window: &Value) -> impl Iterator<Item = &str> {
    window["applications"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn stops_everything(window: &Value) -> bool {
    window["kind"] == "deny"
        && window["schedule"] == SCHEDULE
        && window["duration"] == DURATION
        && applications(window).any(|name| name == "*")
        && ["manualSync", "syncOverrun", "andOperator"].iter().all(|exception| is_zero(&window[exception]))
}
