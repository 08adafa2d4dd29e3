//! The chart's admission policy, and the marks that the operator gives it.

use super::{POST_DELETE, repository_cases};
use crate::support::argo::CASCADE;
use crate::support::helm::{NAMESPACE, RELEASE};
use crate::support::*;

const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
const TEAM_NAMESPACE: &str = "/api/v1/namespaces/cf-team";
const LABEL: &str = "gitops-runtime.io/source-namespace-of";

fn installed() -> Cluster {
    let cluster = Cluster::start();
    cluster.install_argo_crds();
    cluster.install(only(&["GitSources"]));
    cluster
}

fn accepted(cluster: &Cluster, source: Value) -> String {
    path_of(&cluster.reaches(&cluster.create(source), "True Reconciled"))
}

fn with_hooks(application: Value) -> Value {
    merged(application, json!({"metadata": {"finalizers": [CASCADE, POST_DELETE, format!("{POST_DELETE}/cleanup")]}}))
}

fn hooked(namespace: &str) -> Value {
    with_hooks(application(namespace, "hooked", "team", "team-web"))
}

fn syncing(namespace: &str, url: &str) -> Value {
    merged(
        application(namespace, "syncing", "team", "team-web"),
        json!({"operation": {"sync": {"source": {"repoURL": url}}}}),
    )
}

fn mark_as_the_operator(cluster: &Cluster, annotation: &str, value: &str) {
    let user = cluster.token(RELEASE);
    let operators = Kube::new(&cluster.write("operator.kubeconfig", kubeconfig(cluster.address(), user, NAMESPACE)));
    operators.request_text("PATCH", TEAM_NAMESPACE, &annotated(json!({}), annotation, value).to_string()).json();
}

#[track_caller]
fn assert_refused(reply: Reply, cause: &str) {
    assert_has(&reply.text, "ValidatingAdmissionPolicy 'gitops-runtime-");
    assert_has(&reply.text, cause);
}

#[test]
fn it_is_in_force_before_the_project_touches_nobody_else_and_outlives_the_release() {
    let cluster = installed();
    let operator = cluster.launch().start();
    let team = cluster.create(source("team"));
    until("the project", || cluster.exists(&at(PROJECTS, "team")));
    let assert_in_force = || {
        assert_refused(cluster.dry_create(&hooked("cf-team")), "allowDeleteHooks");
        assert_refused(cluster.dry_create(&syncing("cf-team", "https://other.example/x")), "other.example/x");
        let labels = cluster.get(&at(APPLICATIONS, "team"))["metadata"]["labels"].take();
        for namespace in ["default", NAMESPACE] {
            for theirs in [hooked(namespace), syncing(namespace, "https://other.example/x")] {
                cluster.dry_create(&merged(theirs.clone(), json!({"metadata": {"labels": labels}}))).json();
                cluster.dry_create(&theirs).json();
            }
        }
    };
    assert_in_force();
    cluster.reaches(&team, "True Reconciled");
    operator.stop();
    run(&mut cluster.helm(&["uninstall", RELEASE]));
    // The server has then reloaded its policies.
    cluster.refuse_config_map("after-the-uninstall");
    assert_in_force();
}

#[test]
fn only_the_operator_changes_the_marks_and_it_takes_them_off_with_the_project() {
    let cluster = installed();
    cluster.namespace("cf-team");
    let _operator = cluster.launch().start();
    let team = accepted(&cluster, source("team"));
    let annotation = |name: &str, value: Value| json!({"annotations": {format!("gitops-runtime.io/{name}"): value}});
    for metadata in [
        json!({"labels": {LABEL: null}}),
        json!({"labels": {"gitops-runtime.io/format": "2"}}),
        annotation("delete-hooks", json!("allowed")),
        annotation("repositories", json!(".*")),
        annotation("clusters", Value::Null),
    ] {
        for path in [TEAM_NAMESPACE.into(), at(TEAM_NAMESPACE, "status")] {
            assert_refused(cluster.request("PATCH", &path, &json!({"metadata": metadata})), "may change them");
        }
    }
    let elsewhere =
        cluster.request("PATCH", "/api/v1/namespaces/default", &json!({"metadata": {"labels": {LABEL: "a"}}}));
    assert_refused(elsewhere, "may change them");
    cluster.patch(TEAM_NAMESPACE, json!({"metadata": {"labels": {"owner": "team"}}}));

    cluster.patch(&team, json!({"spec": {"allowDeleteHooks": true}}));
    let path = eventually("hooks to be allowed", || {
        cluster.try_create(&hooked("cf-team")).is_ok().then(|| path_of(&hooked("cf-team")))
    });
    cluster.delete(&team);
    cluster.field_becomes(&path, "/metadata/finalizers", json!([CASCADE]));
    cluster.patch(&path, json!({"metadata": {"finalizers": null}}));
    cluster.delete(&path);
    let labels = json!({"kubernetes.io/metadata.name": "cf-team", "owner": "team"});
    cluster.field_becomes(TEAM_NAMESPACE, "/metadata/labels", labels);
    assert_eq!(cluster.get(TEAM_NAMESPACE)["metadata"]["annotations"], Value::Null);
}

#[test]
fn hooks_that_were_there_before_cannot_run_and_are_taken_off() {
    let cluster = installed();
    cluster.namespace("cf-team");
    let crowded: Vec<_> = (0..70).map(|n| format!("example.com/f{n}")).collect();
    let finalizers = [&crowded[..], &[POST_DELETE.into()]].concat();
    let deleted = cluster.create(merged(hooked("cf-team"), json!({"metadata": {"finalizers": finalizers}})));
    cluster.delete(&deleted);
    let stranger = cluster.create(hooked("default"));
    let operator = cluster.launch().start();
    let team = cluster.create(source("team"));
    until("the project", || cluster.exists(&at(PROJECTS, "team")));
    assert_eq!(cluster.get(&deleted)["metadata"]["finalizers"], json!(crowded));
    assert_has(cluster.warning("DeleteHooksRefused"), "allowDeleteHooks");

    // The operator stops after it has refused hooks again, and before it has taken them off.
    cluster.patch(&team, json!({"spec": {"allowDeleteHooks": true}}));
    let web = with_hooks(application("cf-team", "web", "team", "team-web"));
    until("hooks to be allowed", || cluster.try_create(&web).is_ok());
    operator.stop();
    mark_as_the_operator(&cluster, "gitops-runtime.io/delete-hooks", "refused");
    until("the new mark", || !cluster.dry_create(&with_hooks(application("cf-team", "a", "", ""))).is_ok());
    assert_refused(cluster.request("DELETE", &path_of(&web), &Value::Null), "first remove the finalizers");
    cluster.patch(&path_of(&web), json!({"status": {"health": {"status": "Healthy"}}}));
    assert_eq!(items(&cluster.get(&stranger)["metadata"]["finalizers"]).len(), 3);
}

#[test]
fn without_the_policy_no_team_gets_a_project_but_an_existing_one_is_still_narrowed() {
    let cluster = installed();
    let _operator = cluster.launch().start();
    let old = accepted(&cluster, source("old"));
    let binding = format!("{ADMISSION}/validatingadmissionpolicybindings/gitops-runtime-team-applications");
    cluster.patch(&binding, json!({"spec": {"validationActions": ["Warn"]}}));
    until("the edit", || cluster.dry_create(&hooked("cf-old")).is_ok());
    let new = cluster.create(source("new"));
    let message = |path| text(&condition(&cluster.reaches(path, "False BoundaryNotEnforced"), "Ready")["message"]);
    assert_has(message(&new), "does not act in \"cf-new\"");

    cluster.delete(&binding);
    assert_has(message(&old), "is missing");
    cluster.patch(&old, json!({"spec": {"sourceRepos": []}}));
    cluster.field_becomes(&at(PROJECTS, "old"), "/spec/sourceRepos", json!([]));
    assert!(!cluster.exists(&at(PROJECTS, "new")));
    cluster.install(only(&["GitSources"]));
    [&old, &new].into_iter().for_each(|path| drop(cluster.reaches(path, "True Reconciled")));
}

#[test]
fn it_matches_repositories_as_our_samples_say() {
    let cluster = installed();
    let _operator = cluster.launch().start();
    let cases = repository_cases();
    let name = |index: usize| format!("case{index}");
    for (index, (pattern, ..)) in cases.iter().enumerate() {
        cluster.create(with_spec(source(&name(index)), json!({"sourceRepos": [pattern]})));
    }
    for (index, (pattern, url, is_allowed)) in cases.iter().enumerate() {
        cluster.reaches(&at(SOURCES, &name(index)), "True Reconciled");
        let reply = cluster.dry_create(&syncing(&format!("cf-{}", name(index)), url));
        assert_eq!((reply.is_ok(), reply.text.contains("sourceRepos")), (*is_allowed, !is_allowed), "{pattern} {url}");
    }
}

#[test]
fn a_sync_from_a_repository_that_is_no_longer_allowed_can_record_its_progress_and_is_ended() {
    let cluster = installed();
    let operator = cluster.launch().start();
    let url = "https://git.example/former";
    let team = accepted(&cluster, with_spec(source("team"), json!({"sourceRepos": [url]})));
    let started = with_spec(syncing("cf-team", url), json!({"source": {"repoURL": url}}));
    let path = cluster.create(started.clone());
    operator.stop();
    mark_as_the_operator(&cluster, "gitops-runtime.io/repositories", "^$");
    until("the narrower rule", || {
        cluster.dry_create(&merged(started.clone(), json!({"metadata": {"name": "a"}}))).code == 422
    });
    let result = json!({"revision": "a", "source": {"repoURL": url}});
    let state = json!({"phase": "Running", "startedAt": "2026-01-01T00:00:00Z", "operation": started["operation"], "syncResult": result});
    cluster.patch(&path, json!({"status": {"operationState": state}}));

    cluster.patch(&team, json!({"spec": {"sourceRepos": null}}));
    let _operator = cluster.launch().start();
    assert_has(cluster.warning("SyncEnded"), url);
    assert_eq!(cluster.get(&path).get("operation"), None);
}

#[test]
fn a_sync_is_judged_by_every_field_that_argo_cd_could_take_a_repository_from() {
    let cluster = installed();
    let _operator = cluster.launch().start();
    accepted(&cluster, source("team"));
    let [own, other] = ["team", "other"].map(|name| json!({"repoURL": format!("https://git.example/{name}")}));
    let hydrator = |source: &Value| {
        let dry = merged(source.clone(), json!({"path": ".", "targetRevision": "a"}));
        json!({"drySource": dry, "syncSource": {"path": "a", "targetBranch": "b"}})
    };
    let left_over = |phase: &str| {
        let result = json!({"revision": "a", "source": other});
        let state = json!({"phase": phase, "startedAt": "2026-01-01T00:00:00Z", "operation": {}, "syncResult": result});
        json!({"status": {"operationState": state}})
    };
    let at_rest =
        |rest| merged(with_spec(application("cf-team", "a", "team", "team-web"), json!({"source": own})), rest);
    let syncing = |rest| merged(at_rest(rest), json!({"operation": {"sync": {}}}));
    for rest in [
        json!({"spec": {"sourceHydrator": hydrator(&other)}}),
        json!({"spec": {"sources": [other]}}),
        json!({"spec": {"sourceHydrator": hydrator(&own), "sources": [other]}}),
        json!({"spec": {"source": other, "sources": [own]}}),
        left_over("Running"),
    ] {
        cluster.dry_create(&at_rest(rest.clone())).json();
        assert_refused(cluster.dry_create(&syncing(rest)), "git.example/other");
    }
    cluster.dry_create(&syncing(left_over("Succeeded"))).json();
}
