//! Random changes: the operator does exactly what `plan` said. `PLAN_SEED` makes them different.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use jiff::Timestamp;

use super::*;
use crate::git_sources::foreign_project;

const GATES: [&str; 3] = ["IdentityMappings", "GitSources", "Compliance"];
const ROUNDS: usize = 10;
const EDITS_PER_ROUND: usize = 14;
const PROJECT_FIELDS: [&str; 5] =
    ["namespaceResourceBlacklist", "destinations", "sourceRepos", "sourceNamespaces", "clusterResourceWhitelist"];

/// Everything that the operator writes and `plan` predicts.
#[derive(Clone, Debug, Default, PartialEq)]
struct Facts {
    /// By ARN, the username and groups.
    logins: BTreeMap<String, Value>,
    /// By the name of a source and of a field.
    teams: BTreeMap<(String, String), Value>,
    disclosures: BTreeMap<(String, String), Value>,
    /// The kind, name and message of each refusal and warning that a status has.
    findings: BTreeSet<[String; 3]>,
}

fn random_mapping(rng: &mut Rng, name: &str) -> Value {
    let principals = ["role/r0", "role/r1", "role/r2", "role/r3", "role/path/r4", "user/u", "role/theirs", "role/*"];
    let groups = [&["developers"][..], &["developers"], &["system:masters"], &["system:nodes"], &["barred"], &[]];
    let spec = json!({
        "arn": format!("arn:aws:iam::111122223333:{}", rng.choice(principals).unwrap()),
        "username": rng.choice(["same", "same", "other"]),
        "groups": rng.choice(groups),
    });
    let mapping = with_spec(mapping(name), spec);
    match rng.u8(..10) {
        0 => with_spec(mapping, json!({"expiresAt": "2001-01-01T00:00:00Z"})),
        1 => with_spec(mapping, json!({"expiresAt": "2999-01-01T00:00:00Z"})),
        2 => annotated(mapping, "gitops-runtime.io/on-delete", "keep"),
        3 => annotated(mapping, "gitops-runtime.io/on-delete", "remove"),
        _ => mapping,
    }
}

fn random_source(rng: &mut Rng, name: &str) -> Value {
    let spec = json!({
        "sourceNamespace": format!("cf-{}", rng.u8(..5)),
        "source": {"path": rng.choice(["a", "b"])},
        "destinations": [{"server": LOCAL, "namespace": rng.choice(["web", "web-*", "db", "jobs", "cf-0*", "kube-*"])}],
        "suspend": rng.u8(..4) == 0,
    });
    let source = with_spec(source(name), spec);
    match rng.u8(..5) {
        0 => with_spec(source, json!({"sourceRepos": ["https://git.example/*"]})),
        1 => with_spec(source, json!({"clusterResourceWhitelist": [{"group": "*", "kind": "Namespace"}]})),
        _ => source,
    }
}

fn random_vendor(rng: &mut Rng, name: &str) -> Value {
    let profile = json!({"phase": rng.choice(["Active", "Active", "Draft"]), "purpose": rng.choice(["Mail", "Ads"])});
    with_spec(vendor(name), json!({"complianceProfile": profile}))
}

/// Adds, replaces, renames or deletes one of the objects, which are kept by their paths.
fn edit(objects: &mut BTreeMap<String, Value>, rng: &mut Rng) {
    let name = format!("n{}", rng.u8(..6));
    let mut object = match rng.u8(..7) {
        0..4 => random_mapping(rng, &name),
        4..6 => random_source(rng, &name),
        _ => random_vendor(rng, &name),
    };
    match (objects.remove(&path_of(&object)), rng.u8(..4)) {
        (Some(_), 0) => return,
        (Some(old), 1) => object = merged(old, json!({"metadata": {"name": format!("n{}", rng.u8(..6))}})),
        _ => {}
    }
    objects.insert(path_of(&object), object);
}

fn login(entry: &Value) -> Value {
    json!([entry["username"], items(&entry["groups"])])
}

fn by_field(
    name: &str,
    fields: impl IntoIterator<Item = (String, Value)>,
) -> impl Iterator<Item = ((String, String), Value)> {
    let given = fields.into_iter().filter(|(_, value)| !value.is_null() && *value != json!([]));
    given.map(move |(field, value)| ((name.into(), field), value))
}

impl Facts {
    /// Reads the cluster with none of the operator's code.
    fn of(cluster: &Cluster) -> Self {
        let mut facts = Self::default();
        let data = &cluster.get(AWS_AUTH)["data"];
        for (key, field) in [("mapRoles", "rolearn"), ("mapUsers", "userarn")] {
            let list: Value = serde_saphyr::from_str(&text(&data[key])).unwrap_or_default();
            facts.logins.extend(items(&list).iter().map(|entry| (text(&entry[field]), login(entry))));
        }
        for project in cluster.list(PROJECTS) {
            let name = text(&project["metadata"]["name"]);
            if project["metadata"]["labels"]["gitops-runtime.io/git-source"] == name {
                let mut fields = Vec::from(PROJECT_FIELDS.map(|field| (field.into(), project["spec"][field].clone())));
                fields.extend(items(&project["spec"]["syncWindows"]).iter().map(|_| ("suspend".into(), json!(true))));
                let source = &cluster.get(&at(APPLICATIONS, &name))["spec"]["source"];
                fields.extend(["path", "repoURL"].map(|field| (format!("source.{field}"), source[field].clone())));
                facts.teams.extend(by_field(&name, fields));
            }
        }
        for subprocessor in cluster.list(SUBPROCESSORS) {
            let fields = subprocessor["status"]["disclosure"].as_object().cloned().unwrap_or_default();
            facts.disclosures.extend(by_field(&text(&subprocessor["metadata"]["name"]), fields));
        }
        for object in [MAPPINGS, SOURCES, VENDORS].into_iter().flat_map(|path| cluster.list(path)) {
            let ready = condition(&object, "Ready");
            let is_plain = ["True Mapped", "True Reconciled"].contains(&readiness(&object).as_str());
            let messages = items(&object["status"]["warnings"]).iter().chain((!is_plain).then_some(&ready["message"]));
            facts
                .findings
                .extend(messages.map(|message| [&object["kind"], &object["metadata"]["name"], message].map(text)));
        }
        facts
    }

    /// What they will be if the plan comes true. Each change must start from what is there.
    fn after(mut self, plan: &Value) -> Self {
        for change in items(&plan["access"]) {
            let [before, after] =
                ["before", "after"].map(|side| change[side].is_object().then(|| login(&change[side])));
            let arn = text(&change["arn"]);
            assert_eq!(self.logins.remove(&arn), before, "{change}");
            self.logins.extend(after.map(|after| (arn, after)));
        }
        for (list, fields) in [("sources", &mut self.teams), ("subprocessors", &mut self.disclosures)] {
            for change in items(&plan[list]) {
                for field in items(&change["fields"]).iter().filter(|field| field["field"] != "repositoryMayHold") {
                    let key = (text(&change["name"]), text(&field["field"]));
                    assert_eq!(fields.remove(&key).unwrap_or_default(), field["before"], "{change}");
                    fields.extend(by_field(&key.0, [(key.1.clone(), field["after"].clone())]));
                }
            }
        }
        let findings = items(&plan["refusals"]).iter().chain(items(&plan["warnings"]));
        let in_status = findings.filter(|finding| finding["kind"] != "ConfigMap");
        self.findings =
            in_status.map(|finding| ["kind", "name", "message"].map(|field| text(&finding[field]))).collect();
        self
    }
}

#[test]
fn the_operator_does_exactly_what_was_predicted() {
    let cluster = Cluster::start();
    cluster.install_argo_crds();
    let theirs = format!("{NODE_ENTRY}- {{rolearn: '{}', username: same, groups: [developers]}}\n", role("theirs"));
    cluster.create(aws_auth(json!({"mapRoles": theirs})));
    let identity = json!({"allow": {"groups": ["developers", "system:masters", "system:nodes"]}});
    cluster.install(json!({"identity": identity, "leaderElection": {"enabled": false}}));
    cluster.create(foreign_project("n5"));

    let seed = std::env::var("PLAN_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = Rng::with_seed(seed);
    let mut objects = BTreeMap::new();
    let mut facts = Facts::of(&cluster);
    let mut seen = BTreeSet::new();
    let mut last_applied = 0;
    for _ in 0..ROUNDS {
        let old = objects.clone();
        (0..EDITS_PER_ROUND).for_each(|_| edit(&mut objects, &mut rng));
        let files: Vec<_> = objects.values().cloned().collect();
        let predicted = plan(&cluster, &files, &["--prune"]);
        println!("{}", predicted.outline().join(", "));
        seen.extend(predicted.outline().iter().map(|line| line.split(' ').next().unwrap().to_owned()));
        facts = facts.after(&predicted.json());

        // Creation times are whole seconds, and a plan is of all the files at once. So no operator runs yet.
        until("the next second", || Timestamp::now().as_second() > last_applied);
        apply(&cluster, &files).unwrap();
        last_applied = Timestamp::now().as_second();
        old.keys().filter(|path| !objects.contains_key(*path)).for_each(|path| cluster.delete(path));
        let operator = cluster.launch().start();
        GATES.into_iter().for_each(|gate| operator.await_pass(gate));
        becomes(|| Facts::of(&cluster), facts.clone());
        becomes(|| plan(&cluster, &files, &["--prune"]).outline(), [""; 0]);
        operator.stop();
    }
    let expected =
        "grant update revoke release add remove disclose withdraw DuplicateMapping NotAllowed NamespaceTaken";
    assert!(expected.split(' ').all(|word| seen.contains(word)), "the walk met only {seen:?}");
}
