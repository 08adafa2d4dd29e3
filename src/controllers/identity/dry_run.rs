//! Whether to write. Rolling out `identity.dryRun` takes the right to write from the old pod before
//! it stops, and the Role that lost the right says so. The old pod then joins the dry run.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::view::View;
use crate::access::aws_auth::NAMESPACE;
use crate::model::{Meta, Resource};
use crate::runtime::client::Error;
use crate::runtime::reconcile::{Context, Job};

const ROLE: Resource = Resource::new("rbac.authorization.k8s.io", "v1", "Role", "roles");
const MARK: &str = "gitops-runtime.io/dry-run";
/// A rollback gives the right back to the same pod.
const RECHECK: Duration = Duration::from_secs(2);

pub struct DryRun<'a> {
    context: &'a Context,
    view: &'a View,
    has_joined: Cell<bool>,
}

impl<'a> DryRun<'a> {
    pub fn new(context: &'a Context, view: &'a View) -> Self {
        context.publish_events(!view.settings.dry_run);
        Self { context, view, has_joined: Cell::default() }
    }

    pub fn is_on(&self) -> bool {
        self.view.settings.dry_run || self.has_joined.get()
    }

    /// Whether a write failed because the release has gone into dry run.
    pub async fn explains(&self, job: &Job<'_>, error: &Error) -> bool {
        if error.code() == Some(403) {
            self.follow_role(job).await;
        }
        self.has_joined.get()
    }

    pub async fn leave_if_over(&self, job: &Job<'_>) {
        if self.has_joined.get() {
            self.follow_role(job).await;
        }
    }

    async fn follow_role(&self, job: &Job<'_>) {
        let is_marked = self.role_is_marked().await;
        if self.has_joined.replace(is_marked) != is_marked {
            tracing::info!(dry_run = is_marked, "identity.dryRun has changed for this release; following it");
            self.context.publish_events(!is_marked);
        }
        if is_marked {
            job.again_at(Instant::now() + RECHECK);
        }
    }

    async fn role_is_marked(&self) -> bool {
        let Some(name) = &self.view.role else { return false };
        let role = self.context.api.get(&ROLE.collection(NAMESPACE), name).await;
        role.is_ok_and(|json| Meta::of(&json).is_ok_and(|meta| meta.annotation(MARK) == Some("true")))
    }
}
