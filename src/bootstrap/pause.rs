//! Cluster API's pause, which both of our kinds honour.

use super::objects::Cluster;
use crate::model::{Meta, Note, Object, Reason};

const ANNOTATION: &str = "cluster.x-k8s.io/paused";

pub fn applies(object: &Meta, cluster: Option<&Object<Cluster>>) -> bool {
    object.annotation(ANNOTATION).is_some() || cluster.is_some_and(|cluster| cluster.body.is_paused())
}

pub fn note() -> Note {
    Note::new(Reason::Paused, "the Cluster or this object is paused")
}

pub fn condition(is_paused: bool) -> (&'static str, bool, Note) {
    ("Paused", is_paused, if is_paused { note() } else { Note::new(Reason::NotPaused, "") })
}
