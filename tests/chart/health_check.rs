//! The Argo CD health check in docs/operations.md, run by Argo CD.

use rstest::rstest;

use crate::support::*;

#[rstest]
#[case(1, "True", "Reconciled", "Healthy")]
#[case(1, "False", "WaitingForArgoCD", "Progressing")]
#[case(1, "False", "NameConflict", "Degraded")]
#[case(-1, "True", "Reconciled", "Progressing")]
fn it_follows_ready(#[case] observed: i64, #[case] status: &str, #[case] reason: &str, #[case] health: &str) {
    let page = std::fs::read_to_string(root().join("docs/operations.md")).unwrap();
    let snippet = page.split("```yaml").nth(1).unwrap().split("```").next().unwrap();
    let settings = object("v1", "ConfigMap", "", "argocd-cm", json!({"data": yaml_documents(snippet)[0]}));
    let conditions = [json!({"type": "Ready", "status": status, "reason": reason, "message": "m"})];
    let state =
        json!({"metadata": {"generation": 1}, "status": {"observedGeneration": observed, "conditions": conditions}});
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("settings.yaml"), settings.to_string()).unwrap();
    std::fs::write(folder.path().join("object.yaml"), merged(source("a"), state).to_string()).unwrap();
    let arguments =
        ["admin", "settings", "resource-overrides", "health", "object.yaml", "--argocd-cm-path=settings.yaml"];
    assert_has(run(tool("argocd").current_dir(&folder).args(arguments)), &format!("STATUS: {health}"));
}
