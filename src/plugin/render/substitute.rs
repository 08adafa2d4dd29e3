//! Flux's substitution of `${NAME}`, after a build.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::plugin::files::{objects_in, parts};

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// An escaped dollar, or a variable with any default. Flux has further forms, which stay as they are.
static VARIABLE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\$\$|\$\{([_[:alpha:]][_[:alnum:]]*)(?:(:=|:-|=)([^${}]*))?\}").ok());

#[derive(Default)]
pub struct Variables {
    pub known: HashMap<String, String>,
    /// A ConfigMap or a Secret that we cannot see may have others, so those stay as they are too.
    pub has_unknown: bool,
}

impl Variables {
    pub fn applied_to(&self, manifests: &str) -> String {
        let Some(variable) = &*VARIABLE else { return manifests.into() };
        let document = |text| {
            if is_switched_off(text) { text.into() } else { variable.replace_all(text, |it: &Captures| self.value(it)) }
        };
        parts(manifests).iter().map(|part| document(part.text)).collect::<Vec<_>>().join("---\n")
    }

    fn value(&self, found: &Captures) -> String {
        let Some(name) = found.get(1) else { return "$".into() };
        let default = found.get(3).map_or("", |default| default.as_str());
        match self.known.get(name.as_str()) {
            Some(value) if value.is_empty() => default.into(),
            Some(value) => value.replace('\n', ""),
            None if self.has_unknown => found[0].into(),
            None => default.into(),
        }
    }
}

fn is_switched_off(document: &str) -> bool {
    let objects = objects_in(document, |text| text.contains(SWITCH));
    objects
        .iter()
        .any(|object| ["labels", "annotations"].iter().any(|marks| object["metadata"][marks][SWITCH] == "disabled"))
}
