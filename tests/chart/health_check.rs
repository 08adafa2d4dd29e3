//! The Argo CD health check in docs/operations.md, run by Argo CD.

use rstest::rstest;

use crate::support::*;

/// What Argo CD prints for a source of generation 1 with this status.
fn health(status: Value) -> String {
    let page = std::fs::read_to_string(root().join("docs/operations.md")).unwrap();
    let snippet = page.split("```yaml").nth(1).unwrap().split("```").next().unwrap();
    let settings = object("v1", "ConfigMap", "", "argocd-cm", json!({"data": yaml_documents(snippet)[0]}));
    let state = json!({"metadata": {"generation": 1}, "status": status});
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("settings.yaml"), settings.to_string()).unwrap();
    std::fs::write(folder.path().join("object.yaml"), merged(source("a"), state).to_string()).unwrap();
    let arguments =
        ["admin", "settings", "resource-overrides", "health", "object.yaml", "--argocd-cm-path=settings.yaml"];
    run(tool("argocd").current_dir(&folder).args(arguments))
}

fn ready(observed: i64, status: &str, reason: &str) -> Value {
    let conditions = [json!({"type": "Ready", "status": status, "reason": reason, "message": "m"})];
    json!({"observedGeneration": observed, "conditions": conditions})
}

#[rstest]
#[case(1, "True", "Reconciled", "Healthy")]
#[case(1, "False", "WaitingForArgoCD", "Progressing")]
#[case(1, "False", "NameConflict", "Degraded")]
#[case(-1, "True", "Reconciled", "Progressing")]
fn it_follows_ready(#[case] observed: i64, #[case] status: &str, #[case] reason: &str, #[case] expected: &str) {
    assert_has(health(ready(observed, status, reason)), &format!("STATUS: {expected}"));
}

fn failing() -> Value {
    json!({"total": 3, "failing": 2, "failures": [{"namespace": "cf-a", "name": "web", "message": "why"}]})
}

#[rstest]
#[case(json!({"applications": {"total": 3, "failing": 0}}), "Healthy\nMESSAGE: m")]
#[case(json!({"applications": failing()}), "Degraded\nMESSAGE: 2 of 3 Applications fail. web: why")]
#[case(json!({"argoCDError": "no such path"}), "Degraded\nMESSAGE: no such path")]
#[case(json!({"applications": failing(), "suspended": true}), "Suspended")]
fn a_ready_source_is_as_healthy_as_its_team(#[case] fields: Value, #[case] expected: &str) {
    assert_has(health(merged(ready(1, "True", "Reconciled"), fields)), &format!("STATUS: {expected}"));
}
