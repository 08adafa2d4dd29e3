//! Fails closed when the installed AppProject CRD would drop a field of a restriction.
//!
//! Dropping `name` from an allow entry would allow every name. So a field that the stored project does not
//! already show is first tried in a dry run, and the project is narrowed to make up for whatever that loses.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::argo::ProjectSpec;
use super::field_paths::{self, Field, Shape, Shapes, is_zero, listed};
use super::project_fields::{self, ORPHANS, ROLES};
use super::{Block, Project, WantedProject};
use crate::model::{JsonText, Note, Reason};

const ALLOW_LISTS: [&str; 3] = ["destinations", "clusterResourceWhitelist", "namespaceResourceWhitelist"];

/// What the server made of a project in a dry run.
pub struct Kept(Shapes);

impl Kept {
    pub fn of(spec: Value) -> Self {
        Self(Shapes::of(spec))
    }

    /// Removes the fields of `spec` that were not kept.
    fn take_dropped(&self, spec: &mut Value) -> Vec<Field> {
        field_paths::take(spec, &mut |shape, value| {
            let says_nothing = is_zero(value) && is_project_field(&shape[0]);
            !self.0.has(shape) && !is_in_every_argo_cd(shape) && !says_nothing
        })
    }
}

fn is_project_field(name: &str) -> bool {
    project_fields::NAMES.contains(&name)
}

fn is_in_every_argo_cd(shape: Shape) -> bool {
    match shape {
        [top] => !is_project_field(top),
        [top, field] if top == "destinations" => ["server", "name", "namespace"].contains(&field.as_str()),
        [top, field] => !is_project_field(top) && ["group", "kind"].contains(&field.as_str()),
        _ => false,
    }
}

fn whole(spec: &ProjectSpec, fields: impl IntoIterator<Item = (String, Value)>) -> Value {
    let mut whole = json!(spec);
    fields.into_iter().for_each(|(name, value)| whole[name] = value);
    whole
}

/// Whether `wanted` has a field that the CRD is not known to keep.
pub fn needs_dry_run(wanted: &WantedProject, stored: Option<&Project>) -> bool {
    if wanted.fields.is_empty() && !wanted.spec.has_newer_fields() {
        return false;
    }
    let meanings = wanted.meanings();
    if stored.is_some_and(|stored| stored.spec == wanted.spec && stored.fields == meanings) {
        return false;
    }
    let shown = Kept::of(stored.map(|stored| whole(&stored.spec, stored.fields.to_map())).unwrap_or_default());
    !shown.take_dropped(&mut whole(&wanted.spec, meanings.to_map())).is_empty()
}

/// Changes `wanted` so that it needs no dropped field, and allows no more than was meant. Returns the
/// reason why the source is then not Ready, or nothing if no field is dropped.
pub fn narrow(wanted: &mut WantedProject, kept: &Kept) -> Option<Note> {
    let mut spec = whole(&wanted.spec, wanted.fields.iter().map(|(name, text)| (name.clone(), text.to_value())));
    let dropped = kept.take_dropped(&mut spec);
    if dropped.is_empty() {
        return None;
    }
    let is_blocked = dropped.iter().any(has_no_wider_form);
    for list in ALLOW_LISTS {
        let affected = entries(&dropped, list);
        if let Some(Value::Array(all)) = spec.get_mut(list) {
            let numbered = std::mem::take(all).into_iter().enumerate();
            all.extend(numbered.filter(|(index, _)| !affected.contains(index)).map(|(_, entry)| entry));
        }
    }
    // Removing the role would also revoke its tokens, for good.
    for index in entries(&dropped, ROLES) {
        if let Some(role) = spec.get_mut(ROLES).and_then(|roles| roles.get_mut(index)) {
            *role = json!({"name": role["name"]});
        }
    }
    wanted.fields =
        wanted.fields.keys().filter_map(|name| Some((name.clone(), JsonText::of(spec.get(name)?)))).collect();
    wanted.spec = serde_json::from_value(spec).unwrap_or_default();
    if !entries(&dropped, "namespaceResourceWhitelist").is_empty() {
        wanted.spec.back_up_empty_whitelist();
    }
    wanted.blocks.extend(is_blocked.then_some(Block::RestrictionDropped));
    Some(explain(&dropped, is_blocked))
}

/// The indexes in `list` of the entries that lose a field.
fn entries(dropped: &[Field], list: &str) -> HashSet<usize> {
    let is_in_list = |field: &&Field| field.top == list && !is_description(field);
    dropped.iter().filter(is_in_list).filter_map(|field| field.entry).collect()
}

/// Without its only allow window or signature key a project allows more, and a deny window in another time zone
/// is not wider but different. Only stopping all syncs is sure to be safe.
fn has_no_wider_form(field: &Field) -> bool {
    is_project_field(&field.top) && ![ROLES, ORPHANS].contains(&field.top.as_str()) && !is_description(field)
}

fn is_description(field: &Field) -> bool {
    is_project_field(&field.top) && field.path.rsplit('.').next() == Some("description")
}

fn explain(dropped: &[Field], is_blocked: bool) -> Note {
    let in_source = |field: &Field| match is_project_field(&field.top) {
        true => format!("spec.project.{}", field.path),
        false => format!("spec.{}", field.path),
    };
    let meanwhile = match is_blocked {
        true => "the team cannot sync",
        false => "a new source gets no project, and an existing one allows nothing through such an entry",
    };
    let message = format!(
        "Argo CD's AppProject CRD would drop {}: correct the spelling, remove the field or upgrade Argo CD. Until then {meanwhile}",
        listed(dropped.iter().map(in_source))
    );
    Note::new(Reason::RestrictionDropped, message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Outcome;
    use crate::sources::fixtures::{Objects, integrity, role, window};
    use rstest::rstest;

    fn namespaces(name: &str) -> Value {
        json!({"group": "", "kind": "Namespace", "name": name})
    }

    /// An established team after an edit to `fields`, on an Argo CD that lacks one field, and why it is not Ready.
    fn narrowed(fields: Value, lacking: &'static str) -> (Objects, String) {
        let mut objects = Objects::of(json!({}));
        objects.lacking = vec![lacking];
        let report = objects.reconcile(fields.clone()).unwrap();
        let Outcome::Problem(Note { reason: Reason::RestrictionDropped, message }) = report.outcome else {
            panic!("{report:?}")
        };
        assert!(report.warnings.iter().all(|note| note.reason != Reason::FieldsAltered));
        let writes = objects.writes;
        objects.reconcile(fields).unwrap();
        assert_eq!(objects.writes, writes);
        (objects, message)
    }

    #[test]
    fn a_field_that_is_kept_reaches_the_project_after_one_dry_run() {
        let entries = json!([namespaces("preview-*"), {"group": "", "kind": "Node", "ofTomorrow": ["a"]}]);
        let mut objects = Objects::none();
        for _ in 0..2 {
            let report = objects.reconcile(json!({"clusterResourceWhitelist": entries})).unwrap();
            assert!(matches!(report.outcome, Outcome::Ready(_)));
        }
        assert_eq!((&objects.team()["clusterResourceWhitelist"], objects.dry_runs), (&entries, 1));
    }

    #[test]
    fn a_new_source_gets_no_project() {
        let mut objects = Objects::none();
        objects.lacking = vec!["clusterResourceWhitelist.name"];
        let note = objects.reconcile(json!({"clusterResourceWhitelist": [namespaces("a")]})).unwrap_err();
        assert!(note.message.contains("would drop spec.clusterResourceWhitelist[0].name:"), "{note:?}");
        assert_eq!(objects.writes, 0);
    }

    #[rstest]
    #[case("clusterResourceWhitelist.name", json!({"group": "", "kind": "Node"}), namespaces("a"))]
    #[case("namespaceResourceWhitelist.names", json!({"group": "", "kind": "Pod"}), json!({"group": "", "kind": "Secret", "names": []}))]
    #[case("destinations.namespce", json!({"server": "a", "namespace": "b"}), json!({"server": "c", "namespce": "d"}))]
    fn an_allow_entry_is_lost_and_its_neighbour_stays(
        #[case] lacking: &'static str,
        #[case] neighbour: Value,
        #[case] entry: Value,
    ) {
        let (list, field) = lacking.split_once('.').unwrap();
        let (objects, message) = narrowed(json!({list: [neighbour, entry]}), lacking);
        assert_eq!(objects.team()[list], json!([neighbour]));
        assert!(message.contains(&format!("spec.{list}[1].{field}")), "{message}");
    }

    #[test]
    fn losing_the_last_namespaced_allow_entry_denies_everything() {
        let entry = json!({"group": "", "kind": "Secret", "name": "a"});
        let (objects, _) = narrowed(json!({"namespaceResourceWhitelist": [entry]}), "namespaceResourceWhitelist.name");
        assert!(objects.denied_kinds().contains(&"*".into()));
    }

    #[test]
    fn a_deny_entry_gets_wider() {
        let fields = json!({"clusterResourceBlacklist": [namespaces("kube-*")]});
        let (objects, _) = narrowed(fields, "clusterResourceBlacklist.name");
        assert_eq!(objects.team()["clusterResourceBlacklist"], json!([{"group": "", "kind": "Namespace"}]));
    }

    #[test]
    fn a_role_keeps_only_its_name() {
        let mut misspelt = role("ci");
        misspelt["polices"] = json!(["p, proj:team:ci, applications, sync, team/prod, deny"]);
        let (objects, message) = narrowed(json!({"project": {"roles": [role("dev"), misspelt]}}), "roles.polices");
        assert_eq!(objects.team()["roles"], json!([role("dev"), {"name": "ci"}]));
        assert!(message.contains("spec.project.roles[1].polices"), "{message}");
    }

    #[rstest]
    #[case("syncWindows.timeZone", true)]
    #[case("destinationServiceAccounts", true)]
    #[case("sourceIntegrity", true)]
    #[case("syncWindows.description", false)]
    #[case("orphanedResources.warn", false)]
    fn a_restriction_with_no_wider_form_stops_syncs_until_it_can_be_kept(
        #[case] lacking: &'static str,
        #[case] is_stopped: bool,
    ) {
        let mut allowed = window("allow");
        allowed["timeZone"] = "Asia/Tokyo".into();
        allowed["description"] = "nights".into();
        let accounts = json!([{"server": "*", "defaultServiceAccount": "deployer"}]);
        let project = json!({"syncWindows": [allowed], "destinationServiceAccounts": accounts, "orphanedResources": {"warn": true}, "sourceIntegrity": integrity("*")});
        let (mut objects, message) = narrowed(json!({"project": project}), lacking);
        assert_eq!(objects.team()["syncWindows"][1] == Block::RestrictionDropped.window(), is_stopped);
        assert_eq!(message.contains("cannot sync"), is_stopped);
        objects.lacking.clear();
        assert!(matches!(objects.reconcile(json!({"project": project})).unwrap().outcome, Outcome::Ready(_)));
        assert_eq!(objects.team()["syncWindows"], json!([allowed]));
    }

    #[test]
    fn a_downgraded_crd_is_noticed_from_the_stored_project() {
        let fields = json!({"clusterResourceWhitelist": [namespaces("a")]});
        let mut objects = Objects::of(fields.clone());
        objects.lacking = vec!["clusterResourceWhitelist.name"];
        objects.projects.team["spec"]["clusterResourceWhitelist"] = json!([{"group": "", "kind": "Namespace"}]);
        objects.reconcile(fields).unwrap();
        assert_eq!(objects.team()["clusterResourceWhitelist"], json!([]));
    }
}
