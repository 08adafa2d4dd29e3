//! Runs a kubeconfig's exec plugin as kubectl does.
//!
//! kube would run it twice for each client, and again for each request in a token's last minute. Its arguments, variables
//! and output may be secret, so no message quotes them.

use std::io::{self, ErrorKind, IsTerminal};
use std::process::{Command, Stdio};

use kube::config::{ExecConfig, ExecInteractiveMode};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;

use crate::runtime::client::Identity;
use crate::runtime::client::kubeconfig::sendable_token;

const VERSIONS: [&str; 2] = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];

pub struct Issued {
    pub token: Option<SecretString>,
    pub identity: Option<Identity>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    api_version: String,
    status: ReplyStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReplyStatus {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
}

pub fn run(exec: &ExecConfig) -> Result<Issued, String> {
    let program = exec.command.as_deref().ok_or("the kubeconfig's exec plugin has no command")?;
    let issued = output(program, exec).and_then(|output| read(&output, exec));
    issued.map_err(|cause| format!("the kubeconfig's exec plugin {program} {cause}"))
}

/// What it says on standard error, such as a prompt or why it fails, goes straight to the user.
fn output(program: &str, exec: &ExecConfig) -> Result<Vec<u8>, String> {
    let version = exec.api_version.as_deref().filter(|version| VERSIONS.contains(version));
    let version = version.ok_or_else(|| {
        format!("needs the apiVersion {}: write the kubeconfig again with a current tool", VERSIONS.join(" or "))
    })?;
    let interactive = may_prompt(exec)?;
    let mut request = json!({"apiVersion": version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if let Some(cluster) = &exec.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }

    let mut command = Command::new(program);
    command.args(exec.args.iter().flatten());
    for variable in exec.env.iter().flatten() {
        command.envs(variable.get("name").map(|name| (name, variable.get("value").map_or("", String::as_str))));
    }
    command.env("KUBERNETES_EXEC_INFO", request.to_string());
    command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() }).stderr(Stdio::inherit());
    match command.output() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(format!("failed ({})", output.status)),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let hint = exec.install_hint.as_deref().unwrap_or("install it, or correct its command");
            Err(format!("was not found: {}", hint.split_whitespace().collect::<Vec<_>>().join(" ")))
        }
        Err(error) => Err(format!("cannot be started: {error}")),
    }
}

fn may_prompt(exec: &ExecConfig) -> Result<bool, String> {
    match (&exec.interactive_mode, io::stdin().is_terminal()) {
        (Some(ExecInteractiveMode::Never), _) => Ok(false),
        (Some(ExecInteractiveMode::Always), false) => {
            Err("has interactiveMode Always, but standard input is not a terminal".into())
        }
        (_, is_terminal) => Ok(is_terminal),
    }
}

fn read(output: &[u8], exec: &ExecConfig) -> Result<Issued, String> {
    let Reply { api_version, status } =
        serde_saphyr::from_slice(output).map_err(|_| "printed something other than an ExecCredential with a status")?;
    if Some(api_version) != exec.api_version {
        return Err("answered in another apiVersion than the kubeconfig names".into());
    }
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let identity = match (given(status.client_certificate_data), given(status.client_key_data)) {
        (Some(certificate), Some(key)) => Some(Identity { certificate: certificate.into(), key: key.into() }),
        (None, None) => None,
        _ => return Err("gave only one of a client certificate and its key".into()),
    };
    let token = sendable_token(&status.token.unwrap_or_default()).map_err(|cause| format!("answered, but {cause}"))?;
    if token.is_none() && identity.is_none() {
        return Err("gave neither a token nor a client certificate".into());
    }
    Ok(Issued { token, identity })
}
