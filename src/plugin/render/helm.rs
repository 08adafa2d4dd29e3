//! Renders our own chart, which the plugin carries, or one that is in the repository.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use super::{Piece, Renderer, digest, items, text};
use crate::model::is_dns_subdomain;
use crate::plugin::File;
use crate::plugin::files::{Concern, objects_in};
use crate::plugin::repository::{Failure, Sandbox};

pub const OUR_CHART: &str = "gitops-runtime";
static CARRIED: Dir = include_dir!("$CARGO_MANIFEST_DIR/charts/gitops-runtime");

#[derive(Debug, Default)]
pub struct Release {
    /// Its folder, from the root. None for ours.
    pub chart: Option<PathBuf>,
    pub name: String,
    pub namespace: String,
    /// The texts of values files. A later one wins.
    pub values: Vec<String>,
    /// Such as `--set=a=b`.
    pub settings: Vec<String>,
    /// The files that `values` are from.
    pub reads: BTreeSet<PathBuf>,
}

impl Release {
    pub fn of_our_chart(namespace: Option<&str>, values: Vec<String>) -> Self {
        Self { name: OUR_CHART.into(), namespace: namespace.unwrap_or(OUR_CHART).into(), values, ..Self::default() }
    }

    /// With those of the charts in the repository that it depends on.
    pub fn files_of_chart(&self, sandbox: &Sandbox) -> Vec<PathBuf> {
        let Some(folder) = &self.chart else { return Vec::new() };
        let chart = objects_in(&sandbox.text(&folder.join("Chart.yaml")), |_| true);
        let dependencies = chart.iter().flat_map(|chart| items(&chart["dependencies"]));
        let local =
            dependencies.filter_map(|it| sandbox.resolve(folder, text(&it["repository"]).strip_prefix("file://")?));
        local.chain([folder.clone()]).flat_map(|folder| sandbox.files_at(&folder)).collect()
    }

    /// Helm would take a comma for the start of another setting.
    pub fn set(&mut self, flag: &str, name: &str, value: &str) {
        let is_a_list = value.starts_with('{') && value.ends_with('}');
        self.settings
            .push(format!("{flag}={name}={}", if is_a_list { value.into() } else { value.replace(',', "\\,") }));
    }
}

/// Whether a chart's name or URL is that of ours.
pub fn is_ours(chart: &str) -> bool {
    chart.trim_end_matches('/').rsplit('/').next() == Some(OUR_CHART)
}

/// The plugin renders the chart of its own version, so it cannot judge a change of the one that is asked for.
pub fn with_version(piece: Piece, version: &str) -> Piece {
    if ["", "*", env!("CARGO_PKG_VERSION")].contains(&version.trim_start_matches('v')) {
        return piece;
    }
    let cause = format!(
        "it asks for version {version} of the chart, and the plugin has its own: use the plugin of that version"
    );
    piece.not_evaluated(Concern::Unjudged, &cause, version)
}

impl Renderer<'_> {
    /// For `--values`, whose failure is an error.
    pub fn our_chart(&self, release: Release, files: &str) -> Result<Piece, String> {
        let file = File::rendered(format!("the chart with {files}"), OUR_CHART.as_ref());
        let piece = self.helm(Piece::of_text(file, "", None), release)?;
        piece.unread.first().map_or(Ok(()), |unread| Err(format!("{files} cannot be rendered: {}", unread.cause)))?;
        Ok(piece)
    }

    pub(super) fn helm(&self, mut piece: Piece, release: Release) -> Result<Piece, String> {
        let (home, empty) = (piece.home.clone(), Sandbox::with_copies(Path::new(""), &[])?);
        let sandbox = match home.as_ref().filter(|_| release.chart.is_some()) {
            Some(home) => home.sandbox()?,
            None => &empty,
        };
        let of_chart = release.files_of_chart(sandbox);
        let Release { chart, name, namespace, values, settings, .. } = &release;
        let given = format!("{name} {namespace} {values:?} {settings:?}");
        let result =
            self.outputs.get(&format!("{given} {chart:?} {of_chart:?} {}", digest(sandbox, &of_chart)), || {
                template(sandbox, &release)
            });
        piece.reads = of_chart.into_iter().chain(release.reads).collect();
        piece.file = File { namespace: Some(release.namespace), ..File::clone(&piece.file) }.into();
        piece.with_result(result, &given)
    }
}

fn template(sandbox: &Sandbox, release: &Release) -> Result<String, Failure> {
    let Release { chart, name, namespace, values, settings, .. } = release;
    if !is_dns_subdomain(name) || !is_dns_subdomain(namespace) {
        return Err(Failure::Input(format!("Helm takes no release {name:?} in the namespace {namespace:?}")));
    }
    let failed = |error: io::Error| format!("cannot write a temporary file: {error}");
    let mut arguments: Vec<OsString> =
        vec![name.into(), format!("--namespace={namespace}").into(), "--skip-tests".into()];
    match chart {
        // A schema can refer to a URL, which Helm would fetch.
        Some(folder) => arguments.extend([
            sandbox.root.join(folder).into(),
            "--skip-schema-validation".into(),
            "--include-crds".into(),
        ]),
        None => {
            let folder = sandbox.scratch_path();
            std::fs::create_dir(&folder).and_then(|()| CARRIED.extract(&folder)).map_err(failed)?;
            arguments.push(folder.into());
        }
    }
    for content in values {
        let file = sandbox.scratch_path();
        std::fs::write(&file, content).map_err(failed)?;
        arguments.extend(["--values".into(), file.into()]);
    }
    arguments.extend(settings.iter().map(OsString::from));
    sandbox.run(&[("helm", "template")], &arguments)
}
