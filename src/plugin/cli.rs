//! The plugin's commands and flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use clap_complete::Shell;

use crate::model::namespace;

pub const PROGRAM: &str = "kubectl-gitops";

/// Shows who gains and loses access before a change is applied. It only reads.
#[derive(Parser)]
#[command(name = PROGRAM, bin_name = "kubectl gitops", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub cluster: ClusterFlags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Say what the operator would do once the files are applied
    #[command(after_help = "The exit status is 0 for no change, 1 for changes, and 2 for an error or a new refusal.")]
    Plan(PlanFlags),
    /// List everyone who can log in through aws-auth, or explain what one caller gets
    Access(AccessFlags),
    /// Print an IAMIdentityMapping for each line of aws-auth that is not ours
    Import(Saved),
    /// Print the mappings as EKS access entries, for Terraform or eksctl
    Export(ExportFlags),
    /// Print the completions for a shell
    Completion { shell: Shell },
}

#[derive(Args)]
#[command(next_help_heading = "Finding the cluster and the operator")]
pub struct ClusterFlags {
    /// The kubeconfig, in place of KUBECONFIG and ~/.kube/config
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context, in place of the current one
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// Look for the operator's Deployment only in this namespace
    #[arg(long, global = true, value_name = "NAME", value_parser = namespace)]
    pub operator_namespace: Option<String>,
}

#[derive(Args)]
pub struct PlanFlags {
    /// The manifests after the change: files, folders, or - for standard input
    #[arg(short, long, required = true, num_args = 1.., value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub filename: Vec<PathBuf>,
    /// The manifests before the change. Without this, the cluster is read
    #[arg(long, num_args = 1.., value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub base: Vec<PathBuf>,
    /// Count the cluster's objects that are missing from the files as deleted. With --base they always are
    #[arg(long)]
    pub prune: bool,
    /// The namespace of sources that name none [default: Argo CD's]
    #[arg(short, long, value_name = "NAME", value_parser = namespace)]
    pub namespace: Option<String>,
    /// Markdown is for a comment on a pull request
    #[arg(short, long, default_value = "text", ignore_case = true, value_name = "FORMAT")]
    pub output: PlanFormat,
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
    /// Read a file, a folder, or - for standard input, and not the cluster
    #[arg(short, long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub filename: Vec<PathBuf>,
}

#[derive(Args)]
pub struct AccessFlags {
    /// A role, a user, or the Arn that aws sts get-caller-identity prints. The exit status is 1 if it cannot log in
    pub arn: Option<String>,
    #[command(flatten)]
    pub saved: Saved,
    /// List only the lines that give this group, or any one of several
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
