//! A thousand mappings, beside the peer and beside bare requests.

use std::io::BufRead;
use std::process::Command;
use std::time::Instant;

use crate::measure::*;
use crate::support::*;

const COUNT: usize = 1000;
const CHANGES: usize = 15;

fn writes(cluster: &Cluster, since: usize, resource: impl Fn(&Value) -> bool) -> f64 {
    cluster.audit()[since..]
        .iter()
        .filter(|request| is_write(request) && resource(&request["objectRef"]["resource"]))
        .count() as f64
}

/// One run on a cluster of its own. `peer` is the peer's binary, or None for ours.
fn measure(samples: &mut Samples, peer: Option<&str>) {
    let cluster = installed(json!({"crds": {"enabled": peer.is_none()}}));
    if peer.is_some() {
        // It cannot decode our status, and its own CRD has none.
        cluster.create(stand_in_crd("iamauthenticator.k8s.aws/v1alpha1", "IAMIdentityMapping", "Cluster", false));
        cluster.await_crds();
    }
    cluster.create(aws_auth(json!({"mapRoles": "[]\n"})));
    // The peer has no webhook, so the measured requests pass none on either side.
    cluster.patch(WEBHOOK, json!({"webhooks": null}));
    in_parallel(COUNT, |n| drop(cluster.create(mapping(&format!("m{n}")))));
    let subject = json!([{"kind": "ServiceAccount", "name": "peer", "namespace": helm::NAMESPACE}]);
    let admin = json!({"subjects": subject, "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}});
    cluster.create(object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", "peer", admin));
    let peer_kubeconfig = cluster.write("peer", kubeconfig(cluster.address(), cluster.token("peer"), "default"));
    let prepare = || -> Box<dyn FnOnce() -> Process + '_> {
        let Some(peer) = peer else {
            let launch = release(&cluster);
            return Box::new(|| launch.spawn().into_process());
        };
        let (mut command, log) = (Command::new(peer), cluster.file("peer.log"));
        command.env_clear().env("KUBECONFIG", &peer_kubeconfig);
        Box::new(move || Process::spawn(&mut command, log))
    };

    let (start, mut until_map) = (prepare(), watch_aws_auth(&cluster));
    let started = Instant::now();
    let mut process = start();
    until_map(&|json| json.matches("rolearn").count() == COUNT);
    samples.add("complete", started.elapsed().as_secs_f64());
    drop(until_map);
    samples.add("cpu", quiet(&process));
    samples.add("memory", process.memory("VmHWM"));
    samples.add("cold writes", writes(&cluster, 0, |resource| resource == "configmaps"));

    process.signal("TERM");
    process.exit_code();
    let since = cluster.audit().len();
    let process = prepare()();
    quiet(&process);
    samples.add("restart writes", writes(&cluster, since, |resource| resource != "leases"));

    for n in 0..CHANGES {
        let (name, pause) = (format!("new-{n}-x"), || std::thread::sleep(std::time::Duration::from_millis(200)));
        let mut until_map = watch_aws_auth(&cluster);
        reconnect(&cluster);
        pause();
        samples.add(
            "new",
            milliseconds(|| {
                cluster.create(mapping(&name));
                until_map(&|json| json.contains(&name));
            }),
        );
        pause();
        if peer.is_none() {
            samples.add(
                "deleted",
                milliseconds(|| {
                    cluster.delete(&at(MAPPINGS, &name));
                    until_map(&|json| !json.contains(&name));
                }),
            );
        }
    }
    drop(process);
    if peer.is_none() {
        (0..CHANGES).for_each(|n| samples.add("floor", bare_requests(&cluster, &cluster, n, || ())));
        (CHANGES..2 * CHANGES).for_each(|n| samples.add("watching floor", as_a_controller(&cluster, n)));
    }
}

/// Creates a mapping, and after `notice` has `writer` send an aws-auth that was prepared beforehand.
fn bare_requests(cluster: &Cluster, writer: &Kube, n: usize, notice: impl FnOnce()) -> f64 {
    let name = format!("floor-{n}-x");
    let mut until_map = watch_aws_auth(cluster);
    let mut map = cluster.get(AWS_AUTH);
    map["data"]["mapRoles"] = format!("{}- rolearn: {}\n", text(&map["data"]["mapRoles"]), role(&name)).into();
    let map = map.to_string();
    reconnect(writer);
    std::thread::sleep(std::time::Duration::from_millis(200));
    std::thread::scope(|scope| {
        // Timed, like the others, to the watch event and not to the write's reply.
        milliseconds(|| {
            cluster.create(mapping(&name));
            notice();
            scope.spawn(|| assert!(writer.request_text("PUT", AWS_AUTH, &map).is_ok()));
            until_map(&|json| json.contains(&name));
        })
    })
}

/// What any controller must add: it learns of the mapping from a watch, follows aws-auth, and is no admin.
fn as_a_controller(cluster: &Cluster, n: usize) -> f64 {
    let account = kubeconfig(cluster.address(), cluster.token(helm::RELEASE), "");
    let writer = Kube::new(&cluster.write("controller", account));
    let since = text(&cluster.get(&format!("{MAPPINGS}?limit=1"))["metadata"]["resourceVersion"]);
    let mut mappings = cluster.stream(&format!("{MAPPINGS}?watch=true&resourceVersion={since}")).lines();
    let _its_own_watch = watch_aws_auth(cluster);
    bare_requests(cluster, &writer, n, || drop(mappings.next()))
}

pub fn run() {
    let (mut ours, mut theirs, peer) = (Samples::default(), Samples::default(), std::env::var("PEER_BIN").ok());
    for _ in 0..runs() {
        measure(&mut ours, None);
        peer.iter().for_each(|peer| measure(&mut theirs, Some(peer)));
    }
    println!("| 1,000 mappings | Ours | Peer | Peer / ours |\n|---|---|---|---|");
    for (name, title, unit, digits) in [
        ("cpu", "Cold start, CPU until quiet", " s", 2),
        ("complete", "Cold start, until aws-auth is complete", " s", 2),
        ("memory", "Peak memory", " MiB", 1),
        ("cold writes", "Writes of aws-auth and the ledger, cold start", "", 0),
        ("restart writes", "Writes on a restart, Leases aside", "", 0),
        ("new", "One new mapping, until it is in aws-auth", " ms", 1),
        ("deleted", "One deleted mapping, until it is revoked", " ms", 1),
        ("floor", "Floor: one create and one write, as bare requests", " ms", 1),
        ("watching floor", "The same, with a controller's watches and ServiceAccount", " ms", 1),
    ] {
        let (ours, theirs) = (ours.median(name), theirs.median(name));
        let show = |value: Option<f64>| value.map_or(String::new(), |value| format!("{value:.digits$}{unit}"));
        let ratio = theirs
            .zip(ours)
            .filter(|(_, ours)| *ours > 0.0)
            .map_or(String::new(), |(theirs, ours)| format!("{:.1}", theirs / ours));
        println!("| {title} | {} | {} | {ratio} |", show(ours), show(theirs));
    }
}
