//! The plugin's commands and flags.

mod kubectl;
mod words;

use std::path::PathBuf;

use clap::{ArgGroup, Args, CommandFactory, Parser, Subcommand, ValueEnum, ValueHint};
use clap_complete::Shell;
use strum::IntoStaticStr;

use crate::model::namespace;
pub use kubectl::ClusterFlags;

pub const PROGRAM: &str = "kubectl-gitops";
const WHERE_ASKED: &str = "Where the request is made [default: the context's namespace], and the namespace of the files' objects that name none";

/// Shows who gains and loses access before a change is applied. It only reads.
#[derive(Parser)]
#[command(name = PROGRAM, bin_name = "kubectl gitops", version, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub cluster: ClusterFlags,
}

impl Cli {
    /// Exits on a mistake, and after printing the help.
    pub fn as_typed() -> Self {
        let words = words::for_clap(&Self::command(), std::env::args_os().skip(1));
        let mut cli = Self::parse_from([PROGRAM.into()].into_iter().chain(words));
        cli.command.filenames().into_iter().for_each(words::split_at_commas);
        cli
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Say who gains and loses what once the files are applied
    #[command(
        after_help = "The exit status is 0 for no change, 1 for changes, and 2 for an error, a new refusal or --fail-on."
    )]
    Plan(PlanFlags),
    /// List everyone who can log in, with their roles, or explain what one caller gets
    Access(AccessFlags),
    /// List who has a right. It takes the arguments of kubectl auth can-i
    #[command(after_help = "The exit status is 0 if anyone is allowed, 1 if nobody is, and 2 for an error.")]
    WhoCan(WhoCanFlags),
    /// Print an IAMIdentityMapping for each line of aws-auth that is not ours
    Import(Saved),
    /// Print the mappings as EKS access entries, for Terraform or eksctl
    Export(ExportFlags),
    /// Print the completions for a shell
    Completion { shell: Shell },
}

impl Command {
    fn filenames(&mut self) -> Option<&mut Vec<PathBuf>> {
        match self {
            Self::Plan(flags) => Some(&mut flags.filename),
            Self::Access(AccessFlags { saved, .. })
            | Self::WhoCan(WhoCanFlags { saved, .. })
            | Self::Export(ExportFlags { saved, .. })
            | Self::Import(saved) => Some(&mut saved.filename),
            Self::Completion { .. } => None,
        }
    }
}

#[derive(Args)]
#[command(group(ArgGroup::new("before").args(["base", "base_ref"])))]
pub struct PlanFlags {
    /// The manifests after the change: files, folders, or - for standard input
    #[arg(short, long, short_alias = 'k', alias = "kustomize", required_unless_present_any = ["each", "values"], num_args = 1.., value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub filename: Vec<PathBuf>,
    /// The manifests before the change. Without this, the cluster is read
    #[arg(long, num_args = 1.., value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub base: Vec<PathBuf>,
    /// Take the same paths at this Git revision as the base
    #[arg(long, value_name = "REVISION")]
    pub base_ref: Option<String>,
    /// Plan every folder that matches as a cluster of its own, such as 'clusters/*'
    #[arg(long, num_args = 1.., requires = "before", value_name = "PATTERN")]
    pub each: Vec<String>,
    /// Render the chart with these values, on both sides. With --each, it may be a name in each cluster's folder
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub values: Vec<PathBuf>,
    /// Leave out the paths that match
    #[arg(long, value_name = "PATTERN", value_hint = ValueHint::AnyPath)]
    pub exclude: Vec<PathBuf>,
    /// Count the cluster's objects that are missing from the files as deleted. With --base they always are
    #[arg(long)]
    pub prune: bool,
    /// The namespace of objects that name none [default: Argo CD's for a source, and otherwise default]
    #[arg(short, long, value_name = "NAME", value_parser = namespace)]
    pub namespace: Option<String>,
    /// Exit with 2 if the plan has this, or is incomplete
    #[arg(long, value_delimiter = ',', ignore_case = true, value_name = "CHECK")]
    pub fail_on: Vec<Check>,
    #[command(flatten)]
    pub eks: EksFlags,
    /// Markdown is for a comment on a pull request
    #[arg(short, long, default_value = "text", ignore_case = true, value_name = "FORMAT")]
    pub output: PlanFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    /// A subject newly is admin, can become one, or has a role that is unknown
    NewAdmin,
    /// Anyone gains anything
    NewAccess,
}

#[derive(Args)]
pub struct EksFlags {
    /// Read only the access entries of this EKS cluster [default: the operator's identity.accessEntries.clusterName]
    #[arg(long, value_name = "NAME")]
    pub cluster_name: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum PlanFormat {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

#[derive(Args)]
pub struct Saved {
    /// Read files, folders, or - for standard input, and not the cluster
    #[arg(short, long, short_alias = 'k', alias = "kustomize", value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub filename: Vec<PathBuf>,
    /// Read the files at this Git revision
    #[arg(long = "ref", requires = "filename", value_name = "REVISION")]
    pub revision: Option<String>,
    /// Render the chart with these values too
    #[arg(long, requires = "filename", value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub values: Vec<PathBuf>,
    /// Leave out the paths that match
    #[arg(long, requires = "filename", value_name = "PATTERN", value_hint = ValueHint::AnyPath)]
    pub exclude: Vec<PathBuf>,
    /// The namespace of the files' objects that name none [default: default]
    #[arg(short, long, value_name = "NAME", value_parser = namespace)]
    pub namespace: Option<String>,
}

#[derive(Args)]
pub struct AccessFlags {
    /// A role, a user, or the Arn that aws sts get-caller-identity prints. The exit status is 1 if it cannot log in
    pub arn: Option<String>,
    #[command(flatten)]
    pub saved: Saved,
    #[command(flatten)]
    pub eks: EksFlags,
    /// List only the logins that give this group, or any one of several
    #[arg(long, value_name = "NAME", conflicts_with = "arn")]
    pub group: Vec<String>,
    /// JSON and CSV are for auditors
    #[arg(short, long, default_value = "text", ignore_case = true, value_name = "FORMAT")]
    pub output: AccessFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum AccessFormat {
    Text,
    Json,
    Csv,
}

#[derive(Args)]
#[command(mut_arg("namespace", |flag| flag.help(WHERE_ASKED)))]
pub struct WhoCanFlags {
    /// Such as get, create or *
    pub verb: String,
    /// TYPE, TYPE.GROUP, TYPE/NAME, or a URL such as /metrics
    pub resource: String,
    /// Such as exec or log
    #[arg(long, value_name = "NAME")]
    pub subresource: Option<String>,
    /// Ask about a request across all namespaces
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// Print nothing, and only set the exit status
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    pub saved: Saved,
    #[command(flatten)]
    pub eks: EksFlags,
    /// JSON has allowed and uncertain
    #[arg(short, long, default_value = "text", ignore_case = true, value_name = "FORMAT")]
    pub output: WhoCanFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum WhoCanFormat {
    Text,
    Json,
}

#[derive(Args)]
pub struct ExportFlags {
    #[command(flatten)]
    pub saved: Saved,
    /// The EKS cluster [default: the operator's identity.accessEntries.clusterName]
    #[arg(long, value_name = "NAME")]
    pub cluster_name: Option<String>,
    /// Its AWS region, which eksctl needs
    #[arg(long, value_name = "NAME")]
    pub region: Option<String>,
    /// The tool that is to make the entries
    #[arg(short, long, default_value = "terraform", ignore_case = true, value_name = "FORMAT")]
    pub output: ExportFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ExportFormat {
    Terraform,
    Eksctl,
}
