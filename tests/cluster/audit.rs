//! The audit trail of access: the log, Events and the gauge.

use crate::support::*;

const GATE: &str = "IdentityMappings";
const US: &str = "gitops-runtime";
const VIEWER: &str = r#"{"username":"u","groups":["viewers"]}"#;
const ADMIN: &str = r#"{"username":"u","groups":["system:masters"]}"#;

fn installed_with_json_logs() -> Cluster {
    let cluster = Cluster::start();
    cluster.create(aws_auth(json!({"mapRoles": NODE_ENTRY})));
    cluster.install(merged(only(&[GATE]), json!({"operator": {"logFormat": "json"}})));
    cluster
}

fn viewer(name: &str) -> Value {
    with_spec(mapping(name), json!({"username": "u", "groups": ["viewers"]}))
}

fn trail(operator: &Operator) -> Vec<[String; 6]> {
    let log = operator.log();
    let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let lines = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    let changes = lines.filter(|line| line["message"] == "access changed" && line["level"] == "INFO");
    changes
        .map(|line| ["change", "arn", "mapping", "before", "after", "manager"].map(|name| text(&line[name])))
        .collect()
}

fn identities(owner: &str, admin: bool) -> String {
    format!("identities{{owner=\"{owner}\",admin=\"{admin}\"}}")
}

/// Runs the filter that docs/tasks/run-an-access-review.md gives, and returns its rows without their times.
fn who_became_admin(cluster: &Cluster, operator: &Operator) -> Vec<String> {
    let page = manual::block_with("docs/tasks/run-an-access-review.md", "sh", "was_admin");
    let filter = page.split_once("jq --raw-output '").unwrap().1.split_once('\'').unwrap().0;
    let log = cluster.file("audit-trail.json");
    std::fs::write(&log, operator.log()).unwrap();
    let rows = run(tool("jq").args(["--raw-output", filter]).arg(log));
    rows.lines().map(|row| row.split_once("Z\t").unwrap().1.into()).collect()
}

#[test]
fn each_change_of_ours_is_a_line_and_an_event_and_a_restart_reports_nothing() {
    let cluster = installed_with_json_logs();
    let operator = cluster.launch().start();
    let dev = cluster.create(viewer("dev"));
    cluster.reaches(&dev, "True Mapped");
    cluster.patch(&dev, json!({"spec": {"groups": ["system:masters"]}}));
    operator.metric_becomes(&identities("mapping", true), 1.0);
    cluster.delete(&dev);
    let arn = role("dev");
    let expected = [
        ["Grant", &arn, "dev", "", VIEWER, US],
        ["Update", &arn, "dev", VIEWER, ADMIN, US],
        ["Revoke", &arn, "dev", ADMIN, "", US],
    ];
    becomes(|| trail(&operator), expected);
    for reason in ["Granted", "Updated", "Revoked"] {
        becomes(|| cluster.events(reason).len(), 1);
        let event = cluster.events(reason).remove(0);
        assert_eq!((&event["type"], &event["involvedObject"]["name"]), (&json!("Normal"), &json!("aws-auth")));
        assert_has(text(&event["message"]), &arn);
    }
    assert_eq!(who_became_admin(&cluster, &operator), [format!("{arn}\tdev\t{US}")]);

    cluster.reaches(&cluster.create(viewer("stays")), "True Mapped");
    let operator = cluster.assert_quiet_restart(operator, GATE);
    operator.metric_becomes(&identities("mapping", false), 1.0);
    assert_eq!(trail(&operator), [[""; 6]; 0]);
}

#[test]
fn a_change_is_reported_only_once_it_is_written_and_also_if_the_reply_is_lost() {
    let cluster = installed_with_json_logs();
    let proxy = Proxy::to(&cluster);
    let on_write = |fault: fn() -> Fault| {
        proxy.set(move |line| if line.starts_with(&format!("PUT {AWS_AUTH}")) { fault() } else { Fault::Pass });
    };
    on_write(|| Fault::Status(403));
    let operator = cluster.launch().through(&proxy).start();
    let dev = cluster.create(viewer("dev"));
    cluster.reaches(&dev, "False RequestRefused");
    assert!(trail(&operator).is_empty() && cluster.events("Granted").is_empty());

    on_write(|| Fault::LoseReply);
    cluster.reaches(&dev, "True Mapped");
    assert_eq!(trail(&operator), [["Grant", &role("dev"), "dev", "", VIEWER, US]]);
    becomes(|| cluster.events("Granted").len(), 1);
}

#[test]
fn others_changes_name_their_field_manager_and_a_foreign_admin_is_a_warning() {
    let cluster = installed_with_json_logs();
    let operator = cluster.launch().start();
    operator.metric_becomes(&identities("foreign", false), 1.0);
    assert_eq!(operator.metric(&identities("foreign", true)), Some(0.0));
    let arn = role("guest");
    let write = |manager: &str, key: &str, text: String| {
        cluster.patch(&format!("{AWS_AUTH}?fieldManager={manager}"), json!({"data": {key: text}}));
    };
    let with_guest = |group: &str| format!("{NODE_ENTRY}- {{rolearn: '{arn}', username: u, groups: [{group}]}}\n");

    write("terraform", "mapRoles", with_guest("viewers"));
    becomes(|| trail(&operator).len(), 1);
    write("kubectl-edit", "mapRoles", with_guest("system:masters"));
    let warning = cluster.warning("ForeignAdmin");
    assert!(warning.contains(&arn) && warning.contains("kubectl-edit"), "{warning}");
    operator.metric_becomes(&identities("foreign", true), 1.0);
    write("eksctl", "mapRoles", NODE_ENTRY.into());
    becomes(|| trail(&operator).len(), 3);
    write("script", "mapAccounts", "- 012345670123".into());
    let expected = [
        ["Grant", &arn, "", "", VIEWER, "terraform"],
        ["Update", &arn, "", VIEWER, ADMIN, "kubectl-edit"],
        ["Revoke", &arn, "", ADMIN, "", "eksctl"],
        ["Update", "mapAccounts", "", "\"\"", "\"- 012345670123\"", "script"],
    ];
    becomes(|| trail(&operator), expected);
    assert_eq!(who_became_admin(&cluster, &operator), [format!("{arn}\t\tkubectl-edit")]);
    assert_eq!(cluster.events("ForeignAdmin").len(), 1);
}
