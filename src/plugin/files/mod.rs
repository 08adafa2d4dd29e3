//! Reads files, folders and standard input, as people keep them.
//!
//! A document that cannot be read is an error if it seems to be ours, or was named outright. Any other
//! is passed over with a warning, and is remembered as [`Unread`].

mod documents;
mod extract;
mod generators;
mod json;
mod recognise;
mod unread;
mod walk;

use std::cell::LazyCell;
use std::collections::HashSet;
use std::collections::btree_map::Entry;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use unread::{NewlyUnread, Unread};

use super::entries::Printed;
use super::schema::Schemas;
use super::{File, Id, Kind, Manifest, Objects, Place};
use crate::go_yaml::{MOST_DEPTH, Mistake, Value};
use crate::model::Document;
use documents::{Lines, MOST_VALUES, parts};
use extract::Extractor;
use generators::{installs_our_chart, is_kustomization, patches};
use recognise::{Header, mentioned};
use walk::{Found, Walk};

pub const STANDARD_INPUT: &str = "-";
/// A repository may have templates of these, so a file that only seems to hold one matters only if it has changed.
pub const OTHERS_ACCESS: [Kind; 2] = [Kind::ClusterRole, Kind::AccessEntry];
const LARGEST_FILE: u64 = 64 << 20;
/// With room for this much, most files take one read.
const USUAL_FILE: usize = 8 << 10;
/// Of the objects that are kept from one tree, with their aliases expanded.
const MOST_BYTES_KEPT: usize = 256 << 20;

/// What one of `--filename` and `--base` holds.
#[derive(Default)]
pub struct Tree {
    pub objects: Objects,
    pub unread: Vec<Unread>,
    pub printed: Printed,
}

impl Tree {
    pub fn read(paths: &[PathBuf], warnings: &mut Vec<String>) -> Result<Self, String> {
        let mut reader =
            Reader { schemas: Schemas::new(), tree: Self::default(), bytes_kept: 0, patches: HashSet::new(), warnings };
        let mut walk = Walk::default();
        for path in paths {
            if path.as_os_str() != STANDARD_INPUT && path.is_dir() {
                reader.folder(path, &mut walk)?;
            } else {
                reader.named(path)?;
            }
        }
        Ok(reader.tree)
    }

    /// Puts the objects of `kinds` that name no namespace into this one.
    pub fn default_namespace(&mut self, kinds: &[Kind], namespace: &str) -> Result<(), String> {
        let is_homeless = |id: &Id, _: &mut Arc<Manifest>| id.namespace.is_empty() && kinds.contains(&id.kind);
        let homeless: Vec<_> = self.objects.0.extract_if(.., is_homeless).collect();
        for (id, manifest) in homeless {
            let json = manifest.decode(&id, |json| {
                let mut object: Document = serde_json::from_str(json)?;
                object.set(&["metadata", "namespace"], &namespace.into())?;
                serde_json::to_string(&object)
            })?;
            self.insert(Id { namespace: namespace.into(), ..id }, Manifest { json, ..Arc::unwrap_or_clone(manifest) })?;
        }
        Ok(())
    }

    /// Argo CD's objects only take part in conflicts, so any one of two will do.
    fn insert(&mut self, id: Id, manifest: Manifest) -> Result<(), String> {
        let may_differ = matches!(id.kind, Kind::Project | Kind::Application);
        match self.objects.0.entry(id) {
            Entry::Vacant(free) => drop(free.insert(manifest.into())),
            Entry::Occupied(mut first) if first.get().is_background && !manifest.is_background => {
                drop(first.insert(manifest.into()))
            }
            Entry::Occupied(first) if manifest.is_background && !first.get().is_background => {}
            Entry::Occupied(first) if may_differ || first.get().json == manifest.json => {}
            Entry::Occupied(first) => {
                let [one, other] = [first.get(), &manifest].map(|it| it.place.as_ref().map(Place::to_string));
                return Err(format!(
                    "{}: the {} differs from the one at {}: keep only one, or name the folder of one cluster",
                    other.unwrap_or_default(),
                    first.key(),
                    one.unwrap_or_default()
                ));
            }
        }
        Ok(())
    }
}

struct Reader<'a> {
    schemas: Schemas,
    tree: Tree,
    bytes_kept: usize,
    patches: HashSet<PathBuf>,
    warnings: &'a mut Vec<String>,
}

impl Reader<'_> {
    fn named(&mut self, path: &Path) -> Result<(), String> {
        let is_piped = path.as_os_str() == STANDARD_INPUT;
        let name = if is_piped { "standard input".into() } else { path.display().to_string() };
        let text = if is_piped { read_text(io::stdin()) } else { std::fs::File::open(path).and_then(read_text) };
        let text = text.map_err(|error| format!("cannot read {name}: {error}"))?;
        if text.trim().is_empty() {
            let message = format!("{name} is empty: did the command that writes to it fail?");
            // A file may have been emptied on purpose, to delete its last object.
            if is_piped || !path.is_file() {
                return Err(message);
            }
            self.warnings.push(message);
        }
        self.note_kustomization(path);
        let within = Path::new(path.file_name().unwrap_or_default()).into();
        self.file(&Arc::new(File { name, within }), &text, true)
    }

    fn folder(&mut self, root: &Path, walk: &mut Walk) -> Result<(), String> {
        let files = walk.files_in(root)?;
        for chart in walk.charts.drain(..) {
            let chart = chart.display();
            self.warnings.push(format!(
                "{chart} is a Helm chart, and its templates are left out. To include what they make, \
                 pipe it in: helm template {chart} | kubectl gitops plan --filename -"
            ));
        }
        if files.is_empty() {
            self.warnings.push(format!("{} holds no .yaml, .yml or .json file", root.display()));
        }
        files.iter().for_each(|found| self.note_kustomization(&found.path));
        files.iter().try_for_each(|found| self.found(root, found))
    }

    fn note_kustomization(&mut self, path: &Path) {
        if let Some(folder) = path.parent().filter(|_| is_kustomization(path)) {
            if path.is_file() {
                self.patches
                    .extend(patches(folder, &std::fs::File::open(path).and_then(read_text).unwrap_or_default()));
            }
            let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder }.display();
            self.warnings.push(format!(
                "{folder} has a kustomization, which is not evaluated. To include what it does, \
                 pipe it in: kubectl kustomize {folder} | kubectl gitops plan --filename -"
            ));
        }
    }

    fn found(&mut self, root: &Path, Found { path, is_template, is_file }: &Found) -> Result<(), String> {
        let within = path.strip_prefix(root).unwrap_or(path).into();
        let file = Arc::new(File { name: path.display().to_string(), within });
        let start = Place { file: file.clone(), line: 1 };
        // Opening a named pipe could take for ever.
        if !is_file {
            self.pass_over(
                Unread::new(start, "it is a broken link, or no ordinary file".into(), "").that_may_hold_anything(),
            );
            return Ok(());
        }
        let text = std::fs::File::open(path).and_then(read_text);
        let text = text.map_err(|error| format!("cannot read {}: {error}", file.name))?;
        if *is_template {
            self.tree.unread.push(Unread::new(start, "it is a chart's template".into(), &text));
            return Ok(());
        }
        if !self.patches.is_empty() && path.canonicalize().is_ok_and(|path| self.patches.contains(&path)) {
            self.pass_over(Unread::new(start, "it is a kustomization's patch".into(), &text));
            return Ok(());
        }
        self.file(&file, &text, false)
    }

    fn pass_over(&mut self, unread: Unread) {
        self.warnings.push(format!("{} is left out: {}", unread.place, unread.cause));
        self.tree.unread.push(unread);
    }

    fn file(&mut self, file: &Arc<File>, text: &str, is_named: bool) -> Result<(), String> {
        let lines = Lines::of(text);
        let mut first_mistake = None;
        let mut has_an_object = is_kustomization(&file.within);
        let parts = parts(text);
        for part in &parts {
            let kinds = LazyCell::new(|| mentioned(part.text));
            let mentioned = &|| kinds.as_slice();
            let extractor = Extractor { schemas: &self.schemas, file, lines: &lines, start: part.offset, mentioned };
            let located = |mistake: Mistake| (extractor.place(mistake.offset), mistake.cause);
            let mut values = match part.values() {
                Ok(values) => values,
                Err(mistake) if mistake.loses_the_key => {
                    first_mistake.get_or_insert_with(|| located(mistake));
                    continue;
                }
                Err(limit) => return Err(past_a_limit(located(limit))),
            };
            has_an_object |= take_printed(&mut values, file, is_named, &mut self.tree.printed, self.warnings)?;
            has_an_object |= values.iter().any(|value| value.field("kind").is_some());
            if values.iter().any(installs_our_chart) {
                self.warnings.push(format!(
                    "{} installs the operator, and the values in it are left out. To include its mappings and \
                     settings, pipe in what helm template makes of them",
                    extractor.place(0)
                ));
            }
            let mut found = Vec::new();
            let extracted = values.iter().try_for_each(|value| extractor.extract(value, Header::default(), &mut found));
            extracted.map_err(|mistake| unreadable(located(mistake), text))?;
            has_an_object |= !found.is_empty();
            found.into_iter().try_for_each(|(id, manifest)| self.keep(file, id, manifest))?;
        }
        match first_mistake {
            Some(mistake) if is_named || mentioned(text).iter().any(|kind| !OTHERS_ACCESS.contains(kind)) => {
                return Err(unreadable(mistake, text));
            }
            Some((place, cause)) => self.pass_over(Unread::new(place, cause, text)),
            None if has_an_object || parts.is_empty() => {}
            None => {
                let start = Place { file: file.clone(), line: 1 };
                let unread = Unread::new(start, "it holds no Kubernetes object".into(), text);
                // It may be the complaint of the program that should have written it.
                self.tree.unread.push(if is_named { unread.that_may_hold_anything() } else { unread });
            }
        }
        Ok(())
    }

    fn keep(&mut self, file: &File, id: Id, manifest: Manifest) -> Result<(), String> {
        self.bytes_kept += manifest.json.len();
        if self.bytes_kept > MOST_BYTES_KEPT {
            return Err(format!(
                "{}: the objects take more than the limit of {} MiB",
                file.name,
                MOST_BYTES_KEPT >> 20
            ));
        }
        self.tree.insert(id, manifest)
    }
}

/// Takes out what Terraform or the AWS CLI has printed, and says whether there was any.
fn take_printed(
    values: &mut Vec<Value>,
    file: &File,
    is_named: bool,
    printed: &mut Printed,
    warnings: &mut Vec<String>,
) -> Result<bool, String> {
    let count = values.len();
    for value in std::mem::take(values) {
        match printed.add(&file.name, &value) {
            Ok(true) => {}
            Ok(false) => values.push(value),
            Err(cause) if is_named => return Err(format!("{}: {cause}", file.name)),
            Err(cause) => warnings.push(format!("{} is left out: {cause}", file.name)),
        }
    }
    Ok(values.len() < count)
}

/// UTF-8, or UTF-16 with a byte order mark, as in kubectl.
fn read_text(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(USUAL_FILE);
    source.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", LARGEST_FILE >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn unreadable((place, cause): (Place, String), text: &str) -> String {
    let is_template = ["{{ .", "{{.", "{{-", "{{ include", "{{ range"].iter().any(|sign| text.contains(sign));
    let hint = if is_template { ". If this is a template, pipe in what helm template makes of it" } else { "" };
    format!("{place}: {cause}{hint}")
}

fn past_a_limit((place, cause): (Place, String)) -> String {
    format!("{place}: {cause}. The limits for a document are {MOST_VALUES} values and {MOST_DEPTH} levels")
}
