//! One side's paths, on disk or at a Git revision, from which trees are read.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use glob::{MatchOptions, Pattern};

use super::reader::Reader;
use super::walk::Walk;
use super::{Tree, read_file, read_text};
use crate::plugin::File;
use crate::plugin::render::{Outputs, Piece, Release, Renderer, is_kustomization};
use crate::plugin::repository::{Repository, absolute, work_tree_of};

pub const STANDARD_INPUT: &str = "-";
/// Of the text of one side.
const MOST_BYTES: usize = 1 << 30;
const WITHIN_A_NAME: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: false };

/// The patterns of `--exclude`.
#[derive(Default)]
pub struct Excluded(Vec<Pattern>);

impl Excluded {
    /// A pattern that starts with one of `folders` also counts below the other side's.
    pub fn new(patterns: &[PathBuf], folders: &[PathBuf]) -> Result<Self, String> {
        let mut all = Vec::new();
        for pattern in patterns.iter().map(|pattern| plain(pattern)) {
            let within = folders.iter().filter_map(|folder| pattern.strip_prefix(plain(folder)).ok());
            for form in within.chain([&*pattern]).filter(|form| !form.as_os_str().is_empty()) {
                all.push(
                    Pattern::new(&form.to_string_lossy())
                        .map_err(|error| format!("--exclude {}: {error}", pattern.display()))?,
                );
            }
        }
        Ok(Self(all))
    }

    /// Whether the path, or a folder that it is in, matches.
    pub fn has(&self, path: &Path) -> bool {
        let matches = |path: &Path| self.0.iter().any(|pattern| pattern.matches_path_with(path, WITHIN_A_NAME));
        !self.0.is_empty() && plain(path).ancestors().any(matches)
    }
}

/// What to read for one cluster.
#[derive(Clone, Default)]
pub struct Selection {
    pub paths: Vec<PathBuf>,
    /// Files of values for our chart.
    pub values: Vec<PathBuf>,
    /// Where that is installed.
    pub operator_namespace: Option<String>,
    /// Whether a path that does not exist holds nothing, since only the other side has it.
    pub may_be_missing: bool,
}

pub struct Side<'a> {
    revision: Option<&'a str>,
    /// Where a folder that Git does not manage is taken to be the root of a repository.
    roots: Vec<PathBuf>,
    excluded: &'a Excluded,
    outputs: &'a Outputs,
    repositories: BTreeMap<PathBuf, Rc<Repository>>,
}

impl<'a> Side<'a> {
    pub fn new(revision: Option<&'a str>, roots: Vec<PathBuf>, excluded: &'a Excluded, outputs: &'a Outputs) -> Self {
        let roots = roots.iter().map(|root| absolute(root)).collect();
        Self { revision, roots, excluded, outputs, repositories: BTreeMap::new() }
    }

    /// The repository of a path, and where this side has the path.
    pub fn locate(&mut self, path: &Path) -> Result<(Rc<Repository>, PathBuf), String> {
        let whole = absolute(path);
        let work_tree = work_tree_of(path);
        if let (Some(_), None) = (self.revision, &work_tree) {
            return Err(format!("{} is in no Git repository, so it has no revision", path.display()));
        }
        let stand_in = || self.roots.iter().find(|root| whole.starts_with(root) && root.is_dir()).cloned();
        let own_folder = || whole.ancestors().find(|folder| folder.is_dir()).unwrap_or(&whole).to_owned();
        let root = work_tree.or_else(stand_in).unwrap_or_else(own_folder);
        let home = match (self.repositories.get(&root), self.revision) {
            (Some(home), _) => home.clone(),
            (None, Some(revision)) => Repository::at_revision(root.clone(), revision)?.into(),
            (None, None) => Repository::on_disk(root.clone()).into(),
        };
        let place = if self.revision.is_some() {
            home.root.join(whole.strip_prefix(&root).unwrap_or(&whole))
        } else {
            path.into()
        };
        self.repositories.insert(root, home.clone());
        Ok((home, place))
    }

    pub fn has(&mut self, path: &Path) -> Result<bool, String> {
        Ok(self.locate(path)?.1.exists())
    }

    /// The folders below `root` that match, each from `root`.
    pub fn matching(&mut self, root: &Path, pattern: &str) -> Result<Vec<PathBuf>, String> {
        let root = absolute(&self.locate(root)?.1);
        let whole = Path::new(&Pattern::escape(&root.to_string_lossy())).join(plain(pattern.as_ref()));
        let found = glob::glob(&whole.to_string_lossy()).map_err(|error| format!("--each {pattern}: {error}"))?;
        let folders = found
            .flatten()
            .filter(|path| path.is_dir())
            .filter_map(|path| Some(path.strip_prefix(&root).ok()?.to_owned()));
        Ok(folders.filter(|folder| !self.excluded.has(folder) && !folder.ends_with(".git")).collect())
    }

    pub fn read(&mut self, selection: &Selection, warnings: &mut Vec<String>) -> Result<Tree, String> {
        let mut renderer = Renderer::new(self.outputs, self.excluded);
        let mut pieces = Vec::from_iter(self.our_chart(selection, &renderer)?);
        let values: Vec<_> =
            selection.values.iter().map(|path| Ok(absolute(&self.locate(path)?.1))).collect::<Result<_, String>>()?;
        let mut walk = Walk::default();
        for given in &selection.paths {
            if given.as_os_str() == STANDARD_INPUT {
                let home = self.locate(".".as_ref()).ok().map(|(home, _)| home).filter(|home| home.is_of_git());
                pieces.push(named(
                    File::new("standard input".into(), given),
                    read_text(io::stdin()),
                    false,
                    home,
                    warnings,
                )?);
                continue;
            }
            let (home, path) = self.locate(given)?;
            let folder = Some(&*path).filter(|path| path.is_dir()).or_else(|| folder_of_kustomization(&path));
            match folder {
                _ if selection.may_be_missing && !path.exists() => {}
                Some(folder) => {
                    let modules: Vec<_> =
                        home.submodules()?.into_iter().map(|(path, _)| home.root.join(path)).collect();
                    let is_a_module = |found: &Path| !modules.is_empty() && modules.contains(&absolute(found));
                    let mut files =
                        walk.files_in(folder, &|it| is_a_module(it) || self.is_excluded(it, folder, given, &home))?;
                    files.retain(|found| values.is_empty() || !values.contains(&absolute(&found.path)));
                    warnings.extend(
                        files.is_empty().then(|| format!("{} holds no .yaml, .yml or .json file", given.display())),
                    );
                    pieces.extend(renderer.folder(&home, folder, &files)?);
                }
                None => {
                    let name = self
                        .revision
                        .map_or_else(|| given.display().to_string(), |it| format!("{it}:{}", given.display()));
                    let file = File::new(name, path.file_name().unwrap_or_default().as_ref());
                    pieces.push(named(file, read_file(&path), path.is_file(), Some(home), warnings)?);
                }
            }
            if pieces.iter().map(|piece| piece.text.len()).sum::<usize>() > MOST_BYTES {
                return Err(format!("there is too much to read: the limit is {} GiB of text", MOST_BYTES >> 30));
            }
        }
        let mut reader = Reader::new();
        renderer.follow(pieces)?.into_iter().try_for_each(|piece| reader.read(piece))?;
        Ok(reader.tree)
    }

    /// `found` is below `folder`, which was `given`.
    fn is_excluded(&self, found: &Path, folder: &Path, given: &Path, home: &Repository) -> bool {
        let within = found.strip_prefix(folder).unwrap_or(found);
        let from_root = found.strip_prefix(&home.root).unwrap_or(within);
        [within, &given.join(within), from_root].iter().any(|path| self.excluded.has(path))
    }

    fn our_chart(&mut self, selection: &Selection, renderer: &Renderer) -> Result<Option<Piece>, String> {
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for given in &selection.values {
            let (_, path) = self.locate(given)?;
            if path.exists() || !selection.may_be_missing {
                values.push(read_file(&path).map_err(|error| format!("cannot read {}: {error}", given.display()))?);
                names.push(given.display().to_string());
            }
        }
        let release = Release::of_our_chart(selection.operator_namespace.as_deref(), values);
        (!names.is_empty()).then(|| renderer.our_chart(release, &names.join(", "))).transpose()
    }
}

fn named(
    file: File,
    text: io::Result<String>,
    is_ordinary: bool,
    home: Option<Rc<Repository>>,
    warnings: &mut Vec<String>,
) -> Result<Piece, String> {
    let text = text.map_err(|error| format!("cannot read {}: {error}", file.name))?;
    if text.trim().is_empty() {
        let message = format!("{} is empty: did the command that writes to it fail?", file.name);
        // A file may have been emptied on purpose, to delete its last object.
        if !is_ordinary {
            return Err(message);
        }
        warnings.push(message);
    }
    Ok(Piece::of_text(File { is_named: true, ..file }, &text, home))
}

fn folder_of_kustomization(path: &Path) -> Option<&Path> {
    let folder = path.parent().filter(|_| is_kustomization(path) && path.is_file())?;
    Some(if folder.as_os_str().is_empty() { Path::new(".") } else { folder })
}

/// Without `./` and a slash at its end.
fn plain(path: &Path) -> PathBuf {
    path.components().filter(|part| part.as_os_str() != ".").collect()
}
