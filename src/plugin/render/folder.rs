//! The inputs in a folder: each kustomization that no other uses, each chart, and the files beside those.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use super::kustomization::{self, Reach};
use super::{Piece, Renderer, digest, kinds_in};
use crate::plugin::File;
use crate::plugin::files::{Concern, Found, Unread, is_manifest, mentioned, read_file, unused_values};
use crate::plugin::repository::Repository;

pub const JSONNET: &str = "Jsonnet is not evaluated: pipe in what it makes, or leave it out with --exclude";

pub fn is_jsonnet(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "jsonnet" || extension == "libsonnet")
}

/// A folder that was given.
struct Folder<'a> {
    path: &'a Path,
    home: &'a Rc<Repository>,
}

impl Folder<'_> {
    fn file(&self, path: &Path) -> File {
        let name = match path.strip_prefix(&self.home.root).ok().filter(|_| self.home.revision.is_some()) {
            Some(inside) => self.home.shown(inside),
            None => path.display().to_string(),
        };
        File::new(name, path.strip_prefix(self.path).unwrap_or(path))
    }

    /// For a kustomization or a chart, which `file` makes one.
    fn rendered(&self, file: &Path) -> Piece {
        let File { name, within, .. } = self.file(file.parent().unwrap_or(file));
        Piece {
            found_as: self.inside(file),
            ..Piece::of_text(File::rendered(name, &within), "", Some(self.home.clone()))
        }
    }

    /// From the root, with only the links in its folder resolved.
    fn inside(&self, file: &Path) -> Option<PathBuf> {
        Some(self.home.inside(file.parent()?)?.join(file.file_name()?))
    }
}

impl Renderer<'_> {
    /// `files` are those that were found below `path`.
    pub fn folder(&self, home: &Rc<Repository>, path: &Path, files: &[Found]) -> Result<Vec<Piece>, String> {
        let folder = Folder { path, home };
        let charts: BTreeMap<_, _> = folders_of(files, |file| file.ends_with("Chart.yaml"));
        let is_in =
            |folders: &BTreeMap<&Path, _>, file: &Path| file.ancestors().any(|above| folders.contains_key(above));
        let mut built = folders_of(files, kustomization::is_one);
        built.retain(|path, _| !is_in(&charts, path));
        let (mut pieces, used) = self.kustomizations(&folder, &built)?;
        let is_used = |file: &Path| !used.is_empty() && home.inside(file).is_some_and(|inside| used.contains(&inside));
        for (_, file) in charts
            .iter()
            .filter(|(path, file)| !is_used(file) && !path.parent().is_some_and(|above| is_in(&charts, above)))
        {
            pieces.push(chart(&folder, file)?);
        }
        let within = home.inside(path).unwrap_or_default();
        for (module, commit) in home.submodules()?.iter().filter(|(module, _)| module.starts_with(&within)) {
            let piece = Piece::of_text(File::rendered(home.shown(module), module), "", None);
            pieces.push(piece.not_evaluated(Concern::Unjudged, "it is a Git submodule, which is not read", commit));
        }
        for found in files.iter().filter(|it| !is_in(&charts, &it.path) && !is_used(&it.path)) {
            let piece = plain(&folder, found)?;
            pieces.push(if is_in(&built, &found.path) { unused(piece) } else { piece });
        }
        Ok(pieces)
    }

    /// With the files that they use. If the folder itself has one, it alone says what is applied.
    fn kustomizations(
        &self,
        folder: &Folder,
        all: &BTreeMap<&Path, &Path>,
    ) -> Result<(Vec<Piece>, BTreeSet<PathBuf>), String> {
        let (mut pieces, mut roots, mut used) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (path, file) in all.iter().filter(|(path, _)| **path == folder.path || !all.contains_key(folder.path)) {
            let sandbox = folder.home.sandbox()?;
            let Some(inside) = folder.home.inside(path) else {
                pieces.push(folder.rendered(file).not_evaluated(Concern::Access, "it is outside the repository", ""));
                continue;
            };
            let own = kustomization::file_in(sandbox, &inside);
            used.extend(Reach::of(sandbox, &inside).files.into_iter().filter(|file| Some(file) != own.as_ref()));
            let kind = own.as_ref().and_then(|own| kustomization::read(sandbox, own)?.remove("kind"));
            roots.push((file, inside, own, kind == Some("Component".into())));
        }
        for (file, inside, own, is_a_component) in roots {
            if !is_a_component && own.as_ref().is_none_or(|own| !used.contains(own)) {
                pieces.push(self.kustomize(folder.rendered(file), folder.home.sandbox()?, &inside, Value::Null)?);
                used.extend(own);
            }
        }
        Ok((pieces, used))
    }
}

/// The folders that have such a file, each with that.
fn folders_of(files: &[Found], is_it: fn(&Path) -> bool) -> BTreeMap<&Path, &Path> {
    files.iter().filter(|it| is_it(&it.path)).filter_map(|it| Some((it.path.parent()?, &*it.path))).collect()
}

/// With no Application or HelmRelease to give its values, a chart is only templates.
fn chart(folder: &Folder, file: &Path) -> Result<Piece, String> {
    let sandbox = folder.home.sandbox()?;
    let piece = folder.rendered(file);
    let files: Vec<_> =
        piece.found_as.iter().filter_map(|file| file.parent()).flat_map(|it| sandbox.files_at(it)).collect();
    let kinds = kinds_in(sandbox, &files);
    let concern = if kinds.is_empty() { Concern::Unjudged } else { Concern::Access };
    let cause = format!("nothing here installs this chart: pipe in what helm template {} makes", piece.file.name);
    let unread = Unread::of_input(piece.place(), concern, &cause, &digest(sandbox, &files)).that_may_hold(kinds);
    Ok(Piece { unread: vec![unread], ..piece })
}

fn plain(folder: &Folder, Found { path, is_file }: &Found) -> Result<Piece, String> {
    let piece = |text: &str| Piece {
        found_as: folder.inside(path),
        ..Piece::of_text(folder.file(path), text, Some(folder.home.clone()))
    };
    let target = || format!("{:?}", path.read_link().ok());
    if *is_file && folder.home.is_of_git() && folder.home.inside(path).is_none() {
        let cause = "it is a link that leaves the repository: put the file itself there";
        return Ok(piece("").not_evaluated(Concern::Access, cause, &target()));
    }
    // Opening a named pipe could take for ever.
    let text = if *is_file { read_file(path) } else { Ok(String::new()) };
    let not_read = |concern, cause: &str, content: &str| {
        let mut piece = piece("");
        piece.unread.push(Unread::of_input(piece.place(), concern, cause, content).that_may_hold_anything());
        piece
    };
    Ok(match text {
        _ if !is_file => not_read(Concern::Unrelated, "it is a broken link, or no ordinary file", &target()),
        Err(error) => not_read(Concern::Mistake, &error.to_string(), &digest_of_large(path)),
        Ok(text) if is_jsonnet(path) => piece("").not_evaluated(Concern::Access, JSONNET, &text),
        Ok(text) if is_manifest(path) || kustomization::is_one(path) => piece(&text),
        Ok(text) if mentioned(&text).is_empty() => piece(""),
        Ok(text) => piece("").not_evaluated(Concern::Access, "it is a template: pipe in what it makes", &text),
    })
}

/// Of a file that is too large to be held.
fn digest_of_large(path: &Path) -> String {
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    if let Ok(mut reader) = std::fs::File::open(path).map(|file| std::io::BufReader::with_capacity(1 << 20, file)) {
        while let Ok(bytes @ [_, ..]) = reader.fill_buf() {
            let length = bytes.len();
            digest.update(bytes);
            reader.consume(length);
        }
    }
    format!("{:?}", digest.finish())
}

/// A file below a kustomization counts only if something lists it.
fn unused(mut piece: Piece) -> Piece {
    let text = std::mem::take(&mut piece.text);
    piece.unread = Vec::from_iter(unused_values(&piece.place(), &text));
    if !piece.unread.is_empty() || mentioned(&text).is_empty() {
        return piece;
    }
    piece.not_evaluated(Concern::Unused, "no kustomization lists it, so it is not applied", &text)
}
