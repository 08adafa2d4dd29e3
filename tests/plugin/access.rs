//! `access` and `import`, from a saved aws-auth.

use rstest::rstest;

use crate::harness::*;
use crate::output::{HOSTILE, assert_nothing_is_hidden};
use crate::run::Run;
use crate::support::*;

const ROLES: &str = r#"
- {rolearn: "arn:aws:iam::111122223333:role/workers", username: "system:node:{{EC2PrivateDNSName}}", groups: ["system:nodes"]}
- {rolearn: "arn:aws:iam::111122223333:role/twice", username: first, groups: ["system:masters"]}
- {rolearn: "arn:aws:iam::111122223333:role/Twice", username: second}
- {rolearn: "arn:aws:iam::111122223333:role/path/sleeper", username: sleeper, groups: ["system:masters"]}
- {rolearn: "arn:aws:sts::111122223333:assumed-role/session/kim", username: kim}
- {rolearn: "arn:aws:iam::111122223333:role/Dev_Team", username: "dev:{{SessionName}}", groups: ["{{AccountID}}", "no"]}
- {rolearn: "arn:aws:iam::111122223333:role/dev.team", username: ""}
- {rolearn: "arn:aws:iam::111122223333:role/odd", username: odd, group: [typo]}
- {sso: {permissionSetName: View, accountID: "111122223333"}, username: sso}
- {username: nobody}
"#;
const USERS: &str = r#"
- {userarn: "arn:aws:iam::111122223333:user/path/root", username: root, groups: ["system:masters"]}
- {userarn: "arn:aws:iam::111122223333:user/lee", username: lower}
- {userarn: "arn:aws:iam::111122223333:user/Lee", username: upper}
"#;

fn saved() -> Value {
    aws_auth(json!({"mapRoles": ROLES, "mapUsers": USERS, "mapAccounts": "- 444455556666 # not 111122223333"}))
}

pub fn run_on(objects: &[Value], arguments: &[&str]) -> Run {
    let folder = Folder::new();
    folder.write("saved.json", json!({"items": objects}).to_string());
    folder.run(&[arguments, &["--filename", "saved.json"]].concat())
}

fn states(run: &Run) -> Vec<String> {
    items(&run.json()["entries"])
        .iter()
        .map(|row| format!("{} {}", text(&row["position"]), text(&row["state"])))
        .collect()
}

#[test]
fn every_entry_is_listed_with_whether_it_works_and_admins_come_first() {
    let expected = [
        "mapRoles[3] dead",
        "mapRoles[1] shadowed",
        "mapUsers[0] active",
        "mapAccounts active",
        "mapRoles[8] uncertain",
        "mapRoles[6] active",
        "mapRoles[5] active",
        "mapRoles[7] active",
        "mapRoles[2] active",
        "mapRoles[0] active",
        "mapUsers[1] uncertain",
        "mapUsers[2] uncertain",
        "mapRoles[4] dead",
        "mapRoles[9] dead",
    ];
    assert_eq!(states(&run_on(&[saved()], &["access", "-o", "json"])), expected);
    assert_eq!(states(&run_on(&[saved()], &["access", "-o", "json", "--group", "system:masters"])), expected[..3]);
}

#[test]
fn a_key_that_cannot_be_parsed_lets_nobody_in_and_is_not_imported() {
    let broken = [aws_auth(json!({"mapRoles": entry("a", "x") + "- [", "mapUsers": USERS}))];
    let run = run_on(&broken, &["access", "-o", "json"]);
    assert!(states(&run).contains(&"mapRoles dead".into()), "{run:?}");
    assert_has(run.err, "nobody in mapRoles can log in");
    assert_eq!(run_on(&broken, &["import"]).code, 2);
    run_on(&[vendor("a")], &["access"]).expect_error("no ConfigMap kube-system/aws-auth");
}

#[rstest]
#[case("sts::111122223333:assumed-role/DEV_TEAM/kim@example.com", &["dev:kim-example.com"], 1)]
#[case("iam::111122223333:role/some/path/Dev_Team", &["dev:{{SessionName}}"], 1)]
#[case("sts::111122223333:assumed-role/twice/kim", &["second"], 2)]
#[case("sts::111122223333:assumed-role/sleeper/kim", &[], 1)]
#[case("sts::111122223333:assumed-role/session/kim", &[], 1)]
#[case("sts::111122223333:assumed-role/workers/kim", &[], 1)]
#[case("sts::111122223333:assumed-role/workers/i-0123456789abcdef0", &["system:node:{{EC2PrivateDNSName}}"], 1)]
#[case("sts::111122223333:assumed-role/AWSReservedSSO_View_0123/kim", &["sso"], 1)]
#[case("iam::111122223333:user/lee", &["lower", "upper"], 2)]
#[case("iam::111122223333:user/root", &[], 0)]
#[case("sts::444455556666:assumed-role/any/kim", &["arn:aws:iam::444455556666:role/any"], 1)]
fn one_caller_is_explained(#[case] arn: &str, #[case] usernames: &[&str], #[case] entries: usize) {
    let run = run_on(&[saved()], &["access", &format!("arn:aws:{arn}"), "-o", "json"]);
    let found: Vec<_> = items(&run.json()["logins"]).iter().map(|login| text(&login["username"])).collect();
    assert_eq!(found, usernames);
    assert_eq!((run.code, states(&run).len()), (i32::from(usernames.is_empty()), entries));
}

#[test]
fn what_is_no_caller_is_an_error() {
    run_on(&[saved()], &["access", "arn:aws:iam::111122223333:group/a"]).expect_error("groups do not log in");
}

#[test]
fn no_cell_is_a_formula_and_no_character_hides() {
    let names = ["=1+1", "+1", "-1", "@SUM(1)", " =1", "\t=1", "a;=1", "\"=1", "＝1", HOSTILE];
    let roles = names.map(|name| json!({"rolearn": name, "username": name, "groups": [name]}));
    let objects = [aws_auth(json!({"mapRoles": serde_saphyr::to_string(&roles).unwrap()}))];
    let out = run_on(&objects, &["access", "--output", "csv"]).out;
    for delimiter in [b',', b';'] {
        let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(out.as_bytes());
        let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
        assert_eq!(rows.len(), names.len(), "{out}");
        let is_formula = |cell: &&str| cell.trim_start().starts_with(['=', '+', '-', '@', '＝']);
        assert_eq!(rows.iter().flatten().find(is_formula), None);
    }
    let hostile = json!([{"rolearn": role("a"), "username": HOSTILE, "groups": [HOSTILE]}, {"rolearn": HOSTILE}]);
    let objects = [aws_auth(json!({"mapRoles": serde_saphyr::to_string(&hostile).unwrap()}))];
    for arguments in
        [&["access"][..], &["access", "-o", "json"], &["access", "-o", "csv"], &["access", &role("a")], &["import"]]
    {
        let run = run_on(&objects, arguments);
        assert_has(&run.out, "EVIL");
        assert_nothing_is_hidden(&run);
    }
    assert_eq!(yaml_documents(&run_on(&objects, &["import"]).out)[0]["spec"]["username"], HOSTILE);
}

#[test]
fn imported_mappings_adopt_their_entries_and_change_none() {
    let run = run_on(&[saved()], &["import"]);
    let skipped: Vec<_> = run.err.lines().map(|line| line.split([' ', ',']).nth(2).unwrap()).collect();
    let positions = [0, 1, 2, 3, 4, 7, 8].map(|n| format!("mapRoles[{n}]"));
    assert_eq!(skipped, [&positions[..], &["mapUsers[1]", "mapUsers[2]", "mapRoles[9]"].map(String::from)].concat());

    let folder = Folder::of(&[from_a_cluster(saved())], &[operator(json!({"identity": {"adoptExisting": true}}))]);
    let plan = folder.write("files/imported.yaml", &run.out).plan();
    let empty_username = format!("EmptyUsername {}", text(&plan.json()["warnings"][0]["name"]));
    plan.expect(1, &["adopt root", "adopt dev.team", "adopt Dev_Team", &empty_username]);
}

#[test]
fn a_name_depends_only_on_its_arn_and_takes_no_other_mappings() {
    let names = |objects: &[Value]| -> Vec<_> {
        yaml_documents(&run_on(objects, &["import"]).out).iter().map(|it| text(&it["metadata"]["name"])).collect()
    };
    let roles =
        |names: &[&str]| aws_auth(json!({"mapRoles": names.iter().map(|name| entry(name, "g")).collect::<String>()}));
    let long = "Long-".repeat(12);
    let all = names(&[roles(&["a.b", "a_b", "+", &long])]);
    assert_eq!(all, names(&[roles(&[&long, "+", "a_b", "a.b"])]));
    assert!(all.len() == 4 && all.iter().all(|name| name.len() <= 63 && !name.contains("--")), "{all:?}");
    let one = names(&[roles(&["a_b"])]).remove(0);
    assert!(all.contains(&one));
    assert_ne!(names(&[roles(&["a_b"]), renamed(mapping("other"), &one)])[0], one);
}

#[test]
fn an_entry_that_a_mapping_has_or_the_allow_lists_bar_is_skipped() {
    let map = aws_auth(json!({"mapRoles": entry("a", "g") + &entry("b", "system:masters")}));
    let run = run_on(&[map, mapping("a"), operator(json!({"identity": {"allow": {"groups": ["g"]}}}))], &["import"]);
    assert_eq!((run.code, run.out.as_str()), (0, ""));
    assert_has(&run.err, "the mapping \"a\" already has its ARN");
    assert_has(&run.err, "identity.allow.groups");
}
