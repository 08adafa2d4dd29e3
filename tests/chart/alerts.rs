//! The alerts and the dashboard, as promtool evaluates them.

use std::collections::BTreeSet;

use crate::support::helm::*;
use crate::support::*;

const OURS: &str = r#"namespace="gitops-runtime", job="gitops-runtime-metrics""#;
const THEIRS: &str = r#"namespace="other", job="gitops-runtime-metrics""#;
/// Each series that an alert reads, and its value while all is well.
const WELL: [(&str, &str, i32); 7] = [
    ("leader", r#"plane="host""#, 1),
    ("debug_mode", "", 0),
    ("control_plane_reachable", r#"plane="milo""#, 1),
    ("aws_auth_unparsable", r#"key="mapRoles""#, 0),
    ("revocations_held", "", 0),
    ("access_entry_deletions_stuck", "", 0),
    ("identities", r#"owner="foreign", admin="true""#, 1),
];

/// A metric takes a value from minute 10 on, or none, and so many minutes later an alert fires.
struct Case {
    metric: &'static str,
    value: Option<i32>,
    minutes: u32,
    alert: &'static str,
    labels: Value,
}

fn cases() -> Vec<Case> {
    let case = |metric, value, minutes, alert, labels| Case { metric, value, minutes, alert, labels };
    vec![
        case("leader", Some(0), 5, "NoLeader", json!({"plane": "host"})),
        case("debug_mode", None, 5, "NoLeader", json!({"job": "gitops-runtime-metrics"})),
        case("debug_mode", Some(1), 60, "DebugLeftOn", json!({})),
        case("control_plane_reachable", Some(0), 5, "MiloUnreachable", json!({})),
        case("aws_auth_unparsable", Some(1), 1, "AwsAuthBroken", json!({"key": "mapRoles"})),
        case("revocations_held", Some(12), 1, "RevocationsHeld", json!({})),
        case("access_entry_deletions_stuck", Some(1), 1, "AccessEntryStuck", json!({})),
        case("identities", Some(2), 0, "NewForeignAdmin", json!({})),
    ]
}

fn promtool_tests(rules: &Value, tests: Vec<Value>) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rules.json"), rules.to_string()).unwrap();
    let file = json!({"rule_files": ["rules.json"], "tests": tests});
    std::fs::write(folder.path().join("tests.json"), file.to_string()).unwrap();
    run(tool_from("promtool", "promtool").current_dir(&folder).args(["test", "rules", "tests.json"]));
}

fn series(release: &str, trouble: Option<&Case>) -> Vec<Value> {
    let one = |(metric, labels, well): (&str, &str, i32)| {
        let values = match trouble.filter(|case| case.metric == metric).map(|case| case.value) {
            Some(Some(value)) => format!("{well}+0x9 {value}+0x70"),
            Some(None) => format!("{well}+0x9 stale"),
            None => format!("{well}+0x80"),
        };
        json!({"series": format!("gitops_runtime_{metric}{{{release}, {labels}}}"), "values": values})
    };
    WELL.map(one).into()
}

#[test]
fn each_alert_fires_in_time_with_its_namespace_and_only_for_its_own_release() {
    let objects = render(json!({"metrics": {"enabled": true, "alerts": {"enabled": true}}}));
    let spec = &of_kind(&objects, "PrometheusRule")[0]["spec"];
    let rules = items(&spec["groups"][0]["rules"]);
    let name = |case: &Case| format!("GitopsRuntime{}", case.alert);
    let tested: BTreeSet<_> = cases().iter().map(name).collect();
    assert_eq!(tested, rules.iter().map(|rule| text(&rule["alert"])).collect());

    let mut tests = Vec::new();
    for case in cases() {
        let rule = rules.iter().find(|rule| rule["alert"] == name(&case)).unwrap();
        let labels = merged(merged(json!({"namespace": NAMESPACE}), rule["labels"].clone()), case.labels.clone());
        let firing = json!([{"exp_labels": labels, "exp_annotations": rule["annotations"]}]);
        let at = |minute: u32, alerts: &Value| json!({"eval_time": format!("{minute}m"), "alertname": name(&case), "exp_alerts": alerts});
        let (before, then) = (9 + case.minutes, 10 + case.minutes);
        let ours = [series(OURS, Some(&case)), series(THEIRS, None)].concat();
        let theirs = [series(OURS, None), series(THEIRS, Some(&case))].concat();
        let in_time = [at(before, &json!([])), at(then, &firing)];
        tests.push(json!({"interval": "1m", "input_series": ours, "alert_rule_test": in_time}));
        tests.push(json!({"interval": "1m", "input_series": theirs, "alert_rule_test": [at(then, &json!([]))]}));
    }
    promtool_tests(spec, tests);
}

#[test]
fn every_panel_is_valid_and_the_errors_show_the_first_of_each_reason() {
    let dashboard: Value = serde_json::from_str(&manual::page(&format!("{CHART}/files/dashboard.json"))).unwrap();
    let queries: Vec<_> = items(&dashboard["panels"]).iter().map(|panel| text(&panel["targets"][0]["expr"])).collect();
    let rules: Vec<_> = queries.iter().map(|query| json!({"record": "panel", "expr": query})).collect();
    let errors = queries.iter().find(|query| query.contains("reconcile_errors")).unwrap();

    let labels = |reason: &str| format!(r#"{{controller="IdentityMappings", reason="{reason}"}}"#);
    let counter = |(reason, values)| json!({"series": format!("gitops_runtime_reconcile_errors_total{}", labels(reason)), "values": values});
    let counters = [
        ("Never", "0+0x20"),
        ("MissedAScrape", "500+0x14 stale 500+0x5"),
        ("Later", "0+0x9 1+0x10"),
        ("BeforeTheFirstScrape", "_x10 1+0x10"),
    ]
    .map(counter);
    let shown = |minute: &str, reasons: &[&str]| {
        let samples: Vec<_> = reasons.iter().map(|reason| json!({"labels": labels(reason), "value": 1})).collect();
        json!({"expr": format!("round({errors})"), "eval_time": minute, "exp_samples": samples})
    };
    let expected = [shown("9m", &[]), shown("12m", &["BeforeTheFirstScrape", "Later"]), shown("20m", &[])];
    let groups: Vec<_> =
        rules.iter().enumerate().map(|(n, rule)| json!({"name": n.to_string(), "rules": [rule]})).collect();
    promtool_tests(
        &json!({"groups": groups}),
        vec![json!({"interval": "1m", "input_series": counters, "promql_expr_test": expected})],
    );
}

#[test]
fn the_values_for_eks_serve_metrics_and_their_advice_gives_alerts() {
    let example = manual::page("examples/values/eks.yaml");
    let objects = render(yaml_documents(&example).remove(0));
    assert!(of_kind(&objects, "Service").iter().any(|it| it["metadata"]["name"] == "gitops-runtime-metrics"));
    let objects = render(yaml_documents(&example.replace("enabled: false", "enabled: true")).remove(0));
    assert_eq!(["ServiceMonitor", "PrometheusRule"].map(|kind| of_kind(&objects, kind).len()), [1, 1]);
}
