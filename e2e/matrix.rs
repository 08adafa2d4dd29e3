//! All 32 combinations of five settings, judged by their effects.

use rstest::rstest;

use crate::case::*;
use crate::support::*;

#[rstest]
fn combination(
    #[values(false, true)] milo: bool,
    #[values("", "milo-system")] lease_namespace: &str,
    #[values("", "system-cluster-critical")] priority: &str,
    #[values("text", "json")] logs: &str,
    // A debug case ends by turning debug off, so the case after it finds its values deployed.
    #[values(true, false)] debug: bool,
) {
    let case = Case::begin();
    let deploy = |debug| {
        let values = json!({
            "operator": {"debug": debug, "logFormat": logs, "priorityClassName": priority},
            "leaderElection": {"namespace": lease_namespace},
        });
        let pod = case.deploy(merged(values, if milo { with_milo() } else { json!({}) })).remove(0);
        assert_eq!(pod["spec"]["priority"], if priority.is_empty() { 0 } else { 2_000_000_000 });
        pod
    };
    let assert_log_format = |pod: &Value| {
        let log = case.log(pod);
        assert!(
            !log.is_empty() && log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok() == (logs == "json")),
            "{log}"
        );
    };
    let mut pod = deploy(debug);
    let (right, wrong) = if milo { (&case.milo, &case.host) } else { (&case.host, &case.milo) };
    let name = fresh_name();
    // The host keeps its CRD while Compliance is on Milo, and refuses Vendors until it is back.
    let refused = |server: &Kube| server.dry_create(&vendor(&name)).text.contains("runs against Milo");
    becomes(|| refused(&case.host), milo);
    // Milo has no such policy. It stores the Vendor, and nothing may act on it there.
    let misplaced = wrong.try_create(&vendor(&name));
    assert_eq!(misplaced.code, if milo { 403 } else { 201 }, "{misplaced:?}");
    let (vendor, mapping) = (right.create(vendor(&name)), case.host.create(mapping(&name)));
    let subprocessor = at(SUBPROCESSORS, &name);

    if debug {
        // Nothing happening cannot be waited for. A working pod would have acted in milliseconds.
        std::thread::sleep(std::time::Duration::from_secs(1));
        assert_has(case.log(&pod), "debug mode");
        assert_log_format(&pod);
        assert_eq!(case.leases_of(&pod), [""; 0]);
        assert!(!right.exists(&subprocessor) && !has_role(&case.host.map_roles(), &name));
        pod = deploy(false);
    }
    right.reaches(&vendor, "True Reconciled");
    case.host.reaches(&mapping, "True Mapped");
    assert!(right.exists(&subprocessor) && !wrong.exists(&subprocessor));
    assert!(has_role(&case.host.map_roles(), &name) && case.host.map_roles().starts_with(NODE_ENTRY));
    let chosen = |default| if lease_namespace.is_empty() { default } else { lease_namespace };
    let leases = match milo {
        true => {
            vec!["host gitops-runtime/gitops-runtime".into(), format!("milo {}/{MILO_LEASE}", chosen(FROM_CONTEXT))]
        }
        false => vec![format!("host {}/gitops-runtime", chosen("gitops-runtime"))],
    };
    assert_eq!(case.leases_of(&pod), leases);
    assert_log_format(&pod);
    case.ready_pods();
    if misplaced.is_ok() {
        assert_eq!(readiness(&wrong.get(&vendor)), "not observed");
        wrong.delete(&vendor);
    }
    right.delete(&vendor);
    case.host.delete(&mapping);
}
