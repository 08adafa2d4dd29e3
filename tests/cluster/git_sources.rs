use crate::support::helm::NAMESPACE;
use crate::support::*;

const GATE: &str = "GitSources";
const CRD: &str = "restrictedgitsources.codefresh.io";
const CASCADE: &str = "resources-finalizer.argocd.argoproj.io";
const SUSPENDED: &str = "gitops-runtime.io/v1/suspended";
const DELETED: &str = "gitops-runtime.io/v1/source-deleted";

fn with_argo() -> Cluster {
    let cluster = Cluster::start();
    cluster.namespace(NAMESPACE);
    cluster.install_argo_crds();
    cluster
}

fn start() -> (Cluster, Operator) {
    let cluster = with_argo();
    let operator = cluster.operate(only(&[GATE]));
    (cluster, operator)
}

fn accepted(cluster: &Cluster, source: Value) -> String {
    path_of(&cluster.reaches(&cluster.create(source), "True Reconciled"))
}

fn outputs(cluster: &Cluster) -> Vec<Value> {
    [cluster.list(PROJECTS), cluster.list(APPLICATIONS)].concat()
}

fn names(cluster: &Cluster) -> String {
    outputs(cluster).iter().map(|output| text(&output["metadata"]["name"])).collect::<Vec<_>>().join(" ")
}

fn deploying_to(name: &str, destination: Value) -> Value {
    with_spec(source(name), json!({"destinations": [destination]}))
}

/// Each with the reason for refusing it beside an established `source("team")`, and a foreign
/// project `taken-restricted`.
pub fn refused_sources() -> Vec<(Value, &'static str)> {
    let living_in = |name, namespace| with_spec(source(name), json!({"sourceNamespace": namespace}));
    vec![
        (merged(source("elsewhere"), json!({"metadata": {"namespace": "default"}})), "WrongNamespace"),
        (living_in(&"long".repeat(16), "cf-long"), "InvalidName"),
        (living_in("a", NAMESPACE), "ProtectedNamespace"),
        (living_in("b", "kube-system"), "ProtectedNamespace"),
        (living_in("c", "cf-team"), "NamespaceTaken"),
        (living_in("d", "team-apps"), "NamespaceTaken"),
        (deploying_to("e", json!({"server": LOCAL, "namespace": "*"})), "ProtectedNamespace"),
        (deploying_to("f", json!({"name": "in-*", "namespace": "kube-*-system"})), "ProtectedNamespace"),
        (deploying_to("g", json!({"server": "https://*", "namespace": "{x,cf-te?m}"})), "DestinationOverlap"),
        (deploying_to("h", json!({"server": LOCAL, "namespace": "!kube-system"})), "NegatedPattern"),
        (deploying_to("i", json!({"name": "!prod", "namespace": "i"})), "NegatedPattern"),
        (deploying_to("j", json!({"server": LOCAL, "namespace": "{j,kube-system"})), "InvalidPattern"),
        (with_spec(source("k"), json!({"sourceRepos": ["!https://git.example/x"]})), "NegatedPattern"),
        (with_spec(source("l"), json!({"source": {"repoURL": "*"}})), "InvalidPattern"),
        (with_spec(source("n"), json!({"sourceRepos": ["https://git.example/{a,b}"]})), "InvalidPattern"),
        (deploying_to("o", json!({"server": LOCAL, "namespace": "{,x}m{}"})), "InvalidPattern"),
        (with_spec(source("p"), json!({"project": {"role": [{"name": "a"}]}})), "InvalidProject"),
        (
            with_spec(source("q"), json!({"namespaceResourceBlackList": [{"group": "", "kind": "Secret"}]})),
            "InvalidSpec",
        ),
        (with_spec(source("r"), json!({"sourceRepos": ["a", "a"]})), "InvalidSpec"),
        (source("default"), "NameConflict"),
        (
            with_spec(source("team-restricted"), json!({"destinations": [{"server": LOCAL, "namespace": "x"}]})),
            "NameConflict",
        ),
        (source("taken"), "NameConflict"),
    ]
}

pub fn foreign_project(name: &str) -> Value {
    object("argoproj.io/v1alpha1", "AppProject", NAMESPACE, name, json!({"spec": {"sourceRepos": ["*"]}}))
}

#[test]
fn a_source_waits_for_argo_cd_and_then_gets_two_projects_and_an_application() {
    let cluster = Cluster::start();
    let operator = cluster.operate(only(&[GATE]));
    let spec = json!({
        "source": {"directory": {"recurse": true}, "fieldOfTomorrow": {"a": 1}},
        "syncPolicy": {"automated": {}, "syncOptions": ["CreateNamespace=true"]},
        "namespaceResourceWhitelist": [],
    });
    let team = cluster.create(with_spec(source("team"), spec));
    cluster.reaches(&team, "False WaitingForArgoCD");
    cluster.install_argo_crds();
    let stored = cluster.reaches(&team, "True Reconciled");
    let [project, restricted, application] = &outputs(&cluster)[..] else { panic!("{}", names(&cluster)) };
    let eks = |kind| json!({"group": "eks.services.k8s.aws", "kind": kind});
    let sets = json!({"group": "argoproj.io", "kind": "ApplicationSet"});
    let denied = json!([eks("AccessEntry"), eks("IdentityProviderConfig"), sets, {"group": "*", "kind": "*"}]);
    let expected = json!({
        "sourceNamespaces": ["cf-team"], "sourceRepos": ["https://git.example/team.git"], "destinations": [{"server": LOCAL, "namespace": "team-*"}],
        "clusterResourceWhitelist": [], "clusterResourceBlacklist": [],
        "namespaceResourceWhitelist": [], "namespaceResourceBlacklist": denied,
    });
    assert_eq!(project["spec"], expected);
    let home = json!({"server": LOCAL, "namespace": "cf-team"});
    let differences = json!({
        "sourceNamespaces": [], "destinations": [home],
        "namespaceResourceWhitelist": [{"group": "argoproj.io", "kind": "Application"}], "namespaceResourceBlacklist": [],
    });
    assert_eq!(restricted["spec"], merged(expected, differences));
    let mut expected = json!({"project": "team-restricted", "destination": home, "source": stored["spec"]["source"], "syncPolicy": stored["spec"]["syncPolicy"]});
    // Argo CD's own CRD drops what it does not know, and the stand-in keeps it.
    if upstream("SOURCES.md").is_some() {
        expected["source"].as_object_mut().unwrap().remove("fieldOfTomorrow").unwrap();
        assert_has(text(&stored["status"]["warnings"][0]), "dropped fields: spec.source.fieldOfTomorrow.");
    }
    assert_eq!(application["spec"], expected);
    assert!(outputs(&cluster).iter().all(|output| output["metadata"]["ownerReferences"].is_null()));
    assert!(cluster.exists("/api/v1/namespaces/cf-team"));
    cluster.assert_quiet_restart(operator, GATE);
}

#[test]
fn each_refusal_makes_nothing_and_breaks_no_established_team() {
    let (cluster, _operator) = start();
    cluster.create(foreign_project("taken-restricted"));
    let team = accepted(&cluster, source("team"));
    let (before, namespaces) = (outputs(&cluster), cluster.list("/api/v1/namespaces"));
    for (source, reason) in refused_sources() {
        cluster.reaches(&cluster.create(source), &format!("False {reason}"));
    }
    assert_has(cluster.try_create(&with_spec(source("m"), json!({"sourceNamespace": "cf-*"}))).text, "not a pattern");
    cluster.reaches(&team, "True Reconciled");
    cluster.patch(&team, json!({"spec": {"destinations": [{"server": "*", "namespace": "*"}]}}));
    cluster.reaches(&team, "False ProtectedNamespace");
    cluster.reaches(&at(SOURCES, "d"), "False NamespaceTaken");
    assert_eq!((outputs(&cluster), cluster.list("/api/v1/namespaces")), (before, namespaces));

    let remote = deploying_to("remote", json!({"server": "https://remote.example", "namespace": "*"}));
    let remote =
        accepted(&cluster, with_spec(remote, json!({"clusterResourceWhitelist": [{"group": "*", "kind": "*"}]})));
    let warnings = cluster.get(&remote)["status"]["warnings"].take();
    assert_has(text(&warnings[0]), "ClusterRoleBinding");
    assert_has(text(&warnings[1]), "can match \"kube-system\"");
    cluster.warning("EscapeAllowed");
}

#[test]
fn both_teams_are_warned_of_a_shared_destination_for_as_long_as_it_is_shared() {
    let cluster = with_argo();
    let _operator = cluster.operate(merged(only(&[GATE]), json!({"webhook": {"enabled": true}})));
    let team = accepted(&cluster, source("team"));
    let guest = deploying_to("guest", json!({"name": "in-cluster", "namespace": "team-web"}));
    until("the webhook's warning", || cluster.dry_create(&guest).warnings.contains("overlaps one of the source"));
    let guest = accepted(&cluster, guest);
    for (path, other) in [(&team, "guest"), (&guest, "team")] {
        until("a warning", || text(&cluster.get(path)["status"]["warnings"][0]).contains(&format!("source {other:?}")));
    }
    cluster.delete(&guest);
    cluster.field_becomes(&team, "/status/warnings", Value::Null);
}

#[test]
fn protecting_a_namespace_that_a_team_can_reach_stops_that_team_until_its_source_is_narrowed() {
    let (cluster, operator) = start();
    let [vault, ack, other] = ["vault", "ack", "other"].map(|name| accepted(&cluster, source(name)));
    operator.stop();
    let protected = json!({"protectedNamespaces": ["vault-system"]});
    let values = json!({"gitSources": protected, "identity": {"accessEntries": {"namespace": "ack-system"}}});
    let _operator = cluster.operate(merged(only(&[GATE]), values));
    for (path, name) in [(&vault, "vault"), (&ack, "ack")] {
        let status = cluster.reaches(path, "False ProtectedNamespace")["status"].take();
        assert_has(text(&status["warnings"][0]), &format!("\"{name}-system\""));
        assert_eq!(windows(&cluster, name), ["gitops-runtime.io/v1/protected-namespace"]);
    }
    cluster.patch(&vault, deploying_to("vault", json!({"server": LOCAL, "namespace": "vault-apps"})));
    [&vault, &other].into_iter().for_each(|path| drop(cluster.reaches(path, "True Reconciled")));
    assert_eq!([windows(&cluster, "vault"), windows(&cluster, "other")], [[""; 0]; 2]);
}

#[test]
fn between_newcomers_the_older_wins_and_values_move_the_boundary() {
    let cluster = with_argo();
    cluster.namespace("argocd");
    let settings = json!({"argocdNamespace": "argocd", "allowApplicationSets": true, "localClusters": ["hub"]});
    cluster.install(merged(only(&[GATE]), json!({"gitSources": settings})));
    let create = |source| cluster.create(merged(source, json!({"metadata": {"namespace": "argocd"}})));
    let older = create(source("older"));
    let mut attempts = 0..;
    let newer = eventually("the next second", || {
        let path = create(with_spec(source(&format!("a{}", attempts.next()?)), json!({"sourceNamespace": "cf-older"})));
        let [a, b] = [&older, &path].map(|path| cluster.get(path)["metadata"]["creationTimestamp"].clone());
        (a != b).then(|| path.clone()).or_else(|| {
            cluster.delete(&path);
            None
        })
    });
    let _operator = cluster.launch().start();
    cluster.reaches(&older, "True Reconciled");
    cluster.reaches(&newer, "False NamespaceTaken");
    for (name, namespace) in [("x", "argocd"), ("y", NAMESPACE)] {
        cluster.reaches(
            &create(deploying_to(name, json!({"name": "hub", "namespace": namespace}))),
            "False ProtectedNamespace",
        );
    }
    assert_has(
        cluster.get(&at(&PROJECTS.replace(NAMESPACE, "argocd"), "older-restricted")).to_string(),
        "ApplicationSet",
    );
}

#[test]
fn our_fields_are_reverted_while_others_and_argo_cds_status_cause_no_write() {
    let (cluster, operator) = start();
    let team = accepted(&cluster, source("team"));
    let (project, application) = (at(PROJECTS, "team"), at(APPLICATIONS, "team"));
    let (project_spec, application_spec) =
        (cluster.get(&project)["spec"].clone(), cluster.get(&application)["spec"].clone());
    let theirs = json!({"description": "the admin's"});
    let widened =
        json!({"sourceNamespaces": ["cf-team", "other"], "clusterResourceWhitelist": [{"group": "*", "kind": "*"}]});
    cluster.patch(&project, json!({"spec": merged(widened, theirs.clone())}));
    cluster.field_becomes(&project, "/spec", merged(project_spec, theirs));
    cluster.patch(
        &application,
        json!({"spec": {"project": "default", "sources": [{"repoURL": "x"}], "source": {"chart": "x"}}}),
    );
    cluster.field_becomes(&application, "/spec", application_spec.clone());
    cluster.delete(&application);
    cluster.field_becomes(&application, "/spec", application_spec);

    let mut writes = None;
    for (sync, second) in (0..10).map(|second| ("Synced", second)).chain([("OutOfSync", 10)]) {
        let conditions = [json!({"type": "ComparisonError", "message": "no such path"})];
        let status = json!({"sync": {"status": sync}, "health": {"status": "Healthy"}, "conditions": conditions, "reconciledAt": format!("2026-01-01T00:00:{second:02}Z")});
        cluster.patch(&application, json!({"status": status, "spec": {"source": {"directory": {"jsonnet": {}}}}}));
        cluster.field_becomes(&team, "/status/sync", json!(sync));
        let sent = eventually("the audit log", || {
            Some(cluster.writes_of(&operator)).filter(|all| all.last().unwrap().contains("/status"))
        });
        writes.get_or_insert(sent.len());
    }
    becomes(|| cluster.writes_of(&operator).len(), writes.unwrap() + 1);
    let status = cluster.get(&team)["status"].clone();
    assert_eq!((&status["health"], &status["argoCDError"]), (&json!("Healthy"), &json!("no such path")));
    let namesake = cluster.create(merged(source("team"), json!({"metadata": {"namespace": "default"}})));
    assert_eq!(cluster.reaches(&namesake, "False WrongNamespace")["status"]["argoCDError"], Value::Null);
}

#[test]
fn deletion_in_downtime_does_not_cascade_and_the_project_outlives_its_last_app() {
    let (cluster, operator) = start();
    let team = accepted(&cluster, source("team"));
    let app = cluster.create(application("cf-team", "web", "team", "team-web"));
    cluster.create(application("default", "not-admitted", "team", "team-web"));
    let copy = merged(
        foreign_project("copy"),
        json!({"metadata": {"labels": cluster.get(&at(PROJECTS, "team"))["metadata"]["labels"]}}),
    );
    cluster.create(copy);
    cluster.patch(
        &at(APPLICATIONS, "team"),
        json!({"metadata": {"finalizers": [CASCADE, format!("{CASCADE}/background")]}}),
    );
    operator.stop();
    cluster.delete(&team);
    let operator = cluster.launch().start();
    assert_has(cluster.warning("ProjectInUse"), "cf-team/web");
    assert_eq!(names(&cluster), "copy team");
    assert_eq!(windows(&cluster, "team"), [DELETED]);
    let order = [
        format!("{PROJECTS}/team?fieldManager=gitops-runtime"),
        format!("{APPLICATIONS}/team?fieldManager=gitops-runtime"),
        at(APPLICATIONS, "team"),
        at(PROJECTS, "team-restricted"),
    ];
    assert_eq!(cluster.writes_of(&operator)[..4], order);
    accepted(&cluster, source("team"));
    assert_eq!(windows(&cluster, "team"), [""; 0]);
    cluster.delete(&team);
    becomes(|| names(&cluster), "copy team");

    let heir = cluster.create(with_spec(source("heir"), json!({"sourceNamespace": "cf-team"})));
    cluster.reaches(&heir, "False NamespaceTaken");
    cluster.delete(&app);
    cluster.reaches(&heir, "True Reconciled");
    assert_eq!(names(&cluster), "copy heir heir-restricted heir");
}

#[test]
fn an_application_that_a_finalizer_holds_keeps_its_project() {
    let cluster = with_argo();
    let proxy = Proxy::to(&cluster);
    let _operator = cluster.install(only(&[GATE])).launch().through(&proxy).start();
    let team = accepted(&cluster, source("team"));
    let held = at(APPLICATIONS, "team");
    let hold = json!({"metadata": {"finalizers": ["example.com/hold"]}, "status": {"health": {"status": "Healthy"}}});
    cluster.patch(&held, hold);
    cluster.field_becomes(&team, "/status/health", json!("Healthy"));

    // While this watch lags, only the reply to the deletion says that the Application is still there.
    let delay = Fault::Delay(std::time::Duration::from_secs(4));
    proxy.set(move |line| if line.contains("applications?watch=true") { delay } else { Fault::Pass });
    proxy.cut_open();
    cluster.delete(&team);
    until("the deletion", || cluster.get(&held)["metadata"]["deletionTimestamp"].is_string());
    // A whole other source takes more requests than deleting a project would have.
    accepted(&cluster, source("other"));
    assert_eq!(names(&cluster), "other other-restricted team team-restricted other team");

    until("the delayed watch", || proxy.has_caused(delay));
    proxy.heal();
    cluster.patch(&held, json!({"metadata": {"finalizers": null}}));
    becomes(|| names(&cluster), "other other-restricted other");
}

#[test]
fn a_changed_source_namespace_strands_no_app() {
    let (cluster, _operator) = start();
    let team = accepted(&cluster, source("team"));
    let app = cluster.create(application("cf-team", "web", "team", "team-web"));
    cluster.patch(&team, json!({"spec": {"sourceNamespace": "cf-moved"}}));
    assert_has(cluster.warning("FormerNamespaceInUse"), "cf-team/web");
    assert_eq!(cluster.get(&at(PROJECTS, "team"))["spec"]["sourceNamespaces"], json!(["cf-moved", "cf-team"]));
    assert_eq!(cluster.get(&at(APPLICATIONS, "team"))["spec"]["destination"]["namespace"], "cf-moved");
    cluster.delete(&app);
    cluster.field_becomes(&at(PROJECTS, "team"), "/spec/sourceNamespaces", json!(["cf-moved"]));
    assert_eq!(cluster.get("/api/v1/namespaces/cf-team")["status"]["phase"], "Active");
}

#[test]
fn deleting_the_crd_removes_nothing_and_a_restored_source_takes_its_objects_back() {
    let (cluster, _operator) = start();
    accepted(&cluster, source("team"));
    let uids = || outputs(&cluster).iter().map(|output| output["metadata"]["uid"].clone()).collect::<Vec<_>>();
    let before = uids();
    cluster.delete_crd(CRD)();
    cluster.warning("Orphaned");
    let team = accepted(&cluster, source("team"));
    assert_eq!(uids(), before);
    cluster.delete(&team);
    becomes(|| names(&cluster), "");
}

/// The steps of docs/git-sources.md.
#[test]
fn moving_from_codefresh_keeps_the_crd_and_adopts_its_objects() {
    let cluster = with_argo();
    let crd = stand_in_crd("codefresh.io/v1beta1", "RestrictedGitSource", "Namespaced", true);
    cluster.old_release(&crd);
    let team = cluster.create(source("team"));
    let owner = json!([{"apiVersion": "codefresh.io/v1beta1", "kind": "RestrictedGitSource", "name": "team", "uid": cluster.get(&team)["metadata"]["uid"]}]);
    for theirs in [
        foreign_project("team"),
        foreign_project("team-restricted"),
        application(NAMESPACE, "team", "team-restricted", "cf-team"),
    ] {
        cluster.create(merged(theirs, json!({"metadata": {"ownerReferences": owner}})));
    }
    let wide = json!([{"server": LOCAL, "namespace": "cf-{team,shared,newcomer}"}]);
    let spec = json!({"sourceNamespaces": ["cf-team", "cf-earlier"], "destinations": wide});
    cluster.patch(&at(PROJECTS, "team"), json!({"spec": spec}));
    // Two more teams share a namespace, and their old projects reach as far.
    let sharers = ["alpha", "zeta"].map(|name| {
        let spec = json!({"sourceNamespaces": ["cf-shared"], "destinations": wide});
        cluster.create(with_spec(foreign_project(name), spec));
        cluster.create(with_spec(source(name), json!({"sourceNamespace": "cf-shared"})))
    });
    cluster.namespace("cf-earlier");
    cluster.create(application("cf-earlier", "web", "team", "team-web"));
    let before = outputs(&cluster);

    cluster.old_release(&annotated(crd, "helm.sh/resource-policy", "keep"));
    let _operator = cluster.install_with(only(&[GATE]), &["--take-ownership", "--force-conflicts"]).launch().start();
    cluster.reaches(&team, "False NameConflict");
    cluster.reaches(&cluster.create(source("newcomer")), "False NamespaceTaken");
    let intruder = deploying_to("intruder", json!({"server": LOCAL, "namespace": "cf-*"}));
    cluster.reaches(&cluster.create(intruder), "False DestinationOverlap");
    assert_eq!(outputs(&cluster), before);
    run(&mut cluster.helm(&["uninstall", "old"]));
    run(&mut cluster.kubectl(&["annotate", "restrictedgitsources", "--all", "gitops-runtime.io/adopt=true"]));
    cluster.reaches(&team, "True Reconciled");
    sharers.iter().for_each(|source| drop(cluster.reaches(source, "False NamespaceTaken")));
    assert_eq!(cluster.get(&at(PROJECTS, "team"))["spec"]["sourceNamespaces"], json!(["cf-team", "cf-earlier"]));
    assert_eq!(outputs(&cluster).len(), before.len());
    for (old, new) in before.iter().zip(outputs(&cluster)) {
        assert_eq!(
            (&new["metadata"]["uid"], &new["metadata"]["ownerReferences"]),
            (&old["metadata"]["uid"], &Value::Null)
        );
    }
    assert_eq!(
        cluster.get(&at(PROJECTS, "team-restricted"))["spec"]["sourceRepos"],
        json!(["https://git.example/team.git"])
    );
}

fn ready_message(source: &Value) -> String {
    text(&condition(source, "Ready")["message"])
}

/// Gives the AppProject CRD a schema under which an entry of the two cluster lists has only these fields.
fn set_entry_fields(cluster: &Cluster, fields: &[&str]) {
    let properties: Value = fields.iter().map(|field| (*field, json!({"type": "string"}))).collect();
    let list = json!({"type": "array", "items": {"type": "object", "properties": properties}});
    let open =
        |properties| json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
    let spec = open(json!({"clusterResourceWhitelist": list, "clusterResourceBlacklist": list}));
    let schema = json!({"openAPIV3Schema": open(json!({"spec": spec}))});
    let version = json!({"name": "v1alpha1", "served": true, "storage": true, "schema": schema});
    cluster.patch(&at(CRDS, "appprojects.argoproj.io"), json!({"spec": {"versions": [version]}}));
}

#[test]
fn a_restriction_that_argo_cd_would_drop_fails_closed_until_its_crd_has_the_field() {
    let (cluster, operator) = start();
    let namespaces = |name| json!({"group": "", "kind": "Namespace", "name": name});
    let nodes = json!({"group": "", "kind": "Node"});
    let lists = json!({
        "clusterResourceWhitelist": [nodes, namespaces("preview-*")],
        "clusterResourceBlacklist": [namespaces("preview-keep")],
    });
    let lists_of = |name| {
        let spec = cluster.get(&at(PROJECTS, name))["spec"].take();
        json!({"clusterResourceWhitelist": spec["clusterResourceWhitelist"], "clusterResourceBlacklist": spec["clusterResourceBlacklist"]})
    };
    let team = accepted(&cluster, with_spec(source("team"), lists.clone()));
    assert_eq!(lists_of("team"), lists);
    let uid = cluster.get(&at(PROJECTS, "team"))["metadata"]["uid"].take();
    let _operator = cluster.assert_quiet_restart(operator, GATE);

    set_entry_fields(&cluster, &["group", "kind"]);
    let message = ready_message(&cluster.reaches(&team, "False RestrictionDropped"));
    assert_has(message, "spec.clusterResourceBlacklist[0].name, spec.clusterResourceWhitelist[1].name");
    let wider = json!({"group": "", "kind": "Namespace"});
    assert_eq!(lists_of("team"), json!({"clusterResourceWhitelist": [nodes], "clusterResourceBlacklist": [wider]}));
    let new = cluster.create(with_spec(source("new"), lists.clone()));
    let misspelt = json!({"clusterResourceWhitelist": [{"group": "", "kind": "Namespace", "nmae": "a"}]});
    let typo = cluster.create(with_spec(source("typo"), misspelt));
    cluster.reaches(&new, "False RestrictionDropped");
    assert_has(ready_message(&cluster.reaches(&typo, "False RestrictionDropped")), "clusterResourceWhitelist[0].nmae");
    assert_eq!(names(&cluster), "team team-restricted team");

    set_entry_fields(&cluster, &["group", "kind", "name"]);
    [&team, &new].into_iter().for_each(|path| drop(cluster.reaches(path, "True Reconciled")));
    assert_eq!([lists_of("team"), lists_of("new")], [lists.clone(), lists]);
    assert_eq!(cluster.get(&at(PROJECTS, "team"))["metadata"]["uid"], uid);
    assert!(!cluster.exists(&at(PROJECTS, "typo")));
}

/// The markers of the operator's windows on a project, and the kinds of the others.
pub fn windows(cluster: &Cluster, project: &str) -> Vec<String> {
    let name = |window: &Value| text(window["applications"].get(1).unwrap_or(&window["kind"]));
    items(&cluster.get(&at(PROJECTS, project))["spec"]["syncWindows"]).iter().map(name).collect()
}

#[test]
fn roles_and_suspend_hold_through_tokens_a_refusal_and_offboarding() {
    let cluster = with_argo();
    let operator =
        cluster.operate(merged(only(&[GATE]), json!({"webhook": {"enabled": true, "failurePolicy": "Fail"}})));
    let typo = with_spec(source("typo"), json!({"source": {"pth": "apps"}}));
    until("the webhook", || cluster.dry_create(&typo).warnings.contains("spec.source.pth"));
    let role = |object| json!({"name": "ci", "policies": [format!("p,proj:team:ci,applications,sync,{object},allow")]});
    let with_role = |object| with_spec(source("team"), json!({"project": {"roles": [role(object)]}}));
    assert_has(cluster.try_create(&with_role("other/*")).text, "InvalidProject: spec.project.roles[0].policies[0]");
    let team = accepted(&cluster, with_role("team/*"));
    let project = at(PROJECTS, "team");
    cluster.delete(&project);
    cluster.field_becomes(&project, "/spec/roles", json!([role("team/*")]));

    // This is how Argo CD's API server rewrites a project as it issues a token.
    let tokens = json!([{"iat": 1, "id": "a"}]);
    let spaced = ["p, proj:team:ci, applications, sync, team/*, allow"];
    let by_hand = json!({"kind": "allow", "schedule": "0 9 * * *", "duration": "8h", "applications": ["*"]});
    let spec = json!({"roles": [{"name": "ci", "policies": spaced, "jwtTokens": tokens}], "syncWindows": [by_hand]});
    cluster.patch(&project, json!({"spec": spec, "status": {"jwtTokensByRole": {"ci": {"items": tokens}}}}));
    let _operator = cluster.assert_quiet_restart(operator, GATE);
    assert_eq!(cluster.get(&project)["spec"]["roles"], spec["roles"]);
    until("the webhook", || cluster.dry_create(&typo).is_ok());
    cluster.patch(&team, with_role("team/web"));
    cluster.field_becomes(&project, "/spec/roles", json!([merged(role("team/web"), json!({"jwtTokens": tokens}))]));

    let refused = json!({"spec": {"destinations": [{"server": "*", "namespace": "*"}]}});
    assert_has(cluster.request("PATCH", &team, &refused).text, "denied the request: ProtectedNamespace");
    let suspending = cluster.request("PATCH", &team, &with_spec(refused, json!({"suspend": true})));
    assert_has(suspending.warnings, "only spec.suspend takes effect");
    assert_eq!(cluster.reaches(&team, "False ProtectedNamespace")["status"]["suspended"], true);
    assert_eq!(
        [windows(&cluster, "team"), windows(&cluster, "team-restricted")],
        [vec!["allow", SUSPENDED], vec![SUSPENDED]]
    );
    assert_eq!(cluster.get(&project)["spec"]["destinations"], source("team")["spec"]["destinations"]);
    cluster.patch(&team, json!({"spec": {"suspend": null}}));
    assert_eq!(cluster.reaches(&team, "False ProtectedNamespace")["status"]["suspended"], Value::Null);
    assert_eq!([windows(&cluster, "team"), windows(&cluster, "team-restricted")], [vec!["allow"], vec![]]);

    cluster.patch(&team, with_spec(source("team"), json!({"suspend": true})));
    cluster.reaches(&team, "True Reconciled");
    cluster.create(application("cf-team", "web", "team", "team-web"));
    cluster.delete(&team);
    cluster.gone(&at(PROJECTS, "team-restricted"));
    let stored = cluster.get(&project);
    assert_eq!((&stored["spec"]["roles"], &stored["status"]["jwtTokensByRole"]), (&Value::Null, &json!({})));
    becomes(|| windows(&cluster, "team"), ["allow", SUSPENDED, DELETED]);
}

#[test]
fn a_busy_team_causes_few_status_writes_and_even_an_unreadable_source_can_be_suspended() {
    let (cluster, operator) = start();
    let team = accepted(&cluster, source("team"));
    let started = std::time::Instant::now();
    let app = cluster.create(application("cf-team", "web", "team", "team-web"));
    let looks = || operator.metric("reconciles_total{controller=\"GitSources\"}");
    for attempt in 0..40 {
        let before = looks();
        let conditions = [json!({"type": "SyncError", "message": format!("attempt {attempt}")})];
        cluster.patch(&app, json!({"status": {"health": {"status": "Missing"}, "conditions": conditions}}));
        until("a look at the change", || looks() > before);
    }
    let failure = json!({"namespace": "cf-team", "name": "web", "message": "attempt 39"});
    let tally =
        json!({"total": 1, "sync": {"Unknown": 1}, "health": {"Missing": 1}, "failing": 1, "failures": [failure]});
    cluster.field_becomes(&team, "/status/applications", tally);
    let writes = cluster.writes_of(&operator).iter().filter(|uri| uri.contains("/status")).count();
    assert!(writes as u64 <= 2 + started.elapsed().as_secs() / 2, "{writes} writes");
    let table = run(&mut cluster.kubectl(&["get", "restrictedgitsources"]));
    let (heading, row) = table.split_once('\n').unwrap();
    assert!(["APPS", "FAILING"].iter().all(|name| row[heading.find(name).unwrap()..].starts_with("1 ")), "{table}");

    cluster.patch(&team, with_helm_values(json!({"spec": {"suspend": true}}), small_objects(200_000)));
    assert_eq!(cluster.reaches(&team, "False InvalidSpec")["status"]["suspended"], true);
    assert_eq!(windows(&cluster, "team"), [SUSPENDED]);
}

#[test]
fn changing_argo_cds_namespace_says_what_is_left_in_the_old_one() {
    let (cluster, operator) = start();
    let old = accepted(&cluster, source("team"));
    let before = outputs(&cluster);
    operator.stop();
    cluster.namespace("argocd");
    let _operator = cluster.operate(merged(only(&[GATE]), json!({"gitSources": {"argocdNamespace": "argocd"}})));
    let left = format!("still in force in {NAMESPACE:?}");
    assert_has(ready_message(&cluster.reaches(&old, "False WrongNamespace")), &left);
    cluster.delete(&old);
    assert_has(cluster.warning("LeftBehind"), &left);
    let moved = accepted(&cluster, merged(source("team"), json!({"metadata": {"namespace": "argocd"}})));
    assert_has(text(&cluster.get(&moved)["status"]["warnings"][0]), &left);
    assert_eq!(outputs(&cluster), before);
    cluster.delete(&at(APPLICATIONS, "team"));
    cluster.field_becomes(&moved, "/status/warnings", Value::Null);
}
