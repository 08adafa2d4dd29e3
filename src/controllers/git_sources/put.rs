//! A write to a project or an Application, which touches only the fields that are ours.

use serde_json::{Value, json};

use super::api::SOURCE;
use crate::runtime::json::Document;

/// An object to create, or the fields to set on the one that is there. A null field is removed.
#[derive(Hash)]
pub struct Put {
    pub name: String,
    pub labels: Value,
    pub annotations: Value,
    pub spec: Value,
}

impl Put {
    /// Sets our fields on a stored object, and leaves all others.
    pub fn apply_to(&self, stored: &mut Document) -> serde_json::Result<()> {
        stored.set(&["metadata", "name"], &json!(self.name))?;
        stored.set_each(&["metadata", "labels"], &self.labels)?;
        stored.set_each(&["metadata", "annotations"], &self.annotations)?;
        stored.set_each(&["spec"], &self.spec)?;
        // Codefresh's operator may have left one, and deleting the source would then cascade.
        let Some(mut owners) = stored.get::<Vec<Value>>(&["metadata", "ownerReferences"]) else { return Ok(()) };
        owners.retain(|owner| owner["kind"] != SOURCE.kind);
        stored.set(&["metadata", "ownerReferences"], &owners.into())
    }
}
