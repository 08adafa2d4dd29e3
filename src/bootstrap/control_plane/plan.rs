//! What a KopsControlPlane's status says.

use super::api::{ControlPlaneFields, ControlPlaneInitialization, StoredControlPlane};
use crate::bootstrap::objects::{CLUSTER, CLUSTER_LABEL, Cluster, Kubeconfig, OUTPUT_KEY};
use crate::bootstrap::pause;
use crate::model::{Meta, Note, Object, Outcome, Reason, Report};

/// Cluster API sets both. Its owner reference is not always a controller's.
pub fn cluster_name(control_plane: &Meta) -> Option<&str> {
    control_plane.owner(&CLUSTER).map(|owner| owner.name.as_str()).or(control_plane.label(CLUSTER_LABEL))
}

pub fn secret_name(cluster: &str) -> String {
    format!("{cluster}-kubeconfig")
}

pub fn plan(
    control_plane: &StoredControlPlane,
    cluster: Option<&Object<Cluster>>,
    kubeconfig: Option<&Kubeconfig>,
) -> Report<ControlPlaneFields> {
    let before = control_plane.fields();
    let was_initialized = before.initialized == Some(true)
        || before.initialization.as_ref().is_some_and(|it| it.control_plane_initialized == Some(true));
    let is_paused = pause::applies(&control_plane.meta, cluster);
    let outcome = match missing(&control_plane.meta, cluster.is_some(), kubeconfig) {
        _ if is_paused && !was_initialized => Outcome::Waiting(pause::note()),
        Some(note) if was_initialized && !is_paused => Outcome::Problem(note),
        Some(note) => Outcome::Waiting(note),
        None => Outcome::Ready(Note::new(Reason::Initialized, "")),
    };
    let is_ready = matches!(outcome, Outcome::Ready(_));
    let available = ("Available", is_ready, outcome.note().clone());
    let fields = if was_initialized || is_ready { initialized(before) } else { before.clone() };
    Report { conditions: vec![available, pause::condition(is_paused)], ..Report::new(outcome, fields) }
}

fn missing(control_plane: &Meta, has_cluster: bool, kubeconfig: Option<&Kubeconfig>) -> Option<Note> {
    let Some(cluster) = cluster_name(control_plane) else {
        let message = "no Cluster owns this yet: name it in a Cluster's spec.controlPlaneRef";
        return Some(Note::new(Reason::WaitingForCluster, message));
    };
    if !has_cluster {
        return Some(Note::new(Reason::WaitingForCluster, format!("the Cluster {cluster:?} does not exist")));
    }
    let lacks = match kubeconfig {
        None => format!("does not exist, or lacks the label {CLUSTER_LABEL}, without which Cluster API cannot see it"),
        Some(Kubeconfig { has_value: false }) => format!("has nothing under the key {OUTPUT_KEY:?}"),
        Some(_) => return None,
    };
    Some(Note::new(Reason::WaitingForKubeconfig, format!("the Secret {:?} {lacks}", secret_name(cluster))))
}

fn initialized(before: &ControlPlaneFields) -> ControlPlaneFields {
    ControlPlaneFields {
        initialized: Some(true),
        ready: Some(true),
        external_managed_control_plane: Some(true),
        initialization: Some(ControlPlaneInitialization { control_plane_initialized: Some(true) }),
        system_endpoints: before.system_endpoints.clone(),
    }
}

pub fn pruned(crd: &str) -> Note {
    let message = format!(
        "the installed CRD {crd} is kOps' own, which drops most of this status, so Cluster API will not drain nodes: \
         install the chart's, with helm upgrade --take-ownership, and under Helm 4 --force-conflicts"
    );
    Note::new(Reason::StatusPruned, message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bootstrap::objects::CLUSTER_API_PREFIX;
    use rstest::rstest;
    use serde_json::{Value, json};

    const SECRET: Option<&Kubeconfig> = Some(&Kubeconfig { has_value: true });

    fn owned() -> Value {
        json!({"ownerReferences": [{"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster", "name": "c"}]})
    }

    /// `paused` is that of the Cluster, if there is one.
    fn planned(
        metadata: Value,
        status: Value,
        paused: Option<bool>,
        secret: Option<&Kubeconfig>,
    ) -> Report<ControlPlaneFields> {
        let json = json!({"metadata": metadata, "spec": {}, "status": status}).to_string();
        let cluster = paused.map(|paused| Object::from_json(json!({"metadata": {}, "spec": {"paused": paused}})));
        plan(&Object::decode_keeping(&json, CLUSTER_API_PREFIX).unwrap(), cluster.as_ref(), secret)
    }

    #[rstest]
    #[case(json!({}), None, SECRET, Reason::WaitingForCluster, "controlPlaneRef")]
    #[case(owned(), None, SECRET, Reason::WaitingForCluster, "Cluster \"c\"")]
    #[case(json!({"labels": {CLUSTER_LABEL: "c"}}), Some(false), None, Reason::WaitingForKubeconfig, "\"c-kubeconfig\"")]
    #[case(owned(), Some(false), Some(&Kubeconfig { has_value: false }), Reason::WaitingForKubeconfig, "\"value\"")]
    #[case(owned(), Some(true), SECRET, Reason::Paused, "paused")]
    #[case(json!({"annotations": {"cluster.x-k8s.io/paused": ""}}), Some(false), SECRET, Reason::Paused, "paused")]
    fn it_names_what_it_waits_for_and_sets_nothing(
        #[case] metadata: Value,
        #[case] paused: Option<bool>,
        #[case] secret: Option<&Kubeconfig>,
        #[case] reason: Reason,
        #[case] named: &str,
    ) {
        let report = planned(metadata, json!({}), paused, secret);
        assert!(
            matches!(&report.outcome, Outcome::Waiting(it) if it.reason == reason && it.message.contains(named)),
            "{report:?}"
        );
        assert_eq!(report.fields, ControlPlaneFields::default());
    }

    #[rstest]
    #[case::first(json!({}), Some(false), SECRET, true)]
    #[case::paused_later(json!({"initialized": true}), Some(true), SECRET, true)]
    #[case::secret_gone(json!({"initialized": true}), Some(false), None, false)]
    #[case::by_kops(json!({"initialization": {"controlPlaneInitialized": true}}), None, None, false)]
    fn initialized_is_one_way_and_later_trouble_is_in_the_conditions(
        #[case] mut status: Value,
        #[case] paused: Option<bool>,
        #[case] secret: Option<&Kubeconfig>,
        #[case] is_available: bool,
    ) {
        let endpoints = json!([{"type": "kube-apiserver", "endpoint": "192.0.2.1", "scope": "internal"}]);
        status["systemEndpoints"] = endpoints.clone();
        let report = planned(owned(), status, paused, secret);
        let expected = json!({
            "initialized": true, "ready": true, "externalManagedControlPlane": true,
            "initialization": {"controlPlaneInitialized": true}, "systemEndpoints": endpoints,
        });
        assert_eq!(json!(report.fields), expected);
        assert_eq!(report.outcome == Outcome::Ready(Note::new(Reason::Initialized, "")), is_available);
        let conditions: Vec<_> = report.conditions.iter().map(|(kind, on, _)| (*kind, *on)).collect();
        assert_eq!(conditions, [("Available", is_available), ("Paused", paused == Some(true))]);
    }
}
