//! Runs the identity controller's passes with no cluster: each plan is written to a copy of its objects.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::Value;

use super::entries::Entries;
use super::logins::Logins;
use crate::access::aws_auth::config_map::ConfigMap;
use crate::access::aws_auth::map::Map;
use crate::access::decide::change::Change;
use crate::access::decide::guard::Verdict;
use crate::access::decide::input::{CrdState, Input};
use crate::access::decide::plan::{Plan, plan};
use crate::access::entries::write::Write;
use crate::access::mapping::stored::StoredMapping;
use crate::access::ownership::record::Principal;
use crate::access::recovery::memory::Memory;
use crate::access::snapshot::{Observed, Observer, Snapshot};
use crate::access::views::report::report;
use crate::access::views::status::{self, State, Written};
use crate::access::views::warnings;
use crate::model::{Note, Reason};
use crate::plugin::identity::{aws_auth_id, decode_aws_auth, with_input};
use crate::plugin::kind::Kind;
use crate::plugin::objects::{Id, Manifest};
use crate::plugin::plan::findings::{Finding, Level};
use crate::plugin::plan::report::Held;

/// One write may lead to another, but not for ever. Admins move one at a time, and so each takes some more.
const MOST_PASSES: usize = 20;
const PASSES_PER_ADMIN: usize = 4;

/// All that the controller reads and writes.
#[derive(Clone)]
pub struct World {
    /// Its AccessEntries are in `entries`.
    pub snapshot: Snapshot,
    pub entries: Entries,
}

impl World {
    fn whole(&self) -> Snapshot {
        Snapshot { entries: self.entries.stored(), ..self.snapshot.clone() }
    }
}

/// The cluster once the controller has nothing left to do.
pub struct Settled {
    pub world: World,
    pub findings: Vec<Finding>,
    pub held: Option<Held>,
    /// The entries whose revocation is held.
    pub withheld: HashSet<Principal>,
}

impl Settled {
    pub fn untouched(world: World) -> Self {
        Self { world, findings: Vec::new(), held: None, withheld: HashSet::new() }
    }

    fn warn(&mut self, notes: impl IntoIterator<Item = Note>) {
        self.findings.extend(Finding::warnings(&aws_auth_id(), notes));
    }
}

/// The writes of one pass.
#[derive(Default)]
struct Writes {
    aws_auth: Option<Value>,
    entries: Vec<Write>,
}

pub struct Controller<'a> {
    pub observer: &'a Observer,
    pub now: Timestamp,
    /// Equal entries are taken over, whatever the settings say.
    pub adopts: bool,
}

impl Controller<'_> {
    pub fn settle(&self, world: World, memory: &mut Memory) -> Result<Settled, String> {
        let most_passes = MOST_PASSES + PASSES_PER_ADMIN * self.admins(&world);
        let mut settled = Settled::untouched(world);
        settled.world.entries.catch_up()?;
        for pass in 0..most_passes {
            let snapshot = settled.world.whole();
            let writes = with_input(self.observer, &snapshot, memory, self.now, |observed, input, memory| {
                self.pass(observed, input, memory, &mut settled, pass == 0)
            });
            if writes.aws_auth.is_none() && writes.entries.is_empty() {
                return Ok(settled);
            }
            if let Some(object) = writes.aws_auth {
                settled.world.snapshot.aws_auth = Some(decode_aws_auth(&Manifest::stored(object.to_string()))?);
            }
            for write in writes.entries {
                settled.world.entries.write(&write)?;
                settled.warn(write.warnings);
            }
        }
        Err(format!("the operator would still be writing after {most_passes} passes"))
    }

    fn admins(&self, world: &World) -> usize {
        let objects: Vec<_> = world.snapshot.objects.iter().map(Rc::as_ref).collect();
        let mappings = self.observer.all_mappings(&objects);
        mappings.iter().filter_map(|mapping| mapping.valid()).filter(|wanted| wanted.grant.is_admin()).count()
    }

    fn pass(
        &self,
        observed: &Observed,
        mut input: Input,
        memory: &mut Memory,
        settled: &mut Settled,
        is_first: bool,
    ) -> Writes {
        input.adopt |= self.adopts;
        let verdict = self.ask_guard(&mut input, &observed.map, memory);
        let max = self.observer.flags.guard().max;
        settled.held = verdict.digest.map(|digest| Held { count: verdict.held, max, digest });
        // A digest that has just done its work is no news.
        settled.warn(verdict.stale_confirm.filter(|_| is_first));
        let plan = plan(&input, &observed.map);
        settled.warn(memory.carried_out(&plan, &input, "", Instant::now()).warnings);
        let aws_auth = plan.needs_write(&input).then(|| self.written(observed, &plan));
        let mut writes = Writes { aws_auth, entries: Vec::new() };
        if let Some((entries, seen)) = plan.entries.as_ref().zip(input.entries.as_ref()) {
            memory.entries.planned(entries, seen);
            // This is over by the last pass, and may be the most important thing to know.
            settled.warn(entries.standing.iter().filter(|note| note.reason == Reason::MovingBack).cloned());
            writes.entries = entries.writes.clone();
        }
        if writes.aws_auth.is_none() && writes.entries.is_empty() {
            settled.findings.extend(findings(observed, &plan));
            settled.withheld = plan.changes.iter().filter_map(withheld).collect();
        }
        writes
    }

    /// Its verdict once it has waited for as long as it wants to.
    fn ask_guard(&self, input: &mut Input, map: &Map, memory: &mut Memory) -> Verdict {
        let settings = self.observer.flags.guard();
        let verdict = memory.guard.review(&settings, input, map, Instant::now());
        verdict.due.map_or(verdict, |due| memory.guard.review(&settings, input, map, due))
    }

    fn written(&self, observed: &Observed, plan: &Plan) -> Value {
        plan.lists.iter().for_each(|list| self.observer.parsed.remember(list));
        let annotations = self.observer.decoded.encode(&plan.record);
        match &observed.found {
            Some(found) => found.body.with(&plan.lists, annotations),
            None => ConfigMap::default().with(&plan.lists, annotations),
        }
    }

    pub fn logins(&self, world: &World) -> Logins {
        let memory = &mut Memory::default();
        with_input(self.observer, &world.whole(), memory, self.now, |observed, input, _| Logins::of(observed, &input))
    }

    /// Whether the webhook would let the mapping in, although the controller refuses it.
    pub fn admits(&self, world: &World, mapping: &StoredMapping) -> bool {
        let observed = self.observer.observe(world.whole());
        let mut objects = observed.living();
        objects.retain(|other| other.meta.name != mapping.meta.name);
        objects.push(mapping);
        let mappings = self.observer.all_mappings(&objects);
        let mut input = self.observer.input(&observed, &objects, &mappings, &mut Memory::default(), self.now);
        input.crd_state = CrdState::Live;
        status::verdict(&input, &observed.map).is_ok()
    }
}

fn withheld(change: &Change) -> Option<Principal> {
    match change {
        Change::Withhold(removal) => Some(removal.ours.line.principal),
        _ => None,
    }
}

/// What status, Events and the log would go on saying.
fn findings(observed: &Observed, plan: &Plan) -> Vec<Finding> {
    let mut findings = Vec::new();
    let changes = plan.outcomes().filter(|(mapping, _)| !mapping.from_chart).map(|(_, change)| change);
    for (object, change) in observed.living().into_iter().zip(changes) {
        let Some(report) = report(object, change, plan, None) else { continue };
        let id = Id::new(Kind::Mapping, "", &object.meta.name);
        findings.extend(Finding::of_outcome(&id, report.outcome));
        findings.extend(Finding::warnings(&id, report.warnings));
    }
    findings.extend(about_aws_auth(&observed.map, plan));
    findings
}

/// The chart's mappings have no status, so their refusals are among these.
fn about_aws_auth(map: &Map, plan: &Plan) -> Vec<Finding> {
    let problem =
        |(_, change)| match status::with_entry(status::state(change, Written::default(), None)?, change, plan, false)
            .state
        {
            State::Problem(note) => Some(note.reason),
            _ => None,
        };
    let refusals: Vec<_> = plan.outcomes().take_while(|(mapping, _)| mapping.from_chart).filter_map(problem).collect();
    let finding = |note: Note| {
        let is_refusal = note.reason == Reason::AwsAuthUnparsable || refusals.contains(&note.reason);
        Finding::new(if is_refusal { Level::Refusal } else { Level::Warning }, &aws_auth_id(), note)
    };
    let mut findings: Vec<_> = warnings::standing(plan, map, false).into_iter().map(finding).collect();
    findings.extend(Finding::warnings(&aws_auth_id(), warnings::remarks(plan, false)));
    findings
}
