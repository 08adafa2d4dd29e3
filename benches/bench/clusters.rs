//! A plan of 20 clusters, beside a shell loop that only renders both sides of them.

use std::path::Path;
use std::process::Command;

use crate::measure::*;
use crate::support::rbac::binding;
use crate::support::*;

const CLUSTERS: usize = 20;
const OBJECTS: usize = 50;
const LOOP: &str = r#"for cluster in base/clusters/* files/clusters/*; do
  kubectl kustomize "$cluster" && helm template gitops-runtime "$0" --values "$cluster/values.yaml" || exit
done"#;

fn write(path: &Path, objects: &[Value]) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let documents: Vec<_> = objects.iter().map(|object| serde_saphyr::to_string(object).unwrap()).collect();
    std::fs::write(path, documents.join("---\n")).unwrap();
}

/// The sides differ in the base and in each cluster's values, so that nothing is rendered for both.
fn write_side(root: &Path, side: &str) {
    let pair = |n| [mapping(&format!("{side}-{n}")), binding(&format!("n{n}"), "b", "edit", &["Group/developers"])];
    write(&root.join("shared/all.yaml"), &(0..OBJECTS).flat_map(pair).collect::<Vec<_>>());
    write(&root.join("shared/kustomization.yaml"), &[json!({"resources": ["all.yaml"]})]);
    for n in 0..CLUSTERS {
        let folder = root.join(format!("clusters/c{n}"));
        write(
            &folder.join("kustomization.yaml"),
            &[json!({"resources": ["../../shared"], "commonAnnotations": {"cluster": format!("c{n}")}})],
        );
        write(
            &folder.join("values.yaml"),
            &[json!({"identity": {"mappings": [{"arn": role(&format!("{side}-c{n}")), "username": "u"}]}})],
        );
    }
}

pub fn run() {
    let folder = tempfile::tempdir().unwrap();
    ["base", "files"].into_iter().for_each(|side| write_side(&folder.path().join(side), side));
    let mut plan = Command::new(std::env::var("PLUGIN_BIN").expect("run the benchmark with ci/bench"));
    plan.args(["plan", "--base=base", "--filename=files", "--each=clusters/*", "--values=values.yaml"]);
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", LOOP]).arg(root().join(helm::CHART));
    let mut samples = Samples::default();
    for (name, command, code) in [("plan", &mut plan, 1), ("loop", &mut shell, 0)] {
        command.current_dir(&folder).env("PATH", root().join(".tools/main/bin"));
        for _ in 0..runs() {
            samples
                .add(name, milliseconds(|| assert_eq!(command.output().unwrap().status.code(), Some(code))) / 1000.0);
        }
    }
    let [plan, shell] = ["plan", "loop"].map(|name| samples.median(name).unwrap());
    println!("A plan of {CLUSTERS} clusters takes {plan:.1} s, and a loop that only renders them {shell:.1} s.");
}
