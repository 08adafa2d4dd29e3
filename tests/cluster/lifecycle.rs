//! Installing, upgrading, rolling back and uninstalling, with both majors of Helm and with neither.

use rstest::rstest;

use crate::support::helm::*;
use crate::support::*;

const ADMISSION: [&str; 3] =
    ["validatingwebhookconfigurations", "validatingadmissionpolicies", "validatingadmissionpolicybindings"];

fn logs_json(cluster: &Cluster) -> bool {
    arguments(&cluster.get(DEPLOYMENT)).contains(&"--log-format=json".into())
}

fn json_logs() -> Value {
    json!({"operator": {"logFormat": "json"}})
}

fn prepared() -> Cluster {
    let cluster = Cluster::start();
    cluster.namespace(NAMESPACE);
    cluster.install_argo_crds();
    cluster
}

/// Starts an operator, and gives each default controller one object.
fn populate(cluster: &Cluster) -> Operator {
    cluster.await_crds();
    let operator = cluster.launch().start();
    for (object, expected) in
        [(vendor("a"), "True Reconciled"), (mapping("a"), "True Mapped"), (source("a"), "True Reconciled")]
    {
        cluster.reaches(&cluster.create(object), expected);
    }
    operator
}

fn certificate(cluster: &Cluster) -> [Value; 2] {
    let issued = cluster.get(WEBHOOK_SECRET)["data"].take();
    let trusted = cluster.get(WEBHOOK)["webhooks"][0]["clientConfig"]["caBundle"].take();
    assert!(issued.is_object() && trusted.is_string(), "there is no certificate");
    [issued, trusted]
}

#[rstest]
#[case::helm_4("main", "main")]
#[case::helm_3("helm3", "helm3")]
#[case::from_3_to_4("helm3", "main")]
fn a_packaged_chart_upgrades_rolls_back_and_uninstalls_harmlessly(
    #[case] first: &'static str,
    #[case] later: &'static str,
) {
    let cluster = prepared();
    run(tool("helm").args(["package", CHART, "--destination"]).arg(cluster.folder.path()));
    let archive = format!("./gitops-runtime-{}.tgz", env!("CARGO_PKG_VERSION"));
    let helm = |set, verb, values: Value| {
        with_values(cluster.helm_from(set, &[verb, RELEASE, &archive]).current_dir(&cluster.folder), &values).unwrap()
    };
    assert_has(helm(first, "install", json!({})), "KopsBootstrap     off");
    let operator = populate(&cluster);
    let issued = certificate(&cluster);
    let state = || {
        [VENDORS, SUBPROCESSORS, MAPPINGS, SOURCES, PROJECTS, APPLICATIONS, "/api/v1/namespaces/kube-system/configmaps"]
            .map(|path| cluster.list(path))
    };
    let before = state();
    assert!(before.iter().all(|objects| !objects.is_empty()));

    helm(later, "upgrade", json_logs());
    assert!(logs_json(&cluster));
    run(&mut cluster.helm_from(later, &["rollback", RELEASE]));
    assert!(!logs_json(&cluster));
    helm(later, "upgrade", only(&[]));
    // A release that Helm 3 installed is applied client-side, which cannot roll back onto a kept CRD.
    let rollback = attempt(&mut cluster.helm_from(later, &["rollback", RELEASE]));
    assert_eq!(
        rollback.as_ref().is_err_and(|error| error.contains("CustomResourceDefinition")),
        first == "helm3",
        "{rollback:?}"
    );
    helm(later, "upgrade", json_logs());
    assert_eq!(certificate(&cluster), issued);
    until("Vendors to be admitted again", || cluster.dry_create(&vendor("b")).is_ok());
    operator.stop();

    let has_any = |selector: &'static str| {
        let list =
            |kind| cluster.list(&format!("/apis/admissionregistration.k8s.io/v1/{kind}?labelSelector={selector}"));
        ADMISSION.map(|kind| !list(kind).is_empty())
    };
    assert_eq!(has_any("!gitops-runtime.io/boundary"), [true; 3]);
    run(&mut cluster.helm_from(later, &["uninstall", RELEASE]));
    assert_eq!(has_any("!gitops-runtime.io/boundary"), [false; 3]);
    assert_eq!(has_any("gitops-runtime.io/boundary"), [false, true, true]);
    assert!(!cluster.exists(WEBHOOK_SECRET) && !cluster.exists(DEPLOYMENT));
    assert_eq!(state(), before);
    helm(later, "install", json!({}));
    let operator = cluster.launch().start();
    GATES[..3].iter().for_each(|gate| operator.await_pass(gate));
    assert_eq!(state(), before);
}

#[rstest]
fn helm_template_and_kubectl_apply_work_too(#[values("--server-side=false", "--server-side=true")] mode: &str) {
    let cluster = prepared();
    cluster.apply(&template(&json!({})).unwrap(), &[mode]);
    let _operator = populate(&cluster);
    let issued = certificate(&cluster);
    assert!(cluster.get(WEBHOOK)["webhooks"][0]["rules"].is_array());
    cluster.apply(&template(&merged(json_logs(), only(&["Compliance"]))).unwrap(), &[mode]);
    assert!(logs_json(&cluster) && cluster.get(WEBHOOK)["webhooks"][0]["rules"].is_null());
    assert_eq!(certificate(&cluster), issued);
}

#[test]
fn the_eks_example_gives_a_way_back_in_on_first_install() {
    let cluster = Cluster::start();
    let _operator = cluster.operate(example_values("eks"));
    until("the entry", || has_role(&cluster.map_roles(), "break-glass"));
}
