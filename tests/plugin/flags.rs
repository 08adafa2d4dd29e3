//! The command lines that people bring from kubectl.

use rstest::rstest;

use crate::harness::*;
use crate::support::*;

fn three_files() -> Folder {
    let folder = Folder::new();
    let admin = |name: &str| yaml(&[with_groups(name, &["system:masters"])]);
    folder
        .write("files/a.yaml", admin("a"))
        .write("files/b.yaml", admin("b"))
        .write("files/c.json", mapping("c").to_string());
    folder
}

#[test]
fn every_option_that_kubectl_lists_is_taken_by_every_command() {
    let listed = run(tool("kubectl").arg("options"));
    let as_typed = |line: &str| {
        let (name, default) = line[line.find("--")?..].strip_suffix(':')?.split_once('=')?;
        Some(match (name, default) {
            ("--request-timeout", _) => vec![name.into(), "5".into()],
            (_, "false") => vec![name.into(), format!("{name}=true")],
            _ => vec![name.into(), "x".to_owned()],
        })
    };
    let options: Vec<_> =
        listed.lines().filter(|line| line.starts_with("    -")).filter_map(as_typed).flatten().collect();
    assert!(options.len() > 50, "{listed}");
    let short = ["-R", "--recursive=true", "-v=6", "-v", "6", "-s", "x", "--context="];
    let folder = three_files();
    let commands = ["plan --base base", "access", "who-can get pods", "export --cluster-name c", "import -f auth.yaml"];
    folder.write("auth.yaml", yaml(&[aws_auth(json!({"mapRoles": entry("other", "g")}))]));
    for command in commands {
        let words: Vec<_> = command.split(' ').chain(["-f", "files"]).chain(short).collect();
        let run = folder.run(&[words, options.iter().map(String::as_str).collect()].concat());
        assert!(run.code < 2 && !run.out.is_empty(), "{command}: {run:?}");
    }
}

#[rstest]
#[case("access -f files/a.yaml files/b.yaml files/c.json", "abc")]
#[case("access -Rf files/a.yaml files/b.yaml", "ab")]
#[case("access -f files/a.yaml files/b.yaml arn:aws:iam::111122223333:role/b", "b")]
#[case("access -f files arn:aws:iam::111122223333:role/b", "b")]
#[case("access -k files --exclude files/a.yaml files/b.yaml", "c")]
#[case("who-can get pods -f files/a.yaml files/b.yaml", "ab")]
#[case("who-can -f files/a.yaml files/b.yaml get pods", "ab")]
#[case("who-can get -f base files pods", "ab")]
#[case("who-can -Af files/a.yaml files/b.yaml get pods", "ab")]
#[case("who-can get -f files/a.yaml base", "a")]
#[case("who-can -f files/a.yaml files/b.yaml base files", "ab")]
#[case("who-can get -f files/b.yaml configmaps/app.yaml", "b")]
#[case("access --filename=files/a.yaml files/b.yaml", "ab")]
#[case("access -ffiles/a.yaml files/b.yaml -o text", "ab")]
#[case("access -f files/a.yaml,files/c.json", "ac")]
#[case("-n access -f files/a.yaml files/b.yaml access", "ab")]
#[case("export --cluster-name x -f files/b.yaml files/c.json", "bc")]
#[case("plan --base base -f files --exclude files/b.yaml files/c.json", "a")]
fn a_glob_may_follow_any_flag_that_takes_paths(#[case] line: &str, #[case] expected: &str) {
    let run = three_files().run(&line.split(' ').collect::<Vec<_>>());
    let shown: String = ["a", "b", "c"].into_iter().filter(|name| run.out.contains(&role(name))).collect();
    assert_eq!(shown, expected, "{run:?}");
}

#[test]
fn a_name_with_a_comma_is_one_file_if_it_exists() {
    let folder = Folder::new();
    folder.write("a, b.yaml", yaml(&[mapping("a")]));
    assert_has(folder.run(&["access", "-f", "a, b.yaml"]).out, &role("a"));
}

#[test]
fn a_further_manifest_that_is_missing_is_named_as_a_file() {
    three_files().run(&["access", "-f", "files/a.yaml", "files/d.yaml"]).expect_error("cannot read files/d.yaml");
}

#[test]
fn the_namespace_is_that_of_objects_which_name_none() {
    let folder = Folder::new();
    let binding =
        json!({"subjects": [{"kind": "User", "name": "u"}], "roleRef": {"kind": "ClusterRole", "name": "view"}});
    folder.write("files/a.yaml", yaml(&[object("rbac.authorization.k8s.io/v1", "RoleBinding", "", "b", binding)]));
    assert_has(folder.run(&["access", "-f", "files", "-n", "team"]).out, "view@team");
    assert_has(folder.run(&["who-can", "get", "pods", "-f", "files", "-n", "team"]).out, "view@team");
}
