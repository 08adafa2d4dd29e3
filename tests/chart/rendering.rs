//! `helm template`, read back by the real parser.

use std::collections::BTreeSet;

use clap::CommandFactory;
use gitops_operator::cli::{Cli, with_variables};
use gitops_operator::gates::enabled;
use rstest::rstest;

use crate::support::helm::*;
use crate::support::*;

fn deployment(values: Value) -> Value {
    of_kind(&render(values), "Deployment")[0].clone()
}

fn parse(arguments: Vec<String>, variables: &[(String, String)]) -> Cli {
    let variable = |name: &str| variables.iter().find(|v| v.0 == name).map(|v| v.1.clone());
    Cli::from_arguments(&with_variables(arguments, variable)).unwrap()
}

const ODD_NAME: &str = "a $(HOME) $$ \"b\" \\ #: {{SessionName}} <é>\n";

/// Moves every flag off its default.
fn everything() -> Value {
    json!({
        "fullnameOverride": "other",
        "operator": {"debug": true, "logFormat": "JSON", "logLevel": "warn,gitops_operator=debug"},
        "featureGates": {"GitSources": false, "KopsBootstrap": true},
        "leaderElection": {"enabled": false, "namespace": "leases", "id": "id", "leaseDuration": "1m30s", "renewDeadline": "1m", "retryPeriod": "500ms"},
        "milo": {"kubeconfigSecret": {"name": "milo", "key": "config"}},
        "health": {"port": 1}, "metrics": {"enabled": true, "port": 2},
        "webhook": {"port": 3, "certificate": {"existingSecret": "tls", "lifetime": "24h"}},
        "gitSources": {"argocdNamespace": "argocd", "allowApplicationSets": true, "localClusters": ["a", "b"], "protectedNamespaces": ["a", "b"]},
        "identity": {
            "adoptExisting": true, "dryRun": true, "mappings": [{"arn": role("a"), "username": ODD_NAME}],
            "allow": {"accounts": ["1*"], "groups": [], "usernames": [ODD_NAME]},
            "revocationGuard": {"enabled": false, "max": 0, "window": "1h", "settle": "1m", "confirm": "abc"},
            "backend": "both", "accessEntries": {"clusterName": "prod", "namespace": "ack"},
        },
        "kops": {"namespaces": ["a", "b"], "controlPlane": false},
    })
}

fn monitored() -> Value {
    let on = json!({"enabled": true});
    json!({"metrics": {"enabled": true, "serviceMonitor": on, "alerts": on, "dashboard": on}, "networkPolicy": on})
}

#[test]
fn the_rendered_arguments_parse_to_what_the_values_say() {
    let gates = |cli: &Cli| enabled(&cli.feature_gates).iter().map(|controller| controller.gate).collect::<Vec<_>>();
    let default = parse(arguments(&deployment(json!({}))), &[]);
    assert_eq!(GATES.map(|gate| gates(&default).contains(&gate)), [true, true, true, false]);
    assert_eq!(gates(&default), gates(&parse(Vec::new(), &[])));
    assert!(
        !default.debug
            && default.leader_elect
            && default.milo_kubeconfig.is_none()
            && default.metrics_bind_address.is_none()
    );

    let cli = parse(arguments(&deployment(everything())), &[]);
    assert_eq!(gates(&cli)[..3], ["IdentityMappings", "Compliance", "KopsBootstrap"]);
    assert!(cli.debug && !cli.leader_elect);
    assert_eq!(deployment(everything())["spec"]["strategy"], json!({"type": "Recreate"}));
    assert_eq!(cli.leader_elect_lease_duration.as_secs(), 90);
    assert_eq!(cli.milo_kubeconfig, Some("/var/run/secrets/gitops-runtime/milo/config".into()));
    assert_has(format!("{:?}", cli.controllers), &format!("{ODD_NAME:?}").replace("\\n", "\\u000a"));
}

#[test]
fn every_flag_that_a_pod_can_use_has_a_value_that_moves_it() {
    let [default, moved] = [json!({}), everything()].map(|values| arguments(&deployment(values)));
    for flag in Cli::command().get_arguments().filter_map(|flag| flag.get_long()).filter(|flag| *flag != "kubeconfig") {
        let find = |arguments: &[String]| arguments.iter().find(|a| a.starts_with(&format!("--{flag}="))).cloned();
        let (default, moved) = (find(&default), find(&moved));
        assert!(default.is_some() && moved.is_some() && default != moved, "no value sets --{flag}");
    }
}

#[test]
fn the_debug_pods_variables_give_every_setting_but_debug() {
    let deployment = deployment(everything());
    let pod = Cli { debug: false, ..parse(arguments(&deployment), &[]) };
    assert_eq!(format!("{:?}", parse(Vec::new(), &variables(&deployment))), format!("{pod:?}"));
}

#[test]
fn debug_mode_changes_only_replicas_liveness_and_settings() {
    let values = |debug| merged(example_values("milo"), json!({"operator": {"debug": debug, "replicas": 3}}));
    let [mut normal, mut debug] = [false, true].map(|on| deployment(values(on)));
    assert_eq!((normal["spec"]["replicas"].take(), debug["spec"]["replicas"].take()), (json!(3), json!(1)));
    assert!(container(&normal)["livenessProbe"].is_object() && container(&debug)["livenessProbe"].is_null());
    for deployment in [&mut normal, &mut debug] {
        let container = deployment["spec"]["template"]["spec"]["containers"][0].as_object_mut().unwrap();
        container.retain(|field, _| !["args", "env", "livenessProbe"].contains(&field.as_str()));
    }
    assert_eq!(normal, debug);
}

#[rstest]
#[case(json!({"operator": {"replica": 2}}), "replica")]
#[case(json!({"featureGates": {"compliance": true}}), "compliance")]
#[case(json!({"featureGates": {"Compliance": "true"}}), "Compliance")]
#[case(json!({"operator": {"logFormat": "xml"}}), "logFormat")]
#[case(json!({"operator": {"logLevel": "verbose"}}), "logLevel")]
#[case(json!({"leaderElection": {"namespace": "a\nb"}}), "namespace")]
#[case(json!({"leaderElection": {"renewDeadline": "1m"}}), "leaseDuration > renewDeadline")]
#[case(json!({"leaderElection": {"enabled": false}, "operator": {"replicas": 2}}), "needs leaderElection.enabled")]
#[case(json!({"milo": {"kubeconfigSecret": {"name": "a"}, "kubeconfigPath": "/a"}}), "only one of milo.")]
#[case(json!({"milo": {"manifestsForUser": "a"}}), "set leaderElection.namespace")]
#[case(json!({"operator": {"extraEnv": [{"name": "LOG_FORMAT", "value": "json"}]}}), "extraEnv sets LOG_FORMAT")]
#[case(json!({"operator": {"extraEnv": [{"name": "A", "value": []}]}}), "extraEnv/0/value")]
#[case(json!({"webhook": {"port": 8081}}), "must differ")]
#[case(json!({"featureGates": {"KopsBootstrap": true}}), "needs kops.namespaces")]
#[case(json!({"kops": {"namespaces": ["a", "*"]}}), "keep one or the other")]
#[case(json!({"gitSources": {"protectedNamespaces": ["kube-*"]}}), "protectedNamespaces/0")]
#[case(json!({"kops": {"namespaces": ["team-*"]}}), "kops/namespaces/0")]
#[case(json!({"identity": {"mappings": [{"arn": role("a"), "username": "a", "group": []}]}}), "group")]
#[case(json!({"identity": {"mappings": [{"arn": role("a"), "username": "$".repeat(140_000)}]}}), "128 KiB")]
fn a_bad_value_fails_the_render_and_is_named(#[case] values: Value, #[case] named: &str) {
    assert_has(template(&values).unwrap_err(), named);
}

#[rstest]
fn rendering_is_deterministic_with_no_keys_and_no_wildcard_rights(
    #[values(json!({}), everything(), monitored())] values: Value,
) {
    let yaml = template(&values).unwrap();
    assert_eq!(yaml, template(&values).unwrap());
    let objects = yaml_documents(&yaml);
    assert_eq!(of_kind(&objects, "ValidatingWebhookConfiguration").len(), 1);
    assert!(!json!(objects).to_string().contains("caBundle"));
    let secrets = of_kind(&objects, "Secret");
    let data: Vec<_> = secrets.iter().map(|secret| secret.get("data").or(secret.get("stringData"))).collect();
    let issues_its_own = values["webhook"]["certificate"].is_null();
    assert_eq!(data, if issues_its_own { vec![None] } else { Vec::new() });
    let roles = [of_kind(&objects, "Role"), of_kind(&objects, "ClusterRole")].concat();
    assert!(!roles.is_empty());
    for role in roles {
        assert!(!role.to_string().contains('*') && !role.to_string().contains("aggregate-to"), "{role}");
    }
}

#[rstest]
#[case("*", "ClusterRole")]
#[case("capi", "Role")]
fn kops_gets_secrets_only_where_it_is_told_to_and_serves_control_planes(#[case] namespace: &str, #[case] kind: &str) {
    let objects = render(json!({"featureGates": {"KopsBootstrap": true}, "kops": {"namespaces": [namespace]}}));
    let roles: Vec<_> = objects.iter().filter(|it| it["rules"].to_string().contains("kopsconfigs")).collect();
    assert_eq!(roles.iter().map(|role| &role["kind"]).collect::<Vec<_>>(), [kind]);
    assert_has(roles[0].to_string(), "kopscontrolplanes");
    let arguments = arguments(of_kind(&objects, "Deployment")[0]);
    assert_has(format!("{:?}", parse(arguments, &[]).controllers), "kops_control_plane: true");
}

#[rstest]
fn crds_are_kept_from_helm_and_argo_cd_alike(#[values(true, false)] keep: bool) {
    let all: Vec<_> = gitops_operator::controllers::CONTROLLERS.iter().map(|controller| controller.gate).collect();
    let objects = render(merged(only(&all), json!({"crds": {"keep": keep}})));
    let crds = of_kind(&objects, "CustomResourceDefinition");
    assert_eq!(crds.len(), gitops_operator::crds::all().iter().map(|(_, crds)| crds.len()).sum::<usize>());
    for annotations in crds.iter().map(|crd| &crd["metadata"]["annotations"]) {
        assert_eq!(annotations["helm.sh/resource-policy"] == "keep", keep);
        assert_eq!(annotations["argocd.argoproj.io/sync-options"] == "Prune=false,Delete=false", keep);
    }
}

/// In YAML, `key:` with nothing after it is null, and Helm then drops the default.
#[test]
fn a_value_left_blank_is_the_same_as_an_empty_one() {
    fn blanked(value: &Value) -> Value {
        match value.as_object() {
            _ if [json!(""), json!([]), json!({})].contains(value) => Value::Null,
            Some(fields) => fields.iter().map(|(key, value)| (key.clone(), blanked(value))).collect(),
            None => value.clone(),
        }
    }
    let defaults = yaml_documents(&run(tool("helm").args(["show", "values", CHART]))).remove(0);
    let values = merged(defaults, merged(monitored(), only(&GATES)));
    assert_eq!(template(&blanked(&values)), Ok(template(&values).unwrap()));
}

#[test]
fn with_milo_the_host_gets_a_refreshing_mount_and_nothing_of_compliance() {
    let objects = render(merged(example_values("milo"), only(&GATES)));
    let granted = ["CustomResourceDefinition", "ClusterRole", "Role"].map(|kind| of_kind(&objects, kind));
    assert!(granted.iter().all(|of_one_kind| !of_one_kind.is_empty()));
    assert!(!json!(granted).to_string().contains("miloapis.com"));
    let mounts = &container(of_kind(&objects, "Deployment")[0])["volumeMounts"];
    assert_eq!(
        *mounts,
        json!([{"name": "milo-credentials", "mountPath": "/var/run/secrets/gitops-runtime/milo", "readOnly": true}])
    );
    let namespaces: BTreeSet<_> =
        of_kind(&objects, "Role").iter().map(|it| text(&it["metadata"]["namespace"])).collect();
    assert_eq!(Vec::from_iter(namespaces), [NAMESPACE, "kube-system"]);
}

#[test]
fn milos_iam_objects_are_rendered_only_for_milo_and_only_on_request() {
    let iam = |values| {
        render(values).into_iter().filter(|it| it["apiVersion"] == "iam.miloapis.com/v1alpha1").collect::<Vec<_>>()
    };
    let for_milo = json!({"milo": {"manifestsForUser": "u"}, "leaderElection": {"namespace": "milo-system"}});
    assert!(iam(for_milo.clone()).is_empty() && iam(json!({"milo": {"iam": true}})).is_empty());
    let objects = iam(merged(for_milo, json!({"milo": {"iam": true}})));
    let mut protected = Vec::new();
    for resource in of_kind(&objects, "ProtectedResource") {
        let spec = &resource["spec"];
        let prefix = format!("{}/{}", text(&spec["serviceRef"]["name"]), text(&spec["plural"]));
        protected.extend(items(&spec["permissions"]).iter().map(|verb| format!("{prefix}.{}", text(verb))));
    }
    let roles = of_kind(&objects, "Role");
    let [viewer, admin] = ["viewer", "admin"].map(|name| {
        roles.iter().find(|role| role["metadata"]["name"] == format!("compliance.miloapis.com-{name}")).unwrap()
    });
    assert_eq!(admin["spec"]["inheritedRoles"], json!([{"name": viewer["metadata"]["name"]}]));
    let granted = |role: &Value| items(&role["spec"]["includedPermissions"]).iter().map(text).collect::<Vec<_>>();
    let verbs: BTreeSet<_> = granted(viewer).iter().map(|it| it.rsplit('.').next().unwrap().to_owned()).collect();
    assert_eq!(Vec::from_iter(verbs), ["get", "list", "watch"]);
    let mut all = [granted(viewer), granted(admin)].concat();
    all.sort();
    protected.sort();
    assert_eq!((all.len(), &all), (14, &protected));
    assert!(all.contains(&"compliance.miloapis.com/vendors.get".into()));
}

#[test]
fn cert_manager_and_an_existing_secret_are_one_mounted_folder() {
    let cases = [
        (json!({"existingSecret": "mine"}), "mine", 0),
        (json!({"certManager": {"enabled": true}}), "gitops-runtime-webhook-tls", 1),
    ];
    for (certificate, secret, certificates) in cases {
        let objects = render(json!({"webhook": {"certificate": certificate}}));
        let deployment = of_kind(&objects, "Deployment")[0];
        assert_eq!(deployment["spec"]["template"]["spec"]["volumes"][0]["secret"]["secretName"], secret);
        let folder = parse(arguments(deployment), &[]).webhook_cert_dir;
        assert!(folder.is_some());
        assert_eq!(json!(folder), container(deployment)["volumeMounts"][0]["mountPath"]);
        let filled: Vec<_> =
            of_kind(&objects, "Certificate").iter().map(|it| text(&it["spec"]["secretName"])).collect();
        assert_eq!(filled, vec![secret; certificates]);
        let roles = json!(of_kind(&objects, "Role")).to_string();
        assert!(roles.contains("leases") && !roles.contains("secrets"));
    }
}

#[test]
fn pod_options_reach_the_pod() {
    let (toleration, variable) = (json!([{"operator": "Exists"}]), json!([{"name": "A", "value": "b"}]));
    let operator = json!({"replicas": 2, "tolerations": toleration, "extraEnv": variable, "podLabels": {"a": "b"}, "priorityClassName": "high", "priorityClassQuota": true});
    let objects = render(
        json!({"operator": operator, "image": {"repository": "r.example/o", "digest": format!("sha256:{}", "0".repeat(64))}}),
    );
    let deployment = of_kind(&objects, "Deployment")[0];
    let pod = &deployment["spec"]["template"];
    assert_eq!(pod["spec"]["tolerations"], toleration);
    assert_eq!(items(&container(deployment)["env"]).last(), Some(&variable[0]));
    assert_eq!((&pod["metadata"]["labels"]["a"], &pod["spec"]["enableServiceLinks"]), (&json!("b"), &json!(false)));
    assert_has(text(&container(deployment)["image"]), "r.example/o@sha256:0");
    assert_eq!(
        of_kind(&objects, "ResourceQuota")[0]["spec"]["scopeSelector"]["matchExpressions"][0]["values"],
        json!(["high"])
    );
    assert_eq!(of_kind(&objects, "PodDisruptionBudget").len(), 1);
    assert!(of_kind(&render(json!({})), "PodDisruptionBudget").is_empty());
}

#[test]
fn it_works_as_a_subchart() {
    let parent = tempfile::tempdir().unwrap();
    let dependency =
        json!({"name": "gitops-runtime", "version": "*", "alias": "myRuntime", "condition": "myRuntime.enabled"});
    let chart = json!({"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": [dependency]});
    std::fs::write(parent.path().join("Chart.yaml"), chart.to_string()).unwrap();
    run(tool("helm").args(["package", CHART, "--destination"]).arg(parent.path().join("charts")));
    let values = json!({"global": {"a": 1}, "myRuntime": {"enabled": true, "operator": {"logFormat": "json"}}});
    // A subchart is handed a blank section as it is, where a chart has it dropped.
    let values = merged(values, json!({"myRuntime": {"identity": null, "webhook": {"certificate": null}}}));
    let objects =
        yaml_documents(&with_values(tool("helm").args(["template", "platform"]).arg(parent.path()), &values).unwrap());
    let deployment = of_kind(&objects, "Deployment")[0];
    assert_eq!(deployment["metadata"]["name"], "platform-my-runtime");
    assert!(arguments(deployment).contains(&"--log-format=json".into()));
}

#[test]
fn the_chart_and_the_binary_have_one_version() {
    let chart = yaml_documents(&run(tool("helm").args(["show", "chart", CHART]))).remove(0);
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}
