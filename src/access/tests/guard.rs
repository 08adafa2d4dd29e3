//! The revocation guard, on a clock that the tests move.

use std::rc::Rc;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use rstest::rstest;

use super::world::{Named, World, at, expiring, full, mapping};
use crate::access::decide::guard::Settings;
use crate::access::decide::plan::plan;
use crate::access::decide::{Guard, Plan, Verdict};
use crate::access::mapping::AllowLists;
use crate::access::ownership::OnDelete;

const MAX: usize = 3;
const SETTLE: u64 = 10;

struct Guarded {
    world: World,
    named: Vec<Named>,
    guard: Guard,
    settings: Settings,
    now: Instant,
    verdict: Verdict,
}

fn numbered(n: usize) -> Named {
    mapping(&format!("m{n}"), &format!("R/M{n}"), &["g"])
}

impl Guarded {
    fn new(count: usize) -> Self {
        Self::of(World::default(), (0..count).map(numbered).collect())
    }

    fn of(mut world: World, named: Vec<Named>) -> Self {
        world.apply(&named);
        let settings = Settings { enabled: true, max: MAX, settle: Duration::from_secs(SETTLE), confirm: None };
        Self { world, named, guard: Guard::default(), settings, now: Instant::now(), verdict: Verdict::default() }
    }

    fn look(&mut self) {
        self.look_and(World::write);
    }

    fn look_and(&mut self, write: impl FnOnce(&mut World, &Plan)) {
        let mut input = self.world.input(&self.named);
        Rc::make_mut(&mut input.settings).guard = self.settings.clone();
        let map = self.world.map();
        let (cleared, verdict) = self.guard.review(&input, &map, self.now);
        self.verdict = verdict;
        write(&mut self.world, &plan(input, &map, &cleared));
    }

    /// Looks only when the guard has asked to.
    fn wait(&mut self, seconds: u64) {
        let end = self.now + Duration::from_secs(seconds);
        while let Some(due) = self.verdict.due.filter(|due| *due <= end) {
            self.now = due;
            self.look();
        }
        self.now = end;
    }

    fn delete(&mut self, count: usize) {
        self.named.truncate(self.named.len() - count);
        self.look();
    }

    fn restart(&mut self) {
        self.guard = Guard::default();
        self.look();
    }

    fn lines(&self) -> usize {
        self.world.texts[0].matches("rolearn").count()
    }

    fn digest(&self) -> String {
        let announcement = self.verdict.announcement.as_deref().unwrap();
        announcement.strip_prefix("identity.revocationGuard.confirm=").unwrap().split(' ').next().unwrap().into()
    }
}

#[test]
fn a_small_set_goes_once_it_has_settled_counted_afresh_after_a_change_or_a_restart() {
    let mut guarded = Guarded::new(5);
    guarded.delete(MAX - 1);
    guarded.wait(SETTLE - 1);
    guarded.delete(1);
    guarded.wait(SETTLE - 1);
    guarded.restart();
    guarded.wait(SETTLE - 1);
    assert_eq!((guarded.lines(), guarded.verdict.held), (5, 0));
    guarded.wait(1);
    assert_eq!(guarded.lines(), 5 - MAX);
}

#[test]
fn a_small_set_that_keeps_changing_waits_six_times_settle_at_most() {
    let mut guarded = Guarded::new(3);
    guarded.delete(1);
    for turn in 0..12 {
        assert!(guarded.world.groups("R/m2").is_some());
        guarded.named = (0..1 + turn % 2).map(numbered).collect();
        guarded.look();
        guarded.wait(SETTLE / 2);
    }
    assert_eq!(guarded.world.groups("R/m2"), None);
}

#[test]
fn a_large_set_is_held_whole_across_restarts_until_its_own_digest_is_confirmed() {
    let mut guarded = Guarded::new(6);
    guarded.delete(MAX + 1);
    assert_eq!((guarded.verdict.held, &guarded.verdict.announcement), (4, &None));
    guarded.wait(SETTLE);
    // Of "arn:aws:iam::111122223333:role/m2\n…m5". A confirmation must outlast an upgrade.
    assert_eq!(guarded.digest(), "bkffdbacljjo");
    assert!(guarded.verdict.announcement.as_ref().unwrap().ends_with(&full("R/m2, R/m3, R/m4, R/m5")));

    guarded.settings.confirm = Some(format!(" {} ", guarded.digest().to_uppercase()));
    guarded.named.pop();
    guarded.restart();
    guarded.wait(100 * SETTLE);
    assert_eq!((guarded.lines(), guarded.verdict.held), (6, 5));
    assert!(guarded.verdict.stale_confirm.is_some());

    guarded.named.push(numbered(1));
    guarded.look();
    guarded.wait(SETTLE);
    assert_eq!((guarded.lines(), guarded.verdict.held, &guarded.verdict.stale_confirm), (2, 0, &None));
    guarded.look();
    assert!(guarded.verdict.stale_confirm.is_some());
}

#[test]
fn a_restore_that_arrives_one_mapping_at_a_time_loses_none() {
    let mut guarded = Guarded::new(6);
    guarded.delete(6);
    guarded.wait(100 * SETTLE);
    for n in 0..6 {
        guarded.named.push(numbered(n));
        guarded.look();
        guarded.wait(SETTLE - 1);
        assert_eq!(guarded.lines(), 6);
    }
    assert_eq!(guarded.verdict.due, None);
}

#[test]
fn a_large_set_that_never_settles_is_still_announced() {
    let mut guarded = Guarded::new(30);
    guarded.delete(MAX + 1);
    let is_announced = (0..12).any(|_| {
        guarded.delete(1);
        guarded.wait(SETTLE / 2);
        guarded.verdict.announcement.is_some()
    });
    assert!(is_announced);
}

#[test]
fn grants_updates_expiry_and_on_delete_remove_pass_a_held_set() {
    let world = World { on_delete: [("fired", OnDelete::Remove)].into(), ..World::default() };
    let others =
        [mapping("mover", "R/mover", &[]), expiring("guest", "R/guest", &[], 10), mapping("fired", "R/fired", &[])];
    let mut guarded = Guarded::of(world, others.into_iter().chain((0..4).map(numbered)).collect());
    guarded.delete(4);
    guarded.wait(SETTLE);
    let digest = guarded.digest();
    guarded.named = vec![mapping("mover", "R/mover", &["new"]), mapping("new", "R/new", &[])];
    guarded.look();
    assert_eq!(guarded.verdict.held, 5);
    guarded.world.now = at(10);
    guarded.look();
    let groups = ["R/mover", "R/new", "R/guest", "R/fired"].map(|arn| guarded.world.groups(arn));
    assert_eq!(groups, [Some(vec!["new".into()]), Some(Vec::new()), None, None]);
    guarded.wait(SETTLE);
    assert_eq!(guarded.digest(), digest);
}

#[rstest]
#[case::released(World { keep: true, ..World::default() })]
#[case::orphaned(World { crd_gone: true, ..World::default() })]
fn entries_that_would_stay_anyway_are_not_pending(#[case] world: World) {
    let mut guarded = Guarded::of(world, (0..6).map(numbered).collect());
    guarded.delete(6);
    assert_eq!((guarded.verdict.held, guarded.verdict.due), (0, None));
}

#[test]
fn entries_that_a_new_allow_list_forbids_go_through_the_guard() {
    let mut guarded = Guarded::of(World { keep: true, ..World::default() }, (0..6).map(numbered).collect());
    guarded.world.allow = AllowLists { groups: Some(Vec::new()), ..AllowLists::default() };
    guarded.look();
    guarded.wait(SETTLE);
    assert_eq!((guarded.lines(), guarded.verdict.held), (6, 6));
}

#[test]
fn what_was_let_through_is_not_held_again_after_a_failed_write_unless_it_was_restored() {
    let mut guarded = Guarded::new(9);
    guarded.delete(2);
    guarded.now += Duration::from_secs(SETTLE);
    guarded.look_and(|_, plan| assert_eq!(plan.change_ids().len(), 2));
    guarded.named.push(numbered(7));
    guarded.look_and(|_, _| ());
    guarded.delete(5);
    assert_eq!((guarded.lines(), guarded.verdict.held), (8, 5));
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn a_prune_that_passes_max_in_time_revokes_nothing_whatever_the_restarts(
        steps in prop::collection::vec((0..SETTLE, prop::bool::weighted(0.3)), MAX + 1..12),
        earlier_confirm in any::<bool>(),
    ) {
        let mut guarded = Guarded::new(12);
        if earlier_confirm && steps.len() > MAX + 1 {
            // The digest of a set that this prune passes through.
            let mut earlier = Guarded::new(12);
            earlier.delete(MAX + 1);
            earlier.wait(SETTLE);
            guarded.settings.confirm = Some(earlier.digest());
        }
        for (pause, restarts) in &steps {
            guarded.wait(*pause);
            if *restarts {
                guarded.restart();
            }
            guarded.delete(1);
        }
        guarded.wait(10 * SETTLE);
        guarded.restart();
        guarded.wait(10 * SETTLE);
        prop_assert_eq!((guarded.lines(), guarded.verdict.held), (12, steps.len()));
    }
}
