//! How soon work goes on after each kind of interruption, with the chart's default timings.

use std::time::{Duration, Instant};

use crate::measure::*;
use crate::support::*;

/// Seconds from now until a new Vendor is disclosed.
fn until_working(cluster: &Cluster) -> f64 {
    let started = Instant::now();
    let path = cluster.create(vendor(&format!("v{}", fastrand::u32(..))));
    becomes(|| readiness(&cluster.get(&path)), "True Reconciled");
    started.elapsed().as_secs_f64()
}

/// Seconds until a deletion is revoked. The operator is frozen during the restore, and so sees no outage.
fn after_a_restore(leader_election: bool) -> f64 {
    // The term must outlast the restore, or a new one would list again anyway.
    let election = json!({"enabled": leader_election, "leaseDuration": "10m", "renewDeadline": "5m"});
    let cluster = installed(json!({"webhook": {"enabled": false}, "leaderElection": election}));
    let operator = release(&cluster).start();
    let leaver = path_of(&cluster.reaches(&cluster.create(mapping("leaver")), "True Mapped"));
    let snapshot = cluster.snapshot();
    for n in 0..300 {
        cluster.patch("/api/v1/namespaces/default", annotated(json!({}), "count", &n.to_string()));
    }
    cluster.reaches(&cluster.create(mapping("lost")), "True Mapped");
    operator.signal("STOP");
    cluster.restore(&snapshot);
    until("the mappings", || cluster.request("GET", MAPPINGS, &Value::Null).is_ok());
    cluster.delete(&leaver);
    operator.signal("CONT");
    milliseconds(|| until("the revocation", || !has_role(&cluster.map_roles(), "leaver"))) / 1000.0
}

pub fn run() {
    interruptions();
    println!("\n| Until a mapping is revoked after etcd is restored | Measured | Limit |\n|---|---|---|");
    for (leader_election, title) in [(true, "With leader election"), (false, "Without")] {
        println!("| {title} | {:.2} s | 30 s |", after_a_restore(leader_election));
    }
}

fn interruptions() {
    let cluster = installed(json!({"webhook": {"enabled": false}}));
    let (proxy, mut samples) = (Proxy::to(&cluster), Samples::default());
    let start = || release(&cluster).through(&proxy).start();
    let outage = |run| std::thread::sleep(Duration::from_millis(12_000 + 1700 * run as u64));
    let mut leader = start();
    for run in 0..runs() {
        for signal in ["TERM", "KILL"] {
            until_working(&cluster);
            let follower = start();
            quiet(&follower);
            leader.signal(signal);
            until("the leader to stop working", || !leader.leads("host"));
            samples.add(signal, until_working(&cluster));
            leader = follower;
        }
        cluster.stop_server();
        outage(run);
        cluster.start_server();
        samples.add("restart", until_working(&cluster));
        proxy.black_hole();
        outage(run);
        proxy.heal();
        samples.add("silence", until_working(&cluster));
        cluster.delete_crd("vendors.compliance.miloapis.com")();
        samples.add("crd", until_working(&cluster));
    }
    println!("| Until a new Vendor is disclosed | Median | Worst |\n|---|---|---|");
    for (name, title) in [
        ("TERM", "After SIGTERM to the leader"),
        ("KILL", "After SIGKILL to the leader"),
        ("restart", "After the API server is back"),
        ("silence", "After all connections went silent, and new ones work"),
        ("crd", "After its CRD is deleted and made again"),
    ] {
        println!("| {title} | {:.2} s | {:.2} s |", samples.median(name).unwrap(), samples.largest(name));
    }
}
