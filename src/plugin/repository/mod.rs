//! The repository that a path is in: as it is on disk, or at a Git revision.

mod git;
mod program;
mod sandbox;

pub use program::Failure;
pub use sandbox::Sandbox;

use std::cell::OnceCell;
use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;
use tempfile::TempDir;

pub struct Repository {
    /// Canonical.
    pub root: PathBuf,
    /// The work tree that Git is asked in. None for a folder that Git does not manage.
    work_tree: Option<PathBuf>,
    pub revision: Option<Revision>,
    sandbox: OnceCell<Sandbox>,
    remotes: OnceCell<Vec<String>>,
}

pub struct Revision {
    /// As it was given.
    pub name: String,
    pub commit: String,
    pub time: Timestamp,
    _checkout: TempDir,
}

impl Repository {
    /// `root` is a work tree, or any other folder.
    pub fn on_disk(root: PathBuf) -> Self {
        let work_tree = root.join(".git").exists().then(|| root.clone());
        Self { root, work_tree, revision: None, sandbox: OnceCell::new(), remotes: OnceCell::new() }
    }

    pub fn at_revision(work_tree: PathBuf, name: &str) -> Result<Self, String> {
        let (commit, time) = git::resolve(&work_tree, name)?;
        let checkout = temporary_folder()?;
        let root = git::check_out(&work_tree, &commit, checkout.path())?;
        let revision = Some(Revision { name: name.into(), commit, time, _checkout: checkout });
        Ok(Self { root, revision, ..Self::on_disk(work_tree) })
    }

    pub fn is_of_git(&self) -> bool {
        self.work_tree.is_some()
    }

    /// Where a path really leads, from the root. None if that is outside, or nowhere.
    pub fn inside(&self, path: &Path) -> Option<PathBuf> {
        Some(path.canonicalize().ok()?.strip_prefix(&self.root).ok()?.into())
    }

    /// For a message. `path` is from the root.
    pub fn shown(&self, path: &Path) -> String {
        let here = std::env::current_dir().and_then(|here| here.canonicalize()).unwrap_or_default();
        let whole = self.root.join(path);
        let (start, path) = match &self.revision {
            Some(revision) => (format!("{}:", revision.name), path),
            None => (String::new(), whole.strip_prefix(here).unwrap_or(&whole)),
        };
        format!("{start}{}", if path.as_os_str().is_empty() { Path::new(".") } else { path }.display())
    }

    pub fn sandbox(&self) -> Result<&Sandbox, String> {
        if let Some(sandbox) = self.sandbox.get() {
            return Ok(sandbox);
        }
        let files = match (&self.work_tree, &self.revision) {
            (Some(work_tree), None) => git::own_files(work_tree)?,
            _ => sandbox::files_below(&self.root),
        };
        let sandbox = Sandbox::with_copies(&self.root, &files)?;
        Ok(self.sandbox.get_or_init(|| sandbox))
    }

    /// Each with its commit. The path is from the root.
    pub fn submodules(&self) -> Result<Vec<(PathBuf, String)>, String> {
        match self.work_tree.as_ref().filter(|_| self.root.join(".gitmodules").exists()) {
            Some(work_tree) => git::submodules(work_tree, self.revision.as_ref().map(|revision| &*revision.commit)),
            None => Ok(Vec::new()),
        }
    }

    pub fn has_remote(&self, url: &str) -> Result<bool, String> {
        let Some(work_tree) = &self.work_tree else { return Ok(false) };
        if self.remotes.get().is_none() {
            let _ = self.remotes.set(git::remotes(work_tree)?);
        }
        Ok(self.remotes.get().into_iter().flatten().any(|own| git::is_same_repository(own, url)))
    }
}

/// The nearest folder at or above a path that has `.git`. The path need not exist.
pub fn work_tree_of(path: &Path) -> Option<PathBuf> {
    absolute(path).ancestors().find(|folder| folder.join(".git").exists()).map(PathBuf::from)
}

/// With the links resolved in as much of it as exists.
pub fn absolute(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let resolved =
        path.ancestors().find_map(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)));
    resolved.unwrap_or(path).components().collect()
}

/// Whether `path`, taken from `folder`, is absolute or climbs above the root on its way. Both are from the root.
pub fn climbs_out(folder: &Path, path: &Path) -> bool {
    let mut steps = folder.components().chain(path.components());
    let depth = steps.try_fold(0_usize, |depth, step| match step {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    });
    depth.is_none()
}

pub fn temporary_folder() -> Result<TempDir, String> {
    TempDir::with_prefix("kubectl-gitops-").map_err(|error| format!("cannot make a temporary folder: {error}"))
}
