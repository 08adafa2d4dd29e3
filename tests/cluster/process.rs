//! Logs, probes, metrics and exits.

use std::process::Command;

use rstest::rstest;

use crate::support::*;

#[rstest]
#[case(&["--feature-gates=Nope=true"], 2, "known gates: GitSources, IdentityMappings, Compliance, KopsBootstrap")]
#[case(&["--no-such-flag"], 2, "--no-such-flag")]
#[case(&["--leader-elect-renew-deadline=20s"], 2, "leaderElection.leaseDuration")]
#[case(&[], 1, "set --kubeconfig")]
#[case(&["--log-level=off"], 1, "set --kubeconfig")]
#[case(&["--log-level=info,gitops_operator=off"], 1, "set --kubeconfig")]
#[case(&["--kubeconfig=/nonexistent/config"], 1, "/nonexistent/config")]
fn a_failure_to_start_is_json_too(#[case] arguments: &[&str], #[case] code: i32, #[case] cause: &str) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gitops-operator"));
    let output = command
        .env_clear()
        .env("LOG_FORMAT", "json")
        .arg("--health-probe-bind-address=0")
        .args(arguments)
        .output()
        .unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(output.status.code(), Some(code));
    assert_has(text(&lines.last().unwrap()["message"]), cause);
}

#[test]
fn probes_pass_without_the_api_server_and_no_log_line_has_a_secret_or_a_colour() {
    let cluster = Cluster::start();
    ClusterApi("v1beta2").set_up(&cluster);
    let values = json!({"operator": {"logFormat": "json", "logLevel": "trace"}, "webhook": {"enabled": true}});
    let mut operator = cluster.operate(merged(only(&GATES), values));
    let config = cluster.create(merged(kops_config("m"), ClusterApi("v1beta2").owner(&cluster, "Machine", "m")));
    cluster.reaches(&config, "True DataSecretCreated");
    let secrets = [
        cluster.get(&at(SECRETS, "m"))["data"]["value"].clone(),
        cluster.get(WEBHOOK_SECRET)["data"]["tls.key"].clone(),
    ];
    cluster.stop_server();
    operator.metric_becomes("control_plane_reachable{plane=\"host\"}", 0.0);
    assert_eq!([operator.probe("/healthz"), operator.probe("/readyz")], [200, 200]);
    operator.signal("TERM");
    assert_eq!(operator.exit_code(), Some(0));
    let log = operator.log();
    assert!(!log.is_empty() && log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
    for hidden in secrets.iter().map(text).chain(["do-not-show", "PRIVATE KEY", "eyJhbGci", "\u{1b}"].map(String::from))
    {
        assert!(!log.contains(&hidden), "{hidden}");
    }
}

#[test]
fn every_metric_that_the_alerts_dashboard_and_docs_name_is_exported_and_passes_promtool() {
    let on = json!({"enabled": true});
    let rendered = helm::template(&json!({"metrics": {"enabled": true, "alerts": on, "dashboard": on}})).unwrap();
    let named = rendered + &std::fs::read_to_string(root().join("docs/operations.md")).unwrap();
    let cluster = Cluster::start();
    cluster.create(aws_auth(json!({"mapRoles": "- \""})));
    let operator =
        cluster.operate(json!({"webhook": on, "networkPolicy": on, "metrics": {"enabled": true, "dashboard": on}}));
    cluster.reaches(&cluster.create(mapping("private-name")), "False AwsAuthUnparsable");
    operator.metric_becomes("aws_auth_unparsable{key=\"mapRoles\"}", 1.0);
    operator.metric_becomes("objects_not_ready{controller=\"IdentityMappings\"}", 1.0);
    operator.metric_becomes("waiting_for_crd{controller=\"GitSources\"}", 1.0);
    assert!(operator.metric("webhook_certificate_expiry_timestamp_seconds") > Some(1e9));
    let exported = operator.metrics();
    let scraped = std::fs::File::open(cluster.write("metrics", &exported)).unwrap();
    run(tool_from("promtool", "promtool").args(["check", "metrics"]).stdin(scraped));
    let errors = |reason| {
        operator.metric(&format!("reconcile_errors_total{{controller=\"IdentityMappings\",reason=\"{reason}\"}}"))
    };
    assert_eq!(["InvalidARN", "Mapped"].map(errors), [Some(0.0), None]);
    let names: Vec<_> = named
        .split(|c: char| !c.is_ascii_lowercase() && c != '_')
        .filter(|word| word.starts_with("gitops_runtime_"))
        .collect();
    assert!(names.len() > 20 && !exported.contains("private-name"));
    for name in names {
        assert!(
            exported.lines().any(|line| line.split(['{', ' ']).next() == Some(name)),
            "{name} is not in:\n{exported}"
        );
    }
}
