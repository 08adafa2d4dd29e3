//! The flags, and how variables and repeats combine into them.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, CommandFactory, Parser};

use crate::controllers;
use crate::gates::{self, Gates, parse_bool};
use crate::model::{is_dns_label, namespace};
use crate::runtime::duration::duration;
use crate::runtime::leader::Timings;
use crate::runtime::serve::logging::{Filter, Format};

/// A Kubernetes operator with feature-gated controllers.
#[derive(Clone, Debug, Parser)]
#[command(
    name = "gitops-operator",
    version,
    args_override_self = true,
    mut_args = go_style,
    after_help = "Every flag except --debug also reads the variable of its name, such as LOG_FORMAT.\nAn empty value means unset."
)]
pub struct Cli {
    /// Stay idle and Ready, so that a process attached through mirrord can do the work
    #[arg(long)]
    pub debug: bool,
    /// text or json
    #[arg(long, default_value = "text")]
    pub log_format: Format,
    /// A level, or a filter such as info,gitops_operator=debug
    #[arg(long, default_value = "info")]
    pub log_level: Filter,
    #[arg(long, help = gates::help())]
    pub feature_gates: Vec<Gates>,
    /// The host cluster's kubeconfig, outside a pod
    #[arg(long)]
    pub kubeconfig: Option<String>,
    /// Run Compliance against the control plane that this kubeconfig names
    #[arg(long)]
    pub milo_kubeconfig: Option<PathBuf>,
    /// Reconcile only while holding each control plane's Lease
    #[arg(long, default_value = "true")]
    pub leader_elect: bool,
    /// The Lease's namespace: on Milo if there is one, else on the host
    #[arg(long, value_parser = namespace)]
    pub leader_election_namespace: Option<String>,
    /// The name of the host's Lease
    #[arg(long, default_value = "gitops-runtime", value_parser = object_name)]
    pub leader_election_id: String,
    /// How long followers wait for a silent leader
    #[arg(long, default_value = "15s", value_parser = duration)]
    pub leader_elect_lease_duration: Duration,
    /// How long a leader goes on without a renewal
    #[arg(long, default_value = "10s", value_parser = duration)]
    pub leader_elect_renew_deadline: Duration,
    /// The time between renewals
    #[arg(long, default_value = "2s", value_parser = duration)]
    pub leader_elect_retry_period: Duration,
    /// Where /healthz and /readyz are served; 0 is off
    #[arg(long, default_value = ":8081", value_parser = address)]
    pub health_probe_bind_address: Address,
    /// Where /metrics is served; 0 is off
    #[arg(long, default_value = "0", value_parser = address)]
    pub metrics_bind_address: Address,
    /// Where admission requests are served; 0 is off
    #[arg(long, default_value = "0", value_parser = address)]
    pub webhook_bind_address: Address,
    /// Serve tls.crt and tls.key from this folder instead of issuing a certificate
    #[arg(long)]
    pub webhook_cert_dir: Option<PathBuf>,
    /// The name of the webhook's Service and of its certificate's Secret
    #[arg(long, default_value = "gitops-runtime-webhook", value_parser = object_name)]
    pub webhook_service: String,
    /// The ValidatingWebhookConfiguration whose caBundle is kept current
    #[arg(long, default_value = "gitops-runtime", value_parser = object_name)]
    pub webhook_configuration: String,
    /// How long a certificate that the operator issues is valid
    #[arg(long, default_value = "8760h", value_parser = duration)]
    pub webhook_cert_lifetime: Duration,
    #[command(flatten)]
    pub controllers: controllers::Flags,
}

/// A place to listen, or none.
pub type Address = Option<SocketAddr>;

impl Cli {
    /// Parses what [`with_variables`] returned.
    pub fn from_arguments(arguments: &[String]) -> Result<Self, clap::Error> {
        let program = std::iter::once("gitops-operator");
        let cli = Self::try_parse_from(program.chain(arguments.iter().map(String::as_str)))?;
        let refuse = |message| clap::Error::raw(ErrorKind::ValueValidation, message);
        cli.timings().check().map_err(refuse)?;
        cli.controllers.identity.check().map_err(refuse)?;
        if cli.webhook_cert_lifetime < Duration::from_secs(15) {
            return Err(refuse("webhook.certificate.lifetime (--webhook-cert-lifetime) must be at least 15s".into()));
        }
        Ok(cli)
    }

    pub fn timings(&self) -> Timings {
        Timings {
            lease_duration: self.leader_elect_lease_duration,
            renew_deadline: self.leader_elect_renew_deadline,
            retry_period: self.leader_elect_retry_period,
        }
    }
}

/// Puts each flag's variable in front of the arguments, so that flags win, and drops what an
/// empty value unsets. Values come out in the `--flag=value` form.
pub fn with_variables(
    arguments: impl IntoIterator<Item = String>,
    variable: impl Fn(&str) -> Option<String>,
) -> Vec<String> {
    let command = Cli::command();
    let flag = |text: &str| {
        let long = text.strip_prefix("--")?;
        command.get_arguments().find(|flag| flag.get_long() == Some(long))
    };
    let longs = command.get_arguments().filter_map(Arg::get_long);
    // A laptop under mirrord inherits the pod's variables, and must not inherit its idleness.
    let mut variables: Vec<_> = longs
        .filter(|long| *long != "debug")
        .filter_map(|long| {
            let value = variable(&long.to_uppercase().replace('-', "_"))?;
            (!value.is_empty()).then(|| format!("--{long}={value}"))
        })
        .collect();
    let mut given: Vec<String> = Vec::new();
    let mut arguments = arguments.into_iter().peekable();
    while let Some(mut argument) = arguments.next() {
        if flag(&argument).is_some_and(|flag| !flag.is_require_equals_set())
            && let Some(value) = arguments.next_if(|next| !next.starts_with("--"))
        {
            argument = format!("{argument}={value}");
        }
        match argument.strip_suffix('=').filter(|name| flag(name).is_some()) {
            Some("--feature-gates") => {}
            Some(name) => {
                variables.retain(|variable| flag_name(variable) != name);
                given.retain(|earlier| flag_name(earlier) != name);
            }
            None => {
                // clap would parse the variable's value too, although the flag wins.
                let name = flag_name(&argument);
                variables.retain(|variable| name == "--feature-gates" || flag_name(variable) != name);
                given.push(argument);
            }
        }
    }
    [variables, given].concat()
}

/// The chart sets this on a pod whose settings are only in its arguments.
const ORDINARY_POD: &str = "GITOPS_RUNTIME_SETTINGS_IN_ARGS";

/// Refuses a process that has an ordinary pod's variables but not its arguments, as under mirrord.
/// It would act with that pod's rights and none of its settings.
pub fn check_origin(arguments: &[String], variable: impl Fn(&str) -> Option<String>) -> Result<(), clap::Error> {
    let has_pods_variables = variable(ORDINARY_POD).is_some_and(|value| !value.is_empty());
    // The chart always renders this flag, and nobody has a reason to type it.
    let has_pods_arguments = arguments.iter().any(|argument| flag_name(argument) == "--leader-election-id");
    if !has_pods_variables || has_pods_arguments {
        return Ok(());
    }
    let message = format!(
        "{ORDINARY_POD} is set, so this process is attached to a pod that is not in debug mode, and has none of \
         the release's settings: run helm upgrade with --set operator.debug=true --wait, and attach again"
    );
    Err(clap::Error::raw(ErrorKind::MissingRequiredArgument, message))
}

fn flag_name(argument: &str) -> &str {
    argument.split_once('=').map_or(argument, |(name, _)| name)
}

/// The log format, for reporting that the arguments do not parse.
pub fn log_format(arguments: &[String]) -> Format {
    let given = arguments.iter().rev().find_map(|a| a.strip_prefix("--log-format="));
    given.and_then(|text| text.parse().ok()).unwrap_or(Format::Text)
}

/// Makes a boolean take both `--flag` and `--flag=false`.
fn go_style(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    let flag = if flag.get_default_values().is_empty() { flag.default_value("false") } else { flag };
    let flag = flag.action(ArgAction::Set).value_parser(parse_bool).value_name("BOOL");
    flag.num_args(0..=1).require_equals(true).default_missing_value("true")
}

fn address(text: &str) -> Result<Address, String> {
    let found = match text.strip_prefix(':') {
        _ if text == "0" => return Ok(None),
        Some(port) => port.parse().ok().map(|port| (Ipv4Addr::UNSPECIFIED, port).into()),
        None => text.to_socket_addrs().ok().and_then(|mut all| all.next()),
    };
    found.map(Some).ok_or_else(|| "expected :PORT, HOST:PORT or 0".into())
}

fn object_name(text: &str) -> Result<String, String> {
    (text.len() <= 253 && text.split('.').all(is_dns_label))
        .then(|| text.into())
        .ok_or_else(|| "expected a name of lower-case letters, digits, dashes and dots".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    fn parse(line: &str, variables: &[(&str, &str)]) -> Result<Cli, clap::Error> {
        let variable = |name: &str| variables.iter().find(|v| v.0 == name).map(|v| v.1.into());
        let arguments = line.split_whitespace().map(String::from);
        Cli::from_arguments(&with_variables(arguments, variable))
    }

    #[test]
    fn run_bare_it_opens_only_the_health_port() {
        let cli = parse("", &[]).unwrap();
        assert_eq!(cli.health_probe_bind_address, "0.0.0.0:8081".parse().ok());
        assert_eq!((cli.metrics_bind_address, cli.webhook_bind_address), (None, None));
    }

    #[rstest]
    #[case("", "JSON", Format::Json)]
    #[case("", "", Format::Text)]
    #[case("--log-format plain", "json", Format::Text)]
    #[case("--log-format=text --log-format=Json", "", Format::Json)]
    #[case("--log-format=json --log-format=", "", Format::Text)]
    fn the_last_flag_beats_the_variable(#[case] line: &str, #[case] variable: &str, #[case] expected: Format) {
        assert_eq!(parse(line, &[("LOG_FORMAT", variable)]).unwrap().log_format, expected);
    }

    #[rstest]
    #[case("--log-level=debug", "LOG_LEVEL")]
    #[case("--leader-elect", "LEADER_ELECT")]
    #[case("--kops-namespaces a", "KOPS_NAMESPACES")]
    fn an_unreadable_variable_matters_only_without_its_flag(#[case] line: &str, #[case] variable: &str) {
        assert!(parse("", &[(variable, "Not Valid")]).is_err());
        parse(line, &[(variable, "Not Valid")]).unwrap();
    }

    #[test]
    fn debug_has_no_variable_and_booleans_take_both_forms() {
        let variables = [("DEBUG", "true"), ("LEADER_ELECT", "false")];
        let cli = parse("", &variables).unwrap();
        assert!(!cli.debug && !cli.leader_elect);
        let cli = parse("--debug --leader-elect=True", &variables).unwrap();
        assert!(cli.debug && cli.leader_elect);
    }

    #[test]
    fn empty_values_mean_unset() {
        let cli = parse("--milo-kubeconfig= --leader-election-namespace= --kops-namespaces=", &[]).unwrap();
        assert_eq!((cli.milo_kubeconfig, cli.leader_election_namespace), (None, None));
    }

    #[rstest]
    #[case("--leader-elect-renew-deadline=15s", "--leader-elect-lease-duration")]
    #[case("--leader-elect-retry-period=9s", "--leader-elect-renew-deadline")]
    #[case("--leader-elect-retry-period=0s", "--leader-elect-retry-period")]
    #[case("--leader-elect-retry-period=-1s", "expected a duration")]
    #[case("--metrics-bind-address=8080", "expected :PORT")]
    #[case("--leader-election-namespace=a/b", "expected a namespace")]
    #[case("--log-level=verbose", "expected a level")]
    #[case("--webhook-cert-lifetime=1s", "at least 15s")]
    #[case(
        r#"--identity-mappings=[{"name":"ops","arn":"arn:aws:iam::111122223333:rol/a","username":"a"}]"#,
        "item 1 (\"ops\")"
    )]
    #[case(r#"--identity-allow-accounts=["11112222333"]"#, "twelve digits")]
    #[case("--identity-allow-groups=a,b", "a JSON list")]
    fn settings_that_cannot_work_are_refused(#[case] line: &str, #[case] expected: &str) {
        let error = parse(line, &[]).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
