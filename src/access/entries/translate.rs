//! From a mapping to the access entry that means the same, or why there is none.

use strum::VariantArray;

use super::Target;
use super::target::EntryType;
use crate::access::grant::Grant;
use crate::access::mapping::{SESSION_NAMES, Wanted};
use crate::access::ownership::TYPE_ANNOTATION;
use crate::model::{Note, Reason};
use crate::rbac::MASTERS;

const RESERVED_PREFIXES: [&str; 5] = ["system:", "eks:", "aws:", "amazon:", "iam:"];

/// `chosen_type` is the value of [`TYPE_ANNOTATION`].
pub fn translate(wanted: &Wanted, chosen_type: Option<&str>) -> Result<Target, Note> {
    target(wanted, chosen_type).map_err(|cause| {
        Note::new(
            Reason::NotRepresentable,
            format!("it cannot be an access entry, and needs aws-auth, which the mode API ignores: {cause}"),
        )
    })
}

fn target(wanted: &Wanted, chosen_type: Option<&str>) -> Result<Target, String> {
    let grant = &wanted.grant;
    let arn = principal_arn(wanted.arn_with_path())?;
    let is_role = arn.split(':').nth(5).is_some_and(|resource| resource.starts_with("role/"));
    let entry_type = entry_type(grant, chosen_type)?;
    if entry_type == EntryType::Standard {
        check_username(grant.username(), is_role)?;
        grant.groups().try_for_each(check_group)?;
    } else if !is_role {
        return Err("the entry of a node needs a role".into());
    }
    Ok(Target { arn, entry_type, grant: grant.clone() })
}

/// aws-auth ignores letter case, and EKS does not. So the parts that have only one spelling get it.
fn principal_arn(given: &str) -> Result<String, String> {
    let (start, rest) = given.split_once('/').ok_or("EKS may not admit a root user: map a role instead")?;
    let start = start.to_ascii_lowercase();
    let is_role = start.ends_with(":role");
    let lower = rest.to_ascii_lowercase();
    if start.ends_with(":federated-user") {
        Err("EKS refuses a federated user: map a role instead".into())
    } else if is_role && (lower.starts_with("aws-service-role/") || lower.starts_with("awsservicerolefor")) {
        Err("EKS refuses a service-linked role".into())
    } else if is_role && lower.starts_with("awsreservedsso_") {
        Err("EKS needs an SSO role with its path, which starts with role/aws-reserved/sso.amazonaws.com/: \
             write the ARN as `aws iam get-role` prints it"
            .into())
    } else {
        Ok(format!("{start}/{rest}"))
    }
}

fn entry_type(grant: &Grant, chosen: Option<&str>) -> Result<EntryType, String> {
    let fitting = fitting_types(grant)?;
    let names = || fitting.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(" or ");
    match (chosen.map(str::trim).filter(|chosen| !chosen.is_empty()), &fitting[..]) {
        (None, [only]) => Ok(*only),
        (None, _) => Err(format!(
            "its nodes could be of the type {}: say which with the annotation {TYPE_ANNOTATION}, \
             or with accessEntryType in identity.mappings",
            names()
        )),
        (Some(chosen), _) => {
            let parsed = chosen.replace('-', "_").parse().ok().filter(|parsed| fitting.contains(parsed));
            parsed
                .ok_or_else(|| format!("it asks for the type {chosen:?}, but its username and groups are {}", names()))
        }
    }
}

fn fitting_types(grant: &Grant) -> Result<Vec<EntryType>, &'static str> {
    if !grant.is_for_nodes() {
        return Ok(vec![EntryType::Standard]);
    }
    let fits = |entry_type: &EntryType| entry_type.node_grant().as_ref() == Some(grant);
    let fitting: Vec<_> = EntryType::VARIANTS.iter().copied().filter(fits).collect();
    if fitting.is_empty() {
        return Err("EKS sets the username and groups of a node itself, and these are not those of any type of node");
    }
    Ok(fitting)
}

fn check_username(username: &str, is_role: bool) -> Result<(), String> {
    let lower = username.to_ascii_lowercase();
    let session = SESSION_NAMES.iter().filter_map(|placeholder| username.find(placeholder)).min();
    let sessions: usize = SESSION_NAMES.iter().map(|placeholder| username.matches(placeholder).count()).sum();
    if username.trim().is_empty() {
        Err("EKS would put a name of its own in place of the empty username".into())
    } else if let Some(prefix) = RESERVED_PREFIXES.iter().find(|prefix| lower.starts_with(*prefix)) {
        Err(format!("EKS refuses a username that starts with {prefix}"))
    } else if username.matches("{{").count() > sessions {
        Err(format!("in a username, EKS is known to fill in only {}", SESSION_NAMES.join(" and ")))
    } else if session.is_some() && !is_role {
        Err("an IAM user has no session to name in its username".into())
    } else if session.is_some_and(|offset| !username[..offset].contains(':')) {
        Err("EKS needs a colon before the session's name, as in dev:{{SessionName}}".into())
    } else {
        Ok(())
    }
}

fn check_group(group: &str) -> Result<(), String> {
    if group.starts_with("system:") && group != MASTERS {
        Err(format!("EKS refuses the group {group:?}, which starts with system:. Bind its roles to another group"))
    } else if group.contains("{{") {
        Err(format!("EKS is not known to fill in a placeholder in a group, as in {group:?}"))
    } else if group.is_empty() {
        Err("one of its groups is empty".into())
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::mapping::{Checked, Spec};
    use rstest::rstest;

    const BY_DNS: &str = "system:node:{{EC2PrivateDNSName}}";
    const BY_SESSION: &str = "system:node:{{SessionName}}";
    const NODES: &str = "system:nodes system:bootstrappers";

    fn translated(arn: &str, username: &str, groups: &str, chosen: Option<&str>) -> Result<Target, Note> {
        let arn = if arn.contains(':') { arn.into() } else { format!("arn:aws:iam::111122223333:{arn}") };
        let groups = Some(groups.split(' ').map(String::from).collect());
        let checked = Checked::from(Spec { arn, username: username.into(), groups, expires_at: None });
        translate(&checked.wanted.unwrap(), chosen)
    }

    #[test]
    fn an_admin_keeps_its_path_and_its_other_groups_and_gets_the_policy_of_its_partition() {
        let target = translated(" ARN:AWS-US-GOV:IAM::111122223333:Role/Ops/Admin", "a", "z system:masters b z", None);
        let target = target.unwrap();
        assert_eq!(target.arn, "arn:aws-us-gov:iam::111122223333:role/Ops/Admin");
        assert_eq!((target.username(), target.groups()), (Some("a"), Some(vec!["b", "z"])));
        let policy = "arn:aws-us-gov:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy";
        assert_eq!(target.policy().unwrap(), policy);
    }

    #[rstest]
    #[case("dev:{{SessionNameRaw}}", "g", None, "STANDARD", false)]
    #[case(BY_DNS, NODES, None, "EC2_LINUX", false)]
    #[case(BY_DNS, "eks:kube-proxy-windows system:nodes system:bootstrappers", None, "EC2_WINDOWS", false)]
    #[case(BY_SESSION, "system:node-proxier system:nodes system:bootstrappers", None, "FARGATE_LINUX", false)]
    #[case(BY_SESSION, NODES, Some(" hybrid-linux\r\n"), "HYBRID_LINUX", false)]
    #[case(BY_SESSION, NODES, Some("EC2"), "EC2", true)]
    fn types(
        #[case] username: &str,
        #[case] groups: &str,
        #[case] chosen: Option<&str>,
        #[case] expected: &str,
        #[case] has_policy: bool,
    ) {
        let target = translated("role/a", username, groups, chosen).unwrap();
        assert_eq!((target.entry_type.as_str(), target.policy().is_some()), (expected, has_policy));
        assert_eq!(serde_json::to_value(target.entry_type).unwrap(), expected);
        assert_eq!(target.groups().is_some(), expected == "STANDARD");
    }

    #[rstest]
    #[case("root", "u", "g", None, "root user")]
    #[case("arn:aws:sts::111122223333:federated-user/a", "u", "g", None, "federated user")]
    #[case("role/aws-service-role/eks.amazonaws.com/X", "u", "g", None, "service-linked")]
    #[case("role/AWSServiceRoleForAmazonEMRContainers", "u", "g", None, "service-linked")]
    #[case("role/AWSReservedSSO_Admin_0123", "u", "g", None, "with its path")]
    #[case("role/a", "", "g", None, "empty username")]
    #[case("role/a", "eks:u", "g", None, "starts with eks:")]
    #[case("role/a", "{{SessionName}}:u", "g", None, "colon before")]
    #[case("role/a", "u:{{AccountID}}:{{SessionName}}", "g", None, "fill in only")]
    #[case("user/a", "u:{{SessionName}}", "g", None, "no session")]
    #[case("role/a", "u", "system:monitoring", None, "system:monitoring")]
    #[case("role/a", "u", "team:{{SessionName}}", None, "placeholder in a group")]
    #[case("role/a", "u", "", None, "groups is empty")]
    #[case("user/a", BY_DNS, NODES, None, "needs a role")]
    #[case("role/a", BY_DNS, "system:nodes system:bootstrappers extra", None, "any type of node")]
    #[case("role/a", BY_SESSION, NODES, None, "HYBRID_LINUX or EC2")]
    #[case("role/a", BY_DNS, NODES, Some("EC2"), "are EC2_LINUX")]
    #[case("role/a", "u", "g", Some("nodes"), "are STANDARD")]
    fn what_eks_would_refuse_or_read_differently(
        #[case] arn: &str,
        #[case] username: &str,
        #[case] groups: &str,
        #[case] chosen: Option<&str>,
        #[case] cause: &str,
    ) {
        let note = translated(arn, username, groups, chosen).unwrap_err();
        assert_eq!(note.reason, Reason::NotRepresentable);
        assert!(note.message.contains(cause), "{}", note.message);
    }
}
