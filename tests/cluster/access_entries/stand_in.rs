//! Runs the stand-in for ACK against a real API server, with ACK's CRD.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::ack::Ack;
use crate::support::*;

pub const ALL_ENTRIES: &str = "/apis/eks.services.k8s.aws/v1alpha1/accessentries";
pub const ENTRIES: &str = "/apis/eks.services.k8s.aws/v1alpha1/namespaces/kube-system/accessentries";

pub fn install_crd(cluster: &Cluster) {
    let stand_in = stand_in_crd("eks.services.k8s.aws/v1alpha1", "AccessEntry", "Namespaced", true);
    cluster.install_crd("ack-eks-controller/eks.services.k8s.aws_accessentries.yaml", stand_in);
    cluster.await_crds();
}

pub struct StandIn {
    ack: Arc<Mutex<Ack>>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl StandIn {
    /// `after_each_pass` sees AWS after every change to it.
    pub fn start(kube: &Kube, mut after_each_pass: impl FnMut(&Ack) + Send + 'static) -> Self {
        let ack = Arc::new(Mutex::new(Ack::with_delay(SignedDuration::from_millis(300))));
        let stop = Arc::new(AtomicBool::new(false));
        let (kube, shared, stopped) = (kube.clone(), ack.clone(), stop.clone());
        let thread = std::thread::spawn(move || {
            while !stopped.load(Ordering::Relaxed) {
                for object in kube.list(ALL_ENTRIES) {
                    let mut ack = shared.lock().unwrap();
                    if ack.is_due(&object, Timestamp::now()) {
                        write_back(&kube, &object, &ack.reconcile(&object, Timestamp::now()));
                        after_each_pass(&ack);
                    }
                }
                std::thread::sleep(Duration::from_millis(60));
            }
        });
        Self { ack, stop, thread: Some(thread) }
    }

    pub fn ack(&self) -> MutexGuard<'_, Ack> {
        self.ack.lock().unwrap()
    }

    /// The groups of the role's entry in AWS, with `system:masters` for the admin policy.
    pub fn rights(&self, name: &str) -> Option<String> {
        self.ack().aws.get(&role(name)).map(|entry| entry.rights().join(","))
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        let ended = self.thread.take().unwrap().join();
        assert!(ended.is_ok() || std::thread::panicking(), "the stand-in for ACK failed");
    }
}

/// Merge patches of only what differs, as ACK sends them. The object may have gone meanwhile.
fn write_back(kube: &Kube, before: &Value, after: &Value) {
    let path = path_of(before);
    let send = |path: &str, patch: Value| {
        let reply = kube.request("PATCH", &format!("{path}?fieldManager=ack"), &patch);
        assert!(reply.is_ok() || [404, 422].contains(&reply.code), "{reply:?}");
    };
    let mut patch = json!({});
    for (part, field) in
        [("metadata", "finalizers"), ("spec", "type"), ("spec", "username"), ("spec", "kubernetesGroups")]
    {
        if before[part][field] != after[part][field] {
            patch[part][field] = after[part][field].clone();
        }
    }
    if patch != json!({}) {
        send(&path, patch);
    }
    if before["status"] != after["status"] {
        send(&format!("{path}/status"), json!({"status": after["status"]}));
    }
}
