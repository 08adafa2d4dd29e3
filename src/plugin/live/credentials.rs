//! Finds the cluster and the user as kubectl does: in kubeconfigs or the pod, with the flags on top.

use std::path::PathBuf;

use kube::Config;
use kube::config::{AuthInfo, Cluster};

use crate::plugin::cli::ClusterFlags;
use crate::runtime::client::kubeconfig::{Choice, Chosen, Credentials, Files};

const NO_KUBECONFIG: &str = "found no kubeconfig: set --kubeconfig or KUBECONFIG. To work with no cluster, \
    give plan a --base, and the other commands a --filename";

pub fn find(flags: &ClusterFlags) -> Result<Credentials, String> {
    let paths = kubeconfigs(flags);
    let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    let unusable = |cause: String| match names.as_slice() {
        [] => format!("cannot use the flags in place of a kubeconfig: {cause}"),
        _ => format!("cannot use the kubeconfig {}: {cause}", names.join(":")),
    };
    let files = Files::read(&paths).map_err(unusable)?;
    let names_no_cluster = files.current_context().is_none() && !flags.name_a_cluster();
    let Chosen { cluster, user, namespace } =
        if names_no_cluster && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
            of_the_pod()?
        } else if paths.is_empty() && given(&flags.server).is_none() {
            return Err(NO_KUBECONFIG.into());
        } else {
            files.choose(&choice(flags)).map_err(unusable)?
        };
    let (cluster, user) = (cluster_with_flags(cluster, flags)?, user_with_flags(user, flags)?);
    Credentials::of(Chosen { cluster, user, namespace }).map_err(unusable)
}

fn choice(flags: &ClusterFlags) -> Choice<'_> {
    let ClusterFlags { context, cluster, user, server, .. } = flags;
    Choice { context: given(context), cluster: given(cluster), user: given(user), server: given(server) }
}

fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().filter(|value| !value.is_empty())
}

/// Only one that the flag names must exist.
fn kubeconfigs(flags: &ClusterFlags) -> Vec<PathBuf> {
    let usual: Vec<_> = match (given(&flags.kubeconfig), std::env::var_os("KUBECONFIG").filter(|it| !it.is_empty())) {
        (Some(path), _) => return vec![path.into()],
        (None, Some(list)) => std::env::split_paths(&list).collect(),
        (None, None) => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
    };
    usual.into_iter().filter(|path| path.exists()).collect()
}

fn of_the_pod() -> Result<Chosen, String> {
    let pod = Config::incluster().map_err(|error| format!("cannot use the pod's service account: {error}"))?;
    let cluster = Cluster {
        server: Some(pod.cluster_url.to_string()),
        certificate_authority: pod.root_cert_file.map(|path| path.to_string_lossy().into()),
        ..Cluster::default()
    };
    Ok(Chosen { cluster, user: pod.auth_info, namespace: Some(pod.default_namespace) })
}

fn cluster_with_flags(mut cluster: Cluster, flags: &ClusterFlags) -> Result<Cluster, String> {
    if let Some(server) = given(&flags.server) {
        cluster.server = Some(server.into());
        cluster.tls_server_name = None;
    }
    if let Some(name) = given(&flags.tls_server_name) {
        cluster.tls_server_name = Some(name.into());
    }
    let authority = given(&flags.certificate_authority);
    let is_insecure = flags.insecure_skip_tls_verify == Some(true);
    if is_insecure && authority.is_some() {
        return Err("give either --certificate-authority or --insecure-skip-tls-verify".into());
    }
    if is_insecure || authority.is_some() {
        cluster.insecure_skip_tls_verify = Some(is_insecure);
        cluster.certificate_authority = authority.map(Into::into);
        cluster.certificate_authority_data = None;
    }
    Ok(cluster)
}

fn user_with_flags(mut user: AuthInfo, flags: &ClusterFlags) -> Result<AuthInfo, String> {
    // Each of these would fill the header Authorization.
    if given(&flags.token).or(given(&flags.username)).is_some() {
        user.token = given(&flags.token).map(Into::into);
        user.token_file = None;
        user.username = given(&flags.username).map(Into::into);
        user.auth_provider = None;
    }
    // kube sends no name without a password.
    user.password =
        given(&flags.password).map(Into::into).or(user.password).or_else(|| given(&flags.username).map(|_| "".into()));
    if let Some(path) = given(&flags.client_certificate) {
        user.client_certificate = Some(path.into());
        user.client_certificate_data = None;
    }
    if let Some(path) = given(&flags.client_key) {
        user.client_key = Some(path.into());
        user.client_key_data = None;
    }
    user.impersonate = given(&flags.as_user).map(Into::into).or(user.impersonate);
    user.impersonate_uid = given(&flags.as_uid).map(Into::into).or(user.impersonate_uid);
    if !flags.as_group.is_empty() {
        user.impersonate_groups = Some(flags.as_group.clone());
    }
    if user.impersonate.is_none() && (given(&flags.as_uid).is_some() || !flags.as_group.is_empty()) {
        return Err("--as-group and --as-uid need a user: add --as".into());
    }
    Ok(user)
}
