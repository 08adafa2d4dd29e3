//! The repositories that an Application can make Argo CD sync from. The chart's admission policy reads the same fields.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::model::skimmed;

/// These pass no rule but `*`.
const INLINE_MANIFESTS: &str = "inline-manifests";
const TOO_MANY: &str = "more than 16 KiB of URLs";
const MOST_BYTES: usize = 16 << 10;

/// Those of its spec, and of a sync that is under way.
pub fn of(json: &str) -> Box<[String]> {
    let Application { spec, operation, status } = serde_json::from_str(json).unwrap_or_default();
    let state = status.operation_state;
    let mut places = vec![spec];
    if let Some(operation) = operation {
        places.push(operation.sync);
        if !["Succeeded", "Failed", "Error"].contains(&state.phase.as_str()) {
            places.extend([state.operation.sync, state.sync_result]);
        }
    }
    let urls: BTreeSet<_> = places.into_iter().flat_map(Sources::urls).collect();
    let is_too_long = urls.iter().map(String::len).sum::<usize>() > MOST_BYTES;
    if is_too_long { [TOO_MANY.into()].into() } else { urls.into_iter().collect() }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Application {
    #[serde(deserialize_with = "skimmed")]
    spec: Sources,
    #[serde(deserialize_with = "skimmed")]
    operation: Option<Operation>,
    #[serde(deserialize_with = "skimmed")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Operation {
    sync: Sources,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    operation_state: OperationState,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OperationState {
    phase: String,
    operation: Operation,
    sync_result: Sources,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Sources {
    source: Source,
    sources: Vec<Source>,
    source_hydrator: Hydrator,
    manifests: Vec<IgnoredAny>,
}

impl Sources {
    fn urls(self) -> impl Iterator<Item = String> {
        let Hydrator { dry_source, sync_source } = self.source_hydrator;
        let named = self.sources.into_iter().chain([self.source, dry_source, sync_source]).map(|source| source.url);
        let inline = (!self.manifests.is_empty()).then(|| INLINE_MANIFESTS.into());
        named.filter(|url| !url.is_empty()).chain(inline)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Hydrator {
    dry_source: Source,
    sync_source: Source,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Source {
    #[serde(rename = "repoURL")]
    url: String,
}
