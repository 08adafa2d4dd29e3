//! Files that only tell another tool what to make. None of them is evaluated.

use std::path::{Path, PathBuf};

use super::documents::parts;
use super::recognise::text_at;
use crate::go_yaml::Value;

const CHART: &str = "gitops-runtime";

pub fn is_kustomization(path: &Path) -> bool {
    ["kustomization.yaml", "kustomization.yml", "Kustomization"].iter().any(|name| path.ends_with(name))
}

fn items<'v, 'a>(value: Option<&'v Value<'a>>, name: &str) -> &'v [Value<'a>] {
    match value.and_then(|value| value.field(name)).map(|field| &field.value) {
        Some(Value::List(items)) => items,
        _ => &[],
    }
}

/// The canonical paths of the files that a kustomization in `folder` uses as patches. They are no whole objects.
pub fn patches(folder: &Path, kustomization: &str) -> Vec<PathBuf> {
    let values = parts(kustomization).first().and_then(|part| part.values().ok()).unwrap_or_default();
    let listed = ["patches", "patchesStrategicMerge"].into_iter().flat_map(|name| items(values.first(), name));
    let paths = listed.filter_map(|patch| patch.text().or(text_at(patch, &["path"])));
    paths.filter_map(|path| folder.join(path).canonicalize().ok()).collect()
}

/// Whether it is a HelmRelease of Flux's, or an Application of Argo CD's, that installs our chart.
pub fn installs_our_chart(object: &Value) -> bool {
    let spec = object.field("spec").map(|field| &field.value);
    let field = |name| spec?.field(name).map(|field| &field.value);
    let mut sources =
        [field("source"), field("chart"), field("chartRef")].into_iter().flatten().chain(items(spec, "sources"));
    let names_it = |source: &Value| {
        let mut names = [&["chart"][..], &["path"], &["spec", "chart"], &["name"]].into_iter();
        names.any(|path| text_at(source, path).is_some_and(|name| Path::new(name).ends_with(CHART)))
    };
    matches!(text_at(object, &["kind"]), Some("HelmRelease" | "Application")) && sources.any(names_it)
}
