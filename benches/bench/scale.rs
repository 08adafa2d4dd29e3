//! How each controller's cost grows, and that other people's objects cost nothing.

use crate::measure::*;
use crate::support::*;

const API: ClusterApi = ClusterApi("v1beta2");

fn cluster() -> Cluster {
    let cluster = installed(merged(only(&GATES), json!({"webhook": {"enabled": false}})));
    API.set_up(&cluster);
    cluster
}

fn row(title: &str, cluster: &Cluster, gate: &str) {
    let operator = release(cluster).start();
    await_all_ready(&operator, gate);
    let (cold, before) = (quiet(&operator), cluster.writes_of(&operator).len());
    create_input(cluster, API, gate, "one-more");
    let (one, writes) = (quiet(&operator) - cold, cluster.writes_of(&operator).len() - before);
    println!("| {title} | {cold:.2} s | {:.1} MiB | {:.0} ms | {writes} |", operator.memory("VmHWM"), one * 1000.0);
}

pub fn run() {
    println!(
        "| All gates on | Cold start, CPU | Peak memory | One more object, CPU | Its writes |\n|---|---|---|---|---|"
    );
    row("Idle", &cluster(), "KopsBootstrap");
    let busy = cluster();
    let filler = json!({"data": {"value": "x".repeat(1024)}});
    in_parallel(5000, |n| {
        drop(busy.create(object("v1", ["Secret", "ConfigMap"][n % 2], "kube-system", &format!("n{n}"), filler.clone())))
    });
    row("5,000 unrelated Secrets and ConfigMaps", &busy, "KopsBootstrap");
    drop(busy);
    for gate in GATES {
        let counts: &[_] =
            if ["IdentityMappings", "Compliance"].contains(&gate) { &[100, 1000, 5000] } else { &[100, 1000] };
        for count in counts {
            let cluster = cluster();
            in_parallel(*count, |n| create_input(&cluster, API, gate, &format!("n{n}")));
            row(&format!("{gate}, {count}"), &cluster, gate);
        }
    }
    let bytes = std::fs::metadata(binary()).unwrap().len();
    println!("\nThe binary, which is all that the image holds: {:.1} MiB", bytes as f64 / f64::from(1 << 20));
}
