//! Any text is read or refused, and any edit that passes its proof is right. `tests/fuzz/run` runs this.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only a part of the access core is called")]

// By path, so that the fuzzer need not build the operator's dependencies.
#[path = "../../src/access/mod.rs"]
mod access;
#[path = "../../src/names.rs"]
mod names;
#[path = "../../src/reason.rs"]
mod reason;

use access::aws_auth::edit::{self, Edit, NewEntry};
use access::aws_auth::key::Key;
use access::aws_auth::list::List;
use access::aws_auth::map::Parsed;
use access::grant::Grant;
use access::input::{Input, Ownership};
use access::mapping::{Checked, Mapping, Spec};
use access::plan::plan;
use access::record::{OnDelete, owner_digest};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(list) = List::parse(Key::Roles, text) {
        edit_some_items(&list);
    }
    grant_and_revoke(text);
});

fn edit_some_items(list: &List) {
    let grant = Grant::new("u", [list.text.lines().next().unwrap_or_default()]);
    let entry = NewEntry { arn: "new", grant: &grant };
    check(list, &Edit { added: vec![entry], ..Edit::default() });
    let Some(last) = list.items.len().checked_sub(1) else { return };
    let some = list.text.len() % list.items.len();
    check(list, &Edit { changed: [(some, None)].into(), added: Vec::new() });
    check(list, &Edit { changed: [(some, Some(entry))].into(), added: Vec::new() });
    check(list, &Edit { changed: [(some, None), (last, None)].into(), added: vec![entry] });
}

/// The proof may have read only an excerpt. Reading all of the text must give the same.
fn check(list: &List, edit: &Edit) {
    if let Some(edited) = edit::apply(list, edit) {
        assert_eq!(List::parse(Key::Roles, &edited.text), Ok(edited));
    }
}

fn grant_and_revoke(text: &str) {
    let read = |text: &str| Parsed::default().read(&[("mapRoles".into(), text.into())].into(), 0, 0);
    let arn = "arn:aws:iam::111122223333:role/f1".into();
    let checked = Checked::from(Spec { arn, username: "u".into(), groups: Some(vec!["g".into()]), expires_at: None });
    let mappings = [Mapping {
        name: "m",
        from_chart: true,
        owner: owner_digest(true, "m"),
        wanted: Some(&checked.wanted),
        on_delete: OnDelete::Remove,
    }];
    let before = read(text);
    let granted = plan(&Input { mappings: &mappings, adopt: true, ..Input::default() }, &before);
    let after = before.with(&granted.lists);
    let ownership = Ownership { record: granted.record.clone(), ..Ownership::default() };
    let revoked = plan(&Input { ownership, ..Input::default() }, &after);
    let is_silent = access::warnings::standing(&revoked, &after, false).is_empty();
    assert!(revoked.record.0.is_empty() || !is_silent, "a revocation was neither made nor reported");
}
