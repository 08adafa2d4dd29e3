//! `kubectl gitops plan` over 5,000 mappings and 1,000 sources.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::measure::*;
use crate::support::*;

const MAPPING_COUNT: usize = 5000;
const SOURCE_COUNT: usize = 1000;
const TICKS_PER_SECOND: f64 = 100.0;
const MOST_SECONDS: f64 = 1.0;
const MOST_MEBIBYTES: f64 = 100.0;

/// With `edits`, every tenth object differs.
fn objects(edits: bool) -> Vec<Value> {
    let edited = |n: usize, object, spec| if edits && n.is_multiple_of(10) { with_spec(object, spec) } else { object };
    let mappings = (0..MAPPING_COUNT).map(|n| edited(n, mapping(&format!("n{n}")), json!({"groups": ["admins"]})));
    let sources = (0..SOURCE_COUNT).map(|n| edited(n, source(&format!("n{n}")), json!({"sourceRepos": []})));
    mappings.chain(sources).collect()
}

fn write_trees(folder: &Path, name: &str, objects: &[Value]) {
    let documents: Vec<_> = objects.iter().map(|object| serde_saphyr::to_string(object).unwrap()).collect();
    std::fs::write(folder.join(format!("{name}.yaml")), documents.join("---\n")).unwrap();
    std::fs::create_dir(folder.join(name)).unwrap();
    for (n, document) in documents.iter().enumerate() {
        std::fs::write(folder.join(format!("{name}/{n}.yaml")), document).unwrap();
    }
}

/// The plugin prints only once it has planned, and more than a pipe holds. So it is still there to be
/// measured when its first byte has arrived.
pub fn measure(folder: &Path, [base, files]: [&str; 2], samples: &mut Samples) -> Value {
    let mut command = Command::new(std::env::var("PLUGIN_BIN").expect("run the benchmark with ci/bench"));
    command.env_clear().current_dir(folder).args(["plan", "--output=json", "--base", base, "--filename", files]);
    let started = Instant::now();
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut pipe = child.stdout.take().unwrap();
    let mut output = vec![0];
    pipe.read_exact(&mut output).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    samples.add("memory", peak.parse::<f64>().unwrap() / 1024.0);
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", child.id())).unwrap();
    let ticks = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
    samples.add("cpu", ticks.map(|it| it.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND);
    pipe.read_to_end(&mut output).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    samples.add("time", started.elapsed().as_secs_f64());
    serde_json::from_slice(&output).unwrap()
}

/// One object in `one_in` changes.
fn row(title: &str, folder: &Path, sides: [&str; 2], one_in: usize) {
    let mut samples = Samples::default();
    for _ in 0..runs() {
        let plan = measure(folder, sides, &mut samples);
        let counts = ["access", "sources"].map(|list| items(&plan[list]).len());
        assert_eq!(counts, [MAPPING_COUNT / one_in, SOURCE_COUNT / one_in]);
    }
    let seconds = samples.median("time").unwrap();
    let memory = samples.largest("memory");
    let verdict = if seconds < MOST_SECONDS && memory < MOST_MEBIBYTES { "yes" } else { "**no**" };
    println!("| {title} | {seconds:.2} s | {memory:.0} MiB | {verdict} |");
}

pub fn run() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write_trees(folder, "nothing", &[]);
    write_trees(folder, "base", &objects(false));
    write_trees(folder, "edited", &objects(true));
    println!("| A plan of 5,000 mappings and 1,000 sources | Time | Peak memory | Under 1 s and 100 MiB |");
    println!("|---|---|---|---|");
    row("A tenth is edited, in one file", folder, ["base.yaml", "edited.yaml"], 10);
    row("A tenth is edited, with a file for each object", folder, ["base", "edited"], 10);
    row("All are new", folder, ["nothing", "base.yaml"], 1);
    row("All are deleted", folder, ["base.yaml", "nothing"], 1);
}
