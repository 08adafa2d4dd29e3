//! Turns folders into manifests as their tools would: kustomize and Helm render, and Flux's and Argo CD's objects say
//! what else to render.
//!
//! Each input becomes a [`Piece`]: its text, or an [`Unread`] that says why there is none.

mod argo_cd;
mod catalog;
mod flux;
mod folder;
mod helm;
mod kustomization;
mod kustomize;
mod substitute;

pub use helm::Release;
pub use kustomization::is_one as is_kustomization;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use regex::Regex;
use serde_json::Value;

use super::files::{Concern, Excluded, Unread, is_manifest, mentioned};
use super::repository::{Failure, Repository, Sandbox};
use super::{File, Kind, Place};
use crate::model::sha256;
use crate::rbac::MASTERS;
use catalog::Catalog;

/// A chain of inputs that name each other must end.
const MOST_FOLLOWED: usize = 5000;

pub struct Piece {
    pub file: Arc<File>,
    /// Empty if it was not evaluated.
    pub text: Arc<str>,
    pub unread: Vec<Unread>,
    /// None for standard input.
    home: Option<Rc<Repository>>,
    /// The file that makes it an input, for one that was found in a folder.
    found_as: Option<PathBuf>,
    /// The files that it has read, for one that was rendered.
    reads: BTreeSet<PathBuf>,
}

impl Piece {
    pub fn of_text(file: File, text: &str, home: Option<Rc<Repository>>) -> Self {
        let (unread, found_as, reads) = Default::default();
        Self { file: file.into(), text: text.into(), unread, home, found_as, reads }
    }

    fn place(&self) -> Place {
        Place { file: self.file.clone(), line: 1 }
    }

    /// `content` stands for all that it may read.
    fn not_evaluated(mut self, concern: Concern, cause: &str, content: &str) -> Self {
        self.unread.push(Unread::of_input(self.place(), concern, cause, content));
        self
    }

    /// The plan is of the files at hand, so it cannot judge a `source` that fetches others than before. `origin` says
    /// which it fetches, and `pin` is any commit or tag in that.
    fn with_revision(mut self, source: &File, origin: &str, pin: Option<&str>) -> Self {
        let place = Place { file: File { context: String::new(), ..source.clone() }.into(), line: 1 };
        let (concern, cause) = match pin {
            Some(pin) => (Concern::Unjudged, format!("it is pinned to {pin}, and the plan is of the files at hand")),
            None => (
                Concern::Origin,
                "it fetches from another place or branch, and the plan is of the files at hand".into(),
            ),
        };
        self.unread.push(Unread::of_input(place, concern, &cause, origin));
        self
    }

    /// Someone else's chart may make Applications of any folder, if its `values` name this repository. Gives a digest of
    /// the files that then matter.
    fn read_through_applications(&self, values: &str) -> Result<String, String> {
        static URL: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"repoURL\W+(\w[^\s"'\\,}]*)"#).ok());
        let Some((home, url)) = self.home.as_ref().zip(URL.as_ref()) else { return Ok(String::new()) };
        for found in url.captures_iter(values) {
            if home.has_remote(&found[1])? {
                return Ok(digest_of_access(home.sandbox()?));
            }
        }
        Ok(String::new())
    }

    /// With the tool's output, or else with the cause. One that fails may have led to any file that bears on access.
    fn with_result(mut self, result: Result<Arc<str>, Failure>, settings: &str) -> Result<Self, String> {
        let cause = match result {
            Ok(text) => return Ok(Self { text, ..self }),
            Err(Failure::Error(error)) => return Err(error),
            Err(Failure::Input(cause)) => cause,
        };
        let mut content = settings.to_owned();
        if let Some(home) = &self.home {
            let sandbox = home.sandbox()?;
            let names_more = |file: &PathBuf| catalog::may_name_inputs(&sandbox.text(file));
            content += &format!("{}{:?}", digest(sandbox, &self.reads), home.submodules()?);
            content.extend(
                (self.reads.is_empty() || self.reads.iter().any(names_more)).then(|| digest_of_access(sandbox)),
            );
        }
        self.unread.push(Unread::of_input(self.place(), Concern::Access, &cause, &content).that_may_hold_anything());
        Ok(self)
    }
}

type Rendered = Result<Arc<str>, Failure>;

/// What the tools have made of each input. Both sides and all clusters share it, so what is unchanged is rendered once.
#[derive(Default)]
pub struct Outputs(Mutex<HashMap<String, Arc<OnceLock<Rendered>>>>);

impl Outputs {
    /// `key` stands for all that the tool reads.
    fn get(&self, key: &str, render: impl FnOnce() -> Result<String, Failure>) -> Rendered {
        let slot =
            self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(sha256(key.as_bytes())).or_default().clone();
        slot.get_or_init(|| render().map(Arc::from)).clone()
    }
}

/// Renders the inputs of one side of one cluster.
pub struct Renderer<'a> {
    outputs: &'a Outputs,
    excluded: &'a Excluded,
    catalog: Catalog,
    /// The objects that name other inputs, and have yet to be followed.
    waiting: Vec<(Value, Arc<File>, Option<Rc<Repository>>)>,
    seen: HashSet<String>,
}

impl<'a> Renderer<'a> {
    pub fn new(outputs: &'a Outputs, excluded: &'a Excluded) -> Self {
        Self { outputs, excluded, catalog: Catalog::default(), waiting: Vec::new(), seen: HashSet::new() }
    }

    /// Adds what the pieces name. One that was found in a folder gives way to an input that reads it, since that
    /// may patch it.
    pub fn follow(&mut self, mut found: Vec<Piece>) -> Result<Vec<Piece>, String> {
        let (mut followed, mut read) = (Vec::new(), HashSet::new());
        let is_read = |piece: &Piece, read: &HashSet<PathBuf>| {
            piece
                .home
                .as_ref()
                .zip(piece.found_as.as_ref())
                .is_some_and(|(home, path)| read.contains(&home.root.join(path)))
        };
        for pieces in outermost_first(&found) {
            pieces.into_iter().filter(|piece| !is_read(piece, &read)).for_each(|piece| self.take_in(piece));
            while let Some((object, file, home)) = self.next() {
                for piece in self.inputs_of(&object, &file, home)? {
                    read.extend(piece.home.iter().flat_map(|home| piece.reads.iter().map(|path| home.root.join(path))));
                    self.take_in(&piece);
                    followed.push(piece);
                }
                if self.seen.len() > MOST_FOLLOWED {
                    return Err(format!("there is too much to render: the limit is {MOST_FOLLOWED} inputs"));
                }
            }
        }
        found.retain(|piece| !is_read(piece, &read));
        found.extend(followed);
        Ok(found)
    }

    fn take_in(&mut self, piece: &Piece) {
        for object in self.catalog.add(&piece.text, piece.file.namespace.as_deref()) {
            if self.seen.insert(sha256(json_of_input(&object).as_bytes())) {
                self.waiting.push((object, piece.file.clone(), piece.home.clone()));
            }
        }
    }

    /// One whose sources and values are all known goes first, since it may bring those of another.
    fn next(&mut self) -> Option<(Value, Arc<File>, Option<Rc<Repository>>)> {
        let ready = self.waiting.iter().position(|(object, ..)| flux::has_all_it_needs(object, &self.catalog));
        (!self.waiting.is_empty()).then(|| self.waiting.remove(ready.unwrap_or(0)))
    }

    fn inputs_of(&mut self, object: &Value, file: &File, home: Option<Rc<Repository>>) -> Result<Vec<Piece>, String> {
        let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
        let id = format!("{kind} {}/{}", text(&metadata["namespace"]), text(&metadata["name"])).replace(" /", " ");
        let name = format!("the {id} in {}", file.found_in);
        let context = if object["spec"].to_string().contains("${") { file.context.clone() } else { String::new() };
        let input = Input {
            object,
            home,
            file: File { found_in: file.found_in.clone(), context, ..File::rendered(name, id.as_ref()) },
        };
        match kind {
            "Kustomization" => self.flux_kustomization(input).map(Vec::from_iter),
            "HelmRelease" => self.helm_release(input).map(|piece| vec![piece]),
            "Application" => self.application(&input),
            _ => argo_cd::application_set(&input).map(|piece| vec![piece]),
        }
    }
}

/// In batches. What another input names may be patched on the way, so it comes after that has been followed.
fn outermost_first(pieces: &[Piece]) -> Vec<Vec<&Piece>> {
    let inputs: Vec<_> = pieces.iter().map(|piece| Catalog::default().add(&piece.text, None)).collect();
    let named: HashSet<_> = inputs.iter().flatten().flat_map(paths_named_by).collect();
    let mut batches: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (piece, inputs) in pieces.iter().zip(&inputs) {
        let own: Vec<_> = inputs.iter().flat_map(paths_named_by).collect();
        let above = piece.found_as.iter().flat_map(|file| file.ancestors()).filter(|folder| named.contains(*folder));
        let above: Vec<_> = above.collect();
        // Flux's first Kustomization names the folder that it is in.
        let depth = if above.iter().any(|folder| own.iter().any(|own| own == folder)) { 0 } else { above.len() };
        batches.entry(depth).or_default().push(piece);
    }
    batches.into_values().collect()
}

/// From the root, if they are in this repository.
fn paths_named_by(input: &Value) -> Vec<PathBuf> {
    let spec = &input["spec"];
    let paths = [spec, &spec["source"]].into_iter().chain(items(&spec["sources"])).filter_map(|it| it["path"].as_str());
    paths.map(|path| path.split('/').filter(|part| !["", "."].contains(part)).collect()).collect()
}

/// An object that names something to render.
struct Input<'a> {
    object: &'a Value,
    /// For what it renders.
    file: File,
    home: Option<Rc<Repository>>,
}

impl Input<'_> {
    fn piece(&self) -> Piece {
        Piece::of_text(self.file.clone(), "", self.home.clone())
    }

    /// For one that we cannot see into. `more` is what it reads beside its own spec.
    fn unjudged(&self, cause: &str, more: &str) -> Result<Piece, String> {
        let piece = self.piece();
        let values = [&self.object["spec"]["source"]["helm"], &self.object["spec"]["values"]];
        let of_applications = piece.read_through_applications(&format!("{}{}{more}", values[0], values[1]))?;
        Ok(piece.not_evaluated(Concern::Unjudged, cause, &format!("{}{more}{of_applications}", self.object["spec"])))
    }

    /// For one that may well concern access.
    fn failed(&self, cause: &str) -> Result<Piece, String> {
        self.piece().with_result(Err(Failure::Input(cause.into())), &self.object["spec"].to_string())
    }

    /// For one whose files are for another cluster, and so are not read as this one's.
    fn for_another_cluster(&self, folder: Option<&Path>) -> Result<Piece, String> {
        let (mut reads, mut content) = Default::default();
        if let Some((home, folder)) = self.home.as_ref().zip(folder) {
            reads = files_used_below(home.sandbox()?, &[folder.into()]);
            content = digest_with_paths(home.sandbox()?, &reads);
        }
        Ok(Piece { reads, ..self.unjudged("it is for another cluster: plan that one's folder by itself", &content)? })
    }
}

/// Two objects that agree in this render the same.
fn json_of_input(object: &Value) -> String {
    format!("{} {} {} {}", object["kind"], object["metadata"]["namespace"], object["metadata"]["name"], object["spec"])
}

/// Of the files' contents. Their paths are left out, since the two sides may be two folders.
fn digest<'a>(sandbox: &Sandbox, files: impl IntoIterator<Item = &'a PathBuf>) -> String {
    let of_file = |file: &PathBuf| format!("{:?} {}\n", file.file_name(), sha256(&sandbox.read(file)));
    sha256(files.into_iter().map(of_file).collect::<String>().as_bytes())
}

/// The files below the folders but for prose, and those that kustomizations there use.
fn files_used_below(sandbox: &Sandbox, folders: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut files: BTreeSet<_> = folders.iter().flat_map(|folder| sandbox.files_at(folder)).collect();
    files.retain(|file| file.extension().is_none_or(|extension| extension != "md"));
    let with_kustomization = files.iter().filter(|file| kustomization::is_one(file)).filter_map(|file| file.parent());
    let used: Vec<_> = with_kustomization.flat_map(|folder| kustomization::Reach::of(sandbox, folder).files).collect();
    files.extend(used);
    files
}

fn digest_below(sandbox: &Sandbox, folders: &[PathBuf]) -> String {
    digest_with_paths(sandbox, &files_used_below(sandbox, folders))
}

/// Of the files that seem to bear on access, or that say which are applied.
fn digest_of_access(sandbox: &Sandbox) -> String {
    let digest = || {
        let bears_on_access =
            |text: &str| !mentioned(text).is_empty() || text.contains(MASTERS) || catalog::may_name_inputs(text);
        let counts =
            |file: &PathBuf| is_kustomization(file) || (is_manifest(file) && bears_on_access(&sandbox.text(file)));
        digest_with_paths(sandbox, &sandbox.files_at(Path::new("")).into_iter().filter(counts).collect())
    };
    sandbox.digest_of_access.get_or_init(digest).clone()
}

/// For an input that a move between folders can change.
fn digest_with_paths(sandbox: &Sandbox, files: &BTreeSet<PathBuf>) -> String {
    sha256(format!("{files:?}{}", digest(sandbox, files)).as_bytes())
}

fn kinds_in<'a>(sandbox: &Sandbox, files: impl IntoIterator<Item = &'a PathBuf>) -> Vec<Kind> {
    files.into_iter().flat_map(|file| mentioned(&sandbox.text(file))).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The first that is not empty.
fn first_of<'a>(values: &[&'a Value]) -> Option<&'a str> {
    values.iter().map(|value| text(value)).find(|text| !text.is_empty())
}
