//! What we say of rights, beside what the real API server says.

mod defaults;
mod escalation;
mod live;
mod reviews;

use crate::support::cluster::server_tool;
use crate::support::*;

const KINDS: [&str; 4] = ["clusterroles", "roles", "clusterrolebindings", "rolebindings"];

fn all_of(cluster: &Cluster, plural: &str) -> Vec<Value> {
    cluster.list(&format!("/apis/{}/v1/{plural}", rbac::RBAC))
}

/// kube-controller-manager, with only these controllers and no port of its own.
fn controller_manager(cluster: &Cluster, controllers: &str, flags: &[String]) -> Process {
    let mut command = server_tool("kube-controller-manager");
    command.args(["--leader-elect=false", "--secure-port=0", "--kube-api-qps=500"]).args(flags);
    command.arg(format!("--controllers={controllers}")).arg("--kubeconfig").arg(&cluster.kubeconfig);
    Process::spawn(&mut command, cluster.file("controller-manager.log"))
}
