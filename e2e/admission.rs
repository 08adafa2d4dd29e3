//! The webhook behind a real Service.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::case::*;
use crate::support::helm::*;
use crate::support::*;

fn strict() -> Value {
    let drain = &yaml_documents(&run(tool("helm").args(["show", "values", CHART])))[0]["webhook"]["drainSeconds"];
    json!({"operator": {"replicas": 2}, "webhook": {"failurePolicy": "Fail", "drainSeconds": drain}})
}

fn assert_refuses_a_mistake(case: &Case) {
    let refusal = attempt(&mut case.host.kubectl(&["apply", "--filename", "examples/refused"])).unwrap_err();
    assert_has(refusal, &format!("use {}", role("Reader")));
}

#[test]
fn a_first_install_needs_no_second_try() {
    let case = Case::begin();
    case.uninstall();
    run(&mut case.host.kubectl(&["delete", "crds", "--selector=app.kubernetes.io/instance=gitops-runtime"]));
    case.helm(strict(), &["--wait"]).unwrap();
    run(&mut case.host.kubectl(&["apply", "--filename", "examples"]));
    assert_refuses_a_mistake(&case);
    case.host.reaches(&path_of(&example("vendor")), "True Reconciled");
}

#[test]
fn admission_works_in_debug_mode() {
    let case = Case::begin();
    let notes = case.helm(merged(example_values("debug"), strict()), &[]).unwrap();
    assert_has(notes, "--target deployment/gitops-runtime/container/operator --target-namespace gitops-runtime");
    assert_eq!(case.ready_pods().len(), 1);
    assert_refuses_a_mistake(&case);
}

#[test]
fn no_request_fails_through_a_renewal_a_rollout_or_a_gate_change() {
    let case = Case::begin();
    let values = merged(strict(), json!({"webhook": {"certificate": {"lifetime": "40s"}}}));
    case.uninstall();
    case.deploy(values.clone());
    let (done, host) = (Arc::new(AtomicBool::new(false)), case.host.clone());
    let running = Arc::downgrade(&done);
    let requests = std::thread::spawn(move || {
        let mut replies = Vec::new();
        while running.upgrade().is_some_and(|done| !done.load(SeqCst)) {
            replies.extend([mapping("steady"), source("steady")].map(|object| host.dry_create(&object)));
            std::thread::sleep(std::time::Duration::from_millis(40));
        }
        replies
    });
    let served = || case.host.get(WEBHOOK_SECRET)["data"]["tls.crt"].clone();
    let first = served();
    case.deploy(merged(values.clone(), only(&["IdentityMappings"])));
    case.deploy(values);
    until("a renewal", || served() != first);
    done.store(true, SeqCst);
    let replies = requests.join().unwrap();
    let (gate_off, failed): (Vec<_>, Vec<_>) =
        replies.iter().filter(|reply| !reply.is_ok()).partition(|reply| reply.text.contains("GitSources is off"));
    assert!(replies.len() > 100 && !gate_off.is_empty() && failed.is_empty(), "of {}: {failed:?}", replies.len());
    case.uninstall();
}
