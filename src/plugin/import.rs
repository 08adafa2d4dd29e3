//! `kubectl gitops import`: a mapping for each foreign line that the planner would adopt.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_json::json;

use super::Kind;
use super::cli::{ClusterFlags, Saved};
use super::entries::ack;
use super::output::escape::{word, yaml};
use super::output::{Answer, Status};
use super::plan::NEWEST;
use super::present::{Present, Subject, flaws};
use crate::access::aws_auth::{Line, Lookup, Map};
use crate::access::decide::plan::plan;
use crate::access::decide::{Cleared, Input, LineChange, MappingOutcome};
use crate::access::inventory::{Login, of_lines, of_lost};
use crate::access::mapping::{Mapping, SsoRole, StoredMapping, arn, stored};
use crate::access::ownership::Principal;
use crate::model::{clip, sha256};

/// With its digest, a name then fits in a label's value.
const LONGEST_STEM: usize = 54;
const DIGEST_LENGTHS: [usize; 3] = [8, 16, 32];
/// The CRD's limit.
const LONGEST_ARN: usize = 2048;

struct Candidate {
    name: String,
    position: String,
    line: Line,
    /// An Identity Center role's has its path, if that is known.
    arn: String,
}

pub fn run(saved: &Saved, cluster: &ClusterFlags, warnings: &mut Vec<String>) -> Result<Answer, String> {
    let mut present = Present::read(saved, cluster, Subject::AwsAuth, warnings)?;
    let (input, map) = present.input();
    let is_incomplete = map.broken().next().is_some();
    let mut candidates = candidates(&input, &map, &sso_paths(&present, &map)?, warnings);
    for candidate in &candidates {
        present.cluster.mappings.push(candidate.as_stored()?);
    }
    present.settings.adopt = true;
    let obstacles = obstacles(present.input().0, &map);
    for Candidate { name, position, line, .. } in &candidates {
        warnings.extend(obstacles.get(name).map(|cause| skipped(position, &line.arn, cause)));
    }
    candidates.retain(|candidate| !obstacles.contains_key(&candidate.name));
    warnings.extend(candidates.iter().filter_map(Candidate::request_for_path));
    if candidates.is_empty() {
        warnings.push("there is no line to import".into());
    }
    candidates.sort_by(|one, other| one.name.cmp(&other.name));
    let documents: Vec<_> = candidates.iter().map(Candidate::manifest).collect();
    let status = if is_incomplete { Status::Failure } else { Status::Success };
    Ok(Answer { text: documents.join("---\n"), status })
}

fn skipped(position: &str, arn: &str, cause: &str) -> String {
    format!("skipped {position}, {}: {cause}", word(arn))
}

/// The ARNs of Identity Center roles with their paths. Many keep a second line with the path, and an entry has it.
fn sso_paths(present: &Present, map: &Map) -> Result<HashMap<Principal, String>, String> {
    let of_lines = map.readable().flat_map(|list| list.lines()).map(|(_, line)| line.arn.trim().to_owned());
    let of_entries = ack::parts(&present.objects)?.into_iter().chain(present.printed.parts()).filter_map(|it| it.arn);
    let with_path = |written: String| {
        let (arn, _) = arn::parse(&written).ok()?;
        (arn.path_dropped && SsoRole::of(&arn.text).is_some()).then(|| (Principal::of_arn(&arn.text), written))
    };
    Ok(of_lines.chain(of_entries).filter_map(with_path).collect())
}

fn candidates(
    input: &Input,
    map: &Map,
    paths: &HashMap<Principal, String>,
    warnings: &mut Vec<String>,
) -> Vec<Candidate> {
    warnings.extend(flaws(map));
    let lookup = Lookup::new(map);
    let asked_for: HashMap<_, _> =
        input.mappings.iter().filter_map(|mapping| Some((mapping.valid()?.principal, &mapping.name))).collect();
    let mut names: HashSet<_> = input.mappings.iter().map(|mapping| mapping.name.to_owned()).collect();
    let mut candidates = Vec::new();
    for (located, Login { usage, claim, .. }) in of_lines(&lookup, &input.ownership.record) {
        let (line, position) = (located.line, located.position());
        let cause = match (usage.cause(), asked_for.get(&line.principal)) {
            _ if claim.is_some() => continue,
            _ if line.grant.is_for_nodes() => "it is for nodes, and EKS adds and removes those itself".into(),
            _ if line.is_sso => "a mapping names one role, and an sso line is a pattern".into(),
            (Some(cause), _) => format!("it is {}: {cause}", usage.as_str()),
            (_, Some(name)) => format!("the mapping {name:?} already has its ARN"),
            _ if lookup.lines_of(&line.principal).len() > 1 => "its ARN has several lines: keep only one".into(),
            _ if line.has_other_fields => "it has a field that a mapping cannot hold, or one of the wrong type".into(),
            _ if line.arn.len() > LONGEST_ARN => format!("its ARN has more than {LONGEST_ARN} characters"),
            _ => {
                let name = free_name(&line.arn, &mut names);
                let arn = paths.get(&line.principal).cloned().unwrap_or_else(|| line.arn.to_string());
                candidates.push(Candidate { name, position, line: line.clone(), arn });
                continue;
            }
        };
        warnings.push(skipped(&position, &line.arn, &cause));
    }
    let of_lost_item = |it: Login| skipped(&it.origin.position(), &it.arn, it.usage.cause().unwrap_or_default());
    warnings.extend(of_lost(map).into_iter().map(of_lost_item));
    candidates
}

/// By a mapping's name, why the planner would not adopt its line.
fn obstacles(input: Input, map: &Map) -> HashMap<String, String> {
    let plan = plan(input, map, Cleared::All);
    let adoptions = plan.decision.lines.iter().filter(|change| matches!(change, LineChange::Adopt(_)));
    let adopting: HashSet<_> = adoptions.filter_map(|change| Some(change.request()?.mapping.owner)).collect();
    let obstacle = |(mapping, outcome): (&Mapping, &MappingOutcome)| {
        let cause = outcome.problem().map_or("a mapping would not take it over as it is", |note| &note.message);
        (mapping.name.clone(), cause.into())
    };
    plan.outcomes()
        .filter(|(mapping, _)| !mapping.from_chart && !adopting.contains(&mapping.owner))
        .map(obstacle)
        .collect()
}

/// It depends on the ARN alone, so that no other line's coming or going changes it.
fn free_name(arn: &str, taken: &mut HashSet<String>) -> String {
    let arn = arn.to_lowercase();
    let last_part = arn.rsplit([':', '/']).next().unwrap_or_default();
    let words: Vec<_> = last_part.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let stem = if words.is_empty() { "mapping".into() } else { words.join("-") };
    let digest = sha256(arn.as_bytes());
    let name = |length| format!("{}-{}", clip(&stem, LONGEST_STEM).trim_end_matches('-'), clip(&digest, length));
    DIGEST_LENGTHS.into_iter().map(name).find(|name| taken.insert(name.clone())).unwrap_or_else(|| name(digest.len()))
}

impl Candidate {
    fn as_stored(&self) -> Result<Rc<StoredMapping>, String> {
        let Self { arn, line: Line { grant, .. }, .. } = self;
        let spec = json!({"arn": arn, "username": grant.username(), "groups": grant.groups().collect::<Vec<_>>()});
        let object = json!({"metadata": {"name": self.name, "creationTimestamp": NEWEST}, "spec": spec});
        stored::decode(&object.to_string()).map(Rc::new).map_err(|error| error.to_string())
    }

    /// The region in the path cannot be told from the rest of the ARN.
    fn request_for_path(&self) -> Option<String> {
        let (_, name) =
            self.arn.split_once('/').filter(|(_, rest)| !rest.contains('/') && SsoRole::of(&self.arn).is_some())?;
        Some(format!(
            "{} lacks its path, which an access entry needs. In its place, write what this prints: \
             aws iam get-role --role-name {name} --query Role.Arn",
            self.arn
        ))
    }

    fn manifest(&self) -> String {
        let Self { arn, line: Line { grant, .. }, .. } = self;
        let resource = Kind::Mapping.resource();
        let groups: Vec<_> = grant.groups().map(yaml).collect();
        let lines = [
            format!("apiVersion: {}", resource.api_version()),
            format!("kind: {}", resource.kind),
            "metadata:".into(),
            format!("  name: {}", yaml(&self.name)),
            "spec:".into(),
            format!("  arn: {}", yaml(arn)),
            format!("  username: {}", yaml(grant.username())),
            format!("  groups: [{}]", groups.join(", ")),
        ];
        let comment = self.request_for_path().map(|request| format!("# {request}\n")).unwrap_or_default();
        comment + &lines.join("\n") + "\n"
    }
}
