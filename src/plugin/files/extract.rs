//! Takes the objects of interest out of one file's documents.

use std::sync::Arc;

use serde_json::json;

use super::documents::Lines;
use super::json::{check_keys, from_yaml};
use super::recognise::Header;
use crate::access::aws_auth::{NAME, NAMESPACE};
use crate::access::ownership::KEEP_LINES;
use crate::go_yaml::{Mistake, Value};
use crate::plugin::schema::{Schemas, Severity};
use crate::plugin::{File, Id, Invalid, Kind, Manifest, Place, deployment, rights};

/// One part of a file. Offsets count from its start.
pub struct Extractor<'a> {
    pub schemas: &'a Schemas,
    pub file: &'a Arc<File>,
    pub lines: &'a Lines,
    pub start: usize,
    /// The kinds that its text seems to hold.
    pub mentioned: &'a dyn Fn() -> &'a [Kind],
}

impl Extractor<'_> {
    pub fn place(&self, offset: usize) -> Place {
        Place { file: self.file.clone(), line: self.lines.at(self.start + offset) }
    }

    /// As in kubectl, whatever has `items` is a list. `list` is the header of the one around `value`.
    pub fn extract(&self, value: &Value, list: Header, found: &mut Vec<(Id, Manifest)>) -> Result<(), Mistake> {
        let offset = value.offset().unwrap_or_default();
        let header = Header::of(value, list);
        // The keys of one object may have overridden those of another, which is ours.
        if let Err(mistake) = check_keys(value.fields())
            && !(self.mentioned)().is_empty()
        {
            return Err(mistake);
        }
        match (value, value.field("items").map(|items| &items.value)) {
            (_, Some(Value::List(items))) => items.iter().try_for_each(|item| self.extract(item, header, found))?,
            (_, Some(Value::Map(_) | Value::Text(_))) if !(self.mentioned)().is_empty() => {
                return Err(Mistake::fatal(offset, "items must be a list: check the dashes"));
            }
            (Value::List(items), _) => return refuse_bare_list(items),
            _ => {}
        }
        if let Some(kind) = header.recognise(value).map_err(|cause| Mistake::fatal(offset, cause))? {
            found.extend(self.object(kind, value, offset)?);
        }
        Ok(())
    }

    fn object(&self, kind: Kind, value: &Value, offset: usize) -> Result<Option<(Id, Manifest)>, Mistake> {
        let is_others = matches!(kind, Kind::AccessEntry | Kind::Project | Kind::Application | Kind::Deployment);
        if value.field("sops").is_some() && (!is_others || kind == Kind::AccessEntry) {
            return Err(Mistake::fatal(offset, "it is encrypted"));
        }
        let mut object = match from_yaml(value) {
            Err(_) if is_others && !(self.mentioned)().contains(&kind) => return Ok(None),
            result => result?,
        };
        let id = identify(kind, &object, self.file.namespace.as_deref());
        let invalid = self.validate(kind, value, offset, id.is_some())?.or_else(|| {
            let message = rights::flaw(kind, &object)?;
            Some(Box::new(Invalid { place: self.place(offset), message, has_only_unknown_fields: false }))
        });
        let Some(id) = id else { return Ok(None) };
        if kind == Kind::Deployment && deployment::operator_container(&object).is_none() {
            return Ok(None);
        }
        let is_background = (kind.is_rbac() || kind == Kind::AwsAuth) && was_saved(&object["metadata"]);
        let json = declared(&id, &mut object).to_string();
        Ok(Some((id, Manifest { json, place: Some(self.place(offset)), invalid, is_background })))
    }

    /// A broken role or binding is only refused, so that one which a repository has always had stops no plan.
    fn validate(
        &self,
        kind: Kind,
        value: &Value,
        offset: usize,
        has_name: bool,
    ) -> Result<Option<Box<Invalid>>, Mistake> {
        let Some(violation) = self.schemas.check(kind, value, offset) else { return Ok(None) };
        if violation.severity == Severity::Unreadable && !(kind.is_rbac() && has_name) {
            let cause = format!("the {} cannot be read: {}", kind.name(), violation.message);
            return Err(Mistake::fatal(violation.offset, cause));
        }
        Ok(Some(Box::new(Invalid {
            place: self.place(violation.offset),
            message: violation.message,
            has_only_unknown_fields: violation.severity == Severity::UnknownField,
        })))
    }
}

/// Whether it has what only the API server or the operator writes.
fn was_saved(metadata: &serde_json::Value) -> bool {
    let mut annotations = metadata["annotations"].as_object().into_iter().flat_map(|annotations| annotations.keys());
    let is_the_operators = |key: &String| key.starts_with("gitops-runtime.io/") && key != KEEP_LINES;
    ["uid", "resourceVersion"].iter().any(|field| metadata.get(field).is_some())
        || (metadata["name"] == NAME && annotations.any(is_the_operators))
}

fn refuse_bare_list(items: &[Value]) -> Result<(), Mistake> {
    let is_ours = |item: &&Value| {
        let header = Header::of(item, Header::default());
        item.field("metadata").is_some()
            && header.recognise(item).is_ok_and(|kind| kind.is_some_and(|it| it.is_input() || it.is_rbac()))
    };
    let cause = "kubectl reads no bare list: put --- between the objects, or make them the items of a List";
    items.iter().find(is_ours).map_or(Ok(()), |item| Err(Mistake::fatal(item.offset().unwrap_or_default(), cause)))
}

/// The namespace is empty if there is neither the object's own nor a `default`.
fn identify(kind: Kind, object: &serde_json::Value, default: Option<&str>) -> Option<Id> {
    let metadata = &object["metadata"];
    let namespace = match kind {
        Kind::AwsAuth | Kind::Ledger => NAMESPACE,
        _ => metadata["namespace"].as_str().or(default).filter(|_| kind.is_namespaced()).unwrap_or_default(),
    };
    Some(Id::new(kind, namespace, metadata["name"].as_str()?))
}

/// Without the status and the metadata that the server sets, which a file saved from a cluster has.
fn declared(id: &Id, object: &mut serde_json::Value) -> serde_json::Value {
    let mut kept = json!({"metadata": {"name": id.name, "namespace": id.namespace}});
    for field in ["labels", "annotations"] {
        let marks = object["metadata"].get(field).and_then(|marks| marks.as_object()).into_iter().flatten();
        kept["metadata"][field] = marks.filter_map(|(key, text)| Some((key.as_str(), text.as_str()?))).collect();
    }
    for field in ["spec", "data", "binaryData", "immutable", "rules", "aggregationRule", "subjects", "roleRef"] {
        if let Some(value) = object.get_mut(field) {
            kept[field] = value.take();
        }
    }
    kept
}
