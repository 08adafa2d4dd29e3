//! The placeholders that the authenticator fills in, in a username or a group.

pub const ACCOUNT_ID: &str = "{{AccountID}}";
pub const SESSION_NAMES: [&str; 2] = ["{{SessionName}}", "{{SessionNameRaw}}"];
pub const NODE_NAME: &str = "{{EC2PrivateDNSName}}";
pub const ALL: [&str; 5] = [ACCOUNT_ID, SESSION_NAMES[0], SESSION_NAMES[1], "{{AccessKeyID}}", NODE_NAME];

/// The placeholder that `text` starts with.
pub fn at_start(text: &str) -> Option<&'static str> {
    ALL.into_iter().find(|placeholder| text.starts_with(placeholder))
}

/// Each placeholder in `text`, with its offset.
pub fn find(text: &str) -> impl Iterator<Item = (usize, &'static str)> {
    text.match_indices('{').filter_map(|(offset, _)| Some((offset, at_start(&text[offset..])?)))
}
