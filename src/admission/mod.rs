//! The admission webhook's server and certificates. The rules are the controllers' own.

mod issuer;
mod mounted;
mod renewal;
mod review;
mod serving;
mod trust;

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Incoming};
use hyper::{Method, Request, StatusCode};
use tokio::net::TcpListener;

pub use issuer::Issuer;
pub use review::{Rules, Validator, Verdict};
use serving::Serving;

use crate::runtime::Process;
use crate::runtime::client::api::Api;
use crate::runtime::serve::http::{self, Response, plain};

/// An update carries two objects, each within etcd's 1.5 MiB.
const LARGEST_BODY: usize = 4 << 20;
const POLL: Duration = Duration::from_secs(1);

pub enum Certificate {
    Issued(Issuer),
    /// The folder has `tls.crt`, `tls.key` and perhaps `ca.crt`.
    Mounted {
        api: Api,
        configuration: String,
        folder: PathBuf,
    },
}

/// Answers until the process stops, leader or not.
pub fn serve(
    listener: TcpListener,
    process: &Rc<Process>,
    certificate: Certificate,
    validators: Vec<Validator>,
) -> impl Future<Output = Result<(), String>> + use<> {
    let (process, hold) = (process.clone(), process.readiness.hold());
    async move {
        let serving = Serving::new(&process.metrics);
        let keep_current = async {
            match certificate {
                Certificate::Issued(issuer) => issuer.run(&serving, hold).await,
                Certificate::Mounted { api, configuration, folder } => {
                    mounted::follow(&api, &configuration, &folder, &serving, hold).await
                }
            }
        };
        let answer = http::accept(listener, process.stop.cancelled(), async |stream| {
            let Some(acceptor) = serving.acceptor() else { return };
            match acceptor.accept(stream).await {
                Ok(stream) => http::exchange(stream, async |request| handle(request, &validators).await).await,
                Err(error) => tracing::debug!(error = error.to_string(), "a TLS handshake failed"),
            }
        });
        let tidy = async {
            loop {
                tokio::time::sleep(POLL * 10).await;
                validators.iter().for_each(Validator::close_if_idle);
            }
        };
        tokio::select! {
            () = answer => Ok(()),
            () = keep_current => Ok(()),
            () = tidy => Ok(()),
        }
    }
}

async fn handle(request: Request<Incoming>, validators: &[Validator]) -> Response {
    if request.method() != Method::POST || request.uri().path() != "/validate" {
        return plain(StatusCode::NOT_FOUND, "POST to /validate\n");
    }
    let too_large = || plain(StatusCode::PAYLOAD_TOO_LARGE, "the body is over 4 MiB, or was cut short\n");
    if request.body().size_hint().lower() > LARGEST_BODY as u64 {
        return too_large();
    }
    let Ok(body) = Limited::new(request.into_body(), LARGEST_BODY).collect().await else {
        return too_large();
    };
    match review::answer(&body.to_bytes(), validators).await {
        Some(review) => http::respond(StatusCode::OK, "application/json", review.to_string()),
        None => plain(StatusCode::BAD_REQUEST, "expected an AdmissionReview\n"),
    }
}
