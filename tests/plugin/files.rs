//! Folders as people keep them. What cannot be read never becomes a deletion.

use std::os::unix::fs::symlink;

use rstest::rstest;

use crate::harness::*;
use crate::support::*;

const CLEAN: &str = "\
apiVersion: iamauthenticator.k8s.aws/v1alpha1
kind: IAMIdentityMapping
metadata:
  name: a
spec:
  arn: arn:aws:iam::111122223333:role/a
  username: a
  groups: [developers, viewers]
";
const OTHER: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: other}\n";

/// The base has the mapping `a`, in `a.yaml`.
fn against_clean(name: &str, content: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    folder.write("base/a.yaml", CLEAN).write(&format!("files/{name}"), content);
    folder
}

fn utf_16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn list(kind: &str, api_version: &str, item: Value) -> String {
    yaml(&[json!({"apiVersion": api_version, "kind": kind, "items": [item]})])
}

#[rstest]
#[case::deep("x/.y/z/A.YML", CLEAN.into())]
#[case::crlf("a.yaml", CLEAN.replace('\n', "\r\n").into())]
#[case::a_byte_order_mark("a.yaml", format!("\u{feff}---\n{CLEAN}").into())]
#[case::joined_files("a.yaml", format!("\u{feff}{OTHER}---\n\u{feff}{CLEAN}").into())]
#[case::utf_16("a.yaml", utf_16(&format!("\u{feff}{CLEAN}")))]
#[case::latin_1("a.yaml", [b"# caf\xe9\n", CLEAN.as_bytes()].concat())]
#[case::empty_documents("a.yaml", format!("%YAML 1.2\n---\n# none\n--- # one\n{CLEAN}...\n---\nnull\n---\n{OTHER}---").into())]
#[case::twice_the_same("a.yaml", format!("{CLEAN}---\n{CLEAN}").into())]
#[case::an_escaped_kind("a.yaml", CLEAN.replace("IAMIdentityMapping", r#""IAMIdentity\x4dapping""#).into())]
#[case::an_empty_field("a.yaml", format!("{CLEAN}  expiresAt:\n").into())]
#[case::anchors("a.yaml", CLEAN.replace("name: a\nspec:", "name: &n a\nspec:\n  <<: {username: b}").replace("username: a", "username: *n").into())]
#[case::json("a.json", format!("{:#}", mapping("a")).replace("  ", "\t").replace('/', "\\/").into())]
#[case::a_stream_of_json("a.json", format!("{}{}\n", json!({"kind": "Secret"}), mapping("a")).into())]
#[case::yaml_in_brackets("a.yaml", format!("--- {}", mapping("a").to_string().replace("\"kind\":", "kind: ")).into())]
#[case::a_list("a.yaml", list("List", "v1", mapping("a")).into())]
#[case::a_typed_list("a.yaml", list("IAMIdentityMappingList", "iamauthenticator.k8s.aws/v1alpha1", json!({"metadata": {"name": "a"}, "spec": mapping("a")["spec"]})).into())]
#[case::saved_from_a_cluster("a.yaml", yaml(&[merged(mapping("a"), json!({"metadata": {"uid": "1", "namespace": "x"}, "status": {"a": 1}}))]).into())]
fn the_same_mapping_written_otherwise_is_no_change(#[case] name: &str, #[case] content: Vec<u8>) {
    let run = against_clean(name, content).plan();
    assert_eq!(run.expect(0, &[]).err, "");
}

#[rstest]
#[case::an_open_quote(CLEAN.replace("username: a", "username: \"a"), "a.yaml:")]
#[case::a_tab(CLEAN.replace("  username", "\tusername"), "a.yaml:7: ")]
#[case::an_unquoted_placeholder(CLEAN.replace("username: a", "username: {{SessionName}}"), "a.yaml:7: a key is not a name")]
#[case::a_boolean(CLEAN.replace("username: a", "username: no"), "a.yaml:7: the IAMIdentityMapping cannot be read: spec.username must be text")]
#[case::no_list(CLEAN.replace("[developers, viewers]", "developers"), "a.yaml:8: the IAMIdentityMapping cannot be read: spec.groups must be a list")]
#[case::no_name(CLEAN.replace("  name: a", "  generateName: a"), "a.yaml:3: the IAMIdentityMapping cannot be read: metadata has no field name")]
#[case::cut_short(CLEAN[..CLEAN.find("spec").unwrap()].into(), "a.yaml:1: the IAMIdentityMapping cannot be read: it has no field spec")]
#[case::a_repeated_key(format!("{CLEAN}  groups: [system:masters]\n"), "a.yaml:9: the key \"groups\" is repeated")]
#[case::a_repeated_key_in_json(mapping("a").to_string().replace("\"username\"", "\n\"arn\":\"b\",\"username\""), "a.yaml:2: the key \"arn\" is repeated")]
#[case::no_separator(format!("{CLEAN}{OTHER}"), "a.yaml:9: the key apiVersion is repeated")]
#[case::after_the_end(format!("{OTHER}...\n{CLEAN}"), "a.yaml:5: the document has ended")]
#[case::in_a_later_document(format!("{OTHER}---\r\n{CLEAN}- x\n"), "a.yaml:13: ")]
#[case::a_conflict(format!("<<<<<<< HEAD\n{CLEAN}=======\n>>>>>>> main\n"), "a.yaml:2: ")]
#[case::another_case(CLEAN.replace("IAMI", "IamI"), "a.yaml:1: it has the apiVersion")]
#[case::a_slip_in_the_group(CLEAN.replace("k8s.aws", "k8s.io"), "a.yaml:1: it has the apiVersion")]
#[case::another_word(CLEAN.replace("IAMIdentity", "Role"), "a.yaml:1: it has the apiVersion")]
#[case::wide_letters(yaml(&[vendor("v")]).replace("Vendor", "Ｖｅｎｄｏｒ"), "a.yaml:1: it has the apiVersion")]
#[case::a_built_in_group(CLEAN.replace("iamauthenticator.k8s.aws", "apps"), "a.yaml:1: it has the apiVersion")]
#[case::aws_auth(yaml(&[aws_auth(json!({"mapRoles": "é"}))]) + "- x", "files/moved/a.yaml:")]
#[case::no_kind(CLEAN.replace("kind:", "Kind:"), "a.yaml:1: it has the apiVersion")]
#[case::no_header(CLEAN[CLEAN.find("metadata").unwrap()..].into(), "a.yaml:1: it has the apiVersion")]
#[case::a_bare_list(json!([mapping("a")]).to_string(), "a.yaml:1: kubectl reads no bare list")]
#[case::broken_json(format!("{:#}", mapping("a")).replace("\"a\"\n  },", "\"a\"\n  }"), "a.yaml:7: ")]
#[case::two_versions(format!("{CLEAN}---\n{}", CLEAN.replace("viewers", "x")), "a.yaml:10: the IAMIdentityMapping a differs from the one at files/moved/a.yaml:1")]
#[case::utf_16_with_no_mark(String::from_utf8(utf_16(CLEAN)).unwrap(), "a.yaml:1")]
fn a_file_of_ours_that_cannot_be_read_is_an_error_with_its_line(#[case] content: String, #[case] error: &str) {
    against_clean("moved/a.yaml", content).plan().expect_error(error);
}

#[rstest]
#[case::a_template(CLEAN.replace("name: a\nspec", "name: {{ .Values.name }}\nspec"), "helm template")]
#[case::another_version(CLEAN.replace("v1alpha1", "v1"), "write iamauthenticator.k8s.aws/v1alpha1 and IAMIdentityMapping")]
#[case::sops(CLEAN.replace("iamauthenticator.k8s.aws", "ENC[a").replace("IAMIdentityMapping", "ENC[b]"), "encrypted")]
#[case::sops_as_a_whole(json!({"data": "ENC[AES256_GCM]", "sops": {}}).to_string(), "encrypted")]
#[case::encrypted("\0GITCRYPT\0\u{1}".into(), "encrypted")]
fn a_file_that_needs_another_tool_makes_the_plan_incomplete_and_deletes_nothing(
    #[case] content: String,
    #[case] fix: &str,
) {
    against_clean("moved/a.yaml", content).plan().expect_incomplete(fix);
}

#[rstest]
#[case::garbled("a: [")]
#[case::a_pointer_of_git_lfs("version https://git-lfs.example/spec/v1\noid sha256:00\n")]
fn a_file_that_held_an_object_and_shows_no_sign_of_it_now_is_an_error(#[case] content: &str) {
    against_clean("a.yaml", content).plan().expect_error("may hold the IAMIdentityMapping a");
    against_clean("other.yaml", content).plan().expect(1, &["revoke a"]);
}

#[test]
fn a_file_that_is_emptied_or_commented_out_is_a_deletion() {
    let emptied = against_clean("a.yaml", "").run(&["plan", "--base", "base", "-f", "files/a.yaml", "-o", "json"]);
    assert_has(&emptied.expect(1, &["revoke a"]).err, "files/a.yaml is empty");
    against_clean("a.yaml", format!("# {}", CLEAN.replace('\n', "\n# "))).plan().expect(1, &["revoke a"]);
}

#[test]
fn other_kinds_and_other_files_are_passed_over() {
    let folder = against_clean("a.yaml", CLEAN);
    let others = [
        object("example.com/v1", "Vendor", "", "v", json!({"spec": 1})),
        object("v1", "ConfigMap", "default", "aws-auth", json!({"data": {"mapRoles": entry("x", "system:masters")}})),
        object(
            "apps/v1",
            "Deployment",
            "",
            "web",
            json!({"spec": {"template": {"spec": {"containers": [{"args": ["--x"]}]}}}}),
        ),
    ];
    folder.write("files/others.yaml", yaml(&others) + "---\n- a list\n---\na: 1\na: .inf\n");
    folder.write("files/values.yaml", "spec: {arn: x}\n---\n{apiVersion: atmos/v1, kind: Vendor, metadata: {}}");
    folder.write("files/role.yaml", "kind: Role\nmetadata:\n  name: aws-auth\n{{- end }}\n");
    folder.write("files/README.md", yaml(&[mapping("b")])).write("files/.git/b.yaml", yaml(&[mapping("b")]));
    folder.write("files/tsconfig.json", "{\n  // a comment\n  \"a\": [}\n");
    assert_has(&folder.plan().expect(0, &[]).err, "warning: files/tsconfig.json:");
}

#[test]
fn links_are_followed_and_loops_end() {
    let folder = Folder::new();
    folder.write("elsewhere/a.yaml", CLEAN);
    for (target, link) in [("../elsewhere", "files/linked"), ("../files", "elsewhere/back"), ("self", "files/self")] {
        symlink(target, folder.path(link)).unwrap();
    }
    folder.plan().expect(1, &["grant a"]);
    folder.write("base/self/b.yaml", yaml(&[mapping("b")]));
    folder.plan().expect_error("files/self:1 cannot be read");
}

#[test]
fn an_object_that_moves_into_a_chart_is_not_deleted() {
    let folder = against_clean("c/Chart.yaml", "name: c\n");
    folder.write("files/c/templates/a.yaml", format!("{{{{- if .Values.a }}}}\n{CLEAN}"));
    folder.plan().expect_incomplete("helm template files/c");
}

#[test]
fn the_whole_chart_can_be_piped_in_and_an_empty_pipe_is_an_error() {
    let folder = against_clean("a.yaml", CLEAN);
    let arguments = ["plan", "--base", "base", "-f", "-", "-f", "files", "-o", "json"];
    let values = json!({"identity": {"mappings": [{"arn": role("glass"), "username": "glass"}]}});
    assert_eq!(folder.pipe(&helm::template(&values).unwrap(), &arguments).expect(1, &["grant glass"]).err, "");
    folder.pipe("\n", &arguments).expect_error("standard input is empty");
    let complaint = folder.pipe("Error: failed to render", &["plan", "--base", "base", "-f", "-"]);
    complaint.expect_error("standard input:1 cannot be read, and may hold");
    folder.pipe("a: [", &arguments).expect_error("standard input:1: ");
    folder.pipe(CLEAN, &["plan", "--base", "-", "--filename", "-"]).expect_error("- is given twice");
}

#[test]
fn a_missing_folder_is_an_error_and_an_empty_one_a_warning() {
    let folder = Folder::new();
    folder.write("base/a.yaml", CLEAN);
    assert_has(&folder.plan().expect(1, &["revoke a"]).err, "files holds no .yaml");
    folder.run(&["plan", "--base", "base", "--filename", "nowhere"]).expect_error("cannot read nowhere: ");
    folder.run(&["plan", "--filename", "base"]).expect_error("found no kubeconfig");
}

fn alias_bomb() -> String {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "));
    format!("{CLEAN}a0: &a0 [x]\n{}", (1..30).map(level).collect::<String>())
}

#[rstest]
#[case::nested_yaml(format!("a: {}", "[".repeat(100_000)), "nested more than 100 deep")]
#[case::nested_json("[".repeat(100_000), "nested more than 100 deep")]
#[case::many_values(format!("[{}0]", "0,".repeat(1_000_000)), "1000000 values")]
#[case::aliases(alias_bomb(), "aliases")]
fn a_document_past_a_limit_is_refused(#[case] content: String, #[case] error: &str) {
    against_clean("big.yaml", content).plan().expect_error(error);
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let folder = against_clean("big.yaml", "");
    std::fs::File::create(folder.path("files/big.yaml")).unwrap().set_len(1 << 30).unwrap();
    folder.plan().expect_error("larger than the limit of 64 MiB");
}
