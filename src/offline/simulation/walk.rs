//! A seeded random walk over mappings, backends, restarts and failures.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::json;

use super::ack::{Entry, Fault};
use super::world::{ADMIN, World, line, role};
use crate::access::entries::Freshness;

const WALKS: u64 = 10;
const STEPS: usize = 100;
const OURS: [&str; 4] = ["a", "b", "c", "d"];
/// Others have a line, an object, and an entry in AWS for these.
const THEIRS: [&str; 3] = ["in-aws-auth", "in-an-object", "in-aws"];
const CHART: &str = "chart";

struct Walk {
    world: World,
    random: Rng,
    /// The admins who have had their rights since their mapping last changed.
    admins: BTreeSet<&'static str>,
    steps: Vec<String>,
}

impl Walk {
    fn new(seed: u64) -> Self {
        let mut world = World::new("aws-auth", &line(THEIRS[0], "theirs"));
        let spec = json!({"principalARN": role(THEIRS[1]), "clusterName": "prod", "username": "x"});
        world.store("theirs", json!({"metadata": {"namespace": "other"}, "spec": spec}));
        world.ack.aws.insert(role(THEIRS[2]), Entry::by_hand("x"));
        world.chart_maps(CHART, ADMIN);
        OURS.iter().for_each(|name| world.map(name, ADMIN));
        world.run(4);
        Self { world, random: Rng::with_seed(seed), admins: BTreeSet::new(), steps: vec![format!("seed {seed}")] }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn disturb(&mut self) -> String {
        let name = self.pick(&[&OURS[..], &OURS, &THEIRS].concat());
        match self.random.u8(..24) {
            0..=2 => {
                let group = self.pick(&[ADMIN, ADMIN, "dev", "system:monitoring"]);
                self.admins.remove(name);
                self.world.map(name, group);
                format!("map {name} to {group}")
            }
            3 => {
                self.admins.remove(name);
                self.world.unmap(name);
                format!("unmap {name}")
            }
            4 if OURS.contains(&name) && self.world.mappings.contains_key(name) => {
                self.world.edit(name, json!({"spec": {"arn": role(&format!("path/{name}"))}}));
                format!("give {name} a path")
            }
            5 | 6 => {
                let backend = self.pick(&["aws-auth", "both", "access-entries", "access-entries"]);
                self.world.switch(backend);
                self.world.freshness = Freshness::Loading;
                format!("restart with {backend}")
            }
            7 => {
                self.world.restart();
                "restart".into()
            }
            8 | 9 => {
                use Fault::{Creates, Deletes, Down, Everything, Policies};
                self.world.ack.fault =
                    self.pick(&[Fault::None, Fault::None, Fault::None, Down, Creates, Policies, Deletes, Everything]);
                format!("ACK has the fault {:?}", self.world.ack.fault)
            }
            10 => {
                self.world.refuses_aws_auth = self.random.u8(..3) == 0;
                format!("aws-auth refuses writes: {}", self.world.refuses_aws_auth)
            }
            11 if self.random.bool() => {
                self.world.wait(300);
                self.world.ack.recheck_all();
                "five minutes pass, and ACK restarts".into()
            }
            _ => String::new(),
        }
    }

    /// Some writes are lost, as when the process stops between two.
    fn step(&mut self) {
        let step = self.disturb();
        self.steps.push(step);
        self.world.pass(&mut |_| self.random.u8(..5) > 0);
        self.world.freshness = Freshness::Current;
        self.check_admins();
        self.world.ack_runs();
        self.world.wait(1);
        self.check_admins();
    }

    fn group(&self, name: &str) -> Option<String> {
        let of_object = || self.world.mappings.get(name)?["spec"]["groups"][0].as_str().map(String::from);
        if name == CHART { Some(ADMIN.into()) } else { of_object() }
    }

    fn check_admins(&mut self) {
        let has_rights = |world: &World, name: &str| world.rights(name).as_deref() == Some(ADMIN);
        for name in OURS.into_iter().chain([CHART]) {
            // An entry from before the last edit may be on its way to something else.
            let object = self.world.object(name);
            let is_at_rest = object.is_null() || name == CHART || object["spec"]["accessPolicies"].get(0).is_some();
            if self.group(name).as_deref() == Some(ADMIN) && has_rights(&self.world, name) && is_at_rest {
                self.admins.insert(name);
            }
        }
        let without: Vec<_> = self.admins.iter().filter(|name| !has_rights(&self.world, name)).collect();
        assert!(without.len() <= 1, "{without:?} have no rights after {:#?}", self.steps);
    }

    fn theirs(&self) -> String {
        let aws = THEIRS.map(|name| self.world.ack.aws.get(&role(name)));
        let object = &self.world.objects["theirs"];
        let has_line = self.world.roles().contains(&line(THEIRS[0], "theirs"));
        format!("{aws:?} {} {} {has_line}", object["spec"], object["metadata"])
    }

    fn heal(&mut self) {
        (self.world.ack.fault, self.world.refuses_aws_auth) = (Fault::None, false);
        for _ in 0..50 {
            self.world.run(1);
            self.check_admins();
        }
    }
}

#[test]
fn deleted_mappings_lose_access_nothing_foreign_changes_and_admins_move_alone() {
    let mut moved_admins = 0;
    for seed in 0..WALKS {
        let mut walk = Walk::new(seed);
        let theirs = walk.theirs();
        for _ in 0..STEPS {
            walk.step();
            assert_eq!(walk.theirs(), theirs, "{:#?}", walk.steps);
            moved_admins += walk.admins.iter().filter(|name| walk.world.places(name) == "entry").count();
        }
        walk.heal();
        assert_eq!(walk.theirs(), theirs, "{:#?}", walk.steps);
        for name in OURS.into_iter().chain([CHART]) {
            assert_eq!(walk.world.rights(name), walk.group(name), "{name} after {:#?}", walk.steps);
        }
        walk.world.assert_quiet_restart();
    }
    assert!(moved_admins > 100, "the walks moved too few admins to show anything: {moved_admins}");
}
