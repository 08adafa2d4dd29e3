//! Finds the manifests in a folder, to any depth.

use std::collections::HashSet;
use std::fs::FileType;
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
    /// It is an ordinary file, or a link to one.
    pub is_file: bool,
}

/// A folder's listing gives the type of each entry, so only links need a look of their own.
struct Listed {
    path: PathBuf,
    is_link: bool,
    /// Of what a link leads to. None if that is nothing.
    file_type: Option<FileType>,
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
        let mut folders = vec![Found { path: root.into(), is_template: false, is_file: false }];
        while let Some(folder) = folders.pop() {
            let cannot_read = |error| format!("cannot read the folder {}: {error}", folder.path.display());
            if !self.visited.insert(folder.path.canonicalize().map_err(cannot_read)?) {
                continue;
            }
            let is_chart = folder.path.join("Chart.yaml").is_file();
            self.charts.extend(is_chart.then(|| folder.path.clone()));
            for Listed { path, file_type, .. } in self.list(&folder.path).map_err(cannot_read)? {
                let is_template = folder.is_template || (is_chart && path.ends_with("templates"));
                let is_file = file_type.is_some_and(|it| it.is_file());
                if file_type.is_some_and(|it| it.is_dir()) {
                    let is_searched = !VERSION_CONTROL.iter().any(|name| path.ends_with(name));
                    folders.extend(is_searched.then_some(Found { path, is_template, is_file }));
                } else if is_manifest(&path) || file_type.is_none() {
                    files.push(Found { path, is_template, is_file });
                }
            }
        }
        files.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(files)
    }

    fn list(&mut self, folder: &Path) -> io::Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for entry in std::fs::read_dir(folder)? {
            self.entries += 1;
            if self.entries > MOST_ENTRIES {
                return Err(io::Error::other(format!("the limit is {MOST_ENTRIES} files and folders in all")));
            }
            let entry = entry?;
            let path = entry.path();
            let own_type = entry.file_type()?;
            let is_link = own_type.is_symlink();
            let file_type = if is_link { path.metadata().ok().map(|it| it.file_type()) } else { Some(own_type) };
            listed.push(Listed { path, is_link, file_type });
        }
        // The last is searched first, so a folder is found under its own name before a link's.
        listed.sort_by_cached_key(|it| (!it.is_link, it.path.as_os_str().to_owned()));
        Ok(listed)
    }
}

fn is_manifest(path: &Path) -> bool {
    let has_extension = |extension| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    EXTENSIONS.into_iter().any(has_extension) || is_kustomization(path)
}
