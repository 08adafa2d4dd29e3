//! Asks the API server what it would keep of a team's project.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::model::{Document, Key, fingerprint};
use crate::runtime::cache::Loads;
use crate::runtime::client::{Api, Error};
use crate::runtime::reconcile::Job;
use crate::sources::{Kept, PROJECT, Put};

/// Argo CD may have been upgraded since.
const GOOD_FOR: Duration = Duration::from_secs(30);

/// The last answer for each source that is not Ready, so that a busy team causes no stream of dry runs.
#[derive(Default)]
pub struct DryRuns(RefCell<HashMap<Key, Answer>>);

#[derive(Clone)]
struct Answer {
    question: u64,
    expires: Instant,
    kept: Rc<Kept>,
}

impl DryRuns {
    /// A change to the CRD ends the watch on `projects`, and with it every answer.
    pub async fn ask(&self, api: &Api, job: &Job<'_>, put: &Put, projects: &dyn Loads) -> Result<Rc<Kept>, Error> {
        let question = fingerprint((put, projects.phase_changes()));
        let last = self.0.borrow().get(&job.key).cloned();
        if let Some(last) = last.filter(|last| last.question == question && Instant::now() < last.expires) {
            return Ok(last.kept);
        }
        let kept = Rc::new(try_out(api, job, put).await?);
        let answer = Answer { question, expires: Instant::now() + GOOD_FOR, kept: kept.clone() };
        self.0.borrow_mut().insert(job.key.clone(), answer);
        Ok(kept)
    }

    /// Runs the job again when its answer expires.
    pub fn repeat(&self, job: &Job<'_>) {
        self.0.borrow().get(&job.key).inspect(|answer| job.again_at(answer.expires));
    }

    pub fn forget(&self, job: &Job<'_>) {
        self.0.borrow_mut().remove(&job.key);
    }
}

/// Sends the very write that is planned, so that policies treat both alike.
async fn try_out(api: &Api, job: &Job<'_>, put: &Put) -> Result<Kept, Error> {
    job.writing(&PROJECT, &put.name);
    let collection = PROJECT.collection(job.namespace());
    let stored = api.find(&collection, &put.name).await?;
    let mut project: Document = serde_json::from_str(stored.as_deref().unwrap_or("{}"))?;
    project.set_each(&[], &json!({"apiVersion": PROJECT.api_version(), "kind": PROJECT.kind}))?;
    put.apply_to(&mut project)?;
    let body = serde_json::to_vec(&project)?;
    let reply = match stored {
        Some(_) => api.dry_run().replace(&collection, &put.name, body).await?,
        None => api.dry_run().create(&collection, body).await?,
    };
    Ok(Kept::of(serde_json::from_str::<Document>(&reply)?.get(&["spec"]).unwrap_or_default()))
}
