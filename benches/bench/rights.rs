//! `kubectl gitops plan` over many principals, roles and bindings, and over ten times as many.

use std::path::Path;

use fastrand::Rng;

use crate::measure::*;
use crate::plan::measure;
use crate::support::rbac::*;
use crate::support::*;

const PRINCIPALS: usize = 5000;
const ROLES: usize = 2000;
const BINDINGS: usize = 10_000;
const NAMESPACES: usize = 500;
const OBJECTS_PER_FILE: usize = 1000;
const RESOURCES: [&str; 6] = ["pods", "secrets", "configmaps", "services", "pods/log", "events"];

/// With `edits`, every tenth object differs. A tenth of the bindings is for ServiceAccounts, and a hundredth is
/// for the whole cluster.
fn objects(times: usize, edits: bool) -> Vec<Value> {
    let [principals, roles, bindings, namespaces] = [PRINCIPALS, ROLES, BINDINGS, NAMESPACES].map(|it| it * times);
    let rng = |kind: u64, n: usize| Rng::with_seed(kind << 40 | (n as u64) << 1 | u64::from(edits && n % 10 == 3));
    let group = |rng: &mut Rng| format!("g{}", rng.usize(..roles));
    let principal = |n| {
        let rng = &mut rng(0, n);
        access_entry(
            &format!("p{n}"),
            &[&group(rng), &group(rng)],
            &[("View", &format!("n{}", rng.usize(..namespaces)))],
        )
    };
    let role = |n| {
        let rng = &mut rng(1, n);
        let mut any_rule =
            || rule(rng.choice(["get,list", "get,create", "delete"]).unwrap(), "", rng.choice(RESOURCES).unwrap());
        rbac_role(
            "",
            &format!("r{n}"),
            &[any_rule(), any_rule(), any_rule(), rule("get", "x.example", &format!("w{n}"))],
        )
    };
    let bound = |n: usize| {
        let rng = &mut rng(2, n);
        let namespace = if n.is_multiple_of(100) { String::new() } else { format!("n{}", n % namespaces) };
        let role =
            if n % 7 == 1 { rng.choice(["view", "edit"]).unwrap().into() } else { format!("r{}", rng.usize(..roles)) };
        let subject = if n % 10 == 5 {
            format!("ServiceAccount/n{}/s", rng.usize(..namespaces))
        } else {
            format!("Group/{}", group(rng))
        };
        binding(&namespace, &format!("b{n}-{role}"), &role, &[&subject])
    };
    (0..principals).map(principal).chain((0..roles).map(role)).chain((0..bindings).map(bound)).collect()
}

fn write_tree(folder: &Path, objects: &[Value]) {
    std::fs::create_dir(folder).unwrap();
    for (n, chunk) in objects.chunks(OBJECTS_PER_FILE).enumerate() {
        let documents: Vec<_> = chunk.iter().map(|object| serde_saphyr::to_string(object).unwrap()).collect();
        std::fs::write(folder.join(format!("{n}.yaml")), documents.join("---\n")).unwrap();
    }
}

/// Gives the CPU time.
fn row(times: usize) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    write_tree(&folder.path().join("base"), &objects(times, false));
    write_tree(&folder.path().join("files"), &objects(times, true));
    let mut samples = Samples::default();
    for _ in 0..runs() {
        let plan = measure(folder.path(), ["base", "files"], &mut samples);
        assert!(items(&plan["rights"]).len() > PRINCIPALS * times / 10);
    }
    let [time, cpu] = ["time", "cpu"].map(|name| samples.median(name).unwrap());
    let counts = [PRINCIPALS, ROLES, BINDINGS].map(|count| (count * times).to_string()).join(", ");
    println!("| {counts} | {time:.2} s | {cpu:.2} s | {:.0} MiB |", samples.largest("memory"));
    cpu
}

pub fn run() {
    println!("| Principals, roles and bindings | Time | CPU | Peak memory |\n|---|---|---|---|");
    let [small, large] = [1, 10].map(row);
    println!("\nTen times the input takes {:.1} times the CPU.", large / small);
}
