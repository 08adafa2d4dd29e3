//! A cluster full of other people's objects, with a thousand of each of ours, all gates and the webhook.

use std::time::{Duration, Instant};

use crate::measure::*;
use crate::support::*;

const API: ClusterApi = ClusterApi("v1beta2");
const OURS: usize = 1000;
const NAMESPACES: usize = 5000;
const FOREIGN_APPLICATIONS: usize = 10_000;
/// Milliseconds from the start of the process.
const DELETIONS_AT: [u64; 5] = [0, 1000, 3000, 6000, 10_000];

fn fill(cluster: &Cluster) {
    in_parallel(NAMESPACES, |n| cluster.namespace(&format!("theirs-{n}")));
    in_parallel(FOREIGN_APPLICATIONS, |n| {
        let namespace = if n % 2 == 0 { helm::NAMESPACE.into() } else { format!("theirs-{}", n % NAMESPACES) };
        cluster.create(foreign_application(&namespace, &format!("theirs-{n}"), 8000));
    });
    for gate in GATES {
        in_parallel(OURS, |n| create_input(cluster, API, gate, &format!("n{n}")));
    }
}

pub fn run() {
    let cluster = installed(only(&GATES));
    API.set_up(&cluster);
    // An earlier process has mapped the leavers, and is gone before anything else is made.
    let earlier = release(&cluster).start();
    let leaver = |time| format!("leaver-{time}");
    for time in DELETIONS_AT {
        cluster.reaches(&cluster.create(mapping(&leaver(time))), "True Mapped");
    }
    earlier.stop();
    let webhooks = cluster.get(WEBHOOK)["webhooks"].clone();
    cluster.patch(WEBHOOK, json!({"webhooks": null}));
    fill(&cluster);
    cluster.patch(WEBHOOK, json!({"webhooks": webhooks}));

    let launch = release(&cluster);
    let before = cluster.get(AWS_AUTH).to_string();
    let mut until_map = watch_aws_auth(&cluster);
    reconnect(&cluster);
    let entry = |time| format!("role/{}\\", leaver(time));
    DELETIONS_AT.into_iter().for_each(|time| assert_has(&before, &entry(time)));
    let started = Instant::now();
    let operator = launch.spawn();
    let revocations = DELETIONS_AT.map(|time| {
        std::thread::sleep(Duration::from_millis(time).saturating_sub(started.elapsed()));
        let took = milliseconds(|| {
            cluster.delete(&at(MAPPINGS, &leaver(time)));
            until_map(&|json| !json.contains(&entry(time)));
        });
        format!("{took:.0}")
    });
    drop(until_map);
    GATES.iter().for_each(|gate| await_all_ready(&operator, gate));
    let all_ready = started.elapsed().as_secs_f64();
    let cold = quiet(&operator);
    assert_has(cluster.dry_create(&with_spec(source("x"), json!({"sourceNamespace": "cf-n7"}))).text, "NamespaceTaken");
    assert_has(cluster.dry_create(&with_spec(mapping("x"), json!({"arn": role("n7")}))).text, "DuplicateMapping");
    println!("| A crowded cluster | Measured | Limit |\n|---|---|---|");
    println!("| Peak memory | {:.1} MiB | 64 MiB |", operator.memory("VmHWM"));
    println!(
        "| Until a mapping deleted 0, 1, 3, 6 and 10 s after the start is revoked | {} ms | 2 s |",
        revocations.join(", ")
    );
    println!("| Until all our objects are Ready | {all_ready:.0} s | |");
    println!("| CPU until quiet | {cold:.1} s | |");
}
