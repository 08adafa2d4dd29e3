//! Tells a deleted object from one that went with its CRD, by reading the CRD's own metadata.

use std::time::Duration;

use super::object::Meta;
use crate::reason::{Note, Reason};
use crate::runtime::client::{Api, Error, Resource};

pub const CRD: Resource =
    Resource::new("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions");
/// On an output: the UID of the CRD that its input was read under.
pub const UID_LABEL: &str = "gitops-runtime.io/crd-uid";
/// How often a CRD that cannot be read is asked for again.
pub const RECHECK: Duration = Duration::from_secs(3);

/// The CRD that a cache's objects were read under. Both fields are empty until it has been read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Crd {
    pub uid: String,
    pub created: String,
}

impl Crd {
    pub fn of(meta: &Meta) -> Self {
        Self { uid: meta.uid.clone(), created: meta.creation_timestamp.clone() }
    }

    /// The value of [`UID_LABEL`] for an output that is written now.
    pub fn label(&self) -> Option<&str> {
        Some(self.uid.as_str()).filter(|uid| !uid.is_empty())
    }

    /// Whether the output's input is, or was, an object of this CRD and not of an earlier one.
    pub fn covers(&self, output: &Meta) -> bool {
        output.label(UID_LABEL).map_or(self.created <= output.creation_timestamp, |uid| uid == self.uid)
    }
}

/// What the server says now of the CRD that a cache was read under.
pub enum Check {
    /// An object that the cache lacks was really deleted.
    Live,
    /// It is being deleted, is gone, or has been replaced.
    NotLive,
    /// Ask again after the pause. There is a note if someone has to act.
    Unknown { note: Option<Note>, pause: Duration },
}

pub async fn read(api: &Api, resource: &Resource) -> Result<Meta, Error> {
    Meta::of(&api.get(&CRD.collection(""), &resource.name()).await?)
}

pub async fn check(api: &Api, resource: &Resource, known: &Crd) -> Check {
    match read(api, resource).await {
        // The watch is about to learn it too, and to list again.
        Ok(_) if known.label().is_none() => Check::Unknown { note: None, pause: RECHECK },
        Ok(crd) if crd.uid == known.uid && !crd.is_deleting() => Check::Live,
        Ok(_) | Err(Error::Status { code: 404, .. }) => Check::NotLive,
        Err(error) => {
            let note = error.refusal().map(|_| unreadable(resource, &error));
            Check::Unknown { note, pause: RECHECK.max(error.retry_after()) }
        }
    }
}

fn unreadable(resource: &Resource, error: &Error) -> Note {
    let message = format!(
        "deleting a {} takes no effect until the operator may get the CRD {}, since it must rule out that the CRD \
         itself was deleted. Grant it that right: {error}",
        resource.kind,
        resource.name()
    );
    Note::new(Reason::CRDUnreadable, message)
}
