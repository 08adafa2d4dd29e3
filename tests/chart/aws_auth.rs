//! Our reading and editing of aws-auth, judged by Go: by what the authenticator made of the samples,
//! and by Helm's `fromYamlArray`, which is the same parser.

use std::collections::BTreeMap;
use std::time::Instant;

use gitops_operator::access::aws_auth::{Key, List, Map};
use gitops_operator::access::mapping::stored;
use gitops_operator::access::views::logins::logins;
use gitops_operator::access::{Engine, Now};
use gitops_operator::model::Outcome;
use gitops_operator::offline::{Cluster as _, InMemory};
use serde::Deserialize;

use crate::support::*;

/// A model-written text, with what aws-iam-authenticator (81b1dab) made of it.
#[derive(Deserialize)]
struct Sample {
    name: String,
    #[serde(rename = "mapRoles")]
    text: String,
    /// It logged an error, which it also does for an item that it drops.
    error: bool,
    entries: usize,
    /// For the roles `f1`, `f2` and so on.
    logins: BTreeMap<String, Value>,
}

fn samples() -> Vec<Sample> {
    serde_json::from_str(include_str!("../samples/aws-auth-texts.json")).unwrap()
}

fn read(text: &str) -> Map {
    Map::read(&[("mapRoles".into(), text.into())].into(), 0)
}

/// As in the run that judged the samples.
fn expanded(name: &str) -> String {
    name.replace("{{EC2PrivateDNSName}}", "ip-1.internal").replace("{{SessionName}}", "i-0123456789abcdef0")
}

fn our_logins(text: &str) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    for login in logins(&read(text)) {
        let grant = &login.line.grant;
        let groups: Vec<_> = grant.groups().map(expanded).collect();
        if let Some(name) = ["f1", "f2", "f3"].into_iter().find(|name| login.line.arn.eq_ignore_ascii_case(&role(name)))
        {
            found.insert(name.into(), json!({"username": expanded(grant.username()), "groups": groups}));
        }
    }
    found
}

#[test]
fn we_agree_with_the_authenticator_on_every_sample() {
    let samples = samples();
    assert_eq!(samples.len(), 134);
    for Sample { name, text, error, entries, logins } in samples {
        match List::parse(Key::Roles, &text) {
            Ok(list) => {
                assert_eq!(list.lines().count(), entries, "{name}");
                assert!(!(error && list.items.is_empty()), "{name}");
            }
            Err(unparsable) => assert!(unparsable.loses_the_key && error && entries == 0, "{name}: {unparsable:?}"),
        }
        assert_eq!(our_logins(&text), logins, "{name}");
    }
}

const PIECES: [&str; 44] = [
    "\n", "\r\n", " ", "  ", "\t", "\n\t\n", "- ", "\n- ", "\n  ", ": ", ":", "? ", "#", " # c", ",", "[", "]", "{",
    "}", "[]", "\"", "'", "\\", "\\/", "|", "|+", ">", "&a ", "*a", "<<: ", "!!str ", "!x ", "%", "@", "~", "no",
    ".inf", "0x1f", "\n---\n", "\n...\n", "é", "\u{85}", "\u{2028}", "\u{a0}",
];

fn mutated(samples: &[Sample], random: &mut fastrand::Rng) -> String {
    let mut text = samples[random.usize(..samples.len())].text.clone();
    for _ in 0..random.usize(1..4) {
        let at = text.floor_char_boundary(random.usize(..=text.len()));
        match random.u8(..8) {
            0 => text += &samples[random.usize(..samples.len())].text,
            1 => text = text.lines().map(|line| format!("  {line}\n")).collect(),
            2 | 3 => text.replace_range(at..text.ceil_char_boundary(at + random.usize(1..4)), ""),
            _ => text.insert_str(at, PIECES[random.usize(..PIECES.len())]),
        }
    }
    text
}

/// The items of each text as Go reads them, or None where it cannot.
fn read_by_go(texts: &[&str]) -> Vec<Option<Vec<Value>>> {
    const TEMPLATE: &str = r#"
{{- $lists := list }}
{{- range .Files.Get "texts.json" | fromJsonArray }}{{ $lists = append $lists (fromYamlArray .) }}{{ end }}
lists: {{ toJson $lists | b64enc }}
"#;
    let chart = tempfile::tempdir().unwrap();
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    std::fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: judge, version: 1.0.0}").unwrap();
    std::fs::write(chart.path().join("templates/lists.yaml"), TEMPLATE).unwrap();
    // The authenticator takes these for empty before it parses.
    let is_empty = |text: &str| ["", "\"\"", "''", "``"].contains(&text.trim());
    let texts: Vec<_> = texts.iter().map(|text| if is_empty(text) { "[]" } else { text }).collect();
    std::fs::write(chart.path().join("texts.json"), json!(texts).to_string()).unwrap();

    let output = run(tool("helm").arg("template").arg(chart.path()));
    let encoded = output.split_once("lists: ").unwrap().1.trim();
    let decoded = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded).unwrap();
    let lists: Vec<Option<Vec<Value>>> = serde_json::from_slice(&decoded).unwrap();
    let is_error = |list: &Vec<Value>| matches!(&list[..], [Value::String(only)] if only.starts_with("error "));
    lists.into_iter().map(|list| Some(list.unwrap_or_default()).filter(|list| !is_error(list))).collect()
}

/// One text, with a mapping added and then removed.
struct Trial {
    before: String,
    granted: String,
    revoked: String,
    is_ready: bool,
    is_lost: bool,
}

/// Returns the new text, and whether a mapping is Ready.
fn settle(cluster: &mut InMemory) -> (String, bool) {
    let now = Now { time: Default::default(), instant: Instant::now() };
    let statuses = cluster.settle(&mut Engine::default(), now).unwrap().last.statuses.unwrap();
    let is_ready = statuses.iter().any(|(_, report)| matches!(report.outcome, Outcome::Ready(_)));
    (text(&cluster.aws_auth.body.to_json()["data"]["mapRoles"]), is_ready)
}

fn trial(before: String) -> Trial {
    let ours = with_spec(mapping("ours"), json!({"username": "no", "groups": ["g"]}));
    let mut cluster = InMemory::default();
    cluster.write_aws_auth(&aws_auth(json!({"mapRoles": before})));
    cluster.mappings.push(stored::decode(&ours.to_string()).unwrap().into());
    let (granted, is_ready) = settle(&mut cluster);
    cluster.mappings.clear();
    let (revoked, _) = settle(&mut cluster);
    let is_lost = read(&before).broken().any(|broken| broken.is_lost);
    Trial { before, granted, revoked, is_ready, is_lost }
}

fn is_subsequence(part: &str, whole: &str) -> bool {
    let mut rest = whole.chars();
    part.chars().all(|wanted| rest.any(|found| found == wanted))
}

#[test]
fn go_finds_our_entry_alive_and_every_foreign_one_unchanged() {
    let samples = samples();
    let mut random = fastrand::Rng::with_seed(1);
    let mut texts: Vec<_> = samples.iter().map(|sample| sample.text.clone()).collect();
    texts.extend((0..2000).map(|_| mutated(&samples, &mut random)));
    let trials: Vec<_> = texts.into_iter().map(trial).collect();
    let texts: Vec<_> = trials.iter().flat_map(|trial| [&*trial.before, &*trial.granted, &*trial.revoked]).collect();
    let readings = read_by_go(&texts);
    assert_eq!(readings.len(), texts.len());

    let ours = json!({"rolearn": role("ours"), "username": "no", "groups": ["g"]});
    for (trial, readings) in trials.iter().zip(readings.chunks(3)) {
        let text = &trial.before;
        let Some(foreign) = &readings[0] else {
            assert!(trial.is_lost && !trial.is_ready, "Go cannot read {text:?}");
            assert_eq!((&trial.granted, &trial.revoked), (text, text));
            continue;
        };
        assert!(trial.is_ready, "Go can read {text:?}");
        let mut granted = readings[1].clone().unwrap_or_else(|| panic!("we broke {text:?}"));
        let index = granted.iter().position(|item| *item == ours);
        granted.remove(index.unwrap_or_else(|| panic!("our entry is dead in {:?}", trial.granted)));
        assert_eq!(&granted, foreign, "{text:?}");
        assert_eq!(readings[2].as_ref(), Some(foreign), "{text:?}");
        assert!(foreign.is_empty() || is_subsequence(text, &trial.revoked), "{text:?}");
    }
    let ready = trials.iter().filter(|trial| trial.is_ready).count();
    assert!((500..1500).contains(&ready), "{ready} texts were readable");
}
