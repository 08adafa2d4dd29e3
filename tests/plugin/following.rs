//! What Flux's and Argo CD's objects name. `flux build kustomization` judges the Kustomizations.

use rstest::rstest;

use crate::harness::*;
use crate::repository::*;
use crate::support::rbac::binding;
use crate::support::*;

const ROOT: &str = "cluster";

fn flux(spec: Value) -> Value {
    let usual = json!({"path": "./apps", "prune": true, "interval": "1m", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
    object(
        "kustomize.toolkit.fluxcd.io/v1",
        "Kustomization",
        "flux-system",
        "apps",
        json!({"spec": merged(usual, spec)}),
    )
}

fn release(spec: Value) -> Value {
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "gitops-runtime", "gitops-runtime", json!({"spec": spec}))
}

fn chart(name: &str, version: &str) -> Value {
    json!({"chart": {"spec": {"chart": name, "version": version, "sourceRef": {"kind": "HelmRepository", "name": "charts"}}}})
}

fn app(spec: Value) -> Value {
    let usual = json!({"project": "default", "destination": {"server": LOCAL, "namespace": "gitops-runtime"}});
    object("argoproj.io/v1alpha1", "Application", "argocd", "gitops-runtime", json!({"spec": merged(usual, spec)}))
}

fn here(path: &str, more: Value) -> Value {
    json!({"source": merged(json!({"repoURL": URL, "path": path, "targetRevision": "main"}), more)})
}

fn ours(helm: Value) -> Value {
    json!({"repoURL": "registry.example/charts", "chart": "gitops-runtime", "targetRevision": "0.1.0", "helm": helm})
}

fn config_map(name: &str, namespace: &str, data: Value) -> Value {
    object("v1", "ConfigMap", namespace, name, json!({"data": data}))
}

fn in_account(groups: &[&str]) -> String {
    yaml(&[with_spec(with_groups("a", groups), json!({"arn": "arn:aws:iam::${ACCOUNT_ID}:role/a"}))])
}

/// `apps/` has plain files, and `kustomized/` a kustomization over those.
fn fleet(objects: &[Value]) -> Repository {
    let disabled = annotated(with_groups("off", &["$$g"]), "kustomize.toolkit.fluxcd.io/substitute", "disabled");
    let component =
        json!({"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "resources": ["c.yaml"]});
    Repository::with(&[
        ("cluster/all.yaml", yaml(objects)),
        ("apps/a.yaml", yaml(&[mapping("a"), disabled, aws_auth(json!({"mapRoles": entry("old", "g")}))])),
        ("apps/deep/b.yml", yaml(&[binding("team", "b", "edit", &["Group/dev"])])),
        (
            "kustomized/kustomization.yaml",
            kustomization(json!({"resources": ["../apps/a.yaml", "../apps/deep/b.yml"], "namePrefix": ""})),
        ),
        ("component/kustomization.yaml", kustomization(component)),
        ("component/c.yaml", yaml(&[mapping("c")])),
        ("chart/Chart.yaml", "{apiVersion: v2, name: team, version: 1.0.0}".into()),
        ("chart/values.yaml", "group: dev".into()),
        (
            "chart/templates/m.yaml",
            yaml(&[with_groups("m", &["GROUP"])]).replace("GROUP", "{{ .Values.group | quote }}"),
        ),
        ("values/ours.yaml", "{}".into()),
    ])
}

fn after(before: &[Value], objects: &[Value]) -> crate::run::Run {
    fleet(before).write("cluster/all.yaml", yaml(objects)).plan(ROOT)
}

#[rstest]
#[case::a_patch_of_aws_auth(json!({"patches": [{
    "target": {"kind": "ConfigMap", "name": "aws-auth"},
    "patch": yaml(&[aws_auth(json!({"mapRoles": entry("old", "g") + &entry("new", "system:masters")}))]),
}]}), &["grant new"])]
#[case::a_patch_over_a_kustomization(json!({"path": "kustomized", "patches": promoting("a")}), &["update a"])]
#[case::a_component(json!({"components": ["../component"]}), &["grant c"])]
#[case::a_namespace(json!({"path": "/apps/deep", "targetNamespace": "kube-system"}), &["revoke a", "revoke off", "revoke old"])]
#[case::variables(json!({
    "postBuild": {"substitute": {"GROUP": "system:masters", "EMPTY": ""}},
    "patches": [{"patch": yaml(&[with_groups("a", &["${GROUP}", "x${UNSET:=y}${EMPTY:-z}${UNSET}"])])}],
}), &["update a"])]
fn a_kustomization_gives_what_flux_builds(#[case] spec: Value, #[case] outline: &[&str]) {
    let (changed, fleet) = (flux(spec), fleet(&[flux(json!({}))]));
    let ours = fleet.write("cluster/all.yaml", yaml(std::slice::from_ref(&changed))).plan(ROOT);
    assert!(ours.code == 1 && ours.outline() == outline, "{ours:?}");

    let mut build = tool("flux");
    build
        .args(["build", "kustomization", "apps", "--dry-run", "--kustomization-file=cluster/all.yaml"])
        .current_dir(fleet.0.path(""));
    let built = run(build.arg(format!("--path=./{}", text(&changed["spec"]["path"]))));
    let against_flux = fleet.0.pipe(&built, &["plan", "--base=-", "-f", ROOT, "-o", "json", "--fail-on=new-access"]);
    against_flux.expect(0, &[]);
}

#[test]
fn a_variable_is_taken_from_a_config_map_and_is_unresolved_if_that_cannot_be_seen() {
    let from = |kind: &str| flux(json!({"postBuild": {"substituteFrom": [{"kind": kind, "name": "settings"}]}}));
    let settings = config_map("settings", "flux-system", json!({"ACCOUNT_ID": "111122223333"}));
    let promoted = |kind| {
        let fleet = fleet(&[from(kind), settings.clone()]);
        fleet.write("apps/a.yaml", in_account(&["g"])).commit().write("apps/a.yaml", in_account(ADMIN)).plan(ROOT)
    };
    assert_eq!(promoted("ConfigMap").expect(1, &["update a"]).json()["access"][0]["arn"], role("a"));
    promoted("Secret").expect_incomplete("${ACCOUNT_ID}");
}

#[test]
fn the_whole_repository_counts_each_file_once_as_flux_patches_it_and_flux_may_name_itself() {
    let itself = renamed(flux(json!({"path": ROOT})), "flux-system");
    let fleet = fleet(&[itself.clone(), flux(json!({}))]);
    fleet
        .remove("kustomized")
        .commit()
        .write("cluster/all.yaml", yaml(&[itself, flux(json!({"patches": promoting("a")}))]));
    fleet.plan(".").expect(1, &["update a"]);
}

#[test]
fn a_source_is_this_repository_by_its_url_and_another_cannot_be_judged() {
    let source = |url: &str, tag: Value| {
        object(
            "source.toolkit.fluxcd.io/v1",
            "GitRepository",
            "flux-system",
            "s",
            json!({"spec": {"url": url, "ref": {"tag": tag}}}),
        )
    };
    let using = flux(json!({"path": "component", "sourceRef": {"name": "s"}}));
    after(&[], &[using.clone(), source(URL, Value::Null)]).expect(1, &["grant c"]);
    let other = |tag: &str| [using.clone(), source("https://git.example/other", tag.into())];
    after(&other("1"), &other("2")).expect_unjudged("not this repository");
    let pinned = |tag: &str| [using.clone(), source(URL, tag.into())];
    after(&pinned("v1"), &pinned("v2")).expect_unjudged("pinned to v2");
}

#[test]
fn what_flux_does_not_prune_loses_nothing() {
    let fleet = fleet(&[flux(json!({"prune": false}))]);
    assert_has(&fleet.remove("apps/a.yaml").plan(ROOT).expect(0, &[]).out, "prune: false");
}

#[rstest]
#[case::values_of_a_release(|values| vec![release(merged(chart("gitops-runtime", "0.1.0"), json!({"values": values})))])]
#[case::values_from(|values: Value| vec![
    release(json!({"chartRef": {"kind": "OCIRepository", "name": "o"}, "valuesFrom": [{"kind": "ConfigMap", "name": "v"}]})),
    object("source.toolkit.fluxcd.io/v1", "OCIRepository", "gitops-runtime", "o", json!({"spec": {"url": "oci://registry.example/gitops-runtime"}})),
    config_map("v", "gitops-runtime", json!({"values.yaml": values.to_string()})),
])]
#[case::a_values_object(|values| vec![app(json!({"source": ours(json!({"valuesObject": values}))}))])]
#[case::values_as_text(|values: Value| vec![app(json!({"sources": [ours(json!({"values": values.to_string()}))]}))])]
#[case::parameters(|values: Value| {
    let fields = [("arn", role("root")), ("username", "a,b".into()), ("groups", "{system:masters}".into())];
    let parameters = fields.map(|(name, value)| json!({"name": format!("identity.mappings[0].{name}"), "value": value}));
    vec![app(json!({"source": ours(if values == json!({}) { values } else { json!({"parameters": parameters}) })}))]
})]
fn an_admin_in_the_values_of_our_chart_is_seen(#[case] installing: fn(Value) -> Vec<Value>) {
    after(&installing(json!({})), &installing(with_admin("root"))).expect(1, &["grant root"]);
}

#[test]
fn a_values_file_is_read_from_another_source_of_the_application() {
    let sources = json!([ours(json!({"valueFiles": ["$fleet/values/ours.yaml"]})), {"repoURL": URL, "ref": "fleet"}]);
    let fleet = fleet(&[app(json!({"sources": sources}))]);
    fleet.write("values/ours.yaml", yaml(&[with_admin("root")]));
    fleet.plan(ROOT).expect(1, &["grant root"]);
    fleet.remove("kustomized").plan(".").expect(1, &["grant root"]);
}

#[rstest]
#[case::a_folder(app(here("apps", json!({}))), app(here("apps", json!({"directory": {"exclude": "{a.yaml,x}"}}))), &["revoke a", "revoke off", "revoke old"])]
#[case::a_kustomization(app(here("kustomized", json!({}))), app(here("kustomized", json!({"kustomize": {"patches": promoting("a")}}))), &["update a"])]
#[case::a_chart(app(here("chart", json!({}))), app(here("chart", json!({"helm": {"valuesObject": {"group": ADMIN[0]}}}))), &["update m"])]
#[case::a_chart_of_flux(
    release(json!({"chart": {"spec": {"chart": "./chart", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}}})),
    release(json!({"chart": {"spec": {"chart": "./chart", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}}, "values": {"group": "x"}})),
    &["update m"],
)]
fn a_path_in_this_repository_is_followed(#[case] before: Value, #[case] changed: Value, #[case] outline: &[&str]) {
    after(&[before], &[changed]).expect(1, outline);
}

#[test]
fn a_folder_is_searched_only_with_recurse() {
    let rights =
        |recurse| after(&[], &[app(here("apps", json!({"directory": {"recurse": recurse}})))]).out.contains("\"team\"");
    assert_eq!([false, true].map(rights), [false, true]);
}

#[rstest]
#[case::anothers_chart(|version: &str| release(chart("ingress", version)), "someone else's chart")]
#[case::a_version_of_ours(|version: &str| release(chart("gitops-runtime", version)), "version 3.0.0")]
#[case::anothers_repository(|version: &str| app(json!({"source": {"repoURL": "https://git.example/other", "targetRevision": version}})), "someone else's")]
#[case::a_pinned_revision(|version: &str| app(here("apps", json!({"targetRevision": version}))), "pinned")]
fn a_new_version_cannot_be_judged(#[case] at: fn(&str) -> Value, #[case] part: &str) {
    let fleet = fleet(&[at("2.0.0")]);
    assert_eq!(fleet.plan_as("json", &["-f", ROOT, "--fail-on=new-admin"]).expect(0, &[]).json()["unchangedInputs"], 1);
    fleet.write("cluster/all.yaml", yaml(&[at("3.0.0")])).plan(ROOT).expect_unjudged(part);
    let run = fleet.plan_as("markdown", &["-f", ROOT, "--fail-on=new-admin"]);
    assert!(run.code == 2 && run.out.lines().next().unwrap().contains("1 change cannot be judged"), "{run:?}");
}

#[test]
fn an_input_has_changed_if_a_file_that_it_may_read_has() {
    let edited = |object: Value| fleet(&[object]).write("apps/a.yaml", yaml(&[mapping("z")])).plan(ROOT);
    let elsewhere = json!({"destination": {"server": "https://other.example"}});
    edited(app(merged(here("kustomized", json!({})), elsewhere))).expect_unjudged("another cluster");
    edited(app(here("kustomized", json!({"plugin": {}})))).expect_incomplete("plugin");
    let set = |path: &str| {
        let spec = json!({"generators": [{"git": {"repoURL": URL, "directories": [{"path": path}]}}], "template": {"spec": here("{{path}}", json!({}))}});
        object("argoproj.io/v1alpha1", "ApplicationSet", "argocd", "s", json!({"spec": spec}))
    };
    edited(set("apps/*")).expect_incomplete("ApplicationSet");
    edited(set("component/*")).expect(0, &[]);
}

#[test]
fn a_source_that_may_be_made_of_this_repository_has_changed_with_its_files() {
    let edited = |object: Value| fleet(&[object]).write("apps/a.yaml", yaml(&[mapping("z")])).plan(ROOT);
    let artifact = |name: &str| flux(json!({"sourceRef": {"kind": "OCIRepository", "name": name}}));
    assert_has(edited(artifact("flux-system")).outline().concat(), "grant z");
    edited(artifact("other")).expect_unjudged("not this repository");
    let of_applications =
        json!({"repoURL": "registry.example/charts", "chart": "apps", "helm": {"valuesObject": {"repoURL": URL}}});
    edited(app(json!({"source": of_applications}))).expect_unjudged("someone else's");
}

#[test]
fn an_input_that_another_patches_is_followed_only_as_patched() {
    let inner = renamed(flux(json!({"path": "component"})), "inner");
    let rename = json!([{"op": "add", "path": "/spec/patches", "value": promoting("c")}]).to_string();
    let outer = flux(json!({"path": "middle", "patches": [{"target": {"kind": "Kustomization"}, "patch": rename}]}));
    let fleet = fleet(&[]);
    fleet
        .remove("kustomized")
        .commit()
        .write("middle/inner.yaml", yaml(&[inner]))
        .write("cluster/all.yaml", yaml(&[outer]));
    assert_eq!(fleet.plan(".").expect(1, &["grant c"]).json()["access"][0]["admin"], true);
}

#[test]
fn a_change_of_what_an_unresolved_variable_is_taken_from_makes_the_plan_incomplete() {
    let objects = |text: &str| {
        let secret =
            object("v1", "Secret", "flux-system", "s", json!({"stringData": {"ACCOUNT_ID": text}, "sops": {}}));
        yaml(&[flux(json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "s"}]}})), secret])
    };
    let fleet = fleet(&[]);
    fleet.write("apps/a.yaml", in_account(ADMIN)).write("cluster/all.yaml", objects("ENC[a]")).commit();
    fleet.plan(ROOT).expect(0, &[]);
    fleet.write("cluster/all.yaml", objects("ENC[b]")).plan(ROOT).expect_incomplete("${ACCOUNT_ID}");
}

#[test]
fn another_branch_cannot_be_judged() {
    let on = |branch: &str| [app(here("apps", json!({"targetRevision": branch})))];
    after(&on("main"), &on("next")).expect_unjudged("another place or branch");
}

#[test]
fn a_move_between_the_folders_of_an_application_set_is_a_change() {
    let spec = json!({"generators": [{"git": {"repoURL": URL, "directories": [{"path": "envs/*"}]}}]});
    let fleet = fleet(&[object("argoproj.io/v1alpha1", "ApplicationSet", "argocd", "s", json!({"spec": spec}))]);
    let admin = yaml(&[with_groups("z", ADMIN)]);
    fleet.write("envs/dev/z.yaml", &admin).commit().remove("envs").write("envs/prod/z.yaml", &admin);
    fleet.plan(ROOT).expect_incomplete("ApplicationSet");
}

#[rstest]
#[case::an_override("chart/.argocd-source.yaml", json!({"helm": {"parameters": [{"name": "group", "value": "x"}]}}), "update m")]
#[case::among_the_crds("chart/crds/z.yaml", mapping("z"), "grant z")]
fn all_that_argo_cd_reads_in_a_chart_counts(#[case] file: &str, #[case] content: Value, #[case] change: &str) {
    fleet(&[app(here("chart", json!({})))]).write(file, yaml(&[content])).plan(ROOT).expect(1, &[change]);
}

#[rstest]
#[case::a_path_from_another_root(flux(json!({"path": "deep"})), "apps/deep/b.yml")]
#[case::a_file_parameter(app(here("chart", json!({"helm": {"fileParameters": [{"name": "a", "path": "../values/ours.yaml"}]}}))), "values/ours.yaml")]
fn an_input_that_fails_blocks_only_a_change_of_what_it_may_read(#[case] input: Value, #[case] file: &str) {
    let fleet = fleet(&[input]);
    fleet.write("src/main.go", "package main").plan(ROOT).expect(0, &[]);
    fleet.write(file, "{kind: Other}").plan(ROOT).expect_incomplete(ROOT);
}
