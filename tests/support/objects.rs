//! Sample objects, and stand-ins for other projects' CRDs.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use base64::prelude::*;

use super::helm::NAMESPACE;
use super::*;

pub const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
pub const VENDORS: &str = "/apis/compliance.miloapis.com/v1alpha1/vendors";
pub const SUBPROCESSORS: &str = "/apis/compliance.miloapis.com/v1alpha1/subprocessors";
pub const MAPPINGS: &str = "/apis/iamauthenticator.k8s.aws/v1alpha1/iamidentitymappings";
pub const MAPPING_CRD: &str = "iamidentitymappings.iamauthenticator.k8s.aws";
pub const AWS_AUTH: &str = "/api/v1/namespaces/kube-system/configmaps/aws-auth";
pub const LEDGER: &str = "/api/v1/namespaces/kube-system/configmaps/gitops-runtime-ledger";
pub const SOURCES: &str = "/apis/codefresh.io/v1beta1/namespaces/gitops-runtime/restrictedgitsources";
pub const PROJECTS: &str = "/apis/argoproj.io/v1alpha1/namespaces/gitops-runtime/appprojects";
pub const APPLICATIONS: &str = "/apis/argoproj.io/v1alpha1/namespaces/gitops-runtime/applications";
pub const KOPS_CONFIGS: &str = "/apis/bootstrap.cluster.x-k8s.io/v1beta1/namespaces/default/kopsconfigs";
pub const SECRETS: &str = "/api/v1/namespaces/default/secrets";
pub const WEBHOOK: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/gitops-runtime";
pub const WEBHOOK_SECRET: &str = "/api/v1/namespaces/gitops-runtime/secrets/gitops-runtime-webhook";
pub const LOCAL: &str = "https://kubernetes.default.svc";
pub const MILO_LEASE: &str = "compliance.miloapis.com";
pub const GATES: [&str; 4] = ["GitSources", "IdentityMappings", "Compliance", "KopsBootstrap"];
pub const NODE_ENTRY: &str = "# nodes\n- rolearn: arn:aws:iam::111122223333:role/workers\n  username: system:node:{{EC2PrivateDNSName}}\n  groups:\n    - system:nodes\n";

pub fn lease(namespace: &str, name: &str) -> String {
    format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}")
}

/// An empty namespace is the cluster scope.
pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str, rest: Value) -> Value {
    let metadata =
        if namespace.is_empty() { json!({"name": name}) } else { json!({"name": name, "namespace": namespace}) };
    merged(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}), rest)
}

pub fn with_spec(object: Value, spec: Value) -> Value {
    merged(object, json!({"spec": spec}))
}

pub fn annotated(object: Value, key: &str, value: &str) -> Value {
    merged(object, json!({"metadata": {"annotations": {key: value}}}))
}

pub fn example(name: &str) -> Value {
    yaml_documents(&std::fs::read_to_string(root().join(format!("examples/{name}.yaml"))).unwrap()).remove(0)
}

pub fn vendor(name: &str) -> Value {
    merged(example("vendor"), json!({"metadata": {"name": name}}))
}

pub fn has_private_vendor_field(object: &Value) -> bool {
    ["riskTier", "Medium", "dpaReference", "contracts/", "dataSubjectTypes", "consumer"]
        .iter()
        .any(|word| object.to_string().contains(word))
}

pub fn role(name: &str) -> String {
    format!("arn:aws:iam::111122223333:role/{name}")
}

pub fn node_mapping(name: &str) -> Value {
    with_spec(mapping(name), json!({"username": "system:node:{{EC2PrivateDNSName}}", "groups": ["system:nodes"]}))
}

/// For the role of the same name.
pub fn mapping(name: &str) -> Value {
    let spec = json!({"arn": role(name), "username": name, "groups": ["developers", "viewers"]});
    object("iamauthenticator.k8s.aws/v1alpha1", "IAMIdentityMapping", "", name, json!({"spec": spec}))
}

/// Whether `list` has an entry for the role that we wrote.
pub fn has_role(list: &str, name: &str) -> bool {
    list.contains(&format!("role/{name}\""))
}

pub fn aws_auth(data: Value) -> Value {
    object("v1", "ConfigMap", "kube-system", "aws-auth", json!({"data": data}))
}

/// With the source namespace `cf-NAME`, deploying to `NAME-*`.
pub fn source(name: &str) -> Value {
    let spec = json!({
        "sourceNamespace": format!("cf-{name}"),
        "source": {"repoURL": format!("https://git.example/{name}.git"), "path": "."},
        "destinations": [{"server": LOCAL, "namespace": format!("{name}-*")}],
    });
    object("codefresh.io/v1beta1", "RestrictedGitSource", NAMESPACE, name, json!({"spec": spec}))
}

pub fn application(namespace: &str, name: &str, project: &str, destination: &str) -> Value {
    let spec = json!({"project": project, "destination": {"server": LOCAL, "namespace": destination}});
    object("argoproj.io/v1alpha1", "Application", namespace, name, json!({"spec": spec}))
}

/// A CRD that takes any object.
pub fn stand_in_crd(api_version: &str, kind: &str, scope: &str, status: bool) -> Value {
    let ((group, version), plural) = (api_version.split_once('/').unwrap(), plural_of(kind));
    let version = json!({
        "name": version, "served": true, "storage": true,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        "subresources": if status { json!({"status": {}}) } else { json!({}) },
    });
    let spec = json!({"group": group, "scope": scope, "names": {"kind": kind, "plural": plural, "categories": ["all"]}, "versions": [version]});
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        &format!("{plural}.{group}"),
        json!({"spec": spec}),
    )
}

pub fn nodeup_script(hash: &str) -> String {
    let env = format!(
        "ClusterName: minimal-aws.example.com\nInstanceGroupName: nodes\nInstanceGroupRole: Node\nNodeupConfigHash: {hash}\n"
    );
    format!("#!/bin/bash\nTOKEN=do-not-show\ncat > conf/kube_env.yaml << '__EOF_KUBE_ENV'\n{env}\n__EOF_KUBE_ENV\n")
}

pub fn user_data(name: &str, script: &str) -> Value {
    let rest = json!({"metadata": {"labels": {"gitops-runtime.io/kops-user-data": "true"}}, "data": {"value": BASE64_STANDARD.encode(script)}});
    object("v1", "Secret", "default", name, rest)
}

pub fn kops_config(name: &str) -> Value {
    object("bootstrap.cluster.x-k8s.io/v1beta1", "KopsConfig", "default", name, json!({}))
}

/// Cluster API's objects in the namespace `default`, for a Cluster named `c`.
#[derive(Clone, Copy)]
pub struct ClusterApi(pub &'static str);

impl ClusterApi {
    pub const CLUSTER_SOURCE: &str = "c-kops-user-data";

    fn object(self, kind: &str, name: &str, spec: Value) -> Value {
        object(&format!("cluster.x-k8s.io/{}", self.0), kind, "default", name, json!({"spec": spec}))
    }

    pub fn cluster(self) -> Value {
        self.object("Cluster", "c", json!({"paused": false}))
    }

    pub fn provision(self, kube: &Kube) {
        let status = match self.0 {
            "v1beta1" => json!({"infrastructureReady": true}),
            _ => json!({"initialization": {"infrastructureProvisioned": true}}),
        };
        kube.patch(&at(&path_of(&self.cluster()), "status"), json!({"status": status}));
    }

    /// Creates a Machine or MachinePool, and returns the metadata of a config that it owns.
    pub fn owner(self, kube: &Kube, kind: &str, name: &str) -> Value {
        let infrastructure = json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "AWSMachine", "name": name});
        let machine =
            json!({"clusterName": "c", "bootstrap": {"dataSecretName": name}, "infrastructureRef": infrastructure});
        let spec = if kind == "Machine" { machine } else { json!({"clusterName": "c", "template": {"spec": machine}}) };
        let owner = kube.try_create(&self.object(kind, name, spec)).json();
        json!({"metadata": {"ownerReferences": [{"apiVersion": owner["apiVersion"], "kind": kind, "name": name, "uid": owner["metadata"]["uid"]}]}})
    }

    pub fn install(self, kube: &Kube, kinds: &[&str]) {
        let release = if self.0 == "v1beta1" { "v1.10.10" } else { "v1.14.0" };
        for kind in kinds {
            let file = format!("cluster-api-{release}/cluster.x-k8s.io_{}s.yaml", kind.to_lowercase());
            kube.install_crd(&file, stand_in_crd(&format!("cluster.x-k8s.io/{}", self.0), kind, "Namespaced", true));
        }
    }

    /// The CRDs, and a provisioned Cluster with a script.
    pub fn set_up(self, kube: &Kube) -> Self {
        self.install(kube, &["Cluster", "Machine", "MachinePool"]);
        kube.create(self.cluster());
        self.provision(kube);
        kube.create(user_data(Self::CLUSTER_SOURCE, &nodeup_script("first")));
        self
    }
}

/// Each file is parsed once, since a large one takes a debug build most of a second.
fn upstream_crd(file: &str) -> Option<Value> {
    static PARSED: Mutex<BTreeMap<String, Option<Value>>> = Mutex::new(BTreeMap::new());
    let parse = || upstream(file).map(|yaml| yaml_documents(&yaml).remove(0));
    PARSED.lock().unwrap_or_else(PoisonError::into_inner).entry(file.into()).or_insert_with(parse).clone()
}

impl Kube {
    pub fn install_crd(&self, upstream_file: &str, stand_in: Value) {
        self.create(upstream_crd(upstream_file).unwrap_or(stand_in));
        self.await_crds();
    }

    pub fn install_argo_crds(&self) {
        for kind in ["Application", "AppProject"] {
            let file = format!("argo-cd-v3.4.3/argocd-{}-crd.yaml", kind.to_lowercase());
            self.install_crd(&file, stand_in_crd("argoproj.io/v1alpha1", kind, "Namespaced", false));
        }
    }

    /// Makes a policy against a ConfigMap of this name, waits until it is in force, and returns that ConfigMap.
    pub fn refuse_config_map(&self, name: &str) -> Value {
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "resourceNames": [name], "operations": ["CREATE"]});
        let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]});
        let binding = json!({"policyName": name, "validationActions": ["Deny"]});
        for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)] {
            self.create(object("admissionregistration.k8s.io/v1", kind, "", name, json!({"spec": spec})));
        }
        let refused = object("v1", "ConfigMap", "default", name, json!({}));
        until("the policy", || self.dry_create(&refused).text.contains(&format!("with binding '{name}'")));
        refused
    }

    /// Deletes one of our CRDs, with its objects, and returns a function that makes it anew.
    pub fn delete_crd(&self, name: &str) -> impl Fn() + '_ {
        let (path, mut crd) = (at(CRDS, name), self.get(&at(CRDS, name)));
        self.delete(&path);
        self.gone(&path);
        crd["metadata"] =
            json!({"name": name, "labels": crd["metadata"]["labels"], "annotations": crd["metadata"]["annotations"]});
        move || {
            self.create(crd.clone());
            self.await_crds();
        }
    }

    /// Installs a chart of one manifest as the release `old`, or upgrades that.
    pub fn old_release(&self, manifest: &Value) {
        let chart = tempfile::tempdir().unwrap();
        std::fs::create_dir(chart.path().join("templates")).unwrap();
        std::fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: old, version: 1.0.0}").unwrap();
        std::fs::write(chart.path().join("templates/all.yaml"), serde_saphyr::to_string(manifest).unwrap()).unwrap();
        run(self.helm(&["upgrade", "--install", "--create-namespace", "old"]).arg(chart.path()));
        self.await_crds();
    }
}
