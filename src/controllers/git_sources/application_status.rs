//! What Argo CD says about an Application.

use serde::Deserialize;

/// Leaves out times and revisions, so that most of Argo CD's status writes are no change to us.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ApplicationStatus {
    pub sync: State,
    pub health: State,
    conditions: Vec<Condition>,
    operation_state: Operation,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
pub struct State {
    pub status: Option<String>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    message: String,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Operation {
    phase: String,
    message: String,
    retry_count: u64,
    sync_result: SyncResult,
}

/// Why the first resource that failed did so. The operation's own message says only that one did.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Resources")]
struct SyncResult(Option<String>);

#[derive(Deserialize)]
struct Resources {
    #[serde(default)]
    resources: Vec<Synced>,
}

#[derive(Deserialize)]
struct Synced {
    status: Option<String>,
    message: Option<String>,
}

impl From<Resources> for SyncResult {
    fn from(Resources { resources }: Resources) -> Self {
        let failed = resources.into_iter().find(|resource| resource.status.as_deref() == Some("SyncFailed"));
        Self(failed.and_then(|resource| resource.message))
    }
}

impl ApplicationStatus {
    pub fn error(&self) -> Option<&str> {
        let Operation { phase, message, retry_count, sync_result } = &self.operation_state;
        let failing = ["Failed", "Error"].contains(&phase.as_str()) || (phase == "Running" && *retry_count > 0);
        let failure = sync_result
            .0
            .as_ref()
            .or(Some(message))
            .filter(|_| failing && self.sync.status.as_deref() != Some("Synced"));
        let condition = self.conditions.iter().find(|condition| condition.r#type.ends_with("Error"));
        condition.map(|condition| &condition.message).or(failure).map(String::as_str)
    }
}
