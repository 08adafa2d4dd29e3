//! An admission policy refuses some changes, and the others are written.

use std::time::{Duration, Instant};

use super::world::{Named, World, mapping};
use crate::access::decide::plan::plan;
use crate::access::recovery::memory::Memory;
use crate::model::{Note, Reason};

struct Guarded {
    world: World,
    memory: Memory,
    now: Instant,
}

impl Guarded {
    fn new() -> Self {
        Self { world: World::new("", ""), memory: Memory::default(), now: Instant::now() }
    }

    /// One pass, against a policy that refuses any text with `forbidden`. Says of each write
    /// whether it was accepted.
    fn pass(&mut self, named: &[Named], forbidden: &str) -> Vec<bool> {
        let mappings = self.world.mappings(named);
        let mut writes = Vec::new();
        self.memory.begin_pass(self.now);
        loop {
            let input = self.world.input(self.memory.input(&mappings, self.now));
            let map = self.world.map();
            let plan = plan(&input, &map);
            let is_refused = plan.lists.iter().any(|list| list.text.contains(forbidden));
            writes.extend(plan.needs_write(&input).then_some(!is_refused));
            let next = if is_refused {
                self.memory.after_refusal(&plan, &Note::new(Reason::RequestRefused, "no"), self.now)
            } else {
                self.world.write(&plan);
                self.memory.after_success(self.now)
            };
            if next.is_break() {
                return writes;
            }
        }
    }

    fn lines(&self) -> usize {
        self.world.texts[0].matches("rolearn").count()
    }
}

fn mappings(count: usize, is_bad: impl Fn(usize) -> bool) -> Vec<Named> {
    (0..count).map(|n| mapping(&format!("m{n}"), &format!("R/m{n}"), &[if is_bad(n) { "bad" } else { "g" }])).collect()
}

#[test]
fn the_refused_entries_are_found_in_few_writes_and_then_delay_nobody() {
    let mut guarded = Guarded::new();
    let all = mappings(201, |n| n == 3 || n == 150);
    assert!(guarded.pass(&all[..200], "bad").len() <= 32);
    assert_eq!(guarded.lines(), 198);
    assert_eq!(guarded.pass(&all, "bad"), [true]);

    guarded.now = guarded.memory.next_due(guarded.now).unwrap();
    assert_eq!(guarded.pass(&all, "no policy"), [true]);
    assert_eq!((guarded.lines(), guarded.memory.next_due(guarded.now)), (201, None));
}

#[test]
fn a_refused_mapping_that_is_corrected_does_not_wait_for_the_retry() {
    let mut guarded = Guarded::new();
    assert_eq!(guarded.pass(&mappings(1, |_| true), "bad"), [false]);
    assert_eq!(guarded.pass(&mappings(1, |_| false), "bad"), [true]);
}

#[test]
fn a_revocation_is_the_first_thing_tried_after_a_refusal() {
    let mut guarded = Guarded::new();
    guarded.pass(&[mapping("leaver", "R/leaver", &[])], "bad");
    assert_eq!(guarded.pass(&mappings(100, |_| true), "bad")[..2], [false, true]);
    assert_eq!(guarded.lines(), 0);
}

#[test]
fn many_refusals_cost_a_bounded_number_of_writes_and_the_good_entry_still_gets_its_turn() {
    let mut guarded = Guarded::new();
    let all = mappings(100, |n| n != 99);
    for _ in 0..7 {
        assert!(guarded.pass(&all, "bad").len() <= 40);
        assert!(guarded.pass(&all, "bad").is_empty());
        guarded.now += Duration::from_secs(60);
    }
    assert_eq!(guarded.lines(), 1);
}
