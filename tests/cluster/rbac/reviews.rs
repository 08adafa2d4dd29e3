//! Random roles and bindings: we refuse what the server refuses, and answer as its SubjectAccessReviews do.
//! `RBAC_SEED` makes them different.

use std::collections::BTreeSet;
use std::rc::Rc;

use fastrand::Rng;
use gitops_operator::access::Grant;
use gitops_operator::access::inventory::{Inventory, Login, Origin, Subject, Surroundings};
use gitops_operator::rbac::{self as ours, Defaults, Missing, Name, Rbac, Request, RoleId, Rule, Scope};
use serde::Deserialize;

use super::*;
use crate::support::rbac::*;

const REVIEWS: usize = 20_000;
const ROLES_PER_PLACE: usize = 12;
const BINDINGS_PER_PLACE: usize = 25;
const PLACES: [&str; 4] = ["", "a", "b", "c"];
const VERBS: [&str; 6] = ["get", "list", "create", "Get", "bind", "*"];
const GROUPS: [&str; 4] = ["", "apps", "x.example", "*"];
const RESOURCES: [&str; 10] =
    ["pods", "Pods", "pods/exec", "pods/*", "*/scale", "*/*", "deployments", "deployments/scale", "secrets", "*"];
const NAMES: [&str; 3] = ["one", "two", "*"];
const URLS: [&str; 8] = ["/a", "/a/", "/a/*", "/a/x/y", "/b*", "/bcd", "/healthz", "*"];
const USERS: [&str; 7] = ["u0", "u1", "u2", "u3", "U0", "g0", "system:serviceaccount:a:s0"];
const USER_GROUPS: [&str; 7] = ["g0", "g1", "g2", "g3", "g4", "u0", "system:serviceaccounts:b"];

fn pick<T: Copy>(rng: &mut Rng, values: &[T]) -> T {
    values[rng.usize(..values.len())]
}

fn some(rng: &mut Rng, values: &[&'static str]) -> Vec<&'static str> {
    (0..rng.usize(1..3)).map(|_| pick(rng, values)).collect()
}

/// A few are not valid.
fn random_rule(rng: &mut Rng) -> Value {
    let rule = json!({"verbs": some(rng, &VERBS), "apiGroups": some(rng, &GROUPS), "resources": some(rng, &RESOURCES)});
    match rng.u8(..40) {
        0..5 => json!({"verbs": rule["verbs"], "nonResourceURLs": some(rng, &URLS)}),
        5..15 => merged(rule, json!({"resourceNames": some(rng, &NAMES)})),
        15 => merged(rule, json!({pick(rng, &["verbs", "apiGroups", "resources"]): []})),
        16 => merged(rule, json!({"nonResourceURLs": ["/a"]})),
        _ => rule,
    }
}

/// A role selects only those of lower tiers, since what the controller makes of a circle depends on its timing.
fn random_role(rng: &mut Rng, namespace: &str, number: usize) -> Value {
    let rules: Vec<_> = (0..rng.usize(..4)).map(|_| random_rule(rng)).collect();
    let tier = number / 4;
    let mut labels = json!({"tier": tier.to_string(), pick(rng, &["colour", "shape"]): pick(rng, &["x", "y"])});
    let mut role = rbac_role(namespace, &format!("r{number}"), &rules);
    if namespace.is_empty() && tier > 0 && rng.u8(..4) > 0 {
        let selector = |rng: &mut Rng| {
            let operator = pick(rng, &["In", "NotIn", "Exists", "DoesNotExist"]);
            let values = if operator.ends_with("In") { json!(["x"]) } else { json!([]) };
            let expression = json!({"key": "colour", "operator": operator, "values": values});
            json!({"matchLabels": {"tier": rng.usize(..tier).to_string()}, "matchExpressions": [expression]})
        };
        role["aggregationRule"] =
            json!({"clusterRoleSelectors": (0..rng.usize(1..3)).map(|_| selector(rng)).collect::<Value>()});
    } else if rng.u8(..4) == 0 {
        labels[format!("{RBAC}/aggregate-to-{}", pick(rng, &["view", "edit"]))] = json!("true");
    }
    merged(role, json!({"metadata": {"labels": labels}}))
}

fn random_binding(rng: &mut Rng, namespace: &str, number: usize) -> Value {
    let subject = |rng: &mut Rng| match rng.u8(..40) {
        0..14 => format!("User/{}", pick(rng, &USERS)),
        14..28 => format!("Group/{}", pick(rng, &USER_GROUPS)),
        28..35 => format!("ServiceAccount/{}/s{}", pick(rng, &PLACES[1..]), rng.u8(..2)),
        35..38 => format!("ServiceAccount/s{}", rng.u8(..2)),
        38 => format!("Group/{}", pick(rng, &["system:authenticated", "system:serviceaccounts"])),
        _ => "user/u0".into(),
    };
    let subjects: Vec<_> = (0..rng.usize(..3)).map(|_| subject(rng)).collect();
    // The last number is that of no role.
    let own = format!("r{}", rng.usize(..=ROLES_PER_PLACE));
    let role = match rng.u8(..10) {
        0 if namespace.is_empty() => "view".into(),
        0 => pick(rng, &["view", "edit", "admin", "cluster-admin", "all"]).into(),
        1..5 if !namespace.is_empty() || rng.u8(..9) == 0 => format!("Role/{own}"),
        _ => own,
    };
    binding(namespace, &format!("b{number}"), &role, &subjects.iter().map(String::as_str).collect::<Vec<_>>())
}

/// Gives the server each object, and keeps those that we take to be valid.
fn store(cluster: &Cluster, objects: &[Value]) -> ours::Objects {
    let mut kept = Defaults::get().objects();
    for object in objects {
        let [namespace, name] = ["namespace", "name"].map(|field| text(&object["metadata"][field]));
        let is_namespaced = !namespace.is_empty();
        let flaw = if object.get("roleRef").is_some() {
            let binding = ours::Binding::deserialize(object).unwrap();
            binding.flaw(is_namespaced).or_else(|| kept.bindings.insert((namespace, name), binding).and(None))
        } else {
            let role = ours::Role::deserialize(object).unwrap();
            role.flaw(is_namespaced).or_else(|| kept.roles.insert(RoleId::of_object(&namespace, &name), role).and(None))
        };
        let reply = cluster.try_create(object);
        assert_eq!(reply.is_ok(), flaw.is_none(), "{object} {flaw:?} {reply:?}");
    }
    kept
}

/// The defaults of an older server differ from ours, in rules that no review here asks about.
fn await_aggregation(cluster: &Cluster, rbac: &Rbac) {
    let asked_about = |rules: &[Rule]| -> BTreeSet<_> {
        let is_asked = |rule: &&Rule| rule.resources.iter().all(|it| RESOURCES.contains(&it.as_str()));
        rules.iter().filter(is_asked).cloned().collect()
    };
    for role in all_of(cluster, "clusterroles").iter().filter(|role| role.get("aggregationRule").is_some()) {
        let name = text(&role["metadata"]["name"]);
        if name == "all" && std::env::var_os("KUBERNETES").is_some_and(|set| set == "oldest") {
            continue;
        }
        let stored = || cluster.get(&format!("/apis/{RBAC}/v1/clusterroles/{name}"))["rules"].take();
        let stored = || asked_about(&Vec::deserialize(stored()).unwrap_or_default());
        becomes(stored, asked_about(&rbac.rules(&RoleId::of_cluster(&name)).unwrap()));
    }
}

/// The spec of a review, and our answer to it.
fn random_review(rng: &mut Rng, inventory: &Inventory) -> (Value, bool) {
    let (user, mut groups, rights) = if rng.u8(..4) == 0 {
        let (namespace, name) = (pick(rng, &PLACES[1..]), pick(rng, &["s0", "s1", "s2"]));
        let groups = vec!["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")];
        let rights = inventory.rights(&Subject::Name(Name::of_account(namespace, name)));
        (format!("system:serviceaccount:{namespace}:{name}"), groups, rights)
    } else {
        let user = pick(rng, &USERS);
        let groups = if rng.u8(..50) == 0 { vec!["system:masters"] } else { some(rng, &USER_GROUPS).split_off(1) };
        let login = Login::new(&role("r"), Grant::new(user, groups.clone()), Origin::Accounts);
        (user.into(), groups.into_iter().map(String::from).collect(), inventory.rights_of_login(&login))
    };
    groups.push("system:authenticated".into());
    let verb = pick(rng, &VERBS).to_owned();
    let (request, namespace, attributes) = if rng.u8(..8) == 0 {
        let path = pick(rng, &URLS).to_owned();
        let attributes = json!({"nonResourceAttributes": {"verb": verb, "path": path}});
        (Request::Url { verb, path }, "", attributes)
    } else {
        let [group, resource, name] =
            [&GROUPS[..], &RESOURCES, &["", "", "one", "*"]].map(|it| pick(rng, it).to_owned());
        let (parent, subresource) = resource.split_once('/').unwrap_or((&resource, ""));
        let namespace = pick(rng, &["", "a", "b", "c", "d"]);
        let attributes = json!({"resourceAttributes": {
            "verb": verb, "group": group, "resource": parent, "subresource": subresource, "name": name, "namespace": namespace,
        }});
        (Request::Resource { verb, group, resource, name }, namespace, attributes)
    };
    let is_allowed = !rights.answer(&request, &Scope::of(namespace)).sure.is_empty();
    (merged(attributes, json!({"user": user, "groups": groups})), is_allowed)
}

#[test]
fn twenty_thousand_answers_are_the_api_servers() {
    let mut rng = Rng::with_seed(std::env::var("RBAC_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let cluster = Cluster::start_with(&[]);
    let takes_in_all = json!({"aggregationRule": {"clusterRoleSelectors": [{}]}});
    let mut objects = vec![merged(rbac_role("", "all", &[]), takes_in_all)];
    for place in PLACES {
        objects.extend((0..ROLES_PER_PLACE).map(|number| random_role(&mut rng, place, number)));
        objects.extend((0..BINDINGS_PER_PLACE).map(|number| random_binding(&mut rng, place, number)));
    }
    PLACES[1..].iter().for_each(|name| cluster.namespace(name));
    let mut kept = store(&cluster, &objects);
    kept.aggregate();
    let rbac = Rc::new(Rbac::new(kept, Missing::GivesNothing));
    let _controller = controller_manager(&cluster, "clusterrole-aggregation", &[]);
    await_aggregation(&cluster, &rbac);

    let ask = |spec: &Value| {
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec});
        cluster.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).json()["status"]["allowed"]
            == true
    };
    // The authorizer's caches follow in order, so they have all once they have this role and its binding.
    cluster.create(rbac_role("", "last", &[rule("last", "", "pods")]));
    cluster.create(binding("", "last", "last", &["User/last"]));
    until("the authorizer", || {
        ask(&json!({"user": "last", "resourceAttributes": {"verb": "last", "resource": "pods"}}))
    });

    let inventory = Inventory::new(Vec::new(), rbac, Surroundings::default());
    let reviews: Vec<_> = (0..REVIEWS).map(|_| random_review(&mut rng, &inventory)).collect();
    in_parallel(REVIEWS, |index| assert_eq!(ask(&reviews[index].0), reviews[index].1, "{}", reviews[index].0));
    let allowed = reviews.iter().filter(|(_, is_allowed)| *is_allowed).count();
    assert!((REVIEWS / 10..REVIEWS * 9 / 10).contains(&allowed), "{allowed} were allowed, which shows too little");
}
