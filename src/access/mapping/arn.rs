//! Which ARNs can match a caller in aws-auth, and under which spelling.
//!
//! The authenticator compares the caller's ARN with ours as whole strings, ignoring case. It turns
//! a caller's role session into the role, with no path, and normalises nothing of ours.

use super::SsoRole;
use crate::access::aws_auth::{Key, PARTITIONS};
use crate::model::{Note, Reason};

#[derive(Clone, Debug, PartialEq)]
pub struct Arn {
    /// What goes into aws-auth.
    pub text: String,
    pub key: Key,
    pub path_dropped: bool,
}

impl Arn {
    /// An IAM user or the root user. A federated user has a session, as a role does.
    pub fn has_no_session(&self) -> bool {
        self.key == Key::Users && self.text.split(':').nth(2).is_some_and(|service| service.eq_ignore_ascii_case("iam"))
    }
}

/// The ARN, with any warnings about it.
pub fn parse(given: &str) -> Result<(Arn, Vec<Note>), Note> {
    let refuse = |why: &str| Err(Note::new(Reason::InvalidARN, format!("{given:?} can never match a caller: {why}")));
    let text = given.trim();
    let [scheme, partition, service, region, account, resource] = text.splitn(6, ':').collect::<Vec<_>>()[..] else {
        return refuse("write it as arn:aws:iam::ACCOUNT:role/NAME or arn:aws:iam::ACCOUNT:user/NAME");
    };
    let is_word = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
    if !scheme.eq_ignore_ascii_case("arn") || !is_word(partition) {
        return refuse("it must start with arn: and a partition, such as arn:aws:");
    }
    if account.len() != 12 || !account.bytes().all(|b| b.is_ascii_digit()) {
        return refuse("the account must be twelve digits");
    }
    let parts: Vec<_> = resource.split('/').collect();
    let (kind, name) = (parts[0].to_ascii_lowercase(), parts[parts.len() - 1]);
    let role = |name| format!("arn:{partition}:iam::{account}:role/{name}");
    let mut warnings = Vec::new();
    let mut arn = Arn { text: text.into(), key: Key::Users, path_dropped: false };
    match (service.to_ascii_lowercase().as_str(), kind.as_str(), parts.len()) {
        ("iam", "role", 2) => arn.key = Key::Roles,
        ("iam", "role", 3..) => {
            arn = Arn { text: role(name), key: Key::Roles, path_dropped: true };
            let message =
                format!("the role's path is left out, since callers arrive without it: it is mapped as {}", arn.text);
            // Identity Center gives its roles a path, and an access entry needs it.
            warnings.extend(SsoRole::of(&arn.text).is_none().then(|| Note::new(Reason::RolePathDropped, message)));
        }
        ("iam", "user", 2..) | ("sts", "federated-user", 2) => {}
        ("iam", "root", 1) => {
            warnings.push(Note::new(
                Reason::RootUser,
                "this maps only the account's root user, not the account's other principals",
            ));
        }
        ("sts", "assumed-role", 2..) => {
            return refuse(&format!("it names one session; to map every session of the role, use {}", role(parts[1])));
        }
        ("iam", "group", _) => return refuse("IAM groups do not log in; map each user, or a role that they assume"),
        ("iam", "instance-profile", _) => return refuse("map the instance profile's role"),
        ("eks", "fargateprofile", _) => return refuse("map the Fargate profile's pod execution role"),
        _ => return refuse("only iam role/NAME, user/NAME and root, and sts federated-user/NAME, log in"),
    }
    if !region.is_empty() {
        return refuse("leave the region empty");
    }
    let in_name = |b: u8| b.is_ascii_alphanumeric() || b"+=,.@_-".contains(&b);
    if resource.contains(['*', '?']) {
        return refuse("wildcards are not expanded; write one mapping for each principal");
    }
    if name.is_empty() || !name.bytes().all(in_name) || !resource.bytes().all(|b| b.is_ascii_graphic()) {
        return refuse("an IAM name has only letters, digits and +=,.@_-");
    }
    if !PARTITIONS.iter().any(|known| known.eq_ignore_ascii_case(partition)) {
        warnings.push(Note::new(Reason::UnknownPartition, format!("{partition:?} is not a known AWS partition")));
    }
    Ok((arn, warnings))
}

/// Upstream's `status.canonicalARN`. Where its CRD backend runs, that field decides who logs in.
pub fn canonical(given: &str) -> String {
    let lower = given.to_lowercase();
    let session = lower.split_once(":sts:").and_then(|(start, rest)| {
        let (account, rest) = rest.split_once(':')?.1.split_once(":assumed-role/")?;
        Some(format!("{start}:iam::{account}:role/{}", rest.rsplit_once('/')?.0))
    });
    session.unwrap_or(lower)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    fn full(short: &str) -> String {
        short.replace("ID", "111122223333")
    }

    #[rstest]
    #[case("arn:aws:iam::ID:role/Dev", "arn:aws:iam::ID:role/Dev", Key::Roles, "")]
    #[case(" ARN:AWS:IAM::ID:Role/Dev\r\n", "ARN:AWS:IAM::ID:Role/Dev", Key::Roles, "")]
    #[case("arn:aws-cn:iam::ID:role/a/b/Dev", "arn:aws-cn:iam::ID:role/Dev", Key::Roles, "RolePathDropped")]
    #[case("arn:aws:iam::ID:user/a/kim", "arn:aws:iam::ID:user/a/kim", Key::Users, "")]
    #[case("arn:aws:iam::ID:root", "arn:aws:iam::ID:root", Key::Users, "RootUser")]
    #[case("arn:aws-x:sts::ID:federated-user/a", "arn:aws-x:sts::ID:federated-user/a", Key::Users, "UnknownPartition")]
    fn arns_that_can_match(#[case] given: &str, #[case] written: &str, #[case] key: Key, #[case] warning: &str) {
        let (arn, warnings) = parse(&full(given)).unwrap();
        assert_eq!((arn.text, arn.key), (full(written), key));
        assert_eq!(warnings.iter().map(|note| note.reason.as_str()).collect::<String>(), warning);
    }

    #[rstest]
    #[case("arn:aws:sts::ID:assumed-role/Reader/kim", "use arn:aws:iam::ID:role/Reader")]
    #[case("arn:aws:iam::ID:group/admins", "groups do not log in")]
    #[case("arn:aws:iam::ID:instance-profile/x", "instance profile's role")]
    #[case("arn:aws:eks:eu-west-1:ID:fargateprofile/c/p/1", "pod execution role")]
    #[case("arn:aws:iam::ID:role/dev-*", "wildcards")]
    #[case("arn:aws:iam::ID:role/", "an IAM name")]
    #[case("arn:aws:iam:eu-west-1:ID:role/a", "region")]
    #[case("arn:aws:iam::123:role/a", "twelve digits")]
    #[case("", "write it as")]
    fn arns_that_cannot_are_refused_with_the_fix(#[case] given: &str, #[case] fix: &str) {
        let message = parse(&full(given)).unwrap_err().message;
        assert!(message.contains(&full(fix)), "{message}");
    }

    #[test]
    fn the_canonical_form_is_upstreams() {
        assert_eq!(canonical("arn:aws:iam::1:role/Path/Dev"), "arn:aws:iam::1:role/path/dev");
        assert_eq!(canonical("arn:aws:sts::1:assumed-role/Dev/kim"), "arn:aws:iam::1:role/dev");
    }
}
