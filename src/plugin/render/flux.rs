//! What Flux makes of a Kustomization and of a HelmRelease.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::{Value, json};

use super::catalog::Catalog;
use super::substitute::Variables;
use super::{Input, Piece, Release, Renderer, digest_below, first_of, helm, items, kustomization, text};
use crate::model::sha256;
use crate::plugin::File;
use crate::plugin::files::objects_in;
use crate::plugin::repository::{Failure, Repository, Sandbox};

/// The name of the source that `flux bootstrap` makes.
const SYSTEM: &str = "flux-system";
const NOT_THERE: &str = "is not among the repository's files";

/// Whether the objects that it refers to are known yet.
pub fn has_all_it_needs(object: &Value, catalog: &Catalog) -> bool {
    let spec = &object["spec"];
    let sources = [&spec["sourceRef"], &spec["chartRef"], &spec["chart"]["spec"]["sourceRef"]];
    let sources =
        sources.into_iter().filter(|it| it.is_object() && it["name"] != SYSTEM && it["kind"] != "HelmRepository");
    let data = items(&spec["postBuild"]["substituteFrom"]).iter().chain(items(&spec["valuesFrom"]));
    sources.chain(data).all(|reference| catalog.get(reference, object).is_some())
}

impl Renderer<'_> {
    /// None if its path is excluded.
    pub(super) fn flux_kustomization(&mut self, mut input: Input) -> Result<Option<Piece>, String> {
        let spec = &input.object["spec"];
        let path = text(&spec["path"]).trim_start_matches('/');
        let Some(home) = self.home_of(&input, &spec["sourceRef"])? else {
            let mut source = self.source_of(&spec["sourceRef"], input.object);
            // The source may be an artifact that is made of this repository.
            if let Some(sandbox) = input.home.as_ref().map(|home| home.sandbox()).transpose()? {
                let folder = sandbox.resolve(Path::new(""), path).filter(|folder| !folder.as_os_str().is_empty());
                source += &digest_below(sandbox, &Vec::from_iter(folder));
            }
            return input.unjudged("its source is not this repository", &source).map(Some);
        };
        let sandbox = home.sandbox()?;
        let Some(folder) = sandbox.resolve_folder(Path::new(""), path) else {
            return input.failed(&format!("its path {path:?} {NOT_THERE}")).map(Some);
        };
        if self.excluded.has(&folder) {
            return Ok(None);
        }
        if spec["kubeConfig"].is_object() {
            return input.for_another_cluster(Some(&folder)).map(Some);
        }
        input.file = File { found_in: home.shown(&folder), ..input.file };
        let referred: Vec<_> =
            items(&spec["postBuild"]["substituteFrom"]).iter().map(|it| self.catalog.get(it, input.object)).collect();
        input.file.context = sha256(format!("{}{referred:?}", spec["postBuild"]).as_bytes());
        input.file.kept_by = (spec["prune"] == false).then_some("its Kustomization has prune: false");
        let marks = &spec["commonMetadata"];
        let additions = json!({
            "resources": kustomization::file_in(sandbox, &folder).is_none().then(|| generated_resources(sandbox, &folder)),
            "namespace": spec["targetNamespace"],
            "nameprefix": spec["namePrefix"],
            "namesuffix": spec["nameSuffix"],
            "patches": spec["patches"],
            "components": spec["components"],
            "labels": marks.get("labels").map(|labels| json!([{"pairs": labels}])),
        });
        let mut piece = self.kustomize(input.piece(), sandbox, &folder, additions)?;
        if let Some(variables) = self.variables(input.object, &piece) {
            piece.text = variables.applied_to(&piece.text).into();
        }
        let reference = &spec["sourceRef"];
        let source = File::rendered(format!("the source {}", text(&reference["name"])), reference.to_string().as_ref());
        let fetched = self.catalog.get(reference, input.object).map_or(&Value::Null, |source| &source["spec"]["ref"]);
        let pin =
            first_of(&["commit", "tag", "semver", "digest"].map(|kind| &fetched[kind])).filter(|pin| *pin != "latest");
        Ok(Some(piece.with_revision(&source, &self.source_of(reference, input.object), pin)))
    }

    /// None if Flux substitutes nothing. They may come from what the Kustomization itself has built.
    fn variables(&mut self, object: &Value, built: &Piece) -> Option<Variables> {
        let post_build = object["spec"].get("postBuild")?;
        self.catalog.add(&built.text, None);
        let mut variables = Variables::default();
        for reference in items(&post_build["substituteFrom"]) {
            let data = self.catalog.data(reference, object);
            variables.has_unknown |= data.is_none();
            variables.known.extend(data.into_iter().flatten());
        }
        let inline = post_build["substitute"].as_object().into_iter().flatten();
        variables.known.extend(
            inline.map(|(name, value)| (name.clone(), value.as_str().map_or_else(|| value.to_string(), String::from))),
        );
        (!variables.known.is_empty()).then_some(variables)
    }

    pub(super) fn helm_release(&self, input: Input) -> Result<Piece, String> {
        let Input { object, .. } = input;
        let spec = &object["spec"];
        let referred = self.catalog.get(&spec["chartRef"], object);
        let chart = referred.map_or(&spec["chart"]["spec"], |source| &source["spec"]);
        let name = first_of(&[&chart["chart"], &chart["url"], &spec["chartRef"]["name"]]).unwrap_or_default();
        let home = self.home_of(&input, &chart["sourceRef"])?;
        if spec["kubeConfig"].is_object() {
            return input.for_another_cluster(None);
        }
        let from: Vec<_> = items(&spec["valuesFrom"]).iter().map(|it| self.catalog.get(it, object)).collect();
        let indirect = format!("{chart} {from:?} {}", self.source_of(&chart["sourceRef"], object));
        if home.is_none() && !helm::is_ours(name) {
            return input.unjudged("it installs someone else's chart, which is not rendered", &indirect);
        }
        let mut release = Release { name: release_name(object), ..Release::default() };
        release.namespace =
            first_of(&[&spec["targetNamespace"], &object["metadata"]["namespace"]]).unwrap_or("default").into();
        let mut result = Ok(());
        if let Some(home) = &home {
            result = add_local_chart(&mut release, home.sandbox()?, chart);
        }
        match result.and_then(|()| self.add_values(&mut release, object)) {
            Ok(()) if home.is_some() => self.helm(input.piece(), release),
            Ok(()) => {
                let version = first_of(&[&chart["version"], &chart["ref"]["tag"], &chart["ref"]["semver"]]);
                Ok(helm::with_version(self.helm(input.piece(), release)?, version.unwrap_or_default()))
            }
            Err(cause) => {
                let sandbox = home.as_ref().map(|home| home.sandbox()).transpose()?;
                let reads = sandbox.into_iter().flat_map(|sandbox| release.files_of_chart(sandbox)).collect();
                Piece { reads, ..input.piece() }.with_result(Err(Failure::Input(cause)), &format!("{spec} {indirect}"))
            }
        }
    }

    fn add_values(&self, release: &mut Release, object: &Value) -> Result<(), String> {
        let spec = &object["spec"];
        if !items(&spec["postRenderers"]).is_empty() {
            return Err("it has postRenderers, which are not run: set what they change in the values".into());
        }
        for reference in items(&spec["valuesFrom"]) {
            let key = reference["valuesKey"].as_str().unwrap_or("values.yaml");
            let Some(value) = self.catalog.data(reference, object).and_then(|mut data| data.remove(key)) else {
                let source = format!("{} {}", text(&reference["kind"]), text(&reference["name"]));
                return Err(format!(
                    "its values in the {source} cannot be read: keep them among the files, not encrypted"
                ));
            };
            match reference["targetPath"].as_str() {
                Some(path) => release.settings.push(format!("--set={path}={value}")),
                None => release.values.push(value),
            }
        }
        release.values.extend(spec.get("values").map(Value::to_string));
        Ok(())
    }

    /// The repository of `input`, if `source` refers to that.
    fn home_of(&self, input: &Input, source: &Value) -> Result<Option<Rc<Repository>>, String> {
        let Some(home) =
            input.home.clone().filter(|_| source["kind"] == "GitRepository" || source["kind"] == "OCIRepository")
        else {
            return Ok(None);
        };
        let url = self.catalog.get(source, input.object).map(|source| text(&source["spec"]["url"]));
        let is_home = source["name"] == SYSTEM || url.map(|url| home.has_remote(url)).transpose()? == Some(true);
        Ok(is_home.then_some(home))
    }

    /// Where a source fetches from, and at which revision.
    fn source_of(&self, reference: &Value, owner: &Value) -> String {
        let spec = self.catalog.get(reference, owner).map_or(&Value::Null, |source| &source["spec"]);
        format!("{} {}", spec["url"], spec["ref"])
    }
}

fn release_name(object: &Value) -> String {
    let (spec, name) = (&object["spec"], text(&object["metadata"]["name"]));
    let in_another_namespace = || spec["targetNamespace"].as_str().map(|namespace| format!("{namespace}-{name}"));
    spec["releaseName"].as_str().map(String::from).or_else(in_another_namespace).unwrap_or(name.into())
}

fn add_local_chart(release: &mut Release, sandbox: &Sandbox, chart: &Value) -> Result<(), String> {
    let locate = |path: &str| sandbox.resolve(Path::new(""), path).ok_or_else(|| format!("{path:?} {NOT_THERE}"));
    release.chart = Some(locate(text(&chart["chart"]))?);
    for file in items(&chart["valuesFiles"]).iter().map(|path| locate(text(path))) {
        let file = file?;
        release.values.push(sandbox.text(&file));
        release.reads.insert(file);
    }
    Ok(())
}

/// For a folder with no kustomization, Flux lists every manifest below it, and each folder that has one.
fn generated_resources(sandbox: &Sandbox, folder: &Path) -> Vec<PathBuf> {
    let files = sandbox.files_at(folder);
    let built: Vec<_> =
        files.iter().filter(|file| kustomization::is_one(file)).filter_map(|file| file.parent()).collect();
    let is_built = |path: &Path| path.ancestors().skip(1).any(|above| built.contains(&above));
    let is_a_manifest = |file: &&PathBuf| {
        let is_yaml = file.extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
        let is_ignored =
            file.iter().any(|part| [".github", ".circleci", ".sops.yaml"].iter().any(|name| part == *name));
        let documents = || objects_in(&sandbox.text(file), |_| true);
        // One that cannot be parsed is listed, and fails the build as it would in Flux.
        is_yaml && !is_ignored && documents().first().is_none_or(|first| first.get("kind").is_some())
    };
    let paths = built.iter().copied().chain(files.iter().filter(is_a_manifest).map(PathBuf::as_path));
    paths
        .filter(|path| !is_built(path))
        .filter_map(|path| Some(Path::new(".").join(path.strip_prefix(folder).ok()?)))
        .collect()
}
