//! Helm, with values given as JSON.

use std::process::Command;

use super::*;

pub const CHART: &str = "charts/gitops-runtime";
pub const RELEASE: &str = "gitops-runtime";
pub const NAMESPACE: &str = "gitops-runtime";
pub const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/gitops-runtime/deployments/gitops-runtime";
/// Spares Helm the download of the server's schemas, since a server-side apply refuses unknown
/// fields anyway, and the unpacking of many old releases.
pub const QUICK_HELM: [&str; 2] = ["--disable-openapi-validation", "--history-max=2"];

pub fn with_values(command: &mut Command, values: &Value) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, values.to_string()).unwrap();
    attempt(command.arg("--values").arg(file.path()))
}

pub fn template(values: &Value) -> Result<String, String> {
    with_values(tool("helm").args(["template", RELEASE, CHART, "--namespace", NAMESPACE]), values)
}

#[track_caller]
pub fn render(values: Value) -> Vec<Value> {
    yaml_documents(&template(&values).unwrap())
}

pub fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|object| object["kind"] == kind).collect()
}

pub fn container(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]["containers"][0]
}

/// As the kubelet expands an argument, for a container in which every variable is "EXPANDED".
pub fn expand(argument: &Value) -> String {
    text(argument).split("$$").map(|part| part.replace("$(", "EXPANDED(")).collect::<Vec<_>>().join("$")
}

pub fn arguments(deployment: &Value) -> Vec<String> {
    items(&container(deployment)["args"]).iter().map(expand).collect()
}

pub fn variables(deployment: &Value) -> Vec<(String, String)> {
    items(&container(deployment)["env"])
        .iter()
        .map(|variable| (text(&variable["name"]), expand(&variable["value"])))
        .collect()
}

pub fn example_values(name: &str) -> Value {
    example(&format!("values/{name}"))
}

/// Runs the command that docs/milo.md gives, so that the two cannot part.
pub fn milo_manifests() -> String {
    let doc = std::fs::read_to_string(root().join("docs/milo.md")).unwrap();
    let command = &doc[doc.find("helm template").unwrap()..];
    let words = command[..command.find('|').unwrap()].split_whitespace().filter(|word| *word != "\\");
    run(tool("helm").args(words.skip(1)))
}

impl Kube {
    /// `set` is `main` for Helm 4, or `helm3`.
    pub fn helm_from(&self, set: &'static str, arguments: &[&str]) -> Command {
        let mut command = tool_from(set, "helm");
        command.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.kubeconfig.with_extension("cache"));
        command.args(arguments).args(["--namespace", NAMESPACE]);
        command
    }

    pub fn helm(&self, arguments: &[&str]) -> Command {
        self.helm_from("main", arguments)
    }

    pub fn upgrade(&self, values: &Value, options: &[&str]) -> Result<String, String> {
        with_values(self.helm(&["upgrade", "--install", "--create-namespace", RELEASE, CHART]).args(options), values)
    }
}
