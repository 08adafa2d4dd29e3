//! Memory and work follow what we manage, and not what else is in the cluster.

use crate::support::helm::NAMESPACE;
use crate::support::*;

/// The debug build's own pages are many times the release binary's, so they are counted as those, with room to grow.
const RELEASE_BINARY_MIB: f64 = 9.6;
const LOOKS: &str = "reconciles_total{controller=\"GitSources\"}";

#[track_caller]
fn assert_peak_within(operator: &Operator, mebibytes: f64) {
    let peak = operator.memory("VmHWM") - operator.memory("RssFile") + RELEASE_BINARY_MIB;
    assert!(peak <= mebibytes, "{peak:.1} MiB");
}

/// With a stand-in for the Application CRD, under which the server stores large objects faster.
fn with_webhook() -> Cluster {
    let cluster = Cluster::start();
    for kind in ["Application", "AppProject"] {
        cluster.create(stand_in_crd("argoproj.io/v1alpha1", kind, "Namespaced", false));
    }
    cluster.install(json!({"webhook": {"enabled": true, "failurePolicy": "Fail"}}));
    cluster
}

fn await_refusal(cluster: &Cluster, object: &Value, reason: &str) {
    until(reason, || cluster.dry_create(object).text.contains(reason));
}

#[test]
fn a_change_is_looked_at_only_by_the_source_that_reads_it() {
    let cluster = Cluster::start();
    cluster.install_argo_crds();
    cluster.install(only(&["GitSources"]));
    let teams: Vec<_> = (0..20).map(|n| cluster.create(wildcard_source(&format!("team{n}")))).collect();
    let theirs = [NAMESPACE, "default"].map(|namespace| cluster.create(foreign_application(namespace, "theirs", 100)));
    let operator = cluster.launch().start();
    teams.iter().for_each(|team| drop(cluster.reaches(team, "True Reconciled")));
    let operator = cluster.assert_quiet_restart(operator, "GitSources");
    let before = operator.metric(LOOKS).unwrap();

    let set_health = |path: &str, health: &str| cluster.patch(path, json!({"status": {"health": {"status": health}}}));
    for health in ["Degraded", "Progressing", "Missing"] {
        theirs.iter().for_each(|path| drop(set_health(path, health)));
    }
    // One watch brings all of these, so the last shows that the others have arrived.
    set_health(&at(APPLICATIONS, "team7"), "Degraded");
    cluster.field_becomes(&teams[7], "/status/health", json!("Degraded"));
    // Once for the Application, and once more for its own new status.
    operator.metric_becomes(LOOKS, before + 2.0);
}

#[test]
fn a_follower_refuses_from_its_caches_and_lists_nothing() {
    let cluster = with_webhook();
    // A kind that is missing is asked for again every two seconds.
    cluster.create(stand_in_crd("eks.services.k8s.aws/v1alpha1", "AccessEntry", "Namespaced", true));
    cluster.await_crds();
    let leader = cluster.launch().off_the_service().start();
    until("a leader", || leader.leads("host"));
    let proxy = Proxy::to(&cluster);
    let _follower = cluster.launch().through(&proxy).start();
    until("the webhook", || {
        let replies = [source("team"), mapping("dev")].map(|object| cluster.dry_create(&object));
        replies.iter().all(|reply| reply.is_ok() && reply.warnings.is_empty())
    });
    let requests = proxy.record();
    cluster.create(source("team"));
    cluster.create(mapping("dev"));
    await_refusal(&cluster, &with_spec(source("other"), json!({"sourceNamespace": "cf-team"})), "NamespaceTaken");
    await_refusal(&cluster, &with_spec(mapping("other"), json!({"arn": role("dev")})), "DuplicateMapping");
    assert_eq!(requests().into_iter().filter(|line| is_list(line)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn only_a_script_that_a_config_names_is_fetched() {
    let cluster = Cluster::start();
    let api = ClusterApi("v1beta2").set_up(&cluster);
    in_parallel(50, |n| drop(cluster.create(user_data(&format!("large-{n}"), &"#".repeat(900_000)))));
    cluster.create(compressed_scripts("unused"));
    cluster.create(compressed_scripts("used"));
    let operator = cluster.operate(only(&["KopsBootstrap"]));
    let from = json!({"userDataFrom": {"configMapKeyRef": {"name": "used", "key": "value"}}});
    for name in ["a", "b"] {
        let config = merged(with_spec(kops_config(name), from.clone()), api.owner(&cluster, "Machine", name));
        cluster.reaches(&cluster.create(config), "True DataSecretCreated");
    }
    let requests = cluster.requests_of(&operator);
    let by_name = requests.iter().filter(|request| request["verb"] == "list").map(|list| &list["objectRef"]);
    let fetched: Vec<_> =
        by_name.filter(|it| it["resource"] != "leases").filter_map(|it| it["name"].as_str()).collect();
    assert_eq!(fetched, ["used"]);
    assert_peak_within(&operator, 40.0);
}

/// A debug build needs seconds of CPU for these, inside the operator's own deadlines.
/// `ci/test` runs a module of this name with nothing else beside it.
mod alone {
    use super::*;

    #[test]
    fn foreign_applications_cost_little_however_many_large_or_nested_they_are() {
        let cluster = with_webhook();
        let place = |n: usize| [NAMESPACE, "default"][n % 2];
        in_parallel(3000, |n| drop(cluster.create(foreign_application(place(n), &format!("many-{n}"), 8000))));
        in_parallel(250, |n| drop(cluster.create(foreign_application(place(n), &format!("large-{n}"), 115_000))));
        let nested = |n, name| with_helm_values(application(place(n), name, "default", "x"), small_objects(1_100_000));
        cluster.create(nested(0, "listed"));
        let operator = cluster.launch().start();
        operator.await_pass("GitSources");
        cluster.create(nested(1, "watched"));
        cluster.create(nested(0, "watched"));
        await_refusal(&cluster, &source("watched"), "NameConflict");
        cluster.reaches(&cluster.create(source("team")), "True Reconciled");
        assert_peak_within(&operator, 40.0);
    }

    #[test]
    fn sources_cost_little_however_nested_their_values_are() {
        let cluster = with_webhook();
        cluster.install(json!({}));
        let nested = |n| with_helm_values(source(&format!("team{n}")), small_objects(80_000));
        let sources: Vec<_> = (0..18).map(|n| cluster.create(nested(n))).collect();
        let operator = cluster.launch().start();
        sources.iter().for_each(|path| drop(cluster.reaches(path, "True Reconciled")));
        assert_peak_within(&operator, 48.0);
    }

    #[test]
    fn huge_mappings_are_refused_by_name_even_if_they_were_stored_before() {
        let cluster = Cluster::start();
        cluster.old_release(&stand_in_crd("iamauthenticator.k8s.aws/v1alpha1", "IAMIdentityMapping", "Cluster", true));
        let huge = |name: &str| with_spec(mapping(name), json!({"username": "x".repeat(1_400_000)}));
        in_parallel(90, |n| drop(cluster.create(huge(&format!("huge-{n}")))));
        cluster.install_with(only(&["IdentityMappings"]), &["--take-ownership", "--force-conflicts"]);
        await_refusal(&cluster, &huge("new"), "spec.username: Too long");
        let operator = cluster.launch().start();
        cluster.reaches(&cluster.create(mapping("dev")), "True Mapped");
        operator.metric_becomes("objects_not_ready{controller=\"IdentityMappings\"}", 90.0);
        for name in ["huge-0", "huge-89"] {
            let refused = cluster.reaches(&at(MAPPINGS, name), "False OverLimit");
            assert_has(text(&condition(&refused, "Ready")["message"]), "spec.username");
        }
        assert_peak_within(&operator, 48.0);
    }

    #[test]
    fn past_the_total_the_newest_are_refused_until_there_is_room() {
        let cluster = with_webhook();
        cluster.install(json!({}));
        // 25 of these fit into 6 MiB.
        let large = |n: usize| with_helm_values(source(&format!("team{n:02}")), json!({"text": "x".repeat(245_000)}));
        let sources: Vec<_> = (0..27).map(|n| cluster.create(large(n))).collect();
        let operator = cluster.operate(json!({"webhook": {"enabled": true}}));
        let assert_accepted = |range: std::ops::Range<usize>| {
            sources[range.clone()].iter().for_each(|path| drop(cluster.reaches(path, "True Reconciled")));
            sources[range.end..].iter().for_each(|path| drop(cluster.reaches(path, "False OverLimit")));
        };
        assert_accepted(0..25);
        await_refusal(&cluster, &source("small"), "OverLimit: there is no room");
        cluster.delete(&sources[0]);
        assert_accepted(1..26);
        assert!(!cluster.exists(&at(PROJECTS, "team26")));
        assert_peak_within(&operator, 64.0);
    }

    #[test]
    fn large_reviews_and_nested_aliases_are_refused_in_bounded_memory() {
        let cluster = with_webhook();
        let operator = cluster.launch().start();
        let agent = agent(ureq::tls::TlsConfig::builder().disable_verification(true).build());
        let url = format!("https://{}/validate", operator.webhook.unwrap());
        let review = |object: Value| {
            let kind = json!({"group": text(&object["apiVersion"]).split('/').next(), "kind": object["kind"]});
            json!({"request": {"uid": "u", "kind": kind, "object": object}}).to_string()
        };
        let send = |body: &str| send(&agent, ureq::http::Request::post(&url).header("expect", "100-continue"), body);
        let nested = review(with_helm_values(source("a"), small_objects(3_000_000)));
        for body in [&nested, &review(with_spec(mapping("a"), json!({"groups": vec!["a"; 700_000]})))] {
            assert_has(text(&send(body).json()["response"]["status"]["message"]), "more than 20000 fields");
        }
        for admitted in [
            with_helm_values(source("a"), small_objects(90_000)),
            merged(source("a"), json!({"metadata": {"managedFields": [small_objects(3_000_000)]}})),
            merged(source("a"), json!({"metadata": {"ownerReferences": vec![json!({}); 1_000_000]}})),
        ] {
            assert_eq!(send(&review(admitted)).json()["response"]["allowed"], true);
        }
        let codes: Vec<_> = std::thread::scope(|scope| {
            let senders: Vec<_> = (0..40).map(|_| scope.spawn(|| send(&nested).code)).collect();
            assert_eq!(send(&review(mapping("small"))).json()["response"]["allowed"], true);
            senders.into_iter().map(|sender| sender.join().unwrap()).collect()
        });
        assert!(codes.contains(&200) && codes.iter().all(|code| [200, 503].contains(code)), "{codes:?}");

        let level = |n: usize| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(9));
        cluster.create(aws_auth(
            json!({"mapRoles": format!("- &a0 {{a: b}}\n{}", (0..9).map(level).collect::<String>())}),
        ));
        until("the webhook", || cluster.dry_create(&mapping("dev")).is_ok());
        let refused = cluster.reaches(&cluster.create(mapping("dev")), "False AwsAuthUnparsable");
        assert_has(text(&condition(&refused, "Ready")["message"]), "aliases");
        assert_peak_within(&operator, 48.0);
    }
}
