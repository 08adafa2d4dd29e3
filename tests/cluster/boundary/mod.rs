//! What keeps a team inside its boundary where Argo CD's project does not.

mod policy;
mod with_argo_cd;

pub const POST_DELETE: &str = "post-delete-finalizer.argocd.argoproj.io";

/// Each is a pattern of `sourceRepos`, a URL, and whether the one allows the other.
fn repository_cases() -> Vec<(String, String, bool)> {
    let cases: Vec<_> = serde_json::from_str(include_str!("../../samples/repositories.json")).unwrap();
    assert!(cases.len() > 20);
    cases
}
