//! Three replicas and all four controllers, under seeded random edits and faults.
//! `SOAK_STEPS` and `SOAK_SEED` make it longer or different.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::git_sources::foreign_project;
use crate::identity::append;
use crate::support::*;

const API: ClusterApi = ClusterApi("v1beta2");
const STEPS_PER_FAULT: u64 = 25;

struct Replica {
    operator: Operator,
    proxy: Proxy,
}

fn replica(cluster: &Cluster) -> Replica {
    let proxy = Proxy::to(cluster);
    Replica { operator: cluster.launch().through(&proxy).start(), proxy }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

fn edit(cluster: &Cluster, rng: &mut Rng, step: u64) {
    let name = format!("n{}", rng.u8(..6));
    let (object, change) = match rng.u8(..9) {
        0 | 1 => (
            vendor(&name),
            json!({"complianceProfile": {"phase": rng.choice(["Active", "Active", "Draft"]), "purpose": step.to_string()}}),
        ),
        2..=4 => (mapping(&name), json!({"username": format!("user-{step}")})),
        5 | 6 => (source(&name), json!({"source": {"path": step.to_string()}})),
        7 => (kops_config(&name), json!({"maxSizeBytes": 2000 + step})),
        _ => return append(cluster, &format!("theirs-{step}")),
    };
    let path = path_of(&object);
    if cluster.exists(&path) && rng.u8(..3) == 0 {
        cluster.delete(&path);
    } else if cluster.exists(&path) {
        cluster.patch(&path, json!({"spec": change}));
    } else if object["kind"] == "KopsConfig" {
        cluster.create(merged(object, API.owner(cluster, "Machine", &format!("m{step}"))));
    } else {
        cluster.create(object);
    }
}

/// Starts a fault, which lasts until [`heal`].
fn inflict(cluster: &Cluster, replicas: &mut [Replica], fault: u64, rng: &mut Rng) {
    let leader = eventually("a leader", || replicas.iter().position(|replica| replica.operator.leads("host")));
    let flaky = |replica: &Replica, faults: &'static [Fault], mut rng: Rng| {
        replica.proxy.set(move |_| if rng.u8(..3) == 0 { *rng.choice(faults).unwrap() } else { Fault::Pass });
        replica.proxy.cut_open();
    };
    match fault {
        0 => replicas[leader] = replica(cluster),
        1 => replicas[leader].operator.signal("STOP"),
        2 => replicas[leader].proxy.black_hole(),
        3 => {
            cluster.stop_server();
            cluster.start_server();
        }
        4 => flaky(&replicas[leader], &[Fault::Status(429), Fault::Status(500)], rng.fork()),
        5 => flaky(&replicas[leader], &[Fault::Cut, Fault::LoseReply], rng.fork()),
        _ => {
            replicas[leader]
                .proxy
                .set(|line| if line.contains("watch=true") { Fault::Status(410) } else { Fault::Pass });
            replicas[leader].proxy.cut_open();
        }
    }
    if fault < 3 {
        let others = || replicas.iter().enumerate().filter(|(index, _)| fault == 0 || *index != leader);
        until("a successor", || others().any(|(_, replica)| replica.operator.leads("host")));
    }
}

fn heal(replicas: &[Replica]) {
    for replica in replicas {
        replica.operator.signal("CONT");
        replica.proxy.heal();
    }
}

/// What is still wrong.
fn unconverged(cluster: &Cluster) -> Vec<String> {
    let names = |objects: &[Value]| {
        objects
            .iter()
            .map(|o| text(&o["metadata"]["name"]))
            .filter(|name| name.starts_with('n'))
            .collect::<BTreeSet<_>>()
    };
    let [vendors, mappings, sources, configs, subprocessors, applications] =
        [VENDORS, MAPPINGS, SOURCES, KOPS_CONFIGS, SUBPROCESSORS, APPLICATIONS].map(|path| cluster.list(path));
    let pairs = |objects: &[Value], pointer| -> Vec<_> {
        objects
            .iter()
            .filter(|o| o["metadata"]["name"] != "theirs")
            .map(|o| json!([o["metadata"]["name"], o.pointer(pointer)]))
            .collect()
    };
    let active: Vec<_> =
        vendors.iter().filter(|vendor| vendor["spec"]["complianceProfile"]["phase"] == "Active").cloned().collect();
    let (roles, mut wrong) = (cluster.map_roles(), Vec::new());
    for (what, holds) in [
        (
            "disclosures",
            pairs(&active, "/spec/complianceProfile/purpose") == pairs(&subprocessors, "/status/disclosure/purpose"),
        ),
        ("applications", pairs(&sources, "/spec/source") == pairs(&applications, "/spec/source")),
        ("projects", names(&cluster.list(PROJECTS)).len() == 2 * sources.len()),
        ("secrets", names(&configs).is_subset(&names(&cluster.list(SECRETS)))),
        ("revocations", roles.matches("role/n").count() == mappings.len()),
        (
            "entries",
            mappings
                .iter()
                .all(|m| roles.contains(&format!("{}\n  username: {}", m["spec"]["arn"], m["spec"]["username"]))),
        ),
    ] {
        wrong.extend((!holds).then(|| what.to_owned()));
    }
    let inputs = [vendors, mappings, sources, configs].concat();
    wrong.extend(inputs.iter().filter(|input| !readiness(input).starts_with("True")).map(path_of));
    wrong
}

#[test]
fn nothing_foreign_or_private_is_touched_and_everything_converges() {
    let (steps, seed) = (setting("SOAK_STEPS", 7 * STEPS_PER_FAULT), setting("SOAK_SEED", 1));
    // Without its cache the server can replay every revision, also across its own restarts.
    let cluster = Cluster::start_with(&["--watch-cache=false", "--etcd-compaction-interval=0"]);
    cluster.install_argo_crds();
    API.set_up(&cluster);
    cluster.install(merged(only(&GATES), quick_leases()));
    cluster.create(aws_auth(json!({"mapRoles": NODE_ENTRY})));
    let foreign = [
        object("compliance.miloapis.com/v1alpha1", "Subprocessor", "", "theirs", json!({"spec": {"vendorRef": "n1"}})),
        foreign_project("theirs"),
        application(helm::NAMESPACE, "theirs", "theirs", "default"),
        object("v1", "Secret", "default", "theirs", json!({})),
    ];
    let foreign = foreign.map(|object| cluster.get(&cluster.create(object)));
    let since = cluster.get(AWS_AUTH)["metadata"]["resourceVersion"].clone();
    let mut replicas = [(); 3].map(|()| replica(&cluster));
    let largest =
        |replicas: &[Replica]| replicas.iter().map(|replica| replica.operator.memory("RssAnon")).fold(0.0, f64::max);

    let mut rng = Rng::with_seed(seed);
    (0..40).for_each(|step| edit(&cluster, &mut rng, step));
    becomes(|| unconverged(&cluster), [""; 0]);
    let (warm, mut faults) = (largest(&replicas), Vec::new());
    for step in 0..steps {
        if step % STEPS_PER_FAULT == 0 {
            heal(&replicas);
            if faults.is_empty() {
                faults.extend(0..7);
                rng.shuffle(&mut faults);
            }
            inflict(&cluster, &mut replicas, faults.pop().unwrap(), &mut rng);
        }
        edit(&cluster, &mut rng, 40 + step);
        std::thread::sleep(std::time::Duration::from_millis(rng.u64(..100)));
    }
    heal(&replicas);
    becomes(|| unconverged(&cluster), [""; 0]);
    assert!(replicas.iter_mut().all(|replica| replica.operator.exited().is_none()));
    assert!(largest(&replicas) < warm + 4.0, "grew from {warm} MiB to {} MiB", largest(&replicas));

    for object in foreign {
        assert_eq!(cluster.get(&path_of(&object)), object);
    }
    let disclosures = cluster.history(SUBPROCESSORS, &since);
    assert!(disclosures.len() > 10 && !disclosures.iter().any(has_private_vendor_field));
    let mut theirs = String::from(NODE_ENTRY);
    for event in cluster
        .history("/api/v1/namespaces/kube-system/configmaps", &since)
        .iter()
        .filter(|e| e["object"]["metadata"]["name"] == "aws-auth")
    {
        let roles = text(&event["object"]["data"]["mapRoles"]);
        let now: String = roles.split_inclusive('\n').filter(|line| !line.contains('"')).collect();
        assert!(now.starts_with(&theirs), "seed {seed}: {theirs} became {now}");
        theirs = now;
    }
    assert_has(theirs, "# theirs");
}
