//! Which files a kustomization reads. kustomize fetches any path that looks like a URL, so each is checked first.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{items, text};
use crate::plugin::files::objects_in;
use crate::plugin::repository::Sandbox;

pub const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MOST_DEPTH: usize = 100;

pub fn is_one(path: &Path) -> bool {
    NAMES.iter().any(|name| path.ends_with(name))
}

/// Both are from the root.
pub fn file_in(sandbox: &Sandbox, folder: &Path) -> Option<PathBuf> {
    NAMES.iter().map(|name| folder.join(name)).find(|path| sandbox.root.join(path).is_file())
}

/// With its keys in lower case, since kustomize ignores their case.
pub fn read(sandbox: &Sandbox, file: &Path) -> Option<Map<String, Value>> {
    let documents = objects_in(&encoding_rs::UTF_8.decode(&sandbox.read(file)).0, |_| true);
    let [Value::Object(fields)] = &documents[..] else { return None };
    let lower: Map<_, _> = fields.iter().map(|(key, value)| (key.to_ascii_lowercase(), value.clone())).collect();
    (lower.len() == fields.len() && lower.keys().all(|key| key.is_ascii())).then_some(lower)
}

#[derive(Default)]
pub struct Reach {
    /// From the root, like all paths here.
    pub files: BTreeSet<PathBuf>,
    /// The remote resources and the charts, which are not built.
    pub remote: Vec<String>,
    /// The kustomizations that name those, without them.
    pub trimmed: BTreeMap<PathBuf, String>,
    /// All that may alter what is remote: patches, and the kustomizations but for their local resources.
    pub shaping: String,
    /// Why it must not be built at all.
    pub obstacle: Option<String>,
}

impl Reach {
    pub fn of(sandbox: &Sandbox, folder: &Path) -> Self {
        let mut scan = Scan { sandbox, reach: Self::default() };
        scan.folder(folder, 0);
        scan.reach
    }
}

struct Scan<'a> {
    sandbox: &'a Sandbox,
    reach: Reach,
}

impl Scan<'_> {
    fn refuse(&mut self, cause: String) {
        self.reach.obstacle.get_or_insert(cause);
    }

    fn folder(&mut self, folder: &Path, depth: usize) {
        let Some(file) = file_in(self.sandbox, folder).filter(|_| depth < MOST_DEPTH) else {
            return self.refuse(format!("{} has no kustomization among the repository's files", folder.display()));
        };
        if !self.reach.files.insert(file.clone()) {
            return;
        }
        let Some(mut fields) = read(self.sandbox, &file) else {
            return self.refuse(format!("{} cannot be parsed: see what kustomize build says", file.display()));
        };
        let remote_before = self.reach.remote.len();
        for key in ["resources", "bases", "components"] {
            let Some(list) = fields.get_mut(key).and_then(Value::as_array_mut) else { continue };
            self.reach.remote.extend(list.extract_if(.., |it| is_remote(text(it))).map(|it| text(&it).to_owned()));
        }
        for charts in ["helmcharts", "helmchartinflationgenerator"].map(|key| fields.remove(key)).into_iter().flatten()
        {
            let home = fields.get("helmglobals").and_then(|globals| globals["chartHome"].as_str()).unwrap_or("charts");
            items(&charts).iter().for_each(|chart| self.chart(folder, chart, home));
            fields.entry("resources").or_insert(Value::Array(Vec::new()));
        }
        if self.reach.remote.len() > remote_before {
            self.reach.trimmed.insert(file, Value::from(fields.clone()).to_string());
        }
        for (key, value) in &fields {
            self.field(folder, key, value, depth);
        }
    }

    fn field(&mut self, folder: &Path, key: &str, value: &Value, depth: usize) {
        let listed = items(value).iter().map(text);
        if !["resources", "bases", "images"].contains(&key) {
            self.reach.shaping += &value.to_string();
        }
        match key {
            "resources" | "bases" | "components" => {
                for path in listed.filter_map(|path| self.locate(folder, path)).collect::<Vec<_>>() {
                    match self.sandbox.root.join(&path).is_dir() {
                        true => self.folder(&path, depth + 1),
                        false => drop(self.reach.files.insert(path)),
                    }
                }
            }
            "generators" | "transformers" | "validators" => listed.for_each(|entry| self.plugins(folder, entry, depth)),
            "crds" | "configurations" => listed.for_each(|path| drop(self.shaping_file(folder, path))),
            "patchesstrategicmerge" => {
                listed.filter(|it| !is_inline(it)).for_each(|path| drop(self.shaping_file(folder, path)))
            }
            "openapi" => self.paths_in(folder, value),
            "patches" | "patchesjson6902" | "replacements" | "configmapgenerator" | "secretgenerator" => {
                items(value).iter().for_each(|item| self.paths_in(folder, item))
            }
            _ => {}
        }
    }

    /// `home` is the folder of local charts.
    fn chart(&mut self, folder: &Path, chart: &Value, home: &str) {
        self.reach.remote.push(format!("the chart {}", chart["name"].as_str().unwrap_or(text(&chart["chartName"]))));
        self.reach.shaping += &chart.to_string();
        let values =
            items(&chart["additionalValuesFiles"]).iter().chain([&chart["valuesFile"]]).filter_map(Value::as_str);
        let local = values.chain([home]).filter_map(|path| self.sandbox.resolve(folder, path));
        for file in local.flat_map(|path| self.sandbox.files_at(&path)) {
            self.reach.shaping += &self.sandbox.text(&file);
            self.reach.files.insert(file);
        }
    }

    /// `entry` is their configuration, or its file. A folder could make any configuration at all.
    fn plugins(&mut self, folder: &Path, entry: &str, depth: usize) {
        if let Some(path) = self.sandbox.resolve_folder(folder, entry) {
            self.folder(&path, depth + 1);
        }
        let configuration = if is_inline(entry) { entry.into() } else { self.shaping_file(folder, entry) };
        let plugins = objects_in(&configuration, |_| true);
        let is_built_in = |it: &Value| it["apiVersion"] == "builtin" && !text(&it["kind"]).starts_with("HelmChart");
        if plugins.is_empty() || !plugins.iter().all(is_built_in) || configuration.contains("://") {
            self.refuse(format!("the kustomization in {} uses a plugin, which is not run", folder.display()));
        }
        plugins.iter().for_each(|plugin| self.paths_in(folder, plugin));
    }

    /// `settings` are those of one patch, generator or plugin.
    fn paths_in(&mut self, folder: &Path, settings: &Value) {
        for (key, value) in settings.as_object().into_iter().flatten() {
            let paths = items(value).iter().chain([value]).filter_map(Value::as_str).filter(|path| !path.is_empty());
            match key.to_ascii_lowercase().as_str() {
                "replacements" => items(value).iter().for_each(|item| self.paths_in(folder, item)),
                "files" => paths
                    .for_each(|it| drop(self.shaping_file(folder, it.split_once('=').map_or(it, |(_, path)| path)))),
                "path" | "paths" | "env" | "envs" | "targetfilepath" => {
                    paths.for_each(|it| drop(self.shaping_file(folder, it)))
                }
                _ if !key.is_ascii() => {
                    self.refuse(format!("the kustomization in {} has the key {key:?}", folder.display()))
                }
                _ => {}
            }
        }
    }

    /// Gives its text.
    fn shaping_file(&mut self, folder: &Path, path: &str) -> String {
        let Some(file) = self.locate(folder, path) else { return String::new() };
        let content = self.sandbox.text(&file);
        self.reach.shaping += &content;
        self.reach.files.insert(file);
        content
    }

    fn locate(&mut self, folder: &Path, path: &str) -> Option<PathBuf> {
        let found = self.sandbox.resolve(folder, path).filter(|_| !is_remote(path) && !path.is_empty());
        if found.is_none() {
            let folder = folder.display();
            self.refuse(format!(
                "the kustomization in {folder} names {path:?}, which is not among the repository's files"
            ));
        }
        found
    }
}

/// kustomize takes an entry that is no object for a path, so one that starts like a URL or a path is checked as that.
fn is_inline(entry: &str) -> bool {
    let first_line = entry.lines().next().unwrap_or_default();
    let is_an_object = objects_in(entry, |_| true).first().is_some_and(Value::is_object);
    is_an_object && (entry.starts_with('{') || !(first_line.contains("://") || entry.starts_with(['/', '.'])))
}

/// Whether kustomize may take it for a URL, or for a Git repository.
fn is_remote(path: &str) -> bool {
    let first = path.split('/').next().unwrap_or_default();
    first.contains([':', '@']) || first.eq_ignore_ascii_case("github.com") || path.contains("?ref=")
}
