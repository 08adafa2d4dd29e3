//! What `plan` says of RBAC, and of the ways to admin.

use rstest::rstest;

use crate::harness::*;
use crate::output::{HOSTILE, assert_nothing_is_hidden};
use crate::run::Run;
use crate::support::rbac::*;
use crate::support::*;

const DEV: &[&str] = &["Group/dev"];
const ROOT: &str = "ServiceAccount/vault/root";

/// Each change as `SUBJECTS LEVEL +ROLE -ROLE`, with the level only if that changes.
pub fn changes(run: &Run) -> Vec<String> {
    let line = |change: &Value| {
        let name = |it: &Value| text(&it["name"]).rsplit('/').next().unwrap().to_owned();
        let mut words = vec![items(&change["subjects"]).iter().map(name).collect::<Vec<_>>().join(",")];
        words.extend((change["before"] != change["after"]).then(|| text(&change["after"])));
        for (sign, list) in [("+", "gains"), ("-", "losses")] {
            let mark = |delta: &Value| if delta["unknown"] == true { "?" } else { "" };
            words.extend(items(&change[list]).iter().map(|it| format!("{sign}{}{}", name(&it["role"]), mark(it))));
        }
        words.join(" ")
    };
    items(&run.json()["rights"]).iter().map(line).collect()
}

fn given(namespace: &str, role: &str) -> Value {
    binding(namespace, role, role, DEV)
}

fn own(namespace: &str, rules: &[Value]) -> Vec<Value> {
    vec![rbac_role("", "own", rules), given(namespace, "own")]
}

fn into_view(rules: &[Value]) -> Value {
    merged(
        rbac_role("", "extra", rules),
        json!({"metadata": {"labels": {format!("{RBAC}/aggregate-to-view"): "true"}}}),
    )
}

fn root() -> Value {
    binding("", "root", "cluster-admin", &[ROOT])
}

fn with_check(base: &[Value], files: &[Value], check: &str) -> i32 {
    Folder::of(base, files).run(&[&PLAN[..], &["--fail-on", check]].concat()).code
}

#[rstest]
#[case::a_new_admin(vec![], vec![given("", "cluster-admin")], &["dev admin +cluster-admin"])]
#[case::with_its_members(
    vec![with_groups("a", &["dev"])],
    vec![with_groups("a", &["dev"]), given("", "cluster-admin"), given("x", "view")],
    &["dev,a admin +cluster-admin"],
)]
#[case::a_new_member(vec![given("x", "edit")], vec![given("x", "edit"), with_groups("a", &["dev"])], &["a +edit"])]
#[case::the_worst_first(
    vec![binding("", "old", "view", &["User/a"])],
    vec![binding("x", "b", "view", &["User/b"]), binding("", "c", "edit", &["User/c"]), binding("", "d", "cluster-admin", &["User/d"])],
    &["d admin +cluster-admin", "c canBecomeAdmin +edit", "b +view", "a -view"],
)]
#[case::a_promotion(vec![given("x", "view")], vec![given("x", "edit")], &["dev +edit"])]
#[case::a_narrower_place(vec![given("", "view")], vec![given("x", "view")], &["dev -view"])]
#[case::an_unknown_role(vec![], vec![given("x", "theirs")], &["dev +theirs?"])]
#[case::a_role_that_comes_later(vec![given("x", "own")], own("x", &[rule("get", "", "pods")]), &["dev +own"])]
#[case::a_role_that_goes(own("x", &[rule("get", "", "pods")]), vec![given("x", "own")], &["dev -own"])]
#[case::a_role_that_leaves_as_it_is_bound(vec![rbac_role("", "own", &[])], vec![given("x", "own")], &["dev +own?"])]
#[case::a_role_that_aggregates_what_we_cannot_see(vec![], vec![
    merged(rbac_role("", "own", &[]), json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"a": "b"}}]}})),
    given("x", "own"),
], &["dev +own?"])]
#[case::an_account_with_a_bound_user(
    vec![binding("", "kim", "cluster-admin", &["User/arn:aws:iam::444455556666:root"])],
    vec![binding("", "kim", "cluster-admin", &["User/arn:aws:iam::444455556666:root"]), aws_auth(json!({"mapAccounts": "- 444455556666"}))],
    &["arn:*:iam::444455556666:* canBecomeAdmin +cluster-admin"],
)]
#[case::a_name_that_eks_binds(vec![], vec![with_spec(mapping("a"), json!({"username": "eks:addon-manager"}))], &["a admin +cluster-admin"])]
#[case::aggregation(vec![given("x", "admin")], vec![given("x", "admin"), into_view(&[rule("delete", "x.example", "widgets")])], &["dev +admin"])]
#[case::a_name_dropped(own("x", &[named(rule("get", "", "pods"), "a")]), own("x", &[rule("get", "", "pods")]), &["dev +own"])]
#[case::a_session_name(
    vec![binding("", "kim", "cluster-admin", &["User/dev:kim"])],
    vec![binding("", "kim", "cluster-admin", &["User/dev:kim"]), with_spec(mapping("a"), json!({"username": "dev:{{SessionName}}"}))],
    &["a canBecomeAdmin +cluster-admin"],
)]
#[case::a_new_admin_beside_an_editor(vec![given("vault", "edit")], vec![given("vault", "edit"), root()], &["root admin +cluster-admin", "dev canBecomeAdmin"])]
#[case::an_entry(vec![], vec![access_entry("a", &[], &[("ClusterAdmin", "")])], &["a admin +AmazonEKSClusterAdminPolicy"])]
#[case::an_unknown_policy(vec![], vec![access_entry("a", &[], &[("Other", "x")])], &["a +AmazonEKSOtherPolicy?"])]
#[case::a_wider_scope(vec![access_entry("a", &[], &[("Edit", "kube-x")])], vec![access_entry("a", &[], &[("Edit", "kube-*")])], &["a canBecomeAdmin +AmazonEKSEditPolicy"])]
#[case::a_policy_for_its_role(vec![given("x", "view"), access_entry("a", &["dev"], &[])], vec![given("x", "view"), access_entry("a", &[], &[("View", "x")])], &["a -view"])]
fn changes_of_rights(#[case] base: Vec<Value>, #[case] files: Vec<Value>, #[case] expected: &[&str]) {
    let run = plan(&base, &files);
    assert_eq!(changes(&run), expected, "{run:?}");
    assert_eq!(run.code, 1);
}

#[rstest]
#[case::rules_split(own("", &[rule("get,list", "", "pods,secrets")]), own("", &[rule("list,get", "", "pods"), rule("get", "", "secrets"), rule("list", "", "secrets")]))]
#[case::a_binding_renamed(vec![given("x", "edit")], vec![binding("x", "other", "edit", DEV)])]
#[case::what_a_wildcard_covers(own("", &[rule("get", "*", "*")]), own("", &[rule("get", "*", "*"), rule("get", "", "pods/log")]))]
#[case::a_lesser_role(vec![given("", "edit")], vec![given("", "edit"), given("x", "view")])]
#[case::an_account_as_a_user(vec![root()], vec![binding("", "root", "cluster-admin", &["User/system:serviceaccount:vault:root"])])]
#[case::what_no_namespace_has(vec![], own("x", &[rule("get", "", "nodes"), json!({"verbs": ["get"], "nonResourceURLs": ["*"]})]))]
#[case::an_unbound_role(vec![], vec![rbac_role("", "own", &[rule("*", "*", "*")])])]
#[case::an_admins_unknown_role(vec![given("", "cluster-admin")], vec![given("", "cluster-admin"), given("x", "theirs")])]
fn the_same_rights_are_no_change(#[case] base: Vec<Value>, #[case] files: Vec<Value>) {
    plan(&base, &files).expect(0, &[]);
}

#[rstest]
#[case::edit_in_kube_system(vec![given("kube-system", "edit")], true)]
#[case::admin_of_another_namespace(vec![given("x", "cluster-admin")], false)]
#[case::and_of_one_that_ack_may_watch(vec![given("x", "cluster-admin"), access_entry("a", &[], &[])], true)]
#[case::view_everywhere(vec![given("", "view")], false)]
#[case::in_two_steps(vec![binding("vault", "b", "edit", &["ServiceAccount/x/ci"]), given("x", "edit")], true)]
#[case::every_account_of_a_namespace(vec![binding("", "b", "cluster-admin", &["Group/system:serviceaccounts:x"]), given("x", "edit")], true)]
#[case::bind_alone(own("", &[rule("bind", RBAC, "clusterroles")]), false)]
#[case::writing_bindings_alone(own("", &[rule("create", RBAC, "clusterrolebindings")]), false)]
#[case::binding_only_view(own("", &[named(rule("bind", RBAC, "clusterroles"), "view"), rule("create", RBAC, "clusterrolebindings")]), false)]
#[case::halves_from_two_groups([own("", &[rule("bind", RBAC, "clusterroles")]), vec![
    rbac_role("vault", "half", &[rule("create", RBAC, "rolebindings")]),
    binding("vault", "half", "Role/half", &["Group/system:authenticated"]),
]].concat(), true)]
#[case::groups_with_no_user(own("", &[rule("impersonate", "", "groups")]), false)]
#[case::another_account(own("vault", &[named(rule("impersonate", "", "serviceaccounts"), "other")]), false)]
#[case::another_config_map(own("kube-system", &[named(rule("patch", "", "configmaps"), "other")]), false)]
#[case::aws_auth(own("kube-system", &[named(rule("patch", "", "configmaps"), "aws-auth")]), true)]
#[case::a_deployment(own("vault", &[rule("patch", "apps", "deployments")]), true)]
#[case::beside_the_operator(vec![operator(json!({})), given("gitops-runtime", "edit")], true)]
#[case::mappings_within_allow_lists([own("", &[rule("create", "*", "iamidentitymappings")]), vec![operator(json!({"identity": {"allow": {"groups": ["team-*"]}}}))]].concat(), false)]
#[case::mappings_to_an_admins_group([own("", &[rule("create", "*", "iamidentitymappings")]), vec![
    operator(json!({"identity": {"allow": {"groups": ["team-*"]}}})),
    binding("", "b", "cluster-admin", &["Group/team-platform"]),
]].concat(), true)]
fn who_can_become_admin(#[case] objects: Vec<Value>, #[case] can: bool) {
    let run = plan(&[root()], &[objects, vec![root()]].concat());
    assert_eq!(changes(&run).iter().any(|it| it.contains("dev") && it.contains("canBecomeAdmin")), can, "{run:?}");
}

#[rstest]
#[case::an_account_in_its_reach(vec![source("a")], vec![source("a"), binding("", "b", "cluster-admin", &["ServiceAccount/a-web/x"])], true)]
#[case::a_new_destination(vec![root()], vec![root(), with_spec(source("a"), json!({"destinations": [{"server": LOCAL, "namespace": "vault"}]}))], true)]
#[case::on_another_cluster(vec![root()], vec![root(), with_spec(source("a"), json!({"destinations": [{"server": "https://b.example", "namespace": "vault"}]}))], false)]
#[case::with_no_pods(vec![root()], vec![root(), with_spec(source("a"), json!({
    "destinations": [{"server": LOCAL, "namespace": "vault"}], "namespaceResourceWhitelist": [{"group": "", "kind": "ConfigMap"}],
}))], false)]
#[case::an_escape(vec![source("a")], vec![with_spec(source("a"), json!({"allowDeleteHooks": true}))], true)]
fn a_team_can_become_admin_by_what_it_deploys(#[case] base: Vec<Value>, #[case] files: Vec<Value>, #[case] can: bool) {
    assert_eq!(changes(&plan(&base, &files)).contains(&"a canBecomeAdmin".into()), can);
}

#[rstest]
#[case::an_admin(vec![], vec![given("", "cluster-admin")], [2, 2])]
#[case::a_way_to_admin(vec![], vec![given("", "edit")], [2, 2])]
#[case::an_unknown_role(vec![], vec![given("x", "theirs")], [2, 2])]
#[case::an_overwrite(vec![mapping("a")], vec![mapping("a"), aws_auth(json!({"mapRoles": entry("a", "system:masters")}))], [2, 2])]
#[case::a_reader(vec![], vec![given("", "view")], [1, 2])]
#[case::a_login(vec![], vec![mapping("a")], [1, 2])]
#[case::more_time(vec![with_spec(mapping("a"), json!({"expiresAt": "2999-01-01T00:00:00Z"}))], vec![mapping("a")], [1, 2])]
#[case::a_team(vec![], vec![source("a")], [1, 2])]
#[case::a_teams_path(vec![source("a")], vec![with_spec(source("a"), json!({"source": {"path": "b"}}))], [1, 1])]
#[case::a_demotion(vec![given("", "cluster-admin")], vec![given("", "edit")], [1, 1])]
#[case::fewer_groups(vec![mapping("a")], vec![with_groups("a", &["viewers"])], [1, 1])]
#[case::nothing(vec![given("", "cluster-admin"), given("x", "theirs")], vec![given("", "cluster-admin"), given("x", "theirs")], [0, 0])]
fn the_checks(#[case] base: Vec<Value>, #[case] files: Vec<Value>, #[case] codes: [i32; 2]) {
    assert_eq!(["new-admin", "new-access"].map(|check| with_check(&base, &files, check)), codes);
}

#[rstest]
#[case::a_new_role_ref(binding("", "view", "edit", DEV), "roleRef")]
#[case::no_groups(rbac_role("", "r", &[json!({"verbs": ["get"], "resources": ["pods"]})]), "needs apiGroups")]
#[case::a_misspelt_field(rbac_role("", "r", &[merged(rule("get", "", "pods"), json!({"resourceName": ["a"]}))]), "resourceName")]
#[case::a_wrong_type(merged(given("", "edit"), json!({"subjects": {"kind": "Group"}})), "must be a list")]
#[case::an_old_version(merged(given("", "edit"), json!({"apiVersion": format!("{RBAC}/v1beta1")})), "apiVersion")]
fn what_the_server_would_refuse_is_a_refusal(#[case] object: Value, #[case] part: &str) {
    let run = plan(&[given("", "view")], &[object]);
    assert_eq!(run.code, 2);
    assert_has(text(&run.json()["refusals"][0]["message"]), part);
}

#[test]
fn a_file_of_rbac_that_cannot_be_read_makes_the_plan_incomplete_only_if_it_has_changed() {
    let folder = Folder::new();
    let template = yaml(&[given("", "cluster-admin")]) + "{{- end }}\n";
    let run = folder.write("files/t.yaml", &template).plan_as("text");
    assert_eq!(run.code, 2);
    assert_has(run.out, "Plan, incomplete");
    folder.write("base/t.yaml", &template).plan().expect(0, &[]);
}

#[test]
fn a_line_that_does_nothing_grants_nothing_and_is_warned_of_once() {
    let dead = [aws_auth(json!({"mapRoles": entry("path/a", "system:masters")}))];
    plan(&[], &dead).expect(0, &["UnusedLine aws-auth"]);
    assert_eq!(plan(&dead, &dead).json()["warnings"], json!([]));
    let overridden = [access_entry("a", &[], &[]), aws_auth(json!({"mapRoles": entry("a", "system:masters")}))];
    let run = plan(&overridden[..1], &overridden);
    assert_eq!((changes(&run).len(), run.json()["warnings"][0]["reason"].take()), (0, json!("UnusedLine")));
}

#[test]
fn an_edited_role_shows_its_rules_and_a_known_one_its_name() {
    let base = own("x", &[rule("get", "", "pods")]);
    let files = [own("x", &[rule("get,delete", "", "pods")]), vec![given("y", "edit")]].concat();
    let out = Folder::of(&base, &files).plan_as("text").out;
    assert_has(&out, "gains delete pods, from ClusterRole own in x, through RoleBinding own to Group dev\n");
    assert_has(&out, "gains ClusterRole edit in y, through RoleBinding edit to Group dev\n");
}

#[test]
fn a_large_change_has_a_bounded_length_and_names_stay_text() {
    let bound = |n| binding(&format!("n{n}"), "b", "view", &[&format!("User/u{n}"), "Group/all"]);
    let hostile = merged(given("", "cluster-admin"), json!({"subjects": [{"kind": "User", "name": HOSTILE}]}));
    let folder = Folder::of(&[], &(0..500).map(bound).chain([hostile]).collect::<Vec<_>>());
    let run = folder.plan_as("text");
    assert!(run.out.lines().count() < 150 && run.out.contains("and 452 more"), "{}", run.out);
    for format in ["text", "markdown", "json"] {
        assert_nothing_is_hidden(&folder.plan_as(format));
    }
}

#[test]
fn a_saved_copy_gives_way_to_the_files_and_hides_no_deletion() {
    let saved = merged(given("", "view"), json!({"metadata": {"uid": "1", "annotations": {"a": "b"}}}));
    let base = [saved.clone(), given("", "view")];
    assert_eq!(
        changes(&plan(&base, &[binding("", "view", "view", &["Group/dev", "User/a"]), saved.clone()])),
        ["a +view"]
    );
    assert_eq!(changes(&plan(&base, &[saved])), ["dev -view"]);
}

#[test]
fn a_new_patch_of_subjects_is_not_taken_for_no_change() {
    let folder = Folder::new();
    assert_eq!(folder.write("files/patch.yaml", "- {op: add, path: /subjects/-, value: {}}").plan().code, 2);
}
