//! Milo's `Vendor` and `Subprocessor`.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Custom, Limits, Object, Resource, Spec, Status};

pub const VENDOR: Resource = Resource::new("compliance.miloapis.com", "v1alpha1", "Vendor", "vendors");
pub const SUBPROCESSOR: Resource = Resource { kind: "Subprocessor", plural: "subprocessors", ..VENDOR };

pub type StoredVendor = Object<Custom<VendorSpec, VendorFields>>;
pub type StoredSubprocessor = Object<Custom<SubprocessorSpec, SubprocessorFields>>;

pub const LIMITS: Limits<Custom<VendorSpec, VendorFields>> = Limits::of(5000);

impl Spec for VendorSpec {}

impl Spec for SubprocessorSpec {
    /// It holds most of a Vendor's spec.
    const LARGEST_STATUS: usize = 512 << 10;
}

/// A company that works for the platform. With an Active profile it is disclosed as a Subprocessor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "compliance.miloapis.com",
    version = "v1alpha1",
    kind = "Vendor",
    doc = "A company that works for the platform.",
    status = "Status<VendorFields>",
    category = "compliance",
    annotation("discovery.miloapis.com/parent-contexts", "Platform"),
    printcolumn = r#"{"name":"Display Name","type":"string","jsonPath":".spec.displayName"}"#,
    printcolumn = r#"{"name":"Legal Entity","type":"string","jsonPath":".spec.legalEntity"}"#,
    printcolumn = r#"{"name":"Country","type":"string","jsonPath":".spec.countryOfIncorporation"}"#,
    printcolumn = r#"{"name":"Profile Phase","type":"string","jsonPath":".spec.complianceProfile.phase"}"#
)]
pub struct VendorSpec {
    /// The name that the public sees.
    #[schemars(length(max = 256))]
    pub display_name: String,
    /// The company's registered name.
    #[schemars(length(max = 512))]
    pub legal_entity: String,
    /// Two capitals, as in ISO 3166-1.
    #[schemars(pattern("^[A-Z]{2}$"))]
    pub country_of_incorporation: String,
    /// The address of the company's website.
    #[schemars(length(max = 2048))]
    pub website: Option<String>,
    pub compliance_profile: Option<Profile>,
}

/// How the vendor handles personal data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    /// Why the vendor handles the data.
    #[schemars(length(max = 1000))]
    pub purpose: String,
    /// The kinds of personal data that it handles.
    #[schemars(length(min = 1))]
    pub data_categories: Vec<DataCategory>,
    /// Where it handles the data.
    pub processing_regions: Option<Vec<String>>,
    /// The legal basis for sending the data abroad.
    pub transfer_mechanism: TransferMechanism,
    /// A date in the future does not delay disclosure.
    #[schemars(extend("format" = "date-time"))]
    pub effective_date: Option<String>,
    /// Only an Active profile is disclosed.
    #[serde(default)]
    pub phase: Phase,
    /// Never disclosed.
    risk_tier: RiskTier,
    /// Never disclosed.
    #[schemars(length(max = 2048))]
    dpa_reference: Option<String>,
    /// Never disclosed.
    data_subject_types: Option<Vec<DataSubjectType>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DataCategory {
    Identity,
    Authentication,
    Telemetry,
    Billing,
    UserContent,
    AccessLogs,
    AuditTrail,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum DataSubjectType {
    OrganizationAdmin,
    Consumer,
    PlatformStaff,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum TransferMechanism {
    SCCs,
    AdequacyDecision,
    BCRs,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
enum RiskTier {
    Low,
    Medium,
    High,
    Critical,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Draft,
    Active,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VendorFields {
    /// The name of the Subprocessor, while there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subprocessor_ref: Option<String>,
}

/// Written by the operator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "compliance.miloapis.com",
    version = "v1alpha1",
    kind = "Subprocessor",
    doc = "The public face of a Vendor.",
    status = "Status<SubprocessorFields>",
    category = "compliance",
    annotation("discovery.miloapis.com/parent-contexts", "Platform"),
    printcolumn = r#"{"name":"Vendor","type":"string","jsonPath":".spec.vendorRef"}"#,
    printcolumn = r#"{"name":"Display Name","type":"string","jsonPath":".status.disclosure.displayName"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.disclosure.phase"}"#
)]
pub struct SubprocessorSpec {
    /// The Vendor's name. The operator manages only Subprocessors whose own name this is.
    pub vendor_ref: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SubprocessorFields {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disclosure: Option<Disclosure>,
}

/// All that the public sees of a Vendor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Disclosure {
    /// The name that the public sees.
    pub display_name: String,
    /// The company's registered name.
    pub legal_entity: String,
    /// Where the company is registered, as two capitals.
    pub country_of_incorporation: String,
    /// The address of the company's website.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub website: Option<String>,
    /// Why the vendor handles the data.
    pub purpose: String,
    /// The kinds of personal data that it handles.
    pub data_categories: Vec<DataCategory>,
    /// Where it handles the data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processing_regions: Option<Vec<String>>,
    /// The legal basis for sending the data abroad.
    pub transfer_mechanism: TransferMechanism,
    /// The date from which the Vendor's profile applies.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub effective_date: Option<String>,
    /// The phase of the Vendor's profile.
    pub phase: Phase,
}
