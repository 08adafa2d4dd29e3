//! Plans whose cost must grow in line with their input.

use std::path::Path;
use std::process::Command;

use crate::measure::*;
use crate::support::*;

fn write(path: &Path, objects: impl Iterator<Item = Value>) {
    std::fs::write(path, objects.map(|object| format!("{object}\n")).collect::<String>()).unwrap();
}

fn mappings(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|n| mapping(&format!("n{n}")))
}

fn deployment(values: Value) -> impl Iterator<Item = Value> {
    helm::render(values).into_iter().filter(|object| object["kind"] == "Deployment")
}

fn json_lines(folder: &Path, count: usize) {
    write(&folder.join("files/log.json"), (0..count).map(|n| json!({"number": n, "text": "unrelated"})));
}

fn json_files(folder: &Path, count: usize) {
    for side in ["base", "files"] {
        (0..count).for_each(|n| write(&folder.join(format!("{side}/{n}.json")), [json!({"number": n})].into_iter()));
    }
}

fn admins_on_entries(folder: &Path, count: usize) {
    let values = json!({"identity": {"backend": "access-entries", "accessEntries": {"clusterName": "prod"}}});
    let admins = json!({"groups": ["system:masters"]});
    let mixed = mappings(count).enumerate().map(|(n, it)| if n % 10 == 0 { with_spec(it, admins.clone()) } else { it });
    write(&folder.join("files/all.json"), mixed.chain(deployment(values)));
}

/// Each edit takes `system:nodes` away.
fn refused_edits(folder: &Path, count: usize) {
    let nodes = mappings(count).map(|it| with_spec(it, json!({"groups": ["system:nodes"]})));
    write(&folder.join("base/all.json"), nodes.chain(deployment(json!({}))));
    write(&folder.join("files/all.json"), mappings(count));
}

fn seconds(fill: fn(&Path, usize), count: usize) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    ["base", "files"].into_iter().for_each(|side| std::fs::create_dir(folder.path().join(side)).unwrap());
    fill(folder.path(), count);
    let mut command = Command::new(std::env::var("PLUGIN_BIN").expect("run the benchmark with ci/bench"));
    command.current_dir(&folder).args(["plan", "--output=json", "--base=base", "--filename=files"]);
    let mut samples = Samples::default();
    for _ in 0..runs() {
        samples.add("time", milliseconds(|| assert!(!command.output().unwrap().stdout.is_empty())) / 1000.0);
    }
    samples.median("time").unwrap()
}

fn row(title: &str, fill: fn(&Path, usize), count: usize) {
    let [quarter, whole] = [count / 4, count].map(|count| seconds(fill, count));
    println!("| {count} {title} | {whole:.2} s | {:.1} |", whole / quarter);
}

pub fn run() {
    println!("| A plan of | Time | Times that of a quarter |\n|---|---|---|");
    row("lines of unrelated JSON", json_lines, 48_000);
    row("unrelated JSON files", json_files, 100_000);
    row("mappings on access entries, a tenth of them admins", admins_on_entries, 2400);
    row("edits that the webhook refuses", refused_edits, 2000);
}
