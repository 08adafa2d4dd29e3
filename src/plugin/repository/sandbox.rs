//! A copy of a repository's own files, in which kustomize and Helm run. A pull request is untrusted, so the copy has no
//! link that leaves it, and the programs get no variable but an empty home folder.

use std::cell::{Cell, OnceCell};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use walkdir::WalkDir;

use super::{Failure, climbs_out, program, temporary_folder};

const MOST_BYTES: u64 = 2 << 30;

pub struct Sandbox {
    /// Of the copy, and canonical.
    pub root: PathBuf,
    /// Many inputs may need it, and it takes reading every file.
    pub digest_of_access: OnceCell<String>,
    folder: TempDir,
    scratch_paths: Cell<usize>,
}

impl Sandbox {
    /// `files` are from `source`.
    pub fn with_copies(source: &Path, files: &[PathBuf]) -> Result<Self, String> {
        let folder = temporary_folder()?;
        let fill = || {
            ["home", "repository"].iter().try_for_each(|name| std::fs::create_dir(folder.path().join(name)))?;
            let root = folder.path().join("repository").canonicalize()?;
            let mut bytes = 0;
            for file in files {
                bytes += copy(source, file, &root)?;
                if bytes > MOST_BYTES {
                    return Err(io::Error::other(format!("it is larger than the limit of {} GiB", MOST_BYTES >> 30)));
                }
            }
            Ok(root)
        };
        let root = fill().map_err(|error| format!("cannot copy {}, to render it: {error}", source.display()))?;
        Ok(Self { root, digest_of_access: OnceCell::new(), folder, scratch_paths: Cell::new(0) })
    }

    /// Where `path` leads from `folder`. All three are from the root.
    pub fn resolve(&self, folder: &Path, path: &str) -> Option<PathBuf> {
        let whole = (!climbs_out(folder, path.as_ref())).then(|| self.root.join(folder).join(path))?;
        Some(whole.canonicalize().ok()?.strip_prefix(&self.root).ok()?.into())
    }

    /// The same, if it leads to a folder.
    pub fn resolve_folder(&self, folder: &Path, path: &str) -> Option<PathBuf> {
        self.resolve(folder, path).filter(|found| self.root.join(found).is_dir())
    }

    /// The files at or below a path, and those that links there lead to. All are from the root.
    pub fn files_at(&self, path: &Path) -> Vec<PathBuf> {
        let entries = WalkDir::new(self.root.join(path)).follow_links(true).sort_by_file_name().into_iter().flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        files.filter_map(|entry| Some(entry.path().strip_prefix(&self.root).ok()?.into())).collect()
    }

    /// Empty for what is no file.
    pub fn read(&self, path: &Path) -> Vec<u8> {
        std::fs::read(self.root.join(path)).unwrap_or_default()
    }

    pub fn text(&self, path: &Path) -> String {
        String::from_utf8_lossy(&self.read(path)).into_owned()
    }

    /// A new one, beside the copy.
    pub fn scratch_path(&self) -> PathBuf {
        self.folder.path().join(self.scratch_paths.replace(self.scratch_paths.get() + 1).to_string())
    }

    /// Does `work` while the file at `path` has other content, or exists at all.
    pub fn with_file<T>(&self, path: &Path, content: &str, work: impl FnOnce() -> T) -> Result<T, String> {
        let failed = |error: io::Error| format!("cannot write a temporary file: {error}");
        let (path, kept) = (self.root.join(path), self.scratch_path());
        let existed = path.is_symlink() || path.exists();
        if existed {
            std::fs::rename(&path, &kept).map_err(failed)?;
        }
        std::fs::write(&path, content).map_err(failed)?;
        let result = work();
        if existed { std::fs::rename(&kept, &path) } else { std::fs::remove_file(&path) }.map_err(failed)?;
        Ok(result)
    }

    /// Runs the first of `programs` that is installed. Each has its name, and its first arguments.
    pub fn run(&self, programs: &[(&str, &str)], arguments: &[OsString]) -> Result<String, Failure> {
        let found = programs.iter().find_map(|(name, verb)| Some((*name, program::find(name)?, verb)));
        let names = || programs.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" or ");
        let (name, path, verb) = found.ok_or_else(|| program::missing(&names()))?;
        let mut command = Command::new(path);
        command
            .arg(verb)
            .args(arguments)
            .current_dir(&self.root)
            .env_clear()
            .env("HOME", self.folder.path().join("home"));
        match program::output(name, &mut command) {
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into()),
            Err(Failure::Input(cause)) => Err(Failure::Input(cause.replace(&format!("{}/", self.root.display()), ""))),
            Err(error) => Err(error),
        }
    }
}

/// From `root`, without following links.
pub fn files_below(root: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(root).into_iter().filter_entry(|entry| entry.file_name() != ".git").flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.into())).collect()
}

/// Gives the bytes. What does not exist, leads outside or is no ordinary file is left out.
fn copy(source: &Path, file: &Path, root: &Path) -> io::Result<u64> {
    let (from, to) = (source.join(file), root.join(file));
    let real = from.canonicalize().unwrap_or_default();
    let Ok(inside) = real.strip_prefix(source) else { return Ok(0) };
    let is_a_link = from.is_symlink();
    if to.is_symlink() || to.exists() || !(is_a_link || (inside == file && real.is_file())) {
        return Ok(0);
    }
    to.parent().map(std::fs::create_dir_all).transpose()?;
    if is_a_link { std::os::unix::fs::symlink(root.join(inside), to).map(|()| 0) } else { std::fs::copy(from, to) }
}
