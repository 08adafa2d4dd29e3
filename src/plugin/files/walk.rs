//! Finds the manifests in a folder, to any depth.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::generators::is_kustomization;

const MOST_ENTRIES: usize = 200_000;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
/// Other hidden folders are searched, since kubectl would apply what they hold.
const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

pub struct Found {
    pub path: PathBuf,
    /// It is one of a Helm chart's templates.
    pub is_template: bool,
}

/// Links are followed, and a folder that several paths lead to is searched once. A broken link is found as a file.
#[derive(Default)]
pub struct Walk {
    visited: HashSet<PathBuf>,
    entries: usize,
    pub charts: Vec<PathBuf>,
}

impl Walk {
    /// In the order of their paths.
    pub fn files_in(&mut self, root: &Path) -> Result<Vec<Found>, String> {
        let mut files = Vec::new();
        let mut folders = vec![Found { path: root.into(), is_template: false }];
        while let Some(folder) = folders.pop() {
            let cannot_read = |error| format!("cannot read the folder {}: {error}", folder.path.display());
            if !self.visited.insert(folder.path.canonicalize().map_err(cannot_read)?) {
                continue;
            }
            let is_chart = folder.path.join("Chart.yaml").is_file();
            self.charts.extend(is_chart.then(|| folder.path.clone()));
            for path in self.list(&folder.path).map_err(cannot_read)? {
                let is_template = folder.is_template || (is_chart && path.ends_with("templates"));
                if path.is_dir() {
                    let is_searched = !VERSION_CONTROL.iter().any(|name| path.ends_with(name));
                    folders.extend(is_searched.then_some(Found { path, is_template }));
                } else if is_manifest(&path) || !path.exists() {
                    files.push(Found { path, is_template });
                }
            }
        }
        files.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(files)
    }

    fn list(&mut self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for entry in std::fs::read_dir(folder)? {
            self.entries += 1;
            if self.entries > MOST_ENTRIES {
                return Err(io::Error::other(format!("the limit is {MOST_ENTRIES} files and folders in all")));
            }
            paths.push(entry?.path());
        }
        // The last is searched first, so a folder is found under its own name before a link's.
        paths.sort_by_cached_key(|path| (!path.is_symlink(), path.clone()));
        Ok(paths)
    }
}

fn is_manifest(path: &Path) -> bool {
    let has_extension = |extension| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    EXTENSIONS.into_iter().any(has_extension) || is_kustomization(path)
}
