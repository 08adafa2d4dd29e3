//! Checks an object against its CRD, as the API server does before the operator ever sees it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use regex::Regex;
use serde_json::json;

use super::Kind;
use crate::crds;
use crate::go_yaml::{Field, Value};
use crate::model::{LONGEST_NAME, is_dns_subdomain};

type Schema = serde_json::Value;

/// Go's `date-time`, for a time in lower case.
const DATE_TIME: &str = r"^\d{4}-\d\d-\d\dt([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)$";
const LABEL_VALUE: &str = "^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$";
const NOT_A_KEY: &str = "must be at most 63 letters, digits and -_. after an optional domain and slash";

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A field is missing, or has the wrong type.
    Unreadable,
    Refused,
    UnknownField,
}

#[derive(Debug)]
pub struct Violation {
    pub severity: Severity,
    pub offset: usize,
    /// It quotes no value, since a Vendor has private ones.
    pub message: String,
}

pub struct Schemas {
    by_kind: BTreeMap<Kind, Schema>,
    patterns: RefCell<HashMap<String, Option<Regex>>>,
}

impl Schemas {
    pub fn new() -> Self {
        let crds: Vec<_> = crds::all().into_iter().flat_map(|(_, crds)| crds).collect();
        let of_crd = |kind: Kind| {
            let crd = crds.iter().find(|crd| crd.spec.names.kind == kind.name())?;
            let schema = json!(crd.spec.versions.first()?.schema.as_ref()?.open_api_v3_schema);
            Some((kind, with_envelope(json!({"spec": schema["properties"]["spec"]}), &["metadata", "spec"])))
        };
        let mut by_kind: BTreeMap<_, _> = Kind::OURS.into_iter().filter_map(of_crd).collect();
        let config_map = json!({"data": texts(), "binaryData": texts(), "immutable": {"type": "boolean"}});
        by_kind.insert(Kind::AwsAuth, with_envelope(config_map, &["metadata"]));
        by_kind.extend(Kind::RBAC.map(|kind| (kind, rbac_schema(kind))));
        Self { by_kind, patterns: RefCell::default() }
    }

    /// The worst violation. `offset` is where the object starts.
    pub fn check(&self, kind: Kind, object: &Value, offset: usize) -> Option<Violation> {
        let mut check = Check { schemas: self, path: String::new(), worst: None };
        check.value(self.by_kind.get(&kind)?, object, offset);
        check.worst
    }

    fn matches(&self, pattern: &str, text: &str) -> bool {
        let mut patterns = self.patterns.borrow_mut();
        let regex = patterns.entry(pattern.into()).or_insert_with(|| Regex::new(pattern).ok());
        regex.as_ref().is_none_or(|regex| regex.is_match(text))
    }

    /// The key of a label.
    fn is_qualified_name(&self, text: &str) -> bool {
        let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
        prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && self.matches(LABEL_VALUE, name)
    }

    fn is_date_time(&self, text: &str) -> bool {
        let has_date = text.get(..10).is_some_and(|date| date.parse::<jiff::civil::Date>().is_ok());
        has_date && self.matches(DATE_TIME, &text.to_lowercase())
    }
}

fn texts() -> Schema {
    json!({"type": "object", "additionalProperties": {"type": "string"}})
}

fn rbac_schema(kind: Kind) -> Schema {
    let text = json!({"type": "string"});
    let list = |items: &Schema| json!({"type": "array", "items": items});
    let object = |properties: Schema| json!({"type": "object", "properties": properties});
    let words = list(&text);
    let rule = object(json!({
        "verbs": words, "apiGroups": words, "resources": words, "resourceNames": words, "nonResourceURLs": words,
    }));
    let expression = object(json!({"key": text, "operator": text, "values": words}));
    let selector = object(json!({"matchLabels": texts(), "matchExpressions": list(&expression)}));
    let subject = object(json!({"apiGroup": text, "kind": text, "name": text, "namespace": text}));
    let fields = match kind {
        Kind::Role => json!({"rules": list(&rule)}),
        Kind::ClusterRole => {
            json!({"rules": list(&rule), "aggregationRule": object(json!({"clusterRoleSelectors": list(&selector)}))})
        }
        _ => {
            json!({"subjects": list(&subject), "roleRef": object(json!({"apiGroup": text, "kind": text, "name": text}))})
        }
    };
    let mut schema = with_envelope(fields, &["metadata"]);
    schema["properties"]["apiVersion"] = json!({"type": "string", "enum": [kind.resource().api_version()]});
    schema["properties"]["metadata"]["properties"]["name"] = json!({"type": "string", "pattern": "^[^/%]+$"});
    schema
}

/// Adds the fields that every kind has. Whatever the server sets is ignored.
fn with_envelope(mut fields: Schema, required: &[&str]) -> Schema {
    let mut metadata = json!({
        "name": {"type": "string", "format": "name"},
        "namespace": {"type": "string"},
        "labels": {
            "type": "object",
            "propertyNames": {"format": "label"},
            "additionalProperties": {"type": "string", "pattern": LABEL_VALUE},
        },
        "annotations": {
            "type": "object",
            "propertyNames": {"format": "annotation"},
            "additionalProperties": {"type": "string"},
            "maxBytes": 256 << 10,
        },
    });
    let unread = "generateName selfLink uid resourceVersion generation creationTimestamp deletionTimestamp \
                  deletionGracePeriodSeconds ownerReferences finalizers managedFields";
    unread.split(' ').for_each(|name| metadata[name] = json!({}));
    fields["metadata"] = json!({"type": "object", "required": ["name"], "properties": metadata});
    ["apiVersion", "kind", "status"].into_iter().for_each(|name| fields[name] = json!({}));
    json!({"type": "object", "required": required, "properties": fields})
}

struct Check<'a> {
    schemas: &'a Schemas,
    path: String,
    worst: Option<Violation>,
}

impl Check<'_> {
    fn report(&mut self, severity: Severity, offset: usize, problem: &str) {
        if self.worst.as_ref().is_none_or(|worst| severity < worst.severity) {
            let subject = self.path.strip_prefix('.').unwrap_or("it");
            self.worst = Some(Violation { severity, offset, message: format!("{subject} {problem}") });
        }
    }

    fn within(&mut self, step: &str, check: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        self.path += step;
        check(self);
        self.path.truncate(length);
    }

    fn value(&mut self, schema: &Schema, value: &Value, offset: usize) {
        match (schema["type"].as_str(), value) {
            (Some("object"), Value::Map(fields)) => self.fields(schema, fields, offset),
            (Some("array"), Value::List(items)) => self.items(schema, items, offset),
            (Some("string"), Value::Text(text)) => {
                if let Some(problem) = self.text_problem(schema, text) {
                    self.report(Severity::Refused, offset, &problem);
                }
            }
            (Some("boolean"), Value::Bool(_)) | (Some("integer"), Value::Integer(_)) | (None, _) => {}
            (Some(expected), _) => self.report(Severity::Unreadable, offset, wrong_type(expected, value)),
        }
    }

    /// The server drops a field that is null.
    fn fields(&mut self, schema: &Schema, fields: &[Field], offset: usize) {
        let given = || fields.iter().filter(|field| !matches!(field.value, Value::Null));
        for name in schema["required"].as_array().into_iter().flatten().filter_map(Schema::as_str) {
            if !given().any(|field| field.name() == Some(name)) {
                self.report(Severity::Unreadable, offset, &format!("has no field {name}, which it needs"));
            }
        }
        let bytes =
            || given().flat_map(|field| [field.name(), field.value.text()]).flatten().map(str::len).sum::<usize>();
        if let Some(most) = schema["maxBytes"].as_u64().filter(|most| bytes() as u64 > *most) {
            self.report(Severity::Refused, offset, &format!("may take at most {most} bytes"));
        }
        for field in given() {
            let name = field.name().unwrap_or_default();
            let offset = field.offset as usize;
            if let Some(problem) = schema.get("propertyNames").and_then(|names| self.text_problem(names, name)) {
                self.report(Severity::Refused, offset, &format!("has the key {name:?}, which {problem}"));
            }
            let known = schema["properties"].get(name).or(schema.get("additionalProperties"));
            self.within(&format!(".{name}"), |check| match known {
                Some(schema) => check.value(schema, &field.value, offset),
                None if schema["x-kubernetes-preserve-unknown-fields"] == true => {}
                None => check.report(Severity::UnknownField, offset, "is not a known field: check its spelling"),
            });
        }
    }

    fn items(&mut self, schema: &Schema, items: &[Value], offset: usize) {
        if let Some(least) = schema["minItems"].as_u64().filter(|least| (items.len() as u64) < *least) {
            self.report(Severity::Refused, offset, &format!("needs {least} or more items"));
        }
        if let Some(most) = schema["maxItems"].as_u64().filter(|most| items.len() as u64 > *most) {
            self.report(Severity::Refused, offset, &format!("may have at most {most} items"));
        }
        for (index, item) in items.iter().enumerate() {
            let offset = item.offset().unwrap_or(offset);
            self.within(&format!("[{index}]"), |check| check.value(&schema["items"], item, offset));
        }
    }

    fn text_problem(&self, schema: &Schema, text: &str) -> Option<String> {
        let length = text.chars().count() as u64;
        if let Some(most) = schema["maxLength"].as_u64().filter(|most| length > *most) {
            return Some(format!("may have at most {most} characters"));
        }
        if let Some(least) = schema["minLength"].as_u64().filter(|least| length < *least) {
            return Some(format!("needs {least} or more characters"));
        }
        if let Some(pattern) = schema["pattern"].as_str().filter(|pattern| !self.schemas.matches(pattern, text)) {
            return Some(format!("must match {pattern}"));
        }
        if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.iter().any(|it| it == text)) {
            let choices: Vec<_> = choices.iter().filter_map(Schema::as_str).collect();
            return Some(format!("must be one of {}", choices.join(", ")));
        }
        match schema["format"].as_str()? {
            "date-time" if !self.schemas.is_date_time(text) => {
                Some("must be a time with its zone, such as 2030-01-31T18:00:00Z".into())
            }
            "label" if !self.schemas.is_qualified_name(text) => Some(NOT_A_KEY.into()),
            "annotation" if !self.schemas.is_qualified_name(&text.to_lowercase()) => Some(NOT_A_KEY.into()),
            "name" if !is_dns_subdomain(text) => Some(format!(
                "may have at most {LONGEST_NAME} lower-case letters, digits, dashes and dots, \
                 and must start and end with a letter or a digit"
            )),
            _ => None,
        }
    }
}

fn wrong_type(expected: &str, found: &Value) -> &'static str {
    match (expected, found) {
        ("string", Value::Bool(_)) => "must be text, but YAML reads it as true or false: put it in quotes",
        ("string", Value::Integer(_) | Value::Float(..)) => {
            "must be text, but YAML reads it as a number: put it in quotes"
        }
        ("string", _) => "must be text",
        ("array", _) => "must be a list",
        ("object", _) => "must be a map of fields: check the indentation",
        ("boolean", _) => "must be true or false, with no quotes",
        _ => "must be a whole number",
    }
}
