//! Runs electors against a model Lease, with every request and reply delayed or lost at will.

use std::time::{Duration, Instant};

use proptest::prelude::*;

use super::elector::{Elector, Record, Step, Timings};

#[derive(Clone, Debug)]
enum Happening {
    Time(u64),
    /// One candidate's request moves on: it is sent, or handled, or answered.
    Progress(usize),
    /// It gives up on its request, which the server may still handle later.
    Timeout(usize),
    LateArrival,
    /// Someone rewrites the Lease's timestamps to anything at all, which only its version shows.
    Touch,
    Delete,
}

#[derive(Clone)]
struct Write {
    over: Option<String>,
    holder: String,
    duration: Duration,
    sent: Instant,
}

enum Request {
    Reading,
    Read(Option<Record>),
    /// Decided on, by a process that may then freeze before it sends.
    Writing(Write),
    Written(Option<Record>, Instant),
}

#[derive(Default)]
struct Server {
    lease: Option<Record>,
    versions: u32,
}

impl Server {
    fn write(&mut self, write: &Write) -> Option<Record> {
        if self.lease.as_ref().map(|lease| &lease.version) != write.over.as_ref() {
            return None;
        }
        self.versions += 1;
        let (version, holder) = (self.versions.to_string(), write.holder.clone());
        self.lease = Some(Record { version, holder, duration: write.duration });
        self.lease.clone()
    }
}

struct World {
    now: Instant,
    server: Server,
    candidates: Vec<(Elector, Request)>,
    abandoned: Vec<Write>,
}

impl World {
    /// The candidates have different timings, and all have seen the Lease.
    fn new() -> Self {
        let now = Instant::now();
        let released = Record { version: "0".into(), holder: String::new(), duration: Duration::from_secs(1) };
        let candidate = |(name, lease, renew)| {
            let [lease_duration, renew_deadline, retry_period] = [lease, renew, 2].map(Duration::from_secs);
            let mut elector = Elector::new(name, Timings { lease_duration, renew_deadline, retry_period });
            elector.observe(Some(released.clone()), now);
            (elector, Request::Reading)
        };
        let candidates = [("a", 15, 10), ("b", 15, 14), ("c", 20, 12)].map(candidate).into();
        Self { now, server: Server { lease: Some(released), versions: 0 }, candidates, abandoned: Vec::new() }
    }

    fn progress(&mut self, index: usize) {
        let (now, (elector, request)) = (self.now, &mut self.candidates[index]);
        let decide = |elector: &Elector, seen: Option<Record>| match elector.step(now) {
            Step::WaitUntil(_) => Request::Reading,
            Step::Write { holder, duration } => {
                Request::Writing(Write { over: seen.map(|seen| seen.version), holder, duration, sent: now })
            }
        };
        *request = match std::mem::replace(request, Request::Reading) {
            Request::Reading => Request::Read(self.server.lease.clone()),
            Request::Read(seen) => {
                elector.observe(seen.clone(), now);
                decide(elector, seen)
            }
            Request::Writing(write) => Request::Written(self.server.write(&write), write.sent),
            Request::Written(None, _) => Request::Reading,
            Request::Written(Some(record), sent) => {
                elector.wrote(record.clone(), sent, now);
                decide(elector, Some(record))
            }
        };
    }

    fn happen(&mut self, happening: &Happening) {
        match *happening {
            Happening::Time(milliseconds) => self.now += Duration::from_millis(milliseconds),
            Happening::Progress(index) => self.progress(index),
            Happening::Timeout(index) => {
                if let Request::Writing(write) = std::mem::replace(&mut self.candidates[index].1, Request::Reading) {
                    self.abandoned.push(write);
                }
            }
            Happening::LateArrival => drop(self.abandoned.pop().map(|write| self.server.write(&write))),
            Happening::Touch => {
                if let Some(Record { version, holder, duration }) = self.server.lease.clone() {
                    self.server.write(&Write { over: Some(version), holder, duration, sent: self.now });
                }
            }
            Happening::Delete => self.server.lease = None,
        }
    }

    fn leaders(&self) -> usize {
        self.candidates.iter().filter(|(elector, _)| elector.leads_until(self.now).is_some()).count()
    }
}

fn happening() -> impl Strategy<Value = Happening> {
    prop_oneof![
        30 => (0..3usize).prop_map(Happening::Progress),
        6 => (0..9000u64).prop_map(Happening::Time),
        3 => (0..3usize).prop_map(Happening::Timeout),
        2 => Just(Happening::LateArrival),
        1 => Just(Happening::Touch),
        1 => Just(Happening::Delete),
    ]
}

proptest! {
    #![proptest_config(crate::seeded(600))]

    #[test]
    fn leadership_never_overlaps_and_returns_when_the_faults_end(history in prop::collection::vec(happening(), 0..400)) {
        let mut world = World::new();
        let calm = (0..120).flat_map(|_| [0, 1, 2].map(Happening::Progress).into_iter().chain([Happening::Time(500)]));
        for happening in history.into_iter().chain(calm) {
            world.happen(&happening);
            prop_assert!(world.leaders() <= 1);
        }
        prop_assert_eq!(world.leaders(), 1);
    }
}
