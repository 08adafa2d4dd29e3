//! The objects that rendering needs: those that name other inputs, and the sources and values that those refer to.

use std::collections::HashMap;

use base64::prelude::*;
use serde_json::Value;

use super::{items, text};
use crate::plugin::files::objects_in;

const FLUX: &str = "toolkit.fluxcd.io/";
const ARGO_CD: &str = "argoproj.io/";

/// By kind, namespace and name.
#[derive(Default)]
pub struct Catalog(HashMap<[String; 3], Value>);

/// A quick look, for a text that need not parse.
pub fn may_name_inputs(text: &str) -> bool {
    text.contains("kustomize.toolkit.fluxcd.io/") || (text.contains(ARGO_CD) && text.contains("repoURL"))
}

impl Catalog {
    /// Gives the objects that name other inputs. `namespace` is for those that have none.
    pub fn add(&mut self, manifests: &str, namespace: Option<&str>) -> Vec<Value> {
        let is_of_interest = |part: &str| [FLUX, ARGO_CD, "ConfigMap", "Secret"].iter().any(|sign| part.contains(sign));
        let mut inputs = Vec::new();
        for mut object in objects_in(manifests, is_of_interest).into_iter().flat_map(unlisted) {
            if let (Some(namespace), Some(metadata)) =
                (namespace, object.get_mut("metadata").and_then(Value::as_object_mut))
            {
                metadata.entry("namespace").or_insert(namespace.into());
            }
            let key = [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
                .map(|it| text(it).to_owned());
            let version = text(&object["apiVersion"]);
            match key[0].as_str() {
                "Kustomization" | "HelmRelease" if version.contains(FLUX) => inputs.push(object),
                "Application" | "ApplicationSet" if version.starts_with(ARGO_CD) => inputs.push(object),
                "ConfigMap" | "Secret" | "GitRepository" | "OCIRepository" | "HelmChart" => {
                    drop(self.0.insert(key, object))
                }
                _ => {}
            }
        }
        inputs
    }

    /// `reference` has `kind`, `name` and perhaps `namespace`, and stands in `owner`.
    pub fn get(&self, reference: &Value, owner: &Value) -> Option<&Value> {
        let namespace = reference["namespace"].as_str().unwrap_or(text(&owner["metadata"]["namespace"]));
        let within = |namespace: &str| {
            self.0.get(&[text(&reference["kind"]), namespace, text(&reference["name"])].map(String::from))
        };
        within(namespace).or_else(|| within(""))
    }

    /// The keys of a ConfigMap or a Secret. None if it is not among the files, or is encrypted.
    pub fn data(&self, reference: &Value, owner: &Value) -> Option<HashMap<String, String>> {
        let object = self.get(reference, owner).filter(|object| object.get("sops").is_none())?;
        let fields = |name: &str| object[name].as_object().into_iter().flatten();
        let decoded = |(key, value): (&String, &Value)| match object["kind"] == "Secret" {
            true => Some((key.clone(), String::from_utf8(BASE64_STANDARD.decode(text(value)).ok()?).ok()?)),
            false => Some((key.clone(), value.as_str()?.into())),
        };
        let plain = fields("stringData").map(|(key, value)| Some((key.clone(), value.as_str()?.into())));
        fields("data").map(decoded).chain(plain).collect()
    }
}

fn unlisted(object: Value) -> Vec<Value> {
    if object["items"].is_array() { items(&object["items"]).to_vec() } else { vec![object] }
}
