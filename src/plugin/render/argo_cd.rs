//! What Argo CD makes of an Application.

use std::path::{Path, PathBuf};

use glob::Pattern;
use serde_json::{Value, json};

use super::folder::{JSONNET, is_jsonnet};
use super::{Input, Piece, Release, Renderer, digest, digest_below, first_of, helm, items, kustomization, text};
use crate::plugin::File;
use crate::plugin::files::{Concern, is_manifest, objects_in};
use crate::plugin::repository::{Failure, Sandbox};
use crate::sources::LOCAL_SERVER;

const ELSEWHERE: &str = "it installs someone else's chart or repository, which is not rendered";

impl Renderer<'_> {
    pub(super) fn application(&self, input: &Input) -> Result<Vec<Piece>, String> {
        let spec = &input.object["spec"];
        let single = [&spec["source"], &spec["sourceHydrator"]["drySource"]].into_iter().find(|it| it.is_object());
        let sources = if items(&spec["sources"]).is_empty() {
            Vec::from_iter(single)
        } else {
            items(&spec["sources"]).iter().collect()
        };
        let mut pieces = Vec::new();
        // One with only a `ref` lends its files to the others.
        for source in sources.into_iter().filter(|it| it.get("ref").is_none() || it.get("path").is_some()) {
            pieces.extend(self.source(input, source)?);
        }
        Ok(pieces)
    }

    fn source(&self, input: &Input, source: &Value) -> Result<Vec<Piece>, String> {
        let destination = &input.object["spec"]["destination"];
        let is_local =
            text(&destination["server"]).trim_end_matches('/') == LOCAL_SERVER || destination["name"] == "in-cluster";
        let Some(sandbox) = input.sandbox_for(source)?.filter(|_| source.get("chart").is_none()) else {
            return Ok(vec![if is_local {
                self.remote_source(input, source)?
            } else {
                input.for_another_cluster(None)?
            }]);
        };
        let path = text(&source["path"]);
        let Some(folder) = sandbox.resolve_folder(Path::new(""), path) else {
            return Ok(vec![input.failed(&format!("its path {path:?} is not among the repository's files"))?]);
        };
        if self.excluded.has(&folder) {
            return Ok(Vec::new());
        }
        let source = &with_overrides(source, sandbox, &folder, text(&input.object["metadata"]["name"]));
        let found_in = input.home.as_ref().map(|home| home.shown(&folder)).unwrap_or_default();
        let file = File {
            namespace: first_of(&[&destination["namespace"]]).map(String::from),
            found_in,
            ..input.file.clone()
        };
        let piece = Piece::of_text(file, "", input.home.clone());
        let revision = text(&source["targetRevision"]);
        let piece = piece.with_revision(
            &input.file,
            &source["targetRevision"].to_string(),
            is_pinned(revision).then_some(revision),
        );
        Ok(match (is_local, source.get("plugin")) {
            (false, _) => vec![input.for_another_cluster(Some(&folder))?],
            (_, Some(_)) => {
                let content = format!("{source}{}", digest_below(sandbox, std::slice::from_ref(&folder)));
                let piece = Piece { reads: sandbox.files_at(&folder).into_iter().collect(), ..piece };
                vec![piece.not_evaluated(
                    Concern::Access,
                    "it uses a plugin, which is not run: pipe in what that makes",
                    &content,
                )]
            }
            _ if source.get("directory").is_some() => directory(piece, sandbox, &folder, &source["directory"]),
            _ if sandbox.root.join(&folder).join("Chart.yaml").is_file() => {
                vec![self.chart(input, piece, source, Some(folder))?]
            }
            _ if kustomization::file_in(sandbox, &folder).is_some() => {
                vec![self.kustomize(piece, sandbox, &folder, additions(&source["kustomize"]))?]
            }
            _ => directory(piece, sandbox, &folder, &Value::Null),
        })
    }

    fn remote_source(&self, input: &Input, source: &Value) -> Result<Piece, String> {
        if ["chart", "path", "repoURL"].iter().any(|field| helm::is_ours(text(&source[field])))
            && source.get("kustomize").is_none()
        {
            let version = Some(text(&source["targetRevision"]))
                .filter(|revision| source.get("chart").is_some() || is_pinned(revision));
            return Ok(helm::with_version(
                self.chart(input, input.piece(), source, None)?,
                version.unwrap_or_default(),
            ));
        }
        let mut release = Release::default();
        // Those that cannot be read are in another repository.
        let _ = input.add_value_files(&mut release, source)?;
        Ok(Piece { reads: release.reads, ..input.unjudged(ELSEWHERE, &release.values.concat())? })
    }

    /// `chart` is None for ours.
    fn chart(&self, input: &Input, piece: Piece, source: &Value, chart: Option<PathBuf>) -> Result<Piece, String> {
        let (options, Input { object, .. }) = (&source["helm"], input);
        let name = first_of(&[&options["releaseName"], &object["metadata"]["name"]]).unwrap_or_default();
        let namespace =
            first_of(&[&options["namespace"], &object["spec"]["destination"]["namespace"]]).unwrap_or("default");
        let mut release = Release { chart, name: name.into(), namespace: namespace.into(), ..Release::default() };
        let missing = input.add_value_files(&mut release, source)?;
        let missing = missing.map(|file| format!("its values file {file:?} is not among the repository's files"));
        let of_files = items(&options["fileParameters"]);
        let unread = (!of_files.is_empty())
            .then(|| "it has fileParameters, which are not read: put them into a values file".into());
        if let Some(cause) = missing.or(unread) {
            if let Some((sandbox, chart)) = input.sandbox_for(source)?.zip(release.chart.clone()) {
                release.reads.extend(release.files_of_chart(sandbox));
                release
                    .reads
                    .extend(of_files.iter().filter_map(|parameter| sandbox.resolve(&chart, text(&parameter["path"]))));
            }
            return Piece { reads: release.reads, ..piece }
                .with_result(Err(Failure::Input(cause)), &object["spec"].to_string());
        }
        release
            .values
            .extend(options.get("valuesObject").map(Value::to_string).or(options["values"].as_str().map(String::from)));
        for parameter in items(&options["parameters"]) {
            let flag = if parameter["forceString"] == true { "--set-string" } else { "--set" };
            release.set(flag, text(&parameter["name"]), text(&parameter["value"]));
        }
        self.helm(piece, release)
    }
}

impl Input<'_> {
    /// If the source is this repository.
    fn sandbox_for(&self, source: &Value) -> Result<Option<&Sandbox>, String> {
        match &self.home {
            Some(home) if home.has_remote(text(&source["repoURL"]))? => home.sandbox().map(Some),
            _ => Ok(None),
        }
    }

    /// Gives the first that cannot be read.
    fn add_value_files(&self, release: &mut Release, source: &Value) -> Result<Option<String>, String> {
        let mut missing = None;
        for given in items(&source["helm"]["valueFiles"]).iter().map(text) {
            let (source_of_file, folder, path) = match given.strip_prefix('$').and_then(|rest| rest.split_once('/')) {
                Some((name, path)) => {
                    (items(&self.object["spec"]["sources"]).iter().find(|it| it["ref"] == name), None, path)
                }
                None if given.starts_with('/') => (Some(source), None, given.trim_start_matches('/')),
                None => (Some(source), release.chart.clone(), given),
            };
            let sandbox = source_of_file.map(|source| self.sandbox_for(source)).transpose()?.flatten();
            match sandbox.map(|sandbox| (sandbox, sandbox.resolve(&folder.unwrap_or_default(), path))) {
                Some((sandbox, Some(file))) => {
                    release.values.push(sandbox.text(&file));
                    release.reads.insert(file);
                }
                Some(_) if source["helm"]["ignoreMissingValueFiles"] == true && !given.contains([':', '*']) => {}
                // The chart's own, which counts anyway.
                None if given == "values.yaml" => {}
                _ => missing = missing.or(Some(given.into())),
            }
        }
        Ok(missing)
    }
}

/// Argo CD lets files in the folder override the Application's options.
fn with_overrides(source: &Value, sandbox: &Sandbox, folder: &Path, application: &str) -> Value {
    let mut merged = source.clone();
    let names = [".argocd-source.yaml".into(), format!(".argocd-source-{application}.yaml")];
    for file in names.iter().filter_map(|name| sandbox.resolve(folder, name)) {
        let overrides = objects_in(&sandbox.text(&file), |_| true);
        overrides.iter().filter(|it| it.is_object()).for_each(|overrides| json_patch::merge(&mut merged, overrides));
    }
    for fixed in ["repoURL", "path", "targetRevision"].into_iter().filter(|field| source.get(field).is_some()) {
        merged[fixed] = source[fixed].clone();
    }
    merged
}

fn additions(options: &Value) -> Value {
    json!({
        "namespace": options["namespace"],
        "nameprefix": options["namePrefix"],
        "namesuffix": options["nameSuffix"],
        "patches": options["patches"],
        "components": options["components"],
        "labels": options.get("commonLabels").map(|labels| json!([{"pairs": labels}])),
        "commonannotations": options["commonAnnotations"],
    })
}

/// A commit, or what looks like a version. Any other name is taken for the branch that the plan is for.
fn is_pinned(revision: &str) -> bool {
    let is_a_commit = revision.len() >= 7 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_a_commit || revision.trim_start_matches(['v', '^', '~', '>', '=']).starts_with(|it: char| it.is_ascii_digit())
}

/// A piece for each file, after `piece`, which stands for the folder.
fn directory(mut piece: Piece, sandbox: &Sandbox, folder: &Path, options: &Value) -> Vec<Piece> {
    let is_taken = |file: &PathBuf| {
        let within = file.strip_prefix(folder).unwrap_or(file);
        let is_deep_enough = options["recurse"] == true || within.components().count() == 1;
        let matches = |list: &str| first_of(&[&options[list]]).map(|patterns| matches_any(patterns, within));
        is_deep_enough && matches("include") != Some(false) && matches("exclude") != Some(true)
    };
    piece.reads = sandbox.files_at(folder).into_iter().filter(is_taken).collect();
    let of_file = |path: &PathBuf| {
        let name = piece.home.as_ref().map(|home| home.shown(path)).unwrap_or_default();
        let file = File { namespace: piece.file.namespace.clone(), ..File::new(name, path) };
        Piece::of_text(file, &encoding_rs::UTF_8.decode(&sandbox.read(path)).0, piece.home.clone())
    };
    let files: Vec<_> = piece.reads.iter().filter(|file| is_manifest(file)).map(of_file).collect();
    if piece.reads.iter().any(|file| is_jsonnet(file)) {
        // It may import any other.
        let all: Vec<_> = sandbox.files_at(Path::new("")).into_iter().filter(|file| is_jsonnet(file)).collect();
        let content = format!("{options}{}{}", digest(sandbox, &all), digest(sandbox, &piece.reads));
        piece = piece.not_evaluated(Concern::Access, JSONNET, &content);
    }
    [piece].into_iter().chain(files).collect()
}

/// One pattern, or several as `{a,b}`.
fn matches_any(patterns: &str, path: &Path) -> bool {
    let list = patterns.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    let mut each = list.map_or_else(|| vec![patterns], |list| list.split(',').collect()).into_iter();
    each.any(|pattern| Pattern::new(pattern.trim()).is_ok_and(|pattern| pattern.matches_path(path)))
}

/// It is never expanded. It may read any file below what its paths start with, if it names this repository.
pub fn application_set(input: &Input) -> Result<Piece, String> {
    let spec = &input.object["spec"];
    let mut content = spec.to_string();
    if let Some(home) = &input.home {
        let mut is_at_home = false;
        for url in texts_at(spec, &["repoURL"]) {
            is_at_home |= home.has_remote(url)? || url.contains("{{");
        }
        if is_at_home {
            let start = |path: &str| {
                let parts = path.split('/').filter(|part| !part.starts_with('$') && !["", "."].contains(part));
                parts.take_while(|part| !part.contains(['*', '{', '[']) && *part != "..").collect::<PathBuf>()
            };
            // A path that is all template comes from a generator. With no other, it may be any.
            let paths = texts_at(spec, &["path", "valueFiles"]).into_iter().filter(|path| !path.starts_with("{{"));
            let folders: Vec<_> = paths.map(start).collect();
            content +=
                &digest_below(home.sandbox()?, if folders.is_empty() { const { &[PathBuf::new()] } } else { &folders });
        }
    }
    let cause = "an ApplicationSet is not expanded: plan the folders that it deploys, and leave it out with --exclude";
    Ok(input.piece().not_evaluated(Concern::Access, cause, &content))
}

/// Those under one of the keys, at any depth.
fn texts_at<'v>(value: &'v Value, keys: &[&str]) -> Vec<&'v str> {
    let of_field = |(key, value): (&String, &'v Value)| match keys.contains(&key.as_str()) {
        true => items(value).iter().chain([value]).filter_map(Value::as_str).collect(),
        false => texts_at(value, keys),
    };
    let of_items = items(value).iter().flat_map(|item| texts_at(item, keys));
    value.as_object().into_iter().flatten().flat_map(of_field).chain(of_items).collect()
}
