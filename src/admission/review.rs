//! Answers one AdmissionReview, by passing its object to the controller of that kind.

use kube::core::DynamicObject;
use kube::core::admission::{AdmissionResponse, AdmissionReview};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};

use crate::model::{Note, Resource};
use crate::runtime::reconcile::{Review, Verdict};

pub struct Validator {
    pub resource: Resource,
    pub reviews: mpsc::UnboundedSender<Review>,
}

/// kube's request type reads parts of a review as trees, whose size the sender would choose.
#[derive(Deserialize)]
struct RawReview<'a> {
    #[serde(borrow)]
    request: RawRequest<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawRequest<'a> {
    uid: String,
    #[serde(default)]
    kind: Kind,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    old_object: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kind {
    group: String,
    kind: String,
}

/// None if `body` is no AdmissionReview.
pub async fn answer(body: Vec<u8>, validators: &[Validator]) -> Option<AdmissionReview<DynamicObject>> {
    let RawRequest { uid, kind, object, old_object } = serde_json::from_slice::<RawReview>(&body).ok()?.request;
    // During a rollout the configuration may send us a kind whose gate is off in this pod.
    let validator = validators.iter().find(|v| kind.group == v.resource.group && kind.kind == v.resource.kind);
    let edited = object.filter(|object| old_object.is_none_or(|old| spec(old) != spec(object)));
    let to_judge = validator.zip(edited).map(|(validator, object)| (validator, object.get().to_owned()));
    drop(body);
    let verdict = match to_judge {
        Some((validator, object)) => ask(validator, object).await?,
        None => Ok(Vec::new()),
    };
    Some(response(uid, verdict).into_review())
}

/// The API server writes equal specs as equal text.
fn spec(object: &RawValue) -> Option<&str> {
    #[derive(Deserialize)]
    struct WithSpec<'a> {
        #[serde(borrow)]
        spec: &'a RawValue,
    }
    serde_json::from_str::<WithSpec>(object.get()).ok().map(|object| object.spec.get())
}

async fn ask(validator: &Validator, object: String) -> Option<Verdict> {
    let (verdict, answer) = oneshot::channel();
    validator.reviews.send(Review { object, verdict }).ok()?;
    answer.await.ok()
}

fn response(uid: String, verdict: Verdict) -> AdmissionResponse {
    // This is the only constructor that needs none of kube's requests.
    let mut response = AdmissionResponse::invalid("");
    response.uid = uid;
    response.result = Default::default();
    match verdict {
        Ok(warnings) => {
            response.allowed = true;
            response.warnings = Some(warnings.into_iter().map(|note| note.message).collect());
            response
        }
        Err(Note { reason, message }) => {
            response.result.code = 403;
            response.deny(format!("{}: {message}", reason.as_str()))
        }
    }
}
