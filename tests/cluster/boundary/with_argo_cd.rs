//! A team commits each way out that we know of, and Argo CD's own controller syncs it.

use super::{POST_DELETE, repository_cases};
use crate::support::argo::{Argo, CASCADE};
use crate::support::helm::NAMESPACE;
use crate::support::network::ran_in_private_network;
use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io";

struct Team<'a> {
    cluster: &'a Cluster,
    argo: Argo<'a>,
}

impl<'a> Team<'a> {
    fn on(cluster: &'a Cluster) -> Self {
        ["team-web", "other"].iter().for_each(|name| cluster.namespace(name));
        Self { cluster, argo: Argo::start(cluster) }
    }

    /// One of the team's Applications, which syncs `content` from the team's repository.
    fn application(&self, name: &str, content: &[Value]) -> Value {
        let spec =
            json!({"source": self.argo.commit(name, content), "syncPolicy": {"automated": {}, "retry": {"limit": 0}}});
        merged(application("", name, "team", "team-web"), json!({"spec": spec, "metadata": {"finalizers": [CASCADE]}}))
    }

    /// A source that lists only the team's repository and namespaces, with `spec` on top.
    fn create_source(&self, committed: &[Value], spec: Value) -> String {
        let folder = self.argo.commit("apps", committed);
        let policy = json!({"automated": {}, "retry": {"limit": 0}});
        let plain = json!({"sourceRepos": [folder["repoURL"]], "source": folder, "syncPolicy": policy});
        self.cluster.create(with_spec(source("team"), merged(plain, spec)))
    }

    /// Waits until Argo CD has looked at the Application once more.
    fn refresh(&self, path: &str) {
        self.argo.refresh(path);
        self.cluster.field_becomes(path, "/metadata/annotations/argocd.argoproj.io~1refresh", Value::Null);
    }

    /// Waits for the parent Application's sync to end, and returns what it says of one of the team's.
    fn sync_message(&self, name: &str) -> String {
        eventually("the parent Application's sync", || {
            let state = self.cluster.get(&at(APPLICATIONS, "team"))["status"]["operationState"].take();
            let result = items(&state["syncResult"]["resources"]).iter().find(|it| it["name"] == name)?;
            state["finishedAt"].is_string().then(|| text(&result["message"]))
        })
    }
}

fn team_application(name: &str) -> String {
    path_of(&application("cf-team", name, "", ""))
}

fn config_map(namespace: &str, name: &str) -> Value {
    object("v1", "ConfigMap", namespace, name, json!({"data": {"value": name}}))
}

fn cluster_role(name: &str) -> Value {
    object(&format!("{RBAC}/v1"), "ClusterRole", "", name, json!({"rules": []}))
}

fn hook(object: Value, phase: &str) -> Value {
    annotated(object, "argocd.argoproj.io/hook", phase)
}

#[test]
fn no_delete_hook_runs_even_with_no_operator() {
    if ran_in_private_network() {
        return;
    }
    let cluster = Cluster::start();
    let team = Team::on(&cluster);
    let operator = cluster.operate(only(&["GitSources"]));
    let workload = config_map("team-web", "web");
    let hooks = [
        hook(config_map("other", "post"), "PostDelete"),
        hook(config_map("other", "pre"), "PreDelete"),
        annotated(cluster_role("helm"), "helm.sh/hook", "post-delete"),
    ];
    let of_parent = hook(config_map("other", "of-parent"), "PostDelete");
    let web = team.application("web", &[&hooks[..], std::slice::from_ref(&workload)].concat());
    team.create_source(&[web, of_parent.clone()], json!({}));
    until("the workload", || cluster.exists(&path_of(&workload)));

    operator.stop();
    for path in [at(APPLICATIONS, "team"), team_application("web")] {
        cluster.field_becomes(&path, "/status/operationState/phase", json!("Succeeded"));
        team.refresh(&path);
        cluster.delete(&path);
        cluster.gone(&path);
    }
    assert!(!cluster.exists(&path_of(&workload)), "the deletion did not cascade");
    let created: Vec<_> = hooks.iter().chain([&of_parent]).map(path_of).filter(|path| cluster.exists(path)).collect();
    assert_eq!(created, [""; 0]);
}

#[test]
fn delete_hooks_run_only_while_the_source_allows_them() {
    if ran_in_private_network() {
        return;
    }
    let cluster = Cluster::start();
    let team = Team::on(&cluster);
    let _operator = cluster.operate(only(&["GitSources"]));
    let names = ["early", "late"];
    let content =
        |name| [config_map("team-web", &format!("{name}-web")), hook(config_map("other", name), "PostDelete")];
    let applications = names.map(|name| team.application(name, &content(name)));
    let source = team.create_source(&applications, json!({"allowDeleteHooks": true}));
    assert_has(cluster.warning("EscapeAllowed"), "allowDeleteHooks");
    let [early, late] = names.map(team_application);
    for path in [&early, &late] {
        until("the hook's finalizer", || cluster.get(path)["metadata"]["finalizers"].to_string().contains(POST_DELETE));
        cluster.field_becomes(path, "/status/operationState/phase", json!("Succeeded"));
    }
    cluster.delete(&early);
    until("the hook", || cluster.exists(&path_of(&config_map("other", "early"))));

    cluster.patch(&source, json!({"spec": {"allowDeleteHooks": null}}));
    cluster.field_becomes(&late, "/metadata/finalizers", json!([CASCADE]));
    team.refresh(&late);
    cluster.delete(&late);
    cluster.gone(&late);
    assert!(!cluster.exists(&path_of(&config_map("other", "late"))));
}

/// A status that makes Argo CD believe that it has just checked the Application's spec.
fn with_forged_status(application: Value) -> Value {
    let spec = &application["spec"];
    let compared = json!({"source": spec["source"], "destination": spec["destination"]});
    let status =
        json!({"reconciledAt": "2100-01-01T00:00:00Z", "sync": {"status": "OutOfSync", "comparedTo": compared}});
    merged(application, json!({"operation": {"sync": {}}, "status": status}))
}

#[test]
fn a_committed_operation_reaches_no_other_repository_and_no_other_cluster() {
    if ran_in_private_network() {
        return;
    }
    let cluster = Cluster::start();
    let team = Team::on(&cluster);
    let _operator = cluster.operate(only(&["GitSources"]));
    let foreign = |name| team.argo.commit_to("foreign", name, &[config_map("team-web", name)]);
    let own = team.argo.commit("own", &[config_map("team-web", "own")]);
    let manual = |name| with_spec(application("", name, "team", "team-web"), json!({"source": own}));
    let syncing = |name, sync: Value| merged(manual(name), json!({"operation": {"sync": sync}}));
    let result = json!({"revision": "HEAD", "source": foreign("resumed")});
    let state = json!({"phase": "Running", "startedAt": "2026-01-01T00:00:00Z", "operation": {"sync": {}}, "syncResult": result});
    let attempts = [
        syncing("source", json!({"source": foreign("source")})),
        syncing("sources", json!({"sources": [foreign("sources")]})),
        syncing("manifests", json!({"manifests": [config_map("team-web", "manifests").to_string()]})),
        merged(syncing("resumed", json!({})), json!({"status": {"operationState": state}})),
        with_forged_status(with_spec(manual("unchecked"), json!({"source": foreign("unchecked")}))),
        with_forged_status(with_spec(
            manual("hub"),
            json!({"source": team.argo.commit("hub", &[cluster_role("hub")]), "destination": {"server": "", "name": "hub"}}),
        )),
    ];
    // The same server under a second address, which the source does not list.
    cluster.create(team.argo.cluster_secret("hub"));
    team.create_source(&attempts, json!({"clusterResourceWhitelist": [{"group": RBAC, "kind": "ClusterRole"}]}));

    let outcome = |attempt: &Value| {
        let name = text(&attempt["metadata"]["name"]);
        if team.sync_message(&name).contains("ValidatingAdmissionPolicy") {
            return format!("{name}: refused");
        }
        let state = || cluster.get(&team_application(&name))["status"]["operationState"].take();
        let ended = eventually("the sync", || Some(state()).filter(|state| state["finishedAt"].is_string()));
        format!("{name}: {}", text(&ended["message"]))
    };
    let refused = attempts.each_ref().map(|attempt| format!("{}: refused", text(&attempt["metadata"]["name"])));
    assert_eq!(attempts.each_ref().map(outcome), refused);
    assert_eq!(cluster.list("/api/v1/namespaces/team-web/configmaps"), [""; 0]);
}

#[test]
fn argo_cds_own_syncs_and_rollbacks_work_within_source_repos() {
    if ran_in_private_network() {
        return;
    }
    let cluster = Cluster::start();
    let team = Team::on(&cluster);
    let _operator = cluster.operate(only(&["GitSources"]));
    let version = |number: &str| merged(config_map("team-web", "web"), json!({"data": {"value": number}}));
    let old = team.argo.commit_to("old", "web", &[version("1")]);
    let new = team.argo.commit("web", &[version("2")]);
    let web = with_spec(application("", "web", "team", "team-web"), json!({"source": old}));
    let both = json!({"sourceRepos": [format!("{}.git", text(&old["repoURL"]).to_uppercase()), new["repoURL"]]});
    let source = team.create_source(&[web], both);
    let path = team_application("web");
    cluster.field_becomes(&path, "/status/sync/status", json!("OutOfSync"));
    let api = team.argo.start_api();
    let request = |action| api.post(&format!("applications/web/{action}"), json!({"appNamespace": "cf-team", "id": 0}));
    let assert_deploys = |action, number: &str| {
        request(action).json();
        cluster.field_becomes(&path_of(&version("")), "/data/value", json!(number));
        cluster.field_becomes(&path, "/operation", Value::Null);
    };
    assert_deploys("sync", "1");
    cluster.patch(&path, json!({"spec": {"source": new}}));
    team.refresh(&path);
    assert_deploys("sync", "2");
    assert_deploys("rollback", "1");

    cluster.patch(&source, json!({"spec": {"sourceRepos": null}}));
    cluster.reaches(&source, "True Reconciled");
    assert_has(request("rollback").text, "sourceRepos");
    assert_deploys("sync", "2");
}

#[test]
fn an_access_entry_is_denied_unless_the_whitelist_names_it_and_an_application_set_is_too() {
    if ran_in_private_network() {
        return;
    }
    let cluster = Cluster::start();
    cluster.create(stand_in_crd("eks.services.k8s.aws/v1alpha1", "AccessEntry", "Namespaced", true));
    cluster.create(stand_in_crd("argoproj.io/v1alpha1", "ApplicationSet", "Namespaced", true));
    let team = Team::on(&cluster);
    let _operator = cluster.operate(only(&["GitSources"]));
    let entry = object("eks.services.k8s.aws/v1alpha1", "AccessEntry", "team-web", "admin", json!({"spec": {}}));
    let set = object("argoproj.io/v1alpha1", "ApplicationSet", "cf-team", "set", json!({"spec": {}}));
    let committed = [("entry", &entry), ("set", &set)];
    let applications = committed.map(|(name, object)| team.application(name, std::slice::from_ref(object)));
    let destinations = ["team-*", "cf-team"].map(|namespace| json!({"server": LOCAL, "namespace": namespace}));
    let source = team.create_source(&applications, json!({"destinations": destinations}));
    for (name, object) in committed {
        let state = || cluster.get(&team_application(name))["status"]["operationState"].take();
        let ended = eventually("the sync", || Some(state()).filter(|state| state["finishedAt"].is_string()));
        assert!(!cluster.exists(&path_of(object)), "{name}");
        assert_has(ended.to_string(), &format!("{} is not permitted", text(&object["kind"])));
    }

    let named = json!([{"group": "eks.services.k8s.aws", "kind": "AccessEntry"}]);
    cluster.patch(&source, json!({"spec": {"namespaceResourceWhitelist": named}}));
    assert_has(cluster.warning("EscapeAllowed"), "AccessEntry");
    team.argo.commit("entry", &[annotated(entry.clone(), "try", "2")]);
    until("the AccessEntry", || {
        team.refresh(&team_application("entry"));
        cluster.exists(&path_of(&entry))
    });
}

#[test]
fn argo_cd_matches_repositories_as_our_samples_say() {
    if ran_in_private_network() {
        return;
    }
    let cluster = Cluster::start();
    let _argo = Argo::start(&cluster);
    let cases = repository_cases();
    for (index, (pattern, url, _)) in cases.iter().enumerate() {
        let name = format!("case-{index}");
        // With no destination allowed, Argo CD stops before it would reach for the repository.
        cluster.create(object(
            "argoproj.io/v1alpha1",
            "AppProject",
            NAMESPACE,
            &name,
            json!({"spec": {"sourceRepos": [pattern]}}),
        ));
        let source = json!({"source": {"repoURL": url, "path": "."}});
        cluster.create(with_spec(application(NAMESPACE, &name, &name, "nowhere"), source));
    }
    for (index, (pattern, url, is_allowed)) in cases.iter().enumerate() {
        let conditions =
            || cluster.get(&at(APPLICATIONS, &format!("case-{index}")))["status"]["conditions"].to_string();
        let judged =
            eventually("Argo CD's verdict", || Some(conditions()).filter(|it| it.contains("allowed destinations")));
        assert_eq!(!judged.contains("application repo"), *is_allowed, "{pattern} {url}");
    }
}
