//! Reads a CRD's own metadata, to tell a deleted object from a deleted or recreated CRD.

use super::object::Meta;
use crate::runtime::client::{Api, Error, Resource};

const CRD: Resource =
    Resource::new("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions");

pub async fn read(api: &Api, resource: &Resource) -> Result<Meta, Error> {
    Meta::bare(&api.get(&CRD.collection(""), &resource.name()).await?)
}

/// The UID of the CRD, if it exists and is not being deleted. An output whose input is gone may
/// be removed only when this is the UID recorded with it.
pub async fn live_uid(api: &Api, resource: &Resource) -> Result<Option<String>, Error> {
    match read(api, resource).await {
        Ok(crd) => Ok((!crd.is_deleting()).then_some(crd.uid)),
        Err(error) if error.code() == Some(404) => Ok(None),
        Err(error) => Err(error),
    }
}
