//! Each change of backend ends as `plan` said, with the real operator and a stand-in for ACK.

use std::collections::BTreeMap;

use super::*;
use crate::access_entries::stand_in::{ENTRIES, StandIn, install_crd};
use crate::support::helm;

const NAMES: [&str; 4] = ["admin", "dev", "glass", "odd"];

fn values(backend: &str) -> Value {
    let chart = json!([{"arn": role("glass"), "username": "glass", "groups": ["system:masters"]}]);
    let identity = json!({"backend": backend, "accessEntries": {"clusterName": "prod"}, "mappings": chart});
    let identity = merged(identity, json!({"revocationGuard": {"enabled": false}}));
    merged(only(&["IdentityMappings"]), json!({"identity": identity, "webhook": {"enabled": false}}))
}

/// By ARN, where each role has its access.
fn stores(cluster: &Cluster) -> BTreeMap<String, String> {
    let entries = cluster.list(ENTRIES);
    let store = |name| {
        let has_entry = entries.iter().any(|entry| entry["spec"]["principalARN"] == role(name));
        match (has_role(&cluster.map_roles(), name), has_entry) {
            (true, false) => "aws-auth",
            (true, true) => "both",
            (false, true) => "access-entries",
            (false, false) => "nowhere",
        }
    };
    NAMES.into_iter().map(|name| (role(name), store(name).into())).collect()
}

#[test]
fn there_and_back() {
    let cluster = Cluster::start();
    install_crd(&cluster);
    let _aws = StandIn::start(&cluster, |_| ());
    let mut operator = cluster.operate(values("aws-auth"));
    for (name, group) in [("admin", "system:masters"), ("dev", "developers"), ("odd", "system:monitoring")] {
        cluster.reaches(&cluster.create(with_spec(mapping(name), json!({"groups": [group]}))), "True Mapped");
    }
    let back = ["move admin", "move glass", "move dev", "MovingBack aws-auth"];
    let steps: [(&str, i32, &[&str]); 3] = [
        ("both", 1, &["move admin", "move glass", "move dev", "NotRepresentable odd"]),
        ("access-entries", 2, &["move admin", "move glass", "move dev", "NotRepresentable odd"]),
        ("aws-auth", 1, &back),
    ];
    for (backend, code, outline) in steps {
        let files = helm::render(values(backend));
        let mut expected = stores(&cluster);
        for moved in items(&plan(&cluster, &files, &[]).expect(code, outline).json()["moves"]) {
            assert_eq!(expected.insert(text(&moved["arn"]), text(&moved["after"])), Some(text(&moved["before"])));
        }
        operator.stop();
        operator = cluster.operate(values(backend));
        becomes(|| stores(&cluster), expected);
        becomes(|| plan(&cluster, &files, &[]).code, 0);
    }
    let exported = Run::of(&mut command(&cluster, &["export"]));
    assert_eq!(exported.out.matches("resource \"aws_eks_access_entry\"").count(), 3, "{exported:?}");
}
