//! The boundary and the chart, against Argo CD's own controller and repository server.
//!
//! The controller has no flag to keep its metrics on loopback, so each test asks for a network of its own.

use std::path::PathBuf;
use std::process::Command;

use crate::support::helm::{CHART, DEPLOYMENT, NAMESPACE, RELEASE, arguments};
use crate::support::network::ran_in_private_network;
use crate::support::*;

/// The foreground form would wait for a garbage collector, which a bare API server lacks.
const CASCADE: &str = "resources-finalizer.argocd.argoproj.io/background";

struct Argo<'a> {
    cluster: &'a Cluster,
    repositories: PathBuf,
    git_port: u16,
    _processes: [Process; 4],
}

impl<'a> Argo<'a> {
    fn start(cluster: &'a Cluster) -> Self {
        cluster.namespace(NAMESPACE);
        cluster.install_argo_crds();
        let part = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}});
        cluster.create(object("v1", "ConfigMap", NAMESPACE, "argocd-cm", part.clone()));
        cluster.create(object(
            "v1",
            "Secret",
            NAMESPACE,
            "argocd-secret",
            merged(part, json!({"stringData": {"server.secretkey": "test"}})),
        ));
        let folder = |name| {
            let path = cluster.file(name);
            std::fs::create_dir(&path).unwrap();
            path
        };
        let ([redis_port, repo_port, git_port, unused], repositories) =
            ([(); 4].map(|()| free_port()), folder("repositories"));
        let argo = |name: &str| {
            let mut command = tool("argocd");
            command.env("ARGOCD_BINARY_NAME", name).env("KUBECONFIG", &cluster.kubeconfig).env("TMPDIR", folder("tmp"));
            command.envs([("ARGOCD_FAKE_IN_CLUSTER", "true"), ("ARGOCD_GPG_ENABLED", "false")]);
            command.envs(
                ["ARGOCD_SSH_DATA_PATH", "ARGOCD_TLS_DATA_PATH", "ARGOCD_GNUPGHOME", "ARGOCD_PLUGINSOCKFILEPATH"]
                    .map(|name| (name, folder("data"))),
            );
            command.env("ARGOCD_ASK_PASS_SOCK", cluster.file("sock")).arg(format!("--redis=127.0.0.1:{redis_port}"));
            command
        };
        let mut redis = tool("redis-server");
        redis.args(["--bind", "127.0.0.1", "--save", "", "--port", &redis_port.to_string()]);
        // Run directly, so that its process id is the daemon's and not a wrapper's.
        let mut git =
            Command::new(PathBuf::from(run(Command::new("git").arg("--exec-path")).trim()).join("git-daemon"));
        git.args([
            "--listen=127.0.0.1",
            "--export-all",
            &format!("--port={git_port}"),
            &format!("--base-path={}", repositories.display()),
        ]);
        let mut repo = argo("argocd-repo-server");
        // Argo CD ships with Helm 3.
        repo.env("PATH", format!("{}/.tools/helm3/bin:{}", root().display(), std::env::var("PATH").unwrap()));
        repo.args([
            "--address=127.0.0.1",
            "--metrics-address=127.0.0.1",
            &format!("--port={repo_port}"),
            &format!("--metrics-port={}", free_port()),
        ]);
        let mut controller = argo("argocd-application-controller");
        controller
            .args([format!("--repo-server=127.0.0.1:{repo_port}"), format!("--commit-server=127.0.0.1:{unused}")]);
        controller.args(["--application-namespaces=cf-*", &format!("--metrics-port={}", free_port())]);
        let spawn = |mut command| Process::spawn(&mut command, cluster.file("argo.log"));
        let [redis, git, repo] = [redis, git, repo].map(spawn);
        until("Argo CD's servers", || {
            [redis_port, git_port, repo_port]
                .iter()
                .all(|port| std::net::TcpStream::connect(("127.0.0.1", *port)).is_ok())
        });
        Self { cluster, repositories, git_port, _processes: [redis, git, repo, spawn(controller)] }
    }

    /// Commits the objects to a folder of the team's repository, and returns an Argo CD source for it.
    fn commit(&self, folder: &str, objects: &[Value]) -> Value {
        let repository = self.repositories.join("team");
        std::fs::create_dir_all(repository.join(folder)).unwrap();
        for object in objects {
            let file = format!("{}-{}.json", text(&object["kind"]), text(&object["metadata"]["name"]));
            std::fs::write(repository.join(folder).join(file), object.to_string()).unwrap();
        }
        for arguments in [&["init", "--quiet"][..], &["add", "."], &["commit", "--quiet", "--message", folder]] {
            let mut git = Command::new("git");
            git.env("GIT_CONFIG_GLOBAL", "/dev/null").args([
                "-c",
                "user.name=test",
                "-c",
                "user.email=test@example.invalid",
            ]);
            run(git.current_dir(&repository).args(arguments));
        }
        json!({"repoURL": format!("git://127.0.0.1:{}/team", self.git_port), "path": folder})
    }

    /// Commits the chart, and returns an Argo CD source for it.
    fn commit_chart(&self) -> Value {
        let repository = self.repositories.join("team");
        std::fs::create_dir_all(&repository).unwrap();
        run(Command::new("cp").arg("-R").arg(root().join(CHART)).arg(repository.join("chart")));
        self.commit("chart", &[])
    }

    fn refresh(&self, application: &str) {
        self.cluster.patch(application, annotated(json!({}), "argocd.argoproj.io/refresh", "hard"));
    }
}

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
    let options = json!({"kops": {"controlPlane": true}, "metrics": {"enabled": true}, "operator": {"replicas": 2}});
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
