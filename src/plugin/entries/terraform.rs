//! What `terraform show -json` prints of a state or of a plan. OpenTofu prints the same.

use std::collections::{BTreeMap, BTreeSet};

use strum::VariantArray;

use super::printed::{Output, at, items, text, texts};
use super::{NOT_KNOWN, Names, Part, Policies, association};
use crate::access::aws_auth::NAME as AWS_AUTH;
use crate::access::inventory::{Store, Unknown};
use crate::go_yaml::Value;
use crate::plugin::Kind;

const ENTRY: &str = "aws_eks_access_entry";
const ASSOCIATION: &str = "aws_eks_access_policy_association";

/// One side of one resource.
struct Resource<'v, 'a> {
    /// What has its `address` and `type`.
    head: &'v Value<'a>,
    values: &'v Value<'a>,
    /// Has `true` in place of each value that is not known yet.
    unknown: &'v Value<'a>,
    /// What the configuration sets to values that may be unknown, if the file shows that.
    expressions: Option<&'v Value<'a>>,
}

/// None for any other document.
pub fn read(document: &Value) -> Result<Option<Output>, String> {
    let has = |name| document.field(name).is_some();
    if (has("terraform_version") && has("lineage")) || (has("@module") && has("@level")) {
        return Err("this is Terraform's own state or log: give what terraform show -json prints".into());
    }
    let is_of_terraform = has("terraform_version") || document.fields().len() == 1;
    let Some(version) = text(document, "format_version").filter(|_| is_of_terraform) else { return Ok(None) };
    if !version.starts_with("1.") && !version.starts_with("0.") {
        return Err("this version of terraform show -json is too new for the plugin".into());
    }
    let mut output = if has("planned_values") || has("resource_changes") { plan(document) } else { state(document) };
    if matches!(at(document, "errored"), Value::Bool(true)) {
        output.left_out.insert(("the part of a plan that Terraform failed to make".into(), 0));
    }
    Ok(Some(output))
}

fn state(document: &Value) -> Output {
    let mut output = Output::default();
    let mut modules = vec![at(at(document, "values"), "root_module")];
    while let Some(module) = modules.pop() {
        modules.extend(items(at(module, "child_modules")));
        for head in items(at(module, "resources")).iter().filter(|head| is_current(head)) {
            let resource = Resource::known(head, at(head, "values"));
            output.after.extend(resource.part());
            output.left_out.extend(resource.left_out());
        }
    }
    output
}

/// A plan with `-target` lists only some resources, so its changes are put on top of the state.
fn plan(document: &Value) -> Output {
    let prior = state(at(document, "prior_state")).after;
    let mut before: BTreeMap<_, _> = prior.into_iter().map(|part| (part.name.clone(), part)).collect();
    let mut after = before.clone();
    let mut left_out = BTreeSet::new();
    let changes = items(at(document, "resource_changes"));
    let actions = |head: &Value| texts(at(head, "change"), "actions");
    // Only another resource's change can leave a value that the configuration gives unknown.
    let has_other_changes =
        changes.iter().any(|it| ![ENTRY, ASSOCIATION].contains(&type_of(it)) && actions(it) != ["no-op"]);
    let configuration = Some(at(document, "configuration")).filter(|it| !it.fields().is_empty());
    for head in changes.iter().filter(|head| is_current(head)) {
        let change = at(head, "change");
        let expressions = match configuration.filter(|_| type_of(head) == ENTRY) {
            Some(configuration) if has_other_changes => expressions(configuration, head),
            Some(_) => Some(&Value::Null),
            None => None,
        };
        let old = Resource::known(head, at(change, "before"));
        let new = Resource { head, values: at(change, "after"), unknown: at(change, "after_unknown"), expressions };
        if actions(head) != ["no-op"] {
            left_out.extend(new.left_out().or(old.left_out()));
        }
        // What Terraform forgets stays in AWS.
        let new = if actions(head) == ["forget"] { old.part() } else { new.part() };
        let address = text(head, "address").unwrap_or_default();
        for (parts, part) in [(&mut before, old.part()), (&mut after, new)] {
            parts.remove(&address);
            parts.extend(part.map(|part| (address.clone(), part)));
        }
    }
    Output { before: Some(before.into_values().collect()), after: after.into_values().collect(), left_out }
}

fn type_of<'v>(head: &'v Value) -> &'v str {
    at(head, "type").text().unwrap_or_default()
}

/// Neither a data source, nor the old copy of something that is being replaced.
fn is_current(head: &Value) -> bool {
    at(head, "mode").text() == Some("managed") && ["deposed", "deposed_key"].iter().all(|it| head.field(it).is_none())
}

fn expressions<'v, 'a>(configuration: &'v Value<'a>, head: &Value) -> Option<&'v Value<'a>> {
    let mut module = at(configuration, "root_module");
    // Such as module.eks["a"].module.team. A key with ".module." in it finds no module, and so counts as set.
    for call in format!(".{}", text(head, "module_address").unwrap_or_default()).split(".module.").skip(1) {
        module = at(at(at(module, "module_calls"), call.split('[').next()?), "module");
    }
    let is_it =
        |it: &&Value| type_of(it) == ENTRY && is_current(it) && at(it, "name").text() == at(head, "name").text();
    Some(at(items(at(module, "resources")).iter().find(is_it)?, "expressions"))
}

impl<'v, 'a> Resource<'v, 'a> {
    fn known(head: &'v Value<'a>, values: &'v Value<'a>) -> Self {
        Self { head, values, unknown: &Value::Null, expressions: None }
    }

    fn part(&self) -> Option<Part> {
        let (names, policies) = match (type_of(self.head), self.values) {
            (_, Value::Null) => return None,
            (ENTRY, _) => (Some(self.names()), Policies::default()),
            (ASSOCIATION, _) => (None, self.policy()),
            _ => return None,
        };
        Some(Part {
            store: Store::Terraform,
            name: text(self.head, "address")?,
            cluster: text(self.values, "cluster_name"),
            arn: text(self.values, "principal_arn"),
            names,
            policies: Some(policies),
        })
    }

    fn names(&self) -> Names {
        let unknown = |name, if_set, if_unset| {
            let is_set = self.expressions.is_none_or(|expressions| expressions.field(name).is_some());
            has_unknown(at(self.unknown, name)).then_some(if is_set { if_set } else { if_unset })
        };
        let username = unknown("user_name", Unknown::Username, Unknown::DefaultUsername);
        let groups = unknown("kubernetes_groups", Unknown::Groups, Unknown::DefaultGroups);
        let stand_in = if username == Some(Unknown::Username) { NOT_KNOWN } else { "" };
        Names {
            entry_type: text(self.values, "type").unwrap_or_default(),
            username: text(self.values, "user_name").unwrap_or(stand_in.into()),
            groups: texts(self.values, "kubernetes_groups"),
            unknown: username.into_iter().chain(groups).collect(),
        }
    }

    fn policy(&self) -> Policies {
        let scope = items(at(self.values, "access_scope")).first().unwrap_or(&Value::Null);
        let given = text(self.values, "policy_arn").zip(text(scope, "type"));
        Policies {
            known: Vec::from_iter(given.map(|(arn, kind)| association(&arn, &kind, &texts(scope, "namespaces")))),
            has_unknown: ["policy_arn", "access_scope"].iter().any(|name| has_unknown(at(self.unknown, name))),
        }
    }

    /// For a Kubernetes object that gives access, or whose kind is not known yet.
    fn left_out(&self) -> Option<(String, u64)> {
        let resource_type = type_of(self.head);
        let manifest = self.values.field("manifest").map_or(self.values, |field| &field.value);
        let metadata = items(at(manifest, "metadata")).first().unwrap_or(at(manifest, "metadata"));
        let may_be_aws_auth = text(metadata, "name").or(text(manifest, "name")).is_none_or(|name| name == AWS_AUTH);
        let gives_access = match resource_type {
            _ if matches!(self.values, Value::Null) => false,
            "kubernetes_manifest" | "kubectl_manifest" => match at(manifest, "kind").text() {
                Some("ConfigMap") => may_be_aws_auth,
                kind => kind.is_none_or(|kind| Kind::VARIANTS.iter().any(|it| it.gives_access() && it.name() == kind)),
            },
            _ if resource_type.starts_with("kubernetes_config_map") => may_be_aws_auth,
            _ => ["kubernetes_role", "kubernetes_cluster_role"].iter().any(|start| resource_type.starts_with(start)),
        };
        gives_access.then(|| (format!("a {resource_type}"), self.values.fingerprint().unwrap_or_default()))
    }
}

fn has_unknown(marks: &Value) -> bool {
    match marks {
        Value::Bool(is_unknown) => *is_unknown,
        Value::List(items) => items.iter().any(has_unknown),
        _ => marks.fields().iter().any(|field| has_unknown(&field.value)),
    }
}
