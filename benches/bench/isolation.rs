//! What other people's objects and webhooks cost us in time. The cluster tests check memory and behaviour.

use std::time::{Duration, Instant};

use crate::measure::*;
use crate::support::*;

const CHANGES: usize = 100;

fn row(given: &str, measured: String, limit: &str) {
    println!("| {given} | {measured} | {limit} |");
}

fn cluster(gates: &[&str]) -> Cluster {
    installed(merged(only(gates), json!({"webhook": {"enabled": false}})))
}

/// Milliseconds of CPU for each change of health, where each has time to be handled alone.
fn health_cost(cluster: &Cluster, operator: &Operator, application: &str) -> f64 {
    let before = quiet(operator);
    for n in 0..CHANGES {
        let health = ["Degraded", "Healthy"][n % 2];
        cluster.patch(application, json!({"status": {"health": {"status": health}}}));
        std::thread::sleep(Duration::from_millis(30));
    }
    (cpu(operator) - before) * 1000.0 / CHANGES as f64
}

fn wildcards(count: usize) {
    let cluster = cluster(&["GitSources"]);
    in_parallel(count, |n| drop(cluster.create(wildcard_source(&format!("team{n}")))));
    let operator = release(&cluster).start();
    let slowest = slowest_probe(&operator, || await_all_ready(&operator, "GitSources"));
    assert!(!operator.log().contains("no longer leading"));
    let measured = format!("{:.2} s of CPU; slowest probe {slowest:.0} ms", quiet(&operator));
    let limit = if count == 1000 { "4 s, and no freeze" } else { "no freeze" };
    row(&format!("{count} sources that deploy to `*-NAME`, cold start"), measured, limit);
    if count > 1000 {
        return;
    }
    let theirs = cluster.create(foreign_application("default", "theirs", 8000));
    let cost = |application: &str| format!("{:.2} ms of CPU", health_cost(&cluster, &operator, application));
    row("Then the health of a stranger's Application changes", cost(&theirs), "0.5 ms");
    row("The same for a source's own Application", cost(&at(APPLICATIONS, "team7")), "3 ms");
}

fn scripts() {
    let cluster = cluster(&["KopsBootstrap"]);
    ClusterApi("v1beta2").set_up(&cluster);
    let operator = release(&cluster).start();
    let before = quiet(&operator);
    let slowest = slowest_probe(&operator, || {
        cluster.create(compressed_scripts("theirs"));
        quiet(&operator);
    });
    let measured = format!("{:.1} ms of CPU; slowest probe {slowest:.0} ms", (cpu(&operator) - before) * 1000.0);
    row("A labelled ConfigMap of 50 compressed scripts", measured, "no freeze");
}

fn slow_webhook() {
    let cluster = cluster(&["GitSources"]);
    let sample = object("argoproj.io/v1alpha1", "AppProject", helm::NAMESPACE, "sample", json!({"spec": {}}));
    let _webhook = cluster.webhook(&sample, |project| {
        let name = text(&project["metadata"]["name"]);
        if name.starts_with("slow") && !name.contains("-x") {
            std::thread::sleep(Duration::from_secs(10));
        }
        json!([])
    });
    (0..24).for_each(|n| drop(cluster.create(wildcard_source(&format!("slow{n:02}")))));
    // Their names put some of these at each place in the line.
    let others = ["a", "slow05-x", "slow12-x", "slow18-x", "z"].map(|name| {
        cluster.create(with_spec(source(name), json!({"destinations": [{"server": LOCAL, "namespace": name}]})))
    });
    let launch = release(&cluster);
    let started = Instant::now();
    let _operator = launch.spawn();
    others.iter().for_each(|path| drop(cluster.reaches(path, "True Reconciled")));
    let listed = started.elapsed().as_secs_f64();
    let new = milliseconds(|| drop(cluster.reaches(&cluster.create(source("new")), "True Reconciled"))) / 1000.0;
    let measured = format!("others wait {listed:.2} s from a cold start, and a new one {new:.2} s");
    row("A webhook takes 10 s over the projects of 24 sources", measured, "3 s");
}

pub fn run() {
    println!("| Given | Measured | Limit |\n|---|---|---|");
    wildcards(1000);
    wildcards(3000);
    scripts();
    slow_webhook();
}
