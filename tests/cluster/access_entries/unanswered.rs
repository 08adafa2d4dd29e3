//! The audit trail of AccessEntries, when a write fails or its reply is late or lost.

use std::time::Duration;

use rstest::rstest;

use super::stand_in::{StandIn, install_crd};
use super::{ADMIN, entry_of, in_group, marks_of, trail, values};
use crate::support::*;

/// Time for ACK to sync the object, and for the operator to see that.
const LATE: Duration = Duration::from_secs(3);

fn with_ack() -> (Cluster, StandIn) {
    let cluster = Cluster::start();
    install_crd(&cluster);
    let aws = StandIn::start(&cluster, |_| ());
    cluster.install(merged(values("both"), json!({"operator": {"logFormat": "json"}})));
    (cluster, aws)
}

fn on_writes(proxy: &Proxy, mut fault: impl FnMut() -> Fault + Send + 'static) {
    let is_a_write = |line: &str| !line.starts_with("GET") && line.contains("/accessentries/");
    proxy.set(move |line| if is_a_write(line) { fault() } else { Fault::Pass });
}

fn reported(operator: &Operator, name: &str) -> String {
    let lines = trail(operator, name);
    lines.iter().filter_map(|line| line.strip_suffix(" access-entry")).collect::<Vec<_>>().join(" ")
}

/// The operator notes in the object's marks that it was synced, which may be after the mapping says so.
fn await_established(cluster: &Cluster, name: &str) {
    becomes(|| marks_of(&entry_of(cluster, name))["established"].clone(), json!(true));
}

#[test]
fn a_write_is_reported_once_it_is_made_and_also_if_its_reply_is_lost() {
    let (cluster, aws) = with_ack();
    let proxy = Proxy::to(&cluster);
    on_writes(&proxy, || Fault::Status(500));
    let operator = cluster.launch().through(&proxy).start();
    let dev = cluster.create(in_group("dev", "dev"));
    let kept = cluster.create(annotated(mapping("kept"), "gitops-runtime.io/on-delete", "keep"));
    cluster.reaches(&dev, "False RequestFailed");
    assert_eq!(reported(&operator, "dev"), "");

    on_writes(&proxy, || Fault::LoseReply);
    [&dev, &kept].into_iter().for_each(|path| drop(cluster.reaches(path, "True Mapped")));
    // Before that, a new admin's object would be replaced instead of edited.
    await_established(&cluster, "dev");
    cluster.patch(&dev, json!({"spec": {"groups": [ADMIN]}}));
    becomes(|| aws.rights("dev"), Some(ADMIN.to_owned()));
    [&dev, &kept].into_iter().for_each(|path| cluster.delete(path));
    becomes(|| aws.rights("dev"), None);
    becomes(|| ["dev", "kept"].map(|name| reported(&operator, name)), ["Copy Update Remove Revoke", "Copy Release"]);
    assert!(proxy.has_caused(Fault::LoseReply));
}

#[rstest]
#[case::and_is_then_lost(vec![Fault::LoseReplyAfter(LATE)])]
#[case::after_a_try_that_failed(vec![Fault::Status(500), Fault::DelayReply(LATE)])]
fn a_write_is_reported_once_if_its_reply_comes_after_the_watch_has_shown_it(#[case] faults: Vec<Fault>) {
    let (cluster, aws) = with_ack();
    let proxy = Proxy::to(&cluster);
    let mut left = faults.clone().into_iter();
    on_writes(&proxy, move || left.next().unwrap_or(Fault::Pass));
    let operator = cluster.launch().through(&proxy).start();
    let dev = cluster.create(in_group("dev", "dev"));
    cluster.reaches(&dev, "True Mapped");
    await_established(&cluster, "dev");
    cluster.delete(&dev);
    becomes(|| aws.rights("dev"), None);
    until("the revocation's line", || reported(&operator, "dev").ends_with("Revoke"));
    assert_eq!(reported(&operator, "dev"), "Copy Remove Revoke");
    assert!(faults.into_iter().all(|fault| proxy.has_caused(fault)));
}

#[test]
fn the_removal_of_a_strangers_policy_is_not_reported_while_it_fails() {
    let (cluster, _aws) = with_ack();
    let proxy = Proxy::to(&cluster);
    let operator = cluster.launch().through(&proxy).start();
    let dev = cluster.create(in_group("dev", "dev"));
    cluster.reaches(&dev, "True Mapped");
    await_established(&cluster, "dev");
    let our_updates = || operator.log().lines().filter(|line| line.contains(r#""change":"Update""#)).count();

    on_writes(&proxy, || Fault::Status(500));
    let entry = path_of(&entry_of(&cluster, "dev"));
    let policy = json!({"policyARN": "x/AmazonEKSEditPolicy", "accessScope": {"type": "cluster"}});
    cluster.patch(&entry, json!({"spec": {"accessPolicies": [policy]}}));
    cluster.reaches(&dev, "False RequestFailed");
    assert_eq!(our_updates(), 0);

    on_writes(&proxy, || Fault::LoseReply);
    cluster.field_becomes(&entry, "/spec/accessPolicies", json!([]));
    becomes(our_updates, 1);
}
