//! A seeded random walk with the real process. The operator's simulation takes many more, with its own clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::*;

const STEPS: usize = 40;
/// Their mappings never change, so only a move can take their rights.
const ADMINS: [&str; 3] = ["admin-1", "admin-2", "admin-3"];
const OTHERS: [&str; 3] = ["a", "b", "c"];

#[test]
fn a_walk_over_mappings_backends_restarts_and_failures_keeps_every_promise() {
    let cluster = Cluster::start();
    install_crd(&cluster);
    let most_without_rights = Arc::new(AtomicUsize::new(0));
    let most = most_without_rights.clone();
    let aws = StandIn::start(&cluster, move |ack| {
        let lacks_its_policy = |name: &&&str| ack.aws.get(&role(name)).is_some_and(|entry| entry.policies.is_empty());
        most.fetch_max(ADMINS.iter().filter(lacks_its_policy).count(), Ordering::Relaxed);
    });
    aws.ack().aws.insert(role("creator"), Entry::by_hand("creator"));
    cluster.install(merged(values("aws-auth"), json!({"leaderElection": {"enabled": false}})));
    cluster.create(aws_auth(json!({"mapRoles": NODE_ENTRY})));
    for name in ADMINS.into_iter().chain(["creator", "workers"]) {
        cluster.create(in_group(name, ADMIN));
    }
    let mut operator = cluster.launch().start();
    until("the admins' lines", || ADMINS.iter().all(|name| has_line(&cluster, name)));
    let start = |backend: &str| cluster.launch().arg(format!("--identity-backend={backend}")).start();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..STEPS {
        let name = random.choice(OTHERS).unwrap();
        let path = at(MAPPINGS, name);
        let group = random.choice(["dev", "ops", ADMIN, "system:monitoring"]).unwrap();
        match random.u8(..8) {
            0..=2 if !cluster.exists(&path) => drop(cluster.create(in_group(name, group))),
            0 | 1 => drop(cluster.patch(&path, json!({"spec": {"groups": [group]}}))),
            2 => cluster.delete(&path),
            3 | 4 => {
                drop(operator);
                operator = start(random.choice(["aws-auth", "both", "access-entries", "access-entries"]).unwrap());
            }
            5 => {
                aws.ack().fault = random.choice([Fault::Down, Fault::Creates, Fault::Policies, Fault::Deletes]).unwrap()
            }
            6 => aws.ack().fault = Fault::None,
            _ => {
                let mut ack = aws.ack();
                ack.fault = Fault::None;
                ack.recheck_all();
            }
        }
        // The pause only varies how far the operator gets before the next step.
        std::thread::sleep(Duration::from_millis(random.u64(..400)));
        let ack = aws.ack();
        let roles = cluster.map_roles();
        assert!(ADMINS.iter().all(|name| has_role(&roles, name) || ack.aws.contains_key(&role(name))), "{roles}");
    }
    drop(operator);
    aws.ack().fault = Fault::None;
    OTHERS
        .iter()
        .filter(|name| cluster.exists(&at(MAPPINGS, name)))
        .for_each(|name| cluster.delete(&at(MAPPINGS, name)));
    let _operator = start("access-entries");
    becomes(|| OTHERS.map(|name| (aws.rights(name), has_line(&cluster, name))), [const { (None, false) }; 3]);
    becomes(
        || ADMINS.map(|name| aws.rights(name).filter(|_| !has_line(&cluster, name))),
        [(); 3].map(|()| Some(ADMIN.to_owned())),
    );
    assert_eq!(most_without_rights.load(Ordering::Relaxed), 1);
    assert!(cluster.map_roles().starts_with(NODE_ENTRY) && aws.rights("workers").is_none());
    assert_eq!(aws.ack().aws[&role("creator")], Entry::by_hand("creator"));
}
