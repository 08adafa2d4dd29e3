//! Moving many mappings to the backend `both`.

use std::io::BufRead;
use std::time::Duration;

use crate::measure::*;
use crate::support::*;

const COUNT: usize = 3000;
const ENTRIES: &str = "/apis/eks.services.k8s.aws/v1alpha1/namespaces/kube-system/accessentries";

/// Reports each new object as synced, as ACK would.
fn sync_all(cluster: &Cluster) {
    let events = cluster.stream(&format!("{ENTRIES}?watch=true")).lines();
    let events = events.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let synced = json!({"status": {"conditions": [{"type": "ACK.ResourceSynced", "status": "True"}]}});
    for event in events.filter(|event| event["type"] == "ADDED").take(COUNT) {
        cluster.patch(&format!("{}/status", path_of(&event["object"])), synced.clone());
    }
}

pub fn run() {
    let cluster = installed(merged(only(&["IdentityMappings"]), json!({"webhook": {"enabled": false}})));
    cluster.create(stand_in_crd("eks.services.k8s.aws/v1alpha1", "AccessEntry", "Namespaced", true));
    in_parallel(COUNT, |n| drop(cluster.create(mapping(&format!("n{n}")))));
    let before = release(&cluster).start();
    await_all_ready(&before, "IdentityMappings");
    before.stop();

    let identity = json!({"backend": "both", "accessEntries": {"clusterName": "prod"}});
    cluster.install(merged(only(&["IdentityMappings"]), json!({"identity": identity})));
    let operator = release(&cluster).start();
    sync_all(&cluster);
    while !cluster.list(MAPPINGS).iter().all(|mapping| condition(mapping, "AccessEntry")["status"] == "True") {
        std::thread::sleep(Duration::from_secs(3));
    }
    println!("| Moving 3,000 mappings to `both` | Measured | Limit |\n|---|---|---|");
    println!("| CPU until quiet | {:.1} s | 8 s |", quiet(&operator));
    println!("| Peak memory | {:.1} MiB | |", operator.memory("VmHWM"));
}
