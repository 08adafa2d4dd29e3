//! aws-iam-authenticator's `IAMIdentityMapping`, with a fuller status.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Resource, Status};

pub const MAPPING: Resource =
    Resource::new("iamauthenticator.k8s.aws", "v1alpha1", "IAMIdentityMapping", "iamidentitymappings");

/// Who an IAM principal is in this cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "iamauthenticator.k8s.aws",
    version = "v1alpha1",
    kind = "IAMIdentityMapping",
    doc = "One line of kube-system/aws-auth.",
    status = "Status<MappingFields>",
    category = "gitops-runtime",
    printcolumn = r#"{"name":"ARN","type":"string","jsonPath":".spec.arn"}"#,
    printcolumn = r#"{"name":"Username","type":"string","jsonPath":".spec.username"}"#,
    printcolumn = r#"{"name":"Expires","type":"string","jsonPath":".spec.expiresAt"}"#
)]
pub struct MappingSpec {
    /// An IAM role, IAM user, federated user or root user.
    #[schemars(length(min = 1, max = 2048))]
    pub arn: String,
    /// The Kubernetes user name. It may hold the authenticator's placeholders.
    pub username: String,
    /// The Kubernetes groups.
    pub groups: Option<Vec<String>>,
    /// When the line is revoked, such as 2030-01-31T18:00:00Z. Moving it forward grants the access again.
    #[serde(rename = "expiresAt")]
    #[schemars(extend("format" = "date-time"))]
    pub expires_at: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MappingFields {
    /// The ARN as aws-iam-authenticator's own controller records it.
    #[serde(rename = "canonicalARN", skip_serializing_if = "Option::is_none")]
    pub canonical_arn: Option<String>,
    /// Not set by this operator.
    #[serde(rename = "userID", skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// The ARN as it stands in aws-auth.
    #[serde(rename = "writtenARN", skip_serializing_if = "Option::is_none")]
    pub written_arn: Option<String>,
    /// Identifies the line that this mapping owns. Absent when it owns none.
    #[serde(rename = "ownedEntry", skip_serializing_if = "Option::is_none")]
    pub owned_entry: Option<String>,
}
