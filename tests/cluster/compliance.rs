use crate::support::*;

fn start() -> (Cluster, Operator) {
    let cluster = Cluster::start();
    let operator = cluster.operate(only(&["Compliance"]));
    (cluster, operator)
}

fn profile(profile: Value) -> Value {
    json!({"spec": {"complianceProfile": profile}})
}

#[test]
fn an_active_vendor_is_disclosed_without_its_private_fields_and_kept_so() {
    let (cluster, operator) = start();
    let future = "2099-01-01T00:00:00Z";
    let vendor = cluster.create(merged(vendor("a"), profile(json!({"effectiveDate": future}))));
    let stored = cluster.reaches(&vendor, "True Reconciled");
    assert_eq!((&stored["status"]["subprocessorRef"], &stored["metadata"]["finalizers"]), (&json!("a"), &Value::Null));
    let path = at(SUBPROCESSORS, "a");
    let public = cluster.reaches(&path, "True Reconciled");
    let disclosure = json!({
        "displayName": "Example Mail", "legalEntity": "Example Mail GmbH", "countryOfIncorporation": "DE",
        "website": "https://mail.example", "purpose": "Sends sign-in and billing email.", "dataCategories": ["identity", "billing"],
        "processingRegions": ["EU"], "transferMechanism": "SCCs", "effectiveDate": future, "phase": "Active",
    });
    assert_eq!(public["status"]["disclosure"], disclosure);
    assert!(!has_private_vendor_field(&public) && has_private_vendor_field(&stored));
    for (kind, columns) in [
        (
            "vendors",
            "NAME DISPLAY NAME LEGAL ENTITY COUNTRY PROFILE PHASE READY AGE a Example Mail Example Mail GmbH DE Active True",
        ),
        ("subprocessors", "NAME VENDOR DISPLAY NAME PHASE READY AGE a a Example Mail Active True"),
    ] {
        assert_has(run(&mut cluster.kubectl(&["get", kind])).split_whitespace().collect::<Vec<_>>().join(" "), columns);
    }

    cluster.patch(&at(&path, "status"), json!({"status": {"disclosure": {"purpose": "edited"}}}));
    cluster.field_becomes(&path, "/status/disclosure", disclosure.clone());
    cluster.delete(&path);
    cluster.field_becomes(&path, "/status/disclosure", disclosure);
    cluster.patch(&vendor, json!({"spec": {"website": null}}));
    cluster.field_becomes(&path, "/status/disclosure/website", Value::Null);
    cluster.reaches(&vendor, "True Reconciled");
    cluster.assert_quiet_restart(operator, "Compliance");
    let events = cluster.list("/api/v1/events");
    assert!(!events.is_empty() && events.iter().all(|event| event["type"] == "Normal"), "{events:?}");
}

#[test]
fn each_public_change_is_a_line_and_an_event_even_if_its_reply_is_lost() {
    let cluster = Cluster::start();
    let proxy = Proxy::to(&cluster);
    let mut writes = 0;
    proxy.set(move |line| {
        let is_write = line.contains("subprocessors/a") && !line.starts_with("GET");
        writes += usize::from(is_write);
        if is_write && writes > 1 { Fault::LoseReply } else { Fault::Pass }
    });
    cluster.install(merged(only(&["Compliance"]), json!({"operator": {"logFormat": "json"}})));
    let operator = cluster.launch().through(&proxy).start();
    let vendor = cluster.create(vendor("a"));
    for edit in [json!({}), json!({"riskTier": "High"}), json!({"purpose": "Sends ads."})] {
        cluster.reaches(&vendor, "True Reconciled");
        cluster.patch(&vendor, profile(edit));
    }
    cluster.reaches(&vendor, "True Reconciled");
    cluster.delete(&vendor);
    until("the last Event", || !cluster.events("Withdrawn").is_empty());
    let log: Vec<Value> = operator.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let notices: Vec<_> = log.iter().filter(|line| line["vendor"] == "a").collect();
    assert_eq!(
        notices.iter().map(|line| text(&line["message"])).collect::<Vec<_>>(),
        ["disclosed", "changed", "withdrawn"]
    );
    assert_eq!([&notices[1]["fields"], &notices[1]["after"]], ["purpose", r#"{"purpose":"Sends ads."}"#]);
    let events = cluster.list("/api/v1/events");
    assert_eq!(events.iter().map(|event| text(&event["type"])).collect::<Vec<_>>(), ["Normal"; 3]);
    assert!(!has_private_vendor_field(&json!([notices, events])));
    assert!(proxy.has_caused(Fault::LoseReply));
}

#[test]
fn the_markdown_page_keeps_a_vendors_text_as_text() {
    use pulldown_cmark::{Event, Options, Parser, Tag};

    let (cluster, _operator) = start();
    let hostile = "a|b \\| *c* [d](https://e.example) <img src=x> &amp; `f` ~~g~~ é$h$\r\n\n# i";
    let spec =
        json!({"displayName": hostile, "website": null, "complianceProfile": {"processingRegions": [hostile, "EU"]}});
    for object in
        [with_spec(vendor("a"), spec), vendor("b"), merged(vendor("draft"), profile(json!({"phase": "Draft"})))]
    {
        cluster.reaches(&cluster.create(object), "True Reconciled");
    }
    cluster.create(object(
        "compliance.miloapis.com/v1alpha1",
        "Subprocessor",
        "",
        "empty",
        json!({"spec": {"vendorRef": "x"}}),
    ));
    let output = "--output=go-template-file=examples/subprocessors.md.tmpl";
    let page = run(&mut cluster.kubectl(&["get", "subprocessors", output]));
    let mut cells: Vec<String> = Vec::new();
    for event in Parser::new_ext(&page, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
        match event {
            Event::Start(Tag::TableCell | Tag::Heading { .. }) => cells.push(String::new()),
            Event::Text(text) => cells.last_mut().unwrap().push_str(&text),
            Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow) | Event::End(_) => {}
            other => panic!("{other:?} in:\n{page}"),
        }
    }
    let rows: Vec<_> = cells[1..].chunks(9).collect();
    let plain = hostile.replace(['\r', '\n'], " ");
    assert_eq!(rows.len(), 3, "{page}");
    assert_eq!([&rows[1][0], &rows[1][3], &rows[1][6]], [&plain, "", &format!("{plain}, EU")]);
    assert_eq!(rows[2][..4], ["Example Mail", "Example Mail GmbH", "DE", "https://mail.example"]);
}

#[test]
fn a_draft_no_profile_or_deletion_withdraws_also_after_downtime() {
    let (cluster, operator) = start();
    let publish = |names: [&str; 3]| {
        names.map(|name| path_of(&cluster.reaches(&cluster.create(vendor(name)), "True Reconciled")))
    };
    let withdraw = |[draft, bare, deleted]: &[String; 3]| {
        cluster.patch(draft, profile(json!({"phase": "Draft"})));
        cluster.patch(bare, profile(Value::Null));
        cluster.delete(deleted);
    };
    let (live, down) = (publish(["a", "b", "c"]), publish(["d", "e", "f"]));
    withdraw(&live);
    becomes(|| cluster.list(SUBPROCESSORS).len(), 3);
    assert_eq!(cluster.reaches(&live[0], "True Reconciled")["status"]["subprocessorRef"], Value::Null);
    operator.stop();
    withdraw(&down);
    let _operator = cluster.launch().start();
    becomes(|| cluster.list(SUBPROCESSORS).len(), 0);
}

#[test]
fn a_subprocessor_that_is_not_ours_is_left_alone() {
    let (cluster, _operator) = start();
    let theirs = cluster.create(object(
        "compliance.miloapis.com/v1alpha1",
        "Subprocessor",
        "",
        "a",
        json!({"spec": {"vendorRef": "other"}}),
    ));
    let before = cluster.get(&theirs);
    let vendor = cluster.create(vendor("a"));
    cluster.reaches(&vendor, "False NameConflict");
    assert_has(cluster.warning("NameConflict"), "is not ours");
    cluster.patch(&vendor, profile(json!({"phase": "Draft"})));
    cluster.reaches(&vendor, "True Reconciled");
    cluster.patch(&vendor, profile(json!({"phase": "Active"})));
    cluster.reaches(&vendor, "False NameConflict");
    assert_eq!(cluster.get(&theirs), before);
    cluster.delete(&theirs);
    cluster.reaches(&vendor, "True Reconciled");
}

#[test]
fn upstreams_finalizer_goes_after_the_subprocessor_and_others_stay() {
    let (cluster, operator) = start();
    let finalizers =
        json!({"metadata": {"finalizers": ["compliance.miloapis.com/vendor-protection", "example.com/other"]}});
    let vendor = cluster.create(merged(vendor("a"), finalizers));
    cluster.reaches(&vendor, "True Reconciled");
    cluster.delete(&vendor);
    cluster.field_becomes(&vendor, "/metadata/finalizers", json!(["example.com/other"]));
    becomes(
        || {
            cluster
                .writes_of(&operator)
                .into_iter()
                .filter(|uri| !uri.contains("/events"))
                .rev()
                .take(2)
                .collect::<Vec<_>>()
        },
        [format!("{vendor}?fieldManager=gitops-runtime"), at(SUBPROCESSORS, "a")],
    );
}

#[test]
fn a_vendor_stored_under_another_schema_is_reported_and_blocks_no_other() {
    let cluster = Cluster::start();
    cluster.create(stand_in_crd("compliance.miloapis.com/v1alpha1", "Vendor", "Cluster", true));
    cluster.await_crds();
    let odd = cluster.create(merged(vendor("a"), profile(json!({"transferMechanism": "Pigeon"}))));
    assert_has(cluster.upgrade(&only(&["Compliance"]), &[]).unwrap_err(), "exists and cannot be imported");
    let _operator =
        cluster.install_with(only(&["Compliance"]), &["--take-ownership", "--force-conflicts"]).launch().start();
    assert_has(text(&condition(&cluster.reaches(&odd, "False InvalidSpec"), "Ready")["message"]), "Pigeon");
    cluster.reaches(&cluster.create(vendor("b")), "True Reconciled");
    assert_eq!(
        cluster.get(&at(CRDS, "vendors.compliance.miloapis.com"))["spec"]["names"]["categories"],
        json!(["compliance"])
    );
    for bad in [
        json!({"countryOfIncorporation": "de"}),
        json!({"displayName": "x".repeat(257)}),
        json!({"complianceProfile": {"dataCategories": []}}),
    ] {
        assert_eq!(cluster.try_create(&with_spec(vendor("c"), bad)).code, 422);
    }
}

#[test]
fn a_refused_write_shows_in_status_and_is_retried() {
    let cluster = Cluster::start();
    let proxy = Proxy::to(&cluster);
    proxy.set(|line| {
        if line.starts_with("POST") && line.contains("subprocessors") { Fault::Status(403) } else { Fault::Pass }
    });
    let _operator = cluster.install(only(&["Compliance"])).launch().through(&proxy).start();
    let vendor = cluster.create(vendor("a"));
    cluster.reaches(&vendor, "False RequestRefused");
    proxy.heal();
    cluster.reaches(&vendor, "True Reconciled");
}
