//! The request that the arguments of `kubectl auth can-i` stand for.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer};
use serde_json::json;
use strum::VariantArray;

use crate::plugin::Kind;
use crate::plugin::cli::WhoCanFlags;
use crate::plugin::survey::Survey;
use crate::rbac::{ApiResource, CLUSTER_ROLE, Defaults, Request, Scope};

const USUAL_VERBS: [&str; 16] = [
    "get",
    "list",
    "watch",
    "create",
    "update",
    "patch",
    "delete",
    "deletecollection",
    "use",
    "bind",
    "escalate",
    "impersonate",
    "approve",
    "sign",
    "attest",
    "*",
];
/// Rights are asked for on these, although the server lists no such resource. All are cluster-wide.
const UNLISTED: [(&str, &str); 5] = [
    ("", "users"),
    ("", "groups"),
    ("authentication.k8s.io", "uids"),
    ("authentication.k8s.io", "userextras"),
    ("certificates.k8s.io", "signers"),
];

pub struct Question {
    pub request: Request,
    pub scope: Scope,
}

impl Question {
    pub fn of(flags: &WhoCanFlags, survey: &Survey, warnings: &mut Vec<String>) -> Result<Self, String> {
        let verb = flags.verb.to_lowercase();
        if flags.resource.starts_with('/') {
            if flags.subresource.is_some() {
                return Err("a URL has no --subresource".into());
            }
            return Ok(Self { request: Request::Url { verb, path: flags.resource.clone() }, scope: Scope::Cluster });
        }
        warnings.extend((!USUAL_VERBS.contains(&&*verb)).then(|| format!("{verb:?} is not a usual verb")));
        let (written, name) = flags.resource.split_once('/').unwrap_or((&flags.resource, ""));
        let ApiResource { group, name: resource, namespaced, .. } = resolve(&written.to_lowercase(), survey, warnings)?;
        if Defaults::get().resources.iter().any(|it| it.group == group && it.name == format!("{resource}/{name}")) {
            warnings.push(format!(
                "as in kubectl, {name:?} is taken for an object's name: did you mean --subresource={name}?"
            ));
        }
        let default = survey.cluster.as_ref().map_or("default", |cluster| &cluster.namespace);
        let namespace = match &flags.saved.namespace {
            _ if (&*group, &*resource) == ("", "namespaces") => name,
            Some(namespace) if verb == "bind" && resource == CLUSTER_ROLE.plural => namespace,
            _ if flags.all_namespaces || !namespaced => "",
            namespace => namespace.as_deref().unwrap_or(default),
        };
        let resource =
            flags.subresource.as_ref().map_or(resource.clone(), |sub| format!("{resource}/{}", sub.to_lowercase()));
        Ok(Self {
            scope: Scope::of(namespace),
            request: Request::Resource { verb, group, resource, name: name.into() },
        })
    }

    /// Follows "can".
    pub fn words(&self) -> String {
        match &self.request {
            Request::Url { verb, path } => format!("{verb} {path}"),
            Request::Resource { verb, group, resource, name } => {
                let group = if group.is_empty() { String::new() } else { format!(" of {group}") };
                let name = if name.is_empty() { String::new() } else { format!(" named {name}") };
                format!("{verb} {resource}{group}{name} in {}", self.scope.namespace().unwrap_or("the whole cluster"))
            }
        }
    }
}

impl Serialize for Question {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = match &self.request {
            Request::Url { verb, path } => json!({"verb": verb, "path": path}),
            Request::Resource { verb, group, resource, name } => {
                json!({"verb": verb, "group": group, "resource": resource, "name": name, "namespace": self.scope.namespace()})
            }
        };
        fields.serialize(serializer)
    }
}

/// `written` is a resource's plural, singular or short name, which a version and a group may follow.
fn resolve(written: &str, survey: &Survey, warnings: &mut Vec<String>) -> Result<ApiResource, String> {
    let (name, group) = name_and_group(written);
    let is_it = |it: &ApiResource| {
        let is_named =
            it.name == name || it.kind.eq_ignore_ascii_case(name) || it.short_names.iter().any(|it| it == name);
        is_named && it.name == it.parent() && group.is_none_or(|group| is_in(&it.group, group))
    };
    let as_written = |group: &str| ApiResource {
        group: group.into(),
        name: name.into(),
        namespaced: true,
        ..ApiResource::default()
    };
    if name == "*" {
        return Ok(as_written(group.unwrap_or("*")));
    }
    if let Some(found) = built_in().find(is_it) {
        return Ok(found);
    }
    if let Some(found) = survey.cluster.iter().flat_map(|cluster| cluster.resources()).find(is_it) {
        return Ok(found);
    }
    let mut named = named_by_roles(name, survey);
    named.retain(|(_, own)| group.is_none_or(|group| is_in(own, group)));
    let exact = named.iter().find(|(_, own)| Some(*own) == group).copied();
    match exact.map_or_else(|| Vec::from_iter(named), |exact| vec![exact])[..] {
        [(plural, group)] => Ok(ApiResource { name: plural.into(), ..as_written(group) }),
        [] => {
            warnings.push(format!("no resource {written:?} is known, so it is taken as it is: write PLURAL.GROUP"));
            Ok(as_written(group.unwrap_or_default()))
        }
        [(one, its_group), (other, others_group), ..] => {
            Err(format!("{written:?} could mean several: write {one}.{its_group} or {other}.{others_group}"))
        }
    }
}

fn name_and_group(written: &str) -> (&str, Option<&str>) {
    let Some((name, rest)) = written.split_once('.') else { return (written, None) };
    let is_a_version =
        |text: &str| text.strip_prefix('v').is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
    (name, Some(rest.split_once('.').filter(|(first, _)| is_a_version(first)).map_or(rest, |(_, group)| group)))
}

/// As in kubectl, a group may be cut short at a dot.
fn is_in(group: &str, written: &str) -> bool {
    group.strip_prefix(written).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Kubernetes' own, the core group first, and then the kinds that the plugin reads.
fn built_in() -> impl Iterator<Item = ApiResource> {
    let resource =
        |group: &str, name: &str| ApiResource { group: group.into(), name: name.into(), ..ApiResource::default() };
    let of_kind = move |kind: &Kind| {
        let known = kind.resource();
        ApiResource { kind: known.kind.into(), namespaced: kind.is_namespaced(), ..resource(known.group, known.plural) }
    };
    let unlisted = UNLISTED.map(|(group, name)| resource(group, name));
    Defaults::get().resources.iter().cloned().chain(unlisted).chain(Kind::VARIANTS.iter().map(of_kind))
}

/// The resources that a bound role names, and of which `name` is the plural or seems the singular. Each has its group.
fn named_by_roles<'a>(name: &str, survey: &'a Survey) -> BTreeSet<(&'a str, &'a str)> {
    let plurals = [name.into(), format!("{name}s"), format!("{name}es"), format!("{}ies", name.trim_end_matches('y'))];
    let permits = survey.inventory.rbac.by_name().values().flat_map(|permits| permits.iter());
    let mut all = BTreeSet::new();
    for rule in permits.flat_map(|permit| permit.known_rules()) {
        for resource in rule.resources.iter().filter(|resource| plurals.contains(resource)) {
            all.extend(rule.api_groups.iter().filter(|group| *group != "*").map(|group| (&**resource, &**group)));
        }
    }
    all
}
