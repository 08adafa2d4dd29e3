//! Tells which kind a document is. One that only comes close to ours must not pass for another kind,
//! since its object would then count as deleted.

use std::sync::LazyLock;

use regex::Regex;
use strsim::osa_distance;
use strum::VariantArray;

use crate::access::aws_auth::{NAME, NAMESPACE};
use crate::access::ownership::ledger;
use crate::go_yaml::Value;
use crate::plugin::Kind;
use crate::rbac;

const SLIPS_IN_A_KIND: usize = 2;
/// Enough for `.io` in place of `.aws`.
const SLIPS_IN_A_GROUP: usize = 3;

pub fn text_at<'v>(value: &'v Value, path: &[&str]) -> Option<&'v str> {
    path.iter().try_fold(value, |value, name| Some(&value.field(name)?.value))?.text()
}

/// What a document says that it is.
#[derive(Clone, Copy, Default)]
pub struct Header<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
}

impl<'a> Header<'a> {
    /// The items of an `IAMIdentityMappingList` need not say what they are.
    pub fn of(value: &'a Value, list: Self) -> Self {
        Self {
            api_version: text_at(value, &["apiVersion"]).unwrap_or(list.api_version),
            kind: text_at(value, &["kind"]).unwrap_or(list.kind.strip_suffix("List").unwrap_or_default()),
        }
    }

    /// None for an object that is of no interest.
    pub fn recognise(self, value: &Value) -> Result<Option<Kind>, String> {
        let is_exactly = |kind: &&Kind| kind.name() == self.kind && kind.resource().api_version() == self.api_version;
        match Kind::VARIANTS.iter().find(is_exactly) {
            Some(Kind::AwsAuth) if is_system_object(value, ledger::NAME) => Ok(Some(Kind::Ledger)),
            Some(Kind::AwsAuth) => Ok(is_aws_auth(value).then_some(Kind::AwsAuth)),
            Some(kind) => Ok(Some(*kind)),
            None if self.rbac_in_another_version().is_some() => Ok(self.rbac_in_another_version()),
            None => self
                .in_another_version()
                .or_else(|| self.meant(value))
                .map_or(Ok(None), |kind| Err(self.correction(kind))),
        }
    }

    /// Whether it is of a kind that gives access or is ours, and differs only in its version.
    pub fn is_in_another_version(value: &Value) -> bool {
        Header::of(value, Header::default()).in_another_version().is_some()
    }

    fn in_another_version(self) -> Option<Kind> {
        let (group, version) = self.api_version.split_once('/')?;
        let is_it =
            |it: &Kind| (it.name(), it.resource().group) == (self.kind, group) && it.resource().version != version;
        Kind::OURS.into_iter().chain([Kind::AccessEntry]).find(is_it)
    }

    /// The check of its schema then says what the API server would.
    fn rbac_in_another_version(self) -> Option<Kind> {
        let group = self.api_version.split('/').next().unwrap_or_default();
        let is_meant = !group.contains('.') && !group.is_empty() || is_near(group, rbac::GROUP, SLIPS_IN_A_GROUP);
        Kind::RBAC.into_iter().find(|kind| is_meant && kind.name() == self.kind)
    }

    fn meant(self, value: &Value) -> Option<Kind> {
        if self.kind.ends_with("List") {
            return None;
        }
        let group = self.api_version.split('/').next().filter(|group| self.names_a_group(group));
        let is_close = |kind: &Kind| {
            let has_its_shape = value.field("spec").is_some_and(|spec| spec.value.field(hallmark(*kind)).is_some());
            match group.map(|group| is_near(group, kind.resource().group, SLIPS_IN_A_GROUP)) {
                // Other kinds of Milo's may refer to a Vendor too.
                Some(true) if kind.is_input() && has_its_shape => true,
                Some(true) => self.kind.is_empty() || is_near(self.kind, kind.name(), SLIPS_IN_A_KIND),
                // A CRD's group has a dot, and nothing built in has names like these.
                Some(false) => {
                    let is_built_in = group.is_some_and(|group| !group.contains('.'));
                    is_built_in && self.kind == kind.name() && matches!(kind, Kind::Mapping | Kind::Source)
                }
                None => {
                    (has_its_shape || self.kind.eq_ignore_ascii_case(kind.name())) && value.field("metadata").is_some()
                }
            }
        };
        let has_entries = || value.field("data").is_some_and(|data| data.value.field("mapRoles").is_some());
        let aws_auth = || (is_aws_auth(value) && has_entries()).then_some(Kind::AwsAuth);
        Kind::OURS.into_iter().find(is_close).or_else(aws_auth)
    }

    fn names_a_group(self, start: &str) -> bool {
        let is_a_name = start.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
        is_a_name && (start.contains('.') || start != self.api_version)
    }

    fn correction(self, kind: Kind) -> String {
        let Self { api_version, kind: written } = self;
        format!(
            "it has the apiVersion {api_version:?} and the kind {written:?}: write {} and {}",
            kind.resource().api_version(),
            kind.name()
        )
    }
}

/// The field of `spec` that gives an object away whose first lines are lost, or encrypted.
fn hallmark(kind: Kind) -> &'static str {
    match kind {
        Kind::Mapping => "arn",
        Kind::Source => "sourceNamespace",
        Kind::Vendor => "legalEntity",
        _ => "vendorRef",
    }
}

fn is_near(written: &str, known: &str, slips: usize) -> bool {
    written.len().abs_diff(known.len()) <= slips
        && osa_distance(&written.to_lowercase(), &known.to_lowercase()) <= slips
}

fn is_aws_auth(value: &Value) -> bool {
    is_system_object(value, NAME)
}

fn is_system_object(value: &Value, name: &str) -> bool {
    let namespace = text_at(value, &["metadata", "namespace"]).unwrap_or_default();
    text_at(value, &["metadata", "name"]) == Some(name) && ["", NAMESPACE].contains(&namespace)
}

/// The kinds that a text seems to hold, when it cannot be parsed.
pub fn mentioned(text: &str) -> Vec<Kind> {
    static SIGNS: LazyLock<Vec<(Kind, Regex)>> = LazyLock::new(|| {
        let field = |name: &str, value: &str| format!(r#"{name}["' \t]*:?["' \t]*{value}"#);
        let of_ours = |kind: Kind| {
            let name = field("kind", &format!(r"{}(List)?\b", kind.name()));
            (kind, format!("{name}|{}", field("apiVersion", &regex::escape(kind.resource().group))))
        };
        let name = field("name", r"aws-auth\b");
        let lists = "map(Roles|Users|Accounts)";
        let others = [
            (Kind::AwsAuth, format!("{name}(?su:.)*{lists}|{lists}(?su:.)*{name}")),
            (Kind::Deployment, "--identity-mappings=".into()),
            (Kind::AccessEntry, field("kind", r"AccessEntry\b") + "|aws_eks_access_|associatedAccessPolicies"),
            // It stands for all four kinds.
            (
                Kind::ClusterRole,
                [
                    field("apiVersion", "rbac"),
                    field("kind", "(ClusterRole|RoleBinding)"),
                    field("path", "/(subjects|rules|roleRef)"),
                ]
                .join("|"),
            ),
        ];
        let signs = Kind::OURS.into_iter().map(of_ours).chain(others);
        signs.filter_map(|(kind, sign)| Some((kind, Regex::new(&format!("(?i-u){sign}")).ok()?))).collect()
    });
    SIGNS.iter().filter(|(_, sign)| sign.is_match(text)).map(|(kind, _)| *kind).collect()
}
