//! Builds a folder with kustomize, as it is or with what Flux or Argo CD adds to its kustomization.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::kustomization::{self, Reach};
use super::{Piece, Renderer, digest, helm, items};
use crate::plugin::files::{Concern, mentioned};
use crate::plugin::repository::{Failure, Sandbox};

const PROGRAMS: [(&str, &str); 2] = [("kustomize", "build"), ("kubectl", "kustomize")];

impl Renderer<'_> {
    /// `additions` are fields of a kustomization, in lower case. A list is appended to the folder's own.
    pub(super) fn kustomize(
        &self,
        piece: Piece,
        sandbox: &Sandbox,
        folder: &Path,
        additions: Value,
    ) -> Result<Piece, String> {
        let own = kustomization::file_in(sandbox, folder);
        let mut fields = own.as_ref().map_or_else(|| Some(Map::new()), |file| kustomization::read(sandbox, file));
        let additions: Vec<_> =
            additions.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()).collect();
        let Some(fields) = fields.as_mut().filter(|_| !additions.is_empty()) else {
            return self.build(piece, sandbox, folder);
        };
        for (key, value) in additions {
            let joined = |own: &Value| value.is_array().then(|| json!([items(own), items(value)].concat()));
            fields.insert(key.clone(), fields.get(key).and_then(joined).unwrap_or_else(|| value.clone()));
        }
        let file = own.unwrap_or_else(|| folder.join(kustomization::NAMES[0]));
        sandbox.with_file(&file, &json!(fields).to_string(), || self.build(piece, sandbox, folder))?
    }

    fn build(&self, mut piece: Piece, sandbox: &Sandbox, folder: &Path) -> Result<Piece, String> {
        let Reach { files, remote, mut trimmed, shaping, obstacle } = Reach::of(sandbox, folder);
        // Flux has no restriction either, and every path is known to stay in the copy.
        let arguments = ["--load-restrictor=LoadRestrictionsNone".into(), Path::new(".").join(folder).into()];
        let key = format!("{folder:?} {files:?} {}", digest(sandbox, &files));
        let run = || with_files(sandbox, &mut trimmed, &|| sandbox.run(&PROGRAMS, &arguments));
        let result = obstacle.map_or_else(|| self.outputs.get(&key, run), |cause| Err(Failure::Input(cause)));
        piece.reads = files;
        if let (Some(first), true) = (remote.first(), result.is_ok()) {
            let is_of_access = !mentioned(&shaping).is_empty() || remote.iter().any(|it| it.contains(helm::OUR_CHART));
            let cause = format!("it includes {first}, which is not fetched: keep a copy of that in the repository");
            let concern = if is_of_access { Concern::Access } else { Concern::Unjudged };
            let content = format!("{remote:?}{shaping}{}", piece.read_through_applications(&shaping)?);
            piece = piece.not_evaluated(concern, &cause, &content);
        }
        piece.with_result(result, "")
    }
}

fn with_files(
    sandbox: &Sandbox,
    files: &mut BTreeMap<PathBuf, String>,
    work: &dyn Fn() -> Result<String, Failure>,
) -> Result<String, Failure> {
    match files.pop_first() {
        Some((path, content)) => sandbox.with_file(&path, &content, || with_files(sandbox, files, work))?,
        None => work(),
    }
}
