//! A seeded random walk over the slips of a platform team, with the guard on.

use fastrand::Rng;
use serde_json::{Value, json};

use super::ack::Fault;
use super::world::{ADMIN, World, role};
use crate::access::entries::Freshness;
use crate::access::ownership::ON_DELETE;

const WALKS: u64 = 12;
const ROUNDS: usize = 8;
const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const CHART: &str = "chart";

struct Walk {
    world: World,
    random: Rng,
    /// aws-auth as it has been.
    copies: Vec<Value>,
    /// In this round someone has asked for what may leave no admin, or has taken an admin's line away.
    may_lose_the_last_admin: bool,
    revocations: usize,
    holds: usize,
    steps: Vec<String>,
}

impl Walk {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let backend = random.choice(["aws-auth", "both", "access-entries"]).unwrap();
        let mut world = World::guarded(backend, &[("a", ADMIN), ("b", "dev"), ("c", "dev")]);
        world.flags.extend(["settle=2s", "max=2", "window=30s"].map(|it| format!("--identity-revocation-guard-{it}")));
        world.restart();
        let (copies, steps) = (vec![world.aws_auth.clone()], vec![format!("seed {seed}, on {backend}")]);
        Self { world, random, copies, may_lose_the_last_admin: false, revocations: 0, holds: 0, steps }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn slip(&mut self) -> String {
        let name = self.pick(&NAMES);
        let is_mapped = self.world.mappings.contains_key(name);
        match self.random.u8(..20) {
            0..=2 => {
                let group = self.pick(&[ADMIN, "dev", "dev", "system:monitoring"]);
                self.world.map(name, group);
                format!("map {name} to {group}")
            }
            3 | 4 => {
                self.world.unmap(name);
                format!("unmap {name}")
            }
            5 => {
                NAMES.iter().for_each(|name| self.world.unmap(name));
                "prune".into()
            }
            6 if is_mapped => {
                self.world.edit(name, json!({"spec": {"arn": role(&format!("wrong/{name}"))}}));
                format!("give {name} a wrong path")
            }
            7 | 8 => self.put_back_a_copy(),
            9 => {
                self.world.restart();
                self.world.freshness = Freshness::Loading;
                "restart".into()
            }
            10 => {
                self.world.roll_back();
                "roll back".into()
            }
            11..=13 => {
                let backend = self.pick(&["aws-auth", "both", "access-entries", "access-entries"]);
                let has_entries = self.world.ack.aws.keys().any(|key| key.starts_with("arn:"));
                let cluster = if has_entries { self.pick(&["prod", "prod", "other"]) } else { "prod" };
                self.world.switch(backend);
                self.world.restart_with(&format!("--identity-access-entries-cluster-name={cluster}"));
                format!("restart with {backend} in {cluster}")
            }
            14 => {
                let is_given = self.random.bool();
                self.world.chart_maps(CHART, ADMIN);
                self.world.flags.extend((!is_given).then(|| "--identity-mappings=[]".into()));
                format!("the chart has its admin: {is_given}")
            }
            15 => {
                self.world.ack.fault = self.pick(&[Fault::Down, Fault::Creates, Fault::Deletes, Fault::Everything]);
                format!("ACK has the fault {:?}", self.world.ack.fault)
            }
            16 => {
                self.world.refuses_ledger = true;
                "the ledger refuses writes".into()
            }
            _ => self.on_purpose(name, is_mapped),
        }
    }

    fn on_purpose(&mut self, name: &str, is_mapped: bool) -> String {
        let digests = self.world.digests().join("+");
        match self.random.u8(..3) {
            0 if is_mapped => {
                self.world.edit(name, json!({"metadata": {"annotations": {ON_DELETE: "remove"}}}));
                self.world.unmap(name);
            }
            1 if is_mapped => {
                self.world.edit(name, json!({"spec": {"expiresAt": self.world.now().to_string()}}));
            }
            _ if !digests.is_empty() => {
                self.world.restart_with(&format!("--identity-revocation-guard-confirm={digests}"));
            }
            _ => return String::new(),
        }
        self.may_lose_the_last_admin = true;
        format!("end {name} on purpose, or confirm {digests}")
    }

    fn put_back_a_copy(&mut self) -> String {
        let admins = |world: &World| NAMES.map(|name| world.line_rights(name).as_deref() == Some(ADMIN));
        let before = (admins(&self.world), self.world.line_rights(CHART));
        self.world.aws_auth = self.copies[self.random.usize(..self.copies.len())].clone();
        let lacks_an_admin = before.0.iter().zip(admins(&self.world)).any(|(was, is)| *was && !is);
        self.may_lose_the_last_admin |= lacks_an_admin || before.1 != self.world.line_rights(CHART);
        format!("put back {:?}", self.world.roles())
    }

    /// An admin whose new entry has yet to get its policy is without rights for a moment, by ACK's design.
    fn has_an_admin(&self) -> bool {
        NAMES.into_iter().chain([CHART]).any(|name| {
            let is_moving = self.world.object(name)["spec"]["accessPolicies"].get(0).is_some();
            let rights = [self.world.rights(name), self.world.line_rights(name).filter(|_| is_moving)];
            rights.contains(&Some(ADMIN.into()))
        })
    }

    /// Some writes of objects are lost.
    fn run(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.world.revoked.clear();
            self.world.pass(&mut |_| self.random.u8(..8) > 0);
            self.world.freshness = Freshness::Current;
            for name in &self.world.revoked {
                assert_eq!(self.world.rights(name), None, "{name} is called revoked after {:#?}", self.steps);
            }
            self.revocations += self.world.revoked.len();
            self.world.ack_runs();
            self.world.wait(1);
            assert!(self.may_lose_the_last_admin || self.has_an_admin(), "no admin after {:#?}", self.steps);
        }
    }

    fn round(&mut self) {
        for _ in 0..self.random.usize(1..6) {
            let slip = self.slip();
            let seconds = self.pick(&[0, 1, 1, 3, 6]);
            self.steps.push(format!("{slip}, and {seconds} s pass"));
            self.run(seconds);
        }
        (self.world.ack.fault, self.world.refuses_ledger) = (Fault::None, false);
        self.run(20);
        self.holds += self.world.holds.len();
        if self.may_lose_the_last_admin {
            self.world.unmap("a");
            self.world.map("a", ADMIN);
            self.run(20);
        }
        self.may_lose_the_last_admin = !self.has_an_admin();
        self.copies.push(self.world.aws_auth.clone());
        self.steps.push("the round ends".into());
    }
}

#[test]
fn an_admin_remains_unless_someone_asked_otherwise_and_a_logged_revoke_means_no_access() {
    let (mut revocations, mut holds) = (0, 0);
    for seed in 0..WALKS {
        let mut walk = Walk::new(seed);
        (0..ROUNDS).for_each(|_| walk.round());
        revocations += walk.revocations;
        holds += walk.holds;
    }
    assert!(revocations > 20 && holds > 20, "the walks show too little: {revocations} revoked, {holds} held");
}
