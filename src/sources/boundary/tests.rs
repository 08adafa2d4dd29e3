use proptest::prelude::*;
use rstest::rstest;
use serde_json::{Value, json};

use super::*;
use crate::model::Object;
use crate::sources::LOCAL_SERVER;
use crate::sources::fixtures::{settings, source_json};

fn destinations(pattern: &str) -> Value {
    json!([{"server": LOCAL_SERVER, "namespace": pattern}])
}

fn request(created: usize, namespace: &str, pattern: &str) -> Option<Request> {
    let metadata = json!({"namespace": "argocd", "creationTimestamp": format!("{created:05}")});
    let spec = json!({"sourceNamespace": namespace, "source": {"repoURL": "r"}, "destinations": destinations(pattern)});
    Some(Request::of(&settings(), &Object::from_json(json!({"metadata": metadata, "spec": spec}))))
}

fn holding(name: &str, is_ours: bool, namespace: &str, pattern: &str) -> Option<Holding> {
    let labels = if is_ours { marks::labels(name, &Default::default()) } else { json!({}) };
    let metadata = json!({"name": name, "labels": labels, "annotations": {marks::NAMESPACES: namespace}});
    let project = json!({"metadata": metadata, "spec": {"destinations": destinations(pattern)}});
    Some(Holding::of(&settings(), &Object::from_json(project)))
}

fn reason(boundary: &mut Boundary, name: &str) -> &'static str {
    boundary.settle();
    boundary.verdict(name).unwrap().as_ref().map_or_else(|note| note.reason.as_str(), |()| "accepted")
}

#[rstest]
#[case("other", "cf-b", "b-*", "accepted")]
#[case("other", "cf-a", "b-*", "NamespaceTaken")]
#[case("other", "a-apps", "b-*", "NamespaceTaken")]
#[case("other", "cf-b", "*f-a", "DestinationOverlap")]
#[case("a-restricted", "cf-b", "b-*", "NameConflict")]
fn the_newer_source_gives_way_until_the_older_goes(
    #[case] name: &str,
    #[case] namespace: &str,
    #[case] pattern: &str,
    #[case] expected: &str,
) {
    let mut boundary = Boundary::default();
    boundary.set_source(name, request(2, namespace, pattern));
    assert_eq!(reason(&mut boundary, name), "accepted");
    boundary.set_source("a", request(1, "cf-a", "a-*"));
    assert_eq!([reason(&mut boundary, "a"), reason(&mut boundary, name)], ["accepted", expected]);
    boundary.set_source("a", None);
    assert_eq!(reason(&mut boundary, name), "accepted");
}

/// Changes a request in what the plain one leaves off.
fn edited(request: Option<Request>, edit: impl FnOnce(&mut Request)) -> Option<Request> {
    let mut request = request?;
    edit(&mut request);
    Some(request)
}

#[test]
fn an_established_source_comes_before_an_older_newcomer() {
    let mut boundary = Boundary::default();
    boundary.set_source("older", request(1, "cf", "a"));
    boundary.set_source("newer", edited(request(2, "cf", "b"), |it| it.established = true));
    assert_eq!([reason(&mut boundary, "older"), reason(&mut boundary, "newer")], ["NamespaceTaken", "accepted"]);
}

#[rstest]
#[case::its_namespace("cf-a", "b", "NamespaceTaken")]
#[case::one_of_its_destinations("a-apps", "b", "NamespaceTaken")]
#[case::deploying_to_it("cf-b", "cf-*", "DestinationOverlap")]
fn a_deleted_sources_project_counts_for_as_long_as_it_stays(
    #[case] namespace: &str,
    #[case] pattern: &str,
    #[case] expected: &str,
) {
    let mut boundary = Boundary::default();
    boundary.set_project("a", holding("a", true, "cf-a", "a-*"));
    boundary.set_source("b", request(1, namespace, pattern));
    assert_eq!(reason(&mut boundary, "b"), expected);
    boundary.set_project("a", None);
    assert_eq!(reason(&mut boundary, "b"), "accepted");
}

#[test]
fn what_a_source_already_holds_is_not_judged_again() {
    let mut boundary = Boundary::default();
    boundary.set_source("a", request(2, "cf-a", "x-*"));
    boundary.set_project("a", holding("a", true, "cf-a", "x-*"));
    boundary.set_project("b", holding("b", true, "x-b", "cf-*"));
    assert_eq!(reason(&mut boundary, "a"), "accepted");
    boundary.set_source("a", request(2, "cf-a", "x-?"));
    assert_eq!(reason(&mut boundary, "a"), "DestinationOverlap");
}

#[rstest]
#[case(Ownership::Source("a".into()), false, "accepted")]
#[case(Ownership::Source("b".into()), true, "NameConflict")]
#[case(Ownership::Adoptable, false, "NameConflict")]
#[case(Ownership::Adoptable, true, "accepted")]
#[case(Ownership::Foreign, true, "NameConflict")]
fn an_object_with_the_sources_name_must_be_its_own_or_adopted(
    #[case] ownership: Ownership,
    #[case] adopts: bool,
    #[case] expected: &str,
) {
    let mut source = source_json(json!({}));
    source["metadata"]["annotations"] = json!({marks::ADOPT: adopts.to_string()});
    let mut boundary = Boundary::default();
    boundary.set_source("a", Some(Request::of(&settings(), &Object::from_json(source))));
    boundary.set_application("a", Some(ownership));
    assert_eq!(reason(&mut boundary, "a"), expected);
}

#[test]
fn argo_cds_own_project_and_a_strangers_are_not_taken() {
    let mut boundary = Boundary::default();
    boundary.set_source("default", request(1, "cf-default", "x"));
    boundary.set_source("a", request(2, "cf-a", "y"));
    boundary.set_project("a-restricted", holding("a-restricted", false, "", "z"));
    assert_eq!([reason(&mut boundary, "default"), reason(&mut boundary, "a")], ["NameConflict"; 2]);
}

#[test]
fn a_project_that_awaits_adoption_keeps_others_out() {
    let mut boundary = Boundary::default();
    boundary.set_project("old", holding("old", false, "cf-old", "x"));
    boundary.set_source("new", request(1, "cf-old", "y"));
    assert_eq!(reason(&mut boundary, "new"), "accepted");
    boundary.set_source("old", request(2, "cf-old", "x"));
    assert_eq!(reason(&mut boundary, "new"), "NamespaceTaken");
}

#[test]
fn admission_judges_a_source_as_if_it_came_last_unless_it_is_established() {
    let mut boundary = Boundary::default();
    boundary.set_source("waiting", request(2, "cf", "a"));
    boundary.settle();
    let newcomer = request(1, "cf", "b").unwrap();
    assert_eq!(boundary.admit("b", &newcomer).unwrap_err().reason.as_str(), "NamespaceTaken");
    assert_eq!(boundary.admit("b", &edited(Some(newcomer), |it| it.established = true).unwrap()), Ok(()));
}

#[test]
fn a_namespace_stays_taken_while_a_write_is_under_way() {
    let mut boundary = Boundary::default();
    boundary.set_source("a", request(1, "cf", "a"));
    boundary.set_source("b", request(2, "cf", "b"));
    boundary.set_writing("a", true);
    boundary.set_source("a", None);
    assert_eq!(reason(&mut boundary, "b"), "NamespaceTaken");
    boundary.set_writing("a", false);
    assert_eq!(reason(&mut boundary, "b"), "accepted");
}

#[test]
fn one_change_among_many_wildcards_puts_one_source_in_doubt() {
    let mut boundary = Boundary::default();
    for n in 0..300 {
        boundary.set_source(&format!("team{n}"), request(n, &format!("team{n}-source"), &format!("*-team{n}")));
    }
    assert_eq!(boundary.settle().len(), 300);
    boundary.set_project("team7", holding("team7", true, "team7-source", "*-team7"));
    assert_eq!(boundary.in_doubt, HashSet::from(["team7".into()]));
}

const NAMES: [&str; 5] = ["a", "a-restricted", "b", "c", "d"];
const NAMESPACES: [&str; 4] = ["n-a", "n-b", "m-b", "o"];
const PATTERNS: [&str; 6] = ["x", "y-*", "n-*", "*-b", "o", "{m,n}-?"];

type Step = (u8, usize, usize, usize, usize);

fn take(boundary: &mut Boundary, &(action, name, created, namespace, pattern): &Step) {
    let (name, namespace, pattern) = (NAMES[name], NAMESPACES[namespace], PATTERNS[pattern]);
    match action {
        0..=3 => boundary.set_source(name, request(created, namespace, pattern)),
        4 => boundary.set_source(
            name,
            request(created, namespace, pattern).map(|mut request| {
                request.established = created % 2 == 0;
                request.deleting = created == 1;
                request
            }),
        ),
        5 => boundary.set_source(name, None),
        6 => boundary.set_project(name, holding(name, created > 0, namespace, pattern)),
        7 => boundary.set_project(name, None),
        8 => boundary.set_writing(name, created % 2 == 0),
        _ => boundary.set_application(name, (created == 0).then_some(Ownership::Foreign)),
    }
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn judging_after_each_change_agrees_with_judging_everything_once(
        steps in prop::collection::vec((0..10u8, 0..5usize, 0..4usize, 0..4usize, 0..6usize), 1..20),
    ) {
        let mut gradual = Boundary::default();
        for (done, step) in steps.iter().enumerate() {
            take(&mut gradual, step);
            gradual.settle();
            let mut at_once = Boundary::default();
            steps[..=done].iter().for_each(|step| take(&mut at_once, step));
            at_once.settle();
            prop_assert_eq!(&gradual.verdicts, &at_once.verdicts);
        }
    }
}
