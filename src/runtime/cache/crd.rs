//! Tells a deleted object from one that went with its CRD, by reading the CRD's own metadata.

use std::time::Duration;

use crate::model::{CRD, Crd, Meta, Note, Reason, Resource};
use crate::runtime::client::{Api, Error};

/// How often a CRD that cannot be read is asked for again.
pub const RECHECK: Duration = Duration::from_secs(3);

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
    Ok(Meta::of(&api.get(&CRD.collection(""), &resource.name()).await?)?)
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
