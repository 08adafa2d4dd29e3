//! Answers one AdmissionReview.
//!
//! Rules that span objects need caches, and followers have none. So the first request opens them,
//! and they close when requests stop: applying a thousand objects costs one list, not a thousand.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::reason::{Note, Reason};
use crate::runtime::cache::handle::{Loads, worst};
use crate::runtime::cache::object::Resource;
use crate::runtime::cache::watch::Phase;
use crate::runtime::client::error::Error;

/// Inside the five seconds that the chart gives the webhook.
const LOAD_DEADLINE: Duration = Duration::from_secs(3);
const IDLE: Duration = Duration::from_secs(60);

/// Warnings, or the reason for a refusal.
pub type Verdict = Result<Vec<Note>, Note>;

/// A controller's rules, with the caches that they read.
pub trait Rules {
    fn caches(&self) -> Vec<&dyn Loads>;
    fn judge(&self, object: &str) -> Result<Verdict, Error>;
}

pub struct Validator {
    resource: Resource,
    open: Box<dyn Fn() -> Rc<dyn Rules>>,
    /// With the time of their last use.
    opened: RefCell<Option<(Rc<dyn Rules>, Instant)>>,
}

impl Validator {
    pub fn new(resource: Resource, open: impl Fn() -> Rc<dyn Rules> + 'static) -> Self {
        Self { resource, open: Box::new(open), opened: RefCell::default() }
    }

    pub(super) fn close_if_idle(&self) {
        self.opened.borrow_mut().take_if(|(_, used)| used.elapsed() > IDLE);
    }

    async fn review(&self, object: &str) -> Result<Verdict, Error> {
        let opened = self.opened.borrow().clone().map(|(rules, _)| rules);
        let earlier = match &opened {
            Some(rules) if worst(&rules.caches()) <= Phase::Missing => Some(rules.judge(object)?),
            _ => None,
        };
        // A refusal may rest on an object that was deleted a moment ago, so new caches confirm it.
        let reusable =
            |rules: &Rc<dyn Rules>| worst(&rules.caches()) == Phase::Loading || matches!(earlier, Some(Ok(_)));
        let rules = opened.filter(reusable).unwrap_or_else(&self.open);
        self.opened.replace(Some((rules.clone(), Instant::now())));
        let deadline = Instant::now() + LOAD_DEADLINE;
        while worst(&rules.caches()) == Phase::Loading && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        let loaded = worst(&rules.caches()) <= Phase::Missing;
        if let Some(verdict) = earlier.filter(|verdict| verdict.is_ok() || !loaded) {
            return Ok(verdict);
        }
        let message = "other objects could not be read, so conflicts with them will show only in status";
        let caveat = (!loaded).then(|| Note::new(Reason::NotChecked, message));
        Ok(rules.judge(object)?.map(|warnings| warnings.into_iter().chain(caveat).collect()))
    }
}

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    #[serde(default)]
    kind: Value,
    #[serde(default)]
    object: Value,
    #[serde(default)]
    old_object: Value,
}

/// None if `body` is no AdmissionReview.
pub async fn answer(body: &[u8], validators: &[Validator]) -> Option<Value> {
    let Request { uid, kind, object, old_object } = serde_json::from_slice::<Review>(body).ok()?.request;
    let same_spec = old_object.is_object() && old_object["spec"] == object["spec"];
    // During a rollout the configuration may send us a kind whose gate is off in this pod.
    let handles = |v: &&Validator| kind["group"] == v.resource.group && kind["kind"] == v.resource.kind;
    let verdict = match validators.iter().find(handles) {
        Some(validator) if object.is_object() && !same_spec => {
            let verdict = validator.review(&object.to_string()).await;
            verdict.unwrap_or_else(|error| Err(Note::undecodable(&error.to_string())))
        }
        _ => Ok(Vec::new()),
    };
    let response = match verdict {
        Ok(warnings) => {
            let warnings: Vec<_> = warnings.iter().map(|note| &note.message).collect();
            json!({"uid": uid, "allowed": true, "warnings": warnings})
        }
        Err(Note { reason, message }) => {
            json!({"uid": uid, "allowed": false, "status": {"code": 403, "message": format!("{}: {message}", reason.as_str())}})
        }
    };
    Some(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
}
