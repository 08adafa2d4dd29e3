//! Finds the manifests in a folder, to any depth.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::plugin::render::is_kustomization;

const MOST_ENTRIES: usize = 200_000;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const OF_TEMPLATES: [&str; 9] = ["jsonnet", "libsonnet", "cue", "gotmpl", "j2", "tftpl", "tmpl", "tpl", "template"];
/// Other hidden folders are searched, since kubectl would apply what they hold.
const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

pub struct Found {
    pub path: PathBuf,
    /// It is an ordinary file, or a link to one.
    pub is_file: bool,
}

/// Links are followed, and a folder that several paths lead to is searched once. A broken link is found as a file.
#[derive(Default)]
pub struct Walk {
    visited: HashSet<PathBuf>,
    entries: usize,
}

impl Walk {
    /// In the order of their paths.
    pub fn files_in(&mut self, root: &Path, is_excluded: &dyn Fn(&Path) -> bool) -> Result<Vec<Found>, String> {
        let mut files = Vec::new();
        // A folder is found under its own name before a link's.
        let mut entries = WalkDir::new(root)
            .follow_links(true)
            .sort_by_key(|it| (it.path_is_symlink(), it.file_name().to_owned()))
            .into_iter()
            .filter_entry(|entry| entry.depth() == 0 || !is_excluded(entry.path()));
        while let Some(entry) = entries.next() {
            self.count()?;
            let (path, is_file) = match entry {
                Ok(entry) if entry.file_type().is_dir() => {
                    if !self.enters(entry.path())? {
                        entries.skip_current_dir();
                    }
                    continue;
                }
                Ok(entry) if may_be_an_input(entry.path()) => (entry.path().to_owned(), entry.file_type().is_file()),
                Ok(_) => continue,
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) => (broken_link(&error)?, false),
            };
            files.push(Found { path, is_file });
        }
        files.sort_by_cached_key(|found| found.path.as_os_str().to_owned());
        Ok(files)
    }

    fn count(&mut self) -> Result<(), String> {
        self.entries += 1;
        if self.entries > MOST_ENTRIES {
            return Err(format!("there is too much to read: the limit is {MOST_ENTRIES} files and folders in all"));
        }
        Ok(())
    }

    fn enters(&mut self, folder: &Path) -> Result<bool, String> {
        let real =
            folder.canonicalize().map_err(|error| format!("cannot read the folder {}: {error}", folder.display()))?;
        Ok(!VERSION_CONTROL.iter().any(|name| folder.ends_with(name)) && self.visited.insert(real))
    }
}

/// Any other failure is an error.
fn broken_link(error: &walkdir::Error) -> Result<PathBuf, String> {
    let link = error.path().filter(|path| path.is_symlink() && !path.exists());
    link.map(PathBuf::from).ok_or_else(|| format!("cannot read a folder: {error}"))
}

pub fn is_manifest(path: &Path) -> bool {
    has_extension(path, &EXTENSIONS)
}

fn may_be_an_input(path: &Path) -> bool {
    is_manifest(path) || is_kustomization(path) || has_extension(path, &OF_TEMPLATES)
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}
