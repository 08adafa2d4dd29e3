//! The `identity.*` guards, from values as people type them to the binary's own parser.

use gitops_operator::cli::{Cli, check_origin, with_variables};
use rstest::rstest;

use crate::support::helm::*;
use crate::support::*;

fn deployment(yaml: &str) -> Value {
    of_kind(&yaml_documents(yaml), "Deployment")[0].clone()
}

/// The value of `--identity-FLAG`, which the binary must accept.
fn rendered(flag: &str, values_file: &str, options: &[&str]) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, values_file).unwrap();
    let yaml = attempt(tool("helm").args(["template", RELEASE, CHART, "--values"]).arg(file.path()).args(options))?;
    let arguments = arguments(&deployment(&yaml));
    Cli::from_arguments(&with_variables(arguments.clone(), |_| None)).unwrap();
    let start = format!("--identity-{flag}=");
    Ok(arguments.iter().find_map(|argument| argument.strip_prefix(&start)).unwrap().into())
}

#[rstest]
#[case("arn:aws:iam::ID:role/admin", None, true)]
#[case(" ARN:aws-cn:IAM::ID:Role/a!b//Admin+=,.@_-\r\n", None, true)]
#[case("arn:aws:iam::ID:user/path/kim", Some("2030-01-31T19:00:00.5+01:00"), true)]
#[case("arn:aws:iam::ID:root", Some("9999-12-31t23:59:59z"), true)]
#[case("arn:aws:sts::ID:federated-user/kim", None, true)]
#[case("arn:aws:iam::ID:rol/admin", None, false)]
#[case("arn:aws:iam:ID:role/admin", None, false)]
#[case("arn:aws:iam::11112222333:role/admin", None, false)]
#[case("arn:aws:iam:eu-west-1:ID:role/admin", None, false)]
#[case("arn:aws:iam::ID:role/", None, false)]
#[case("arn:aws:iam::ID:role/a*/admin", None, false)]
#[case("arn:aws:iam::ID:role/ad min", None, false)]
#[case("arn:aws:sts::ID:assumed-role/admin/kim", None, false)]
#[case("arn:aws:sts::ID:federated-user/a/kim", None, false)]
#[case("arn:aws:iam::ID:role/admin", Some("2030-01-31"), false)]
#[case("arn:aws:iam::ID:role/admin", Some("2030-02-30T00:00:00Z"), false)]
#[case("arn:aws:iam::ID:role/admin", Some(""), false)]
fn helm_and_the_binary_refuse_the_same_mappings_and_name_the_item(
    #[case] arn: &str,
    #[case] expires_at: Option<&str>,
    #[case] is_valid: bool,
) {
    let item =
        json!({"name": "ops", "arn": arn.replace("ID", "111122223333"), "username": "u", "expiresAt": expires_at});
    let mappings = json!([{"arn": role("first"), "username": "u"}, item]);
    let by_helm = template(&json!({"identity": {"mappings": mappings}})).err();
    let by_binary = Cli::from_arguments(&[format!("--identity-mappings={mappings}")]).err().map(|e| e.to_string());
    for error in [by_helm, by_binary] {
        assert_eq!(error.is_none(), is_valid, "{error:?}");
        error.iter().for_each(|error| assert_has(error, "identity.mappings, item 2 (\"ops\")"));
    }
}

#[rstest]
#[case("[111122223333, '4444*']", r#"["111122223333","4444*"]"#)]
#[case("[012345678901, '012345670123']", r#"["012345678901","012345670123"]"#)]
#[case("[]", "[]")]
#[case("", "")]
fn account_numbers_need_no_quotes_and_an_empty_list_is_not_an_unset_one(#[case] list: &str, #[case] flag: &str) {
    assert_eq!(rendered("allow-accounts", &format!("identity:\n  allow:\n    accounts: {list}\n"), &[]).unwrap(), flag);
}

#[rstest]
#[case::read_as_octal("012345670123", "in quotes")]
#[case::too_short("11112222333", "twelve digits")]
#[case::too_long("1111222233334", "twelve digits")]
#[case::an_alias("production", "twelve digits")]
fn an_account_that_cannot_be_meant_is_refused(#[case] account: &str, #[case] cause: &str) {
    let error =
        rendered("allow-accounts", &format!("identity: {{allow: {{accounts: [{account}]}}}}"), &[]).unwrap_err();
    assert_has(&error, "identity.allow.accounts, item 1");
    assert_has(&error, cause);
}

#[test]
fn numbers_and_times_work_from_set_and_without_quotes() {
    let accounts = rendered("allow-accounts", "", &["--set", "identity.allow.accounts={111122223333,012345670123}"]);
    assert_eq!(accounts.unwrap(), r#"["111122223333","012345670123"]"#);
    let mapping = format!(
        "identity:\n  mappings:\n  - arn: {}\n    username: u\n    expiresAt: 2030-01-31T18:00:00Z\n",
        role("a")
    );
    assert_has(rendered("mappings", &mapping, &[]).unwrap(), "\"2030-01-31T18:00:00Z\"");
    assert_eq!(rendered("revocation-guard-max", "identity: {revocationGuard: {max: 0}}", &[]).unwrap(), "0");
}

/// Null drops a default, as `--reuse-values` from an older release does.
#[test]
fn the_revocation_guard_is_on_also_when_its_values_are_absent() {
    let default = template(&json!({})).unwrap();
    assert_eq!(template(&json!({"identity": {"allow": null, "revocationGuard": null}})), Ok(default.clone()));
    assert!(arguments(&deployment(&default)).contains(&"--identity-revocation-guard=true".into()));
}

#[rstest]
fn only_a_debug_pods_variables_start_a_process_without_its_arguments(#[values(false, true)] debug: bool) {
    let deployment = deployment(&template(&json!({"operator": {"debug": debug}})).unwrap());
    let variables = variables(&deployment);
    let variable = |name: &str| variables.iter().find(|(other, _)| other == name).map(|(_, value)| value.clone());
    let starts = |arguments: Vec<String>| check_origin(&with_variables(arguments, variable), variable).is_ok();
    assert!(starts(arguments(&deployment)));
    assert_eq!(starts(vec!["--debug=false".into()]), debug);
}

#[rstest]
#[case::given(json!({"name": "ops"}), "second")]
#[case::taken_from_the_arn(json!({}), "first")]
fn helm_and_the_binary_refuse_a_name_that_two_items_have(#[case] name: Value, #[case] second: &str) {
    let mappings = json!(["first", second].map(|it| merged(name.clone(), json!({"arn": role(it), "username": "u"}))));
    let by_helm = template(&json!({"identity": {"mappings": mappings}})).unwrap_err();
    let by_binary = Cli::from_arguments(&[format!("--identity-mappings={mappings}")]).unwrap_err().to_string();
    for error in [by_helm, by_binary] {
        assert_has(&error, "identity.mappings, item 2");
        assert_has(&error, "item 1 has the same name");
    }
}
