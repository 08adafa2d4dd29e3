//! `who-can`, on files.

use rstest::rstest;

use crate::access::run_on;
use crate::harness::*;
use crate::support::rbac::*;
use crate::support::*;

fn objects() -> Vec<Value> {
    let rules = [
        rule("create", "", "pods/exec,nodes"),
        rule("update", "apps", "deployments"),
        rule("update", "", "namespaces"),
        rule("create", "x.example", "widgets"),
        named(rule("update", "", "secrets"), "one"),
        json!({"verbs": ["post"], "nonResourceURLs": ["/a/*"]}),
    ];
    vec![
        rbac_role("", "own", &rules),
        binding("pay", "local", "own", &["Group/local", "User/dev:kim"]),
        binding("", "wide", "own", &["ServiceAccount/ci/wide"]),
        binding("other", "unseen", "theirs", &["User/unseen"]),
        with_groups("member", &["local"]),
        with_spec(mapping("picker"), json!({"username": "dev:{{SessionName}}"})),
        access_entry("editor", &[], &[("Edit", "dev-*")]),
    ]
}

#[rstest]
#[case("update deploy -n pay", "local member wide dev:kim", "picker")]
#[case("UPDATE Deployment.v1.apps --namespace=pay", "local member wide dev:kim", "picker")]
#[case("update deployments.apps", "wide", "")]
#[case("update deployments -n pay -A", "wide", "")]
#[case("create pods --subresource=exec -n dev-a", "editor wide", "")]
#[case("create pods/exec -n pay", "", "")]
#[case("update secrets/one -n other", "wide", "unseen")]
#[case("update secrets -n other", "", "unseen")]
#[case("create nodes -n pay", "wide", "")]
#[case("update ns/pay", "local member wide dev:kim", "picker")]
#[case("create widgets", "wide", "")]
#[case("create widget.x", "wide", "")]
#[case("post /a/b -n pay", "wide", "")]
fn it_lists_who_has_a_right_and_who_may(#[case] arguments: &str, #[case] allowed: &str, #[case] uncertain: &str) {
    let arguments: Vec<_> = ["who-can", "-o", "json"].into_iter().chain(arguments.split(' ')).collect();
    let answer = run_on(&objects(), &arguments).json();
    let names = |list: &str| {
        let own = items(&answer[list]).iter().filter(|row| row["builtIn"] == false);
        own.map(|row| text(&row["name"]).rsplit('/').next().unwrap().to_owned()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!([names("allowed"), names("uncertain")], [allowed, uncertain]);
}

#[test]
fn the_status_says_whether_anyone_is_allowed() {
    let code = |arguments: &[&str]| run_on(&objects(), &[&["who-can"], arguments].concat()).code;
    assert_eq!(
        [&["create", "widgets"][..], &["approve", "widgets"], &["get", "/a", "--subresource=b"]].map(code),
        [0, 1, 2]
    );
    assert_eq!(run_on(&[with_groups("a", &["system:masters"])], &["who-can", "*", "*", "-q"]).code, 0);
    assert_has(run_on(&objects(), &["who-can", "create", "pods/exec"]).err, "--subresource=exec");
}
