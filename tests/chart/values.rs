//! Values as people and their tools write them: blank, unquoted, or pinned.

use rstest::rstest;

use crate::support::helm::*;
use crate::support::*;

/// `helm template` with the text of a values file. `set` chooses the major of Helm.
fn typed(set: &'static str, release: &str, values_file: &str, options: &[&str]) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, values_file).unwrap();
    attempt(tool_from(set, "helm").args(["template", release, CHART, "--values"]).arg(file.path()).args(options))
}

fn from_file(values_file: &str) -> Result<Vec<Value>, String> {
    typed("main", RELEASE, values_file, &[]).map(|yaml| yaml_documents(&yaml))
}

fn defaults() -> Value {
    yaml_documents(&run(tool("helm").args(["show", "values", CHART]))).remove(0)
}

/// With null for everything at `depth`, but for the defaults that null removes.
fn blank_at(depth: usize, values: &Value) -> Value {
    const REMOVABLE: [&str; 4] = ["resources", "podSecurityContext", "securityContext", "labels"];
    let Some(fields) = values.as_object().filter(|_| depth > 0) else { return Value::Null };
    let others = fields.iter().filter(|(key, _)| !REMOVABLE.contains(&key.as_str()));
    others.map(|(key, value)| (key.clone(), blank_at(depth - 1, value))).collect()
}

#[rstest]
fn a_blank_section_or_value_gives_the_defaults(#[values("main", "helm3")] helm: &'static str) {
    let expected = typed(helm, RELEASE, "", &[]).unwrap();
    let commented_out = "identity:\n  # dryRun: true\noperator:\n  # replicas: 2\n";
    assert_eq!(typed(helm, RELEASE, commented_out, &[]).as_ref(), Ok(&expected));
    for depth in 1..=4 {
        let values = blank_at(depth, &defaults()).to_string();
        assert_eq!(typed(helm, RELEASE, &values, &[]).as_ref(), Ok(&expected), "{values}");
    }
}

/// Helm does not promise an order, and `--show-only` or a parent chart may change it.
#[test]
fn every_template_first_completes_the_values() {
    let listed = run(std::process::Command::new("find").arg(root().join(CHART).join("templates")).args(["-type", "f"]));
    let templates: Vec<_> = listed.lines().filter(|path| !path.ends_with(".tpl")).collect();
    assert!(templates.len() > 20);
    for path in templates {
        let template = std::fs::read_to_string(path).unwrap();
        assert!(template.starts_with("{{- include \"gitops-runtime.completeValues\" . }}\n"), "{path}");
    }
}

#[test]
fn null_still_removes_the_pods_resources_and_security_settings() {
    let objects =
        from_file("operator: {replicas: null, resources: null, podSecurityContext: {seccompProfile: null}}").unwrap();
    let deployment = of_kind(&objects, "Deployment")[0];
    assert_eq!(container(deployment).get("resources"), None);
    assert_eq!(deployment["spec"]["template"]["spec"]["securityContext"], json!({"runAsNonRoot": true}));
}

/// What the chart sees after `--reuse-values --set operator.debug=true` on a release with a blank `operator:`.
#[test]
fn one_value_in_a_section_that_was_blank_removes_no_default() {
    let nothing: Value = defaults()["operator"].as_object().unwrap().keys().map(|key| (key, Value::Null)).collect();
    let debug = json!({"operator": {"debug": true}});
    assert_eq!(template(&merged(json!({"operator": nothing}), debug.clone())), Ok(template(&debug).unwrap()));
}

#[rstest]
#[case("tag: 1.2.3@DIGEST", ":1.2.3@DIGEST")]
#[case("tag: '@DIGEST'", "@DIGEST")]
#[case("tag: 1.2.3, digest: 'DIGEST'", "@DIGEST")]
#[case("tag: '0123489'", ":0123489")]
#[case("tag: '1.10'", ":1.10")]
fn an_image_is_named_by_tag_by_digest_or_by_both(#[case] image: &str, #[case] suffix: &str) {
    let digest = format!("sha256:{}", "0a".repeat(32));
    let objects = from_file(&format!("image: {{{}}}", image.replace("DIGEST", &digest))).unwrap();
    let expected = format!("localhost/gitops-operator{}", suffix.replace("DIGEST", &digest));
    assert_eq!(container(of_kind(&objects, "Deployment")[0])["image"], expected);
}

#[rstest]
fn whole_numbers_and_booleans_are_taken_as_text(#[values("main", "helm3")] helm: &'static str) {
    let quoted = include_str!("../samples/values-like-numbers.yaml");
    let expected = typed(helm, RELEASE, quoted, &[]).unwrap();
    assert_eq!(typed(helm, RELEASE, &quoted.replace('"', ""), &[]), Ok(expected));

    let list = "image.tag=7,commonLabels.a=true,kops.namespaces={1,02},milo.manifestsForUser=326749082631184642";
    let set = |option| typed(helm, RELEASE, "leaderElection: {namespace: a}", &[option, list]);
    assert_eq!(set("--set"), Ok(set("--set-string").unwrap()));
}

#[rstest]
#[case("image: {tag: 1.10}", "image.tag was read as the number 1.1,")]
#[case("image: {tag: 2.0}", "image.tag was read as the number 2,")]
#[case("image: {tag: 12345e6}", "image.tag was read as the number")]
#[case("image: {tag: 0123489}", "image.tag was read as the number 123489,")]
#[case("commonLabels: {version: 1.10}", "commonLabels.version was read as the number 1.1,")]
#[case("operator: {podAnnotations: {id: 326749082631184642}}", "operator.podAnnotations.id was read as the number")]
#[case("operator: {tolerations: [{key: a, value: 0.50}]}", "operator.tolerations[0].value was read as the number")]
#[case("kops: {namespaces: [a, no]}", "kops.namespaces[1] was read as the boolean false")]
#[case("commonLabels: {a: -1}", "commonLabels/a")]
#[case("fullnameOverride: -1", "fullnameOverride")]
#[case("operator: {logLevel: off}", "operator/logLevel")]
#[case("identity: {mappings: [{arn: a, username: a, groups: [0123]}]}", "mappings/0/groups/0")]
fn a_number_or_boolean_that_may_not_be_what_was_written_is_named(#[case] values_file: &str, #[case] named: &str) {
    assert_has(from_file(values_file).unwrap_err(), named);
}

#[test]
fn a_release_that_starts_with_a_digit_has_services_that_do_not_and_everything_names_those() {
    let on = json!({"enabled": true});
    let rendered = |values: Value| yaml_documents(&typed("main", "1st", &values.to_string(), &[]).unwrap());
    let objects = rendered(json!({"metrics": {"enabled": true, "alerts": on}}));
    let names = |kind| of_kind(&objects, kind).iter().map(|it| text(&it["metadata"]["name"])).collect::<Vec<_>>();
    let [metrics, webhook] = ["svc-1st-gitops-runtime-metrics", "svc-1st-gitops-runtime-webhook"];
    assert_eq!(names("Service"), [metrics, webhook]);
    assert_eq!(names("Secret"), [webhook]);
    assert_eq!(names("Deployment"), ["1st-gitops-runtime"]);
    assert!(arguments(of_kind(&objects, "Deployment")[0]).contains(&format!("--webhook-service={webhook}")));
    for kind in ["ValidatingWebhookConfiguration", "Role"] {
        assert_has(json!(of_kind(&objects, kind)).to_string(), &format!("\"{webhook}\""));
    }
    assert_has(of_kind(&objects, "PrometheusRule")[0].to_string(), metrics);

    let objects = rendered(json!({"webhook": {"certificate": {"certManager": on}}}));
    assert_eq!(of_kind(&objects, "Certificate")[0]["spec"]["dnsNames"], json!([format!("{webhook}.default.svc")]));
}

#[rstest]
#[case("59m59s", true, Some("webhook.certificate.lifetime must be at least 1h"))]
#[case("0.5h", true, Some("webhook.certificate.lifetime must be at least 1h"))]
#[case("60m", true, None)]
#[case("15s", false, None)]
#[case("14s", false, Some("webhook.certificate.lifetime must be at least 15s"))]
fn a_certificate_lives_as_long_as_its_issuer_demands(
    #[case] lifetime: &str,
    #[case] cert_manager: bool,
    #[case] complaint: Option<&str>,
) {
    let certificate = json!({"lifetime": lifetime, "certManager": {"enabled": cert_manager}});
    let result = template(&json!({"webhook": {"certificate": certificate}}));
    match complaint {
        Some(complaint) => assert_has(result.unwrap_err(), complaint),
        None => assert_has(result.unwrap(), &format!("--webhook-cert-lifetime={lifetime}")),
    }
}
