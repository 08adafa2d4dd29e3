//! Each rule of the planner, from one config that is served as it stands.

use rstest::rstest;

use super::*;
use crate::bootstrap::objects::CLUSTER_API_PREFIX;

const ENV: &str = "ClusterName: c.example\nInstanceGroupName: nodes\nInstanceGroupRole: Node\n";

fn script(env: &str) -> Script {
    Script::new(format!("#!/bin/sh\ncat > conf/kube_env.yaml <<\n{env}\n__EOF_KUBE_ENV\n").into_bytes())
}

struct Given {
    config: Value,
    is_pool: bool,
    owner: Option<Value>,
    cluster: Option<Value>,
    source: Option<Option<Script>>,
    /// The Secret's metadata, and its script.
    secret: Option<(Value, Script)>,
}

impl Given {
    fn new() -> Self {
        Self {
            config: json!({"metadata": {"name": "m", "uid": "config"}, "spec": {}}),
            is_pool: false,
            owner: Some(json!({"metadata": {}, "spec": {"clusterName": "c"}})),
            cluster: Some(json!({"metadata": {"name": "c"}, "status": {"infrastructureReady": true}})),
            source: Some(Some(script(ENV))),
            secret: None,
        }
    }

    /// With a Secret that holds an older script.
    fn with_secret(owner_uid: &str, format: Option<&str>) -> Self {
        let owner = json!({"apiVersion": CONFIG.api_version(), "kind": CONFIG.kind, "name": "m", "uid": owner_uid});
        let labels = format.map(|format| json!({OUTPUT_LABEL: format}));
        let older = script(&format!("{ENV}NodeupConfigHash: older"));
        Self { secret: Some((json!({"ownerReferences": [owner], "labels": labels}), older)), ..Self::new() }
    }

    fn pause(&mut self) {
        self.config["metadata"]["annotations"] = json!({"cluster.x-k8s.io/paused": ""});
    }

    fn plan(&self) -> Plan {
        let owner = self.owner.clone().map(|json| Rc::new(Object::from_json(json)));
        let secret = self.secret.as_ref().map(|(meta, _)| Meta::of(&json!({"metadata": meta}).to_string()).unwrap());
        let observed = Observed {
            machine: owner.clone().filter(|_| !self.is_pool),
            pool: owner.filter(|_| self.is_pool),
            cluster: self.cluster.clone().map(|json| Rc::new(Object::from_json(json))),
            script: self.source.as_ref().map(Option::as_ref),
            secret: secret.as_ref(),
            served: self.secret.as_ref().map(|(_, script)| &script.summary),
        };
        observed.plan(&Object::decode_keeping(&self.config.to_string(), CLUSTER_API_PREFIX).unwrap())
    }
}

impl Plan {
    fn writes_script(&self) -> bool {
        self.write.as_ref().is_some_and(|secret| secret.get("data").is_some())
    }

    fn freshness(&self) -> Reason {
        self.report.conditions.iter().find(|(kind, ..)| *kind == "UpToDate").unwrap().2.reason
    }
}

#[test]
fn a_new_secret_keeps_the_contract_and_ready_has_no_message() {
    let plan = Given::new().plan();
    assert_eq!(plan.report.outcome, Outcome::Ready(Note::new(Reason::DataSecretCreated, "")));
    assert_eq!(plan.freshness(), Reason::SourceUnchanged);
    let secret = plan.write.unwrap();
    assert_eq!(secret["metadata"]["labels"], json!({OUTPUT_LABEL: "1", CLUSTER_LABEL: "c"}));
    assert_eq!(secret["metadata"]["ownerReferences"][0]["uid"], "config");
    assert_eq!(
        (&secret["type"], &secret["data"]["value"]),
        (&json!("cluster.x-k8s.io/secret"), &json!(script(ENV).bytes))
    );
}

fn source_is(given: &mut Given, from: &str, to: &str) {
    given.source = Some(Some(script(&ENV.replace(from, to))));
}

#[rstest]
#[case(|it: &mut Given| it.owner = None, Reason::WaitingForOwner)]
#[case(|it: &mut Given| it.cluster = None, Reason::WaitingForCluster)]
#[case(|it: &mut Given| it.cluster = Some(json!({"metadata": {}})), Reason::WaitingForInfrastructure)]
#[case(|it: &mut Given| it.source = None, Reason::WaitingForUserData)]
#[case(|it: &mut Given| it.source = Some(None), Reason::WaitingForUserData)]
#[case(Given::pause, Reason::Paused)]
#[case(|it: &mut Given| it.cluster.as_mut().unwrap()["spec"] = json!({"paused": true}), Reason::Paused)]
#[case(|it: &mut Given| source_is(it, "InstanceGroupRole", "Other"), Reason::NotNodeupScript)]
#[case(|it: &mut Given| source_is(it, "Role: Node", "Role: ControlPlane"), Reason::NotAWorker)]
#[case(|it: &mut Given| it.config["spec"]["expectedClusterName"] = "other".into(), Reason::ClusterMismatch)]
#[case(|it: &mut Given| it.config["spec"]["expectedInstanceGroup"] = "other".into(), Reason::InstanceGroupMismatch)]
#[case(|it: &mut Given| it.config["spec"]["maxSizeBytes"] = 10.into(), Reason::UserDataTooLarge)]
#[case(|it: &mut Given| it.config["spec"]["userDataFrom"] = json!({}), Reason::InvalidSpec)]
#[case(|it: &mut Given| *it = Given::with_secret("another", None), Reason::SecretConflict)]
#[case(|it: &mut Given| *it = Given::with_secret("config", Some("2")), Reason::SecretConflict)]
fn nothing_is_written_while_something_is_missing_or_wrong(#[case] change: fn(&mut Given), #[case] reason: Reason) {
    let mut given = Given::new();
    change(&mut given);
    let plan = given.plan();
    assert_eq!((plan.report.outcome.note().reason, plan.write), (reason, None));
    assert_eq!(plan.report.fields, ConfigFields::default());
}

#[test]
fn a_script_with_no_cluster_name_is_served_unless_one_is_expected() {
    let mut given = Given::new();
    source_is(&mut given, "ClusterName: ", "ConfigBase: s3://state/");
    let plan = given.plan();
    assert!(plan.writes_script() && plan.report.fields.cluster_name.is_none());
    given.config["spec"]["expectedClusterName"] = "c.example".into();
    assert!(given.plan().report.outcome.note().message.contains("does not name its cluster"));
}

#[rstest]
#[case::machine(false, false, false)]
#[case::pool(true, false, true)]
#[case::paused_pool(true, true, false)]
fn only_a_pool_follows_a_changed_source(#[case] is_pool: bool, #[case] is_paused: bool, #[case] follows: bool) {
    let mut given = Given { is_pool, ..Given::with_secret("config", Some("1")) };
    if is_paused {
        given.pause();
    }
    let plan = given.plan();
    assert_eq!((plan.write.is_some(), plan.report.fields.ready), (follows, Some(true)));
    assert_eq!(plan.freshness(), if follows { Reason::SourceUnchanged } else { Reason::SourceChanged });
}

#[test]
fn a_pool_keeps_its_last_good_script_and_warns_of_the_refused_one() {
    let mut given = Given { is_pool: true, ..Given::with_secret("config", Some("1")) };
    source_is(&mut given, "Role: Node", "Role: ControlPlane");
    let plan = given.plan();
    assert_eq!((plan.write, plan.report.fields.nodeup_config_hash), (None, Some("older".into())));
    assert_eq!(plan.report.warnings[0].reason, Reason::NotAWorker);
}

#[test]
fn a_secret_from_kops_own_controller_is_marked_and_keeps_its_script() {
    let plan = Given::with_secret("config", None).plan();
    assert!(!plan.writes_script());
    assert_eq!(plan.write.unwrap()["metadata"]["labels"][OUTPUT_LABEL], "1");
}

#[rstest]
fn a_secret_of_an_earlier_config_is_served_only_if_the_owner_has_read_it(
    #[values(false, true)] is_pool: bool,
    #[values(false, true)] was_read: bool,
) {
    let mut given = Given { is_pool, source: None, ..Given::with_secret("before the move", Some("1")) };
    let read = json!({"bootstrap": {"dataSecretName": was_read.then_some("m")}, "clusterName": "c"});
    given.owner.as_mut().unwrap()["spec"] =
        if is_pool { json!({"clusterName": "c", "template": {"spec": read}}) } else { read };
    let plan = given.plan();
    assert_eq!(plan.report.fields.ready.is_some(), was_read);
    assert_eq!(
        plan.write.map(|secret| secret["metadata"]["ownerReferences"][0]["uid"].clone()),
        was_read.then(|| "config".into())
    );
}
