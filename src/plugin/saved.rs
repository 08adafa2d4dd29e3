//! The files that `access`, `who-can`, `import` and `export` read in place of a cluster.

use jiff::Timestamp;

use super::Kind;
use super::cli::{ClusterFlags, Saved};
use super::files::{Concern, Excluded, Selection, Side, Tree};
use super::render::Outputs;

pub struct SavedFiles {
    pub tree: Tree,
    /// What was not evaluated, and may bear on access.
    pub incomplete: Vec<String>,
    /// With `--ref`: the commit, and when it was made.
    pub commit: Option<(String, Timestamp)>,
}

impl SavedFiles {
    pub fn read(saved: &Saved, flags: &ClusterFlags, warnings: &mut Vec<String>) -> Result<Self, String> {
        let (excluded, outputs) = (Excluded::new(&saved.exclude, &saved.filename)?, Outputs::default());
        let mut side = Side::new(saved.revision.as_deref(), vec![".".into()], &excluded, &outputs);
        let (paths, values, operator_namespace) =
            (saved.filename.clone(), saved.values.clone(), flags.operator_namespace.clone());
        let mut tree = side.read(&Selection { paths, values, operator_namespace, may_be_missing: false }, warnings)?;
        tree.default_namespace(&Kind::PLACED_BY_KUBECTL, saved.namespace.as_deref().unwrap_or("default"))?;

        let with = |concern| tree.unread.iter().filter(move |input| input.concern == concern);
        if let Some(mistake) = with(Concern::Mistake).next() {
            return Err(mistake.words());
        }
        warnings.extend(with(Concern::Unrelated).map(|input| format!("{} is left out: {}", input.place, input.cause)));
        let mut incomplete: Vec<_> =
            with(Concern::Access).map(|input| input.words()).chain(tree.printed.left_out()).collect();
        let unjudged = with(Concern::Unjudged).count();
        incomplete.extend(
            (unjudged > 0)
                .then(|| format!("{unjudged} of the inputs are others' charts or repositories, which are not read")),
        );
        incomplete.extend(saved.exclude.iter().map(|pattern| format!("--exclude leaves out {}", pattern.display())));

        let home = saved.filename.first().map(|path| side.locate(path)).transpose()?;
        let commit = home.and_then(|(home, _)| home.revision.as_ref().map(|it| (it.commit.clone(), it.time)));
        Ok(Self { tree, incomplete, commit })
    }
}
