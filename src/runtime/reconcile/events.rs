//! Events. They are a courtesy: the same words are in the log, a failure is not retried, and no
//! job waits for one.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::model::{Meta, Note, Resource, clip, sha256};
use crate::runtime::client::{Api, Error};
use crate::runtime::wake::Wake;

const EVENT: Resource = Resource::new("events.k8s.io", "v1", "Event", "events");
const CORE_EVENT: Resource = Resource { group: "", ..EVENT };
const MOST_WAITING: usize = 5000;
const MOST_REMEMBERED: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Normal,
    Warning,
    /// A Warning about a state that lasts, which an earlier leader may have announced.
    Standing,
}

pub struct Event {
    kind: Kind,
    resource: Resource,
    namespace: String,
    name: String,
    uid: String,
    note: Note,
    time: Timestamp,
}

impl Event {
    pub fn new(kind: Kind, resource: &Resource, about: &Meta, note: &Note) -> Self {
        Self {
            kind,
            resource: *resource,
            namespace: about.namespace.clone(),
            name: about.name.clone(),
            uid: about.uid.clone(),
            note: Note::new(note.reason, clip(&note.message, 1024)),
            time: Timestamp::now(),
        }
    }

    /// A name that every leader gives to the same problem.
    fn standing_name(&self) -> String {
        let problem = json!([self.uid, self.name, self.note.reason.as_str(), self.note.message]);
        format!("gitops-runtime-{}", clip(&sha256(problem.to_string().as_bytes()), 20))
    }
}

pub fn log(resource: &Resource, about: &Meta, note: &Note) {
    let kind = resource.kind;
    let Meta { namespace, name, .. } = about;
    tracing::warn!(kind, namespace, name, reason = note.reason.as_str(), detail = note.message, "problem");
}

#[derive(Default)]
pub struct Outbox {
    waiting: RefCell<VecDeque<Event>>,
    wake: Wake,
}

impl Outbox {
    pub fn push(&self, event: Event) {
        let mut waiting = self.waiting.borrow_mut();
        if waiting.len() < MOST_WAITING {
            waiting.push_back(event);
            self.wake.set();
        }
    }

    /// Sends Events until `closed`, and then those that are left.
    pub async fn run(&self, api: &Api, closed: &CancellationToken) {
        let mut announced = HashSet::new();
        loop {
            let Some(event) = self.waiting.borrow_mut().pop_front() else {
                if closed.is_cancelled() {
                    return;
                }
                closed.run_until_cancelled(self.wake.wait(None)).await;
                continue;
            };
            // A problem that comes back within one term is news again, under a new name.
            let name = (event.kind == Kind::Standing).then(|| event.standing_name());
            let name = name.filter(|name| announced.len() >= MOST_REMEMBERED || announced.insert(name.clone()));
            if let Err(error) = publish(api, &event, name.as_deref()).await {
                tracing::debug!(error = error.to_string(), "cannot publish an Event");
                closed.run_until_cancelled(tokio::time::sleep(error.retry_after())).await;
            }
        }
    }
}

/// With a `name`, only if no Event has that name.
async fn publish(api: &Api, event: &Event, name: Option<&str>) -> Result<(), Error> {
    // A default Milo serves only the core kind.
    let resource = if api.server.is_milo() { CORE_EVENT } else { EVENT };
    let collection = resource.collection(if event.namespace.is_empty() { "default" } else { &event.namespace });
    if let Some(name) = name
        && api.get(&collection, name).await.is_ok()
    {
        return Ok(());
    }
    let [note, regarding, controller] = match resource {
        CORE_EVENT => ["message", "involvedObject", "reportingComponent"],
        _ => ["note", "regarding", "reportingController"],
    };
    let object = json!({
        "apiVersion": resource.api_version(),
        "kind": resource.kind,
        "metadata": name.map_or_else(|| json!({"generateName": "gitops-runtime-"}), |name| json!({"name": name})),
        "type": if event.kind == Kind::Normal { "Normal" } else { "Warning" },
        "action": "Reconcile",
        "reason": event.note.reason.as_str(),
        note: event.note.message,
        "eventTime": MicroTime(event.time),
        controller: "gitops-runtime.io/operator",
        "reportingInstance": clip(&api.process().identity, 128),
        regarding: {
            "apiVersion": event.resource.api_version(),
            "kind": event.resource.kind,
            "namespace": event.namespace,
            "name": event.name,
            "uid": event.uid,
        },
    });
    api.create(&collection, serde_json::to_vec(&object)?).await.map(drop)
}
