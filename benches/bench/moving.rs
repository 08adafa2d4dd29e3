//! Moving many mappings to the backend `both`.

use std::time::Duration;

use crate::measure::*;
use crate::support::*;

const COUNT: usize = 3000;
const ENTRIES: &str = "/apis/eks.services.k8s.aws/v1alpha1/namespaces/kube-system/accessentries";

/// Reports each new object as synced, as ACK would.
fn sync_new_entries(cluster: &Cluster) {
    let synced = json!({"status": {"conditions": [{"type": "ACK.ResourceSynced", "status": "True"}]}});
    for entry in cluster.list(ENTRIES).iter().filter(|entry| entry["status"].is_null()) {
        cluster.patch(&format!("{}/status", path_of(entry)), synced.clone());
    }
}

pub fn run() {
    let cluster = installed(merged(only(&["IdentityMappings"]), json!({"webhook": {"enabled": false}})));
    cluster.create(stand_in_crd("eks.services.k8s.aws/v1alpha1", "AccessEntry", "Namespaced", true));
    in_parallel(COUNT, |n| drop(cluster.create(mapping(&format!("n{n}")))));
    let before = release(&cluster).start();
    await_all_ready(&before, "IdentityMappings");
    before.stop();

    let identity =
        json!({"revocationGuard": {"enabled": true}, "backend": "both", "accessEntries": {"clusterName": "prod"}});
    cluster.install(merged(only(&["IdentityMappings"]), json!({"identity": identity})));
    let operator = release(&cluster).start();
    while !cluster.list(MAPPINGS).iter().all(|mapping| condition(mapping, "AccessEntry")["status"] == "True") {
        std::thread::sleep(Duration::from_secs(3));
        sync_new_entries(&cluster);
    }
    println!("| Moving 3,000 mappings to `both` | Measured | Limit |\n|---|---|---|");
    println!("| CPU until quiet | {:.1} s | 8 s |", quiet(&operator));
    println!("| Peak memory | {:.1} MiB | |", operator.memory("VmHWM"));
}
