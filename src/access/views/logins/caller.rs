//! One caller, as the authenticator sees it.

use crate::access::Grant;
use crate::access::aws_auth::letter_case;
use crate::access::mapping::{ACCOUNT_ID, NODE_NAME, SESSION_NAMES, arn};

pub struct Caller {
    /// What the authenticator looks for: a session's role, with no path.
    pub arn: String,
    pub account: String,
    /// Empty for a principal that has none, and None if it is not known.
    pub session: Option<String>,
}

impl Caller {
    /// Takes what a mapping takes, and a role's session too.
    pub fn parse(given: &str) -> Result<Self, String> {
        let given = given.trim();
        let (role, session) = role_and_session(given).unzip();
        let (arn, _) = arn::parse(role.as_deref().unwrap_or(given)).map_err(|note| note.message)?;
        let federated = || arn.text.split_once(":federated-user/").map(|(_, name)| name);
        Ok(Self {
            account: arn.text.split(':').nth(4).unwrap_or_default().into(),
            session: session.or_else(federated).or(arn.has_no_session().then_some("")).map(String::from),
            arn: arn.text,
        })
    }

    /// Whether a line with this ARN is for the caller, or was surely meant to be.
    pub fn is_named_by(&self, arn: &str) -> bool {
        Self::parse(&letter_case::in_ascii(arn)).is_ok_and(|named| named.arn.eq_ignore_ascii_case(&self.arn))
    }

    /// Fills in the placeholders that are known. The error says why the login is denied.
    pub fn resolve(&self, grant: &Grant) -> Result<Grant, String> {
        let is_no_instance = self.session.as_deref().is_some_and(|session| !is_instance_id(session));
        if is_no_instance && grant.names().any(|name| name.contains(NODE_NAME)) {
            return Err(format!("{NODE_NAME} denies every caller whose session is not named for an EC2 instance"));
        }
        let groups: Vec<_> = grant.groups().map(|group| self.fill(group)).collect();
        Ok(Grant::new(&self.fill(grant.username()), groups.iter().map(String::as_str)))
    }

    fn fill(&self, name: &str) -> String {
        let name = name.replace(ACCOUNT_ID, &self.account);
        let Some(session) = &self.session else { return name };
        let [plain, raw] = SESSION_NAMES;
        name.replace(plain, &session.replace('@', "-")).replace(raw, session)
    }
}

fn role_and_session(arn: &str) -> Option<(String, &str)> {
    let [scheme, partition, service, _, account, resource] = arn.splitn(6, ':').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (kind, rest) = resource.split_once('/')?;
    let (role, session) = rest.rsplit_once('/')?;
    let is_session = service.eq_ignore_ascii_case("sts") && kind.eq_ignore_ascii_case("assumed-role");
    is_session.then(|| (format!("{scheme}:{partition}:iam::{account}:role/{role}"), session))
}

fn is_instance_id(session: &str) -> bool {
    let is_id = |id: &str| matches!(id.len(), 8 | 17) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    session.strip_prefix("i-").is_some_and(is_id)
}
