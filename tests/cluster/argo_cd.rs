//! Sources and the chart, against Argo CD's own controller and repository server.

use crate::support::argo::{Argo, CASCADE};
use crate::support::helm::{DEPLOYMENT, NAMESPACE, RELEASE, arguments};
use crate::support::network::ran_in_private_network;
use crate::support::*;

#[test]
fn a_team_deploys_only_where_allowed_and_its_workload_outlives_the_source() {
    if ran_in_private_network() {
        return;
    }
    let cluster = Cluster::start();
    let argo = Argo::start(&cluster);
    let _operator = cluster.operate(only(&["GitSources"]));
    ["team-web", "other"].iter().for_each(|name| cluster.namespace(name));
    cluster.create(merged(
        crate::git_sources::foreign_project("default"),
        json!({"spec": {"destinations": [{"server": "*", "namespace": "*"}]}}),
    ));
    let map = |namespace, name, value| object("v1", "ConfigMap", namespace, name, json!({"data": {"value": value}}));
    let subject =
        json!({"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}});
    let binding = object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", "escape", subject);
    let namespace = object("v1", "Namespace", "", "smuggled", json!({}));
    let app = |name: &str, project, destination, content: Value| {
        let spec =
            json!({"source": argo.commit(name, &[content]), "syncPolicy": {"automated": {}, "retry": {"limit": 0}}});
        merged(
            application("", name, project, destination),
            json!({"spec": spec, "metadata": {"finalizers": [CASCADE]}}),
        )
    };
    let apps = [
        app("web", "team", "team-web", map("", "web", "1")),
        app("other-namespace", "team", "other", map("", "a", "1")),
        app("other-project", "default", "other", map("", "b", "1")),
        app("binding", "team", "team-web", binding.clone()),
    ];
    let policy = json!({"automated": {"prune": true, "selfHeal": true, "allowEmpty": true}, "syncOptions": ["CreateNamespace=true"]});
    let offer = |name, folder, content: &[Value]| {
        with_spec(source(name), json!({"source": argo.commit(folder, content), "syncPolicy": policy}))
    };
    let sources = [
        offer("team", "apps", &apps),
        offer("plain-map", "plain-map", &[map("", "smuggled", "1")]),
        offer("plain-namespace", "plain-namespace", std::slice::from_ref(&namespace)),
        with_spec(
            offer("unserved", "unserved", &[application("", "ignored", "unserved", "unserved-a")]),
            json!({"sourceNamespace": "not-served"}),
        ),
    ];
    let [team, plain_map, plain_namespace, unserved] = sources.map(|source| cluster.create(source));

    let workload = path_of(&map("team-web", "web", ""));
    cluster.field_becomes(&workload, "/data/value", json!("1"));
    cluster.field_becomes(&team, "/status/sync", json!("Synced"));
    let team_app = |namespace, name| path_of(&application(namespace, name, "", ""));
    for (path, complaint) in [
        (team_app("cf-team", "other-namespace"), "do not match any of the allowed destinations"),
        (team_app("cf-team", "other-project"), "not permitted to use project"),
        (team_app("cf-team", "binding"), "ClusterRoleBinding is not permitted"),
        (plain_map, "ConfigMap is not permitted"),
        (plain_namespace, "Namespace is not permitted"),
        (unserved, "--application-namespaces"),
    ] {
        let status = || cluster.get(&path)["status"].to_string();
        becomes(|| Some(status()).filter(|status| !status.contains(complaint)), None::<String>);
    }
    for forbidden in
        [map("other", "a", ""), map("other", "b", ""), map("cf-plain-map", "smuggled", ""), binding, namespace]
    {
        assert!(!cluster.exists(&path_of(&forbidden)), "{forbidden}");
    }
    argo.commit("web", &[map("", "web", "2")]);
    argo.refresh(&team_app("cf-team", "web"));
    cluster.field_becomes(&workload, "/data/value", json!("2"));

    let uid = cluster.get(&workload)["metadata"]["uid"].clone();
    cluster.patch(&team, json!({"spec": {"sourceNamespace": "cf-moved"}}));
    cluster.field_becomes(&team_app("cf-moved", "web"), "/status/operationState/phase", json!("Succeeded"));
    cluster.field_becomes(&team_app("cf-moved", "web"), "/status/sync/status", json!("Synced"));
    cluster.field_becomes(&at(APPLICATIONS, "team"), "/status/operationState/phase", json!("Succeeded"));
    cluster.patch(&at(APPLICATIONS, "team"), json!({"metadata": {"finalizers": [CASCADE]}}));
    cluster.delete(&team);
    cluster.gone(&at(APPLICATIONS, "team"));
    cluster.gone(&at(PROJECTS, "team-restricted"));
    assert_has(cluster.warning("ProjectInUse"), "cf-team/web");
    assert_eq!(cluster.get(&workload)["metadata"]["uid"], uid);
    assert_eq!(cluster.get(&team_app("cf-team", "web"))["metadata"]["deletionTimestamp"], Value::Null);

    // Argo CD can still finish deleting the team's apps, since their project is there. The old copy
    // of the workload's app goes without cascading, as docs/git-sources.md says.
    cluster.patch(&team_app("cf-team", "web"), json!({"metadata": {"finalizers": null}}));
    for namespace in ["cf-team", "cf-moved"] {
        ["web", "binding", "other-namespace"].iter().for_each(|name| cluster.delete(&team_app(namespace, name)));
    }
    cluster.gone(&at(PROJECTS, "team"));
    cluster.gone(&workload);
}

/// A file of `examples/team`, with its repositories on our own Git server.
fn team_example(argo: &Argo, file: &str) -> Value {
    let yaml = std::fs::read_to_string(root().join("examples/team").join(file)).unwrap();
    let server = format!("git://127.0.0.1:{}", argo.git_port);
    yaml_documents(&yaml.replace("https://git.example/shop", &server).replace("deploy.git", "team")).remove(0)
}

#[test]
fn the_example_team_gets_only_its_named_namespaces_shows_its_failures_and_can_be_suspended_and_renamed() {
    if ran_in_private_network() {
        return;
    }
    let cluster = Cluster::start();
    let argo = Argo::start(&cluster);
    let _operator = cluster.operate(only(&["GitSources"]));
    let web = team_example(&argo, "repository/applications/web.yaml");
    let settings = team_example(&argo, "repository/web/settings.yaml");
    let deployment = team_example(&argo, "repository/web/deployment.yaml");
    argo.commit("web", &[settings.clone(), deployment]);
    let like_web = |name: &str, spec: Value| merged(web.clone(), json!({"metadata": {"name": name}, "spec": spec}));
    let namespace = object("v1", "Namespace", "", "not-the-shops", json!({}));
    let grabbing = like_web("grabbing", json!({"source": argo.commit("grabbing", std::slice::from_ref(&namespace))}));
    let straying = like_web("straying", json!({"destination": {"namespace": "default"}}));
    argo.commit("applications", &[web.clone(), grabbing, straying]);
    let source = cluster.create(team_example(&argo, "source.yaml"));
    assert_eq!(cluster.reaches(&source, "True Reconciled")["status"]["warnings"], Value::Null);

    // Argo CD makes the namespace of these, since the whitelist has its name.
    let greeting = "/api/v1/namespaces/shop-web/configmaps/web";
    cluster.field_becomes(greeting, "/data/GREETING", settings["data"]["GREETING"].clone());
    until("the Deployment", || cluster.exists("/apis/apps/v1/namespaces/shop-web/deployments/web"));
    let failures = || {
        let tally = cluster.get(&source)["status"]["applications"].take();
        let failure = |it: &Value| format!("{}: {}", text(&it["name"]), text(&it["message"]));
        items(&tally["failures"]).iter().map(failure).collect::<Vec<_>>()
    };
    let are_expected = |failures: &Vec<String>| match &failures[..] {
        [grabbing, straying] => {
            grabbing.starts_with("grabbing: ")
                && grabbing.contains("Namespace is not permitted")
                && straying.starts_with("straying: ")
                && straying.contains("do not match any of the allowed destinations")
        }
        _ => false,
    };
    becomes(|| Some(failures()).filter(|failures| !are_expected(failures)), None::<Vec<String>>);
    assert!(!cluster.exists(&path_of(&namespace)));

    let app = |name| path_of(&application("cf-shop", name, "", ""));
    let own_app = at(APPLICATIONS, "shop");
    cluster.field_becomes(&app("web"), "/status/operationState/phase", json!("Succeeded"));
    cluster.patch(&source, json!({"spec": {"suspend": true}}));
    cluster.field_becomes(&source, "/status/suspended", json!(true));
    argo.commit("web", &[merged(settings.clone(), json!({"data": {"GREETING": "Changed"}}))]);
    argo.commit("applications", &[like_web("later", json!({"syncPolicy": {"automated": {"enabled": false}}}))]);
    for path in [&app("web"), &own_app] {
        argo.refresh(path);
        cluster.field_becomes(path, "/status/sync/status", json!("OutOfSync"));
        assert_eq!(cluster.get(path)["operation"], Value::Null, "an automatic sync started");
        // Argo CD reads from the operation's state whether it is manual, so that is set too.
        let operation = json!({"initiatedBy": {"username": "admin"}, "sync": {"revision": "HEAD"}});
        let state = json!({"operation": operation, "phase": "Running", "startedAt": "2026-01-01T00:00:00Z"});
        cluster.patch(path, json!({"status": {"operationState": null}}));
        cluster.patch(path, json!({"operation": operation, "status": {"operationState": state}}));
        cluster.field_becomes(path, "/status/operationState/message", json!("Sync operation blocked by sync window"));
    }
    assert_eq!(cluster.get(greeting)["data"], settings["data"]);
    assert!(!cluster.exists(&app("later")));

    cluster.patch(&source, json!({"spec": {"suspend": false}}));
    cluster.field_becomes(&source, "/status/suspended", Value::Null);
    [&app("web"), &own_app].into_iter().for_each(|path| argo.refresh(path));
    let unsynced = || Some(cluster.get(&app("web"))["status"].take()).filter(|it| it["sync"]["status"] != "Synced");
    becomes(unsynced, None::<Value>);
    assert_eq!(cluster.get(greeting)["data"]["GREETING"], "Changed");
    until("the new Application", || cluster.exists(&app("later")));

    // The steps for renaming a team in docs/git-sources.md.
    let uids = || [greeting, &app("web")].map(|path| cluster.get(path)["metadata"]["uid"].take());
    let before = uids();
    cluster.delete(&source);
    cluster.gone(&own_app);
    let in_store = json!({"spec": {"project": "store"}});
    let folder = argo.commit("renamed", &[merged(web, in_store.clone())]);
    ["web", "grabbing", "straying", "later"]
        .into_iter()
        .for_each(|name| drop(cluster.patch(&app(name), in_store.clone())));
    cluster.gone(&at(PROJECTS, "shop"));
    let renamed = json!({"metadata": {"name": "store"}, "spec": {"source": folder, "project": null}});
    cluster.field_becomes(
        &cluster.create(merged(team_example(&argo, "source.yaml"), renamed)),
        "/status/sync",
        json!("Synced"),
    );
    argo.commit("web", std::slice::from_ref(&settings));
    argo.refresh(&app("web"));
    cluster.field_becomes(greeting, "/data/GREETING", settings["data"]["GREETING"].clone());
    assert_eq!(uids(), before);
}

#[test]
fn argo_cd_installs_the_chart_with_every_gate_on_and_it_stays_synced_while_the_operator_runs() {
    tool_from("helm3", "helm");
    if ran_in_private_network() {
        return;
    }
    let cluster = Cluster::start();
    let argo = Argo::start(&cluster);
    let anything = json!({
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    });
    cluster.create(object("argoproj.io/v1alpha1", "AppProject", NAMESPACE, "default", json!({"spec": anything})));
    let options = json!({"metrics": {"enabled": true}, "operator": {"replicas": 2}});
    let chart = merged(argo.commit_chart(), json!({"helm": {"valuesObject": merged(only(&GATES), options)}}));
    let spec = json!({"source": chart, "syncPolicy": {"automated": {"prune": true}}});
    let app = cluster.create(with_spec(application(NAMESPACE, RELEASE, "default", NAMESPACE), spec));
    let assert_synced = || {
        cluster.field_becomes(&app, "/status/operationState/phase", json!("Succeeded"));
        let resources = || items(&cluster.get(&app)["status"]["resources"]).to_vec();
        // Argo CD's cache takes in changed CRDs one by one, and does not compare again when it has caught up.
        let out_of_sync = || {
            argo.refresh(&app);
            cluster.field_becomes(&app, "/metadata/annotations/argocd.argoproj.io~1refresh", Value::Null);
            resources().iter().filter(|it| it["status"] != "Synced").map(|it| text(&it["name"])).collect::<Vec<_>>()
        };
        becomes(out_of_sync, [""; 0]);
        assert_eq!(resources().iter().filter(|it| it["kind"] == "CustomResourceDefinition").count(), 7);
        cluster.field_becomes(&app, "/status/sync/status", json!("Synced"));
    };
    let certificate = || cluster.get(WEBHOOK)["webhooks"][0]["clientConfig"]["caBundle"].take();

    cluster.field_becomes(&app, "/status/operationState/phase", json!("Succeeded"));
    let _operator = cluster.launch().start();
    cluster.reaches(&cluster.create(vendor("a")), "True Reconciled");
    let issued = eventually("the operator's certificate", || Some(certificate()).filter(Value::is_string));
    assert_synced();

    // Argo CD compares in another way when it applies server-side.
    let upgrade = json!({"helm": {"valuesObject": {"operator": {"logFormat": "json"}}}});
    cluster.patch(&app, json!({"spec": {"source": upgrade, "syncPolicy": {"syncOptions": ["ServerSideApply=true"]}}}));
    until("the upgrade", || arguments(&cluster.get(DEPLOYMENT)).contains(&"--log-format=json".into()));
    assert_synced();
    assert_eq!(certificate(), issued);
}
