//! The steps of CHANGELOG.md, from each release whose chart and operator `ci/released` takes from the history.

use std::path::PathBuf;
use std::process::Command;

use rstest::rstest;

use crate::boundary::POST_DELETE;
use crate::git_sources::windows;
use crate::identity::await_ledger;
use crate::plugin::plan;
use crate::support::helm::*;
use crate::support::*;

const TEMPLATES: &str = "/apis/bootstrap.cluster.x-k8s.io/v1beta1/namespaces/default/kopsconfigtemplates";
const FIRST_RELEASE: &str = "f1a5fcb";

/// Installs the release's chart, and starts its operator.
fn install(cluster: &Cluster, commit: &str, values: &Value) -> Operator {
    let released = PathBuf::from(run(Command::new(root().join("ci/released")).arg(commit)).trim());
    with_values(cluster.helm(&["install", "--create-namespace", RELEASE]).arg(released.join("chart")), values).unwrap();
    cluster.await_crds();
    let mut launch = cluster.launch();
    launch.program = released.join("gitops-operator");
    launch.start()
}

fn upgrade(cluster: &Cluster, options: &[&str]) -> Result<String, String> {
    attempt(cluster.helm(&["upgrade", RELEASE, CHART, "--reuse-values"]).args(options))
}

/// One object of every kind that a user writes. The operator adds the Subprocessor.
fn populate(cluster: &Cluster, api: ClusterApi, commit: &str) -> [(String, &'static str); 4] {
    let rest = json!({"spec": {"template": {"spec": {"maxSizeBytes": 1000}}}});
    cluster.create(object("bootstrap.cluster.x-k8s.io/v1beta1", "KopsConfigTemplate", "default", "t", rest));
    let since_then = |fields: Value| if commit == FIRST_RELEASE { json!({}) } else { fields };
    let suspended = json!({"suspend": true, "project": {"roles": [{"name": "dev", "groups": ["developers"]}]}});
    let inputs = [
        (vendor("a"), "True Reconciled"),
        (with_spec(mapping("a"), since_then(json!({"expiresAt": "2999-01-01T00:00:00Z"}))), "True Mapped"),
        (with_spec(source("a"), since_then(suspended)), "True Reconciled"),
        (merged(kops_config("a"), api.owner(cluster, "Machine", "a")), "True DataSecretCreated"),
    ];
    inputs.map(|(object, readiness)| (cluster.create(object), readiness))
}

/// Whole, so that even a write which changes nothing else shows in the resource version.
fn outputs(cluster: &Cluster) -> Vec<Value> {
    let paths = [
        at(SUBPROCESSORS, "a"),
        AWS_AUTH.into(),
        at(PROJECTS, "a-restricted"),
        at(APPLICATIONS, "a"),
        at(SECRETS, "a"),
        at(TEMPLATES, "t"),
    ];
    let mut outputs: Vec<_> = paths.iter().map(|path| cluster.get(path)).collect();
    outputs.push(cluster.get(WEBHOOK_SECRET)["data"].take());
    outputs.push(cluster.get(WEBHOOK)["webhooks"][0]["clientConfig"].take());
    let mut project = cluster.get(&at(PROJECTS, "a"));
    ["sourceRepos", "namespaceResourceBlacklist"].into_iter().for_each(|field| drop(project["spec"][field].take()));
    outputs.extend([project["spec"].take(), project["metadata"]["annotations"].take()]);
    assert!(outputs.iter().all(Value::is_object), "{outputs:#?}");
    outputs
}

#[rstest]
fn reusing_a_releases_values_changes_only_what_the_changelog_says(#[values(FIRST_RELEASE, "8bc58e0")] commit: &str) {
    let cluster = Cluster::start();
    cluster.install_argo_crds();
    let api = ClusterApi("v1beta2").set_up(&cluster);
    cluster.create(aws_auth(json!({"mapRoles": NODE_ENTRY})));
    let admin = json!({"arn": role("admin"), "username": "admin", "groups": ["system:masters"]});
    let values = json!({"featureGates": {"KopsBootstrap": true}, "identity": {"mappings": [admin]}});
    let old = install(&cluster, commit, &values);
    let inputs = populate(&cluster, api, commit);
    let assert_ready = || inputs.iter().for_each(|(path, readiness)| drop(cluster.reaches(path, readiness)));
    assert_ready();
    until("the chart's mapping", || has_role(&cluster.map_roles(), "admin"));
    let before = outputs(&cluster);

    assert_has(upgrade(&cluster, &[]).unwrap_err(), "needs kops.namespaces");
    upgrade(&cluster, &["--set=kops.namespaces={default}", "--set=kops.controlPlane=true"]).unwrap();
    // The first release had no guard, and the second had it off.
    let notes = run(&mut cluster.helm(&["get", "notes", RELEASE]));
    assert_eq!(notes.contains("THE REVOCATION GUARD IS OFF"), commit != FIRST_RELEASE);
    upgrade(&cluster, &["--set=identity.revocationGuard.enabled=true"]).unwrap();
    let fresh = render(merged(values, json!({"kops": {"namespaces": ["default"]}})));
    assert_eq!(arguments(&cluster.get(DEPLOYMENT)), arguments(of_kind(&fresh, "Deployment")[0]));
    cluster.await_crds();
    old.stop();
    let new = cluster.launch().start();
    GATES.iter().for_each(|gate| new.await_pass(gate));
    assert_ready();
    for (after, before) in outputs(&cluster).iter().zip(&before) {
        assert_eq!(after, before);
    }

    // The ledger has taken the record over, with the time of expiry.
    let claims = await_ledger(&cluster)["lines"].take();
    assert_eq!(claims.to_string().contains("32472144000000"), commit != FIRST_RELEASE, "{claims}");
    assert_eq!((claims.as_object().unwrap().len(), claims["chart"].is_string()), (2, true));

    // The new operator knows the outputs as its own, and has not just left them alone.
    inputs[..3].iter().for_each(|(path, _)| cluster.delete(path));
    [SUBPROCESSORS, APPLICATIONS, PROJECTS].iter().for_each(|collection| cluster.gone(&at(collection, "a")));
    until("the revocation", || !has_role(&cluster.map_roles(), "a"));
    assert!(cluster.map_roles().starts_with(NODE_ENTRY) && has_role(&cluster.map_roles(), "admin"));
    assert!(cluster.get(AWS_AUTH)["metadata"]["annotations"].is_null() && cluster.events("LedgerLost").is_empty());
}

#[rstest]
fn the_plan_names_what_an_upgrade_stops_and_then_every_team_is_confined(
    #[values(FIRST_RELEASE, "8bc58e0")] commit: &str,
) {
    let cluster = Cluster::start();
    cluster.install_argo_crds();
    let values = json!({"featureGates": only(&["GitSources"])["featureGates"], "webhook": {"enabled": false}});
    let old = install(&cluster, commit, &values);
    let twice = with_spec(source("twice"), json!({"sourceRepos": ["*", "*"]}));
    let [team, twice, deleted] = [source("team"), twice, source("deleted")].map(|source| cluster.create(source));
    [&team, &twice, &deleted].into_iter().for_each(|path| drop(cluster.reaches(path, "True Reconciled")));
    let create = |team: &str, name: &str, rest: Value| {
        let own = json!({"source": {"repoURL": format!("https://git.example/{team}")}});
        let application = application(&format!("cf-{team}"), name, team, &format!("{team}-web"));
        cluster.create(merged(with_spec(application, own), rest))
    };
    let hooks = json!({"metadata": {"finalizers": [POST_DELETE]}});
    let entry = json!({"group": "eks.services.k8s.aws", "kind": "AccessEntry", "namespace": "team-web", "name": "e"});
    create("team", "web", json!({}));
    create("team", "chart", json!({"spec": {"source": {"repoURL": "https://charts.example"}}}));
    create("team", "entry", json!({"status": {"resources": [entry]}}));
    let mut hooked = ["team", "twice", "deleted"].map(|team| create(team, "hooked", hooks.clone())).to_vec();
    hooked.push(path_of(&cluster.patch(&at(APPLICATIONS, "team"), hooks)));
    cluster.delete(&deleted);
    cluster.warning("ProjectInUse");

    let report = plan(&cluster, &render(values), &[]).json();
    let said = |list: &str, reason: &str| {
        let findings = items(&report[list]).iter().filter(|finding| finding["reason"] == reason);
        findings.map(|it| format!("{}/{}", text(&it["namespace"]), text(&it["name"]))).collect::<Vec<_>>()
    };
    assert_eq!(said("warnings", "SyncWouldStop"), ["cf-deleted/hooked", "cf-team/chart", "cf-team/entry"]);
    assert_eq!(said("warnings", "DeleteHooksRefused"), ["cf-deleted/hooked", "cf-team/hooked", "cf-twice/hooked"]);
    assert_eq!(said("refusals", "InvalidSpec"), ["gitops-runtime/twice"]);
    let is_of_an_application = |finding: &&Value| finding["kind"] == "Application";
    assert!(items(&report["warnings"]).iter().filter(is_of_an_application).all(|finding| finding["new"] == true));

    upgrade(&cluster, &[]).unwrap();
    old.stop();
    let _new = cluster.launch().start();
    hooked.iter().for_each(|path| becomes(|| items(&cluster.get(path)["metadata"]["finalizers"]).len(), 0));
    for path in &hooked {
        let hooks = json!({"metadata": {"finalizers": [POST_DELETE]}});
        until("the policy", || cluster.request("PATCH", &format!("{path}?dryRun=All"), &hooks).code == 422);
    }
    cluster.field_becomes(&at(PROJECTS, "team"), "/spec/sourceRepos", json!(["https://git.example/team.git"]));
    cluster.reaches(&twice, "False InvalidSpec");
    assert_eq!(windows(&cluster, "deleted"), ["gitops-runtime.io/v1/source-deleted"]);
}
