//! The fields that Argo CD 3.5 has, so that a typo can be named without asking a cluster.
//!
//! This only ever leads to a warning. What the installed CRDs keep is learnt from the API server.

use super::field_paths::Shape;

pub const VERSION: &str = "3.5";

/// Each object, with its fields. Any key is known in an object that is not listed.
const OBJECTS: &[(&str, &str)] = &[
    ("source", "chart directory helm kustomize name path plugin ref repoURL tagPrefix targetRevision"),
    ("source.directory", "exclude include jsonnet recurse"),
    ("source.directory.jsonnet", "extVars libs tlas"),
    ("source.directory.jsonnet.extVars", "code name value"),
    ("source.directory.jsonnet.tlas", "code name value"),
    (
        "source.helm",
        "apiVersions fileParameters ignoreMissingValueFiles kubeVersion namespace parameters passCredentials \
         releaseName skipCrds skipSchemaValidation skipTests valueFiles values valuesObject version",
    ),
    ("source.helm.fileParameters", "name path"),
    ("source.helm.parameters", "forceString name value"),
    (
        "source.kustomize",
        "apiVersions commonAnnotations commonAnnotationsEnvsubst commonLabels components forceCommonAnnotations \
         forceCommonLabels ignoreMissingComponents images kubeVersion labelIncludeTemplates labelWithoutSelector \
         namePrefix nameSuffix namespace patches replicas version",
    ),
    ("source.kustomize.patches", "options patch path target"),
    ("source.kustomize.patches.target", "annotationSelector group kind labelSelector name namespace version"),
    ("source.kustomize.replicas", "count name"),
    ("source.plugin", "env name parameters"),
    ("source.plugin.env", "name value"),
    ("source.plugin.parameters", "array map name string"),
    ("syncPolicy", "automated managedNamespaceMetadata retry syncOptions"),
    ("syncPolicy.automated", "allowEmpty enabled prune selfHeal"),
    ("syncPolicy.managedNamespaceMetadata", "annotations labels"),
    ("syncPolicy.retry", "backoff limit refresh"),
    ("syncPolicy.retry.backoff", "duration factor maxDuration"),
    ("destinations", "name namespace server"),
    ("clusterResourceWhitelist", "group kind name"),
    ("clusterResourceBlacklist", "group kind name"),
    ("namespaceResourceWhitelist", "group kind"),
    ("namespaceResourceBlacklist", "group kind"),
    ("project.roles", "description groups name policies"),
    (
        "project.syncWindows",
        "andOperator applications clusters description duration kind manualSync namespaces schedule syncOverrun timeZone",
    ),
    ("project.orphanedResources", "ignore warn"),
    ("project.orphanedResources.ignore", "group kind name"),
    ("project.signatureKeys", "keyID"),
    ("project.sourceIntegrity", "git"),
    ("project.sourceIntegrity.git", "policies"),
    ("project.sourceIntegrity.git.policies", "gpg repos"),
    ("project.sourceIntegrity.git.policies.gpg", "keys mode"),
    ("project.sourceIntegrity.git.policies.repos", "url"),
    ("project.destinationServiceAccounts", "defaultServiceAccount namespace server"),
];

/// For a field of a source's spec.
pub fn is_known(shape: Shape) -> bool {
    let Some((key, parent)) = shape.split_last() else { return true };
    let object = OBJECTS.iter().find(|(path, _)| path.split('.').eq(parent));
    object.is_none_or(|(_, fields)| fields.split(' ').any(|field| field == key))
}
