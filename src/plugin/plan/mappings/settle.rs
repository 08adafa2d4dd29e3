//! Runs the identity controller's passes with no cluster: each plan is written to a copy of aws-auth.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::Value;

use crate::access::aws_auth::map::Map;
use crate::access::change::Change;
use crate::access::guard::Verdict;
use crate::access::input::Input;
use crate::access::logins::usage::accounts;
use crate::access::logins::{Owner, logins};
use crate::access::memory::Memory;
use crate::access::plan::{Plan, plan};
use crate::access::record::Principal;
use crate::access::status::{self, State, Written};
use crate::access::warnings;
use crate::controllers::identity::map::ConfigMap;
use crate::controllers::identity::observed::{Observed, Observer, Snapshot};
use crate::controllers::identity::stored;
use crate::plugin::identity::{
    Access, Owners, account_access, account_pattern, aws_auth_id, decode_aws_auth, with_input,
};
use crate::plugin::kind::Kind;
use crate::plugin::objects::{Id, Manifest};
use crate::plugin::plan::findings::{Finding, Level};
use crate::plugin::plan::report::Held;
use crate::reason::{Note, Reason};

/// A write may make room for another, but not for ever.
const MOST_PASSES: usize = 10;

/// Who can log in, with the ARN as it is written.
pub type Logins = BTreeMap<Principal, (String, Access)>;

/// The cluster once the controller has nothing left to do.
#[derive(Default)]
pub struct Settled {
    pub snapshot: Snapshot,
    pub findings: Vec<Finding>,
    pub held: Option<Held>,
    /// The entries whose revocation is held.
    pub withheld: HashSet<Principal>,
}

pub struct Controller<'a> {
    pub observer: &'a Observer,
    pub now: Timestamp,
    /// Equal entries are taken over, whatever the settings say.
    pub adopts: bool,
}

impl Controller<'_> {
    pub fn settle(&self, snapshot: Snapshot, memory: &mut Memory) -> Result<Settled, String> {
        let mut settled = Settled { snapshot, ..Settled::default() };
        for pass in 0..MOST_PASSES {
            let snapshot = settled.snapshot.clone();
            let written = with_input(self.observer, &snapshot, memory, self.now, |observed, input, memory| {
                self.pass(observed, input, memory, &mut settled, pass == 0)
            });
            let Some(written) = written else { return Ok(settled) };
            settled.snapshot.aws_auth = Some(decode_aws_auth(&Manifest::stored(written.to_string()))?);
        }
        Err(format!("aws-auth still changes after {MOST_PASSES} passes"))
    }

    /// Returns aws-auth as it would be written, if it would be.
    fn pass(
        &self,
        observed: &Observed,
        mut input: Input,
        memory: &mut Memory,
        settled: &mut Settled,
        is_first: bool,
    ) -> Option<Value> {
        let aws_auth = aws_auth_id();
        input.adopt |= self.adopts;
        let verdict = self.ask_guard(&mut input, &observed.map, memory);
        settled.held = self.held(&verdict);
        // A digest that has just done its work is no news.
        settled.findings.extend(Finding::warnings(&aws_auth, verdict.stale_confirm.filter(|_| is_first)));
        let plan = plan(&input, &observed.map);
        let report = memory.carried_out(&plan, &input, "", Instant::now());
        settled.findings.extend(Finding::warnings(&aws_auth, report.warnings));
        if plan.needs_write(&input) {
            return Some(self.written(observed, &plan));
        }
        settled.findings.extend(findings(observed, &plan));
        settled.withheld = plan.changes.iter().filter_map(withheld).collect();
        None
    }

    /// Its verdict once it has waited for as long as it wants to.
    fn ask_guard(&self, input: &mut Input, map: &Map, memory: &mut Memory) -> Verdict {
        let settings = self.observer.flags.guard();
        memory.guard = Default::default();
        let verdict = memory.guard.review(&settings, input, map, Instant::now());
        verdict.due.map_or(verdict, |due| memory.guard.review(&settings, input, map, due))
    }

    fn held(&self, verdict: &Verdict) -> Option<Held> {
        let digest = verdict.announcement.as_ref()?.split(['=', ' ']).nth(1)?.into();
        Some(Held { count: verdict.held, max: self.observer.flags.guard().max, digest })
    }

    fn written(&self, observed: &Observed, plan: &Plan) -> Value {
        plan.lists.iter().for_each(|list| self.observer.parsed.remember(list));
        let annotations = self.observer.decoded.encode(&plan.record);
        match &observed.found {
            Some(found) => found.body.with(&plan.lists, annotations),
            None => ConfigMap::default().with(&plan.lists, annotations),
        }
    }

    pub fn logins(&self, snapshot: &Snapshot) -> Logins {
        with_input(self.observer, snapshot, &mut Memory::default(), self.now, |observed, input, _| {
            let owners = Owners::of(input.mappings);
            let record = &input.ownership.record;
            let of_entries = logins(&observed.map).into_iter().map(|login| {
                let entry = login.entry;
                let claim = record.0.get(&entry.principal).filter(|_| Owner::of(&login, record) != Owner::Foreign);
                (entry.principal, (entry.arn.to_string(), owners.access(&entry.grant, claim)))
            });
            let of_accounts = accounts(&observed.map).into_iter().map(account_pattern);
            of_entries.chain(of_accounts.map(|arn| (Principal::of_arn(&arn), (arn, account_access())))).collect()
        })
    }

    /// Whether the webhook would let the mapping in, although the controller refuses it.
    pub fn admits(&self, mut snapshot: Snapshot, mapping: &Rc<stored::StoredMapping>) -> bool {
        snapshot.objects.retain(|other| other.meta.name != mapping.meta.name);
        let observed = self.observer.observe(snapshot);
        let mut objects = observed.living();
        objects.push(mapping);
        let mappings = self.observer.all_mappings(&objects);
        let mut input = self.observer.input(&observed, &objects, &mappings, &mut Memory::default(), self.now);
        input.crd_is_live = true;
        status::verdict(&input, &observed.map).is_ok()
    }
}

fn withheld(change: &Change) -> Option<Principal> {
    match change {
        Change::Withhold(removal) => Some(removal.ours.entry.principal),
        _ => None,
    }
}

/// What status, Events and the log would go on saying.
fn findings(observed: &Observed, plan: &Plan) -> Vec<Finding> {
    let mut findings = Vec::new();
    let changes = plan.outcomes().filter(|(mapping, _)| !mapping.from_chart).map(|(_, change)| change);
    for (object, change) in observed.living().into_iter().zip(changes) {
        let id = Id::new(Kind::Mapping, "", &object.meta.name);
        let state = object.spec().err().map(State::Problem).or_else(|| status::state(change, Written::default(), None));
        findings.extend(match state {
            Some(State::Problem(note)) => Some(Finding::new(Level::Refusal, &id, note)),
            Some(State::Waiting(note)) => Some(Finding::new(Level::Warning, &id, note)),
            Some(State::Ready(note)) if note.reason == Reason::AlreadyPresent => {
                Some(Finding::new(Level::Warning, &id, note))
            }
            _ => None,
        });
        findings.extend(Finding::warnings(&id, stored::warnings(object)));
    }
    findings.extend(about_aws_auth(&observed.map, plan));
    findings
}

/// The chart's mappings have no status, so their refusals are among these.
fn about_aws_auth(map: &Map, plan: &Plan) -> Vec<Finding> {
    let of_chart = plan.outcomes().take_while(|(mapping, _)| mapping.from_chart);
    let refusals: Vec<_> = of_chart
        .filter_map(|(_, change)| match status::state(change, Written::default(), None)? {
            State::Problem(note) => Some(note.reason),
            _ => None,
        })
        .collect();
    let finding = |note: Note| {
        let is_refusal = note.reason == Reason::AwsAuthUnparsable || refusals.contains(&note.reason);
        Finding::new(if is_refusal { Level::Refusal } else { Level::Warning }, &aws_auth_id(), note)
    };
    let mut findings: Vec<_> = warnings::standing(plan, map, false).into_iter().map(finding).collect();
    findings.extend(Finding::warnings(&aws_auth_id(), warnings::remarks(plan, false)));
    findings
}
