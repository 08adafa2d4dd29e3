//! The flags that kubectl has on every command. As there, an empty value is an unset one.

use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, ValueHint};

use crate::model::namespace;
use crate::runtime::duration::duration;

#[derive(Args)]
#[command(next_help_heading = "Finding the cluster and the operator")]
pub struct ClusterFlags {
    /// Look for the operator's Deployment only in this namespace
    #[arg(long, global = true, value_name = "NAME", value_parser = namespace)]
    pub operator_namespace: Option<String>,
    /// The kubeconfig, in place of KUBECONFIG and ~/.kube/config
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub kubeconfig: Option<String>,
    /// The kubeconfig's context, in place of the current one
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// The kubeconfig's cluster, in place of the context's
    #[arg(long, global = true, value_name = "NAME")]
    pub cluster: Option<String>,
    /// The kubeconfig's user, in place of the context's
    #[arg(long, global = true, value_name = "NAME")]
    pub user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL")]
    pub server: Option<String>,
    /// The name to expect in the server's certificate
    #[arg(long, global = true, value_name = "NAME")]
    pub tls_server_name: Option<String>,
    /// The CA that signed the server's certificate
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub certificate_authority: Option<String>,
    /// Trust any server
    #[arg(long, global = true, value_name = "BOOL", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub insecure_skip_tls_verify: Option<bool>,
    /// Log in with this bearer token
    #[arg(long, global = true, allow_hyphen_values = true)]
    pub token: Option<String>,
    /// Log in with this certificate
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub client_certificate: Option<String>,
    /// The certificate's key
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub client_key: Option<String>,
    /// Log in with this name and --password
    #[arg(long, global = true, value_name = "NAME")]
    pub username: Option<String>,
    /// The password of --username
    #[arg(long, global = true, allow_hyphen_values = true)]
    pub password: Option<String>,
    /// Read the cluster as this user
    #[arg(long = "as", global = true, value_name = "NAME")]
    pub as_user: Option<String>,
    /// A group of that user. It may be repeated
    #[arg(long, global = true, value_name = "NAME")]
    pub as_group: Vec<String>,
    /// That user's UID
    #[arg(long, global = true, value_name = "UID")]
    pub as_uid: Option<String>,
    /// How long to wait for one reply, or 0 to wait for ever
    #[arg(long, global = true, value_name = "DURATION", default_value = "30s", value_parser = timeout)]
    pub request_timeout: Duration,
    #[command(flatten)]
    _without_effect: WithoutEffect,
}

impl ClusterFlags {
    pub fn name_a_cluster(&self) -> bool {
        [&self.kubeconfig, &self.context, &self.cluster, &self.server].into_iter().flatten().any(|it| !it.is_empty())
    }
}

/// These are about kubectl's own cache, log and preferences. They are taken so that a wrapper may pass them to any command.
#[derive(Args)]
struct WithoutEffect {
    /// Folders are always searched to any depth.
    #[arg(short = 'R', long, global = true, hide = true, num_args = 0..=1, require_equals = true, value_parser = ["true"])]
    recursive: Option<String>,
    #[arg(long = "disable-compression", aliases = ["match-server-version", "warnings-as-errors"])]
    #[arg(global = true, hide = true, num_args = 0..=1, require_equals = true)]
    any_switch: Option<String>,
    #[arg(short = 'v', long = "v", global = true, hide = true)]
    #[arg(aliases = ["vmodule", "cache-dir", "log-flush-frequency", "kuberc", "profile", "profile-output"])]
    any_setting: Option<String>,
}

/// A bare number counts seconds.
fn timeout(text: &str) -> Result<Duration, String> {
    text.parse().map(Duration::from_secs).or_else(|_| duration(text))
}
