//! Which paths each side of each cluster has, and the trees that are read from those.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::threads::side_by_side;
use crate::plugin::Kind;
use crate::plugin::cli::{ClusterFlags, PlanFlags};
use crate::plugin::files::{Excluded, STANDARD_INPUT, Selection, Side, Tree};
use crate::plugin::render::Outputs;
use crate::plugin::repository::absolute;

/// One cluster's.
pub struct Trees {
    pub files: Tree,
    pub base: Option<Tree>,
    pub warnings: Vec<String>,
}

/// Its folder under `--each`, and its trees.
pub type Cluster = (PathBuf, Result<Trees, String>);

type Read = Result<(Tree, Vec<String>), String>;

pub fn read(flags: &PlanFlags, cluster: &ClusterFlags) -> Result<Vec<Cluster>, String> {
    let here = [PathBuf::from(".")];
    let paths = if flags.filename.is_empty() && !flags.each.is_empty() { &here[..] } else { &flags.filename };
    if paths.iter().chain(&flags.base).filter(|path| path.as_os_str() == STANDARD_INPUT).count() > 1 {
        return Err("- is given twice, and standard input can be read only once: save one to a file".into());
    }
    if !flags.each.is_empty() && (paths.len() > 1 || flags.base.len() > 1) {
        return Err("with --each, --filename and --base are each one folder, below which the pattern is matched".into());
    }
    let revision = flags.base_ref.as_deref();
    // A pipe has no revision.
    let base_paths: Vec<_> = paths.iter().filter(|path| revision.is_some() && !is_a_stream(path)).cloned().collect();
    let base_paths = if revision.is_some() { base_paths } else { flags.base.clone() };
    let has_base = revision.is_some() || !flags.base.is_empty();
    let [roots, base_roots] = roots(paths, &flags.base);
    let (excluded, outputs) = (Excluded::new(&flags.exclude, paths)?, Outputs::default());
    let own_side = || Side::new(None, roots.clone(), &excluded, &outputs);
    let base_side = || Side::new(revision, base_roots.clone(), &excluded, &outputs);

    let mut folders = BTreeSet::from_iter(flags.each.is_empty().then(PathBuf::new));
    if !flags.each.is_empty() {
        for (mut side, roots) in [(own_side(), paths), (base_side(), &base_paths)] {
            for (root, pattern) in roots.iter().flat_map(|root| flags.each.iter().map(move |pattern| (root, pattern))) {
                folders.extend(side.matching(root, pattern)?);
            }
        }
    }
    if folders.is_empty() {
        return Err(format!("no folder matches --each {}", flags.each.join(" ")));
    }
    let values = Values::of(flags, paths, &folders);
    let selection = |paths: &[PathBuf], folder: &Path, values: Vec<PathBuf>| Selection {
        paths: paths
            .iter()
            .map(|path| if flags.each.is_empty() { path.clone() } else { below(path, folder) })
            .collect(),
        values,
        operator_namespace: cluster.operator_namespace.clone(),
        may_be_missing: revision.is_some() || !flags.each.is_empty(),
    };
    let own_selection = |folder: &PathBuf| selection(paths, folder, values.for_cluster(folder));
    // With --base, a values file is at the same place below that side's root.
    let moved = |path: PathBuf| {
        let (root, base_root) = roots.first().zip(base_roots.first()).filter(|_| !flags.base.is_empty())?;
        Some(base_root.join(absolute(&path).strip_prefix(root).ok()?))
    };
    let base_selection = |folder: &PathBuf| {
        let values = values.for_cluster(folder).into_iter().map(|path| moved(path.clone()).unwrap_or(path));
        selection(&base_paths, folder, values.collect())
    };
    let (own, of_base) = side_by_side(
        || Ok(read_all(&mut own_side(), folders.iter().map(own_selection), flags)),
        || {
            let mut side = base_side();
            for path in paths.iter().chain(&values.as_given).filter(|path| !is_a_stream(path) && !path.exists()) {
                if revision.is_none() || !side.has(path)? {
                    return Err(format!("cannot read {}: neither side has it", path.display()));
                }
            }
            Ok(has_base.then(|| read_all(&mut side, folders.iter().map(base_selection), flags)))
        },
    )?;
    let mut of_base = of_base.map(Vec::into_iter);
    let trees = |own: Read, base: Option<Read>| {
        let ((files, mut warnings), base) = (own?, base.transpose()?);
        let (base, of_base) = base.unzip();
        warnings.extend(of_base.into_iter().flatten());
        Ok(Trees { files, base, warnings })
    };
    Ok(folders
        .iter()
        .cloned()
        .zip(own)
        .map(|(folder, own)| (folder, trees(own, of_base.as_mut().and_then(Iterator::next))))
        .collect())
}

fn read_all(side: &mut Side, selections: impl Iterator<Item = Selection>, flags: &PlanFlags) -> Vec<Read> {
    let read = |selection: Selection| {
        let mut warnings = Vec::new();
        let mut tree = side.read(&selection, &mut warnings)?;
        tree.default_namespace(&Kind::PLACED_BY_KUBECTL, flags.namespace.as_deref().unwrap_or("default"))?;
        Ok((tree, warnings))
    };
    selections.map(read).collect()
}

fn is_a_stream(path: &Path) -> bool {
    path.as_os_str() == STANDARD_INPUT || (path.exists() && !path.is_file() && !path.is_dir())
}

fn below(root: &Path, folder: &Path) -> PathBuf {
    if root == Path::new(".") { folder.into() } else { root.join(folder) }
}

/// For folders that Git does not manage: where the two sides' paths begin to agree. With no base, the current folder.
fn roots(paths: &[PathBuf], base: &[PathBuf]) -> [Vec<PathBuf>; 2] {
    let first_folder = |paths: &[PathBuf]| paths.iter().find(|path| path.is_dir()).map(|path| absolute(path));
    let (Some(mut own), Some(mut other)) = (first_folder(paths), first_folder(base)) else {
        return [vec![".".into()], vec![".".into()]];
    };
    while own != other && own.file_name().is_some() && own.file_name() == other.file_name() {
        own.pop();
        other.pop();
    }
    [vec![own], vec![other]]
}

/// The paths of `--values`.
struct Values {
    /// The clusters' folders are below it.
    root: PathBuf,
    clusters: Vec<PathBuf>,
    /// Those that some cluster has in its own folder.
    of_each: Vec<PathBuf>,
    as_given: Vec<PathBuf>,
}

impl Values {
    fn of(flags: &PlanFlags, paths: &[PathBuf], folders: &BTreeSet<PathBuf>) -> Self {
        let root = paths.first().cloned().unwrap_or_default();
        let clusters: Vec<_> =
            folders.iter().filter(|_| !flags.each.is_empty()).map(|it| absolute(&below(&root, it))).collect();
        let is_of_each =
            |path: &PathBuf| path.is_relative() && clusters.iter().any(|cluster| cluster.join(path).exists());
        let (of_each, as_given) = flags.values.iter().cloned().partition(is_of_each);
        Self { root, clusters, of_each, as_given }
    }

    /// Those that all share come first. One that lies in a cluster's folder is only that cluster's.
    fn for_cluster(&self, folder: &Path) -> Vec<PathBuf> {
        let own = below(&self.root, folder);
        let is_anothers =
            |path: &Path| self.clusters.iter().any(|it| path.starts_with(it)) && !path.starts_with(absolute(&own));
        let given = self.as_given.iter().filter(|path| !is_anothers(&absolute(path))).cloned();
        given.chain(self.of_each.iter().map(|path| own.join(path))).collect()
    }
}
