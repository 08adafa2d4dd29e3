//! What an accepted source is warned of.

use serde_json::{Value, json};

use super::argo::ApplicationSpec;
use super::field_paths::{self, Shapes, is_zero, listed};
use super::known_fields::{self, is_known};
use super::{Settings, SourceSpec, escapes};
use crate::model::{Note, Reason};

/// Those that both admission and status give.
pub fn of(settings: &Settings, spec: &SourceSpec) -> Vec<Note> {
    let mut warnings = escapes::of(settings, spec);
    if spec.sync_policy.as_ref().is_some_and(|policy| policy.meaning.as_str().contains("\"managedNamespaceMetadata\":"))
    {
        let message = "syncPolicy.managedNamespaceMetadata cannot sync, since the source's project allows no Namespace: label the namespace yourself";
        warnings.push(Note::new(Reason::NamespaceMetadataUnsupported, message));
    }
    warnings
}

/// For admission, which cannot ask what the installed CRDs would keep.
pub fn unknown_fields(mut spec: Value) -> Vec<Note> {
    let unknown = field_paths::take(&mut spec, &mut |shape, _| !is_known(shape));
    let (in_application, in_project): (Vec<_>, Vec<_>) =
        unknown.into_iter().partition(|field| ["source", "syncPolicy"].contains(&field.top.as_str()));
    let kinds = [
        (in_application, Reason::FieldsDropped, "it is ignored"),
        (in_project, Reason::RestrictionDropped, "the source will not be Ready"),
    ];
    let warn = |(fields, reason, outcome): (Vec<field_paths::Field>, Reason, &str)| {
        let paths = listed(fields.iter().map(|field| format!("spec.{}", field.path)));
        let version = known_fields::VERSION;
        let message =
            format!("Argo CD {version} has no field {paths}: check the spelling. If yours has none, {outcome}");
        (!fields.is_empty()).then(|| Note::new(reason, message))
    };
    kinds.into_iter().filter_map(warn).collect()
}

/// The fields of `source` and `syncPolicy` that the stored Application lacks.
pub fn dropped_fields(wanted: &ApplicationSpec, stored: &ApplicationSpec) -> Option<Note> {
    if wanted.source.json == stored.source.json && wanted.sync_policy.json == stored.sync_policy.json {
        return None;
    }
    let passed = |spec: &ApplicationSpec| json!({"source": spec.source, "syncPolicy": spec.sync_policy});
    let kept = Shapes::of(passed(stored));
    // Argo CD itself removes a field that it knows when that is false or empty. A misspelt `enabled: false` counts.
    let mut is_dropped =
        |shape: &[String], value: &Value| !kept.has(shape) && (!is_known(shape) || is_a_setting(value));
    let dropped = field_paths::take(&mut passed(wanted), &mut is_dropped);
    let paths = listed(dropped.iter().map(|field| format!("spec.{}", field.path)));
    let message =
        format!("Argo CD's Application CRD dropped fields: {paths}. Check their spelling, and Argo CD's version");
    (!dropped.is_empty()).then(|| Note::new(Reason::FieldsDropped, message))
}

/// Not a zero, and not an object or a list of them, which are named by what they hold.
fn is_a_setting(value: &Value) -> bool {
    let holds_objects = value.is_object() || value.get(0).is_some_and(Value::is_object);
    !holds_objects && !is_zero(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::fixtures::{Objects, integrity, role};
    use rstest::rstest;

    fn entry(kind: &str, name: &str) -> Value {
        json!([{"group": "*", "kind": kind, "name": name}])
    }

    #[rstest]
    #[case(json!({"source": {"repoURL": "r", "pth": "a"}}), "spec.source.pth")]
    #[case(json!({"source": {"repoURL": "r", "directory.recurse": true}}), "spec.source.directory.recurse")]
    #[case(json!({"source": {"helm": {"parameters": [{"name": "a"}, {"vaule": "b"}]}}}), "spec.source.helm.parameters[1].vaule")]
    #[case(json!({"syncPolicy": {"automated": {"enable": false}}}), "spec.syncPolicy.automated.enable")]
    #[case(json!({"namespaceResourceBlacklist": entry("Secret", "a")}), "spec.namespaceResourceBlacklist[0].name")]
    #[case(json!({"project": {"roles": [{"name": "a", "group": ["b"]}]}}), "spec.project.roles[0].group")]
    fn admission_names_a_field_that_argo_cd_lacks(#[case] fields: Value, #[case] path: &str) {
        let warnings = unknown_fields(fields);
        assert!(matches!(&warnings[..], [only] if only.message.contains(&format!(" {path}:"))), "{warnings:?}");
    }

    #[test]
    fn the_fields_of_argo_cd_3_5_are_known() {
        let project = json!({"syncWindows": [{"syncOverrun": true}], "sourceIntegrity": integrity("*")});
        assert_eq!(unknown_fields(json!({"source": {"tagPrefix": "web/"}, "project": project})), []);
    }

    #[test]
    fn the_users_own_keys_are_not_typos() {
        let helm = json!({"valuesObject": {"any": {"key": 1}}});
        let passed = json!({"repoURL": "r", "helm": helm, "kustomize": {"commonLabels": {"a": "b"}}});
        let fields = json!({"source": passed, "clusterResourceWhitelist": entry("Node", "a"), "project": {"roles": [role("a")]}});
        assert_eq!(unknown_fields(fields), []);
    }

    #[rstest]
    #[case("source.pth", Some("spec.source.pth."))]
    #[case("source.directory", Some("spec.source.directory.include."))]
    #[case("syncPolicy.automated.enable", Some("spec.syncPolicy.automated.enable."))]
    #[case("syncPolicy.automated.prune", None)]
    fn status_names_the_field_that_was_dropped(#[case] lacking: &'static str, #[case] path: Option<&str>) {
        let passed = json!({"repoURL": "r", "pth": "a", "directory": {"include": "*.yaml", "recurse": false}});
        let policy = json!({"automated": {"enable": false, "prune": false}});
        let mut objects = Objects::none();
        objects.lacking = vec![lacking];
        let warnings = objects.reconcile(json!({"source": passed, "syncPolicy": policy})).unwrap().warnings;
        assert_eq!(
            warnings.first().and_then(|note| note.message.split(' ').find(|word| word.starts_with("spec."))),
            path
        );
    }
}
