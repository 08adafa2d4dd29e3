//! An admission policy refuses some changes, and the others are written.

use std::time::Duration;

use super::driven::{Driven, accepting, losing};
use crate::access::step::WriteResult;
use crate::model::{Note, Reason};

fn policy(roles: &str) -> (bool, WriteResult) {
    if roles.contains("bad") {
        (false, WriteResult::Refused(Note::new(Reason::RequestRefused, "no")))
    } else {
        accepting(roles)
    }
}

fn mappings(count: usize, is_bad: impl Fn(usize) -> bool) -> Vec<(String, &'static str)> {
    (0..count).map(|n| (format!("m{n:03}"), if is_bad(n) { "bad" } else { "g" })).collect()
}

fn lines(driven: &Driven) -> usize {
    driven.roles().matches("rolearn").count()
}

#[test]
fn the_refused_lines_are_found_in_few_writes_and_then_delay_nobody() {
    let mut driven = Driven::new();
    let all = mappings(201, |n| n == 3 || n == 150);
    driven.map(&all[..200]);
    assert!(driven.pass(policy).len() <= 32);
    assert_eq!(lines(&driven), 198);
    driven.map(&all);
    assert_eq!(driven.pass(policy), [true]);

    driven.now.instant = driven.again_at.unwrap();
    assert_eq!(driven.pass(accepting), [true]);
    assert_eq!((lines(&driven), driven.again_at), (201, None));
}

#[test]
fn a_refused_mapping_that_is_corrected_does_not_wait_for_the_retry() {
    let mut driven = Driven::new();
    driven.map(&[("m", "bad")]);
    assert_eq!(driven.pass(policy), [false]);
    driven.map(&[("m", "g")]);
    assert_eq!(driven.pass(policy), [true]);
}

#[test]
fn a_revocation_is_the_first_thing_tried_after_a_refusal() {
    let mut driven = Driven::new();
    driven.map(&[("leaver", "g")]);
    driven.pass(policy);
    driven.map(&[mappings(100, |_| true), vec![("leaver".into(), "g")]].concat());
    driven.pass(losing);
    driven.map(&mappings(100, |_| true));
    assert_eq!(driven.pass(policy)[..2], [false, true]);
    assert_eq!(lines(&driven), 0);
}

#[test]
fn many_refusals_cost_a_bounded_number_of_writes_and_the_good_line_still_gets_its_turn() {
    let mut driven = Driven::new();
    driven.map(&mappings(100, |n| n != 99));
    for _ in 0..7 {
        assert!(driven.pass(policy).len() <= 40);
        assert!(driven.pass(policy).is_empty());
        driven.now.instant += Duration::from_secs(60);
    }
    assert_eq!(lines(&driven), 1);
}
