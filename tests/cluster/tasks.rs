//! Every command of `docs/tasks/` that needs no cloud, in the order of its page.

use std::collections::VecDeque;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::plugin::run::{Run, plugin};
use crate::support::helm::{CHART, NAMESPACE};
use crate::support::rbac::*;
use crate::support::*;

const OF_A_CLOUD: [&str; 2] = ["aws ", "terraform "];
/// No kubelet runs the pod that Helm would wait for, so a test starts the operator itself.
const WITHOUT_WAITING: &str = r#"helm() { command helm "${@/#--wait/--wait=hookOnly}"; }"#;

/// Someone who follows a page, in a clone of the project.
struct Reader {
    blocks: VecDeque<String>,
    folder: TempDir,
}

impl Reader {
    fn of(task: &str) -> Self {
        let needs_a_cloud = |block: &String| block.lines().all(|line| OF_A_CLOUD.iter().any(|it| line.starts_with(it)));
        let mut blocks = manual::blocks(&format!("docs/tasks/{task}.md"), "sh");
        blocks.retain(|block| !needs_a_cloud(block));
        let folder = tempfile::tempdir().unwrap();
        manual::clone_examples(folder.path());
        Self { blocks: blocks.into(), folder }
    }

    fn at(self, cluster: &Cluster) -> Self {
        self.write("kubeconfig", std::fs::read_to_string(&cluster.kubeconfig).unwrap());
        self
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    fn shell(&self, script: &str) -> Run {
        let [ours, tools] = [plugin(), tool("kubectl")].map(|it| Path::new(it.get_program()).with_file_name(""));
        let script = script.replace(" CHART ", &format!(" '{}' ", root().join(CHART).display()));
        let mut bash = Command::new("bash");
        bash.env_clear().env("PATH", format!("{}:{}:/usr/bin:/bin", ours.display(), tools.display()));
        bash.env("HOME", self.folder.path())
            .env("KUBECONFIG", self.folder.path().join("kubeconfig"))
            .env("GOGC", "400");
        Run::of(bash.current_dir(&self.folder).args([
            "-e",
            "-o",
            "pipefail",
            "-c",
            &format!("{WITHOUT_WAITING}\n{script}"),
        ]))
    }

    /// Runs the next block, and returns its output.
    #[track_caller]
    fn next_exits(&mut self, code: i32) -> String {
        let block = self.blocks.pop_front().expect("the page has no further block");
        let run = self.shell(&block);
        assert_eq!(run.code, code, "{block}\n{run:?}");
        run.out
    }

    #[track_caller]
    fn next(&mut self) -> String {
        self.next_exits(0)
    }

    /// Runs the next block, and leaves it to be run again.
    fn preview(&self) -> Run {
        self.shell(&self.blocks[0])
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        assert!(self.blocks.is_empty() || std::thread::panicking(), "not run: {:?}", self.blocks);
    }
}

/// With the chart's own guard and webhook.
fn installed_for_eks() -> (Cluster, Operator) {
    let cluster = Cluster::start();
    cluster.create(aws_auth(json!({"mapRoles": NODE_ENTRY})));
    cluster.upgrade(&helm::example_values("eks"), &helm::QUICK_HELM).unwrap();
    cluster.await_crds();
    let operator = cluster.launch().start();
    until("the emergency admin", || has_role(&cluster.map_roles(), "break-glass"));
    (cluster, operator)
}

fn rolled_out(cluster: &Cluster, old: Operator) -> Operator {
    old.stop();
    let new = cluster.launch().start();
    new.await_pass("IdentityMappings");
    new
}

#[test]
fn every_page_has_a_test_of_its_name() {
    let pages = std::fs::read_dir(root().join("docs/tasks")).unwrap();
    for page in pages.map(|page| page.unwrap().path()) {
        assert_has(manual::page(file!()), &format!("Reader::of({:?})", page.file_stem().unwrap()));
    }
}

#[test]
fn review_a_pull_request() {
    let plan = Reader::of("review-a-pull-request").next_exits(2);
    assert_has(&plan, "role/developers becomes admin");
    assert_has(&plan, "fails the check new-admin");
}

#[test]
fn offboard_someone() {
    let (cluster, _operator) = installed_for_eks();
    let arn = "arn:aws:iam::111122223333:user/leaver";
    cluster.reaches(
        &cluster.create(with_spec(mapping("leaver"), json!({"arn": arn, "username": "leaver"}))),
        "True Mapped",
    );
    cluster.create(binding("default", "left", "edit", &["User/leaver"]));
    let mut reader = Reader::of("offboard-someone").at(&cluster);

    assert_has(reader.next(), "owner: mapping leaver");
    let proof = reader.blocks[1].clone();
    let too_early = reader.shell(&proof);
    assert_eq!((too_early.code, too_early.out.as_str()), (1, "false\n"));
    reader.next();
    until("the revocation", || !cluster.events("Revoked").is_empty());
    assert_eq!(reader.next(), "true\n");
    assert_has(reader.read("proof.json"), &cluster.url);
    assert_has(reader.next(), "Revoked");
    assert_has(reader.next(), "\"left\"");

    let expired = json!({"arn": arn, "expiresAt": "2000-01-01T00:00:00Z"});
    cluster.reaches(&cluster.create(with_spec(mapping("leaver"), expired)), "False Expired");
    assert_eq!(reader.shell(&proof).out, "true\n");
    // Repairing this key would let them in again.
    let broken = format!("- userarn: {arn}\n  username: {{{{SessionName}}}}\n");
    cluster.patch(AWS_AUTH, json!({"data": {"mapUsers": broken}}));
    assert_eq!(reader.shell(&proof).out, "false\n");
}

#[test]
fn give_on_call_access() {
    let (cluster, _operator) = installed_for_eks();
    let mut reader = Reader::of("give-on-call-access").at(&cluster);
    reader.next();
    let expiry = text(&cluster.get(&path_of(&mapping("on-call")))["spec"]["expiresAt"]);
    let left = jiff::Timestamp::now().duration_until(expiry.parse().unwrap());
    assert!((230..=240).contains(&left.as_mins()), "{left}");
    assert_has(reader.next().lines().find(|line| line.contains("role/on-call")).unwrap(), &expiry);
    reader.next();
    assert!(!has_role(&cluster.map_roles(), "on-call"));
}

#[test]
fn run_an_access_review() {
    let (cluster, operator) = installed_for_eks();
    cluster.create(rbac_role("", "secrets", &[rule("get,list", "", "secrets")]));
    cluster.create(binding("kube-system", "secrets", "secrets", &["User/backup"]));
    let mut reader = Reader::of("run-an-access-review").at(&cluster);

    reader.next();
    assert_has(reader.read("access.csv").lines().find(|row| row.contains("role/workers")).unwrap(), "foreign");
    let answers = reader.next();
    assert_eq!(["role/break-glass", " backup "].map(|name| answers.matches(name).count()), [2, 1], "{answers}");
    assert!(reader.next().lines().any(|name| name == "backup"));
    assert_has(reader.next(), "role/break-glass-prod");
    operator.await_log("access changed");
    reader.write("operator.log", operator.log());
    assert_has(reader.next(), "role/break-glass\tidentity.mappings/break-glass\tgitops-runtime\n");
}

#[test]
fn use_identity_center_roles() {
    let (cluster, _operator) = installed_for_eks();
    let mut reader = Reader::of("use-identity-center-roles").at(&cluster);
    reader.next();
    assert!(has_role(&cluster.map_roles(), "AWSReservedSSO_Developers_0123456789abcdef"));
    let made_again = reader.shell(&reader.blocks[0].replace("0123456789abcdef", "fedcba9876543210"));
    assert_has(made_again.out, "AWSReservedSSO_Developers_0123456789abcdef");
    assert_has(reader.next(), "sso:user@example.com");
}

#[test]
fn run_several_clusters() {
    let cluster = Cluster::start();
    let mut reader = Reader::of("run-several-clusters").at(&cluster);
    let rename = reader.shell("kubectl config rename-context $(kubectl config current-context) dev");
    assert_eq!(rename.code, 0, "{rename:?}");
    assert_has(reader.next_exits(1), "Plan of 2 clusters: 1 changed.");
    reader.next();
    let _operator = cluster.launch().start();
    cluster.reaches(&path_of(&mapping("developers")), "True Mapped");
    assert_has(reader.preview().out, "Plan: no change.");
    cluster.reaches(&cluster.create(mapping("by-hand")), "True Mapped");
    assert_has(reader.next_exits(1), "role/by-hand loses access");
    assert_eq!(reader.next(), "dev: It can log in through aws-auth.\n");
}

#[test]
fn take_aws_auth_over() {
    let cluster = Cluster::start();
    let terraforms = format!(
        "{NODE_ENTRY}- \"groups\": [\"system:masters\"]\n  \"rolearn\": \"{}\"\n  \"username\": \"admin\"\n",
        role("admins")
    );
    cluster.create(aws_auth(json!({"mapRoles": terraforms})));
    let mut reader = Reader::of("take-aws-auth-over").at(&cluster);
    reader.write("values.yaml", reader.read("examples/values/eks.yaml"));

    reader.next();
    assert_has(reader.read("aws-auth.yaml"), "role/admins");
    reader.next();
    cluster.await_crds();
    let operator = cluster.launch().start();
    assert_has(reader.next(), "admins-");
    until("the preview", || reader.shell("kubectl get iamidentitymappings --output wide").out.contains("would adopt"));
    assert_eq!(cluster.map_roles(), terraforms);

    reader.next();
    let operator = rolled_out(&cluster, operator);
    let listed = reader.next();
    for (name, owner) in [("admins", " mapping admins-"), ("break-glass", " chart "), ("workers", " foreign ")] {
        assert_has(listed.lines().find(|line| line.starts_with(&role(name))).unwrap(), owner);
    }
    reader.next();
    assert!(!helm::arguments(&cluster.get(helm::DEPLOYMENT)).contains(&"--identity-adopt-existing=true".into()));
    let _operator = rolled_out(&cluster, operator);
    assert!(cluster.map_roles().starts_with(&terraforms));
}

#[test]
fn upgrade_and_roll_back() {
    let (cluster, operator) = installed_for_eks();
    cluster.reaches(&cluster.create(mapping("dev")), "True Mapped");
    let mut reader = Reader::of("upgrade-and-roll-back").at(&cluster);
    reader.next();
    assert_has(reader.read("backup.yaml"), "name: gitops-runtime-ledger");
    assert_has(reader.next(), "Plan: no change.");

    let mut values = yaml_documents(&reader.read("values.yaml")).remove(0);
    values["identity"]["mappings"].as_array_mut().unwrap().push(json!({"arn": role("new"), "username": "new"}));
    reader.write("values.yaml", values.to_string());
    reader.next();
    let _operator = rolled_out(&cluster, operator);
    until("the new line", || has_role(&cluster.map_roles(), "new"));
    assert_has(reader.next(), "Mapped");

    assert_has(reader.next_exits(1), "role/new loses access");
    reader.next();
    assert!(!cluster.get(helm::DEPLOYMENT)["spec"].to_string().contains("role/new"));
    let before = cluster.map_roles();
    reader.next();
    assert!(!cluster.exists(&format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts/gitops-runtime")));
    assert!(cluster.exists(&path_of(&mapping("dev"))) && cluster.map_roles() == before);
}
