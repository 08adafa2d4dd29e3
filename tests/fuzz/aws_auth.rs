//! Any text is read or refused, no edit panics, and a revocation is made or reported. `tests/fuzz/run` runs this.

#![no_main]

use std::time::Instant;

use gitops_operator::access::aws_auth::{Edit, Key, List, NewLine, edit};
use gitops_operator::access::mapping::stored;
use gitops_operator::access::{Engine, Grant, Notice, Now};
use gitops_operator::offline::{Cluster, InMemory};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(list) = List::parse(Key::Roles, text) {
        edit_some_items(&list);
    }
    grant_and_revoke(text);
});

fn edit_some_items(list: &List) {
    let grant = Grant::new("u", [list.text.lines().next().unwrap_or_default()]);
    let line = NewLine { arn: "new", grant: &grant };
    edit::apply(list, &Edit { added: vec![line], ..Edit::default() });
    let Some(last) = list.items.len().checked_sub(1) else { return };
    let some = list.text.len() % list.items.len();
    edit::apply(list, &Edit { changed: [(some, None)].into(), added: Vec::new() });
    edit::apply(list, &Edit { changed: [(some, Some(line))].into(), added: Vec::new() });
    edit::apply(list, &Edit { changed: [(some, None), (last, None)].into(), added: vec![line] });
}

fn grant_and_revoke(text: &str) {
    let now = Now { time: Default::default(), instant: Instant::now() };
    let spec = json!({"arn": "arn:aws:iam::111122223333:role/f1", "username": "u", "groups": ["g"]});
    let mut cluster = InMemory::default();
    cluster.write_aws_auth(&json!({"metadata": {}, "data": {"mapRoles": text}}));
    cluster
        .mappings
        .push(stored::decode(&json!({"metadata": {"name": "m"}, "spec": spec}).to_string()).unwrap().into());
    cluster.settle(&mut Engine::default(), now).unwrap();
    cluster.mappings.clear();
    let settled = cluster.settle(&mut Engine::default(), now).unwrap();
    let is_reported = settled.notices.iter().flatten().any(|notice| matches!(notice, Notice::Standing(_)));
    let is_made = cluster.ledger.body.readable().is_none_or(|ledger| ledger.lines.0.is_empty());
    assert!(is_made || is_reported, "a revocation was neither made nor reported");
}
