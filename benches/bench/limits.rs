//! Every kind at its total, of objects and of bytes at once.

use crate::measure::*;
use crate::support::*;

const API: ClusterApi = ClusterApi("v1beta2");
const MAPPING_TOTAL: usize = 10_000;
const OTHER_TOTAL: usize = 5000;
/// So that each kind is seen to be full.
const SURPLUS: usize = 20;

/// All but KopsConfigs are padded to about their share of the total bytes.
fn padded(cluster: &Cluster, gate: &str, name: &str) -> Value {
    let text = |length| "x".repeat(length);
    match gate {
        "GitSources" => with_helm_values(source(name), small_objects(700)),
        "IdentityMappings" => with_spec(mapping(name), json!({"groups": [text(200), text(150)]})),
        "Compliance" => with_spec(vendor(name), json!({"legalEntity": text(250), "displayName": text(250)})),
        _ => merged(kops_config(name), API.owner(cluster, "Machine", name)),
    }
}

pub fn run() {
    let cluster = installed(only(&GATES));
    API.set_up(&cluster);
    let webhooks = cluster.get(WEBHOOK)["webhooks"].clone();
    cluster.patch(WEBHOOK, json!({"webhooks": null}));
    let last = GATES.map(|gate| {
        let total = if gate == "IdentityMappings" { MAPPING_TOTAL } else { OTHER_TOTAL };
        in_parallel(total + SURPLUS, |n| drop(cluster.create(padded(&cluster, gate, &format!("n{n}")))));
        cluster.create(padded(&cluster, gate, "the-last"))
    });
    cluster.patch(WEBHOOK, json!({"webhooks": webhooks}));

    let cold = release(&cluster).start();
    quiet(&cold);
    last.iter().for_each(|path| drop(cluster.reaches(path, "False OverLimit")));
    let cold_peak = cold.memory("VmHWM");
    cold.stop();
    let restarted = release(&cluster).start();
    quiet(&restarted);
    println!("| Every kind at its total | Measured | Limit |\n|---|---|---|");
    println!("| Peak memory, cold start | {cold_peak:.1} MiB | 256 MiB |");
    println!("| Peak memory, restart | {:.1} MiB | 256 MiB |", restarted.memory("VmHWM"));
}
